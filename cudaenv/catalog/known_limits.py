"""Limits on a dependency that a package's own metadata does not state."""

import re
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cache
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from cudaenv.catalog import conda_builds
from cudaenv.catalog._data import table


class LimitEffect(Enum):
    IMPORT = "import"  # the package cannot be imported, or no operation works
    PART = "part"  # only some of it fails


class KnownLimit(NamedTuple):
    pattern: str  # for the whole pip name of the package that has the limit
    versions: str  # its releases that have it, as pip writes a range
    dependency: str
    allowed: str  # the dependency's releases that work
    effect: LimitEffect
    is_conda_only: bool
    symptom: str  # a part of the error message
    build: str  # a pattern for the start of conda's build string. Empty if all builds have it

    @property
    def requirement(self) -> str:
        """pip and conda both read this."""
        return f"{self.dependency}{self.allowed}"

    def allows(self, version: str) -> bool:
        return _is_within(version, self.allowed) is not False


class BrokenLimit(NamedTuple):
    package: str
    version: str
    limit: KnownLimit
    found: str  # the version of the dependency


@cache
def all_limits() -> tuple[KnownLimit, ...]:
    return tuple(
        KnownLimit(
            row["package"],
            row["versions"],
            row["dependency"],
            row["allowed"],
            LimitEffect(row["effect"]),
            row["installer"] == "conda",
            row["symptom"],
            row["build"],
        )
        for row in table("known_limits")
    )


def of_release(
    name: str, version: str, by_conda: bool = False, build: str = ""
) -> list[KnownLimit]:
    return [
        limit
        for limit in all_limits()
        if re.fullmatch(limit.pattern, name)
        and (by_conda or not limit.is_conda_only)
        and re.match(limit.build, build)
        and _is_within(version, limit.versions)
    ]


def broken_by(
    versions: Mapping[str, str], by_conda: bool = False, builds: Mapping[str, str] | None = None
) -> Iterator[BrokenLimit]:
    """The limits that these packages break. The keys of `versions` are normalised pip names.

    `builds` has conda's build strings, by conda's names. Some limits are found only with it.
    """
    for name, version in versions.items():
        in_conda = conda_builds.of_pip_name(name)
        build = (builds or {}).get(in_conda.name if in_conda else name, "")
        for limit in of_release(name, version, by_conda, build):
            found = versions.get(limit.dependency)
            if found and not limit.allows(found):
                yield BrokenLimit(name, version, limit, found)


def _is_within(version: str, bounds: str) -> bool | None:
    """None for a version that pip would not accept."""
    try:
        return SpecifierSet(bounds).contains(Version(version).base_version)
    except InvalidVersion:
        return None
