"""Chooses the build that takes the place of one that cannot run. It uses only the catalog."""

import os
from collections.abc import Iterator

from cudaenv.catalog import framework_wheels, gpus, release_dates
from cudaenv.catalog.framework_wheels import FrameworkWheel, Source
from cudaenv.errors import CudaenvError
from cudaenv.installers.gpu_request import GpuRequest, Move
from cudaenv.installers.request import PackageRequest
from cudaenv.packages import fitting_builds
from cudaenv.packages.fitting_builds import FrameworkBuild, Platform
from cudaenv.packages.frameworks import registry
from cudaenv.projects.infer import project_date, project_python
from cudaenv.sync.gpus import found_builds, moving, pins
from cudaenv.versions import Version

_CATALOGS_MACHINE = "x86_64"
_FOR_THE_CPU = "To install the project as it is, for the CPU, add --gpu none."


def cause_against(build: FrameworkBuild, gpu: GpuRequest) -> str:
    """Empty if it runs, or if the catalog cannot tell. Then its files are judged."""
    if build.framework in gpu.unjudged or os.uname().machine != _CATALOGS_MACHINE:
        return ""
    cards = {c: name for c, name in gpu.cards.items() if c in gpus.generations()}
    cause = fitting_builds.why_not(build, cards, gpu.driver)
    return cause and f"{build} {cause}"


def is_fault(build: FrameworkBuild, request: PackageRequest) -> bool:
    """A line may ask for the CPU. That stands, unless a GPU is named."""
    lines = (r for r in pins.lines_of(request) if not r.reason)
    own = registry.with_id(build.framework)
    said = [
        r.line.text
        for r in lines
        if r.name == "cpuonly" or found_builds.framework_of(r.name) is own
    ]
    said += (index.url for index in request.indexes)
    is_chosen = build.cuda is None and any("cpu" in text for text in said)
    return bool(cause_against(build, request.gpu)) and (request.gpu.is_named or not is_chosen)


def move_for(was: FrameworkBuild, request: PackageRequest) -> Move:
    """With as few pins set aside as there can be. Raises if no build runs there."""
    gpu, cause = request.gpu, cause_against(was, request.gpu)
    moves = {w: move_to(w, was, request, cause) for w in _candidates(was, request)}
    if not moves:
        raise refusal(was, gpu, cause)
    # NVIDIA's build keeps the project's API, which is worth more than a pin.
    wheels = [wheel for wheel in moves if wheel.source is Source.NVIDIA] or list(moves)
    costs = {wheel: _pins_against(moves[wheel], request) for wheel in wheels}
    if min(costs.values()):  # then libraries that were made for the GPU are worth one more
        wheels = fitting_builds.made_for(wheels, gpu.platform, was.release)
    fewest = min(costs[wheel] for wheel in wheels)
    wheels = [wheel for wheel in wheels if costs[wheel] == fewest]
    same = [wheel for wheel in wheels if wheel.release == was.release]
    wheels = [w for w in same if (w.source is Source.CONDA_FORGE) == was.by_conda] or wheels
    like = next((move.wheel.cuda for move in request.moves), was.cuda)
    # Of a release that is not known, an old project is nearest to the oldest.
    release = was.release or (min(wheel.release for wheel in wheels) if request.day else None)
    return moves[fitting_builds.nearest(wheels, gpu.platform, release, like)]


def newest_like(move: Move, request: PackageRequest) -> Move:
    """For --upgrade: with the same Python, and no more pins set aside."""
    wheels = (w for w in _candidates(move.was, request) if w.release > move.wheel.release)
    moves = {wheel: move_to(wheel, move.was, request, move.cause) for wheel in wheels}
    most = _pins_against(move, request)
    later = [
        w for w, m in moves.items() if m.python == move.python and _pins_against(m, request) <= most
    ]
    return (
        moves[fitting_builds.nearest(later, request.gpu.platform, None, move.wheel.cuda)]
        if later
        else move
    )


def _pins_against(move: Move, request: PackageRequest) -> int:
    return sum(bool(entry.pin) for entry in moving.moved(request, move).moved)


def builds_of(framework: str, release: Version | None) -> list[FrameworkWheel]:
    own = framework_wheels.of_release(framework, release) if release else []
    known = (*framework_wheels.of_framework(framework), *framework_wheels.of_others(framework))
    return list(dict.fromkeys([*own, *known]))


def _candidates(was: FrameworkBuild, request: PackageRequest) -> list[FrameworkWheel]:
    """Others' builds serve for the same release, or the same API, or where nothing else runs."""
    gpu, names = request.gpu, {line.name for line in request.requirements}
    pinned = (r for r in pins.lines_of(request) if found_builds.framework_of(r.name))
    releases = (was.release, *map(pins.pinned_release, pinned))
    known = dict.fromkeys(w for release in releases for w in builds_of(was.framework, release))
    fitting = [w for w in known if gpu.has(w) and fitting_builds.fits(w, gpu.platform)]
    own = [wheel for wheel in fitting if wheel.source in (Source.DEFAULT, Source.OWN_INDEX)]
    # They must have each companion that the project has.
    needed = {name for name in names if own and own[-1].companion(name)}
    is_new_gpu = max(gpu.cards, default=Version(())) >= gpus.AMPERE

    def serves(wheel: FrameworkWheel) -> bool:
        if wheel.source is Source.NVIDIA:
            return (
                is_new_gpu and was.release is not None and was.release.major == wheel.release.major
            )
        return (wheel.release == was.release or not own) and all(map(wheel.companion, needed))

    return [wheel for wheel in fitting if wheel in own or serves(wheel)]


