"""The Python that a project gets."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from cudaenv.catalog import release_dates
from cudaenv.errors import UsageError
from cudaenv.packages.frameworks import registry
from cudaenv.packages.frameworks.implied import UnknownReleaseError
from cudaenv.projects import ranges
from cudaenv.projects.contents import StatedDay
from cudaenv.projects.infer import project_date
from cudaenv.projects.project import Project
from cudaenv.projects.ranges import PackageLines
from cudaenv.projects.requirement import Requirement
from cudaenv.versions import Version

_log = logging.getLogger(__name__)

_OLDEST_BY_CHOICE = Version((3, 6))  # the oldest that uv installs into


class ProjectPython(NamedTuple):
    version: Version
    spec: str  # for conda
    reason: str  # follows "because"
    is_explicit: bool = False
    inferred_from: Requirement | None = None  # a line of the README or of the code


class _Wheels(NamedTuple):
    """The Pythons that one release has wheels for."""

    release: str
    oldest: Version | None
    newest: Version | None
    is_pinned: bool = False  # by a line for pip

    def has(self, python: Version) -> bool:
        return (self.oldest or python) <= python <= (self.newest or python)


def given(project: Project, option: str | None) -> ProjectPython | None:
    """From --python, or else from cudaenv.yml."""
    line = None if option is not None else project.choices.get("python")
    text = line.text if line else option
    if text is None:
        return None
    match = re.fullmatch(
        r"(?:python|py)? ?=*([23]\.\d\d?(\.\d\d?)?)", text.strip().lower(), re.ASCII
    )
    if match is None or match[1] == "3.1":
        problem, hint = f"{text!r} is not a version of Python", "Write it like 3.10."
        raise line.fail(problem, hint) if line else UsageError(problem, hint)
    reason = f"{line.path.name}:{line.number} says so" if line else "--python says so"
    return ProjectPython(Version.from_text(match[1]), f"python={match[1]}", reason, True)


def work_out(project: Project, day: date | None) -> ProjectPython | None:
    stated = tuple(d for d in project.conda if d.name == "python")
    pin = PackageLines(stated).pin if stated else None
    if pin and len(pin.parts) > 1:
        return ProjectPython(pin, stated[0].line.text, f"of {stated[0].line}", True)
    uses_python = any(release_dates.has_dates(d.name) for d in project.conda)
    if not (stated or uses_python or project.pip.entries or project.source_packages):
        return None
    if not stated and any(re.search(r"py\d", d.build) for d in project.conda):
        return None  # the build strings decide
    version, cause = _choose(project, [*stated, *project.python_limits], day)
    reason = cause if isinstance(cause, str) else f"of {cause.line}"
    _log.debug("taking Python %s, because %s", version, reason)
    inferred_from = cause if isinstance(cause, Requirement) and cause.reason else None
    return ProjectPython(version, f"python={version}", reason, inferred_from=inferred_from)


def first_day(project: Project) -> StatedDay | None:
    """When the oldest Python came out that the code and the README allow, if that is a late one."""
    days = []
    if (at_any_day := work_out(project, None)) and not at_any_day.is_explicit:
        for limit in (*project.python_limits, *project.python_wishes):
            allowed = [each for each in release_dates.pythons() if allows(limit, each.version)]
            is_followed = limit.reason and allows(limit, at_any_day.version)
            if is_followed and allowed and allowed[0].version > _OLDEST_BY_CHOICE:
                days.append(StatedDay(limit.line, allowed[0].day))
    return max(days, key=lambda stated: stated.day, default=None)


def suits_code(project: Project, python: Version) -> bool:
    return all(allows(limit, python.series) for limit in project.python_limits if limit.reason)


def objections(project: Project, python: ProjectPython, day: date | None) -> Iterator[str]:
    """Why a Python that was asked for may not work."""
    series = python.version.series
    for limit in project.python_limits:
        if not allows(limit, python.version):
            yield f"Python {python.version} does not meet {limit.line}"
    for release in release_dates.pythons():
        if release.version == series and day and day < release.day:
            yield f"Python {series} is newer than {day}, so many packages will not work with it"
            return
    for wheels in _wheels(project, day):
        if wheels.is_pinned and not wheels.has(series):
            yield f"{wheels.release} has no wheels for Python {series}"


def _choose(
    project: Project, limits: list[Requirement], day: date | None
) -> tuple[Version, str | Requirement]:
    """With the reason, or the line that is the reason."""
    allowed = [release.version for release in release_dates.pythons()]
    for limit in limits:
        allowed = [python for python in allowed if allows(limit, python)] or allowed
    used = project.python_used
    if used and len(same := [python for python in allowed if allows(used, python)]) == 1:
        return same[0], used
    usual = usual_at(day)
    reason: str | Requirement
    reason = "it was the usual one at the project's date" if day else "most packages support it"
    if usual not in allowed and limits:
        reason = next((d for d in limits if not allows(d, usual)), limits[0])
    for wheels in _wheels(project, day):
        narrowed = list(filter(wheels.has, allowed)) or allowed
        if nearest(narrowed, usual) != nearest(allowed, usual):
            reason = f"{wheels.release} has wheels for it, and none for {nearest(allowed, usual)}"
        allowed = narrowed
    for wish in project.python_wishes:
        narrowed = [python for python in allowed if allows(wish, python)] or allowed
        if nearest(narrowed, usual) != nearest(allowed, usual) or len(narrowed) == 1 < len(allowed):
            reason = wish
        allowed = narrowed
    return nearest(allowed, usual), reason


def usual_at(day: date | None) -> Version:
    """The newest that most packages had wheels for."""
    last_day = (day or project_date.today()) - project_date.TIME_FOR_WHEELS
    old_enough = (each.version for each in release_dates.pythons() if each.day <= last_day)
    return max([*old_enough, _OLDEST_BY_CHOICE])


def nearest(allowed: list[Version], usual: Version) -> Version:
    return max((python for python in allowed if python <= usual), default=min(allowed))


def allows(limit: Requirement, python: Version) -> bool:
    """Whether some release of a series such as 3.9 is within the limit."""
    named = re.findall(rf"(?<![\d.]){re.escape(str(python.series))}\.\d+", limit.bounds)
    texts = [str(python)] if len(python.parts) > 2 else [f"{python}.0", f"{python}.99", *named]
    return any(ranges.allows(limit, text) for text in texts)


def _wheels(project: Project, day: date | None) -> Iterator[_Wheels]:
    """Frameworks come first, since a later limit is dropped where it would leave no Python."""

    def is_known(name: str) -> bool:
        return release_dates.has_dates(name) or registry.for_requirement(name) is not None

    packages = [p for p in ranges.packages(project, is_known, day) if not p.is_one_alternative]
    packages.sort(key=lambda p: registry.for_requirement(release_dates.listed_name(p.name)) is None)
    for package in packages:
        framework = registry.for_requirement(package.name)
        if release := package.release_at(day or project_date.today()):
            oldest = None if package.is_open and not package.bounds else release.oldest_python
            if package.is_open and package.bounds:
                oldest = package.dated_releases()[-1].oldest_python
            label, is_pinned = f"{package.name} {release.version}", package.pin is not None
            yield _Wheels(label, oldest, release.newest_python, is_pinned and not package.by_conda)
        elif framework and re.fullmatch(framework.release_names, package.name):
            with suppress(UnknownReleaseError):
                for build in framework.builds_for(package)[:1]:
                    label = f"{package.name} {build.version}"
                    yield _Wheels(label, build.oldest_python, build.newest_python)
