"""What a project's entry points need of other packages, found by following their imports."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeVar

from cudaenv.projects.code import scan, sources
from cudaenv.projects.code.entry_points import EntryPoint
from cudaenv.projects.code.own_modules import OwnModules
from cudaenv.projects.code.scan import Import, Module, Need
from cudaenv.projects.code.tree import Tree
from cudaenv.projects.requirement import Line
from cudaenv.system.digests import digest_of

MOST_FILES = 10_000
_Key = TypeVar("_Key")


class Weight(IntEnum):
    OPTIONAL = 0  # the code goes on without it
    LIKELY = 1  # it is needed on one path
    SIDE = 2  # a side entry point cannot start without it
    NEEDED = 3


class Use(NamedTuple):
    """Of a module or a name that is not the project's own."""

    name: str  # dotted
    line: Line  # its text is the import statement, or the name
    weight: Weight
    entries: frozenset[Path] = frozenset()  # those that cannot start without it
    module: str = ""  # that the statement imports; empty for a name

    @property
    def top(self) -> str:
        return self.name.partition(".")[0]


@dataclass
class ProjectCode:
    entry_points: Sequence[EntryPoint] = ()
    uses: dict[tuple[str, str], Use] = field(default_factory=dict)  # by module and name
    lacking: dict[Path, Use] = field(default_factory=dict)  # the project's own modules
    pythons: dict[str, Line] = field(default_factory=dict)  # by the bounds that the syntax sets
    versions: dict[str, Line] = field(default_factory=dict)  # that it asserts, by module
    of_python_2: Line | None = None
    variables: dict[str, str] = field(default_factory=dict)  # of the environment
    assigned: set[str] = field(default_factory=set)  # names that the code sets in other packages
    unreadable: dict[Path, str] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)

    @property
    def imports(self) -> list[Use]:
        return [use for use in self.uses.values() if use.module]

    @property
    def digest(self) -> str:
        uses = [(*key, use.weight) for key, use in self.uses.items()]
        lacking = [(str(path), use.weight) for path, use in self.lacking.items()]
        versions = [line.text for line in self.versions.values()]
        paths = [str(entry.path) for entry in self.entry_points]
        return digest_of(
            [paths, sorted(uses), lacking, sorted(self.pythons), self.variables, versions]
        )


class _Reach(NamedTuple):
    """How the entry points come to a statement."""

    weight: Weight = Weight.OPTIONAL
    entries: frozenset[Path] = frozenset()

    def joined(self, other: "_Reach") -> "_Reach":
        return _Reach(max(self.weight, other.weight), self.entries | other.entries)


def follow(entries: Sequence[EntryPoint], tree: Tree) -> ProjectCode:
    code = ProjectCode(entries)
    modules = _Modules(code)
    for folders in dict.fromkeys(entry.folders for entry in entries):
        _Graph(code, modules, OwnModules(tree, folders)).add(
            [entry for entry in entries if entry.folders == folders]
        )
    code.uses = {key: use for key, use in code.uses.items() if not _is_assigned(use, code)}
    return code


def _is_assigned(use: Use, code: ProjectCode) -> bool:
    """The code may bring back a name that a package has lost."""
    parts = use.name.split(".")
    return any(".".join(parts[:count]) in code.assigned for count in range(1, len(parts) + 1))


class _Modules(dict[Path, Module]):
    """Each file is read once, also under several names."""

    def __init__(self, code: ProjectCode) -> None:
        self._code = code
        self._by_real_path: dict[str, Module] = {}

    def __missing__(self, path: Path) -> Module:
        real = os.path.realpath(path)
        if real not in self._by_real_path:
            self._by_real_path[real] = self._read(path)
        self[path] = self._by_real_path[real]
        return self[path]

    def _read(self, path: Path) -> Module:
        try:
            if len(self._code.files) >= MOST_FILES:
                raise sources.UnreadableError(f"cudaenv reads {MOST_FILES} files at most")
            self._code.files.append(path)
            return scan.of(sources.read(path))
        except sources.UnreadableError as error:
            self._code.unreadable[path] = str(error)
        except RecursionError:
            self._code.unreadable[path] = "it is nested too deeply"
        return Module()