def move_to(
    wheel: FrameworkWheel, was: FrameworkBuild, request: PackageRequest, cause: str
) -> Move:
    released = wheel.day or project_date.today()
    day = request.day and max(request.day, released + project_date.AFTER_A_RELEASE)
    return Move(was, wheel, _python_for(wheel, request), cause, day)


def _python_for(wheel: FrameworkWheel, request: PackageRequest) -> Version:
    now = request.python or wheel.oldest_python

    def cost(python: Version) -> tuple[bool, int, int]:
        against = sum(not project_python.allows(line, python) for line in request.gpu.python_lines)
        return python != now, against, abs(python.parts[1] - now.parts[1]) + 99 * (python.major < 3)

    known = (release.version for release in release_dates.pythons())
    return min(filter(wheel.has_python, known), key=cost)


def for_the_cpu(was: FrameworkBuild, request: PackageRequest) -> Move | None:
    """Of the same release, if the framework has such a build and its lines are open."""
    own = registry.with_id(was.framework)
    lines = [line for line in pins.lines_of(request) if found_builds.framework_of(line.name) is own]
    is_open = all(line.name == own.id and not (line.is_exact or line.extras) for line in lines)
    wheel = own.cpu_wheel(was.release) if was.release and was.cuda and not was.by_conda else None
    if not (wheel and is_open and request.gpu.has(wheel) and request.python):
        return None
    move = move_to(wheel, was, request, f"{was} is for a GPU, and --gpu is none")
    return move if move.python == request.python and not _pins_against(move, request) else None


def beside(was: FrameworkBuild, request: PackageRequest) -> Move | None:
    """A second framework gets its CPU build, since its CUDA would clash with the moved one's."""
    own, python = registry.with_id(was.framework), request.python
    main = next((m for m in request.moves if m.cause and m.wheel.cuda.parts), None)
    is_side = own.is_often_second and own.id in request.gpu.unjudged
    if not (main and is_side and python and was.release):
        return None
    usual = [w.release for w in builds_of(own.id, was.release) if w.has_python(python)]
    dated = (r for r in release_dates.releases_of(was.name) if r.version == was.release)
    has_wheel = all((each.newest_python or python) >= python for each in dated)
    if was.cuda is None and has_wheel:
        return None
    later = sorted(release for release in usual if release >= was.release)
    wheels = filter(None, map(own.cpu_wheel, [was.release, *later] if has_wheel else later))
    wheel = next((each for each in wheels if request.gpu.has(each)), None)
    cause = f"{was} does not go with {main.wheel.distribution} {main.wheel.release}"
    return wheel and move_to(wheel, was, request, cause)._replace(python=python)


def refusal(was: FrameworkBuild, gpu: GpuRequest, cause: str) -> CudaenvError:
    name, platform = was.framework, gpu.platform
    anywhere = [
        w for w in builds_of(name, was.release) if fitting_builds.fits(w, Platform(platform.gpus))
    ]
    if len(gpu.cards) > 1 and not anywhere:
        advice = "Name one with --gpu NAME. The other needs a second clone of the project."
        return CudaenvError(
            f"no one build of {name} runs on {' and '.join(gpu.cards.values())}",
            "\n".join([*_ranges(name, gpu), advice]),
        )
    return CudaenvError(cause, "\n".join([_obstacle(name, anywhere, gpu), _FOR_THE_CPU]))


def _ranges(framework: str, gpu: GpuRequest) -> Iterator[str]:
    for capability, name in gpu.cards.items():
        alone = Platform((capability,))
        releases = [w.release for w in builds_of(framework, None) if fitting_builds.fits(w, alone)]
        known = f"{framework} {min(releases)} to {max(releases)}" if releases else "no known build"
        yield f"  {name}: {known}"


def _obstacle(name: str, anywhere: list[FrameworkWheel], gpu: GpuRequest) -> str:
    if not anywhere:
        return f"cudaenv knows no build of {name} that runs there."
    here = [w for w in anywhere if fitting_builds.fits(w, gpu.platform._replace(python=None))]
    if not here:
        return f"The builds of {name} for that GPU need a newer driver or system than this one."
    if usable := list(filter(gpu.has, here)):
        oldest, newest = usable[0].oldest_python, usable[-1].newest_python
        return f"The builds that run there need Python {oldest} to {newest}. Change --python."
    sources = " or ".join(dict.fromkeys(wheel.source.value for wheel in here))
    return f"The builds that run there are from {sources}, and cannot be had from here."
