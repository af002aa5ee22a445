"""The CUDA that a project's lines ask for, before anything is installed."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

from cudaenv.catalog import cuda, cudnn, frameworks, package_names, release_dates
from cudaenv.catalog.package_names import CondaName, CondaRole, Numbering, PipRole
from cudaenv.errors import CudaenvError
from cudaenv.model import Kind
from cudaenv.packages.frameworks import registry
from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.frameworks.implied import UnknownReleaseError
from cudaenv.packages.source_values import cuda_in, first_cuda_in
from cudaenv.projects import package_indexes, ranges
from cudaenv.projects.project import Project
from cudaenv.projects.ranges import PackageLines
from cudaenv.projects.requirement import Line, Unknown
from cudaenv.projects.syntax import matchspec
from cudaenv.projects.syntax.pip_lines import PipLines
from cudaenv.versions import Version

_log = logging.getLogger(__name__)

_GPU_BUILD = re.compile(r"(?<![a-z])(cuda|gpu)")
_FIRST_WITH_PATCH = 10  # before it, cudatoolkit is also numbered like 9.2
_NONE = Version(())


@dataclass(frozen=True)
class Claim:
    """What the lines for one package say."""

    line: Line
    cuda: Version | None = None
    cudnn: Version | None = None
    brings_libraries: bool = False  # so it needs no binding
    is_library: bool = False  # conda's CUDA or cuDNN itself, which can serve other packages
    more_lines: tuple[Line, ...] = ()  # other lines for the package, and its constraints
    unknown: str = ""  # why the lines do not tell the version
    framework: Framework | None = None
    release: Version | None = None  # of the framework
    index_url: str = ""  # the project's index that has this build; empty for the default one
    is_chosen_by_date: bool = False  # the lines leave the release open
    has_private_libraries: bool = False  # under names of their own, so they clash with no others
    is_image: bool = False  # the CUDA of a Dockerfile's base image


@dataclass(frozen=True)
class ProjectCuda:
    cuda: Version | None
    cudnn: Version | None
    self_contained: bool
    claims: list[Claim]
    needing_binding: list[Claim]
    unknown: list[Unknown]


class _BuildHints(NamedTuple):
    """What a project's channels, indexes and other lines say about the builds that it gets."""

    channel_cuda: Version | None
    pip: PipLines
    is_cpu_only: bool


def _build_hints(project: Project) -> _BuildHints:
    return _BuildHints(
        first_cuda_in(line.text for line in project.channels),
        project.pip,
        any(d.name == "cpuonly" for d in project.conda),
    )


def _pip_names() -> re.Pattern[str]:
    """The pip packages whose lines can ask for CUDA."""
    patterns = [framework.requirement_names for framework in registry.FRAMEWORKS]
    return re.compile("|".join([*patterns, *package_names.pip_patterns(PipRole.RUNTIME)]))


def _major(version: Version | None) -> Version | None:
    return version and version.first(1)


def _toolkit_version(package: PackageLines, facts: CondaName) -> Version | None:
    if package.pin or not package.bounds:
        return package.pin
    last = facts.last_cuda
    releases = [r for r in cuda.releases() if last is None or r.version.series <= last]
    if facts.numbering is Numbering.SERIES:
        known = {release.version.series for release in releases}
    elif facts.numbering is Numbering.NVCC:
        known = {release.nvcc or release.version for release in releases}
    else:
        known = {release.version for release in releases}
        known |= {version.series for version in known if version.major < _FIRST_WITH_PATCH}
    return package.newest_allowed(sorted(known, reverse=True))


def _cudnn_version(package: PackageLines) -> Version | None:
    if package.pin or not package.bounds:
        return package.pin and package.pin.first(3)
    return _major(
        package.newest_allowed(sorted((r.version for r in cudnn.releases()), reverse=True))
    )


