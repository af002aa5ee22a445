"""Where a framework cannot run on the GPU, or the build that can is not to be had."""

from collections.abc import Iterable
from dataclasses import replace

from cudaenv.catalog.framework_wheels import Source, name_in
from cudaenv.installers.failure import Failure
from cudaenv.installers.gpu_request import Move
from cudaenv.installers.request import PackageRequest
from cudaenv.packages import fitting_builds
from cudaenv.sync.gpus import choice, framework_lines, moving, pins
from cudaenv.sync.repairs import dates
from cudaenv.sync.repairs.base import LookUp, Repaired


def take_fitting_build(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """A framework moves once. What is installed after that is judged by its files."""
    was = failure.build
    if was is None or any(m.cause and m.was.framework == was.framework for m in request.moves):
        return None
    move = choice.beside(was, request) or choice.move_for(was, request)
    moved = pins.checked(moving.moved(replace(request, kept=None), move))
    return Repaired(moved, f"{move.cause}.\nTaking {fitting_builds.as_build(move.wheel)}")


def take_companion(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    name = failure.packages[0]
    move = next(move for move in request.moves if move.wheel.companion(name))
    return Repaired(pins.checked(framework_lines.with_companion(request, move, name)))


def without_builds(request: PackageRequest, gone: Iterable[Source | str], reason: str) -> Repaired:
    """Chooses again, from the request as it was before any move."""
    gpu = replace(request.gpu, unavailable=request.gpu.unavailable.union(gone))
    again, lines = replace(request.unmoved or request, gpu=gpu), [reason]
    for move in request.moves:
        if gpu.has(move.wheel):
            again = moving.moved(again, move)
        elif not gpu.is_for_cpu and choice.is_fault(move.was, again):
            other = choice.move_for(move.was, again)
            again = moving.moved(again, other)
            lines.append(f"Taking {fitting_builds.as_build(other.wheel)}")
    kept = request.kept
    kept = (
        kept if kept is None or again.python == request.python else dates.for_another_python(kept)
    )
    return Repaired(pins.checked(replace(again, kept=kept)), ". ".join(lines))


def without_build_of(
    move: Move, failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    """For a failure to get the framework and its companions alone."""
    wheel, source = move.wheel, move.wheel.source
    lacks = f"{source.value[0].upper()}{source.value[1:]} does not have {wheel.requirement}"
    builds = choice.builds_of(wheel.framework, move.was.release)
    if source is Source.DEFAULT:
        if not {wheel.distribution, *map(name_in, wheel.companions)}.intersection(failure.absent):
            return None
        listed = {str(release.version) for release in look_up.releases(wheel.distribution)}
        others = (w for w in builds if w.source is source and str(w.release) not in listed)
        return without_builds(request, [wheel.requirement, *(w.requirement for w in others)], lacks)
    if not failure.absent:
        return without_builds(request, [source], f"{wheel.index_url} cannot be read")
    # Each try takes a while, so an index that lacks two builds is given up.
    is_second = any(w.source is source and not request.gpu.has(w) for w in builds)
    return without_builds(request, [source if is_second else wheel.requirement], lacks)


def leave_conda_forge(_: Failure, request: PackageRequest, __: LookUp) -> Repaired | None:
    for wheel in (move.wheel for move in request.moves if move.wheel.source is Source.CONDA_FORGE):
        reason = f"conda cannot install {wheel.requirement}"
        return without_builds(request, [Source.CONDA_FORGE], reason)
    return None
