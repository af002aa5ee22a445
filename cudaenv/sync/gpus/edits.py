"""The lines of a project that its moved packages no longer serve, with what to write there."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cudaenv.catalog import changed_calls, removed_names
from cudaenv.catalog.removed_names import Change, RemovedName
from cudaenv.conflicts.owners import Owners
from cudaenv.packages.frameworks import registry
from cudaenv.projects import combining
from cudaenv.projects.code import every_use
from cudaenv.projects.code.every_use import EveryUse
from cudaenv.projects.code.tree import COMPILED, Tree
from cudaenv.projects.lock.resolution import MovedEntry
from cudaenv.projects.requirement import Line
from cudaenv.sync.gpus import found_builds
from cudaenv.sync.imports.problems import Problem, Topic
from cudaenv.versions import Version

_MOST_LOOKED_UP = 3000


def _at(line: Line, folder: Path, message: str, fix: str, topic: Topic) -> Problem:
    return Problem(os.path.relpath(line.path, folder), line.number, message, fix, topic=topic)


def _has(version: str, release: str) -> bool:
    found = Version.find(version)
    return found is not None and not found.below(Version.from_text(release))


def _gone(row: RemovedName, line: Line, folder: Path) -> Problem:
    verb = "is gone from" if row.change in (Change.GONE, Change.COMPILED) else "fails in"
    instead = row.instead
    # In the project's own words: tf.compat.v1.Session for tf.Session.
    top, written = row.name.partition(".")[0], line.text.partition(".")[0]
    if line.text.count(".") >= row.name.count(".") and instead.startswith(f"{top}."):
        instead = written + instead.removeprefix(top)
    message = f"{row.name} {verb} {row.package} {row.release} and later"
    return _at(line, folder, message, f"Use {instead}.", Topic.EDIT)


def in_compiled_code(folder: Path, versions: Mapping[str, str]) -> Iterator[Problem]:
    """For a build that has failed, when nothing can be looked up."""
    for path in (path for path in Tree(folder).files if path.suffix in COMPILED):
        for row, line in every_use.words_in(path):
            if _has(versions.get(row.package, ""), row.release):
                yield _gone(row, line, folder)


@dataclass(frozen=True)
class Edits:
    folder: Path
    uses: EveryUse
    moved: Sequence[MovedEntry]
    owners: Owners
    lacking: Callable[[Collection[str]], Sequence[str]]  # the start of each name that is not there

    def problems(self) -> list[Problem]:
        found = [*self._for_old_api(), *self._of_names(), *self._of_words(), *self._of_calls()]
        return list(dict.fromkeys(found))

    @cached_property
    def _versions(self) -> dict[str, str]:
        """tensorflow-gpu counts as tensorflow."""
        found = {_family(name): version for name, version in self.owners.versions.items()}
        return found | {"python": self.owners.python.version}

    def _is_crossed(self, package: str, release: str) -> bool:
        """If the user has moved the framework's line, where it started is not known."""
        old = next(
            (e.old.rpartition(" ")[2] for e in self.moved if _family(e.package) == package), None
        )
        is_moved = old is not None or registry.for_requirement(package) is not None
        return (
            is_moved
            and _has(self._versions.get(package, ""), release)
            and not _has(old or "", release)
        )

    @cached_property
    def _absent(self) -> set[str]:
        """Of the packages that have moved, and of their old APIs."""
        moved = {_family(entry.package) for entry in self.moved}
        tops = {name.partition(".")[0] for name, _ in self.uses.names}
        owned = {top: _family(self.owners.of_module(top).name) for top in tops}
        tops = {t for t, owner in owned.items() if owner in moved or registry.is_part(owner)}
        tops = {top for top in tops if self.owners.of_module(top).distribution}
        names = sorted({n for n, _ in self.uses.names if n.partition(".")[0] in tops and "." in n})
        names = names[:_MOST_LOOKED_UP]
        return set(self.lacking([*names, *filter(None, map(_in_old_api, names))]) if names else ())

    def _start_of(self, name: str) -> str:
        """The part of it that the installed package lacks. Empty if it has all."""
        parts = name.split(".")
        starts = (".".join(parts[:count]) for count in range(2, len(parts) + 1))
        return next((start for start in starts if start in self._absent), "")

    def _old_api_name(self, name: str) -> str:
        """Its name there, if it is only there."""
        other = _in_old_api(name) if self._start_of(name) else ""
        return other if other and not self._start_of(other) else ""

    def _for_old_api(self) -> Iterator[Problem]:
        """One edit to a file mends all such names, and the calls whose parameters have changed."""
        tops = {name.partition(".")[0] for name, _ in self.uses.names if self._old_api_name(name)}
        for name, line in self.uses.names:
            if name in tops and (old := registry.with_id(name).old_api):
                yield _at(line, self.folder, old.message, old.fix, Topic.EDIT)

    def _of_names(self) -> Iterator[Problem]:
        rows = {row.name: row for row in removed_names.all_names()}
        for name, line in self.uses.names:
            plain = _outside_old_api(name) if self._start_of(name) else name
            row = rows.get(plain) or removed_names.of_name(plain)
            is_unserved = row and _has(self._versions.get(row.package, ""), row.release)
            if row and row.change is Change.DEFAULT:
                if self._is_crossed(row.package, row.release):
                    message = f"{name} has a new default since {row.package} {row.release}"
                    yield _at(line, self.folder, message, f"{row.instead}.", Topic.DEFAULT)
            elif row and is_unserved and not self._is_supplied(row) and self._is_meant(row, line):
                yield _gone(row, line, self.folder)
            elif start := self._start_of(name):
                yield self._unlisted(name, start, line)

    def _is_supplied(self, row: RemovedName) -> bool:
        return row.brought_back_by in self._versions

    def _is_meant(self, row: RemovedName, line: Line) -> bool:
        """`import torch.fft` is the new module, and not the old function."""
        is_import = line in self.uses.imports
        return row.change is Change.GONE or not is_import

    def _unlisted(self, name: str, start: str, line: Line) -> Problem:
        owner, other = self.owners.of_module(name), self._old_api_name(name)
        message = f"{owner.label} has no {start}"
        if other:
            top, written = name.partition(".")[0], line.text.partition(".")[0]
            is_whole = line.text.count(".") == name.count(".")
            fix = f"Write {written + other.removeprefix(top) if is_whole else other}."
        else:
            fix = f"cudaenv does not know what replaces it. See the release notes of {owner.name}."
        return _at(line, self.folder, message, fix, Topic.EDIT)

    def _of_words(self) -> Iterator[Problem]:
        for row, line in self.uses.words:
            if _has(self._versions.get(row.package, ""), row.release):
                yield _gone(row, line, self.folder)

    def _of_calls(self) -> Iterator[Problem]:
        general = (
            (row, line)
            for row in changed_calls.of_function("")
            for line in self._first_import(row.package)
        )
        for row, line in (*self.uses.calls, *general):
            is_there = _has(self._versions.get(row.package, ""), row.release)
            is_met = is_there if row.fails else self._is_crossed(row.package, row.release)
            if is_met and row.is_beside(self._versions):
                message = f"Since {row.package} {row.release}, {row.change}"
                topic = Topic.EDIT if row.fails else Topic.DEFAULT
                yield _at(line, self.folder, message, row.instead, topic)

    def _first_import(self, package: str) -> list[Line]:
        return [line for name, line in self.uses.names if name.partition(".")[0] == package][:1]


def _family(name: str) -> str:
    framework = found_builds.framework_of(name)
    return framework.id if framework and name != "jaxlib" else combining.family(name)


def _in_old_api(name: str) -> str:
    top, _, rest = name.partition(".")
    old = next((f.old_api for f in registry.FRAMEWORKS if f.id == top), None)
    return f"{old.module}.{rest}" if old and not name.startswith(old.module) else ""


def _outside_old_api(name: str) -> str:
    modules = (f.old_api.module for f in registry.FRAMEWORKS if f.old_api)
    old = next((module for module in modules if name.startswith(f"{module}.")), "")
    return name.replace(old, name.partition(".")[0], 1) if old else name


def merged(checked: Sequence[Problem], edits: Sequence[Problem]) -> list[Problem]:
    """An import that fails for a name that is gone gets the edit as its fix, and stays an error."""
    failing = {(each.file, each.line): each for each in checked if each.topic is Topic.EDIT}
    weighed = (
        edit._replace(is_error=old.is_error, name=old.name, entries=old.entries)
        if (old := failing.get((edit.file, edit.line))) and edit.topic is Topic.EDIT
        else edit
        for edit in edits
    )
    return [*(each for each in checked if each.topic is not Topic.EDIT), *weighed]
