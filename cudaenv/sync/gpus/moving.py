"""Rewrites a request for another build of a framework: its Python, its CUDA and its extensions."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from cudaenv.catalog import (
    conda_substitutes,
    package_names,
    packages,
    release_dates,
    source_builds,
)
from cudaenv.catalog.package_names import CondaRole
from cudaenv.installers.gpu_request import Move
from cudaenv.installers.request import PackageRequest, missing_for_pip
from cudaenv.packages.frameworks import registry
from cudaenv.packages.source_values import cuda_in
from cudaenv.projects import ranges
from cudaenv.projects.infer import project_cuda, project_python
from cudaenv.projects.lock.resolution import MovedEntry
from cudaenv.projects.requirement import Requirement, added
from cudaenv.sync.gpus import framework_lines, pins
from cudaenv.versions import Version

FITTED = "fitted "  # before a name among what is settled: it goes with the moved frameworks
_WHEELS_FOR_A_PYTHON = timedelta(days=180)  # by then, the common compiled packages have them


def moved(request: PackageRequest, move: Move) -> PackageRequest:
    """As if every pin gave way. Its `moved` says which did."""
    others = tuple(each for each in request.moves if each.was.framework != move.was.framework)
    settled = frozenset(key for key in request.settled if not key.startswith(FITTED))
    request = replace(
        request, moves=(*others, move), unmoved=request.unmoved or request, settled=settled
    )
    if not move.cause:
        return _with_wheels_for_python(request)
    request = framework_lines.with_framework(request, move)
    for step in (framework_lines.with_companions, _with_python, _with_cuda, _with_extensions):
        request = step(request, move)
    if not any(
        packages.has_gpu_builds(line.name) or "cuda" in line.build for line in request.conda
    ):
        request = replace(request, conda_cuda=None)
    request = _with_wheels_for_python(request)
    return request.requiring(*missing_for_pip(request.requirements) if request.uses_pip else ())


def _with_python(request: PackageRequest, move: Move) -> PackageRequest:
    old, new = request.python, move.python
    request = replace(request, may_change_python=False)
    if old == new:
        return request
    lines = [line for line in request.conda if line.name in ("python", "python_abi")]
    against = (r for r in request.gpu.python_lines if not project_python.allows(r, new))
    reason = f"{move.wheel.distribution} {move.wheel.release} needs it"
    # An export pins what served its own Python, such as OpenSSL.
    serving = [r for r in request.conda if conda_substitutes.of_package(r.name).may_be_left_out]
    released = next(python.day for python in release_dates.pythons() if python.version == new)
    request = replace(
        pins.without(
            request, [*lines, *(r for r in serving if r.bounds and not framework_lines.is_cuda(r))]
        ),
        python=new,
        python_day=released + _WHEELS_FOR_A_PYTHON,
    )
    limits = tuple(
        r for r in request.limits if not (r.by_conda and release_dates.has_dates(r.name))
    )
    request = replace(request, limits=limits).requiring(added("python", f"={new}", reason, True))
    entry = MovedEntry("python", str(old or ""), str(new), pins.place_of(against), reason)
    return pins.noted(request, entry)


def is_for_other_cuda(setting: Requirement, move: Move) -> bool:
    """For a key of cudaenv.yml. The other libraries follow its CUDA."""
    if setting.name == "cuda" and (version := Version.parse(setting.bounds)):
        return not project_cuda.goes_with(version, move.wheel.cuda)
    return not project_cuda.goes_with(move.was.cuda, move.wheel.cuda)


def _with_cuda(request: PackageRequest, move: Move) -> PackageRequest:
    """The new build brings its libraries, or is bound to them."""
    old, new = move.was.cuda, move.wheel.cuda
    if not new.parts or (old == new and not move.was.by_conda):
        return request
    lines = [line for line in pins.lines_of(request) if framework_lines.is_cuda(line)]
    against = [setting for setting in request.gpu.cuda_lines if is_for_other_cuda(setting, move)]
    against += _against_cuda(lines, move)
    request = pins.without(request, lines)
    if not against:
        return request
    reason = f"{move.wheel.distribution} {move.wheel.release} is built for it"
    return pins.noted(
        request, MovedEntry("cuda", str(old or ""), str(new), pins.place_of(against), reason)
    )


def _against_cuda(lines: list[Requirement], move: Move) -> Iterator[Requirement]:
    runtime = move.wheel.cuda
    for line in lines:
        facts = package_names.conda_name(line.name) if line.by_conda else None
        if facts and facts.role is CondaRole.TOOLKIT:
            pin = cuda_in(line.name) or pins.pinned_release(line)
            is_allowed = (
                runtime.startswith(pin.series) if pin else ranges.allows(line, str(runtime))
            )
        else:
            is_allowed = not line.bounds and line.name != "cpuonly"
        if not is_allowed:
            yield line


def _with_extensions(request: PackageRequest, move: Move) -> PackageRequest:
    """An extension's old sources do not compile with a later framework."""
    was = move.was.release
    if not move.changes_series or (was and move.wheel.release < was):
        return request
    for line in pins.lines_of(request):
        built = None if line.by_conda or line.address else source_builds.named(line.name)
        if built and built.imports_framework:
            request = pins.with_later_day(request, [line.name])
            if ranges.has_ceiling(line):
                reason = f"it is compiled for {move.wheel.distribution}"
                request = pins.set_free(request, [line], reason)
    return request


def _with_wheels_for_python(request: PackageRequest) -> PackageRequest:
    """As far as the catalog knows, so that most pins are named before any download."""
    python = request.python
    for line in pins.lines_of(request):
        if python is None or line.reason or registry.for_requirement(line.name):
            continue
        allowed = ranges.PackageLines((line,)).dated_releases()
        newest = allowed[0] if allowed and ranges.has_ceiling(line) else None
        if newest is None or (newest.newest_python or python) >= python:
            continue
        later = (r for r in release_dates.releases_of(line.name) if r.version > newest.version)
        if fitting := [r.version for r in later if r.newest_python and r.newest_python >= python]:
            reason = f"{newest.version} has no wheel for Python {python}"
            request = pins.taking(request, line.name, str(newest.version), str(fitting[-1]), reason)
    return request
