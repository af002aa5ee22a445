"""The packages and versions on which a project's package files are silent."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from cudaenv.catalog import (
    conda_substitutes,
    import_names,
    release_dates,
    source_builds,
    standard_library,
)
from cudaenv.catalog.import_names import ModulePackage
from cudaenv.catalog.source_builds import BuiltWhen
from cudaenv.names import normalised
from cudaenv.packages.frameworks import registry
from cudaenv.projects import combining, ranges
from cudaenv.projects.code.project_code import Use, Weight
from cudaenv.projects.code.tree import Tree
from cudaenv.projects.project import Inferred, Project
from cudaenv.projects.readme.mentions import PYTHON, Mention, Said
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import addresses

_LANGUAGE_PART = re.compile(r"^python-|^py-?|-py(thon)?$")


def _is_name_of(module: str, package: str) -> bool:
    """Whether a package that the project itself names is plainly the one with this module."""
    plain, short = normalised(module), _LANGUAGE_PART.sub("", package)
    return plain in (package, short) or plain.replace("-", "") == package.replace("-", "")


def gives(package: str, use: Use) -> bool:
    row = import_names.of_module(use.name)
    return _is_name_of(use.top, package) or bool(row and row.is_given_by(package))


def is_same(one: str, other: str) -> bool:
    row = import_names.of_package(one)
    return combining.family(one) == combining.family(other) or bool(row and row.is_given_by(other))


@dataclass
class Unlisted:
    project: Project
    tree: Tree

    def packages(self) -> Iterator[Inferred]:
        """The README's install commands come first, since they win over the imports."""
        taken = list(self._listed)
        for each in (*self._of_readme(), *self._of_imports()):
            name = each.requirement.name
            if not any(is_same(name, other) for other in taken):
                taken.append(name)
                yield each._replace(is_needed=each.is_needed or self._weight(name) is Weight.NEEDED)
        yield from self._taken_for_granted(taken)

    def versions(self) -> Iterator[Requirement]:
        """For the lines that leave them open. The README's prose counts for no listed package."""
        inferred = {each.requirement.name for each in self.project.inferred}
        for line in self.project.pip.dependencies:
            said = [m for m in self._for_install if is_same(m.requirement.name, line.name)]
            said = [m for m in said if line.name in inferred or m.said is not Said.IN_PROSE]
            bounded = (m.requirement for m in said if m.requirement.bounds)
            found = next(chain(self._asserted(line.name), bounded), None)
            if found and not line.address and not line.is_exact and _fits(found, line):
                text = replace(found.line, text=line.name + found.bounds)
                yield Requirement(text, line.name, found.bounds, reason=str(found.line))

    def _asserted(self, package: str) -> Iterator[Requirement]:
        """The code stops with any other version, so this wins over the README."""
        for module, line in self.project.code.versions.items():
            if gives(package, self.project.code.uses[module, "=="]):
                yield Requirement(line, package, f"=={line.text}")

    @cached_property
    def _listed(self) -> list[str]:
        """With the names that addresses and folders suggest."""
        project = self.project
        names = [d.name for d in project.dependencies] + [p.name for p in project.source_packages]
        names += (
            addresses.name_in(line.split()[-1]) for line in project.pip.lines if "://" in line
        )
        return [normalised(name) for name in (*names, project.package_name) if name]

    @cached_property
    def _imports(self) -> list[Use]:
        """Those that weigh most come first."""
        uses = (u for u in self.project.code.imports if not standard_library.pythons_with(u.top))
        first: dict[tuple[str, str | None], Use] = {}
        for use in sorted(uses, key=lambda use: -use.weight):
            first.setdefault((use.top, import_names.package_with(use.name)), use)
        return list(first.values())

    @cached_property
    def _for_install(self) -> list[Mention]:
        """Of alternatives, the one for the GPU comes first."""
        found = (m for m in self.project.mentions if m.passage.is_for_main_install)
        return sorted(
            found, key=lambda m: (m.said is Said.IN_PROSE, "-gpu" not in m.requirement.name)
        )

    def _weight(self, package: str) -> Weight | None:
        return next((use.weight for use in self._imports if gives(package, use)), None)

    def _is_own(self, package: str) -> bool:
        """A README often says how to install the project itself from an index."""
        is_local = self._weight(package) is None and self.tree.folders_with(
            package.replace("-", "_")
        )
        return bool(is_local) or package == normalised(self.project.folder.name)

    def _of_readme(self) -> Iterator[Inferred]:
        for mention in self._for_install:
            name = mention.requirement.name
            if name != PYTHON and self._is_wanted(mention) and not self._is_own(name):
                yield Inferred(_open(mention.requirement), False)

    def _is_wanted(self, mention: Mention) -> bool:
        requirement, has_files = mention.requirement, self.project.file is not None
        weight, built = self._weight(requirement.name), source_builds.named(requirement.name)
        if requirement.address or (built and built.when is not BuiltWhen.FROM_SOURCE):
            return weight is Weight.NEEDED  # it is built from its sources, which may fail
        if weight is not None and weight >= Weight.SIDE:
            return True
        if mention.said is Said.IN_PROSE:
            is_in_list = mention.passage.is_setup and mention.passage.headings
            return not has_files and (
                weight is not None
                or (bool(is_in_list) and not self._is_second_framework(requirement.name))
            )
        if weight is None and self._is_second_framework(requirement.name):
            return False
        if weight is not None or mention.passage.is_setup:
            return True
        beside = (m.requirement.name for m in self._for_install if m.passage == mention.passage)
        return not has_files and (not self._imports or any(map(self._weight, beside)))

    def _is_second_framework(self, package: str) -> bool:
        needed = (
            import_names.package_with(u.name) for u in self._imports if u.weight is Weight.NEEDED
        )
        others = set(map(_framework_of, filter(None, (*self._listed, *needed)))) - {None}
        return bool(others) and _framework_of(package) not in (None, *others)

    def _of_imports(self) -> Iterator[Inferred]:
        for use in (use for use in self._imports if use.weight >= Weight.SIDE):
            is_needed, row = use.weight is Weight.NEEDED, import_names.of_module(use.name)
            if any(gives(name, use) for name in self._listed):
                continue
            named = (m for m in self.project.mentions if not m.passage.is_for_another_machine)
            said = next((m.requirement for m in named if gives(m.requirement.name, use)), None)
            if said and not row and (is_needed or not said.address):
                yield Inferred(_open(said), is_needed)
            elif row and (is_needed or not self._is_costly(row)):
                yield Inferred(_for_import(row.package, use.line), is_needed)

    def _is_costly(self, row: ModulePackage) -> bool:
        """Too much so for a side script."""
        packages = filter(None, (row.package, import_names.package_with(row.needs)))
        is_built = (
            source_builds.named(row.package) or conda_substitutes.of_package(row.package).builds_on
        )
        return bool(is_built) or any(map(self._is_second_framework, packages))

    def _taken_for_granted(self, taken: list[str]) -> Iterator[Inferred]:
        """No second framework is added, since Keras and others run on several."""
        for use in (use for use in self._imports if use.weight is Weight.NEEDED):
            row = import_names.of_module(use.name)
            while row and (row := import_names.of_module(row.needs)):
                others = set(map(_framework_of, taken)) - {None, _framework_of(row.package)}
                is_there = any(map(row.is_given_by, taken))
                if not is_there and not others:
                    taken.append(row.package)
                    yield Inferred(_for_import(row.package, use.line), True)


def _framework_of(package: str) -> str | None:
    framework = registry.for_requirement(combining.family(package))
    return framework.id if framework and framework.id in ("torch", "tensorflow", "jax") else None


def _for_import(package: str, line: Line) -> Requirement:
    return Requirement(replace(line, text=package, written=line.text), package)


def _open(said: Requirement) -> Requirement:
    """Its version becomes a limit, which gives way to the package files."""
    if said.by_conda:
        return said
    requirement = replace(said, bounds="", marker="")
    return replace(requirement, line=replace(said.line, text=requirement.text))


def _fits(said: Requirement, line: Requirement) -> bool:
    """A release that the catalog knows to be absent is no help."""
    if release_dates.has_dates(line.name):
        return bool(ranges.PackageLines((line, said)).dated_releases())
    pin = ranges.PackageLines((said,)).pin
    return pin is None or any(ranges.allows(line, f"{pin}{end}") for end in ("", ".99"))
