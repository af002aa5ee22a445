"""The date whose packages a project gets."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

from cudaenv.catalog import release_dates
from cudaenv.errors import CudaenvError, UsageError
from cudaenv.packages.frameworks import registry
from cudaenv.projects import ranges
from cudaenv.projects.contents import StatedDay
from cudaenv.projects.infer import git_history
from cudaenv.projects.project import Project
from cudaenv.projects.ranges import PackageLines
from cudaenv.projects.requirement import Line

_log = logging.getLogger(__name__)

# What a release needs of other packages often appears a few days after it.
AFTER_A_RELEASE = timedelta(days=30)
# Most packages have wheels for a new Python only after some months.
TIME_FOR_WHEELS = timedelta(days=365)
_IN_USE = timedelta(days=365)
_FIRST_WHEELS = timedelta(days=120)
_DATE = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))(?:[T ][\d:.+Z-]*)?", re.ASCII)
_FIRST_YEAR = 2010
_NO_EVIDENCE = "no git history or exact version tells the project's date"


class ProjectDate(NamedTuple):
    day: date | None  # None: today's packages
    reason: str  # follows "because"
    is_explicit: bool = False


def today() -> date:
    return datetime.now(timezone.utc).date()


def given(project: Project, option: str | None) -> ProjectDate | None:
    """From --as-of, or else from cudaenv.yml."""
    line = None if option is not None else project.choices.get("as-of")
    text = line.text if line else option
    if text is None:
        return None

    def refusal(problem: str, hint: str) -> CudaenvError:
        return line.fail(problem, hint) if line else UsageError(problem, hint)

    reason = f"{line.path.name}:{line.number} says so" if line else "--as-of says so"
    if text.strip().lower() == "today":
        return ProjectDate(None, reason, is_explicit=True)
    day = _parse(text.strip())
    if day is None:
        hint = "Write the year, the month and the day, like 2021-02-16. Or write: today"
        raise refusal(f"{text!r} is not a date that cudaenv can use", hint)
    if day > max(today(), date.today()):
        raise refusal(f"{day} is in the future", "For the newest packages, write: today")
    earliest = max(_earliest_days(project.stated), key=lambda stated: stated.day, default=None)
    if earliest and day < earliest.day:
        problem = f"{day} is too early: the release that this line needs came out on {earliest.day}"
        raise refusal(problem, f"{earliest.line}\nChoose {earliest.day} or a later date.")
    return ProjectDate(day, reason, is_explicit=True)


def _parse(text: str) -> date | None:
    if (match := _DATE.fullmatch(text)) and int(match[1]) >= _FIRST_YEAR:
        with suppress(ValueError):
            return date(*(int(part) for part in match.groups() if part))
    return None


def work_out(project: Project) -> ProjectDate:
    if locked := project.locked_on:
        place = f"{locked.line.path.name}:{locked.line.number}"
        reason = f"the newest package of the lock is from that day ({place})"
        return _with_releases(project, ProjectDate(locked.day, reason))
    newest, git_failure = git_history.of_lines(_package_lines(project.stated))
    if newest is None and git_failure:
        no_date = "no exact version tells the project's date"
        found = _with_releases(project, None, no_date)
        reason = f"git cannot read the project's history ({git_failure}), and {found.reason}"
        return found._replace(reason=reason)
    if newest is None:
        return _with_releases(project, _from_pins(project.stated) or _of_code(project))
    reason = f"the list of packages was last changed on that day, in {newest.line}"
    if git_failure:
        reason = (
            f"{newest.line.path.name} was last changed on that day, "
            f"and git cannot tell the date of each line ({git_failure})"
        )
    return _with_releases(project, ProjectDate(newest.day, reason))


def _of_code(project: Project) -> ProjectDate | None:
    paths = [path for path in project.code.files if path.is_relative_to(project.folder)]
    day = git_history.last_change(project.folder, paths)
    named = _newest_pin(project)
    # A small change to old code does not show that its authors took new packages.
    if day and named and day > named.day + _IN_USE:
        reason = f"that is a year after the release that this line needs: {named.line}"
        return ProjectDate(named.day + _IN_USE, reason)
    return ProjectDate(day, "the code was last changed on that day") if day else None


def not_before(found: ProjectDate, python: StatedDay | None) -> ProjectDate:
    """`python` is the release day of the oldest Python that a line allows."""
    if python is None or found.day is None or found.day >= python.day + _FIRST_WHEELS:
        return found
    reason = f"this line needs a Python that is newer than {found.day}: {python.line}"
    return _not_after_today(ProjectDate(python.day + TIME_FOR_WHEELS, reason))


def _with_releases(
    project: Project, found: ProjectDate | None, reason_for_no_date: str = _NO_EVIDENCE
) -> ProjectDate:
    """The releases that the lines need give a date where there is none, or move an early one."""
    for last_known in _newer_than_the_catalog(project):
        if found is None or found.day is None or found.day <= last_known.day:
            return ProjectDate(None, f"this line needs a recent release: {last_known.line}")
    found = found or _from_pins(project)
    if found is None or found.day is None:
        return ProjectDate(None, reason_for_no_date)
    earliest = max(_earliest_days(project), key=lambda stated: stated.day, default=None)
    if earliest and found.day < earliest.day:
        _log.debug("%s is before the release that %s needs", found.day, earliest.line)
        found = _after_release(earliest)
    return _not_after_today(found)


def _not_after_today(found: ProjectDate) -> ProjectDate:
    _log.debug("the project's date is %s, because %s", found.day, found.reason)
    if found.day and found.day >= today():
        return ProjectDate(None, "the project's list of packages is new")
    return found


def _after_release(release: StatedDay) -> ProjectDate:
    reason = f"that is a month after the release that this line needs: {release.line}"
    return ProjectDate(release.day + AFTER_A_RELEASE, reason)


def _package_lines(project: Project) -> list[Line]:
    lines = [d.line for d in (*project.dependencies, *project.pip.constraints)]
    lines += [package.line for package in project.source_packages if package.is_listed]
    return [*lines, project.image.line] if project.image else lines


def _dated_packages(project: Project) -> Iterator[PackageLines]:
    packages = ranges.packages(project, release_dates.has_dates)
    return (package for package in packages if release_dates.has_dates(package.name))


def _earliest_days(project: Project) -> Iterator[StatedDay]:
    """For each package, the first day on which its lines could be installed."""
    for package in _dated_packages(project):
        allowed = package.dated_releases()
        has_lower_limit = allowed and allowed[-1] != release_dates.releases_of(package.name)[-1]
        if has_lower_limit and not package.is_one_alternative:
            yield StatedDay(package.lines[0], min(release.day for release in allowed))


def _newer_than_the_catalog(project: Project) -> Iterator[StatedDay]:
    """Each line that needs a later release than the last known one, with the day of that one."""
    for package in _dated_packages(project):
        newest, pin = release_dates.releases_of(package.name)[0], package.pin
        if not package.dated_releases() and (package.is_open or (pin and pin > newest.version)):
            yield StatedDay(package.lines[0], newest.day)


def _from_pins(project: Project) -> ProjectDate | None:
    pin = _newest_pin(project)
    return pin and _after_release(pin)


def _newest_pin(project: Project) -> StatedDay | None:
    """A framework's upper limit counts as a pin. A lower limit says nothing of a project's age."""
    pins = []
    for package in _dated_packages(project):
        is_framework = registry.for_requirement(release_dates.listed_name(package.name))
        is_limited = package.pin or (is_framework and not package.is_open)
        if is_limited and (allowed := package.dated_releases()):
            pins.append(StatedDay(package.lines[0], allowed[0].day))
    return max(pins, key=lambda pin: pin.day, default=None)
