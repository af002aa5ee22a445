"""From a request to a resolution. Nothing here looks at the project's environment or changes it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date

from cudaenv.catalog import gpus
from cudaenv.conflicts.index_pages import Release
from cudaenv.environments.indexes import Index
from cudaenv.installers import conda, conda_python, pylock, uv
from cudaenv.installers.base import Solution
from cudaenv.installers.conda_records import InChannel
from cudaenv.installers.failure import Failure, NotAsAskedError
from cudaenv.installers.pip import Pip
from cudaenv.installers.pip_tools import PipTools
from cudaenv.installers.request import PackageRequest
from cudaenv.installers.uv import Uv
from cudaenv.packages.site import requirements_in
from cudaenv.projects.lock import format_3, places
from cudaenv.projects.lock.resolution import Built, CondaEntry, InferredEntry, PipEntry, Resolution
from cudaenv.projects.requirement import Requirement
from cudaenv.sync import objections, toolbox
from cudaenv.sync.gpus import found_builds
from cudaenv.sync.gpus import objections as gpu_objections
from cudaenv.sync.plan import SyncPlan
from cudaenv.sync.toolbox import Toolbox
from cudaenv.system.http.errors import DownloadError
from cudaenv.versions import Version


def heading(plan: SyncPlan, day: date | None, is_for_venv: bool = False) -> Resolution:
    """What a resolution was made for, with no packages yet."""
    inputs = format_3.inputs_of(plan.project, is_for_venv)
    return Resolution(
        day, None, os.uname().machine, inputs, options=plan.options, inferred=plan.inferred
    )


@dataclass
class Resolver:
    """An installer is asked again only for a request that has changed for it."""

    plan: SyncPlan
    box: Toolbox
    _conda: dict[tuple[str, ...], tuple[CondaEntry, ...]] = field(default_factory=dict)
    _pip: list[tuple[object, Solution]] = field(default_factory=list)
    _has_told_of_cuda: bool = False

    def resolve(self, request: PackageRequest) -> Resolution:
        entries = self._solve_conda(request)
        python = next((Version.find(e.version) for e in entries if e.name == "python"), None)
        resolution = replace(heading(self.plan, request.day), python=python, conda=entries)
        resolution = replace(resolution, inferred=(*resolution.inferred, *self._repairs(request)))
        _object(request, objections.to_conda(request, resolution))
        _object(request, gpu_objections.to_builds(request, resolution))
        if python is None or not request.uses_pip:
            return _with_reasons(resolution, request)
        tools = self.box.in_bare_python(request, resolution)
        request = replace(request, python=python.series)
        _object(
            request, objections.before_pip(request, resolution, toolbox.why_not_uv(tools, python))
        )
        of_conda = conda_python.given(entries, request)
        _object(request, gpu_objections.before_pip(request, of_conda))
        given = {name: package.version for name, package in of_conda.items()}
        try:
            solution = self._solve_pip(tools, request, given)
        except NotAsAskedError as error:
            failure = replace(error.failures[0], python=python.series, of_conda=of_conda)
            raise NotAsAskedError(failure) from None
        found = {entry.name: _as_kept(entry, request) for entry in solution.entries}
        resolution = replace(resolution, pip=tuple(found[name] for name in sorted(found)))
        _object(request, gpu_objections.to_builds(request, resolution))
        _object(request, objections.to_pip(request, resolution, solution.undated))
        return _with_reasons(resolution, request)

    def _repairs(self, request: PackageRequest) -> Iterator[InferredEntry]:
        for each in request.for_imports:
            is_left_out = each.name in request.left_out
            if is_left_out or each in request.requirements or each in request.limits:
                place = each.line.place_from(self.plan.project.folder)
                bounds = "none" if is_left_out else each.bounds
                yield InferredEntry(each.name, bounds, place, each.line.written)

    def _solve_conda(self, request: PackageRequest) -> tuple[CondaEntry, ...]:
        specs = tuple(conda.specs_of(request))
        if request.conda and specs not in self._conda:
            if request.conda_cuda and not self._has_told_of_cuda:
                self._has_told_of_cuda = True
                self.box.console.report(_about_cuda(request.conda_cuda, self.plan))
            self._conda[specs] = self.box.conda.solve(request)
        return self._conda.get(specs, ())

    def _solve_pip(
        self, tools: PipTools, request: PackageRequest, given: Mapping[str, str]
    ) -> Solution:
        question = (replace(request, settled=frozenset(), installs_with_pip=False), given)
        if known := [answer for asked, answer in self._pip if asked == question]:
            return known[0]
        apart = [b for b in request.builds if b.is_lockable and not b.is_solved_with_the_rest]
        named = [replace(build.requirement, name=build.name) for build in apart]
        with self.box.console.working("Choosing the pip packages"):
            solution = (Pip if request.why_not_uv else Uv)(tools).solve(request, given)
            alone = Uv(tools).solve_alone(request.requiring(*named), named)
        late = {build.name for build in apart if build.in_environment}
        alone = [replace(e, built=Built.IN_ENVIRONMENT) if e.name in late else e for e in alone]
        solution = solution._replace(entries=(*solution.entries, *alone))
        self._pip.append((question, solution))
        return solution


@dataclass(frozen=True)
class IndexLookUp:
    """What repairs may ask. See `repairs.base.LookUp`."""

    box: Toolbox
    request: PackageRequest

    def indexes(self) -> Sequence[Index]:
        return self._uv.tools.with_users(self.request.indexes)

    def exists(self, text: str, python: Version, as_wheel: bool) -> bool:
        only_wheels = ["--only-binary=:all:"] if as_wheel else []
        return self._uv.look_up(self.request, text, python, *only_wheels) is not None

    def first_day(self, text: str, python: Version) -> date | None:
        found = self._uv.look_up(self.request, text, python, "--resolution=lowest-direct")
        return pylock.first_upload(found) if found else None

    def release_at(self, name: str, day: date, python: Version) -> str:
        public = replace(self.request, indexes=(), build_indexes=())
        found = self._uv.look_up(public, name, python, f"--exclude-newer={uv.end_of(day)}")
        return found.version.public if found and found.version else ""

    def releases(self, name: str) -> Sequence[Release]:
        return self.releases_of([name])[name]

    def releases_of(self, names: Iterable[str]) -> Mapping[str, Sequence[Release]]:
        with self.box.index(self.request) as index:
            return {name: [r for r in index.releases(name) if r.url] for name in names}

    def preview(
        self, request: PackageRequest, lines: Sequence[Requirement], floors: Mapping[str, str]
    ) -> Mapping[str, str] | Failure:
        request = replace(request, day=request.framework_day, python_day=None)
        try:
            return self._uv.preview(request, lines, floors)
        except NotAsAskedError as error:
            if error.failures[0].undated and request.day:
                return self.preview(replace(request, day=None), lines, floors)
            return error.failures[0]

    def requirements(self, release: Release) -> Sequence[str]:
        with self.box.index(self.request) as index, suppress(DownloadError):
            return [each.text for each in requirements_in(index.files(release).metadata)]
        return []

    def in_conda(self, name: str) -> Sequence[InChannel]:
        return self.box.conda.search(self.request, name)

    @property
    def _uv(self) -> Uv:
        return Uv(self.box.last_used(self.request))


def _object(request: PackageRequest, failures: Iterable[Failure]) -> None:
    if new := [failure for failure in failures if failure.key not in request.settled]:
        raise NotAsAskedError(*new)


def _with_reasons(resolution: Resolution, request: PackageRequest) -> Resolution:
    """What was moved or upgraded, with the releases that were really taken."""
    versions, cards = resolution.versions, request.gpu.cards.items()
    versions.pop("python", None)
    taken = (entry._replace(new=versions.get(entry.package, entry.new)) for entry in request.moved)
    moved = tuple(e for e in taken if e.old != e.new or found_builds.framework_of(e.package))
    # The driver's name for a card may be one that --gpu does not know.
    names = (name if gpus.capability_of(name) == key else str(key) for key, name in cards)
    return replace(
        resolution,
        moved=moved,
        gpus=tuple(names) if moved else (),
        upgraded=_upgraded(resolution, request),
    )


def _upgraded(resolution: Resolution, request: PackageRequest) -> tuple[str, ...]:
    """Not those that were set free and have stayed."""
    had, earlier = (request.kept.versions, request.kept.upgraded) if request.kept else ({}, ())
    free = ((name, new) for name, new in resolution.versions.items() if name in request.upgraded)
    return tuple(sorted(name for name, new in free if name in earlier or had.get(name) != new))


def _as_kept(entry: PipEntry, request: PackageRequest) -> PipEntry:
    """A release keeps its locked files, so that a file that was swapped since is refused."""
    old = next(
        (e for e in (request.kept.pip if request.kept else ()) if e.name == entry.name), None
    )
    is_said_how = any("binary" in line for line in request.other_lines)
    has_hashes = request.stated_hashes(entry.name) or (entry.name, entry.version) in request.hashes
    if old is None or not old.sha256 or is_said_how or has_hashes:
        return entry
    if entry.address.startswith(places.LOCAL) or entry.built is Built.IN_ENVIRONMENT:
        return entry
    if entry.built is Built.ALREADY and old.built is not Built.ALREADY:
        return entry
    kept = replace(entry, sha256=old.sha256, built=old.built)
    return kept if kept == old else entry


def _about_cuda(version: str, plan: SyncPlan) -> str:
    why = "as the project asks" if plan.cuda.cuda else "the newest, since the project names none"
    return (
        f"This machine has no NVIDIA driver, so conda is told to solve for CUDA {version}, {why}.\n"
        f"For another version, set {conda.CUDA_VARIABLE}. For CPU builds, set it to an empty value."
    )
