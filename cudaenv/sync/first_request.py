"""From a project's files and the options to the request that a sync begins with."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

from cudaenv.catalog import cuda, packages, release_dates
from cudaenv.installers.conda import CUDA_VARIABLE
from cudaenv.installers.gpu_request import GpuRequest
from cudaenv.installers.request import OLDEST_PYTHON_FOR_UV, Build, PackageRequest, missing_for_pip
from cudaenv.machine import host
from cudaenv.model import Kind
from cudaenv.projects import python_package, ranges
from cudaenv.projects.infer import project_python
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line, Requirement, added
from cudaenv.projects.source_packages import SourcePackage
from cudaenv.projects.syntax import addresses, pip_lines
from cudaenv.sync import pip_part
from cudaenv.sync.gpus import found_builds, judging, moving
from cudaenv.sync.plan import SyncPlan
from cudaenv.sync.repairs import dates
from cudaenv.system import files
from cudaenv.system.digests import digest_of
from cudaenv.versions import Version

# pip builds with the environment's setuptools. These releases removed what older projects use.
_SETUPTOOLS_BEFORE = {date(2024, 5, 21): "<70", date(2025, 4, 27): "<80"}
_BUILD_OPTION = re.compile(r"\s(--(?:(?:install|global)-option|config-settings)\b.*)")


def of(plan: SyncPlan, earlier: Resolution | None, is_new: bool) -> PackageRequest:
    """`earlier` is what the project had. `is_new`: nobody has worked in its environment yet."""
    request = _as_stated(plan.as_stated or plan, is_new)
    for move in plan.moves:
        request = moving.moved(request, move)
    commits = _commits(plan.project, pip_part.lines_of(plan.project)[0], earlier)
    kept = _still_fitting(earlier, request)
    return dates.lifted(replace(request, commits=commits, kept=kept), kept.upgraded if kept else ())


def gpu_request(plan: SyncPlan) -> GpuRequest:
    project, of_machine = plan.project, judging.request_of(plan.target)
    settings = {str(kind): line for kind, line in project.setting_lines.items()}
    python = project_python.given(project, None)
    pythons = [*project.python_limits, *(r for r in project.conda if r.name == "python")]
    if python and not plan.options.python:
        pythons.append(Requirement(project.choices["python"], "python", f"=={python.version}.*"))
    return replace(
        of_machine,
        may_port=plan.may_port,
        unjudged=found_builds.unjudged(project),
        unavailable=of_machine.unavailable | plan.declined,
        python_lines=tuple(pythons),
        cuda_lines=tuple(
            Requirement(settings[str(kind)], str(kind), text)
            for kind, text in project.settings.wanted.items()
            if kind is not Kind.MPI
        ),
        fixed_python=plan.python.version if plan.python and plan.options.python else None,
    )


def _as_stated(plan: SyncPlan, is_new: bool) -> PackageRequest:
    project, python, day = plan.project, plan.python, plan.date.day
    wanted, other_lines = pip_part.lines_of(project)
    builds = list(_builds(project, wanted))
    built = {build.requirement for build in builds}
    indexes = project.pip.all_indexes
    request = PackageRequest(
        requirements=tuple(requirement for requirement in wanted if requirement not in built),
        builds=tuple(builds),
        constraints=tuple(project.pip.constraints),
        overrides=tuple(_overrides(project, wanted)),
        other_lines=tuple(other_lines),
        hashes=project.lock.hashes if project.lock else {},
        channels=tuple(line.text for line in project.channels if line.text != "nodefaults"),
        uses_own_channels=bool(project.conda)
        and all(line.text != "nodefaults" for line in project.channels),
        conda_cuda=_cuda_for_conda(plan),
        wants_gpu_builds=bool(plan.cuda.claims or plan.cuda.cuda)
        and not (_is_cpu_only(project) or plan.target.is_for_cpu),
        gpu=gpu_request(plan),
        indexes=tuple(index for index in dict.fromkeys(indexes) if pip_part.is_usable(index.url)),
        python=python and python.version.series,
        pythons=tuple(_allowed_pythons(project)),
        may_change_python=is_new and python is not None and not plan.is_python_stated,
        is_python_preferred=bool(project.python_used or (python and python.inferred_from)),
        inferred={each.requirement.name: each.is_needed for each in project.inferred},
        day=day,
        is_day_given=plan.date.is_explicit,
        any_day=frozenset(
            r.name for r in (*wanted, *project.pip.constraints) if _is_chosen(r, project)
        ).union(
            r.name for r in project.inferred_limits if r.is_exact and not plan.date.is_explicit
        ),
    )
    request = replace(request, requirements=(*_conda_lines(plan, request), *request.requirements))
    request = request.limited([*dates.limits_at(project.conda, day), *_setuptools_limit(request)])
    return request.limited(project.inferred_limits)


def _is_chosen(pin: Requirement, project: Project) -> bool:
    """By another tool's lock, or as a build such as +cu113, whose index has wrong dates or none."""
    is_of_lock = project.lock is not None and pin.line.path == project.lock.path
    return pin.is_exact and (is_of_lock or bool(pin.build))


def _builds(project: Project, wanted: list[Requirement]) -> Iterator[Build]:
    known = {package.line: package for package in project.source_packages if package.is_listed}
    for requirement in wanted:
        address, options = requirement.address, _BUILD_OPTION.findall(requirement.line.text)
        name = requirement.name or addresses.name_in(address)
        plain = Build(requirement, name, in_environment=bool(options), options="".join(options))
        if requirement.line in known:
            yield _build_of(known[requirement.line], plain)
        elif (
            requirement.is_editable
            or options
            or not plain.is_lockable
            or (requirement.from_source and not requirement.with_dependencies)
        ):
            yield plain
    for own in (package for package in project.source_packages if not package.is_listed):
        address = own.text.removeprefix("-e ")
        requirement = Requirement(own.line, "", from_source=True, address=address, is_editable=True)
        # A user who has named another file may not need it.
        is_optional = project.is_file_named and can_do_without(project, own.compiles_cuda)
        yield _build_of(own, Build(requirement, own.name, is_listed=False, is_optional=is_optional))


