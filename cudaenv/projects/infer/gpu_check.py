"""Whether a GPU and its driver can run a project's framework, before that is downloaded."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cudaenv.catalog import cuda, frameworks, gpus
from cudaenv.catalog.frameworks import Build
from cudaenv.components import compatibility
from cudaenv.loader import gpu_code
from cudaenv.machine.driver import Gpu
from cudaenv.packages import fitting_builds
from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.package import Package
from cudaenv.projects.infer.project_cuda import Claim, ProjectCuda
from cudaenv.projects.requirement import Line
from cudaenv.projects.syntax import pip_lines
from cudaenv.versions import Version


class GpuProblem(NamedTuple):
    line: Line
    message: str
    advice: list[str]


def problems(
    needs: ProjectCuda, present: Sequence[Gpu], driver: Version | None
) -> list[GpuProblem]:
    cards = list({gpu.capability: gpu for gpu in present if gpu.capability}.values())
    claims = [claim for claim in needs.claims if claim.framework] or needs.claims[:1]
    found = (_problem(claim, claim.cuda or needs.cuda, cards, driver) for claim in claims[:20])
    return list({problem.message: problem for problem in found if problem}.values())


def _problem(
    claim: Claim, runtime: Version | None, cards: list[Gpu], driver: Version | None
) -> GpuProblem | None:
    if runtime is None:
        return None
    framework, release = claim.framework, claim.release
    known = frameworks.builds(framework.id) if framework else ()
    cause = next(_causes(runtime, _architectures(known, release, runtime), cards, driver), None)
    if cause is None:
        return None
    subject = f"CUDA {runtime}"
    advice = []
    if framework and release:
        subject = f"{framework.id} {release} for CUDA {runtime}"
        advice = list(_advice(framework, release, cards, driver))
    elif fitting := _series_that_fit(cards, driver):
        nearest = min(fitting, key=lambda series: _distance(series, runtime))
        advice = [f"The nearest CUDA that can run there is {nearest}."]
    return GpuProblem(claim.line, f"{subject} {cause}", advice)


def _architectures(
    known: tuple[Build, ...], release: Version | None, runtime: Version
) -> tuple[str, ...]:
    """Where a release has none on record, those of the nearest one for the same CUDA."""
    same = [b for b in known if b.architectures and b.cuda and b.cuda.series == runtime.series]
    if release is None or not same:
        return ()
    return min(same, key=lambda build: _distance(build.version, release)).architectures


def _distance(one: Version, other: Version) -> tuple[int, ...]:
    """Releases of one major version are nearest, and of two as near, the newer one."""
    (major, minor), (other_major, other_minor) = (*one.parts, 0)[:2], (*other.parts, 0)[:2]
    steps = (major - other_major) * 100 + minor - other_minor
    return abs(steps), -steps


def _causes(
    runtime: Version, architectures: tuple[str, ...], cards: list[Gpu], driver: Version | None
) -> Iterator[str]:
    targets = gpu_code.parse_targets(architectures)
    for name, capability in ((gpu.name, gpu.capability) for gpu in cards if gpu.capability):
        generation = gpus.generations().get(capability)
        if generation and generation.last_cuda and generation.last_cuda.below(runtime):
            yield f"is too new for {name}, which works up to CUDA {generation.last_cuda}"
        elif capability >= gpus.AMPERE and not cuda.has_minor_compatibility(runtime):
            first = (generation or gpus.generations()[gpus.AMPERE]).first_cuda
            yield f"is too old for {name}, which needs CUDA {first} or later"
        elif targets and not any(gpu_code.reaches(target, capability) for target in targets):
            yield f"has no code for {name}"
    if driver and not compatibility.driver_runs(driver, runtime):
        floor = compatibility.driver_floor(runtime)
        needed = f"driver {floor} or later" if floor else "a newer driver"
        yield f"needs {needed}, and this machine has {driver}"


def _series_that_fit(cards: list[Gpu], driver: Version | None) -> list[Version]:
    series = dict.fromkeys(release.version.series for release in cuda.releases())
    known = [gpus.generations().get(gpu.capability) for gpu in cards if gpu.capability]
    first = max((generation.first_cuda for generation in known if generation), default=Version(()))
    return [v for v in series if v >= first and not any(_causes(v, (), cards, driver))]


def _advice(
    framework: Framework, release: Version, cards: list[Gpu], driver: Version | None
) -> Iterator[str]:
    capabilities = tuple(gpu.capability for gpu in cards if gpu.capability)
    platform = fitting_builds.Platform(capabilities, driver)
    if best := fitting_builds.best(framework.id, platform, release):
        name = f"{framework.id} {best.release} for CUDA {best.cuda}"
        yield f"The nearest build that can run there is {name}. Its lines for pip are:"
        if best.index_url:
            yield f"  {pip_lines.extra_index(best.index_url)}"
        yield from (f"  {line}" for line in fitting_builds.requirements(best, platform))
    else:
        yield f"cudaenv knows no build of {framework.id} that can run there."
    package = Package(framework.id, str(release), Path())
    if capabilities and (other := framework.replacement(package, max(capabilities))):
        yield f"To keep the same API, use {other.installs[-1]}, which {other.remark}."
