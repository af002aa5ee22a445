"""The part of project.json that ties an environment to a project.

`run` imports this, so it stays light.
"""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote_to_bytes

from cudaenv.environments.base import Environment
from cudaenv.errors import FormatError
from cudaenv.system import files, records

NAME = "project.json"


class ProjectLink:
    def __init__(
        self, environment: Environment, folder: Path, fingerprints: Mapping[str, int]
    ) -> None:
        self.environment = environment
        self.folder = folder
        self.fingerprints = fingerprints  # of the project's files, at the last sync that worked

    @property
    def time(self) -> float:
        return (self.environment.state / NAME).stat().st_mtime

    def changed_files(self) -> list[str]:
        """None, if the project is gone or closed to this user."""
        known = self.fingerprints.items() if os.access(self.folder, os.X_OK) else ()
        return [name for name, was in known if fingerprint_of(self.folder / name) != was]


def of(environment: Environment) -> ProjectLink | None:
    """A copy serves no project, and a damaged record counts as none."""
    try:
        record = records.read(environment.state / NAME, project=str)
        if record is None or is_copy(environment, place_in(record)):
            return None
        return ProjectLink(environment, Path(record["project"]), dict(record.get("files", {})))
    except (FormatError, TypeError, ValueError, AttributeError):
        return None


def fingerprint_of(path: Path) -> int:
    """By content, since a switch of branches and back changes a file's time. 0 if it is absent."""
    try:
        return zlib.crc32(files.read_bytes(path))
    except OSError:
        return 0


def place_in(record: Mapping[str, str]) -> Path | None:
    place = record.get("place")
    return None if place is None else Path(os.fsdecode(unquote_to_bytes(place)))


def is_copy(environment: Environment, place: Path | None) -> bool:
    """Whether a record that was written at `place` came along by a copy, a clone or a move."""
    if place:
        return not environment.is_at(place)
    # A record with no place has its call in conda's history, with the name or path of that time.
    history = files.text_of(environment.prefix / "conda-meta/history")
    commands = [f"{line} " for line in re.findall(r"(?m)^# cmd: .*", history)]
    ours = [line for line in commands if re.search(r" --yes --(name|prefix) ", line)]
    if not ours:
        return any(" --clone" in line for line in commands)
    targets = (f" --name {environment.prefix.name} ", f" --prefix {environment.prefix} ")
    return not any(target in ours[-1] for target in targets)
