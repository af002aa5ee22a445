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
from cudaenv.workflows import current_project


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
    return None if is_gone(record.project) else record.project


def is_gone(project: Path) -> bool:
    try:
        project.stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        pass  # in a home that only its user may open
    return False


def claim(environment: Environment, record: ProjectRecord) -> None:
    """Writes the record unless there is one. Of two projects at once, one gets it."""
    from cudaenv.binding import switch

    with switch.editing(environment):
        if record_of(environment) is None:
            project_record.write(environment, record)
    registry.remember(environment)


def copies_for(folder: Path) -> list[Environment]:
    """The environments that were copied or moved from one of this project."""
    return [
        environment
        for environment in registry.all_environments()
        if (record := record_in(environment))
        and record.project == folder
        and project_record.is_copy(environment, record)
    ]


def main_file_here() -> Path | None:
    """The file that lists the packages of the project that the current folder is in."""
    from cudaenv.projects import project

    folder = current_project.folder()
    synced = current_project.last_synced(folder)
    if (record := synced and record_of(synced)) and record.file:
        return folder / record.file
    with suppress(CudaenvError):
        return project.read(folder).file
    return None


def named_in(folder: Path) -> Environment | None:
    from cudaenv.projects import project

    with suppress(CudaenvError):
        named = lookup.named(project.read(folder).name)
        return None if named is None or other_owner(named, folder) else named
    return None
