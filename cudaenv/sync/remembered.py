"""The options that a lock remembers, so that a later plain `sync` gives the same."""

import os
from collections.abc import Sequence
from pathlib import Path

from cudaenv.projects import settings
from cudaenv.projects.code import entry_points
from cudaenv.projects.code.tree import Tree
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.lock.resolution import Options
from cudaenv.system.digests import digest_of

_KEYS = ("file", "extras", "python", "as-of", "entry", "port")


def options(
    folder: Path,
    lock: ProjectLock | None,
    file: Path | None,
    extras: Sequence[str],
    python: str | None,
    as_of: str | None,
    entries: Sequence[str],
    port: bool,
) -> Options:
    """Those that are given now, or else the lock's. A later change to cudaenv.yml wins."""
    path = settings.path_in(folder)
    stated = {key: line.text for key, line in (settings.read(path).choices if path else {}).items()}
    stated = {key: stated[key] for key in _KEYS if key in stated}
    digest = digest_of(stated)[:16] if stated else ""
    old = lock.packages.options if lock and lock.packages else Options()
    overruled = stated if digest != old.settings else {}
    old_file = "" if "file" in overruled or not os.path.isfile(folder / old.file) else old.file
    old_entries = tuple(text for text in old.entries if entry_points.one_named(text, Tree(folder)))
    named = tuple(name.strip() for name in ",".join(extras).split(",") if name.strip())
    found = (
        _inside(folder, file) if file else old_file,
        named if extras or "extras" in overruled else old.extras,
        python or ("" if "python" in overruled else old.python),
        as_of or ("" if "as-of" in overruled else old.as_of),
        tuple(_entry(folder, text) for text in entries)
        or (() if "entry" in overruled else old_entries),
    )
    port = port or (old.port and "port" not in overruled)
    return Options(*found, digest if any(found) or port else "", port)


def _entry(folder: Path, text: str) -> str:
    """A path may start at the current folder too."""
    is_from_here = os.path.isabs(text) or (
        os.path.isfile(text) and not os.path.isfile(folder / text)
    )
    return (_inside(folder, Path(text)) or text) if is_from_here else os.path.normpath(text)


def _inside(folder: Path, file: Path) -> str:
    """A file outside the project would mean nothing in another clone."""
    relative = os.path.relpath(os.path.realpath(file.parent) / Path(file.name), folder)
    return "" if relative.startswith("../") else relative
