"""The releases that a package may move to, and what else each move changes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion
from packaging.version import Version as PipVersion

from cudaenv.catalog import companions, framework_wheels
from cudaenv.catalog.framework_wheels import FrameworkWheel, name_in
from cudaenv.conflicts.index import ReleaseIndex
from cudaenv.conflicts.index_pages import Release
from cudaenv.conflicts.owners import Owners, Party
from cudaenv.packages import fitting_builds, stated_limits
from cudaenv.packages.fitting_builds import Platform
from cudaenv.packages.frameworks import registry
from cudaenv.packages.package import Package
from cudaenv.packages.site import Requirement


def release_of(party: Party) -> PipVersion | None:
    with suppress(InvalidVersion):
        return PipVersion(PipVersion(party.version).base_version)
    return None


@dataclass
class Choices:
    owners: Owners
    index: ReleaseIndex
    frameworks: Sequence[Package] = ()  # those that are installed
    platform: Platform = Platform()  # noqa: RUF009 (it is a tuple)
    bounds: Mapping[str, SpecifierSet] = field(default_factory=dict)  # by name: a project's own

    def is_pinned(self, name: str) -> bool:
        own = self.bounds.get(name, ())
        return any(each.operator in ("==", "===") and "*" not in each.version for each in own)

    def framework_of(self, name: str) -> Package | None:
        """The installed framework that this package is a part of, or is built together with."""
        for package in self.frameworks:
            framework = registry.framework_of(package)
            wheels = framework_wheels.of_framework(package.framework)
            is_part = framework and framework.has_part(name)
            if is_part or any(wheel.companion(name) for wheel in wheels):
                return package
        return None

    def installed_release(self, party: Party) -> Release | None:
        """None too if the index has another project under this name."""
        own = party.distribution
        # conda's packages have this file too, from the folder in which they were built.
        if own is None or (own.installer != "conda" and (own.info / "direct_url.json").exists()):
            return None
        version = release_of(party)
        return next((r for r in self.index.releases(party.name) if r.version == version), None)

    def releases(self, party: Party) -> list[Release]:
        """Those that it may move to, oldest first. A GPU build moves only to one that fits."""
        framework = self.framework_of(party.name)
        if framework and not framework.cpu_only:
            listed = {release.version: release for release in self.index.releases(party.name)}
            found = [listed.get(v, Release(v)) for v in sorted(self.gpu_builds(party.name))]
        elif party.is_known and (not party.version or self.installed_release(party)):
            found = [r for r in self.index.releases(party.name) if r.can_be_installed]
        else:
            found = []
        allowed = self.bounds.get(party.name, SpecifierSet())
        return [r for r in found if r.version != release_of(party) and r.version in allowed]

    def gpu_builds(self, name: str) -> dict[PipVersion, FrameworkWheel]:
        """The builds of its framework that fit this machine, by this package's version in each."""
        framework = self.framework_of(name)
        found = {}
        for wheel in framework_wheels.of_framework(framework.framework) if framework else ():
            own = wheel.companion(name) or (f"=={wheel.release}" if registry.is_part(name) else "")
            if own and fitting_builds.fits(wheel, self.platform):
                found[PipVersion(own.partition("==")[2].partition("+")[0])] = wheel
        return found

    def unmet(self, requirements: Sequence[Requirement]) -> list[str]:
        """The installed packages that a release with these requirements does not accept."""
        versions, python = self.owners.versions, self.owners.python.version
        broken = stated_limits.broken(requirements, versions, python, self._of_frameworks)
        return [b.dependency for b in broken if not b.extra or b.dependency in self._of_frameworks]

    def objecting(self, new: Mapping[str, str]) -> Iterator[str]:
        """The installed packages that accept today's versions of these, and not the new ones."""
        old, python = self.owners.versions, self.owners.python.version
        for name, each in self.owners.by_name.items():
            about = [r for r in each.requirements if r.name in new and name not in new]
            before, after = (
                {b.dependency for b in stated_limits.broken(about, versions, python) if not b.extra}
                for versions in (old, {**old, **new})
            )
            if after - before:
                yield name

    def belongs_to_framework(self, name: str, version: PipVersion) -> bool:
        """False for a companion's release that is for another release of the framework."""
        found = companions.mismatches({**self.owners.versions, name: str(version)})
        return not any(mismatch.companion.name == name for mismatch in found)

    @cached_property
    def _of_frameworks(self) -> set[str]:
        return set(filter(self.framework_of, self.owners.versions))

    def pins_of_frameworks(self, moving: Sequence[str]) -> list[str]:
        """With these beside a requirement, an installer leaves the frameworks as they are."""
        changing = list(map(self.framework_of, map(name_in, moving)))
        return [
            f"{name}=={version}"
            for name, version in self.owners.versions.items()
            if registry.is_part(name) and self.framework_of(name) not in (None, *changing)
        ]
