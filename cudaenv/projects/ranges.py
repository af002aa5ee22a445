"""What all the lines for one package allow together, and the release that an install would take."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion
from packaging.version import Version as PipVersion

from cudaenv.catalog import release_dates
from cudaenv.catalog.release_dates import DatedRelease
from cudaenv.packages import pip_syntax
from cudaenv.packages.frameworks.implied import BuildIndex, UnknownReleaseError
from cudaenv.projects import package_indexes
from cudaenv.projects.contents import FileContents
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import matchspec
from cudaenv.versions import Version

MOST_CONDITIONS = 200
_FAR_FUTURE = Version((9999, 0, 0))
_PIN = re.compile(r"(===?|=|)v?([0-9]{1,9}(?:\.[0-9]{1,9})*)(\.?\*|[.+]?[a-z][\w.+]*)?")


@dataclass(frozen=True)
class PackageLines:
    """The requirements and constraints that hold for one package at once."""

    parts: tuple[Requirement, ...]
    day: date | None = None  # of the packages that pip may take. None is today
    is_one_alternative: bool = False  # other lines hold for another Python
    index: BuildIndex | None = None
    python: Version | None = None  # the series, once it is chosen

    @property
    def name(self) -> str:
        return self.parts[0].name

    @property
    def by_conda(self) -> bool:
        return self.parts[0].by_conda

    @property
    def lines(self) -> tuple[Line, ...]:
        return tuple(part.line for part in self.parts)

    @property
    def texts(self) -> list[str]:
        return [part.line.text for part in self.parts]

    @property
    def build(self) -> str:
        return next((part.build for part in self.parts if part.build.strip("*")), "")

    @property
    def extras(self) -> list[str]:
        return sorted({extra for part in self.parts for extra in part.extras})

    @property
    def bounds(self) -> list[str]:
        return list(dict.fromkeys(p.bounds for p in self.parts if p.bounds.strip("=*")))

    @property
    def pin(self) -> Version | None:
        """The version, or the start of it, where that is all that the lines say."""
        match = _PIN.fullmatch(self.bounds[0]) if len(self.bounds) == 1 else None
        if match is None:
            return None
        version = Version.from_text(match[2])
        is_exact = match[1] != "=" and "*" not in match[0]
        return Version((version.major, 0)) if is_exact and len(version.parts) == 1 else version

    def newest_allowed(self, releases: Sequence[Version]) -> Version | None:
        """`releases` come newest first. With no upper bound and no date, there is no telling."""
        allows = self._test()
        can_tell = (self.day or self.index) and not self.by_conda
        dated = self.release_at(self.day or date.max) if can_tell else None
        if dated and (self.day or self._is_in_closed_index(dated.version)):
            return dated.version
        newest = next(filter(allows, releases), None)
        if newest is None:
            raise UnknownReleaseError(f"no release of {self.name} that cudaenv knows matches")
        return None if allows(_FAR_FUTURE) else newest

    def _is_in_closed_index(self, release: Version) -> bool:
        """Of an index that gets no new releases, the catalog knows the newest one."""
        newest = release_dates.releases_of(self.name)[0].version
        return bool(self.index and self.index.has(release) and not self.index.has(newest))

    @property
    def is_open(self) -> bool:
        """Whether the lines set no upper bound."""
        try:
            return self._test()(_FAR_FUTURE)
        except UnknownReleaseError:
            return False

    def dated_releases(self) -> list[DatedRelease]:
        """Those of the catalog that the lines allow, the highest first."""
        try:
            allows = self._test()
        except UnknownReleaseError:
            return []
        allowed = [r for r in release_dates.releases_of(self.name) if allows(r.version)]
        return self._in_index(allowed) if self.index and self.index.is_only_source else allowed

    def release_at(self, day: date) -> DatedRelease | None:
        """The newest one. Its index and the Python narrow the choice, where that leaves any."""
        found = self._in_index([r for r in self.dated_releases() if r.day <= day])
        return next(filter(self._fits_python, found), found[0] if found else None)

    def _in_index(self, releases: list[DatedRelease]) -> list[DatedRelease]:
        return [r for r in releases if self.index and self.index.has(r.version)] or releases

    def _fits_python(self, release: DatedRelease) -> bool:
        python = self.python
        if python is None:
            return True
        return (release.oldest_python or python) <= python <= (release.newest_python or python)

    def _test(self) -> Callable[[Version], bool]:
        if any(part.from_source for part in self.parts):
            raise UnknownReleaseError("it comes from a URL that states no version")
        bounds = self.bounds
        if sum(1 + text.count(",") + text.count("|") for text in bounds) > MOST_CONDITIONS:
            raise UnknownReleaseError(f"{self.name} has more than {MOST_CONDITIONS} conditions")
        try:
            return _conda_test(bounds) if self.by_conda else _pip_test(bounds)
        except ValueError:
            raise UnknownReleaseError("cudaenv does not understand its version") from None


def allows(dependency: Requirement, version: str) -> bool:
    """Whether one line allows a release, in any build. What is not understood allows all."""
    try:
        if dependency.by_conda:
            return matchspec.version_test(dependency.bounds)(version)
        bounds = re.sub(r"\+[\w.]+", "", dependency.bounds)
        return SpecifierSet(bounds, prereleases=True).contains(version)
    except ValueError:
        return True


def _conda_test(bounds: list[str]) -> Callable[[Version], bool]:
    tests = list(map(matchspec.version_test, bounds))
    return lambda version: all(test(str(version)) for test in tests)


def _pip_test(bounds: list[str]) -> Callable[[Version], bool]:
    """A release also counts through a pre-release, post-release or build of it that is named."""
    specifiers = SpecifierSet(",".join(bounds), prereleases=True)
    variants: dict[tuple[int, ...], list[str]] = {}
    for specifier in specifiers:
        try:
            named = PipVersion(specifier.version)
        except InvalidVersion:
            continue  # such as 2.*
        if specifier.operator != "!=":
            texts = variants.setdefault((*named.release, 0, 0)[:3], [])
            texts.append(specifier.version)
            if named.pre:
                texts += [f"{named.base_version}rc{n}" for n in (0, named.pre[1] + 1)]

    def allows(version: Version) -> bool:
        return any(map(specifiers.contains, [str(version), *variants.get(version.parts, ())]))

    return allows


def _python(project: FileContents) -> str | None:
    lines = tuple(d for d in project.conda if d.name == "python")
    pin = PackageLines(lines).pin if lines else None
    return str(pin.series) if pin and len(pin.parts) > 1 else None


def _by_name(
    dependencies: Iterable[Requirement], python: str | None
) -> dict[str, list[Requirement]]:
    """Without repeated lines, and without the lines for another Python."""
    found: dict[str, dict[str, Requirement]] = {}
    for d in dependencies:
        same = found.setdefault(d.name, {})
        if d.line.text in same:
            continue
        if not (d.marker and python):
            same[d.line.text] = d
        elif pip_syntax.may_hold_for(d.marker, python):
            same[d.line.text] = replace(d, marker="")
    return {name: list(same.values()) for name, same in found.items() if same}


def packages(
    project: FileContents,
    is_wanted: Callable[[str], object],
    day: date | None = None,
    chosen_python: Version | None = None,
) -> Iterator[PackageLines]:
    """Each of conda's packages, and those of pip whose name is wanted. A constraint adds none."""
    for lines in _by_name(project.conda, None).values():
        yield PackageLines(tuple(lines))
    python = str(chosen_python.series) if chosen_python else _python(project)
    limits = (*project.pip.constraints, *project.inferred_limits)
    constraints = _by_name((d for d in limits if is_wanted(d.name)), python)
    required = _by_name((d for d in project.pip.dependencies if is_wanted(d.name)), python)
    for name, lines in required.items():
        found = list(_for_each_python(lines, constraints.get(name, [])))
        index, series = package_indexes.with_builds(project.pip, name), Version.parse(python or "")
        yield from (PackageLines(parts, day, len(found) > 1, index, series) for parts in found)


def _for_each_python(
    required: list[Requirement], constraints: list[Requirement]
) -> Iterator[tuple[Requirement, ...]]:
    """Lines with different markers may be alternatives, which never hold together."""
    lines = [*required, *constraints]
    if len(lines) > MOST_CONDITIONS or not any(d.marker for d in lines):
        yield tuple(lines)
        return
    found: dict[tuple[Requirement, ...], None] = {}
    for python in reversed(pip_syntax.PYTHONS):
        holding = tuple(
            d for d in lines if not d.marker or pip_syntax.may_hold_for(d.marker, python)
        )
        if holding and holding[0] in required:
            found[holding] = None
    yield from found


def has_ceiling(line: Requirement) -> bool:
    """Whether it rules out every release from some version on."""
    return not allows(line, "9999")
