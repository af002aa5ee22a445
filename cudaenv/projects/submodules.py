"""The git submodules that were not checked out."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line
from cudaenv.system import files
from cudaenv.system.textfile import LARGEST_FILE

_DEEPEST = 3
_MOST_IN_A_FILE = 200


class MissingSubmodule(NamedTuple):
    line: Line
    folder: Path
    needed_by: Line | None  # the line of a package that cannot be built without it


def missing(project: Project) -> list[MissingSubmodule]:
    found = []
    for line, folder in _listed(project.folder, 0):
        if set(files.names_in(folder)) - {".git"}:
            continue
        needed_by = next(_users(project, folder), None)
        # .gitmodules often keeps a submodule that was removed, whose folder is gone.
        if needed_by or os.path.isdir(folder):
            found.append(MissingSubmodule(line, folder, needed_by))
    return found


def _listed(top: Path, depth: int) -> Iterator[tuple[Line, Path]]:
    path = top / ".gitmodules"
    lines = enumerate(files.text_of(path, LARGEST_FILE).splitlines(), 1)
    matches = [(n, m) for n, text in lines if (m := re.match(r"\s*path\s*=\s*([^\0]*\S)", text))]
    for number, match in matches[:_MOST_IN_A_FILE]:
        folder = Path(os.path.normpath(top / match[1]))
        if top in folder.parents:
            yield Line(path, number, match[0].strip()), folder
            if depth < _DEEPEST:
                yield from _listed(folder, depth + 1)


def _users(project: Project, submodule: Path) -> Iterator[Line]:
    for package in project.source_packages:
        if package.folder is None:
            continue
        if package.folder.is_relative_to(submodule):
            yield package.line
        elif package.compiles_cuda and package.is_listed and package.folder in submodule.parents:
            inner = str(submodule.relative_to(package.folder))
            if inner in files.text_of(package.folder / "setup.py", LARGEST_FILE):
                yield package.line