class _Graph:
    """The files that some entry points reach, which all look for modules in the same folders."""

    def __init__(self, code: ProjectCode, modules: _Modules, own: OwnModules) -> None:
        self._code, self._modules, self._own = code, modules, own
        self._edges: dict[Path, list[tuple[Path, Need]]] = {}
        self._have_changed_path: set[Path] = set()

    def add(self, entries: Sequence[EntryPoint]) -> None:
        reached: dict[Path, _Reach] = {}
        as_script: dict[Path, _Reach] = {}
        for entry in entries:
            whole = _Reach(Weight.SIDE if entry.is_side else Weight.NEEDED, frozenset([entry.path]))
            as_script |= {entry.path: whole} if entry.is_script else {}
            for path, need in self._reached_from(entry).items():
                reached[path] = reached.get(path, _Reach()).joined(_at(need, whole, whole))
        for path, reach in reached.items():
            self._collect(path, reach, as_script.get(path, _Reach()))

    def _reached_from(self, entry: EntryPoint) -> Mapping[Path, Need]:
        packages = list(_packages_above(entry))
        waiting = [(path, Need.SURE) for path in (*packages, entry.path)]
        found: dict[Path, Need] = {}
        for path, need in waiting:  # the list grows as it is read
            if path not in found or found[path] < need:
                found[path] = need
                is_run = entry.is_script and path == entry.path
                main = Need.SURE if is_run else Need.GUARDED
                for other, own in self._edges_of(path):
                    step = min(need, main if own is Need.AS_SCRIPT else own)
                    if other not in found or found[other] < step:
                        waiting.append((other, step))
        return found

    def _edges_of(self, path: Path) -> list[tuple[Path, Need]]:
        if path not in self._edges:
            self._change_path(path)
            edges = []
            for each in self._modules[path].imports:
                own = self._own.find(each, path)
                for file in own.files if own else ():
                    self._change_path(file)  # for the next import, as `import _init_paths` does
                    edges.append((file, each.need))
            self._edges[path] = list(dict.fromkeys(edges))
        return self._edges[path]

    def _change_path(self, path: Path) -> None:
        if path not in self._have_changed_path:
            self._have_changed_path.add(path)
            self._own.add_folders(self._modules[path].folders, path)

    def _collect(self, path: Path, reach: _Reach, as_script: _Reach) -> None:
        code, module = self._code, self._modules[path]
        aliases: dict[str, str | None] = {}
        own_tops = set()
        for each in module.imports:
            own, at = self._own.find(each, path), _at(each.need, reach, as_script)
            if own is None:
                _keep(code.uses, (each.module, each.member), _use_of(each, path, at))
                continue
            own_tops.add(each.module.partition(".")[0])
            if own.lacking:
                _keep(code.lacking, own.lacking, _use_of(each, path, at))
            elif each.member == "*" and own.files:
                aliases |= self._modules[own.files[-1]].aliases
        aliases |= module.aliases
        for written, (need, number) in module.names.items():
            name = scan.meaning(written, aliases)
            if name and name.partition(".")[0] not in own_tops:
                use = Use(name, Line(path, number, written), *_at(need, reach, as_script))
                _keep(code.uses, ("", name), use)
        code.assigned.update(scan.meaning(name, aliases) or name for name in module.assigned)
        if reach.weight is Weight.NEEDED:
            code.variables |= module.variables
            for name, (number, version) in module.versions.items():
                text = (
                    f"import {name}; assert {name}.__version__ == {version!r}, {name}.__version__"
                )
                if name.partition(".")[0] not in own_tops:
                    code.versions[name] = Line(
                        path, number, version, written=f"{name}.__version__ == {version!r}"
                    )
                    code.uses[name, "=="] = Use(name, Line(path, number, text), *reach, name)
            for bounds, sign in module.pythons.items():
                code.pythons.setdefault(bounds, Line(path, *sign))
            if module.of_python_2 and not code.of_python_2:
                code.of_python_2 = Line(path, *module.of_python_2)


def _packages_above(entry: EntryPoint) -> Iterator[Path]:
    """Python imports these before a module. A script's own folder is no package to it."""
    inside = takewhile(lambda folder: folder not in entry.folders, entry.path.parents)
    return filter(os.path.isfile, (folder / "__init__.py" for folder in inside))


def _at(need: Need, of_file: _Reach, as_script: _Reach) -> _Reach:
    if need is Need.SURE:
        return of_file
    if need is Need.AS_SCRIPT:
        return as_script
    return _Reach(min(of_file.weight, Weight.LIKELY) if need else Weight.OPTIONAL)


def _use_of(each: Import, path: Path, at: _Reach) -> Use:
    source = f"{'.' * each.level}{each.module}"
    statement = f"from {source} import {each.member}" if each.member else f"import {source}"
    name = ".".join(filter(None, [each.module, each.member.strip("*")]))
    return Use(name, Line(path, each.number, statement), *at, each.module)


def _keep(uses: dict[_Key, Use], key: _Key, use: Use) -> None:
    """The first line of those that weigh most."""
    if (earlier := uses.get(key)) is None:
        uses[key] = use
    elif use.weight > earlier.weight or not use.entries <= earlier.entries:
        best = use if use.weight > earlier.weight else earlier
        uses[key] = best._replace(entries=use.entries | earlier.entries)
