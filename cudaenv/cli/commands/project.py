"""`sync` and `lock`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from cudaenv.cli import options, output
from cudaenv.cli.options import flag

Folder = Annotated[Path, typer.Argument(metavar="[DIR]", help="The project's folder.")]


def sync_command(
    folder: Folder = Path(),
    file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file that lists the packages.")
    ] = None,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Take the packages of this date (2021-02-16), or today."),
    ] = None,
    python: Annotated[
        str | None, typer.Option(metavar="V", help="The version of Python, such as 3.10.")
    ] = None,
    extra: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also install this optional group.")
    ] = None,
    gpu: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The GPUs to use: names, capabilities or none."),
    ] = None,
    port: Annotated[bool, flag("--port", "Set aside the pins that rule out the GPU.")] = False,
    entry: Annotated[
        list[str] | None,
        typer.Option(metavar="SCRIPT", help="A script or module whose imports must work."),
    ] = None,
    no_infer: Annotated[bool, flag("--no-infer", "Take packages only from package files.")] = False,
    prefix: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The folder of the environment.")
    ] = None,
    locked: Annotated[bool, flag("--locked", "Follow cudaenv.lock exactly, or stop.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Only read the project's files.")] = False,
    force: Annotated[bool, flag("--force", "Change it even if it is marked as frozen.")] = False,
    yes: options.Yes = False,
    accept_eula: options.AcceptEula = False,
    json: options.Json = False,
) -> None:
    """Make a project's environment and binding match its files.

    \b
    Examples:
      cudaenv sync
      cudaenv sync --dry-run --gpu A100
      cudaenv sync --gpu H100 --port
      cudaenv sync ~/src/old-paper --locked --yes
    """
    from cudaenv.cli import plan_report, sync_report
    from cudaenv.sync import plan as sync_plan
    from cudaenv.sync import steps
    from cudaenv.sync.gpus import fitting
    from cudaenv.sync.run import SyncOptions

    given = sync_plan.PlanOptions(
        file, as_of, python, extra or (), gpu, entry or (), no_infer, locked, port, accept_eula
    )
    plan = fitting.fitted(sync_plan.make(folder, given))
    plan_report.tell_notes(plan, dry_run)
    if dry_run:
        output.document(plan_report.as_json(plan)) if json else plan_report.show(plan)
        return
    if obstacles := plan.obstacles:
        raise obstacles[0]
    target = prefix and Path(os.path.abspath(prefix.expanduser()))
    console = options.console(yes, accept_eula)
    result = steps.sync(plan, SyncOptions(target, locked, force), console, plan_report.tell_choices)
    raise typer.Exit(0 if sync_report.show(result, json) else 1)


def lock_command(
    folder: Folder = Path(),
    env: Annotated[
        str | None, typer.Option(metavar="ENV", help="Default: the active one, or the project's.")
    ] = None,
) -> None:
    """Write a project's cudaenv.lock with the binding that its environment has now.

    \b
    Example:
      cudaenv lock
    """
    from cudaenv.sync import write_lock

    folder = Path(os.path.realpath(folder))
    environment, changed = write_lock.from_environment(folder, env, options.console(False, False))
    how = "now has" if changed else "already has"
    print(f"{folder / 'cudaenv.lock'} {how} the binding of {environment.name}.")
