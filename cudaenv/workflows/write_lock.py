"""`lock`: writes a project's cudaenv.lock from an environment as it is."""

import os
from contextlib import suppress
from pathlib import Path

from cudaenv.binding import binding_lock, relocation, switch
from cudaenv.environments import lookup
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError, FormatError, UsageError
from cudaenv.projects import project as project_files
from cudaenv.projects.lock import project_lock
from cudaenv.projects.lock.locked_packages import LockedPackages
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.project_record import ProjectRecord
from cudaenv.system import files, masking
from cudaenv.workflows import package_list, project_lookup, sync_record


def from_environment(folder: Path, name: str | None) -> tuple[Environment, bool]:
    """Also says whether that changed the lock."""
    if not os.path.isdir(folder):
        raise UsageError(f"{folder} is not a folder", "Give the project's folder.")
    environment = _meant(folder, name)
    binding, packages = binding_lock.read(environment.lockfile), _packages(folder, environment)
    if binding is None and packages is None:
        raise CudaenvError(
            f"{environment.name} has no binding to lock", "Run `cudaenv sync` or `cudaenv bind`."
        )
    relocation.check_not_moved(environment)
    earlier = _replaceable(folder)
    lock = project_lock.from_binding(binding, packages or (earlier.packages if earlier else None))
    changed = files.write(folder / project_lock.NAME, project_lock.dumps(lock))
    if project_lookup.member_of(environment) is None:
        with suppress(CudaenvError):  # a read-only or frozen environment can be locked too
            switch.check_not_frozen(environment)
            project_lookup.write_record(environment, ProjectRecord(folder, may_change=False))
    return environment, changed


def _meant(folder: Path, name: str | None) -> Environment:
    if name or lookup.active():
        return lookup.locate(name or None)
    found = project_lookup.last_synced([folder])
    if own := found[0] if found else project_lookup.named_in(folder):
        return own
    raise UsageError(
        f"{folder} has no environment yet, and none is active",
        "Run `cudaenv sync`, or name an environment with --env.",
    )


def _packages(folder: Path, environment: Environment) -> LockedPackages | None:
    """Only of an environment that was synced from the project's files as they are now."""
    with suppress(CudaenvError):
        project = project_files.read(folder)
        masking.note_variables(project.lines_with_addresses)
        if sync_record.read(project, environment).inputs == project.digest:
            return package_list.to_lock(project, environment)
    return None


def _replaceable(folder: Path) -> ProjectLock | None:
    """A damaged lock of ours may be replaced. A newer one, or another tool's file, may not."""
    try:
        return project_lock.read(folder)
    except FormatError as error:
        is_ours = "`cudaenv sync`" in files.text_of(folder / project_lock.NAME, 1000)
        if type(error) is not FormatError or not is_ours:
            raise
    return None
