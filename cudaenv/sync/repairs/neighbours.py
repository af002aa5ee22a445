"""Where a framework has moved, the other packages follow it as little as they can."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version as PipVersion

from cudaenv.catalog import known_limits
from cudaenv.conflicts import search
from cudaenv.conflicts.index_pages import Release
from cudaenv.installers import uv_messages
from cudaenv.installers.failure import Failure, Stage, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.projects import ranges
from cudaenv.projects.requirement import Requirement, added
from cudaenv.sync.gpus import framework_lines, moving, pins
from cudaenv.sync.repairs import gpus
from cudaenv.sync.repairs.base import LookUp, Repaired
from cudaenv.versions import Version

_MOST_PREVIEWS = 30


def fit_to_framework(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired:
    """It solves the framework alone, and then finds the lowest releases that go with it."""
    own, marks = list(failure.wanted), {moving.FITTED + name for name in failure.packages}
    request = replace(request, settled=request.settled | marks)
    named = {line.name for line in pins.lines_of(request)}
    needed: set[str] = set()
    for move in (move for move in request.moves if move.cause):
        lines = [line for line in own if framework_lines.belongs_to(line.name, move)]
        found = look_up.preview(request, lines, {}) if lines else {}
        if not isinstance(found, Failure):
            needed.update(found)
        elif earlier := _with_earlier_companion(found, request):
            return Repaired(replace(earlier, settled=request.settled - marks))
        elif other := gpus.without_build_of(move, found, request, look_up):
            return other
    # The framework was tested with its dependencies of its own time.
    request = pins.with_later_day(request, needed - named)
    starts = dict(_starts(failure, request, needed, look_up))
    floors = {name: str(_with_wheel(*start, request)) for name, start in starts.items()}
    nearest = _lowest(own, floors, request, look_up)
    for name, (start, _) in starts.items():
        new = nearest.get(name, floors[name])
        if PipVersion(PipVersion(new).public) != start:
            reason = f"{start} has no wheel for Python {request.python}"
            reason = reason if new == floors[name] else "the nearest that goes with the others"
            request = pins.taking(request, name, str(start), new, reason)
    return Repaired(pins.checked(request))


def _starts(
    failure: Failure, request: PackageRequest, needed: set[str], look_up: LookUp
) -> Iterator[tuple[str, tuple[PipVersion, Sequence[Release]]]]:
    """The release that each line would have given, and all that the index has."""
    lines = (*pins.lines_of(request), *(limit for limit in request.limits if not limit.by_conda))
    by_name = {name: [line for line in lines if line.name == name] for name in failure.packages}
    apart = {build.name for build in request.builds}
    plain = [
        name
        for name, own in by_name.items()
        if name not in apart
        and not any(r.by_conda or r.address or r.reason == framework_lines.FOR_GPU for r in own)
        and (name not in (*request.later, *request.upgraded) or any(r.is_exact for r in own))
    ]
    for name, releases in look_up.releases_of(plain).items():
        allowed = [
            r for r in releases if all(ranges.allows(x, str(r.version)) for x in by_name[name])
        ]
        is_open = not any(map(ranges.has_ceiling, by_name[name]))
        highest = allowed[-1] if allowed and not is_open else None
        if start := search.at_day(allowed, request.day) or highest:
            yield name, (start.version, releases)
    for name, package in failure.of_conda.items():
        if name in needed and package.package == name and name in by_name and name not in plain:
            yield name, (PipVersion(package.version), ())


def _with_wheel(
    start: PipVersion, releases: Sequence[Release], request: PackageRequest
) -> PipVersion:
    """Compiled code that is older than its Python seldom builds."""
    own, python = next((r for r in releases if r.version == start), None), request.python
    if own is None or python is None or not own.is_compiled or own.has_wheel_for(python):
        return start
    return _next_with_wheel(start, releases, python) or start


def _next_with_wheel(
    start: PipVersion, releases: Sequence[Release], python: Version
) -> PipVersion | None:
    later = (r for r in releases if r.version > start and r.can_be_installed)
    return next((r.version for r in later if r.has_wheel_for(python)), None)


def _lowest(
    own: list[Requirement], floors: Mapping[str, str], request: PackageRequest, look_up: LookUp
) -> Mapping[str, str]:
    """Each keeps its floor until a solve names it. Named again, it is left to other repairs."""
    known = [
        added(limit.dependency, limit.allowed)
        for move in request.moves
        for limit in known_limits.of_release(move.wheel.distribution, str(move.wheel.release))
        if limit.dependency in floors and limit.allowed.startswith(">")
    ]
    signs = dict.fromkeys(floors, "==")
    for _ in range(_MOST_PREVIEWS if floors else 0):
        lines = [added(name, sign + floors[name]) for name, sign in signs.items()]
        found = look_up.preview(request, [*own, *lines, *known], floors)
        if not isinstance(found, Failure):
            return {name: version for name, version in found.items() if name in signs}
        named = {*found.packages, *found.absent}.intersection(signs)
        named = named or {name for name in signs if uv_messages.mentions(found, name)}
        if not named:
            break
        exact = {name for name in named if signs[name] == "=="}
        # Sources that do not build may lack only a tool, which another repair adds.
        if exact and found.trouble is Trouble.NO_SOLUTION:
            signs |= dict.fromkeys(exact, ">=")
        else:
            signs = {name: sign for name, sign in signs.items() if name not in named}
    return {}


def allow_later(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """A package that has moved needs others of its own time."""
    names = set(failure.too_new) - set(request.later)
    return Repaired(pins.with_later_day(request, names)) if request.moves and names else None


def _with_earlier_companion(failure: Failure, request: PackageRequest) -> PackageRequest | None:
    """The series that belongs to the framework may have dropped the Python already."""
    for line in (
        r for r in request.pip if r.reason == framework_lines.FOR_GPU and r.name in failure.packages
    ):
        if line.bounds.endswith(".*"):
            earlier = replace(line, bounds=f"<{line.bounds.strip('=.*')}")
            return pins.without(request, [line]).requiring(earlier)
    return None


def take_later_wheel(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired | None:
    """For sources that do not build with the Python that the framework needs."""
    built, python = Version.find(failure.bounds), request.python
    if not (request.moves and built and python) or request.stated_hashes(failure.packages[0]):
        return None
    name = failure.packages[0]
    found = _next_with_wheel(PipVersion(str(built)), look_up.releases(name), python)
    if found is None:
        return None
    reason = f"{built} cannot be built for Python {python}"
    request = pins.taking(request, name, str(built), str(found), reason)
    request = replace(request, any_day=request.any_day | {name})
    return Repaired(pins.checked(request), f"Taking {name}=={found}: {reason}")


def set_pin_aside(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """The last resort: a pin that the installer names, or a wish for the old framework."""
    if not request.moves:
        return None
    by_conda, reason = failure.stage is Stage.CONDA, "it does not go with the others"
    narrow = [
        line
        for line in pins.lines_of(request)
        if line.by_conda == by_conda and not line.reason and ranges.has_ceiling(line)
    ]
    named = [line for line in narrow if line.name in (*failure.absent, *failure.packages)]
    named = named or [line for line in narrow if uv_messages.mentions(failure, line.name)]
    if named := [line for line in named if line.name != "python"]:
        lines = [line for line in narrow if line.name == named[0].name]
        moved = pins.checked(pins.set_free(request, lines, reason))
        return Repaired(moved, f"Setting aside {lines[0].line}: {reason}")
    disputed = {wanted.name for wanted in failure.wanted}
    own = [r for r in request.pip if r.reason == framework_lines.FOR_GPU and r.name in disputed]
    if not own or own[0] in request.overrides or by_conda:
        return None
    entry = next(entry for entry in request.moved if entry.package == own[0].name)
    moved = pins.checked(pins.noted(request, entry._replace(pin="another package's")))
    said = f"Another package asks for another {own[0].name}. That is set aside"
    return Repaired(replace(moved, overrides=(*moved.overrides, own[0])), said)
