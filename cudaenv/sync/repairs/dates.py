"""Where the project's date is too early, or an index does not tell its dates."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta

from packaging.version import Version as PipVersion

from cudaenv.catalog import release_dates
from cudaenv.conflicts import search
from cudaenv.conflicts.index_pages import Release
from cudaenv.errors import CudaenvError
from cudaenv.installers.failure import Failure
from cudaenv.installers.request import NEAREST, PackageRequest
from cudaenv.projects import ranges
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.requirement import Requirement, added
from cudaenv.sync.repairs.base import LookUp, Repaired
from cudaenv.versions import Version

ANOTHER_TIME = timedelta(days=2 * 365)
_AFTER_THE_DATE = "later ones came out after the date"
_MOST_UNDATED = 6  # with more, the main index is taken to have no upload times at all


def limits_at(lines: Iterable[Requirement], day: date | None) -> Iterator[Requirement]:
    """An upper limit for each open range that the catalog has dates for."""
    for line in lines:
        newest = release_dates.newest_at(line.name, day) if day else None
        if newest and not ranges.has_ceiling(line) and ranges.allows(line, str(newest)):
            bounds = f"<{newest.major}.{newest.parts[1] + 1}"
            yield added(line.name, bounds, _AFTER_THE_DATE, line.by_conda)


def lifted(request: PackageRequest, names: Collection[str]) -> PackageRequest:
    """The date, a version of the README and the release of a port no longer hold for these."""
    limits = (
        limit
        for limit in request.limits
        if limit.name not in names
        or not (limit.reason in (_AFTER_THE_DATE, NEAREST) or limit.line.number)
    )
    return replace(
        request,
        limits=tuple(limits),
        any_day=request.any_day.union(names),
        upgraded=request.upgraded.union(names),
    )


def for_another_python(kept: Resolution) -> Resolution:
    """pip's versions may still fit. Their files do not, and neither do conda's builds."""
    return replace(kept, conda=(), pip=tuple(replace(entry, sha256=()) for entry in kept.pip))


def take_undated_files(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    """pip would take 2.0.0+cu118 from an index that has no upload times. So do we."""
    request = request.limited(failure.wanted)
    return Repaired(replace(request, any_day=request.any_day.union(failure.packages)))


def ignore_date_for_undated(
    failure: Failure, request: PackageRequest, _: LookUp
) -> Repaired | None:
    names = set(failure.undated) - request.any_day
    if not names or request.day is None or not request.has_upload_times:
        return None
    request = replace(request, undated=request.undated | names, any_day=request.any_day | names)
    if len(request.undated) > _MOST_UNDATED:
        limited = request.limited(limits_at(request.pip, request.day))
        reason = (
            f"The index gives no upload times, so {request.day} counts only for common packages"
        )
        return Repaired(replace(limited, has_upload_times=False), reason)
    limits = limits_at((line for line in request.pip if line.name in names), request.day)
    reason = f"The index gives no upload times for {', '.join(sorted(names))}"
    return Repaired(request.limited(limits), reason)


def allowed_releases(name: str, request: PackageRequest, look_up: LookUp) -> list[Release]:
    lines = [line for line in (*request.all_pip, *request.pip_limits) if line.name == name]
    releases = look_up.releases(name)
    return [r for r in releases if all(ranges.allows(line, str(r.version)) for line in lines)]


def take_yanked_release(
    failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    """It was the release of that time, as torchvision 0.2 was. An installer takes it if pinned."""
    for name in failure.yanked:
        if found := search.at_day(allowed_releases(name, request, look_up), request.day):
            pin = added(name, f"=={found.version}", "the date gives that release")
            reason = f"Taking {pin.text}: it is the release of {request.day}, and was yanked later"
            return Repaired(request.limited([pin]), reason)
    return None


def take_readmes_release(
    failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    """The README may be newer than the package files."""
    for limit in (
        each for each in request.limits if each.line.number and each.name in failure.too_new
    ):
        allowed = (r for r in look_up.releases(limit.name) if ranges.allows(limit, str(r.version)))
        if (
            not request.is_day_given
            and limit.name not in request.any_day
            and (first := next(allowed, None))
        ):
            pin = added(
                limit.name, f"=={first.version}", f"it is the first that meets {limit.line}"
            )
            request = replace(request.limited([pin]), any_day=request.any_day | {limit.name})
            return Repaired(request, f"Taking {pin.text}: {pin.reason}")
    return None


def is_deleted(name: str, python: Version, request: PackageRequest, look_up: LookUp) -> bool:
    """Whether the index has lost the releases that a line such as jaxlib>=0.1.65 was written for.

    It then has none that is as low, or its lowest was uploaded years after the date.
    """
    lines = request.stated(name)
    listed = look_up.releases(name) if lines else []
    floors = re.findall(r"[>=~]=(\d+\.\d+(?:\.\d+)*)", ",".join(line.bounds for line in lines))
    if listed and floors and listed[0].version > max(map(PipVersion, floors)):
        return True
    first = (
        look_up.first_day(name, python) if listed and not any(r.is_exact for r in lines) else None
    )
    return bool(first and request.day and first > request.day + ANOTHER_TIME)


def move_date(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired | None:
    """A project is not older than a release that it asks for."""
    for name in failure.too_new if failure.python and request.day else ():
        stated, python = request.stated(name), failure.python
        is_minor = name in request.inferred and not release_dates.has_dates(name)
        if is_minor or (python and is_deleted(name, python, request, look_up)):
            continue  # one such package does not move the date of all others
        text = name + ",".join(line.bounds for line in stated if line.bounds)
        first = look_up.first_day(text, failure.python) if stated and failure.python else None
        if first is None or request.day is None or first <= request.day:
            continue
        if request.is_day_given:
            raise CudaenvError(
                f"{request.day} is too early: the release that this line needs came out on {first}",
                f"{stated[0].line}\nChoose {first} or a later date.",
            )
        reason = f"Moving the date to {first}, the release of {stated[0].line}"
        return Repaired(replace(request, day=first), reason)
    return None


def ignore_date_for_some(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    names = set(failure.too_new) - request.any_day
    if not names or request.is_day_given:
        return None
    listed = ", ".join(sorted(names))
    reason = f"No release up to {request.day} fits, so later ones are allowed for {listed}"
    return Repaired(replace(request, any_day=request.any_day | names), reason)
