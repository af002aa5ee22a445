"""Where a package cannot be built, or its build shows what it requires."""

import re
from dataclasses import replace
from datetime import date

from cudaenv.catalog import conda_substitutes
from cudaenv.conflicts import search
from cudaenv.installers.failure import Failure, Stage
from cudaenv.installers.request import Build, PackageRequest
from cudaenv.packages import pip_syntax
from cudaenv.projects.requirement import Requirement, added
from cudaenv.projects.syntax import addresses
from cudaenv.sync.repairs import dates
from cudaenv.sync.repairs.base import LookUp, Repaired

_BOUNDS = re.compile(r"^([\w.-]+)[^;]*")
_IMPORTS_UNDECLARED = re.compile(r"No module named '?(Cython|numpy)\b")


def correct_metadata(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired | None:
    """pandas asked for pytz>=2011k until 2019. uv passes over such wheels, back to old sources."""
    name = next(iter(failure.invalid or failure.packages), "")
    if not name or request.why_not_uv or any(known == name for known, _ in request.corrected):
        return None
    release = search.at_day(dates.allowed_releases(name, request, look_up), request.day or date.max)
    lines = look_up.requirements(release) if release and release.tags else ()
    if release is None or all(map(pip_syntax.parsed, lines)):
        return None
    open_lines = (text if pip_syntax.parsed(text) else _BOUNDS.sub(r"\1", text) for text in lines)
    corrected = {(name, str(release.version)): tuple(filter(pip_syntax.parsed, open_lines))}
    return Repaired(replace(request, corrected={**request.corrected, **corrected}))


def take_a_later_upload(
    failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    """A wheel is often uploaded after the sources, or comes with a later release."""
    if not (request.day and failure.bounds and failure.python):
        return None
    name, reason = failure.packages[0], ""
    if name in request.any_day or request.stated_hashes(name):
        return None
    if look_up.exists(name + failure.bounds, failure.python, as_wheel=True):
        request = request.limited([added(name, failure.bounds, "the date gives that release")])
    elif request.is_day_given or any(line.is_exact for line in request.stated(name)):
        return None
    elif look_up.exists(name, failure.python, as_wheel=True):
        reason = f"{name}{failure.bounds} could not be built, so a later release is allowed"
    else:
        return None
    return Repaired(replace(request.without_kept(name), any_day=request.any_day | {name}), reason)


def take_from_conda(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """conda's package brings the system library along. It is given up if no channel has it."""
    name = "".join(failure.packages[:1])
    library = name and conda_substitutes.of_package(name).builds_on
    is_tried = f"conda {name}" in request.settled or any(r.name == name for r in request.conda)
    if not library or is_tried or _has_own_source(name, request):
        return None
    reason = f"it needs {library} to be built"
    request = request.without_limits(limit for limit in request.limits if limit.name == name)
    request = request.requiring(added(name, "", reason, by_conda=True))
    request = request.limited(
        [added(name, failure.bounds, reason, by_conda=True)] if failure.bounds else []
    )
    return Repaired(
        request, f"{name} could not be built, since it needs {library}. Trying conda's."
    )


def _has_own_source(name: str, request: PackageRequest) -> bool:
    """Whether the project says which files of this package it trusts."""
    is_tied = any(index.is_exclusive and index.serves(name) for index in request.indexes)
    has_address = any(line.address for line in request.stated(name))
    return is_tied or has_address or bool(request.stated_hashes(name))


def build_in_environment(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """Many old packages import NumPy or Cython as they build, and do not declare it."""
    if failure.packages:
        repaired = _late(request, failure.packages[0], failure.bounds)
    else:  # uv does not say which of the lines with no name it was
        repaired = _apart(request, [r.address for r in request.all_pip if r.address and not r.name])
    if repaired.builds == request.builds:
        return None
    if missing := _IMPORTS_UNDECLARED.search(failure.text):
        repaired = repaired.requiring(added(missing[1].lower(), reason="a build needs it"))
    what = "".join(failure.packages[:1]) + failure.bounds or "a package"
    after = "" if failure.stage is Stage.BUILD else ", after the rest"
    return Repaired(
        repaired,
        f"{what} could not be built in isolation. pip will build it in the environment{after}.",
    )


def add_what_a_build_imports(
    failure: Failure, request: PackageRequest, _: LookUp
) -> Repaired | None:
    """A build may ask for NumPy only once it has found Cython."""
    missing = _IMPORTS_UNDECLARED.search(failure.text)
    if missing is None or request.stated(missing[1].lower()):
        return None
    tool = added(missing[1].lower(), reason="a build needs it")
    return Repaired(request.requiring(tool), f"Adding {tool.name}, which a build imports")


def build_addresses_apart(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    """pip can say neither the commit nor the hash of such a package."""
    return Repaired(_apart(request, list(failure.packages)))


def add_requirements(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    return Repaired(request.requiring(*failure.wanted))


def _late(request: PackageRequest, name: str, bounds: str) -> PackageRequest:
    if any(build.name == name for build in request.builds):
        builds = (
            replace(b, in_environment=b.in_environment or b.name == name) for b in request.builds
        )
        return replace(request, builds=tuple(builds))
    stated = request.stated(name)
    if not stated and not bounds:
        return _apart(request, [r.address for r in request.all_pip if r.address and not r.name])
    line = stated[0] if stated else added(name, reason="another package requires it")
    exact = line if line.address or not bounds else replace(line, bounds=bounds)
    return _with_builds(request, stated, [Build(exact, name, in_environment=True)])


def _apart(request: PackageRequest, urls: list[str]) -> PackageRequest:
    def late(build: Build) -> Build:
        is_meant = build.is_solved_with_the_rest and build.requirement.address in urls
        return replace(build, in_environment=True) if is_meant else build

    lines = [r for r in request.pip if r.from_source and r.address in urls]
    new = [Build(r, r.name or addresses.name_in(r.address), in_environment=True) for r in lines]
    return _with_builds(replace(request, builds=tuple(map(late, request.builds))), lines, new)


def _with_builds(
    request: PackageRequest, lines: list[Requirement], new: list[Build]
) -> PackageRequest:
    """They come before the project's own, which may need them."""
    others = tuple(requirement for requirement in request.requirements if requirement not in lines)
    return replace(request, requirements=others, builds=(*new, *request.builds))
