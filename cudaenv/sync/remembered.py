"""The options that a lock remembers, so that a later plain `sync` gives the same."""

import os
from collections.abc import Sequence
from pathlib import Path

from cudaenv.projects import settings
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.lock.resolution import Options
from cudaenv.system.digests import digest_of

_KEYS = ("file", "extras", "python", "as-of")


def options(
    folder: Path,
    lock: ProjectLock | None,
    file: Path | None,
    extras: Sequence[str],
    python: str | None,
    as_of: str | None,
) -> Options:
    """Those that are given now, or else the lock's. A later change to cudaenv.yml wins."""
    path = settings.path_in(folder)
    stated = {key: line.text for key, line in (settings.read(path).choices if path else {}).items()}
    stated = {key: stated[key] for key in _KEYS if key in stated}
    digest = digest_of(stated)[:16] if stated else ""
    old = lock.packages.options if lock and lock.packages else Options()
    overruled = stated if digest != old.settings else {}
    old_file = "" if "file" in overruled or not os.path.isfile(folder / old.file) else old.file
    named = tuple(name.strip() for name in ",".join(extras).split(",") if name.strip())
    found = (
        _inside(folder, file) if file else old_file,
        named if extras or "extras" in overruled else old.extras,
        python or ("" if "python" in overruled else old.python),
        as_of or ("" if "as-of" in overruled else old.as_of),
    )
    return Options(*found, settings=digest if any(found) else "")


def _inside(folder: Path, file: Path) -> str:
    """A file outside the project would mean nothing in another clone."""
    relative = os.path.relpath(os.path.realpath(file.parent) / Path(file.name), folder)
    return "" if relative.startswith("../") else relative
