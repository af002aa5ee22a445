"""What the readers of other tools' locks share. A reader only lists the locked packages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, pairwise, repeat
from pathlib import Path
from typing import NamedTuple

from cudaenv.errors import FormatError
from cudaenv.packages.pip_syntax import parsed
from cudaenv.projects.contents import FileContents, OtherLock
from cudaenv.projects.readers.base import ProjectReader, Role
from cudaenv.projects.requirement import Line, shortened
from cudaenv.projects.syntax import lock_markers
from cudaenv.projects.syntax.lock_markers import Chosen

_VERSION_LINE = re.compile(r"(?m)^[ \t]*version *=")
_PIN = re.compile(r"[\w-]+==[\w.+!-]+")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_MOST_VERSIONS = 50  # of one package
WRITE_IT_AGAIN = "Write the lock again with the tool that made it."


class LockReader(ProjectReader):
    role = Role.LOCK
    largest_size = 16 << 20


class OtherPlatformError(FormatError):
    """The lock has no mistake, but it cannot be installed on this machine."""


class LockedPackage(NamedTuple):
    place: Line  # of its version, which is the line that an update changes
    name: str  # normalised
    version: str  # as the lock has it
    marker: str = ""  # as the lock has it
    hashes: tuple[str, ...] = ()  # SHA-256 in hex
    address: str = ""  # for pip, if it comes from a repository or a URL
    revision: str = ""  # the branch, tag or commit that the project asked for

    def condition(self, chosen: Chosen | None = None) -> str | None:
        """Its marker for Python, which may be empty. None if it is never installed here."""
        try:
            return lock_markers.on_this_platform(self.marker, chosen)
        except (ValueError, RecursionError):
            problem = f"the marker of {self.name} is not valid: {shortened(self.marker)!r}"
            raise self.place.fail(problem, WRITE_IT_AGAIN) from None

    def line(self, text: str, marker: str = "") -> Line:
        return replace(self.place, text=f"{text} ; {marker}" if marker else text)


class Section(NamedTuple):
    place: Line
    text: str


def sections(path: Path, text: str, table: str) -> Iterator[Section]:
    """The text of each `[[table]]`. It never ends, since TOML can also list tables in one line."""
    starts = [m.start() for m in re.finditer(rf"(?m)^[ \t]*\[\[ *{table} *\]\]", text)]
    found, number, counted = [], 1, 0
    for start, end in pairwise([*starts, len(text)]):
        version = _VERSION_LINE.search(text, start, end)
        place = version.start() if version else start
        number, counted = number + text.count("\n", counted, place), place
        found.append(Section(Line(path, number, ""), text[start:end]))
    return chain(found, repeat(Section(Line(path, 1, ""), "")))


def contents_of(path: Path, packages: Sequence[LockedPackage]) -> FileContents:
    """The versions for this platform as constraints, with the hashes and the addresses."""
    for package in packages:
        _check(package)
    found = FileContents(lock=other_lock(path, packages))
    for name, same in _for_this_platform(packages).items():
        found.pip.locked_sources += [f"{name} {p.address}" for p in same if p.address]
        pins, is_decided = _pins([package for package in same if not package.address])
        if is_decided:
            found.pip.add_locked(pins)
        else:
            found.undecided_pins[name] = pins
    return found


def other_lock(path: Path, packages: Sequence[LockedPackage]) -> OtherLock:
    hashes: dict[tuple[str, str], tuple[str, ...]] = {}
    for package in (package for package in packages if package.hashes):
        key = (package.name, package.version)
        hashes[key] = tuple(dict.fromkeys([*hashes.get(key, ()), *package.hashes]))
    addressed = {package.name for package in packages if package.address}
    # Where the Python or an extra chooses among several addresses, the project's lines have them.
    single = [
        same[0]
        for same in _for_this_platform(p for p in packages if p.name in addressed).values()
        if same[0].address and len({package.address for package in same}) == 1
    ]
    return OtherLock(
        path,
        hashes,
        {package.name: package.address for package in single},
        {package.name: package.revision for package in single if package.revision},
    )


def _check(package: LockedPackage) -> None:
    """Text from a lock must not add an option or a line to pip's."""
    pin = f"{package.name}=={package.version}"
    if package.address:
        is_valid = re.fullmatch(r"[\w-]+ [\w+]+://\S+", f"{package.name} {package.address}")
    else:
        is_valid = _PIN.fullmatch(pin) if parsed(pin) else None
    if not is_valid:
        text = f"{package.name} @ {package.address}" if package.address else pin
        raise package.place.fail(f"{shortened(text)!r} is not a valid package", WRITE_IT_AGAIN)
    if not all(map(_SHA256.fullmatch, package.hashes)):
        raise package.place.fail(f"a SHA-256 of {package.name} is damaged", WRITE_IT_AGAIN)


def _for_this_platform(packages: Iterable[LockedPackage]) -> dict[str, list[LockedPackage]]:
    """By name, and each with only the Python part of its marker."""
    found: dict[str, list[LockedPackage]] = {}
    for package in packages:
        if (marker := package.condition()) is not None:
            found.setdefault(package.name, []).append(package._replace(marker=marker))
            if len(found[package.name]) > _MOST_VERSIONS:
                problem = f"it has more than {_MOST_VERSIONS} versions of {package.name}"
                raise package.place.fail(problem, WRITE_IT_AGAIN)
    return found


def _pins(same: list[LockedPackage]) -> tuple[list[Line], bool]:
    """The lines for one package, and whether at most one of them holds for each Python."""
    releases: dict[str, list[LockedPackage]] = {}
    for package in same:
        releases.setdefault(package.version.partition("+")[0], []).append(package)
    lines, pythons = [], []
    for release, builds in releases.items():
        # Of several builds, such as +cpu and +cu128, the project's index chooses one.
        version = builds[0].version if len({b.version for b in builds}) == 1 else release
        marker = lock_markers.any_of([build.marker for build in builds]) or ""
        lines.append(builds[0].line(f"{builds[0].name}=={version}", marker))
        pythons.append(lock_markers.pythons_of(marker))
    return lines, not any(one & other for one, other in combinations(pythons, 2))
