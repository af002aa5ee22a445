"""What still fails after the repairs, with its line, its cause and the next step."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from cudaenv.binding import commands
from cudaenv.catalog import import_names, standard_library, system_libraries
from cudaenv.conflicts.conflict import Conflict, Want
from cudaenv.conflicts.owners import PYTHON, Owners
from cudaenv.doctor.explain import conflict_finding
from cudaenv.environments.base import Environment
from cudaenv.projects.code import own_modules
from cudaenv.projects.code.project_code import Use, Weight
from cudaenv.projects.code.tree import Tree, entries_in
from cudaenv.projects.infer import project_python, unlisted
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.sync.imports.causes import Causes, library_in, pip_name
from cudaenv.sync.imports.faults import Fault
from cudaenv.versions import Version

_MOST_RESEARCHED = 5  # each search in the index takes seconds
_BUILT_FROM = {".pyx": "Cython", ".proto": "protoc"}


class Topic(str, Enum):
    IMPORT = "import"
    EDIT = "edit"  # the line uses what a move for the GPU has removed
    DEFAULT = "default"  # it runs, and its results may differ since that move


class Problem(NamedTuple):
    file: str  # from the project's folder
    line: int
    message: str
    fix: str
    is_error: bool = False
    name: str = ""  # the dotted one that fails
    entries: tuple[str, ...] = ()  # the entry points that cannot start
    topic: Topic = Topic.IMPORT

    @classmethod
    def recorded(cls, fields: Mapping[str, Any], project: Project) -> "Problem":
        """Its line may have moved since."""
        found = cls(**fields)._replace(entries=tuple(fields["entries"]))
        found = found._replace(topic=Topic(found.topic))
        if found.topic is not Topic.IMPORT:  # any move of its line has it found again
            return found
        same = (u for u in project.code.uses.values() if f"{u.name}.".startswith(f"{found.name}."))
        lines = (use.line for use in same if use.line.path == project.folder / found.file)
        return found._replace(line=next((line.number for line in lines), found.line))


def _at(use: Use, project: Project, message: str, fix: str) -> Problem:
    file, *entries = (
        os.path.relpath(p, project.folder) for p in (use.line.path, *sorted(use.entries))
    )
    is_error = use.weight is Weight.NEEDED
    return Problem(file, use.line.number, message, fix, is_error, use.name, tuple(entries))


def of_own_files(project: Project, python: Version) -> Iterator[Problem]:
    """Those that no package can mend."""
    for bounds, line in project.code.pythons.items():
        if not project_python.allows(Requirement(line, PYTHON, bounds), python.series):
            message = f"this line needs Python {bounds}, and the environment has {python.series}"
            fix = f"{line.text}\nChoose another Python with --python V, or change the line."
            yield _at(Use("", line, Weight.NEEDED), project, message, fix)
    built = [package.folder for package in project.source_packages if package.folder]
    for path, use in project.code.lacking.items():
        is_installed = any(map(path.is_relative_to, built))  # its build may keep it elsewhere
        if use.weight >= Weight.SIDE and not is_installed and not own_modules.is_there(path):
            place = os.path.relpath(path, project.folder)
            message = f"`{use.line.text}` fails, since the project has no {place}.py"
            yield _at(use, project, message, _how_to_get(path, place))


def absent_on_some_paths(project: Project, owners: Owners) -> list[Use]:
    """The first import of each package that only a function or a branch needs."""
    found: dict[str, Use] = {}
    for use in (use for use in project.code.imports if use.weight is Weight.LIKELY):
        if not standard_library.pythons_with(use.top) and not owners.of_module(use.name).version:
            found.setdefault(use.top, use)
    return list(found.values())


def _how_to_get(module: Path, place: str) -> str:
    if os.path.isdir(module):
        return (
            f"{place} is empty. If it is a git submodule: git submodule update --init --recursive"
        )
    for suffix, tool in _BUILT_FROM.items():
        if any(entry.name.endswith(suffix) for entry in entries_in(module.parent)):
            return f"It is built with {tool}. Build it as the README says, and sync again."
    return "See whether the README says how to build, write or download it, and sync again."


def _one_for_each_cause(faults: Sequence[Fault]) -> list[Fault]:
    found: dict[tuple[str, Weight], Fault] = {}
    for fault in faults:
        key = fault.cause if fault.raised else fault.use.name, fault.use.weight
        first = found.get(key, fault)
        found[key] = first._replace(
            use=first.use._replace(entries=first.use.entries | fault.use.entries)
        )
    return list(found.values())


@dataclass(frozen=True)
class Wording:
    project: Project
    environment: Environment
    causes: Causes
    tried: Collection[str]  # the packages that a repair has tried to change
    edits: Sequence[Problem] = ()  # their lines have a fix already

    def problems(self, faults: Sequence[Fault]) -> Iterator[Problem]:
        edited = {
            (self.project.folder / e.file, e.line) for e in self.edits if e.topic is Topic.EDIT
        }
        for count, fault in enumerate(_one_for_each_cause(faults)):
            conflict, use = self.causes.conflict(fault), fault.use
            is_of_own_line = (
                conflict and conflict.want is not Want.UNSAID and not conflict.importer.name
            )
            if is_of_own_line and (use.line.path, use.line.number) in edited:
                yield _at(use, self.project, "", "")._replace(topic=Topic.EDIT)
                continue
            message = f"`{use.line.text}` fails with {fault.cause}"
            if conflict and conflict.want is not Want.UNSAID:
                message = conflict_finding.sentence(conflict)
            if library := library_in(fault):
                fix = self._for_library(library)
            elif conflict and conflict.want is Want.PACKAGE:
                fix = self._for_package(conflict, use)
            elif conflict:
                fix = "\n".join(self._for_conflict(conflict, count < _MOST_RESEARCHED))
            elif (
                fault.cause.startswith("AssertionError") and use.name in self.project.code.versions
            ):
                asked = self.project.code.versions[use.name]
                installed = self.causes.owners.of_module(use.name).label
                message = f"the code asserts {asked.written}, and {installed} is installed"
                fix = f"Ask for that version in {self._list}, or change this line."
            else:
                fix = self._to_see_more(use)
            yield _at(use, self.project, message, fix)

    @property
    def _list(self) -> str:
        """The file in which a line for pip would count."""
        file = self.project.file
        if file is None:
            return "a new requirements.txt"
        place = os.path.relpath(file, self.project.folder)
        return f"{place}, under `- pip:`" if file.suffix in (".yml", ".yaml") else place

    def _to_see_more(self, use: Use) -> str:
        code = f"import {use.module or use.top}"
        command = commands.on("run", self.environment, "--", "python", "-c", code)
        return f"To see all of the error: {command}"

    def _for_library(self, library: str) -> str:
        package = system_libraries.package_with(library)
        if package and package.conda:
            return f"conda-forge has {library} in {package.conda}. List that in an environment.yml."
        return f"cudaenv does not know which package has {library}. Add it to an environment.yml."

    def _for_package(self, conflict: Conflict, use: Use) -> str:
        target, is_own = conflict.target, not conflict.importer.name
        module = use.name if is_own else conflict.names[0]
        said = (
            m.requirement
            for m in self.project.mentions
            if is_own and unlisted.gives(m.requirement.name, use)
        )
        outside = import_names.outside(module)
        if target.version:
            return f"{target.label} is installed, and does not have it. Choose another release."
        if line := next((r.line for r in said if r.address), None):
            place = line.place_from(self.project.folder)
            return f"Add this line to {self._list}: {line.text}\nIt is from {place}."
        if target.is_known or (outside and outside.line):
            return f"Add this line to {self._list}: {outside.line if outside else target.name}"
        if outside:
            return outside.advice
        for folder in Tree(self.project.folder).folders_with(target.name)[:1]:
            place = os.path.relpath(folder, self.project.folder)
            if any(os.path.isfile(folder / name) for name in ("setup.py", "pyproject.toml")):
                return f"Add this line to {self._list}: -e ./{place}"
            return f"It is in {place}. Put that folder on PYTHONPATH, and sync again."
        return (
            f"cudaenv does not know which package has {target.name}, and never guesses a name.\n"
            f"Add this line to {self._list}: NAME  # the package that has {target.name}"
        )

    def _for_conflict(self, conflict: Conflict, may_search: bool) -> Iterator[str]:
        removed, target = conflict.removed, conflict.target
        remedy = self.causes.remedy_without_pins(conflict) if may_search else None
        if remedy:
            lines = [
                r.line
                for r in self.causes.lines
                if r.bounds and r.line.number and pip_name(r) in remedy.packages
            ]
            others = remedy.packages[1:]
            changes = f", and would change {', '.join(others)}" if others else ""
            yield f"{remedy.move.requirement} would mend it{changes}."
            yield from map(self._to_change, lines)
            if not lines and remedy.move.party.name in self.tried:
                yield "That was tried, and does not work with the rest. Try --as-of DATE."
            elif not lines:
                yield f"To take it, add that line to {self._list}."
        elif removed and target.name == PYTHON:
            yield f"Choose a Python before {removed.release}, with --python V."
        elif removed:
            yield f"{target.name}{removed.bounds} has it, and may need another Python or date."
        elif failure := self.causes.choices.index.failure:
            yield f"It is unknown which release would mend it: {failure}"
        else:
            yield f"No release of {target.name} is known to mend it. Try another date with --as-of."
        if removed and not conflict.importer.name:
            yield f"Or change the code to use {removed.instead}."

    def _to_change(self, line: Line) -> str:
        return f"To take it, change {line.shown_from(self.project.folder)}"
