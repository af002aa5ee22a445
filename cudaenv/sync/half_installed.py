"""Clears away the pip packages that an installer left half written, or half removed.

Neither uv nor pip notices one: its metadata says that it is installed.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from cudaenv.environments import conda_meta, unfinished
from cudaenv.installers import installed, metadata
from cudaenv.installers.installed import Installed
from cudaenv.packages import site
from cudaenv.sync.state import Applied, State
from cudaenv.system import files
from cudaenv.system.console import Console

_PIPS_BACKUP = "~"


def incomplete_in(prefix: Path) -> tuple[str, ...]:
    """conda's packages that lack a file."""
    return tuple(package.name for package in conda_meta.incomplete_packages(prefix))


def lacking_files(there: Installed, names: Iterable[str]) -> list[str]:
    """Of these pip packages."""
    return [name for name in names if name in there.pip and _has_lost_files(there.pip[name].info)]


def _has_lost_files(info: Path) -> bool:
    """A purge of old files may take the list of them too."""
    needed = (path for path in metadata.listed_by(info) if not path.endswith(".pyc"))
    has_list = info.suffix != ".dist-info" or os.path.lexists(info / "RECORD")
    return not (has_list and all(map(os.path.lexists, needed)))


def with_lost_files(state: State) -> list[str]:
    """Of the packages that `sync` has installed, but for conda's that pip has replaced."""
    there, applied = state.snapshot()
    replaced = {*there.pip, *there.removed_by_pip}
    conda = set(applied.conda) - {p.package for n, p in there.of_conda.items() if n in replaced}
    damaged = conda.intersection(incomplete_in(state.environment.prefix))
    return sorted({*damaged, *lacking_files(there, applied.stamps)})


def discard(state: State, console: Console) -> None:
    """Only those that an unfinished sync has touched. The installer then takes them for absent."""
    prefix, mark = state.environment.prefix, unfinished.mark_of(state.environment)
    found = site.find_in(prefix)
    if found is None or not mark.exists():
        return
    began, pending = mark.stat().st_mtime_ns, state.record.pip_pending
    touched = [
        d for d in found.distributions if d.name in pending or d.info.lstat().st_ctime_ns >= began
    ]
    infos = installed.read(prefix, state.applied.infos).infos.values() if touched else ()
    of_conda = {name for names in infos for name in names}
    if damaged := [d for d in touched if d.info.name not in of_conda and not _is_whole(d.info)]:
        console.report(f"Clearing what is half installed: {', '.join(d.label for d in damaged)}")
        others = [d.info for d in found.distributions if d not in damaged]
        _delete([d.info for d in damaged], others, prefix)
    for backup in (found.path / name for name in found.names if name.startswith(_PIPS_BACKUP)):
        if backup.lstat().st_ctime_ns >= began:
            files.delete(backup)


def clear_earlier_python(
    before: Installed, applied: Applied, now: Installed, console: Console
) -> None:
    """After a change of Python, no installer sees the packages in the earlier one's folder."""
    if not (before.python and now.python) or before.python.series == now.python.series:
        return
    left = {name: p for name, p in before.pip.items() if p.info.parent.name == "site-packages"}
    ours = {n for n in applied.own_pip.intersection(left) if applied.stamps.get(n) == left[n].stamp}
    users = [package.info for name, package in left.items() if name not in ours]
    for name in ours:  # its scripts in bin may be the new Python's by now
        _delete([left[name].info], users, left[name].info.parent)
    if users:
        old, new, names = before.python.series, now.python.series, sorted(set(left) - ours)
        console.report(
            f"Python {new} does not see your pip packages of Python {old}: {', '.join(names)}\n"
            f"They stay in {users[0].parent}, until you delete that."
        )


def _delete(infos: list[Path], others: list[Path], within: Path) -> None:
    for path in metadata.files_of(infos) - metadata.files_of(others):
        if files.is_inside(path.parent, within) and not files.is_folder(path):
            path.unlink(missing_ok=True)
            _remove_empty_folders(path.parent, infos[0].parent)
    for info in infos:
        files.delete(info)


def _is_whole(info: Path) -> bool:
    """Both installers write INSTALLER after a package's own files, and then list it in RECORD."""
    if info.suffix != ".dist-info":
        return True  # an egg's record does not tell
    return info / "INSTALLER" in metadata.files_of([info]) and not _has_lost_files(info)


def _remove_empty_folders(folder: Path, top: Path) -> None:
    """Python would import an empty one as a package."""
    while top in folder.parents and files.is_folder(folder) and not files.names_in(folder):
        folder.rmdir()
        folder = folder.parent
