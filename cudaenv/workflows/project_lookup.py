"""Which environment belongs to which project."""

import os
from contextlib import suppress
from pathlib import Path

from cudaenv.binding import registry
from cudaenv.environments import lookup
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError, FormatError
from cudaenv.projects import project_record
from cudaenv.projects.project_record import ProjectRecord


def record_in(environment: Environment) -> ProjectRecord | None:
    """A damaged record counts as none."""
    with suppress(FormatError):
        return project_record.read(environment)
    return None


def record_of(environment: Environment) -> ProjectRecord | None:
    """A copy serves no project, whatever record came with it."""
    record = record_in(environment)
    return None if record and project_record.is_copy(environment, record) else record


def write_record(environment: Environment, record: ProjectRecord) -> None:
    from cudaenv.binding import switch

    with switch.editing(environment):
        project_record.write(environment, record)
    registry.remember(environment)


def other_owner(environment: Environment, folder: Path) -> Path | None:
    """The project that it belongs to, if that is another than this folder and still exists."""
    record = record_of(environment)
    if record is None or os.path.realpath(record.project) == os.path.realpath(folder):
        return None
    try:
        record.project.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        pass  # in a home that only its user may open
    return record.project


def claim(environment: Environment, record: ProjectRecord) -> None:
    """Writes the record unless there is one. Of two projects at once, one gets it."""
    from cudaenv.binding import switch

    with switch.editing(environment):
        if record_of(environment) is None:
            project_record.write(environment, record)
    registry.remember(environment)


def last_synced(folders: list[Path]) -> tuple[Environment, Path] | None:
    """The environment last synced for the first of these folders that has one."""
    members: dict[Path, list[Environment]] = {}
    for environment in registry.all_environments():
        if record := record_of(environment):
            members.setdefault(record.project, []).append(environment)
    for folder in folders:
        if folder in members:
            return max(members[folder], key=_time_of_last_sync), folder
    return None


def _time_of_last_sync(environment: Environment) -> float:
    return (environment.state / project_record.NAME).stat().st_mtime


def copies_for(folder: Path) -> list[Environment]:
    """The environments that were copied or moved from one of this project."""
    return [
        environment
        for environment in registry.all_environments()
        if (record := record_in(environment))
        and record.project == folder
        and project_record.is_copy(environment, record)
    ]


def named_in(folder: Path) -> Environment | None:
    from cudaenv.projects import project

    with suppress(CudaenvError):
        named = lookup.named(project.read(folder).name)
        return None if named is None or other_owner(named, folder) else named
    return None


def here() -> tuple[Environment, Path] | None:
    """The environment of the project that the current folder is in."""
    from cudaenv.projects.lock import project_lock

    try:
        folder = Path.cwd()
    except OSError:
        return None
    folders = [folder, *folder.parents]
    marks = (project_lock.NAME, "cudaenv.yml", "environment.yml", "environment.yaml")
    top = next((f for f in folders if any(os.path.exists(f / mark) for mark in marks)), None)
    found = last_synced(folders[: folders.index(top) + 1] if top else folders)
    if not found and top and (environment := named_in(top)):
        return environment, top
    return found


def meant(name: str | None) -> tuple[Environment | None, Path | None]:
    """The named environment, else the active one, else that of the project here."""
    if name is not None or lookup.active():
        return lookup.locate(name), None
    return here() or (lookup.in_project(), None)


def required(name: str | None) -> Environment:
    return meant(name)[0] or lookup.locate(None)
