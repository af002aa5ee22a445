"""What an environment remembers of the project that it serves: its project.json."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import quote

from cudaenv.environments import project_link
from cudaenv.environments.base import Environment
from cudaenv.errors import FormatError
from cudaenv.system import records

NAME = project_link.NAME


class ProjectRecord(NamedTuple):
    project: Path
    inputs: str = ""  # a digest of the project's files at the last update that was finished
    may_change: bool = True  # sync made the environment, or was allowed to change it
    # Where the environment was then, which tells a copy. An older record has none.
    place: Path | None = None
    settings: Mapping[str, str] | None = None  # what cudaenv.yml said at the last finished sync
    # Set while conda works: the packages that lacked files before it began.
    incomplete_before: tuple[str, ...] | None = None
    pip_pending: tuple[str, ...] = ()  # set while pip or uv works: the packages that it changes
    file: str = ""  # the project's main one, at the last sync
    # Where each package was asked for then, such as requirements.txt:3.
    lines: Mapping[str, str] = MappingProxyType({})
    is_new: bool = False  # sync made the environment, and no sync has finished in it
    is_tested: bool = False  # its frameworks were imported after the last change
    checked: str = ""  # a digest of the code's imports and the packages, when these last passed
    warnings: tuple[Mapping[str, Any], ...] = ()  # what that check found
    set_aside: tuple[str, ...] = ()  # the packages whose pins a port has given up
    is_made: bool = False  # by sync, and not taken over. An older record does not say
    fingerprints: Mapping[str, int] = MappingProxyType({})  # see `ProjectLink`


def read(environment: Environment) -> ProjectRecord | None:
    path = environment.state / NAME
    record = records.read(path, project=str, inputs=str, may_change=bool)
    if record is None:
        return None
    settings, incomplete = map(record.get, ("settings", "incomplete_before"))
    try:
        return ProjectRecord(
            Path(record["project"]),
            record["inputs"],
            record["may_change"],
            project_link.place_in(record),
            None if settings is None else dict(settings),
            None if incomplete is None else tuple(incomplete),
            tuple(record.get("pip_pending", ())),
            str(record.get("file", "")),
            dict(record.get("lines", {})),
            record.get("is_new", False),
            record.get("is_proven", False),
            str(record.get("checked", "")),
            tuple(map(dict, record.get("warnings", ()))),
            tuple(map(str, record.get("set_aside", ()))),
            record.get("is_made", False),
            dict(record.get("files", {})),
        )
    except (TypeError, ValueError, AttributeError):
        raise FormatError(f"{path} is damaged") from None


def is_copy(environment: Environment, record: ProjectRecord) -> bool:
    return project_link.is_copy(environment, record.place)


def write(environment: Environment, record: ProjectRecord) -> None:
    records.write(
        environment.state / NAME,
        {
            "project": str(record.project),
            "inputs": record.inputs,
            "may_change": record.may_change,
            # Percent-encoded, because `conda create --clone` rewrites the path where it finds it.
            "place": quote(os.fsencode(environment.prefix), safe=""),
            "settings": record.settings,
            "incomplete_before": record.incomplete_before,
            "pip_pending": record.pip_pending,
            "file": record.file,
            "lines": dict(record.lines),
            "is_new": record.is_new,
            "is_proven": record.is_tested,
            "checked": record.checked,
            "warnings": record.warnings,
            "set_aside": record.set_aside,
            "is_made": record.is_made,
            "files": dict(record.fingerprints),
        },
    )
