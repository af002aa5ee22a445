"""Chooses the project's main file: the first candidate that can be installed on Linux."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

from cudaenv.errors import FormatError
from cudaenv.projects import python_package
from cudaenv.projects.candidates import Candidate
from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers import registry
from cudaenv.projects.readers.base import Role
from cudaenv.projects.readers.other_formats import UnknownFormatError
from cudaenv.projects.requirement import Line

_log = logging.getLogger(__name__)

_WINDOWS_ONLY = re.compile(
    r"vs20\d\d_runtime|vc|vc14_runtime|ucrt|pywin32.*|win_inet_pton|m2w64-.*"
)
_MACOS_ONLY = re.compile(r"libcxx|python\.app|pyobjc.*|tensorflow-(macos|metal)")


@dataclass
class MainFile:
    path: Path | None = None
    role: Role | None = None
    contents: FileContents = field(default_factory=FileContents)


@dataclass
class FileChoice:
    main: MainFile = field(default_factory=MainFile)
    skipped: dict[Path, str] = field(default_factory=dict)  # what each is
    refusals: dict[Path, FormatError] = field(default_factory=dict)  # those of no known format


def windows_lines(contents: FileContents) -> list[Line]:
    return [d.line for d in contents.dependencies if _WINDOWS_ONLY.fullmatch(d.name)]


def read(path: Path) -> MainFile:
    """By its content. A package's file stands for all of those in its folder."""
    text = registry.text_of(path)
    reader = registry.reader_for(path, text)
    _log.debug("reading %s as %s", path, reader.label)
    if reader.role in (Role.PACKAGE, Role.LOCK) and registry.usual_reader(path) is reader:
        return _package_in(path.parent, path)
    return MainFile(path, reader.role, reader.read(path, text))


def _package_in(folder: Path, default: Path) -> MainFile:
    package = python_package.read(folder)
    files = [folder / name for name in python_package.FILES]
    lines = [*package.pip.entries, *(unknown.line for unknown in package.pip.unknown)]
    stating = [line.path for line in (*lines, package.package_line) if line and line.path in files]
    return MainFile(next(iter(stating), default), Role.PACKAGE, package)


def choose(candidates: list[Candidate]) -> FileChoice:
    choice, unfit = FileChoice(), []
    for path, role in candidates:
        is_package = role in (Role.PACKAGE, Role.LOCK)
        found = _package_in(path.parent, path) if is_package else _read_or_skip(path, choice)
        if found is None or found.path is None:
            continue
        if reason := _other_system(found.contents):
            choice.skipped[found.path] = reason
            unfit.append(found)
        elif found.contents.lists_packages or found.role in (Role.ENVIRONMENT, Role.REQUIREMENTS):
            choice.main = found
            return choice
        elif found.contents.package_line or found.contents.image or found.contents.extras:
            _log.debug("%s lists no package, so a later file may be the main one", found.path)
            unfit.append(found)
    if unfit:
        choice.main = unfit[0]
        choice.skipped = {p: what for p, what in choice.skipped.items() if p != unfit[0].path}
    return choice


def _read_or_skip(path: Path, choice: FileChoice) -> MainFile | None:
    """A mistake in a file of a known format is not skipped."""
    try:
        registry.reader_for(path, registry.text_of(path))
    except FormatError as error:
        is_usual = path.name.lower().startswith(("environment", "requirements"))
        if is_usual and not isinstance(error, UnknownFormatError):
            raise
        _log.debug("skipping a file: %s", error.message)
        choice.refusals[path] = error
        choice.skipped[path] = (
            error.what if isinstance(error, UnknownFormatError) else "too large or not readable"
        )
        return None
    return read(path)


def _other_system(contents: FileContents) -> str:
    if windows_lines(contents):
        return "an export from Windows"
    if any(_MACOS_ONLY.fullmatch(d.name) and d.bounds for d in contents.dependencies):
        return "an export from macOS"
    return ""
