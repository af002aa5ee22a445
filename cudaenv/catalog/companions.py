"""Packages whose releases each belong to one release of a framework, and do not state it."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from cudaenv.catalog._data import table
from cudaenv.versions import Version

_SAME_SERIES, _SAME_RELEASE = "same series", "same release"


class Companion(NamedTuple):
    name: str
    framework: str  # a pattern for its whole name
    pairs: str
    if_newer: str  # than the one that belongs: import or part fails, or empty if it works
    if_older: str
    tied_from: str  # its earlier releases work with any framework; empty if there are none

    def release_for(self, framework: Version) -> Version | None:
        """A series, or one release. None for a framework that the table does not have."""
        if self.pairs in (_SAME_SERIES, _SAME_RELEASE):
            return framework.series if self.pairs == _SAME_SERIES else framework
        listed = [own for theirs, own in self._listed() if framework.startswith(theirs)]
        return listed[-1] if listed else None

    def framework_bounds(self, release: Version) -> str:
        """The frameworks that this release of the companion belongs to. Empty if unknown."""
        if self.pairs in (_SAME_SERIES, _SAME_RELEASE):
            return _exactly(release.series) if self.pairs == _SAME_SERIES else f"<={release}"
        listed = [theirs for theirs, own in self._listed() if release.startswith(own)]
        return _exactly(listed[-1]) if listed else ""

    def _listed(self) -> Iterator[tuple[Version, Version]]:
        for pair in self.pairs.split():
            theirs, own = map(Version.from_text, pair.split("="))
            yield theirs, own


def _exactly(version: Version) -> str:
    return f"=={version}.*" if version == version.series else f"=={version}"


class Mismatch(NamedTuple):
    companion: Companion
    version: str
    framework: str
    framework_version: str
    fitting: str  # the companion's releases that belong to it, as pip writes a range
    framework_bounds: (
        str  # the frameworks that the companion's release belongs to; empty if unknown
    )
    stops_import: bool


@cache
def _companions() -> tuple[Companion, ...]:
    return tuple(Companion(**row) for row in table("companions"))


def _framework_of(companion: Companion, versions: Mapping[str, str]) -> str:
    return next((name for name in versions if re.fullmatch(companion.framework, name)), "")


def fitting(name: str, versions: Mapping[str, str]) -> str:
    """This package's releases that belong to the installed framework. Empty if unknown."""
    for companion in (each for each in _companions() if each.name == name):
        theirs = Version.find(versions.get(_framework_of(companion, versions), ""))
        if wanted := theirs and companion.release_for(theirs):
            return _exactly(wanted)
    return ""


def fitting_or_last(name: str, framework: str, release: Version) -> str:
    """As `fitting`. For a framework that is later than all its pairs, the last of these."""
    own = (c for c in _companions() if c.name == name and re.fullmatch(c.framework, framework))
    pairs = [pair for each in own if "=" in each.pairs for pair in each._listed()]
    is_later = pairs and pairs[-1][0].below(release)
    return _exactly(pairs[-1][1]) if is_later else fitting(name, {framework: str(release)})


def untied(name: str, release: Version, belonging: str) -> str | None:
    """For a companion that was plain Python at first, and whose framework moves far.

    Empty if this release works as it is. Else the bounds of the releases that do, if they are
    nearer than the one that belongs to the new framework.
    """
    starts = (Version.parse(each.tied_from) for each in _companions() if each.name == name)
    start, target = next(filter(None, starts), None), Version.find(belonging)
    if start is None or target is None:
        return None
    if release.below(start):
        return ""
    here, first, last = (version.series.parts[-1] for version in (release, start, target))
    return f"<{start}" if here - first < last - here else None


def mismatches(versions: Mapping[str, str]) -> Iterator[Mismatch]:
    """The keys of `versions` are normalised pip names."""
    for companion in (each for each in _companions() if each.name in versions):
        host = _framework_of(companion, versions)
        own, theirs = (Version.find(versions.get(name, "")) for name in (companion.name, host))
        wanted = theirs and companion.release_for(theirs)
        tied_from = Version.parse(companion.tied_from)
        if not own or not wanted or own.startswith(wanted) or (tied_from and own.below(tied_from)):
            continue
        if effect := companion.if_older if own.below(wanted) else companion.if_newer:
            yield Mismatch(
                companion,
                versions[companion.name],
                host,
                versions[host],
                _exactly(wanted),
                companion.framework_bounds(own),
                effect == "import",
            )
