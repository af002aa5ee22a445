"""Where the project's date is too early, or an index does not tell its dates."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date

from cudaenv.catalog import release_dates
from cudaenv.errors import CudaenvError
from cudaenv.installers.failure import Failure
from cudaenv.installers.request import PackageRequest
from cudaenv.projects import ranges
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.requirement import Requirement, added
from cudaenv.sync.repairs.base import LookUp, Repaired
from cudaenv.versions import Version

_MOST_UNDATED = 6  # with more, the main index is taken to have no upload times at all


def limits_at(lines: Iterable[Requirement], day: date | None) -> Iterator[Requirement]:
    """An upper limit for each open range that the catalog has dates for."""
    for line in lines:
        newest = release_dates.newest_at(line.name, day) if day else None
        if newest and ranges.allows(line, "9999") and ranges.allows(line, str(newest)):
            bounds = f"<{newest.major}.{newest.parts[1] + 1}"
            yield added(line.name, bounds, "later ones came out after the date", line.by_conda)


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


def is_deleted(name: str, request: PackageRequest, look_up: LookUp) -> bool:
    """Whether the index has lost the years that a line such as jaxlib>=0.1.65 was written for."""
    floor = floor_of(name, request)
    listed = look_up.releases(name) if floor else []
    # The first that is left may be an old release that was uploaded again.
    is_gone = bool(floor and listed) and all(Version(r.version.release) != floor for r in listed)
    return floor is not None and is_gone and Version(listed[0].version.release) > floor


def floor_of(name: str, request: PackageRequest) -> Version | None:
    bounds = ",".join(line.bounds for line in request.stated(name))
    return max(
        map(Version.from_text, re.findall(r"[>=~]=(\d+\.\d+(?:\.\d+)*)", bounds)), default=None
    )


def move_date(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired | None:
    """A project is not older than a release that it asks for."""
    for name in failure.too_new if failure.python and request.day else ():
        stated = request.stated(name)
        if (name in request.inferred and not release_dates.has_dates(name)) or is_deleted(
            name, request, look_up
        ):
            continue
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
