"""The packages of a resolution that are built one by one, and what each build depends on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from cudaenv.catalog import release_dates
from cudaenv.environments.indexes import without_credentials
from cudaenv.installers import entries
from cudaenv.installers.request import Build, PackageRequest
from cudaenv.packages.frameworks import registry
from cudaenv.projects.lock.resolution import Built, PipEntry, Resolution
from cudaenv.projects.syntax import addresses
from cudaenv.sync import objections
from cudaenv.sync.state import BuildRecord
from cudaenv.system.digests import digest_of


@dataclass(frozen=True)
class PlannedBuild:
    build: Build
    entry: PipEntry | None  # None for what the lock does not list, such as a folder
    record: BuildRecord  # as it will be, but for the name, which the build tells

    @property
    def key(self) -> str:
        return str(self.build.folder or self.build.name)


def of(request: PackageRequest, wanted: Resolution) -> list[PlannedBuild]:
    """The request's come last, since they may need the others."""
    asked = [(build, _entry_for(build, request, wanted)) for build in request.builds]
    others = [entry for entry in wanted.pip if entry not in (entry for _, entry in asked)]
    frameworks = frameworks_in(wanted.versions)
    return [
        _planned(build, entry, frameworks)
        for build, entry in (*_not_asked_for(request, others), *asked)
        if objections.is_for(build.requirement, wanted.python)
    ]


def frameworks_in(versions: Mapping[str, str]) -> list[tuple[str, str]]:
    named = ((release_dates.listed_name(name), version) for name, version in versions.items())
    return sorted(pair for pair in named if registry.for_requirement(pair[0]))


def _entry_for(build: Build, request: PackageRequest, wanted: Resolution) -> PipEntry | None:
    for entry in wanted.pip if build.is_lockable else ():
        has_its_address = entry.address and request.line_of(entry) == build.requirement
        if entry.name == build.name or has_its_address:
            return entry
    return None


def _not_asked_for(
    request: PackageRequest, others: list[PipEntry]
) -> Iterator[tuple[Build, PipEntry | None]]:
    """Where a lock is followed, it shows what a repair has found out."""
    lines = {entry.name: request.line_of(entry) if entry.address else None for entry in others}
    for entry in (entry for entry in others if entry.built is Built.IN_ENVIRONMENT):
        yield Build(lines[entry.name] or entries.exactly(entry, request), entry.name), entry
    for line in request.pip:  # format 2 left out what has an address on this machine
        if line.address and line.name not in lines and line not in lines.values():
            yield Build(line, line.name or addresses.name_in(line.address)), None


def _planned(
    build: Build, entry: PipEntry | None, frameworks: list[tuple[str, str]]
) -> PlannedBuild:
    if entry and entry.built is Built.IN_ENVIRONMENT:
        build = replace(build, in_environment=True)
    version, commit = (entry.version, entry.commit) if entry else ("", "")
    # A new password makes no new source.
    line = _digest(without_credentials(build.requirement.address), build.requirement.is_editable)
    inputs = _digest(version, build.options, build.files, frameworks)
    return PlannedBuild(build, entry, BuildRecord(build.name, line, commit, inputs))


def _digest(*parts: object) -> str:
    return digest_of(parts)[:16]
