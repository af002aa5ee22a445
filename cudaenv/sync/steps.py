"""The steps of a sync, in their order."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Protocol

from cudaenv.binding import switch
from cudaenv.doctor.real_imports import Results
from cudaenv.environments import conda_meta
from cudaenv.environments.base import Environment
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError
from cudaenv.listing import first_of
from cudaenv.model import Binding
from cudaenv.projects.lock import project_lock
from cudaenv.projects.project import Project
from cudaenv.sync import (
    bind_cuda,
    lock_use,
    locked_binding,
    project_environment,
    venv_packages,
    verify,
    write_lock,
)
from cudaenv.sync.conda_packages import CondaPackages
from cudaenv.sync.outcome import Outcome
from cudaenv.sync.plan import SyncPlan
from cudaenv.sync.run import SyncOptions, SyncRun
from cudaenv.sync.state import State
from cudaenv.sync.venv_packages import VenvPackages
from cudaenv.versions import Version
from cudaenv.workflows.console import Console, Note

_log = logging.getLogger(__name__)

_SHOWN_PACKAGES = 8


class Packages(Protocol):
    """How one type of environment gets a project's packages."""

    def unchanged(self) -> Outcome | None: ...

    def install(self, open_environment: Callable[[], None], is_users: bool) -> Outcome: ...


class SyncResult(NamedTuple):
    environment: Environment
    packages: Outcome
    binding: Binding | None
    imports: Results
    notes: list[Note]
    updated: bool = False
    lock_written: bool = False

    @property
    def python(self) -> Version | None:
        return python_in(self.environment)


def sync(
    plan: SyncPlan, options: SyncOptions, console: Console, tell: Callable[[SyncPlan], None]
) -> SyncResult:
    """`tell` gets the plan once the environment has had its say in it."""
    run = _begin(plan, options, console, tell)
    try:
        return _sync(run)
    except project_environment.OtherProjectError:
        # Another project may have taken the name just now. Then this one gets its own.
        return _sync(_begin(plan, options, console, lambda plan: None))


def _sync(run: SyncRun) -> SyncResult:
    project, environment = run.project, run.environment
    project_environment.check_not_anothers(project, environment)
    exists = environment.recognises(environment.prefix)
    is_own = exists and project_environment.is_own(project, environment)
    if exists:
        switch.previous_binding(environment)  # one of a newer format stops the work
    if is_own and lock_use.is_bound_as_locked(run) and (outcome := _unchanged_packages(run)):
        return _unchanged(run, outcome)
    if exists and not run.options.force:
        switch.check_not_frozen(environment)
    with ExitStack() as held:

        @cache
        def open_environment() -> None:
            held.enter_context(
                project_environment.open_for_changes(project, environment, run.console)
            )

        if run.locked_binding:
            locked_binding.install_locked_components(
                run.locked_binding, project, run.policy, run.console
            )
        if is_own:
            open_environment()
        outcome = _unchanged_packages(run) if is_own else None
        outcome = outcome or _packages(run).install(
            open_environment, is_users=exists and not is_own
        )
        updated = bool(outcome.changes) or run.state.record.inputs != project.digest
        run.state.mark_installed()
        if lines := [line for change in outcome.changes for line in change.lines]:
            run.console.report("\n".join(lines))
        binding, notes = bind_cuda.make(run)
        notes += _notes(run, outcome, binding)
        imports = verify.imports(run, may_write=True)
        if verify.has_failed(imports):
            return SyncResult(environment, outcome, binding, imports, notes, updated)
        lock_written = write_lock.after_sync(run, outcome, binding)
        run.state.mark_finished()
    return SyncResult(environment, outcome, binding, imports, notes, updated, lock_written)


def _begin(
    plan: SyncPlan, options: SyncOptions, console: Console, tell: Callable[[SyncPlan], None]
) -> SyncRun:
    """Chooses the environment, and the parts of the lock that still serve."""
    _refuse_windows_export(plan.project)
    lock = project_lock.read(plan.project.folder)
    if lock is None and options.locked:
        hint = "To write one, run the command without --locked."
        raise CudaenvError(f"{plan.project.folder} has no cudaenv.lock", hint)
    if lock and options.locked:
        plan = replace(
            plan, project=locked_binding.without_absent_paths(plan.project, lock, console)
        )
    has_packages = bool(lock and lock.packages and lock.packages.lists_packages)
    venv = None if options.prefix or has_packages else venv_packages.venv_of(plan.project)
    environment = venv or project_environment.find(plan.project, options.prefix, console)
    if not has_packages and not State(plan.project, environment).record.is_new:
        plan = plan.keeping_python(python_in(environment), "the environment has it")
    tell(plan)
    run = SyncRun(plan, options, environment, console, lock)
    return lock_use.decided(run, lock) if lock else run


def python_in(environment: Environment) -> Version | None:
    if isinstance(environment, VirtualEnvironment):
        return venv_packages.python_of(environment)
    python = conda_meta.packages_in(environment.prefix).get("python")
    return python and Version.find(python.version)


def _refuse_windows_export(project: Project) -> None:
    if lines := project.windows_lines:
        advice = (
            "Remove these lines. Also remove the build string (after the second =) of the rest."
        )
        raise CudaenvError(
            f"{lines[0].path.name} was exported on Windows, and cannot be installed on Linux",
            "\n".join([*map(str, lines), advice]),
        )


def _packages(run: SyncRun) -> Packages:
    if isinstance(run.environment, VirtualEnvironment):
        return VenvPackages(run, run.environment)
    return CondaPackages(run)


def _unchanged_packages(run: SyncRun) -> Outcome | None:
    is_finished = run.state.record.inputs == run.project.digest
    return _packages(run).unchanged() if is_finished else None


def _unchanged(run: SyncRun, outcome: Outcome) -> SyncResult:
    _log.debug("nothing has changed since the last sync")
    binding = switch.previous_binding(run.environment)
    imports = [] if run.state.record.is_tested else verify.imports(run, may_write=False)
    if not run.state.record.is_tested and not verify.has_failed(imports):
        with suppress(CudaenvError, OSError):  # a read-only or frozen one is tested each time
            switch.check_not_frozen(run.environment)
            run.state.mark_tested()
    return SyncResult(run.environment, outcome, binding, imports, _notes_on_kept(outcome))


def _notes_on_kept(outcome: Outcome) -> list[Note]:
    if not outcome.kept:
        return []
    hint = "\n".join([*first_of(outcome.kept, _SHOWN_PACKAGES), "For the lock's, add --locked."])
    return [
        Note("note", "these packages are your own, so they are kept in place of the lock's", hint)
    ]


def _notes(run: SyncRun, outcome: Outcome, binding: Binding | None) -> list[Note]:
    notes, lock = _notes_on_kept(outcome), run.locked_binding
    notes += locked_binding.notes_on_other_sources(lock, binding) if lock else ()
    if run.options.locked and (others := outcome.others):
        listed = ", ".join(first_of(others, _SHOWN_PACKAGES))
        notes.append(Note("note", f"installed, and not in the lock: {listed}"))
    return notes