def _conda_claim(package: PackageLines, hints: _BuildHints) -> Claim | None:
    line, build = package.lines[0], package.build
    facts = package_names.conda_name(package.name)
    role = facts.role if facts else None
    if facts and role is CondaRole.TOOLKIT:
        labels = map(matchspec.channel_of, package.texts)
        version = cuda_in(package.name) or _toolkit_version(package, facts)
        version = version or first_cuda_in(labels) or hints.channel_cuda
        return Claim(line, version and version.series, brings_libraries=True, is_library=True)
    built = cuda_in(build)
    if role is CondaRole.CUDNN:
        return Claim(line, built, _cudnn_version(package), brings_libraries=True, is_library=True)
    is_cpu = "cpu" in build or hints.is_cpu_only
    if built or _GPU_BUILD.search(build) or (role is CondaRole.GPU_BUILD and not is_cpu):
        stated = re.search(r"cudnn(\d[\d.]*)", build)
        return Claim(line, built, stated and Version.find(stated[1]), brings_libraries=True)
    return None


def _pip_claim(package: PackageLines, hints: _BuildHints) -> Claim | None:
    framework = registry.for_requirement(package.name)
    if framework is None:  # NVIDIA's wheel of the runtime
        return Claim(package.lines[0], cuda_in(package.name), brings_libraries=True)
    implied = framework.implied_by(package, package_indexes.hints(hints.pip, package.name))
    if implied is None:
        return None
    claim = Claim(package.lines[0], implied.cuda, implied.cudnn, implied.brings_cuda)
    return replace(
        claim, has_private_libraries=implied.has_private_libraries, index_url=implied.index_url
    )


def _with_release(claim: Claim, package: PackageLines) -> Claim:
    name = release_dates.listed_name(package.name)
    framework = registry.for_requirement(name)
    if framework is None or not re.fullmatch(framework.release_names, name):
        return claim
    release = None
    with suppress(UnknownReleaseError):
        release = package.newest_allowed(frameworks.releases(framework.id))
    is_chosen_by_date = release is not None and package.is_open
    return replace(claim, framework=framework, release=release, is_chosen_by_date=is_chosen_by_date)


def _brings_libraries(package: PackageLines) -> bool:
    """For a release that is not known."""
    if any(part.from_source for part in package.parts):
        return False
    if package.by_conda:
        return True
    framework = registry.for_requirement(package.name)
    return framework is not None and framework.brings_cuda(package)


def _claim(package: PackageLines, hints: _BuildHints) -> Claim | None:
    try:
        claim = _conda_claim(package, hints) if package.by_conda else _pip_claim(package, hints)
    except UnknownReleaseError as error:
        brings = _brings_libraries(package)
        claim = Claim(
            package.lines[0],
            brings_libraries=brings,
            is_library=package.by_conda,
            unknown=str(error),
        )
    return claim and _with_release(replace(claim, more_lines=package.lines[1:]), package)


def goes_with(one: Version | None, other: Version | None) -> bool:
    """Whether one toolkit can serve both."""
    if one is None or other is None:
        return True
    prefix = cuda.compatible_prefix(one)
    return other.startswith(prefix) or prefix.startswith(other)


def _distinct(claims: Iterable[Claim]) -> list[Claim]:
    """The first claim for each CUDA that can be told apart. There are few, however many lines."""
    found: dict[tuple[Version, bool], Claim] = {}
    for claim in claims:
        if claim.cuda:
            found.setdefault((cuda.compatible_prefix(claim.cuda), claim.brings_libraries), claim)
    return list(found.values())


def _with_supplied(claims: list[Claim]) -> list[Claim]:
    """A package brings its own libraries too where conda's lines supply them."""
    libraries = [claim for claim in claims if claim.is_library]
    toolkits = [claim.cuda for claim in _distinct(libraries)]
    cudnns = {_major(claim.cudnn) for claim in libraries if "cudnn" in claim.line.text}
    has_cuda = {
        version: any(goes_with(toolkit, version) for toolkit in toolkits)
        for version in {claim.cuda for claim in claims if not claim.brings_libraries}
    }

    def is_supplied(claim: Claim) -> bool:
        has_cudnn = claim.cudnn is None or None in cudnns or claim.cudnn in cudnns
        return has_cuda[claim.cuda] and has_cudnn

    return [
        replace(c, brings_libraries=True) if not c.brings_libraries and is_supplied(c) else c
        for c in claims
    ]


