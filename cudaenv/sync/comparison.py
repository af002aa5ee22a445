"""Compares an environment with a resolution. It reads and changes nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from cudaenv.installers import conda_python
from cudaenv.installers.installed import Installed, PipPackage
from cudaenv.installers.request import FromConda, PackageRequest
from cudaenv.projects import ranges
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import CondaEntry, PipEntry, Resolution
from cudaenv.projects.syntax import addresses
from cudaenv.sync import objections, planned_builds
from cudaenv.sync.changes import Change, Changes, Why
from cudaenv.sync.planned_builds import PlannedBuild
from cudaenv.sync.state import Applied


@dataclass(frozen=True)
class Comparison:
    request: PackageRequest
    wanted: Resolution
    installed: Installed
    applied: Applied
    is_exact: bool = False  # nothing of the user's own takes the place of a locked package
    adopts: bool = False  # no sync has recorded these packages, so their versions must do

    def changes(self) -> Changes:
        found = Changes()
        for conda_entry in self.wanted.conda:
            self._compare_conda(conda_entry, found)
        built = {planned.entry for planned in self.builds}
        for entry in (entry for entry in self.wanted.pip if entry not in built):
            self._compare_pip(entry, found)
        for planned in self.builds:
            self._compare_build(planned, found)
        needed = {entry.name for entry in self.wanted.pip} | set(map(self.name_of, self.builds))
        self._find_displaced(needed, found)
        found.unneeded += self._unneeded(needed | {change.name for change in found.displaced})
        return found

    def as_applied(self) -> Applied:
        """For when no change is left."""
        wanted, there = self.wanted, self.installed
        builds = {p.key: replace(p.record, name=self.name_of(p)) for p in self.builds}
        names = {*(entry.name for entry in wanted.pip), *(build.name for build in builds.values())}
        ours = names.difference(self.changes().kept)
        return Applied(
            {entry.name: entry for entry in wanted.conda},
            {entry.name: entry for entry in wanted.pip},
            builds,
            {name: package.stamp for name, package in there.pip.items() if name in ours},
            self.applied.own_conda.intersection(entry.name for entry in wanted.conda),
            self.applied.own_pip.intersection(ours),
            there.infos,
            wanted,
        )

    @property
    def changes_python(self) -> bool:
        old, new = self.installed.python, self.wanted.python
        return bool(old and new and old.series != new.series)

    @property
    def _pip(self) -> Mapping[str, PipPackage]:
        return {} if self.changes_python else self.installed.pip

    @cached_property
    def builds(self) -> list[PlannedBuild]:
        return planned_builds.of(self.request, self.wanted)

    def is_ours(self, package: PipPackage) -> bool:
        return self.applied.stamps.get(package.name) == package.stamp

    def _compare_conda(self, entry: CondaEntry, found: Changes) -> None:
        there, earlier = self.installed.conda.get(entry.name), self.applied.conda.get(entry.name)
        old = there.release if there else None
        if there is None:
            why = Why.MISSING if earlier else Why.NEEDED
        elif old != entry.release:
            is_by_hand = earlier is not None and earlier.release != old
            why = Why.CHANGED_BY_HAND if is_by_hand else Why.OTHER_RELEASE
            if is_by_hand and earlier == entry and self._may_keep_conda(entry.name, there.version):
                found.kept_of_conda[entry.name] = f"{there} (the lock has {entry.version})"
                return
        elif earlier and earlier.release == old and len({earlier.sha256, entry.sha256} - {""}) > 1:
            why = Why.OTHER_RELEASE
            found.conda_again.add(entry.name)
        else:
            return
        found.conda.append(Change(entry.name, old, entry.release, why, by_conda=True))

    def _may_keep_conda(self, name: str, version: str) -> bool:
        """Where conda has changed it for a package of the user's own, and the lines allow that."""
        there = self.installed
        by_hand = [CondaEntry(*there.conda[n], depends=tuple(d)) for n, d in there.depends.items()]
        users = set(there.conda) - set(self.applied.conda)
        if self.is_exact or name not in conda_python.with_dependencies(users, by_hand):
            return False
        lines = [line for line in self.request.conda if line.name == name]
        pip_names = (n for n, package in there.of_conda.items() if package.package == name)
        lines += (line for pip_name in pip_names for line in self.request.stated(pip_name))
        return all(ranges.allows(line, version) and not line.build for line in lines)

    def _compare_with_condas(self, entry: PipEntry, there: FromConda, found: Changes) -> None:
        """pip's package in its place would have the same files. In one version, it has its name."""
        is_users = all(wanted.name != there.package for wanted in self.wanted.conda)
        fits = all(
            objections.allows(line, there.version) for line in self.request.stated(entry.name)
        )
        if there.version != entry.version and not (is_users and fits and not self.is_exact):
            found.pip.append(Change(entry.name, there.version, entry.version, Why.OTHER_RELEASE))
        elif is_users:
            found.kept[entry.name] = f"{entry.name} {there.version} from conda's {there.package}"

    def _condas(self, name: str) -> FromConda | None:
        """The copy that a conda package has, if that is whole and will stay."""
        found = self.installed.of_conda.get(name)
        if found is None or self.changes_python or name in self.installed.removed_by_pip:
            return None
        is_wanted = any(entry.name == found.package for entry in self.wanted.conda)
        return found if is_wanted or found.package not in self.applied.own_conda else None

    def _compare_pip(self, entry: PipEntry, found: Changes) -> None:
        there, earlier = self._pip.get(entry.name), self.applied.pip.get(entry.name)
        if there is None and (of_conda := self._condas(entry.name)):
            self._compare_with_condas(entry, of_conda, found)
            return
        if there is None:
            why = Why.MISSING if earlier and not self.changes_python else Why.NEEDED
            found.pip.append(Change(entry.name, None, entry.version, why))
            return
        if self.is_ours(there):
            if earlier and earlier.sha256 and entry.sha256:
                is_same = not set(earlier.sha256).isdisjoint(entry.sha256)
            else:
                is_same = self._looks_like(there, entry) or earlier == entry
            why = Why.OTHER_RELEASE
        else:
            is_same = self.adopts and self._looks_like(there, entry)
            is_same = is_same or self._keep_users(there, entry, found)
            why = Why.CHANGED_BY_HAND if earlier else Why.OTHER_RELEASE
        if not is_same:
            found.pip.append(Change(entry.name, there.version, entry.version, why))

    def _looks_like(self, there: PipPackage, entry: PipEntry) -> bool:
        """An installed package does not say which index it came from."""
        if entry.version not in ("", there.version):
            return False
        if entry.address and not there.url:
            return not entry.version  # an old pip does not record it, nor format 2 the version
        if entry.commit:
            return there.commit == entry.commit
        if entry.address:
            return addresses.name_in(there.url) == addresses.name_in(
                entry.address.removeprefix(places.LOCAL)
            )
        own = (i for i in self.request.indexes if i.is_exclusive and i.serves(entry.name))
        return not there.url and entry.index not in map(places.label_of_index, own)

    def _keep_users(self, there: PipPackage, entry: PipEntry | None, found: Changes) -> bool:
        """A checkout or a file of the user's own cannot be had again from an index."""
        is_file = there.url.startswith("file:") and not (entry and entry.address)
        lines = self.request.stated(there.name)
        fits = all(objections.allows(line, there.version) and not line.hashes for line in lines)
        if self.is_exact or not (there.is_editable or (is_file and fits)):
            return False
        found.kept[there.name] = f"{there.name} {there.version} from {there.folder or there.url}"
        return True

    def name_of(self, planned: PlannedBuild) -> str:
        """Only a build tells it for sure."""
        folder, earlier = planned.build.folder, self.applied.builds.get(planned.key)
        address = planned.build.requirement.address
        from_there = (p.name for p in self._pip.values() if p.is_from(folder or address))
        return next(from_there, (earlier or planned.entry or planned.build).name)

    def _compare_build(self, planned: PlannedBuild, found: Changes) -> None:
        name, entry = self.name_of(planned), planned.entry
        there, was_built = self._pip.get(name), planned.key in self.applied.builds
        if self._is_built(planned, there):
            return
        if there and not self._is_of(planned, there) and self._keep_users(there, entry, found):
            return
        why = Why.OTHER_RELEASE if there else Why.MISSING if was_built else Why.NEEDED
        old, new = there.version if there else None, entry.version if entry else ""
        found.builds.append((planned, Change(name or planned.build.name, old, new, why)))

    def _is_built(self, planned: PlannedBuild, there: PipPackage | None) -> bool:
        earlier = self.applied.builds.get(planned.key)
        if earlier is not None:
            is_there = not earlier.name or (there is not None and self._is_of(planned, there))
            return is_there and replace(planned.record, name=earlier.name) == earlier
        if there is None or not self.adopts or self._changes_framework:
            return False
        entry = planned.entry or PipEntry(there.name, "")
        return (
            self._is_of(planned, there)
            or self._looks_like(there, entry)
            or self._is_unlocked(planned, there)
        )

    def _is_unlocked(self, planned: PlannedBuild, there: PipPackage) -> bool:
        """Format 2 has no commit for a repository on this machine, so any will do."""
        return planned.entry is None and there.is_from(planned.build.requirement.address)

    def _is_of(self, planned: PlannedBuild, there: PipPackage) -> bool:
        """The user may have built it again from the same folder."""
        build = planned.build
        if build.folder and there.is_from(build.folder):
            return True
        return self.is_ours(there) or (build.is_checkout and there.is_editable)

    @property
    def _changes_framework(self) -> bool:
        installed = {name: package.version for name, package in self.installed.conda.items()}
        installed |= {name: package.version for name, package in self._pip.items()}
        wanted = planned_builds.frameworks_in(self.wanted.versions)
        return not set(wanted) <= set(planned_builds.frameworks_in(installed))

    def _find_displaced(self, needed: set[str], found: Changes) -> None:
        """pip's packages that lie over conda's, and conda's that pip has removed."""
        coming = {change.name for change in found.conda}
        wanted = {entry.name for entry in self.wanted.conda}
        guessed = conda_python.by_pip_name(self.wanted.conda)
        owners = {name: entry.name for name, entry in guessed.items() if entry.name in coming}
        owners |= {n: p.package for n, p in self.installed.of_conda.items() if p.package in wanted}
        for name in sorted(set(owners) - needed):
            there = self._pip.get(name)
            if there and not self.is_ours(there) and self._keep_users(there, None, found):
                continue
            if there:
                found.displaced.append(Change(name, there.version, None, Why.OF_CONDA))
            if (there or name in self.installed.removed_by_pip) and owners[name] not in coming:
                found.conda_again.add(owners[name])

    def _unneeded(self, needed: set[str]) -> Iterator[Change]:
        """Of those that `sync` has installed, and nobody has changed since."""
        for name in sorted(self.applied.own_conda - {entry.name for entry in self.wanted.conda}):
            there, earlier = self.installed.conda.get(name), self.applied.conda.get(name)
            if there and (earlier is None or str(earlier) == str(there)):
                yield Change(name, there.release, None, Why.NOT_NEEDED, True)
        for name in sorted(self.applied.own_pip - needed):
            package = self._pip.get(name)
            if package and (self.is_ours(package) or name not in self.applied.stamps):
                yield Change(name, package.version, None, Why.NOT_NEEDED)
