"""What an environment has that no sync would put into a new one."""

import fnmatch
import os
from collections.abc import Iterator
from pathlib import Path

from cudaenv.binding import switch
from cudaenv.environments import conda_meta
from cudaenv.installers import conda_variables, metadata
from cudaenv.installers.installed import Installed
from cudaenv.sync.run import SyncRun

# No package lists these, and nobody would miss them.
_MADE_BY_TOOLS = (
    *("conda-meta/*.json", "conda-meta/history", "conda-meta/created_at", "conda-meta/frozen"),
    *("conda-meta/state", "etc/cudaenv", ".lock", "*/.lock", "*/__pycache__", "*.pyc"),
    *("*.conda_trash", ".messages.txt"),
    *("*.egg-link", "*/easy-install.pth", "*-info", "*.cache", "*/CACHEDIR.TAG", "var/cache"),
    *("pyvenv.cfg", ".gitignore", "CACHEDIR.TAG", "lib64", "*/_virtualenv.*"),
    *("bin/python*", "bin/activate*", "bin/deactivate*", "bin/pydoc*"),
)  # fmt: skip


def of(run: SyncRun) -> list[str]:
    there, applied = run.state.snapshot()
    locked = run.lock.packages.versions if run.lock and run.lock.packages else {}
    is_recorded = bool(applied.conda or applied.stamps)  # an older environment has no such record
    found = [
        f"{package.name} {package.version} (conda)"
        for name, package in there.conda.items()
        if str(package) != str(applied.conda.get(name)) and locked.get(name) != package.version
    ]
    for name, package in there.pip.items():
        is_locked = locked.get(name) == package.version and not (is_recorded and package.url)
        if applied.stamps.get(name) != package.stamp and not is_locked:
            found.append(f"{name} {package.version} (pip)")
    variables = set(conda_variables.names_in(run.environment.prefix)) - set(run.project.variables)
    found += (f"{name} (a variable)" for name in sorted(variables))
    return [*found, *(f"{name} (no package has it)" for name in _unlisted_files(run, there))]


def _unlisted_files(run: SyncRun, there: Installed) -> Iterator[str]:
    """A folder in which no package has a file is named whole."""
    prefix, binding = run.environment.prefix, switch.previous_binding(run.environment)
    listed = {*(binding.files if binding else ()), "conda-meta/history", "etc/cudaenv/views"}
    for package in there.conda.values():
        listed.update(conda_meta.record_of(prefix, package).get("files") or ())
    pips = metadata.files_of(package.info for package in there.pip.values())
    listed.update(os.path.relpath(path, prefix) for path in pips)
    folders = {
        str(parent) for name in set(map(os.path.dirname, listed)) for parent in _upwards(name)
    }
    for top, inner, names in os.walk(prefix):
        relative = {name: os.path.relpath(f"{top}/{name}", prefix) for name in (*inner, *names)}
        unknown = {name: path for name, path in relative.items() if path not in listed}
        entered = [name for name in inner if relative[name] in folders]
        inner[:] = [name for name in entered if not _is_made_by_tools(relative[name])]
        for name, path in sorted(unknown.items()):
            if name not in entered and _has_users_file(prefix, path):
                yield path


def _upwards(folder: str) -> list[Path]:
    return [Path(folder), *Path(folder).parents]


def _is_made_by_tools(path: str) -> bool:
    return any(fnmatch.fnmatchcase(path, pattern) for pattern in _MADE_BY_TOOLS)


def _has_users_file(prefix: Path, path: str) -> bool:
    """A link holds nothing that could be lost."""
    if _is_made_by_tools(path) or os.path.islink(prefix / path):
        return False
    if os.path.isdir(prefix / path):
        return any(_has_users_file(prefix, f"{path}/{name}") for name in os.listdir(prefix / path))
    return True
