"""The builds of frameworks that a project's lines would give, and those that a resolution has."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date

from packaging.requirements import Requirement as PipRequirement

from cudaenv.catalog import framework_wheels, frameworks, package_names, release_dates
from cudaenv.catalog.package_names import CondaRole
from cudaenv.packages.fitting_builds import FrameworkBuild
from cudaenv.packages.frameworks import registry
from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.frameworks.implied import Implied, PipIndexes, UnknownReleaseError
from cudaenv.packages.source_values import cuda_in
from cudaenv.projects import ranges
from cudaenv.projects.infer.project_cuda import Claim, ProjectCuda
from cudaenv.projects.lock.resolution import CondaEntry, PipEntry, Resolution
from cudaenv.projects.project import Project
from cudaenv.projects.ranges import PackageLines
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.versions import Version

_NAMES_GPU = re.compile(r"gpu|cuda")


def framework_of(name: str) -> Framework | None:
    """For pip's or conda's name of the framework itself, and not of a companion."""
    framework = registry.for_requirement(release_dates.listed_name(name))
    wheels = framework_wheels.of_framework(framework.id) if framework else ()
    return framework if wheels and not wheels[-1].companion(name) else None


def unjudged(project: Project) -> frozenset[str]:
    """A second framework is often left over in an export, or only reads data or writes logs."""
    imported = {use.top for use in project.code.imports if use.weight}
    lines = [(framework_of(line.name), line) for line in project.dependencies]
    listed = {framework.id for framework, _ in lines if framework}
    for_gpu = {f.id for f, line in lines if f and _NAMES_GPU.search(line.line.text)}
    known = {framework.id for framework in registry.FRAMEWORKS}
    used = known & imported or listed or known
    side = {f.id for f in registry.FRAMEWORKS if f.is_often_second} - for_gpu
    return frozenset(known - (used if used == known else used - side or used))


def of_lines(
    project: Project, needs: ProjectCuda, day: date | None, python: Version | None
) -> list[FrameworkBuild]:
    """Where the lines do not tell, the resolution will."""
    claims = {claim.line: claim for claim in needs.claims}
    found = []
    for package in ranges.packages(project, framework_of, day, python):
        framework, claim = framework_of(package.name), claims.get(package.lines[0])
        if framework:
            found.append(_of_package(framework, replace(package, day=day), claim, needs))
    return _one_of_each(filter(None, found))


def _one_of_each(builds: Iterable[FrameworkBuild]) -> list[FrameworkBuild]:
    """For each framework its last GPU build, or else its first CPU build."""
    found: dict[str, FrameworkBuild] = {}
    for build in builds:
        if build.framework not in found or build.cuda:
            found[build.framework] = build
    return list(found.values())


def _of_package(
    framework: Framework, package: PackageLines, claim: Claim | None, needs: ProjectCuda
) -> FrameworkBuild | None:
    if package.is_one_alternative:
        return None
    if claim and claim.unknown:
        return _off_the_record(framework, package)
    # A date before the first release moves to that release.
    dated = package.release_at(package.day or date.max) or next(
        reversed(package.dated_releases()), None
    )
    is_told = claim and not (package.by_conda and package.is_open)
    release = (
        (claim.release if claim and is_told else None) or (dated and dated.version) or package.pin
    )
    build = FrameworkBuild(framework.id, release, None, package.by_conda, name=package.name)
    if claim is None:  # conda's plain name may be either build
        return build if release and not package.by_conda else None
    stated = claim.cuda or (needs.cuda if package.by_conda else None)
    runtime = _exact_cuda(build, stated)
    return build._replace(cuda=runtime) if runtime else None


def _off_the_record(framework: Framework, package: PackageLines) -> FrameworkBuild | None:
    """A pin from before the catalog has no newer CUDA than the first release in it."""
    build = FrameworkBuild(framework.id, package.pin, None, package.by_conda, name=package.name)
    first = next((b for b in frameworks.builds(framework.id) if b.is_pypi_default), None)
    is_earlier = first and package.pin and package.pin.below(first.version)
    runtime = first.cuda if first and is_earlier else _exact_cuda(build, cuda_in(package.build))
    return build._replace(cuda=runtime) if runtime else None


def _exact_cuda(build: FrameworkBuild, stated: Version | None) -> Version | None:
    """For a name that gives only the major version, or none."""
    if build.release is None or (stated and len(stated.parts) > 1):
        return stated
    wheels = framework_wheels.of_release(build.framework, build.release)
    others = framework_wheels.of_others(build.framework) if build.by_conda else ()
    known = [w.cuda for w in others if w.release == build.release and not w.index_url]
    known += (wheel.cuda for wheel in wheels if build.by_conda or not wheel.index_url)
    series = frameworks.builds_in_series(build.framework, build.release)
    known += (b.cuda for b in series if b.cuda and (b.is_pypi_default or build.by_conda))
    if build.by_conda and not stated:  # conda takes the best that there is, so this errs that way
        return max(known, default=None)
    return next((cuda for cuda in known if not stated or cuda.startswith(stated)), stated)


def in_resolution(resolution: Resolution) -> list[FrameworkBuild]:
    """pip's package lies over conda's."""
    return _one_of_each((*_of_conda(resolution), *_of_pip(resolution)))


def cuda_to_bind(resolution: Resolution) -> Version | None:
    """That of a framework which has moved to a wheel with no libraries of its own."""
    moved = {entry.package for entry in resolution.moved}
    for build in (build for build in _of_pip(resolution) if build.name in moved):
        wheels = (
            framework_wheels.of_release(build.framework, build.release) if build.release else []
        )
        if any(wheel.cuda == build.cuda and not wheel.brings_cuda for wheel in wheels):
            return build.cuda
    return None


def _of_pip(resolution: Resolution) -> Iterator[FrameworkBuild]:
    names = {entry.name for entry in resolution.pip} | {entry.name for entry in resolution.conda}
    for entry in (entry for entry in resolution.pip if entry.version and not entry.commit):
        framework = framework_of(entry.name)
        if framework is None:
            continue
        build = FrameworkBuild(framework.id, Version.find(entry.version), None, name=entry.name)
        try:
            implied = framework.implied_by(_as_line(entry), PipIndexes())
        except UnknownReleaseError:
            implied = Implied()
        plugin = next(filter(framework.is_plugin, names), "")
        if implied is None and not plugin:
            yield build
        elif runtime := _cuda_of(build, entry, (implied and implied.cuda) or cuda_in(plugin)):
            cudnn = resolution.versions.get(f"nvidia-cudnn-cu{runtime.major}", "")
            yield build._replace(cuda=runtime, cudnn=Version.find(cudnn))


def _cuda_of(build: FrameworkBuild, entry: PipEntry, stated: Version | None) -> Version | None:
    others = framework_wheels.of_others(build.framework)
    asked = ((PipRequirement(w.requirement), w.cuda) for w in others if w.index_url)
    same = (
        cuda for line, cuda in asked if line.name == entry.name and entry.version in line.specifier
    )
    return next(same, None) or _exact_cuda(build, stated)


def _as_line(entry: PipEntry) -> PackageLines:
    bounds, flavour = f"=={entry.version}", entry.version.partition("+")[2]
    line = Line.in_no_file(entry.name + bounds)
    return PackageLines((Requirement(line, entry.name, bounds, flavour),))


def _of_conda(resolution: Resolution) -> Iterator[FrameworkBuild]:
    cudnn = Version.find(next((e.version for e in resolution.conda if e.name == "cudnn"), ""))
    for entry in resolution.conda:
        if framework := framework_of(entry.name):
            is_for_gpu = "cpu" not in entry.build and _NAMES_GPU.search(entry.name + entry.build)
            runtime = cuda_in(entry.build) or (
                _toolkit_in(resolution.conda) if is_for_gpu else None
            )
            if runtime or not is_for_gpu:
                release = Version.find(entry.version)
                yield FrameworkBuild(framework.id, release, runtime, True, cudnn, entry.name)


def _toolkit_in(entries: tuple[CondaEntry, ...]) -> Version | None:
    for entry in entries:
        facts, version = package_names.conda_name(entry.name), Version.find(entry.version)
        if facts and facts.role is CondaRole.TOOLKIT and version:
            return version.series
    return None
