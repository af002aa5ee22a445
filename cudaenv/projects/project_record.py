"""What an environment remembers of the project that it serves: its project.json."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from cudaenv.environments.base import Environment
from cudaenv.errors import FormatError
from cudaenv.projects.lock.locked_packages import CHANNEL
from cudaenv.system import files, records

NAME = "project.json"


class ProjectRecord(NamedTuple):
    project: Path
    inputs: str = ""  # a digest of the project's files at the last update that was finished
    may_change: bool = True  # sync made the environment, or was allowed to change it
    # Where the environment was then, which tells a copy. The first release did not record it.
    place: Path | None = None
    settings: Mapping[str, str] | None = None  # what cudaenv.yml said at the last finished sync
    # Set while conda works: the packages that lacked files before it began.
    incomplete_before: tuple[str, ...] | None = None
    pip_pending: tuple[str, ...] = ()  # set while uv works: the packages that it installs
    choices: str = ""  # the lines and options that the packages were installed for
    locked: str = ""  # a digest of the lock's packages at the last finished sync
    day: date | None = None  # the date that they were chosen as of
    channels: tuple[str, ...] = ()
    # A digest of the line or the index of each package that has a source of its own.
    sources: Mapping[str, str] = MappingProxyType({})
    # Digests of the indexes and the hashed lines that the last finished sync followed.
    safeguards: tuple[str, ...] = ()
    is_new: bool = False  # sync made the environment, and no sync has finished in it
    is_proven: bool = False  # its frameworks were imported after the last change


def read(environment: Environment) -> ProjectRecord | None:
    path = environment.state / NAME
    record = records.read(path, project=str, inputs=str, may_change=bool)
    if record is None:
        return None
    place, settings, incomplete = map(record.get, ("place", "settings", "incomplete_before"))
    try:
        return ProjectRecord(
            Path(record["project"]),
            record["inputs"],
            record["may_change"],
            None if place is None else Path(os.fsdecode(unquote_to_bytes(place))),
            None if settings is None else dict(settings),
            None if incomplete is None else tuple(incomplete),
            tuple(record.get("pip_pending", ())),
            record.get("choices", ""),
            record.get("locked", ""),
            date.fromisoformat(record["day"]) if record.get("day") else None,
            _without_addresses(record.get("channels", ())),
            dict(record.get("sources", {})),
            tuple(record.get("safeguards", ())),
            record.get("is_new", False),
            record.get("is_proven", False),
        )
    except (TypeError, ValueError, AttributeError):
        raise FormatError(f"{path} is damaged") from None


def _without_addresses(channels: Iterable[str]) -> tuple[str, ...]:
    """An address may have a token."""
    return tuple(filter(CHANNEL.fullmatch, channels))


def is_copy(environment: Environment, member: ProjectRecord) -> bool:
    """Whether the record came along from another environment, by a copy, a clone or a move."""
    if member.place:
        return not environment.is_at(member.place)
    # The first release's calls stand in conda's history, with the name or path of that time.
    history = files.text_of(environment.prefix / "conda-meta/history")
    commands = [f"{line} " for line in re.findall(r"(?m)^# cmd: .*", history)]
    ours = [line for line in commands if re.search(r" --yes --(name|prefix) ", line)]
    if not ours:
        return any(" --clone" in line for line in commands)
    targets = (f" --name {environment.prefix.name} ", f" --prefix {environment.prefix} ")
    return not any(target in ours[-1] for target in targets)


def write(environment: Environment, member: ProjectRecord) -> None:
    records.write(
        environment.state / NAME,
        {
            "project": str(member.project),
            "inputs": member.inputs,
            "may_change": member.may_change,
            # Percent-encoded, because `conda create --clone` rewrites the path where it finds it.
            "place": quote(os.fsencode(environment.prefix), safe=""),
            "settings": member.settings,
            "incomplete_before": member.incomplete_before,
            "pip_pending": member.pip_pending,
            "choices": member.choices,
            "locked": member.locked,
            "day": member.day and str(member.day),
            "channels": _without_addresses(member.channels),
            "sources": dict(member.sources),
            "safeguards": member.safeguards,
            "is_new": member.is_new,
            "is_proven": member.is_proven,
        },
    )
