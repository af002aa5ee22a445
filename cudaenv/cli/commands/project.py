"""`sync` and `lock`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from cudaenv.cli import options, output, render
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
        str | None, typer.Option(metavar="NAME", help="The GPUs to use: names or capabilities.")
    ] = None,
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
      cudaenv sync ~/src/old-paper --locked --yes
    """
    from cudaenv.binding import commands
    from cudaenv.cli import code_report, plan_report, reports
    from cudaenv.sync import plan as sync_plan
    from cudaenv.sync import steps
    from cudaenv.sync.run import SyncOptions
    from cudaenv.workflows import diagnose

    given = sync_plan.PlanOptions(
        file, as_of, python, extra or (), gpu, entry or (), no_infer, locked
    )
    plan = sync_plan.make(folder, given)
    plan_report.tell_notes(plan, dry_run)
    if dry_run:
        output.document(plan_report.as_json(plan)) if json else plan_report.show(plan)
        return
    if obstacles := plan.obstacles:
        raise obstacles[0]
    target = prefix and Path(os.path.abspath(prefix.expanduser()))
    console = options.console(yes, accept_eula)
    result = steps.sync(plan, SyncOptions(target, locked, force), console, plan_report.tell_choices)
    render.notes(result.notes)
    report = diagnose.DoctorRun(plan.host, project=plan.project.folder).examine(result.environment)
    if result.verdict.imports:
        from cudaenv.doctor import real_imports

        report = real_imports.added_to(report, result.environment, result.verdict.imports)
    has_failed = report.has_errors or result.verdict.has_failed
    if json:
        code_report.tell_problems(result.verdict)
        done = plan_report.result_as_json(plan, result)
        binding = render.binding_json(result.binding)
        output.document(plan_report.as_json(plan) | reports.as_json(report) | binding | done)
    else:
        reports.show(
            report, result.verdict.has_checked_code and bool(plan.project.code.entry_points)
        )
        code_report.tell_problems(result.verdict)
        if result.lock_written:
            print("Wrote cudaenv.lock. Commit it, so that others get the same versions.")
        code_report.show_checked(plan, result.verdict)
        if result.verdict.has_failed:
            print("The environment does not work yet. Fix the errors, and run the command again.")
        elif result.binding and result.binding.request.always:
            render.how_to_use(result.environment, result.binding)
        else:
            print(f"To use it: {commands.activate(result.environment)}")
        if not has_failed:
            code_report.show_how_to_run(plan, result.verdict)
    raise typer.Exit(int(has_failed))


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
