"""A project that has a uv.lock and no list of its own: uv makes its `.venv`, with no conda."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cudaenv.environments import activation, conda_calls, pip_calls, unfinished, uv_messages
from cudaenv.environments.base import Environment
from cudaenv.environments.uv_messages import UvPlan
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError, CutShortError, InstallerError
from cudaenv.projects.project import Project
from cudaenv.projects.project_record import ProjectRecord
from cudaenv.versions import Version
from cudaenv.workflows import half_installed, package_list, project_lookup, sync_record
from cudaenv.workflows.console import Console
from cudaenv.workflows.sync_plan import SyncPlan

_KEEPING_THE_VENV = ("check", "update")  # actions in the report of `uv sync`


def venv_of(project: Project) -> VirtualEnvironment | None:
    """None if it is not such a project, or if it already has a conda environment."""
    file = project.file
    if not (file and file.name == "pyproject.toml" and project.pip.locked_lines) or project.conda:
        return None
    synced = project_lookup.last_synced([project.folder])
    if synced and not isinstance(synced[0], VirtualEnvironment):
        return None
    venv = VirtualEnvironment(file.parent / ".venv")
    # uv would delete a venv that does not work, and make a new one in its place.
    if os.path.lexists(venv.prefix) and not (venv.recognises(venv.prefix) and venv.python.exists()):
        raise CudaenvError(
            f"{venv.prefix} exists, and is not a venv whose Python works",
            "Move it away or delete it, and run the command again.",
        )
    return venv


def python_of(venv: VirtualEnvironment) -> Version | None:
    settings = venv.settings()
    return Version.find(settings.get("version_info") or settings.get("version", ""))


def create(plan: SyncPlan, venv: VirtualEnvironment, console: Console) -> None:
    asked = [f"--python={plan.python.version}"] if plan.python and plan.python.is_explicit else []
    with console.working(f"Making {venv.prefix} with uv"):
        _run(venv, venv.prefix.parent, ["venv", "--no-clear", *asked, str(venv.prefix)])
    project_lookup.write_record(venv, ProjectRecord(plan.project.folder, is_new=True))


def install(
    plan: SyncPlan, venv: VirtualEnvironment, console: Console, bind_compiler: Callable[[], None]
) -> None:
    project = plan.project
    _check_fits(plan, venv)
    was_whole = not (unfinished.mark_of(venv).exists() or sync_record.read(project, venv).is_new)
    before = package_list.versions(venv.prefix)
    sync_record.begin_changes(project, venv, day=plan.date.day)
    half_installed.discard(project, venv, console)
    try:
        if compiled := [p.name for p in project.source_packages if p.compiles_cuda]:
            with console.working("Installing the packages of uv.lock that need no compiler"):
                _install(project, venv, compiled)
            bind_compiler()
        with console.working("Installing the packages of uv.lock"):
            _install(project, venv, [])
    except CudaenvError as error:
        if was_whole and not isinstance(error, CutShortError):
            half_installed.discard(project, venv, console)
            if package_list.versions(venv.prefix) == before:  # as when a build fails
                sync_record.end_changes(project, venv)
        raise


def plan_for(plan: SyncPlan, venv: VirtualEnvironment) -> UvPlan:
    _check_fits(plan, venv)
    with _installing(plan.project, venv, []) as (_, planned):
        return planned


def _install(project: Project, venv: VirtualEnvironment, left_out: list[str]) -> None:
    with _installing(project, venv, left_out) as (words, planned):
        sync_record.add_pending(project, venv, [*planned.added, *planned.removed])
        _run(venv, project.pip_folder, words)


@contextmanager
def _installing(
    project: Project, venv: VirtualEnvironment, left_out: list[str]
) -> Iterator[tuple[list[str], UvPlan]]:
    """The words of a command that installs uv.lock, and what it will do.

    It neither writes uv.lock, nor removes a package, nor deletes the venv.
    """
    folder, python = project.pip_folder, f"--python={venv.python}"
    chosen = ["--frozen", *(f"--extra={name}" for name in project.chosen_extras)]
    words = ["sync", *chosen, "--inexact", python, *(f"--no-install-package={n}" for n in left_out)]
    said = _run(venv, folder, [*words, "--dry-run", "--output-format=json"])
    if conda_calls.json_in(said).get("sync", {}).get("action") in _KEEPING_THE_VENV:
        yield words, uv_messages.read_plan(said)
        return
    # `uv sync` would make the venv again, as it does once its Python has had an update.
    with pip_calls.file_of([], "pylock.toml") as listed:
        exported = ["--format=pylock.toml", f"--output-file={listed}", "--quiet"]
        _run(
            venv,
            folder,
            ["export", *chosen, *exported, *(f"--no-emit-package={n}" for n in left_out)],
        )
        words = ["pip", "install", python, "--no-exact", f"--requirements={listed}"]
        yield words, uv_messages.read_plan(_run(venv, folder, [*words, "--dry-run"]))


def _check_fits(plan: SyncPlan, venv: VirtualEnvironment) -> None:
    python, has = plan.python, python_of(venv)
    if (
        python
        and python.is_explicit
        and has
        and (has.below(python.version) or python.version.below(has))
    ):
        raise CudaenvError(
            f"{venv.prefix} has Python {has}, and not {python.version}",
            "Move it away or delete it, and run the command again.",
        )
    pip = plan.project.pip
    locked = {d.name for d in pip.constraints}
    for d in pip.dependencies:
        if d.name not in locked and not d.from_source and d.line in pip.entries:
            raise CudaenvError(
                f"uv.lock does not have {d.name}",
                f"{d.line}\nRun `uv lock`, and then this command.",
            )


def _run(venv: Environment, folder: Path, words: list[str]) -> str:
    variables = activation.inherited()
    steps = list(venv.activation_steps(variables))
    steps += [("unset", name) for name in (*pip_calls.REDIRECTING, "UV_VENV_CLEAR", "UV_LOCKED")]
    steps.append(("export", f"UV_PROJECT_ENVIRONMENT={venv.prefix}"))
    command = activation.command_line(steps, [pip_calls.uv_program(), *words])
    try:
        return conda_calls.change_environment(f"uv {words[0]}", command, folder, variables)
    except InstallerError as error:
        advice = "Fix that, and run the command again. For a conda environment, add --prefix PATH."
        raise CudaenvError(error.message, f"{error.hint}\n{advice}") from None
