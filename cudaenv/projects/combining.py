"""Adds to the main file what the project's other files state. The main file always wins."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cudaenv.catalog import package_names, release_dates
from cudaenv.errors import FormatError
from cudaenv.packages.frameworks import registry as frameworks
from cudaenv.packages.frameworks.implied import PipIndexes, UnknownReleaseError
from cudaenv.projects import candidates, main_file, ranges
from cudaenv.projects.candidates import Candidate
from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers import registry
from cudaenv.projects.readers.base import Role
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.system import textfile

_log = logging.getLogger(__name__)


@contextmanager
def mistakes_as_warnings(main: FileContents) -> Iterator[None]:
    """A mistake in a file that only adds to the main one does not stop the sync."""
    try:
        yield
    except FormatError as error:
        main.warnings.append(f"{error.message}. That file is ignored.")


def family(name: str) -> str:
    """One name for a package's pip and conda forms, and for its CPU and GPU builds."""
    return re.sub(r"-[cg]pu$", "", release_dates.listed_name(name))


def add_missing_packages(main: FileContents, other: FileContents, with_indexes: bool) -> None:
    present = {family(d.name) for d in main.dependencies}
    missing = [d.line for d in other.pip.dependencies if family(d.name) not in present]
    if missing:
        _log.debug("adding %s", ", ".join(map(str, missing)))
        indexes = other.pip.indexes if with_indexes else []
        texts = set(main.pip.lines)
        main.pip.declare(line.index for line in indexes)
        main.pip.add_lines([line for line in (*indexes, *missing) if line.text not in texts], ())


def add_common_requirements(main: FileContents, path: Path) -> None:
    """A requirements-gpu.txt may hold only what it adds to requirements.txt."""
    common = path.with_name("requirements.txt")
    if not candidates.is_named_for_gpu(path) or not os.path.isfile(common):
        return
    with mistakes_as_warnings(main):
        other = main_file.read(common).contents
        names = {family(d.name) for d in other.dependencies}
        if len(names & {family(d.name) for d in main.dependencies}) * 2 < len(names):
            add_missing_packages(main, other, with_indexes=False)


def add_lock(main: FileContents, folder: Path) -> None:
    for path, role in candidates.in_folder(folder):
        if role is not Role.LOCK or not (reader := registry.usual_reader(path)):
            continue
        lock = reader.read(path, registry.text_of(path))
        if outdated := _not_allowed(main.pip.dependencies, lock.pip.constraints):
            main.warnings.append(f"{path.name} is ignored, because it does not match {outdated}")
            continue
        main.pip.locked_lines += lock.pip.locked_lines
        main.pip.locked_sources += lock.pip.locked_sources
        main.pip.constraints += lock.pip.constraints
        main.locked_on = lock.locked_on


def _not_allowed(required: list[Requirement], locked: list[Requirement]) -> Line | None:
    """The first requirement that none of the locked versions meets."""
    versions: dict[str, list[str]] = {}
    for pin in locked:
        versions.setdefault(pin.name, []).append(pin.bounds.removeprefix("=="))
    for d in required:
        if d.name in versions and not any(ranges.allows(d, v) for v in versions[d.name]):
            return d.line
    return None


def add_python_version_file(main: FileContents, folder: Path) -> None:
    path = folder / ".python-version"
    if os.path.isfile(path):
        with mistakes_as_warnings(main):
            if match := re.match(r"\s*(?:cpython[-@])?([23]\.\d\d?)\b", textfile.read(path)):
                main.python_used = Requirement(Line(path, 1, match[1]), "python", f"=={match[1]}.*")


def names_gpu_framework(contents: FileContents) -> bool:
    if any(package_names.conda_name(d.name) or "cuda" in d.build for d in contents.conda):
        return True
    for package in ranges.packages(contents, frameworks.for_requirement):
        framework = None if package.by_conda else frameworks.for_requirement(package.name)
        try:
            if framework and framework.implied_by(package, PipIndexes()):
                return True
        except UnknownReleaseError:
            return True
    return False


def add_dockerfile(main: FileContents, found: Sequence[Candidate]) -> None:
    """Where the main file names no GPU framework, the image often has it."""
    paths = [c.path for c in found if c.role is Role.IMAGE]
    if not paths or candidates.has_side_purpose(paths[0]) or names_gpu_framework(main):
        return
    with mistakes_as_warnings(main):
        docker = main_file.read(paths[0]).contents
        if not docker.image and not names_gpu_framework(docker):
            return
        _log.debug("the main file names no GPU framework, so %s is read too", paths[0])
        present = {family(d.name) for d in main.dependencies} | {"python"}
        if missing := [d for d in docker.conda if family(d.name) not in present]:
            main.conda += missing
            main.channels += docker.channels
        add_missing_packages(main, docker, with_indexes=True)
        main.python_used = main.python_used or docker.python_used
        main.image = docker.image
        if docker.image:
            main.pip.unknown += [u for u in docker.pip.unknown if u.line == docker.image.line]
