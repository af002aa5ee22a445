"""`doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from cudaenv.cli import options, output
from cudaenv.cli.options import flag
from cudaenv.errors import UsageError


def doctor_command(
    env: options.OptionalEnv = None,
    all_: options.All = False,
    fix: Annotated[bool, flag("--fix", "Run the fixes that cudaenv can apply itself.")] = False,
    force: options.Force = False,
    live: Annotated[bool, flag("--live", "Also compile and run on the GPU.")] = False,
    imports: Annotated[
        bool, flag("--imports", "Also import the packages, and say why any fails.")
    ] = False,
    driver: Annotated[
        str | None, typer.Option(metavar="V", help="Check for a machine with this driver.")
    ] = None,
    gpu: Annotated[
        str | None,
        typer.Option(
            metavar="CC",
            help="Check for this GPU: 8.6, or a name.",
            autocompletion=options.complete_gpu,
        ),
    ] = None,
    hosts: Annotated[
        str | None, typer.Option(metavar="A,B", help="Examine these nodes over ssh.")
    ] = None,
    hostfile: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Examine the nodes listed in this file.")
    ] = None,
    via: Annotated[
        str | None, typer.Option(metavar="LAUNCHER", help="Reach the nodes through srun or mpirun.")
    ] = None,
    timeout: Annotated[
        int | None,
        typer.Option(metavar="SECONDS", min=1, max=10**6, help="How long to wait for a node."),
    ] = None,
    yes: options.Yes = False,
    accept_eula: options.AcceptEula = False,
    json: options.Json = False,
    as_node: Annotated[bool, typer.Option("--as-node", hidden=True)] = False,
) -> None:
    """Find what is wrong with an environment, and show the fix.

    With no environment named or active, and outside a project, it examines this machine and
    this shell. With --gpu it then also says what to install for that GPU.

    \b
    Examples:
      cudaenv doctor tf14 --fix
      cudaenv doctor torch --imports
      cudaenv doctor torch --driver 470.82.01 --gpu A100
      cudaenv doctor --gpu "RTX 5090"
      cudaenv doctor torch --via "srun -N4"
    """
    from cudaenv.cli import reports
    from cudaenv.doctor.facts import machine
    from cudaenv.workflows import current_project, diagnose

    is_remote = (hosts, hostfile, via) != (None, None, None)
    is_described = (driver, gpu) != (None, None)
    for clash, message in (
        (all_ and env is not None, "--all cannot be used with an environment's name"),
        (
            live and is_described,
            "--live runs on this machine, so it cannot be used with --driver or --gpu",
        ),
        (
            is_remote and (all_ or fix or is_described),
            "--all, --fix, --driver and --gpu cannot be used with other nodes",
        ),
        (
            via is not None and bool(hosts or hostfile),
            "--via cannot be used with --hosts or --hostfile",
        ),
    ):
        if clash:
            raise UsageError(message, "Remove one of them.")
    if as_node:
        from cudaenv.workflows import diagnose_nodes

        for line in diagnose_nodes.as_node(env, live, imports):
            print(line, flush=True)
        return
    environment, project = (None, None) if all_ else current_project.meant(env)
    if imports and environment is None and not all_:
        raise UsageError("--imports needs an environment", "Name one, or activate it.")
    if is_remote:
        from cudaenv.workflows import diagnose_nodes

        nodes = diagnose_nodes.nodes(environment, live, hosts, hostfile, via, timeout, imports)
        raise typer.Exit(reports.of_nodes(environment, nodes, json))
    doctor = diagnose.DoctorRun(machine.to_examine(driver, gpu), live, project, imports=imports)
    if fix:
        doctor = doctor._replace(console=options.console(yes, accept_eula), force=force)
    if all_:
        raise typer.Exit(reports.of_all(doctor.examine_all(), json))
    report = doctor.examine(environment)
    if gpu is not None and environment is None:
        reports.with_guide(report, json)
    elif json:
        output.document(reports.as_json(report))
    else:
        reports.show(report)
    raise typer.Exit(int(report.has_errors))
