"""Checks a store entry against what was put in it."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from cudaenv.components import reading, stores
from cudaenv.components.stores import Entry
from cudaenv.environments import conda_meta
from cudaenv.errors import FormatError, NewerFormatError
from cudaenv.listing import listed
from cudaenv.model import Kind, Origin
from cudaenv.store import sealing
from cudaenv.system import files
from cudaenv.versions import Version


class Damage(NamedTuple):
    entry: Entry  # if its record is lost, what its name and its files say
    reason: str
    has_record: bool = True
    only_linked: bool = False  # every file is there, but in the package cache


def may_be(entry: Entry, kind: Kind, version: Version | None) -> bool:
    """By the folder's name, for an entry whose files may no longer say."""
    named = stores.version_in_name(entry.path)
    agrees = not named or not version or named.startswith(version) or version.startswith(named)
    return entry.kind is kind and agrees


def check(path: Path) -> Damage | None:
    """None also for what this user or this release cannot read: that is no damage."""
    record = path / stores.RECORD
    if os.path.exists(record) and not os.access(record, os.R_OK):
        return None
    try:
        entry = stores.read_entry(path)
    except NewerFormatError:
        return None
    except FormatError:
        return Damage(guessed(path), "its record cannot be read", has_record=False)
    if entry is None:
        return Damage(guessed(path), "its record is missing", has_record=False)
    if entry.registered:
        return None
    names = entry.files or _unrecorded_files(entry)
    linked = {name for name in names if sealing.cache_link(path, name)}
    if missing := [name for name in names if not os.path.lexists(f"{path}/{name}")]:
        return Damage(entry, f"it has lost {listed(missing, most=3)}")
    if dead := sorted(n for n in linked if not os.path.lexists(sealing.cache_link(path, n) or "")):
        return Damage(entry, f"conda's package cache no longer has {listed(dead, most=3)}")
    if linked:
        return Damage(entry, "its files are only links to conda's package cache", only_linked=True)
    if entry.kind and reading.read(path, [entry.kind]) == ([], []):
        return Damage(entry, f"it holds no usable {entry.kind.label}")
    return None


def guessed(path: Path) -> Entry:
    """What an entry's name and files say, in place of its record."""
    kind = next((kind for kind in Kind if path.name.startswith(f"{kind}-")), None)
    packages = tuple(sorted(map(str, conda_meta.packages_in(path).values())))
    return Entry(path, kind, source=Origin(packages))


def _unrecorded_files(entry: Entry) -> tuple[str, ...]:
    """For a record with no list of files: those that conda lists, or that a link leads to."""
    names = []
    for package in entry.source.packages:
        meta = f"conda-meta/{package.replace('=', '-')}.json"
        try:
            names += [str(name) for name in json.loads(files.text_of(entry.path / meta))["files"]]
        except (ValueError, KeyError, TypeError):
            names.append(meta)
    if not entry.source.packages:
        for name in sealing.members(entry.path):
            target = files.link_target(entry.path / name)
            if target and re.search(r"\.so\.\d", name):
                names.append(os.path.normpath(os.path.join(os.path.dirname(name), target)))
    return tuple(name for name in names if not name.endswith(".pyc"))
