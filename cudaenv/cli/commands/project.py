"""`sync`, `lock` and `init`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from cudaenv.cli import options, output
from cudaenv.cli.options import flag
from cudaenv.errors import CudaenvError, UsageError
from cudaenv.workflows import current_project

Folder = Annotated[
    Path | None,
    typer.Argument(metavar="[DIR]", help="The project's folder. Default: the one that you are in."),
]
Gpu = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The GPUs to use: names, capabilities or none. Default: this machine's.",
        autocompletion=options.complete_gpu,
    ),
]


def _locked_packages(incomplete: str) -> list[str]:
    from cudaenv.projects.lock import project_lock

    with suppress(CudaenvError):
        if (lock := project_lock.read(current_project.folder())) and lock.packages:
            return sorted(name for name in lock.packages.versions if name.startswith(incomplete))
    return []


def _extras(incomplete: str) -> list[str]:
    from cudaenv.projects import project

    with suppress(CudaenvError):
        return [
            n for n in project.read(current_project.folder()).extras if n.startswith(incomplete)
        ]
    return []


def _frameworks(incomplete: str) -> Iterator[str]:
    from cudaenv.sync import new_project

    return (name for name in new_project.frameworks() if name.startswith(incomplete))


def _meant(folder: Path | None) -> Path:
    if folder is not None:
        return Path(os.path.realpath(folder))
    if (found := current_project.folder()) != Path.cwd():
        output.progress(f"The project is {found}")
    return found


def sync_command(
    folder: Folder = None,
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
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Also install this optional group.", autocompletion=_extras
        ),
    ] = None,
    gpu: Gpu = None,
    port: Annotated[bool, flag("--port", "Set aside the pins that rule out the GPU.")] = False,
    entry: Annotated[
        list[str] | None,
        typer.Option(metavar="SCRIPT", help="A script or module whose imports must work."),
    ] = None,
    no_infer: Annotated[bool, flag("--no-infer", "Take packages only from package files.")] = False,
    upgrade: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Take the newest release of this package that the rest allows.",
            autocompletion=_locked_packages,
        ),
    ] = None,
    fresh: Annotated[bool, flag("--fresh", "Make the environment again from nothing.")] = False,
    offline: Annotated[bool, flag("--offline", "Use only the caches and the store.")] = False,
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

    To add or remove a package, edit the project's own file, and run this again.

    \b
    Examples:
      cudaenv sync
      cudaenv sync --upgrade numpy
      cudaenv sync --gpu H100 --port
      cudaenv sync ~/src/old-paper --locked --offline
    """
    from cudaenv.cli import plan_report, sync_report
    from cudaenv.sync import outdated, steps
    from cudaenv.sync import plan as sync_plan
    from cudaenv.sync.gpus import fitting
    from cudaenv.sync.run import SyncOptions
    from cudaenv.sync.upgrade import check as check_upgrades
    from cudaenv.system.offline import begin as go_offline

    if upgrade and locked:
        raise UsageError("--upgrade changes the lock, and --locked forbids that", "Remove one.")
    if offline:
        go_offline()
    given = sync_plan.PlanOptions(
        *(file, as_of, python, extra or (), gpu, entry or ()),
        *(no_infer, locked, port, accept_eula),
        upgrades=[name.strip() for text in upgrade or () for name in text.split(",")],
        is_fresh=fresh,
        is_offline=offline,
    )
    plan = sync_plan.make(_meant(folder), given)
    check_upgrades(given.upgrades, plan.project)
    plan = fitting.fitted(plan)
    plan_report.tell_notes(plan, dry_run)
    if dry_run:
        output.document(plan_report.as_json(plan)) if json else plan_report.show(plan)
        if locked:
            outdated.check(plan.as_stated or plan)
        return
    if obstacles := plan.obstacles:
        raise obstacles[0]
    target = prefix and Path(os.path.abspath(prefix.expanduser()))
    console = options.console(yes, accept_eula)
    result = steps.sync(plan, SyncOptions(target, locked, force), console, plan_report.tell_choices)
    raise typer.Exit(0 if sync_report.show(result, json) else 1)


def lock_command(
    folder: Folder = None,
    env: options.EnvOption = None,
    check: Annotated[
        bool, flag("--check", "Only check that the lock matches the project's files.")
    ] = False,
) -> None:
    """Write the present binding into a project's lock, or check it.

    With --check it writes nothing, and needs no network, conda or environment.

    \b
    Examples:
      cudaenv lock
      cudaenv lock --check
    """
    if check and env is not None:
        raise UsageError("--check looks at no environment", "Remove --env.")
    folder = _meant(folder)
    if check:
        from cudaenv.sync import outdated, plan

        outdated.check(plan.make(folder, plan.PlanOptions(locked=True)))
        print("cudaenv.lock matches the project's files.")
        return
    from cudaenv.sync import write_lock

    environment, changed = write_lock.from_environment(folder, env, options.console(False, False))
    how = "now has" if changed else "already has"
    print(f"{folder / 'cudaenv.lock'} {how} the binding of {environment.name}.")


def init_command(
    frameworks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FRAMEWORK]...", help="Such as torch or jax.", autocompletion=_frameworks
        ),
    ] = None,
    gpu: Gpu = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="ENV",
            help="Describe this environment, with its binding.",
            autocompletion=options.environments,
        ),
    ] = None,
) -> None:
    """Write the files of a new project in this folder.

    They are environment.yml and cudaenv.yml. It installs nothing, and replaces no file.

    \b
    Examples:
      cudaenv init torch
      cudaenv init --gpu V100,H100 torch torchvision
      cudaenv init --from tf14
    """
    from cudaenv.cli import render
    from cudaenv.environments import lookup
    from cudaenv.sync import described_project, new_project

    folder = Path.cwd()
    if source is None:
        draft = new_project.draft(folder, frameworks or [], gpu)
    elif frameworks or gpu:
        raise UsageError(
            "--from takes the packages of ENV as they are", "Give no framework or GPU."
        )
    else:
        draft = described_project.draft(folder, lookup.locate(source))
    names = draft.write(folder)
    render.notes(draft.notes)
    print(f"Wrote {' and '.join(names)}: {draft.summary}.")
    print(draft.next_step)
