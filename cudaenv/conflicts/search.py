"""Finds the release nearest to the installed one that passes a test, and tests few."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date

from packaging.version import Version as PipVersion

from cudaenv.conflicts.index_pages import Release

_MOST_SERIES = 40


def at_day(releases: Sequence[Release], day: date | None) -> Release | None:
    """The one that an installer took on that day."""
    return next((r for r in reversed(releases) if day and r.day and r.day <= day), None)


def last_patch(releases: Sequence[Release], release: Release) -> Release:
    series = release.version.release[:2]
    patches = [each for each in releases if each.version.release[:2] == series]
    return patches[-1] if any(series) else release  # 0.0.x are no patches


def by_distance(releases: Sequence[Release], installed: PipVersion) -> list[Release]:
    """Earlier and later ones in turn."""
    earlier = [release for release in reversed(releases) if release.version < installed]
    later = [release for release in releases if release.version > installed]
    places = {release: n for side in (earlier, later) for n, release in enumerate(side)}
    return sorted(places, key=places.__getitem__)


def likely_first(
    releases: Sequence[Release], installed: PipVersion, day: date | None
) -> Iterator[Release]:
    """The release of the other side's day, the newest, and then the last of each series."""
    last_of_series = list({release.version.release[:2]: release for release in releases}.values())
    # Some projects have had only a few series, and a great many releases in each.
    samples = {*last_of_series, *releases[:: max(len(releases) // 10, 1)]}
    spread = by_distance([release for release in releases if release in samples], installed)
    likely = [at_day(releases, day), *releases[-1:], *spread[:_MOST_SERIES]]
    return iter(dict.fromkeys(filter(None, likely)))


def nearest(
    releases: Sequence[Release],
    installed: PipVersion,
    passing: Release,
    passes: Callable[[Release], bool],
) -> Release:
    """By halves, between one that passes and the installed one."""
    ends = sorted((passing.version, installed))
    between = [release for release in releases if ends[0] < release.version < ends[1]]
    if passing.version > installed:
        between.reverse()
    while between:
        middle = len(between) // 2
        if passes(between[middle]):
            passing, between = between[middle], between[middle + 1 :]
        else:
            between = between[:middle]
    return passing