def can_do_without(project: Project, compiles_cuda: bool) -> bool:
    """Whether the code can run from its folder, if the project's own package is not installed."""
    is_package_file = project.file and project.file.name in python_package.FILES
    return not compiles_cuda and not is_package_file


def _build_of(package: SourcePackage, plain: Build) -> Build:
    return replace(
        plain,
        name=package.name or plain.name,
        folder=package.folder,
        in_environment=plain.in_environment or package.needs_framework,
        compiles_cuda=package.compiles_cuda,
        tools=package.build_requires,
        files=_digest_of_package(package.folder) if package.folder else "",
    )


def _digest_of_package(folder: Path) -> str:
    texts = [files.text_of(folder / name) for name in python_package.FILES]
    return digest_of(texts)


def _overrides(project: Project, wanted: list[Requirement]) -> Iterator[Requirement]:
    texts = list(project.pip.override_lines)
    with_address = {requirement.name for requirement in wanted if requirement.address}
    if project.lock:
        texts += (
            f"{n} @ {url}" for n, url in project.lock.addresses.items() if n not in with_address
        )
    for text in texts:
        try:
            yield from filter(None, [pip_lines.requirement_in(Line.in_no_file(text))])
        except ValueError:
            yield added(text)  # uv will judge it


def _commits(
    project: Project, wanted: list[Requirement], earlier: Resolution | None
) -> dict[str, str]:
    """By the address that a line has, the commit that a lock has for it."""
    found = {}
    for entry in (entry for entry in (earlier.pip if earlier else ()) if entry.commit):
        # Format 2 has the commit in the address.
        is_in_address = not entry.version and addresses.revision_in(entry.address) == entry.commit
        found[addresses.at_revision(entry.address, "") if is_in_address else entry.address] = (
            entry.commit
        )
    for requirement in wanted if project.lock else ():
        locked = project.lock.addresses.get(requirement.name, "") if project.lock else ""
        if requirement.address and (commit := addresses.revision_in(locked)):
            found[places.label(requirement.address)] = commit
    return found


def _conda_lines(plan: SyncPlan, request: PackageRequest) -> list[Requirement]:
    lines, python = list(plan.project.conda), plan.python
    if python and python.spec not in (requirement.text for requirement in lines):
        if python.is_explicit:
            lines = [requirement for requirement in lines if requirement.name != "python"]
        version = python.version if python.is_explicit else python.version.series
        lines.append(added("python", f"={version}", python.reason, by_conda=True))
    if request.uses_pip:
        lines += missing_for_pip(lines)
    return lines


def _allowed_pythons(project: Project) -> Iterator[Version]:
    limits = [*project.python_limits, *(r for r in project.conda if r.name == "python")]
    for release in release_dates.pythons():
        fits = all(project_python.allows(limit, release.version) for limit in limits)
        if fits and release.version >= OLDEST_PYTHON_FOR_UV:
            yield release.version


def _setuptools_limit(request: PackageRequest) -> list[Requirement]:
    stated = [r for r in (*request.conda, *request.all_pip) if r.name == "setuptools"]
    bounds = [b for since, b in _SETUPTOOLS_BEFORE.items() if request.day and request.day < since]
    bounds = bounds[:1] if request.uses_pip and not stated else []
    return [added("setuptools", b, "later ones cannot build old packages", True) for b in bounds]


def _still_fitting(earlier: Resolution | None, request: PackageRequest) -> Resolution | None:
    if earlier is None or earlier.machine != os.uname().machine:
        return None
    if request.is_day_given and request.day != earlier.day:
        return None
    # What went with another series of a framework is no better than what the date gives.
    had = {build.framework: build.release for build in found_builds.in_resolution(earlier)}
    now = {move.wheel.framework: move.wheel.release.series for move in request.moves}
    if any((release := had.get(name)) and release.series != now[name] for name in now):
        return None
    if earlier.moved and not request.moves:
        return None
    if request.python and earlier.python and earlier.python.series != request.python:
        return dates.for_another_python(earlier)
    fitting = (e for e in earlier.conda if _all_allow(request.conda, e.name, e.version))
    return replace(earlier, conda=tuple(fitting))


def _all_allow(requirements: Iterable[Requirement], name: str, version: str) -> bool:
    """A line that names a build needs no help to keep it."""
    return all(ranges.allows(r, version) and not r.build for r in requirements if r.name == name)


def _is_cpu_only(project: Project) -> bool:
    return os.environ.get(CUDA_VARIABLE) == "" or any(r.name == "cpuonly" for r in project.conda)


def _cuda_for_conda(plan: SyncPlan) -> str | None:
    """With no driver to go by, conda refuses GPU builds, or takes CPU builds in silence."""
    has_gpu_builds = any(
        "cpu" not in r.build and ("cuda" in r.build or packages.has_gpu_builds(r.name))
        for r in plan.project.conda
    )
    if not has_gpu_builds or _is_cpu_only(plan.project):
        return None
    if CUDA_VARIABLE in os.environ or host.driver_version():
        return None
    wanted = plan.cuda.cuda
    releases = cuda.matching(wanted) if wanted else list(cuda.releases())
    return str(releases[-1].version.series if releases else wanted)
