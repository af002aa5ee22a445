"""Clears away the pip packages that an installer left half written, or half removed.

Neither uv nor pip notices one: its metadata says that it is installed.
"""

import csv
import os
from collections.abc import Iterable
from pathlib import Path

from cudaenv.environments import unfinished
from cudaenv.environments.base import Environment
from cudaenv.packages import site
from cudaenv.packages.site import Distribution
from cudaenv.projects.project import Project
from cudaenv.system import files
from cudaenv.workflows import package_list, sync_record
from cudaenv.workflows.console import Console

_PIPS_BACKUP = "~"


def discard(project: Project, environment: Environment, console: Console) -> None:
    """Only those that an unfinished sync has touched. The installer then takes them for absent."""
    found, mark = site.find_in(environment.prefix), unfinished.mark_of(environment)
    if found is None or not mark.exists():
        return
    began, pending = mark.stat().st_mtime_ns, sync_record.read(project, environment).pip_pending
    touched = [
        d for d in found.distributions if d.name in pending or d.info.lstat().st_ctime_ns >= began
    ]
    of_conda = package_list.metadata_of_conda(environment.prefix) if touched else set()
    damaged = [d for d in touched if d.info.name not in of_conda and not _is_whole(d)]
    if damaged:
        console.report(f"Clearing what is half installed: {', '.join(d.label for d in damaged)}")
        shared = _files_of(d for d in found.distributions if d not in damaged)
        for path in _files_of(damaged) - shared:
            if files.is_inside(path.parent, environment.prefix) and not files.is_folder(path):
                path.unlink(missing_ok=True)
                _remove_empty_folders(path.parent, found.path)
        for distribution in damaged:
            files.delete(distribution.info)
    for backup in (found.path / name for name in found.names if name.startswith(_PIPS_BACKUP)):
        if backup.lstat().st_ctime_ns >= began:
            files.delete(backup)


def _is_whole(distribution: Distribution) -> bool:
    """Both installers write INSTALLER after a package's own files, and then list it in RECORD."""
    info = distribution.info
    if info.suffix != ".dist-info":
        return True  # an egg's record does not tell
    listed = _files_of([distribution])
    needed = (path for path in listed if path.suffix != ".pyc")
    return info / "INSTALLER" in listed and all(map(os.path.lexists, needed))


def _files_of(distributions: Iterable[Distribution]) -> set[Path]:
    return {
        Path(os.path.normpath(d.info.parent / row[0]))
        for d in distributions
        for row in csv.reader(files.text_of(d.info / "RECORD").replace("\0", "").splitlines())
        if row
    }


def _remove_empty_folders(folder: Path, top: Path) -> None:
    """Python would import an empty one as a package."""
    while top in folder.parents and files.is_folder(folder) and not files.names_in(folder):
        folder.rmdir()
        folder = folder.parent
