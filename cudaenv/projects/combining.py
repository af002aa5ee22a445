"""Adds to the main file what the project's other files state. The main file always wins."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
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
from cudaenv.projects.readers.lock_reader import OtherPlatformError
from cudaenv.projects.requirement import Line, Requirement, shortened
from cudaenv.projects.syntax import addresses
from cudaenv.projects.syntax.pip_options import PRE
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
        pre = [line for line in other.pip.entries if with_indexes and line.text == PRE]
        texts = set(main.pip.lines)
        main.pip.declare(line.index for line in indexes)
        main.pip.add_lines(
            [line for line in (*indexes, *pre, *missing) if line.text not in texts], ()
        )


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


def add_lock(main: FileContents, main_path: Path, role: Role) -> None:
    """Another tool's lock beside the main file gives the versions, unless it is out of date."""
    path = _lock_beside(main, main_path, role)
    if path is None or (reader := registry.usual_reader(path)) is None:
        return
    try:
        lock = reader.read(path, registry.text_of(path))
    except OtherPlatformError as error:
        main.warnings.append(f"{error.message}. That file is ignored.")
        return
    if outdated := _not_allowed(main, lock) or _at_other_revision(main, lock):
        main.warnings.append(f"{path.name} is ignored, because it does not match {outdated}")
        return
    main.pip.locked_lines += lock.pip.locked_lines
    main.pip.locked_sources += lock.pip.locked_sources
    main.pip.constraints += lock.pip.constraints
    tied = main.pip.own_indexes
    main.pip.declare(index for index in lock.pip.declared if index.package not in tied)
    main.python_limits += lock.python_limits
    main.python_used = main.python_used or lock.python_used
    main.locked_on, main.lock = lock.locked_on, lock.lock
    if left := [
        name for name, pins in lock.undecided_pins.items() if not _decide(main, name, pins)
    ]:
        main.warnings.append(
            f"{path.name} has several versions of {shortened(', '.join(left))}, and does not say "
            "which one is for this machine, so the project's lines and date choose the version"
        )


def _lock_beside(main: FileContents, main_path: Path, role: Role) -> Path | None:
    is_main_pip_list = not main.conda and not candidates.has_side_purpose(main_path)
    serves = {
        Role.LOCK: role is Role.PACKAGE,
        Role.COMPLETE_LOCK: role is Role.PACKAGE
        or (role is Role.REQUIREMENTS and is_main_pip_list),
    }
    paths = [c.path for c in candidates.in_folder(main_path.parent) if serves.get(c.role)]
    for reader in registry.LOCK_READERS:
        own = [p for p in paths if registry.usual_reader(p) is reader]
        # One with a name, such as pylock.py311.toml, counts only if there is no choice.
        plain = [path for path in own if "." not in path.stem]
        named = [path for path in own if not candidates.has_side_purpose(path)]
        if plain or len(named) == 1:
            return (plain or named)[0]
    return None


def _version_of(pin: Line) -> str:
    return pin.text.partition("==")[2].partition(" ")[0]


def _not_allowed(main: FileContents, lock: FileContents) -> Line | None:
    """The first line that none of the locked versions meets."""
    versions = {name: list(map(_version_of, pins)) for name, pins in lock.undecided_pins.items()}
    for pin in lock.pip.constraints:
        versions.setdefault(pin.name, []).append(_version_of(pin.line))
    from_files = set(main.pip.constraint_entries)
    lines = [*main.pip.dependencies, *(d for d in main.pip.constraints if d.line in from_files)]
    fits = {
        d: any(ranges.allows(d, v) for v in versions[d.name]) for d in lines if d.name in versions
    }
    # A lock may be for only one of the Pythons that the lines tell apart.
    met = {d.name for d in fits if fits[d] and d.marker}
    return next((d.line for d in fits if not fits[d] and not (d.marker and d.name in met)), None)


def _at_other_revision(main: FileContents, lock: FileContents) -> Line | None:
    """The first line that names another branch, tag or commit than the one that was locked."""
    for d in main.pip.dependencies:
        asked = addresses.revision_in(d.address) if d.from_source else ""
        if asked and lock.lock and lock.lock.revisions.get(d.name, asked) != asked:
            commit = addresses.revision_in(lock.lock.addresses[d.name])
            if not commit.startswith(asked):
                return d.line
    return None


def _decide(main: FileContents, name: str, pins: list[Line]) -> bool:
    """An older poetry.lock has no markers. Each line of the project may allow only one version."""
    chosen = []
    for d in (d for d in main.pip.dependencies if d.name == name):
        allowed = [pin for pin in pins if ranges.allows(d, _version_of(pin))]
        if len(allowed) != 1:
            return False
        text = f"{name}=={_version_of(allowed[0])}"
        chosen.append(replace(allowed[0], text=f"{text} ; {d.marker}" if d.marker else text))
    main.pip.add_locked(chosen)
    return bool(chosen)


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
