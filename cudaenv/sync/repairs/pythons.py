"""Where a package is not made for the Python that `sync` chose."""

from dataclasses import replace
from datetime import date

from cudaenv.catalog import release_dates
from cudaenv.conflicts import search
from cudaenv.conflicts.index_pages import Release
from cudaenv.installers.failure import Failure, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.requirement import added
from cudaenv.sync.repairs import builds, dates
from cudaenv.sync.repairs.base import LookUp, Repaired
from cudaenv.versions import Version

_MOST_CHANGES = 2
_NEAR_PYTHONS = _NEAR_RELEASES = 5


def by_distance(request: PackageRequest, now: Version | None) -> list[Version]:
    return sorted(
        request.pythons, key=lambda python: abs(python.parts[1] - now.parts[1]) if now else 0
    )


def nearest_that_fits(failure: Failure, request: PackageRequest, look_up: LookUp) -> Version | None:
    """None if that is the present one."""
    now, as_wheel = failure.python, failure.trouble is Trouble.NOT_BUILT
    if now is None or not failure.packages or (as_wheel and not failure.bounds):
        return None
    text = failure.packages[0] + failure.bounds
    found = next((p for p in by_distance(request, now) if look_up.exists(text, p, as_wheel)), None)
    return None if found == now else found


def changed(request: PackageRequest, python: Version, reason: str, old: Version | None) -> Repaired:
    others = (r for r in request.requirements if not (r.name == "python" and r.reason))
    settled = request.settled | {f"changed from Python {old}"}
    request = replace(
        request,
        requirements=(*others, added("python", f"={python}", reason, by_conda=True)),
        python=python,
        kept=request.kept and dates.for_another_python(request.kept),
        settled=settled,
        may_change_python=sum(key.startswith("changed from") for key in settled) < _MOST_CHANGES,
    )
    return Repaired(request, f"Changing the Python: {reason}")


def change_python(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired | None:
    python = nearest_that_fits(failure, request, look_up) if request.may_change_python else None
    if python is None:
        return None
    reason = f"{failure.packages[0]}{failure.bounds} needs Python {python}"
    return changed(request, python, reason, failure.python)


def take_wheels(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired | None:
    """Compiling takes minutes, and often fails. A package with no compiled wheel is left alone."""
    name, now = failure.packages[0], failure.python
    if request.python not in (None, now):  # an earlier repair of this round has changed it
        return None
    if corrected := builds.correct_metadata(failure, request, look_up):
        return corrected
    releases = look_up.releases(name)
    own = next((r for r in releases if f"=={r.version}" == failure.bounds), None)
    if own is None or now is None:
        return None
    if not any(
        release.is_compiled for release in releases[: releases.index(own) + 1][-_NEAR_RELEASES:]
    ):
        return None
    lacks = f"{name}{failure.bounds} has no wheel for Python {now}"
    if own.has_wheel_for(now):  # it was uploaded after the date
        return Repaired(_at_any_day(request, name, failure.bounds))
    if request.may_change_python and not request.is_python_preferred:
        for python in by_distance(request, now)[:_NEAR_PYTHONS]:
            is_new = f"changed from Python {python}" not in request.settled
            if is_new and own.has_wheel_for(python) and _is_out(python, request.day):
                moved = _at_any_day(request, name, failure.bounds)
                return changed(moved, python, f"{lacks}, and has one for {python}", now)
    near = search.by_distance(dates.allowed_releases(name, request, look_up), own.version)
    other = next(
        (release for release in near if release.has_wheel_for(now) and _are_near(release, own)),
        None,
    )
    if other is None or (other.version > own.version and request.is_day_given):
        return None
    request = _at_any_day(request.without_kept(name), name, f"=={other.version}")
    return Repaired(request, f"Taking {name}=={other.version}: {lacks}")


def _at_any_day(request: PackageRequest, name: str, bounds: str) -> PackageRequest:
    request = request.limited([added(name, bounds, "that release has a wheel")])
    return replace(request, any_day=request.any_day | {name})


def _are_near(one: Release, other: Release) -> bool:
    return not (one.day and other.day) or abs(one.day - other.day) < dates.ANOTHER_TIME


def _is_out(python: Version, day: date | None) -> bool:
    released = (release.day for release in release_dates.pythons() if release.version == python)
    return day is None or next(released) <= day
