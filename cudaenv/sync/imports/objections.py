"""From the imports that fail to the failures that the loop of a sync can repair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cudaenv.catalog import conda_substitutes, system_libraries
from cudaenv.conflicts import conflict as conflicts
from cudaenv.conflicts.choices import release_of
from cudaenv.conflicts.conflict import Conflict, Want
from cudaenv.conflicts.owners import PYTHON
from cudaenv.conflicts.remedy import Basis, Move, Remedy
from cudaenv.installers import conda_python
from cudaenv.installers.failure import Failure, Stage, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.packages.frameworks import registry
from cudaenv.projects.code.project_code import Weight
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Requirement, added
from cudaenv.sync.imports.causes import Causes, library_in
from cudaenv.sync.imports.faults import Fault


@dataclass(frozen=True)
class Objections:
    project: Project
    request: PackageRequest
    resolution: Resolution
    causes: Causes

    def to(self, faults: Sequence[Fault]) -> list[Failure]:
        """The next thing to try for each fault, and one for each package. Errors come first."""
        errors = [fault for fault in faults if fault.is_error]
        found: dict[tuple[str, ...], Failure] = {}
        for fault in errors or faults:
            untried = (f for f in self._cures(fault) if f.key not in self.request.settled)
            if failure := next(untried, None):
                found.setdefault(failure.packages, failure)
        return list(found.values())

    def _cures(self, fault: Fault) -> Iterator[Failure]:
        """Those that change least come first."""
        if library := library_in(fault):
            yield from self._for_library(library, fault)
        if "No module named" not in fault.cause and (
            package := system_libraries.package_with_program(fault.cause)
        ):
            yield from self._adding(fault, added(package, by_conda=True))
        conflict = self.causes.conflict(fault)
        if conflict is None or conflict.want is Want.UNSAID:
            yield from self._in_the_way(fault)
        if conflict:
            yield from self._for_conflict(conflict, fault)

    def _failure(self, trouble: Trouble, fault: Fault, *wanted: Requirement) -> Failure:
        line, python = fault.use.line, self.resolution.python
        lines = (
            replace(r, line=replace(line, text=r.text, written=line.text), reason=fault.cause)
            for r in wanted
        )
        return Failure(
            Stage.IMPORT,
            trouble,
            f"{line.shown_from(self.project.folder)} fails with {fault.cause}",
            tuple(each.name for each in wanted[:1]),
            wanted=tuple(lines),
            python=python and python.series,
        )

    def _adding(self, fault: Fault, *wanted: Requirement) -> Iterator[Failure]:
        if self.project.infers and (wanted[0].by_conda or not self.project.pip.hashed):
            yield self._failure(Trouble.LACKS_PACKAGE, fault, *wanted)

    def _for_library(self, library: str, fault: Fault) -> Iterator[Failure]:
        package = system_libraries.package_with(library)
        if package and package.conda:
            name, sign, version = package.conda.partition("=")
            yield from self._adding(fault, added(name, sign + version, by_conda=True))
        own = self.causes.owners.of_module(fault.use.name).name
        if conda_substitutes.of_package(own).builds_on:  # conda's build brings the library along
            yield from self._adding(fault, added(own, by_conda=True))
        # Later wheels often bring their libraries along.
        raiser = self.causes.raiser(fault)
        if raiser and not self.causes.choices.framework_of(raiser.name):
            self.causes.choices.index.begin()
            releases, installed = self.causes.choices.releases(raiser), release_of(raiser)
            later = [r for r in releases if installed and r.version > installed and r.is_compiled]
            for release in dict.fromkeys((*later[:1], *later[-1:])):
                yield self._moving(fault, Remedy(Move(raiser, Basis.DATES, release)))

    def _in_the_way(self, fault: Fault) -> Iterator[Failure]:
        sure = (use for use in self.project.code.imports if use.weight >= Weight.SIDE)
        kept = {self.causes.owners.of_module(use.name).name for use in sure}
        for party in self.causes.imported_on_trial(fault):
            is_ours = any(entry.name == party.name for entry in self.resolution.pip)
            is_asked = party.name in kept or self.request.stated(party.name)
            if is_ours and not is_asked and not registry.is_part(party.name):
                yield self._failure(Trouble.IN_THE_WAY, fault, added(party.name))

    def _for_conflict(self, conflict: Conflict, fault: Fault) -> Iterator[Failure]:
        target, removed = conflict.target, conflict.removed
        may_cost = fault.is_error
        if conflict.want is Want.PACKAGE:
            is_new = (
                target.is_known and not target.version and target.name not in self.request.inferred
            )
            if (
                is_new
                and (may_cost or conflict.importer.name)
                and not self.request.stated(target.name)
            ):
                yield from self._adding(fault, added(target.name))
            return
        if removed and removed.brought_back_by:
            yield from self._adding(fault, added(removed.brought_back_by))
        if removed and not target.version and target.is_known:
            yield from self._adding(fault, added(target.name, removed.bounds))
            return
        remedy = self.causes.remedy(conflict)
        if remedy and (may_cost or not (remedy.moves_framework or remedy.packages[1:])):
            yield self._moving(fault, remedy, is_floor=may_cost and not conflict.importer.name)
        if may_cost and self.request.may_change_python:
            yield from self._with_another_python(conflict, fault)

    def _with_another_python(self, conflict: Conflict, fault: Fault) -> Iterator[Failure]:
        python, removed = self.resolution.python, conflict.removed
        if conflict.target.name == PYTHON and python:
            sign = ">" if fault.raised and conflicts.needs_later_python(fault.raised) else "<"
            bounds = removed.bounds if removed else f"{sign}{python.series}{'.99' * (sign == '>')}"
            yield self._failure(Trouble.OTHER_PYTHON, fault, added(PYTHON, bounds))
        elif not self.causes.remedy(conflict) and (
            remedy := self.causes.remedy_with_another_python(conflict)
        ):
            failure = self._moving(fault, remedy, is_floor=not conflict.importer.name)
            yield replace(failure, trouble=Trouble.OTHER_PYTHON)

    def _moving(self, fault: Fault, remedy: Remedy, is_floor: bool = False) -> Failure:
        """With `is_floor`, the project's code is no older than the release that it needs."""
        limits = map(self._limit, (remedy.move, *remedy.followers))
        day = remedy.move.release.day if remedy.move.release and is_floor else None
        return replace(self._failure(Trouble.OTHER_RELEASE, fault, *limits), day=day)

    def _limit(self, move: Move) -> Requirement:
        of_conda = conda_python.given(self.resolution.conda, self.request).get(move.party.name)
        bounds, installed = move.bounds, release_of(move.party)
        if move.release:
            is_back = installed is not None and move.release.version < installed
            bounds = f"{'<=' if is_back else '>=' if of_conda else '=='}{move.release.version}"
        return added(
            of_conda.package if of_conda else move.party.name, bounds, by_conda=bool(of_conda)
        )
