"""`sync`: from a project's files to an environment that is bound, proven and locked."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from cudaenv.binding import switch
from cudaenv.environments import conda_meta, unfinished
from cudaenv.environments.base import Environment
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError, FormatError, LockedPackagesError
from cudaenv.model import Binding
from cudaenv.projects.lock import project_lock
from cudaenv.projects.lock.locked_packages import LockedPackages
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.project import Project
from cudaenv.system import files
from cudaenv.workflows import (
    follow_lock,
    install_packages,
    package_list,
    project_environment,
    sync_binding,
    sync_record,
    takeover,
    uv_project,
)
from cudaenv.workflows.console import Console, Note
from cudaenv.workflows.install_job import InstallJob
from cudaenv.workflows.sync_plan import SyncPlan
from cudaenv.workflows.sync_run import SyncOptions, SyncRun

if TYPE_CHECKING:
    from cudaenv.doctor.real_imports import Results

_log = logging.getLogger(__name__)

_SHOWN_PACKAGES = 8


class SyncResult(NamedTuple):
    environment: Environment
    binding: Binding | None
    imports: "Results"
    notes: list[Note]
    updated: bool = False
    lock_written: bool = False


def sync(plan: SyncPlan, options: SyncOptions, console: Console) -> SyncResult:
    try:
        return _sync(_choose_environment_and_lock(plan, options, console))
    except project_environment.OtherProjectError:
        # Another project may have taken the name just now. Then this one gets its own.
        return _sync(_choose_environment_and_lock(plan, options, console))


def _sync(run: SyncRun) -> SyncResult:
    project, environment, options, console = run.project, run.environment, run.options, run.console
    project_environment.check_not_anothers(project, environment)
    exists = environment.recognises(environment.prefix)
    if exists:
        switch.previous_binding(environment)  # one of a newer format stops the work
        is_own = project_environment.is_own(project, environment)
        if is_own and _is_up_to_date(run):
            return _unchanged(run)
        if not options.force:
            switch.check_not_frozen(environment)
        if not is_own:
            run = _taken_over(run)
    if run.lock:
        follow_lock.install_locked_components(run.lock, project, run.policy, console)
    with project_environment.open_for_changes(run.plan, environment, exists, console):
        try:
            updated = _update_packages(run)
        except LockedPackagesError as error:
            run = _without_locked_packages(run, error)
            updated = _update_packages(run)
        sync_record.update(project, environment, is_proven=False)
        binding, notes = sync_binding.make(run)
        notes += _notes_on_lock(run, binding)
        imports = _prove(run, may_write=True)
        if has_failed(imports):
            return SyncResult(environment, binding, imports, notes, updated)
        packages, lock_written = _write_lock(run, binding)
        sync_record.mark_finished(project, environment, packages)
    return SyncResult(environment, binding, imports, notes, updated, lock_written)


def _choose_environment_and_lock(plan: SyncPlan, options: SyncOptions, console: Console) -> SyncRun:
    _refuse_windows_export(plan.project)
    lock = _read_lock(plan.project, options)
    if lock and options.locked:
        plan = replace(plan, project=follow_lock.without_absent_paths(plan.project, lock, console))
    packages = lock.packages if lock else None
    is_for_conda = options.prefix or (packages and packages.conda)
    venv = None if is_for_conda else uv_project.venv_of(plan.project)
    environment = venv or project_environment.find(plan.project, options.prefix, console)
    if lock:
        of_packages = _why_packages_are_outdated(packages, plan)
        of_binding = "\n".join(follow_lock.mismatches(lock, plan.project, plan.cuda))
        if options.locked and (of_packages or of_binding):
            raise CudaenvError(
                "cudaenv.lock no longer matches the project's files",
                f"{of_binding or of_packages}\n"
                "To write a new lock, run the command without --locked.",
            )
        if not options.locked and sync_record.only_settings_changed(
            plan.project, environment, lock
        ):
            of_binding = of_binding or "cudaenv.yml has changed since the last sync"
        if of_packages or of_binding:
            console.report(f"cudaenv.lock will be written again: {of_binding or of_packages}")
        packages = None if of_packages else packages
        # With other packages, the environment's own CUDA or the nvcc that fits may be another.
        if of_binding or (of_packages and (lock.own or lock.build_only or not lock.components)):
            lock = None
    _log.debug("following the lock's binding: %s; its packages: %s", bool(lock), bool(packages))
    return SyncRun(plan, options, environment, console, lock, packages)


def _taken_over(run: SyncRun) -> SyncRun:
    try:
        only_adds = takeover.agree(run, _job(run))
    except LockedPackagesError as error:
        return _taken_over(_without_locked_packages(run, error))
    prefix = run.environment.prefix
    installed = {*conda_meta.packages_in(prefix), *package_list.versions(prefix)}
    return run._replace(kept=frozenset(installed if only_adds else ()))


def _without_locked_packages(run: SyncRun, error: LockedPackagesError) -> SyncRun:
    if run.options.locked:
        raise error
    run.console.report(f"cudaenv.lock will be written again: {error.message}")
    return run._replace(packages=None, plan=_with_any_patch_of_python(run.plan))


def _with_any_patch_of_python(plan: SyncPlan) -> SyncPlan:
    if plan.python is None or plan.python.is_explicit:
        return plan
    series = plan.python.version.series
    return replace(plan, python=plan.python._replace(version=series, spec=f"python={series}"))


def _why_packages_are_outdated(packages: LockedPackages | None, plan: SyncPlan) -> str:
    if packages:
        return follow_lock.package_mismatch(packages, plan)
    is_asked = plan.date.is_explicit and plan.date.day
    return "it was written without a date" if is_asked and plan.project.lists_packages else ""


def _refuse_windows_export(project: Project) -> None:
    if lines := project.windows_lines:
        advice = (
            "Remove these lines. Also remove the build string (after the second =) of the rest."
        )
        raise CudaenvError(
            f"{lines[0].path.name} was exported on Windows, and cannot be installed on Linux",
            "\n".join([*map(str, lines), advice]),
        )


def _read_lock(project: Project, options: SyncOptions) -> ProjectLock | None:
    try:
        lock = project_lock.read(project.folder)
    except FormatError as error:
        error.hint = error.hint or "Restore it from version control, or delete it to get a new one."
        raise
    if lock is None and options.locked:
        hint = "To write one, run the command without --locked."
        raise CudaenvError(f"{project.folder} has no cudaenv.lock", hint)
    return lock


def _is_up_to_date(run: SyncRun) -> bool:
    if not run.lock or not sync_record.is_up_to_date(run.project, run.environment, run.lock):
        return False
    binding = switch.previous_binding(run.environment)
    if binding and binding.request.gpus != sync_binding.gpus_of(run):
        return False
    return _packages_match(run)


def _packages_match(run: SyncRun) -> bool:
    record = sync_record.read(run.project, run.environment)
    if record.inputs != run.project.digest:
        return False
    venv = run.environment if isinstance(run.environment, VirtualEnvironment) else None
    if venv and run.options.locked and uv_project.plan_for(run.plan, venv).added:
        return False
    if run.packages is None:
        return sync_record.has_choices(record, run.plan)
    # What a user has changed by hand is left alone, unless they ask for exactly the lock.
    if record.locked == run.packages.digest and not run.options.locked:
        return True
    return not package_list.differences(run.packages, run.environment.prefix)


def _unchanged(run: SyncRun) -> SyncResult:
    binding = switch.previous_binding(run.environment)
    if sync_record.read(run.project, run.environment).is_proven:
        return SyncResult(run.environment, binding, [], [])
    imports = _prove(run, may_write=False)
    if not has_failed(imports):
        with suppress(CudaenvError, OSError):  # a read-only or frozen one is tested each time
            switch.check_not_frozen(run.environment)
            sync_record.update(run.project, run.environment, is_proven=True)
    return SyncResult(run.environment, binding, imports, [])


def _update_packages(run: SyncRun) -> bool:
    """Says whether there was anything to do."""
    project, environment = run.project, run.environment
    if _packages_match(run):
        _log.debug("the packages already match the project's files")
        return False
    earlier = switch.previous_binding(environment)
    try:
        _install(run)
    except CudaenvError:
        sync_binding.restore(run, earlier)
        raise
    sync_record.end_changes(project, environment)
    choices = sync_record.choices_of(run.plan)
    safeguards = sync_record.safeguards_of(project)
    sync_record.update(
        project,
        environment,
        inputs=project.digest,
        choices=choices,
        safeguards=safeguards,
        is_new=False,
    )
    return True


def _install(run: SyncRun) -> None:
    environment, bind_compiler = run.environment, partial(sync_binding.for_compiling, run)
    if isinstance(environment, VirtualEnvironment):
        uv_project.install(run.plan, environment, run.console, bind_compiler)
        return
    job = _job(run)
    # Newer packages that an interrupted sync left are not the user's choice.
    was_interrupted = unfinished.mark_of(environment).exists()
    is_agreed = (
        job.is_new or run.options.locked or not project_environment.is_own(run.project, environment)
    )
    if job.locked and not (is_agreed or was_interrupted):
        _ask_before_downgrades(run, job.locked)
    install_packages.install(job, partial(sync_binding.before_pip, run), bind_compiler)
    if job.locked and (left := package_list.differences(job.locked, environment.prefix)):
        raise CudaenvError("some packages are not those of cudaenv.lock", _listed(left))


def _job(run: SyncRun) -> InstallJob:
    plan, record = run.plan, sync_record.read(run.project, run.environment)
    # A lock without conda's packages was written for a venv, whose uv.lock has the versions.
    locked = run.packages if run.packages and run.packages.conda else None
    is_python_free = plan.python is not None and not plan.python.is_explicit and not locked
    return InstallJob(
        plan,
        run.environment,
        run.console,
        locked,
        is_new=record.is_new,
        has_new_date=plan.date.is_explicit and plan.date.day != record.day,
        may_change_python=record.is_new and is_python_free,
        kept=run.kept,
    )


def _ask_before_downgrades(run: SyncRun, locked: LockedPackages) -> None:
    prefix = run.environment.prefix
    older = [d for d in package_list.differences(locked, prefix) if d.is_downgrade]
    question = f"{_listed(older)}\nInstall the older versions that cudaenv.lock has?"
    if older and not run.console.confirm(question):
        raise CudaenvError(
            f"cudaenv.lock has older packages than {run.environment.name} has",
            f"{_listed(older)}\nTo install them, add --locked. "
            "To keep the newer ones, delete cudaenv.lock.",
        )


def _listed(
    items: "list[package_list.PackageDifference] | list[str]", separator: str = "\n"
) -> str:
    shown = list(map(str, items[:_SHOWN_PACKAGES]))
    if items[_SHOWN_PACKAGES:]:
        shown.append(f"and {len(items) - _SHOWN_PACKAGES} more")
    return separator.join(shown)


def _notes_on_lock(run: SyncRun, binding: Binding | None) -> list[Note]:
    notes = list(follow_lock.notes_on_other_sources(run.lock, binding)) if run.lock else []
    if run.options.locked and run.packages and run.packages.conda:
        extra = package_list.not_in_lock(run.packages, run.environment.prefix)
        if extra:
            notes.append(Note("note", f"installed, and not in the lock: {_listed(extra, ', ')}"))
    return notes


def _prove(run: SyncRun, may_write: bool) -> "Results":
    from cudaenv.doctor import real_imports
    from cudaenv.doctor.facts.gather import gather

    environment = run.environment
    if not environment.python.exists() or not real_imports.may_run(environment):
        return []
    facts = gather(environment, run.plan.host, None)
    if not facts.packages.gpu_packages:
        return []
    with run.console.working("Importing the GPU packages, to test them"):
        return list(real_imports.results(environment, facts, writes_bytecode=may_write))


def has_failed(imports: "Results") -> bool:
    return any(result.is_failure for _, result in imports)


def _write_lock(run: SyncRun, binding: Binding | None) -> tuple[LockedPackages | None, bool]:
    """Returns the packages that the lock now has, and whether it was written."""
    is_same_binding = run.lock and not run.lock.differences(binding)
    # A lock of format 1 stays as it is for as long as it fits.
    is_first_format = (
        run.lock and not run.lock.packages and not _why_packages_are_outdated(None, run.plan)
    )
    if run.options.locked or (is_same_binding and (run.packages or is_first_format)):
        return run.packages, False
    packages = run.packages or package_list.to_lock(run.project, run.environment)
    text = project_lock.dumps(project_lock.from_binding(binding, packages))
    return packages, files.write(run.project.folder / project_lock.NAME, text)
