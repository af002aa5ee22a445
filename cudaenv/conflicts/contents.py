"""Which names a package has, from its files. They may be on disk or in an index; none is run."""

import ast
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from cudaenv.packages import import_graph
from cudaenv.system import files

_MODULE_FILE = re.compile(r"((?:\w+/)*?\w+)(?:/__init__)?(\.pyi?|(?:\.[\w-]+)?\.so)")
_PRIVATE = re.compile(r"\._|\.(src|tests?)\b")
_MOST_STEPS = 80  # from one module to another, for one name
# Two ways to call a function count as names inside it: `f.#2` and `f.?key`.
POSITIONAL, WITHOUT = "#", "?"
LONGEST_SOURCE = 1 << 22
_Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


class Presence(IntEnum):
    """Files cannot tell whether a name that they mention is loaded on demand, or is refused with
    a kind message. So a release has a name if it is more present there than where it failed."""

    ABSENT = 0
    MENTIONED = 1
    DEFINED = 2


@dataclass
class _Scope:
    # A definition, the dotted name that it was imported as, or None for any other value.
    names: dict[str, _Definition | str | None] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    strings: set[str] = field(default_factory=set)


def parsed(source: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


class Contents:
    def __init__(self, paths: Iterable[str], read: Callable[[str], str]) -> None:
        """`paths` start in site-packages."""
        self._read = read
        self._scopes: dict[str, _Scope] = {}
        self._files: dict[str, list[str]] = {}
        for found in filter(None, map(_MODULE_FILE.fullmatch, sorted(paths))):
            module = found[1].replace("/", ".")
            sources = self._files.setdefault(module, [])
            sources += [] if found[2].endswith(".so") else [found[0]]
            while module := module.rpartition(".")[0]:
                self._files.setdefault(module, [])

    @classmethod
    def on_disk(cls, site: Path, tops: Iterable[str]) -> "Contents":
        wanted = set(tops)
        paths = [name for name in files.names_in(site) if name.partition(".")[0] in wanted]
        for top in wanted:
            for folder, _, names in os.walk(site / top):
                inside = os.path.relpath(folder, site)
                paths += (f"{inside}/{name}" for name in names)
        return cls(paths, lambda path: files.text_of(site / path, LONGEST_SOURCE))

    def has_module(self, module: str) -> bool:
        return module in self._files

    def source_of(self, module: str) -> tuple[str, bool]:
        """Its text, and whether it is a package. A compiled module's is that of its stub."""
        path = next(iter(self._files.get(module, ())), "")
        return path and self._read(path).removeprefix("\ufeff"), "/__init__." in path

    def imported_by(self, modules: Iterable[str]) -> frozenset[str]:
        """The dotted names that importing these modules is sure to import."""
        return import_graph.imported_from(list(modules), self.source_of)

    def defining(self, name: str) -> Iterator[str]:
        """The dotted names of the classes, functions and methods that are called so."""
        statement = re.compile(rf"(?:class|def) {re.escape(name)}\b")
        for module in sorted(self._files, key=lambda module: module.count(".")):
            if "tests" not in module and statement.search(self.source_of(module)[0]):
                for own, value in self._scope(module).names.items():
                    if isinstance(value, _Definition) and own == name:
                        yield f"{module}.{name}"
                    elif isinstance(value, ast.ClassDef) and _method(value, name):
                        yield f"{module}.{own}.{name}"

    def public_place(self, name: str) -> str | None:
        """The shortest dotted name under which a class or a function is offered."""
        if next(self.defining(name), None) is None:
            return None
        public = (module for module in self._files if not _PRIVATE.search(module))
        for module in sorted(public, key=lambda module: module.count(".")):
            if name in self.source_of(module)[0] and name in self._scope(module).names:
                return f"{module}.{name}"
        return None

    def presence(self, dotted: str) -> Presence:
        """A class's attributes and a function's parameters count as names inside it."""
        best, waiting, seen = Presence.ABSENT, [(dotted, False)], {dotted}
        while waiting and len(seen) - len(waiting) < _MOST_STEPS:
            found, leads = self._step(*waiting.pop())
            if found is Presence.DEFINED:
                return found
            best = max(best, found)
            waiting += [lead for lead in leads if lead[0] not in seen]
            seen.update(name for name, _ in leads)
        return best

    def _step(self, dotted: str, is_by_star: bool) -> tuple[Presence, list[tuple[str, bool]]]:
        """What one module shows, and where else to look. The likeliest place is last."""
        module, inside = dotted, list[str]()
        while module and module not in self._files:
            module, _, last = module.rpartition(".")
            inside.insert(0, last)
        if not module or not inside:
            is_there = module and not is_by_star
            return Presence.DEFINED if is_there else Presence.ABSENT, []
        scope, (name, *members) = self._scope(module), inside
        is_listed = name in scope.strings
        is_hidden = is_by_star and not is_listed and ("__all__" in scope.names or name[:1] == "_")
        if name not in scope.names or is_hidden:
            stars = sorted(scope.stars, key=lambda star: _likeness(star, name))
            leads = [(".".join([star, *inside]), True) for star in stars]
            is_mentioned = is_listed and not members and not is_by_star
            return Presence.MENTIONED if is_mentioned else Presence.ABSENT, leads
        value = scope.names[name]
        if not members:
            return Presence.DEFINED, []
        if isinstance(value, str):
            return Presence.ABSENT, [(".".join([value, *members]), False)]
        if value is None:
            return Presence.ABSENT, []
        bases = value.bases if isinstance(value, ast.ClassDef) else []
        inherited = [(".".join([module, ast.unparse(base), *members]), False) for base in bases]
        return _member_of(value, members), inherited

    def _scope(self, module: str) -> _Scope:
        if module not in self._scopes:
            scope = self._scopes[module] = _Scope()
            source, is_package = self.source_of(module)
            if "attach_stub" in source:  # lazy_loader takes the names from the stub
                source = self._read(self._files[module][-1])
            if tree := parsed(source):
                _bind(tree, scope, module if is_package else module.rpartition(".")[0])
        return self._scopes[module]


def _likeness(module: str, name: str) -> int:
    """A package may star hundreds of modules, and most are named after what they define."""
    last = module.rpartition(".")[2].replace("_", "")
    return len(last) if last in name.lower() else 0


def _bind(node: ast.AST, scope: _Scope, package: str) -> None:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Definition):
            scope.names[child.name] = child
        elif isinstance(child, ast.Import):
            for alias in child.names:
                top = alias.name.partition(".")[0]
                scope.names[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(child, ast.ImportFrom):
            start = package.rsplit(".", child.level - 1)[0] if child.level else ""
            source = ".".join(filter(None, (start, child.module)))
            for alias in child.names:
                if alias.name == "*":
                    scope.stars.append(source)
                else:
                    scope.names[alias.asname or alias.name] = f"{source}.{alias.name}"
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            scope.names.setdefault(child.id, None)
        elif isinstance(child, ast.Constant) and isinstance(child.value, str):
            scope.strings.add(child.value)
        else:
            _bind(child, scope, package)


def _method(owner: _Definition, name: str) -> _Definition | None:
    named = (n for n in reversed(owner.body) if isinstance(n, _Definition) and n.name == name)
    return next(named, None)


def _accepts(function: ast.FunctionDef | ast.AsyncFunctionDef, call: str) -> bool:
    given = function.args
    by_place = [*given.posonlyargs, *given.args]
    if call.startswith(POSITIONAL):
        # Such a decorator warns, and passes them on by name.
        is_lenient = any("positional" in ast.unparse(each) for each in function.decorator_list)
        return is_lenient or bool(given.vararg) or len(by_place) >= int(call[1:])
    if call.startswith(WITHOUT):
        by_name = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        required = by_place[: len(by_place) - len(given.defaults)]
        required += [parameter for parameter, default in by_name if default is None]
        return all(parameter.arg != call[1:] for parameter in required)
    return any(parameter.arg == call for parameter in (*by_place, *given.kwonlyargs))


def _member_of(owner: _Definition, members: list[str]) -> Presence:
    name, *deeper = members
    if inner := _method(owner, name):
        return _member_of(inner, deeper) if deeper else Presence.DEFINED
    if deeper:
        return Presence.ABSENT
    function = _method(owner, "__init__") if isinstance(owner, ast.ClassDef) else owner
    if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) and _accepts(function, name):
        return Presence.DEFINED
    scope = _Scope()
    _bind(owner, scope, "")
    if isinstance(owner, ast.ClassDef) and name in scope.names:
        return Presence.DEFINED
    is_mentioned = any(
        (isinstance(node, ast.Attribute) and node.attr == name and type(node.ctx) is ast.Store)
        or (isinstance(node, ast.Constant) and node.value == name)
        for node in ast.walk(owner)
    )
    return Presence.MENTIONED if is_mentioned else Presence.ABSENT