def _check_agreement(claims: list[Claim]) -> None:
    distinct = _distinct(
        c for c in claims if not c.has_private_libraries and not c.is_chosen_by_date
    )
    for one in (claim for claim in distinct if not claim.brings_libraries):
        for other in distinct:
            if not goes_with(one.cuda, other.cuda):
                first, second = sorted((one, other), key=distinct.index)
                raise CudaenvError(
                    f"two lines need different versions of CUDA, {first.cuda} and {second.cuda}",
                    f"{first.line}\n{second.line}\n"
                    "Give each an environment of its own, or name the CUDA in cudaenv.yml.",
                )


def _is_used(claim: Claim, project: Project) -> bool:
    """An export often has a second framework, which the code never imports."""
    tops = {use.top for use in project.code.imports}
    has_other = any(framework.id in tops for framework in registry.FRAMEWORKS)
    return claim.framework is None or claim.framework.id in tops or not has_other


def _line_by_line(package: PackageLines, hints: _BuildHints) -> list[Claim]:
    """Lines that allow no release together may each name a CUDA, which explains the fault."""
    parts = package.parts[: ranges.MOST_CONDITIONS]
    return [claim for part in parts if (claim := _claim(PackageLines((part,)), hints))]


def _with_image(claims: list[Claim], project: Project) -> list[Claim]:
    """An image's CUDA counts where the packages need one from outside, and do not contradict it."""
    image, outside = project.image, [claim for claim in claims if not claim.brings_libraries]
    if image is None or image.cuda is None or (claims and not outside):
        return claims
    if not all(goes_with(claim.cuda, image.cuda) for claim in outside):
        _log.debug("the packages need another CUDA than %s has", image.line)
        return claims
    return [*claims, Claim(image.line, image.cuda.series, image.cudnn, is_image=True)]


def _unknown_until_installed(project: Project) -> list[Unknown]:
    pattern = re.compile("|".join(package_names.pip_patterns(PipRole.NEEDS_FRAMEWORK)))
    reason = "it installs a GPU framework, whose version is known only after that"
    return [Unknown(d.line, reason) for d in project.pip.dependencies if pattern.fullmatch(d.name)]


def work_out(
    project: Project, day: date | None = None, python: Version | None = None
) -> ProjectCuda:
    """`day` decides the release where pip's lines give a range, and `python` their markers."""
    named = {kind: Version.parse(text) for kind, text in project.settings.wanted.items()}
    hints = _build_hints(project)
    claims, separate = [], []
    for package in ranges.packages(project, _pip_names().fullmatch, day, python):
        if claim := _claim(package, hints):
            claims.append(claim)
            if claim.unknown and claim.more_lines and not claim.brings_libraries:
                separate += _line_by_line(package, hints)
    if Kind.CUDA not in named:
        _check_agreement(_with_supplied([c for c in (*claims, *separate) if _is_used(c, project)]))
    claims = _with_supplied(_with_image(claims, project))
    unknown = [*project.pip.unknown, *(Unknown(c.line, c.unknown) for c in claims if c.unknown)]
    if not claims and not package_indexes.has_one_for_cpu(project.pip) and not hints.is_cpu_only:
        unknown += _unknown_until_installed(project)
    for claim in claims:
        _log.debug(
            "%s: CUDA %s, cuDNN %s, from %s",
            claim.line,
            claim.cuda or "unknown",
            claim.cudnn or "not stated",
            "the project's own packages" if claim.brings_libraries else "a binding",
        )
    outside = [claim for claim in claims if not claim.brings_libraries]
    ranked = sorted(
        claims, key=lambda c: (c.brings_libraries, not c.is_library, -len((c.cuda or _NONE).parts))
    )
    binds_libraries = any(named.values()) and not project.settings.build_only
    return ProjectCuda(
        named.get(Kind.CUDA, next((c.cuda for c in ranked if c.cuda), None)),
        named.get(Kind.CUDNN, next((c.cudnn for c in ranked if c.cudnn), None)),
        bool(claims) and not outside and not binds_libraries,
        ranked,
        outside,
        unknown,
    )
