"""Why an import fails, and which release would mend it within the project's lines."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from cudaenv.catalog import conda_substitutes
from cudaenv.conflicts import conflict as conflicts
from cudaenv.conflicts import remedy, uses
from cudaenv.conflicts.choices import Choices
from cudaenv.conflicts.conflict import Conflict, Want
from cudaenv.conflicts.index import ReleaseIndex
from cudaenv.conflicts.owners import Owners, Party, module_of
from cudaenv.conflicts.remedy import Remedy
from cudaenv.doctor.checks.gpu import platform_of
from cudaenv.doctor.facts.values import Facts
from cudaenv.environments.base import Environment
from cudaenv.names import normalised
from cudaenv.packages import site
from cudaenv.projects.requirement import Requirement, added
from cudaenv.projects.syntax import matchspec
from cudaenv.sync.imports.faults import Fault
from cudaenv.sync.plan import SyncPlan

# As the loader says it, and as packages do that open a library with ctypes or cffi.
_NO_LIBRARY = re.compile(
    r"\blib([\w+-]+?)(\.so[\d.]*)'?: (?:cannot open shared object|version `)"
    r"|(?i:\b(?:lib)?([\w+-]+) library not found|cannot load library '(?:lib)?([\w+-]+))"
)


def library_in(fault: Fault) -> str:
    """The name of the file that could not be loaded, or else empty."""
    said = [each.text for each in fault.raised.causes()] if fault.raised else []
    found = _NO_LIBRARY.search("\n".join([*said, fault.cause]))
    return f"lib{found[1] or found[3] or found[4]}{found[2] or '.so'}" if found else ""


def pip_name(line: Requirement) -> str:
    return (line.by_conda and conda_substitutes.of_package(line.name).pip_name) or normalised(
        line.name
    )


def binding_lines(plan: SyncPlan) -> list[Requirement]:
    """Those that no repair sets aside. Of the README's versions, only its pins are among them."""
    project, moved = plan.project, {entry.package for entry in plan.moved}
    pins = (limit for limit in project.inferred_limits if limit.is_exact)
    lines = [*project.dependencies, *project.pip.constraints, *pins]
    staying = [] if plan.may_port and plan.moves else [r for r in lines if pip_name(r) not in moved]
    wheels = (move.wheel for move in plan.moves)
    return [*staying, *(added(wheel.distribution, f"=={wheel.release}") for wheel in wheels)]


def _bounds_of(lines: Iterable[Requirement]) -> Mapping[str, SpecifierSet]:
    found: dict[str, SpecifierSet] = {}
    for line in (line for line in lines if not line.marker):
        bounds = (matchspec.bounds_for_pip(line) or "") if line.by_conda else line.bounds
        with suppress(InvalidSpecifier):
            name = pip_name(line)
            found[name] = found.get(name, SpecifierSet()) & SpecifierSet(bounds)
    return found


class Causes:
    """For one state of an environment."""

    def __init__(
        self, lines: Sequence[Requirement], environment: Environment, facts: Facts
    ) -> None:
        """No remedy goes against the `lines`."""
        self.lines, self._environment, self._facts = lines, environment, facts
        self.owners = Owners(site.find_in(environment.prefix))
        self._index = ReleaseIndex(environment, facts.installers.python)
        self._index_of_any_python = ReleaseIndex(environment, None)
        self._remedies: dict[Conflict, Remedy | None] = {}

    def close(self) -> None:
        self._index.close()
        self._index_of_any_python.close()

    @cached_property
    def choices(self) -> Choices:
        facts = self._facts
        return Choices(
            self.owners,
            self._index,
            [package for package in facts.packages.gpu_packages if package.framework],
            platform_of(facts.host, facts.libcuda, facts.installers),
            _bounds_of(self.lines),
        )

    def conflict(self, fault: Fault) -> Conflict | None:
        if library_in(fault):
            return None
        if fault.raised is None:  # a crash says nothing, and the package's metadata may
            return conflicts.of_broken_limit([self.owners.of_module(fault.use.name)], self.owners)
        found = conflicts.read(fault.raised, self.owners)
        if found and found.want is Want.PACKAGE and not found.importer.name:
            # The message names only the start, which `google` shares with many.
            return found._replace(target=self.owners.of_module(fault.use.name))
        return found

    def remedy(self, conflict: Conflict) -> Remedy | None:
        if conflict not in self._remedies:
            self._remedies[conflict] = remedy.choose(conflict, self.choices)
        return self._remedies[conflict]

    def remedy_with_another_python(self, conflict: Conflict) -> Remedy | None:
        platform = self.choices.platform._replace(python=None)
        return remedy.choose(
            conflict, replace(self.choices, index=self._index_of_any_python, platform=platform)
        )

    def remedy_without_pins(self, conflict: Conflict) -> Remedy | None:
        return remedy.choose(conflict, replace(self.choices, bounds={}))

    def raiser(self, fault: Fault) -> Party | None:
        parties = conflicts.last_two(fault.raised, self.owners) if fault.raised else []
        return next(iter(parties), None)

    def involved(self, fault: Fault) -> set[str]:
        """The package that is imported, those on the way to the fault, and the one that lacks."""
        frames, conflict = fault.raised.frames if fault.raised else (), self.conflict(fault)
        parties = [self.owners.of_module(fault.use.name), *map(self.owners.of_frame, frames)]
        return {party.name for party in (*parties, *([conflict.target] if conflict else []))}

    def imported_on_trial(self, fault: Fault) -> Iterator[Party]:
        """The packages on the way to the fault that another one imports only if they are there."""
        frames = fault.raised.frames if fault.raised else ()
        for asking, asked in pairwise(frames):
            one, other = self.owners.of_frame(asking), self.owners.of_frame(asked)
            if one.distribution and other.distribution and one != other:
                top = module_of(asked).partition(".")[0]
                if uses.use_of(top, conflicts.source_of(asking, self.owners)) is uses.Use.GUARDED:
                    yield other
