"""Writes a project's cudaenv.lock: at the end of a sync, and for `cudaenv lock`."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudaenv.binding import binding_lock, relocation, switch
from cudaenv.environments import lookup, project_link
from cudaenv.environments.base import Environment
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError, FormatError, UsageError
from cudaenv.installers import installed
from cudaenv.installers.request import PackageRequest
from cudaenv.model import Binding
from cudaenv.projects.lock import format_3, project_lock
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.project_record import ProjectRecord
from cudaenv.sync import builds, conda_packages, first_request, lock_use, loop, plan, resolve
from cudaenv.sync.comparison import Comparison
from cudaenv.sync.gpus import fitting
from cudaenv.sync.outcome import Outcome
from cudaenv.sync.resolve import Resolver
from cudaenv.sync.run import SyncOptions, SyncRun
from cudaenv.sync.toolbox import Toolbox
from cudaenv.system import files
from cudaenv.system.console import Console
from cudaenv.workflows import current_project, project_lookup


def after_sync(run: SyncRun, outcome: Outcome, binding: Binding | None) -> bool:
    """Says whether the file has changed. A lock that was followed whole stays in its format."""
    followed, packages = run.locked_binding, outcome.resolution
    if followed and followed.differences(binding):
        followed = None
    if run.options.locked or (followed and _has_packages_of(run, followed, outcome)):
        return False
    if run.project.file is None and not run.project.lists_packages:
        packages = None
    elif packages is None or not all(entry.sha256 for entry in packages.conda):
        packages = _resolved(run)
    lock = (followed or project_lock.from_binding(binding))._replace(
        packages=packages and replace(packages, options=run.plan.options)
    )
    return files.write(run.project.folder / project_lock.NAME, project_lock.dumps(lock))


def _has_packages_of(run: SyncRun, lock: ProjectLock, outcome: Outcome) -> bool:
    if not run.follows_packages or lock_use.has_other_options(run):
        return False
    if lock.packages is None:
        return lock.format < project_lock.FORMAT
    return not (outcome.is_resolved and lock.packages.lists_packages)


def from_environment(folder: Path, name: str | None, console: Console) -> tuple[Environment, bool]:
    """Also says whether that changed the lock."""
    if not os.path.isdir(folder):
        raise UsageError(f"{folder} is not a folder", "Give the project's folder.")
    environment = _meant(folder, name)
    binding, earlier = binding_lock.read(environment.lockfile), _replaceable(folder)
    packages = _packages(folder, environment, earlier, console)
    if binding is None and packages is None:
        raise CudaenvError(
            f"{environment.name} has no binding to lock", "Run `cudaenv sync` or `cudaenv bind`."
        )
    relocation.check_not_moved(environment)
    lock = project_lock.from_binding(binding, packages)
    changed = files.write(folder / project_lock.NAME, project_lock.dumps(lock))
    record = project_lookup.record_of(environment)
    with suppress(CudaenvError):  # a read-only or frozen environment can be locked too
        switch.check_not_frozen(environment)
        if record is None:
            project_lookup.write_record(environment, ProjectRecord(folder, may_change=False))
        elif changed and record.project == folder and record.fingerprints:
            now = {project_lock.NAME: project_link.fingerprint_of(folder / project_lock.NAME)}
            record = record._replace(fingerprints={**record.fingerprints, **now})
            project_lookup.write_record(environment, record)
    return environment, changed


def _meant(folder: Path, name: str | None) -> Environment:
    if own := lookup.locate(name) if name else lookup.active():
        return own
    if own := current_project.last_synced(folder) or project_lookup.named_in(folder):
        return own
    raise UsageError(
        f"{folder} has no environment yet, and none is active",
        "Run `cudaenv sync`, or name an environment with --env.",
    )


def _packages(
    folder: Path, environment: Environment, lock: ProjectLock | None, console: Console
) -> Resolution | None:
    """Those of the project's files. What was installed by hand has no part in them."""
    locked, record = lock and lock.packages, project_lookup.record_of(environment)
    if lock and locked and lock.format == project_lock.FORMAT:
        return locked
    if not locked and not (record and record.project == folder and record.inputs):
        return None
    run = SyncRun(fitting.fitted(plan.make(folder)), SyncOptions(), environment, console, lock)
    if run.project.file is None and not run.project.lists_packages:
        return None
    last = run.state.applied.resolution
    is_whole = last and last.lists_packages and all(entry.sha256 for entry in last.conda)
    if last and is_whole and last.inputs == format_3.inputs_of(run.project):
        return last
    return _resolved(run)


def _resolved(run: SyncRun) -> Resolution:
    """For a lock of an earlier format, whose versions are kept. Nothing is installed."""
    if isinstance(run.environment, VirtualEnvironment):
        return resolve.heading(run.plan, run.plan.date.day, is_for_venv=True)
    there = installed.read(run.environment.prefix, run.state.applied.infos)
    sync_plan = run.plan.keeping_python(there.python, "the environment has it")
    box = Toolbox(run.project, run.environment, run.console)
    resolver = Resolver(sync_plan, box)

    def attempt(request: PackageRequest) -> Resolution:
        found = resolver.resolve(request)
        comparison = Comparison(request, found, there, run.state.applied, adopts=True)
        builds.check_requirements(comparison, None)
        return found

    return loop.until_it_works(
        attempt, first_request.of(sync_plan, conda_packages.earlier_of(run), False), box
    )


def _replaceable(folder: Path) -> ProjectLock | None:
    """A damaged lock of ours may be replaced. A newer one, or another tool's file, may not."""
    try:
        return project_lock.read(folder)
    except FormatError as error:
        is_ours = "`cudaenv sync`" in files.text_of(folder / project_lock.NAME, 1000)
        if type(error) is not FormatError or not is_ours:
            raise
    return None
