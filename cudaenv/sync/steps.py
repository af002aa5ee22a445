"""The steps of a sync, in their order."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Protocol

from cudaenv.binding import commands, switch
from cudaenv.environments import conda_meta
from cudaenv.environments.base import Environment
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError
from cudaenv.listing import first_of, listed
from cudaenv.model import Binding
from cudaenv.projects.lock import project_lock
from cudaenv.projects.project import Project
from cudaenv.sync import (
    changes,
    fresh,
    half_installed,
    lock_use,
    locked_binding,
    project_environment,
    upgrade,
    venv_packages,
    verify,
    write_lock,
)
from cudaenv.sync.conda_packages import CondaPackages
from cudaenv.sync.gpus import consent
from cudaenv.sync.gpus.pins import PinnedError
from cudaenv.sync.outcome import Outcome
from cudaenv.sync.plan import SyncPlan
from cudaenv.sync.run import SyncOptions, SyncRun
from cudaenv.sync.state import State
from cudaenv.sync.venv_packages import VenvPackages
from cudaenv.sync.verify import Verdict, Verifier
from cudaenv.versions import Version
from cudaenv.workflows import current_project
from cudaenv.workflows.console import Console, Note

_log = logging.getLogger(__name__)

_SHOWN_PACKAGES = 8


class Packages(Protocol):
    """How one type of environment gets a project's packages."""

    def unchanged(self) -> Outcome | None: ...

    def install(
        self, open_environment: Callable[[], None], is_users: bool, verifier: Verifier
    ) -> Outcome: ...


class SyncResult(NamedTuple):
    plan: SyncPlan  # as it was followed
    environment: Environment
    packages: Outcome
    binding: Binding | None
    verdict: Verdict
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
    if synced := current_project.last_synced(plan.project.folder):
        fresh.undo_interrupted(synced, console)
    try:
        return _in_own_environment(plan, options, console, tell)
    except PinnedError as error:
        command = commands.sync(plan.project.folder, options.prefix, *plan.given.words, "--port")
        plan = consent.ported(plan, error, command, console)
    return _in_own_environment(plan, options, console, tell)


def _in_own_environment(
    plan: SyncPlan, options: SyncOptions, console: Console, tell: Callable[[SyncPlan], None]
) -> SyncResult:
    if plan.gpu_obstacle is None:
        plan = consent.with_licence(plan, console)
    if plan.gpu_obstacle:
        raise plan.gpu_obstacle
    run = _begin(plan, options, console, tell)
    if plan.given.is_fresh and run.environment.recognises(run.environment.prefix):
        return _from_nothing(run)
    try:
        return _sync(run)
    except project_environment.OtherProjectError:
        # Another project may have taken the name just now. Then this one gets its own.
        return _sync(_begin(plan, options, console, lambda plan: None))


def _from_nothing(run: SyncRun) -> SyncResult:
    project_environment.check_not_anothers(run.project, run.environment)
    fresh.agree(run)
    with project_environment.one_sync_at_a_time(run.environment, run.console), fresh.emptied(run):
        result = _sync(run, is_open=True)
        if not result.verdict.has_failed:
            fresh.keep_new(run.environment)
    if result.verdict.has_failed:
        packages = result.packages._replace(changes=[], undone=result.verdict)
        return result._replace(packages=packages, binding=switch.previous_binding(run.environment))
    return result


def _sync(run: SyncRun, is_open: bool = False) -> SyncResult:
    project, environment = run.project, run.environment
    project_environment.check_not_anothers(project, environment)
    exists = environment.recognises(environment.prefix)
    is_own = exists and project_environment.is_own(project, environment)
    if exists:
        switch.previous_binding(environment)  # one of a newer format stops the work
    verifier = Verifier(run, half_installed.with_lost_files(run.state) if is_own else ())
    outcome = _unchanged_packages(run) if is_own and lock_use.is_bound_as_locked(run) else None
    if outcome and (result := _unchanged(run, outcome, verifier)):
        return result
    _ask_about_inferred(run)
    consent.check_licence_of_lock(run.plan, set(run.state.applied.pip), run.console)
    if exists and not run.options.force:
        switch.check_not_frozen(environment)
    with ExitStack() as held:

        @cache
        def open_environment() -> None:
            if not is_open:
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
        if outcome:
            verifier.bind(outcome.resolution)
        if outcome is None or (_may_repair(run) and verifier.has_new_faults()):
            outcome = _packages(run).install(open_environment, exists and not is_own, verifier)
        if outcome.undone:
            verdict, binding = outcome.undone, switch.previous_binding(environment)
            return SyncResult(run.plan, environment, outcome, binding, verdict, [])
        if lines := changes.summary(outcome.changes, project):
            run.console.report("\n".join(lines))
        binding, verdict = verifier.binding, verifier.verdict()
        _check_damage(verifier, verdict)
        notes = [*verifier.notes, *_notes(run, outcome, binding)]
        updated = bool(outcome.changes) or verifier.has_new_inputs
        if verdict.has_failed:
            return SyncResult(run.plan, environment, outcome, binding, verdict, notes, updated)
        lock_written = write_lock.after_sync(run, outcome, binding)
        run.state.mark_finished()
        run.state.note_files()
        _mark_tested(verifier, verdict)
    return SyncResult(
        run.plan, environment, outcome, binding, verdict, notes, updated, lock_written
    )


def _ask_about_inferred(run: SyncRun) -> None:
    """With no package file, all rests on cudaenv's reading. A lock shows that somebody agreed."""
    project = run.project
    is_agreed = (run.lock and run.lock.packages) or run.state.applied.pip
    if project.file or not project.inferred or is_agreed:
        return
    if not run.console.confirm("This project has no package file. Install the packages above?"):
        raise CudaenvError(
            f"{project.folder} has no package file, so nothing is installed unasked",
            "To install the packages above, add --yes. Or list them in a requirements.txt.",
        )


def _may_repair(run: SyncRun) -> bool:
    return not run.options.locked and not isinstance(run.environment, VirtualEnvironment)


def _mark_tested(verifier: Verifier, verdict: Verdict) -> None:
    verifier.run.state.mark_tested(verifier.digest, (each._asdict() for each in verdict.problems))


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
    # uv.lock cannot be set aside in a venv that uv keeps.
    is_moved = any(move.cause for move in plan.moves)
    venv = (
        None
        if options.prefix or has_packages or is_moved
        else venv_packages.venv_of(plan.project, plan.given.is_fresh)
    )
    environment = venv or project_environment.find(plan.project, options.prefix, console)
    fresh.undo_interrupted(environment, console)
    is_new = plan.given.is_fresh or State(plan.project, environment).record.is_new
    if not has_packages and not is_new:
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


def _unchanged(run: SyncRun, outcome: Outcome, verifier: Verifier) -> SyncResult | None:
    """None if an import fails that a repair may mend."""
    _log.debug("no package has changed since the last sync")
    verifier.resolution = outcome.resolution
    verdict = verify.earlier_verdict(run, verifier.digest)
    may_change = _may_change(run.environment)
    if verdict is None or verifier.damaged:
        has_worked = verdict is not None
        may_repair = may_change and _may_repair(run) and not has_worked
        if may_repair and verifier.has_new_faults(may_write=False):
            return None
        verdict = verifier.verdict(may_write=False)
        _check_damage(verifier, verdict, has_worked)
        if may_change and not verdict.has_failed:  # any other is tested each time
            with suppress(CudaenvError, OSError):
                _mark_tested(verifier, verdict)
    if may_change:
        with suppress(CudaenvError, OSError):
            run.state.note_files()
    binding = switch.previous_binding(run.environment)
    return SyncResult(run.plan, run.environment, outcome, binding, verdict, _notes_on_kept(outcome))


def _check_damage(verifier: Verifier, verdict: Verdict, has_worked: bool = False) -> None:
    """Users also delete files on purpose, so that alone is no error, and must hide none.

    With `has_worked`, this very code has passed with these very packages.
    """
    if not verifier.damaged:
        return
    run = verifier.run
    command = commands.sync(run.project.folder, None, "--fresh")
    problem = f"files of {listed(verifier.damaged, most=_SHOWN_PACKAGES)} were deleted"
    if verdict.has_failed and (has_worked or any(f.is_error for f in verifier.faults_of_damage())):
        message = f"{problem}, and the environment does not work"
        raise CudaenvError(message, f"To make the environment again: {command}")
    start = "It may also matter that" if verdict.has_failed else "The imports still work, but"
    run.console.report(f"{start} {problem}. To get them back: {command}")


def _may_change(environment: Environment) -> bool:
    try:
        switch.check_not_frozen(environment)
        switch.check_writable(environment)
    except CudaenvError:
        return False
    return True


def _notes_on_kept(outcome: Outcome) -> list[Note]:
    if not outcome.kept:
        return []
    hint = "\n".join([*first_of(outcome.kept, _SHOWN_PACKAGES), "For the lock's, add --locked."])
    return [
        Note("note", "these packages are your own, so they are kept in place of the lock's", hint)
    ]


def _notes(run: SyncRun, outcome: Outcome, binding: Binding | None) -> list[Note]:
    notes, lock = _notes_on_kept(outcome), run.locked_binding
    notes += upgrade.notes(run.plan.given.upgrades, outcome, run)
    notes += locked_binding.notes_on_other_sources(lock, binding) if lock else ()
    if run.options.locked and (others := outcome.others):
        names = ", ".join(first_of(others, _SHOWN_PACKAGES))
        notes.append(Note("note", f"installed, and not in the lock: {names}"))
    return notes
