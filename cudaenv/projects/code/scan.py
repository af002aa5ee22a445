"""What one file imports, which names it uses from those modules, and which Pythons it is for."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from cudaenv.projects.code.sources import Source

_CATCHES_IMPORTS = re.compile(r"\b((Base)?Exception|(Import|ModuleNotFound|Attribute|OS)Error)\b")
_ASKS_WHAT_IS_THERE = re.compile(
    r"(?i)version|hasattr|TYPE_CHECKING|PY[23]|platform|os\.name|find_spec|legacy|^\s*if (False|0)"
)
_ASSERTS_VERSION = re.compile(r"(\w+)\.__version__ == '(\d[\w.]*)'")
_COMPILES_A_MODULE = ("torch.utils.cpp_extension.load", "torch.utils.cpp_extension.load_inline")
_ENDS_PROGRAM = ("exit", "quit", "_exit")
_SYNTAX_SINCE = {
    "JoinedStr": "3.6",
    "AnnAssign": "3.6",
    "NamedExpr": "3.8",
    "Match": "3.10",
    "TryStar": "3.11",
    "TypeAlias": "3.12",
    "TypeVar": "3.12",
    "TemplateStr": "3.14",
}
_SHOWS_ITS_NAME = re.compile(r"\{[^{}=!<>]+= *[}:!]")  # f"{loss=}"
_GENERIC_SINCE_3_9 = ("list", "dict", "tuple", "set", "frozenset", "type")
_ONLY_IN_PYTHON_2 = ("xrange", "raw_input")
_LEAVES = (ast.Constant, ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop)


class Need(IntEnum):
    GUARDED = 0  # the code goes on without it
    ON_A_PATH = 1  # in a function, or under an `if`
    AS_SCRIPT = 2  # whenever the file is run as a script
    SURE = 3


class Import(NamedTuple):
    module: str
    member: str  # empty for `import module`
    level: int  # the dots of a relative import
    need: Need
    number: int


class Place(NamedTuple):
    need: Need
    number: int


class Sign(NamedTuple):
    """A line that only some Pythons can run."""

    number: int
    text: str


@dataclass
class Module:
    imports: list[Import] = field(default_factory=list)
    aliases: dict[str, str | None] = field(default_factory=dict)  # None if it may be several
    names: dict[str, Place] = field(default_factory=dict)  # dotted, as they are written
    assigned: set[str] = field(default_factory=set)  # those that the file sets, likewise
    folders: list[str] = field(default_factory=list)  # what it adds to sys.path, as far as known
    variables: dict[str, str] = field(default_factory=dict)  # of the environment, that it sets
    pythons: dict[str, Sign] = field(default_factory=dict)  # by bounds, such as >=3.8
    versions: dict[str, Sign] = field(default_factory=dict)  # that it asserts, by module
    of_python_2: Sign | None = None  # a built-in name that Python 3 lacks


def of(sources: Iterable[Source]) -> Module:
    scanner = _Scanner()
    for source in sources:
        scanner.read(source)
    return scanner.finished()


@dataclass
class _Scope:
    bound: set[str] = field(default_factory=set)
    names: dict[str, Place] = field(default_factory=dict)

    def add(self, name: str, place: Place) -> None:
        if name not in self.names or place.need > self.names[name].need:
            self.names[name] = place

    def free(self) -> Iterable[tuple[str, Place]]:
        return (pair for pair in self.names.items() if pair[0].partition(".")[0] not in self.bound)


class _Scanner:
    """ast.NodeVisitor takes twice as long as the parsing, so this has its own dispatch."""

    def __init__(self) -> None:
        self._module = Module()
        self._top = self._scope = _Scope()
        self._lines: Sequence[str] = ()
        self._offset = 0
        self._called: dict[str, Need] = {}
        self._texts: dict[str, str] = {}  # of the variables that are set to a string
        self._has_star = self._has_lazy_annotations = False
        self._visitors: dict[type, Callable[[Any, Need], None]] = {
            ast.Name: self._name,
            ast.Attribute: self._attribute,
            ast.Call: self._call,
            ast.Assign: self._assign,
            ast.Assert: self._assert,
            ast.Import: self._import,
            ast.ImportFrom: self._import_from,
            ast.If: self._if,
            ast.IfExp: self._if,
            ast.BoolOp: self._bool_op,
            ast.Try: self._try,
            ast.With: self._with,
            ast.ClassDef: self._class,
            ast.arg: self._argument,
            ast.AnnAssign: self._annotated,
            ast.JoinedStr: self._f_string,
            **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda), self._function),
        }

    def read(self, source: Source) -> None:
        self._lines, self._offset = source.text.split("\n"), source.first_line - 1
        if source.bounds:
            self._limit(source.bounds, source.old_line)
        waiting = [node for node in source.tree.body if type(node) is ast.FunctionDef]
        for node in source.tree.body:
            if type(node) is not ast.FunctionDef:
                self._visit(node, Need.SURE)
        # What a function imports is needed if the function is sure to be called, as `main` is.
        while called := [node for node in waiting if node.name in self._called]:
            waiting = [node for node in waiting if node.name not in self._called]
            for node in called:
                self._function(node, Need.SURE, self._called[node.name])
        for node in waiting:
            self._function(node, Need.SURE)

    def finished(self) -> Module:
        module = self._module
        module.names = dict(self._top.free())
        old = [module.names.pop(name) for name in _ONLY_IN_PYTHON_2 if name in module.names]
        if not old or self._has_star or not any(place.need for place in old):
            module.of_python_2 = None
        return module

    def _sign(self, number: int) -> Sign:
        return Sign(number + self._offset, "".join(self._lines[number - 1 : number]).strip())

    def _limit(self, bounds: str, number: int) -> None:
        if bounds not in self._module.pythons:
            self._module.pythons[bounds] = self._sign(number)

    def _visit(self, node: Any, need: Need) -> None:
        kind = type(node)
        if visitor := self._visitors.get(kind):
            visitor(node, need)
        elif not isinstance(node, _LEAVES):
            if kind.__name__ in _SYNTAX_SINCE:
                self._limit(f">={_SYNTAX_SINCE[kind.__name__]}", node.lineno)
            self._children(node, need)

    def _children(self, node: ast.AST, need: Need) -> None:
        for name in node._fields:
            value = getattr(node, name, None)
            if type(value) is list:
                self._each(value, need)
            elif isinstance(value, ast.AST):
                self._visit(value, need)

    def _each(self, nodes: Iterable[object], need: Need) -> None:
        for node in nodes:
            if isinstance(node, ast.AST):
                self._visit(node, need)

    def _name(self, node: ast.Name, need: Need) -> None:
        if type(node.ctx) is not ast.Load:
            self._scope.bound.add(node.id)
        elif node.id in _ONLY_IN_PYTHON_2 and node.id not in self._module.aliases:
            self._module.of_python_2 = self._module.of_python_2 or self._sign(node.lineno)
            self._scope.add(node.id, Place(need, node.lineno))

    def _attribute(self, node: ast.Attribute, need: Need) -> None:
        parts, root = [node.attr], node.value
        while type(root) is ast.Attribute:
            parts.append(root.attr)
            root = root.value
        if type(root) is not ast.Name:
            self._visit(root, need)
        elif root.id in self._module.aliases or (self._has_star and root.id != "self"):
            name = ".".join([root.id, *reversed(parts)])
            if type(node.ctx) is not ast.Load:
                self._module.assigned.add(name)
                return
            need = need if self._scope is self._top else min(need, Need.ON_A_PATH)
            self._scope.add(name, Place(need, node.lineno + self._offset))

    def _call(self, node: ast.Call, need: Need) -> None:
        function = node.func
        if need >= Need.AS_SCRIPT:
            # absl's `app.run(main)` and the like
            is_runner = type(function) is ast.Attribute and function.attr == "run" and node.args
            called = node.args[0] if is_runner else function
            if type(called) is ast.Name:
                self._called[called.id] = max(need, self._called.get(called.id, need))
        if type(function) is ast.Attribute and function.attr in ("append", "insert", "extend"):
            if dotted(function.value).endswith("sys.path") and node.args:
                self._module.folders.append("/".join(_strings_in(node.args[-1])))
        elif type(function) is ast.Attribute and function.attr == "setdefault" and node.args[1:]:
            self._set_item(function.value, node.args[0], node.args[1], need)
        elif node.keywords or node.args[1:]:
            self._compiled_module(node)
        self._visit(function, need)
        self._each(node.args, need)
        self._each(node.keywords, need)

    def _compiled_module(self, node: ast.Call) -> None:
        """Once the code has compiled it, it can be imported by its name."""
        root, dot, rest = dotted(node.func).partition(".")
        if f"{self._module.aliases.get(root)}{dot}{rest}" in _COMPILES_A_MODULE:
            for name in (*node.args[:1], *(k.value for k in node.keywords if k.arg == "name")):
                self._module.assigned.update(
                    _strings_in(name) or [self._texts.get(dotted(name), "")]
                )

    def _assign(self, node: ast.Assign, need: Need) -> None:
        target = node.targets[0]
        if type(target) is ast.Subscript:
            self._set_item(target.value, target.slice, node.value, need)
        elif type(target) is ast.Name and type(node.value) is ast.Constant:
            self._texts[target.id] = str(node.value.value)
        self._each(node.targets, need)
        self._visit(node.value, need)

    def _assert(self, node: ast.Assert, need: Need) -> None:
        found = _ASSERTS_VERSION.fullmatch(ast.unparse(node.test)) if need is Need.SURE else None
        if found and (module := self._module.aliases.get(found[1])):
            self._module.versions[module] = Sign(node.lineno + self._offset, found[2])
        self._children(node, need)

    def _set_item(self, owner: ast.expr, key: ast.expr, value: ast.expr, need: Need) -> None:
        if type(key) is not ast.Constant or type(key.value) is not str:
            return
        if dotted(owner) == "sys.modules":
            self._module.assigned.add(key.value)
        elif dotted(owner) == "os.environ" and need is Need.SURE and type(value) is ast.Constant:
            self._module.variables[key.value] = str(value.value)

    def _alias(self, name: str, whole: str | None, need: Need) -> None:
        aliases = self._module.aliases
        is_one = aliases.get(name, whole) == whole and (need or name in aliases)
        aliases[name] = whole if is_one else None

    def _import(self, node: ast.Import, need: Need) -> None:
        for alias in node.names:
            self._module.imports.append(Import(alias.name, "", 0, need, node.lineno + self._offset))
            top = alias.name.partition(".")[0]
            self._alias(alias.asname or top, alias.name if alias.asname else top, need)

    def _import_from(self, node: ast.ImportFrom, need: Need) -> None:
        module, number = node.module or "", node.lineno + self._offset
        for alias in node.names:
            self._module.imports.append(Import(module, alias.name, node.level, need, number))
            whole = None if node.level else f"{module}.{alias.name}"
            self._alias(alias.asname or alias.name, whole, need)
            self._has_star |= alias.name == "*"
            if whole == "__future__.annotations":
                self._has_lazy_annotations = True
                self._limit(">=3.7", node.lineno)

    def _text_of(self, node: ast.expr) -> str:
        return " ".join(self._lines[node.lineno - 1 : node.end_lineno])

    def _if(self, node: ast.If | ast.IfExp, need: Need) -> None:
        self._visit(node.test, need)
        text = self._text_of(node.test)
        inside = other = min(need, Need.ON_A_PATH)
        if "__main__" in text and type(node.test) is ast.Compare:
            is_negated = type(node.test.ops[0]) is ast.NotEq
            inside = inside if is_negated else min(need, Need.AS_SCRIPT)
        elif _ASKS_WHAT_IS_THERE.search(text):
            inside = other = Need.GUARDED
        for part, own in ((node.body, inside), (node.orelse, other)):
            self._each(part if isinstance(part, list) else [part], own)

    def _bool_op(self, node: ast.BoolOp, need: Need) -> None:
        self._visit(node.values[0], need)
        is_asked = _ASKS_WHAT_IS_THERE.search(self._text_of(node))
        self._each(node.values[1:], Need.GUARDED if is_asked else min(need, Need.ON_A_PATH))

    def _try(self, node: ast.Try, need: Need) -> None:
        goes_on = any(_catches_imports(each) and not _gives_up(each) for each in node.handlers)
        self._each((*node.body, *node.orelse), Need.GUARDED if goes_on else need)
        self._each(node.handlers, Need.GUARDED)
        self._each(node.finalbody, need)

    def _with(self, node: ast.With, need: Need) -> None:
        self._each(node.items, need)
        is_guard = re.search(
            r"suppress|(?i:optional|try_)", self._text_of(node.items[0].context_expr)
        )
        self._each(node.body, Need.GUARDED if is_guard else need)

    def _class(self, node: ast.ClassDef, need: Need) -> None:
        self._scope.bound.add(node.name)
        self._children(node, need)

    def _function(self, node: Any, need: Need, called: Need = Need.ON_A_PATH) -> None:
        self._each(getattr(node, "decorator_list", ()), need)
        self._each(getattr(node, "type_params", ()), need)
        self._each((*node.args.defaults, *node.args.kw_defaults), need)
        if node.args.posonlyargs:
            self._limit(">=3.8", node.lineno)
        arguments = node.args
        named = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
        for annotation in (getattr(node, "returns", None), *(each.annotation for each in named)):
            self._annotation(annotation, need)
        outer, self._scope = self._scope, _Scope()
        outer.bound.add(getattr(node, "name", ""))
        self._each((*named, arguments.vararg, arguments.kwarg), need)
        need = min(need, called)
        for statement in node.body if isinstance(node.body, list) else [node.body]:
            self._visit(statement, need)
            if need > Need.ON_A_PATH and any(type(n) is ast.Return for n in ast.walk(statement)):
                need = Need.ON_A_PATH
        inner, self._scope = self._scope, outer
        for name, place in inner.free():
            outer.add(name, place)

    def _argument(self, node: ast.arg, _: Need) -> None:
        self._scope.bound.add(node.arg)

    def _annotated(self, node: ast.AnnAssign, need: Need) -> None:
        self._limit(">=3.6", node.lineno)
        if self._scope is self._top:
            self._annotation(node.annotation, need)
        self._each((node.target, node.value), need)

    def _annotation(self, node: ast.expr | None, need: Need) -> None:
        if node is None or self._has_lazy_annotations:
            return
        self._visit(node, need)
        for each in ast.walk(node) if need is Need.SURE and type(node) is not ast.Name else ():
            if type(each) is ast.BinOp and type(each.op) is ast.BitOr:
                self._limit(">=3.10", node.lineno)
            elif type(each) is ast.Subscript and dotted(each.value) in _GENERIC_SINCE_3_9:
                self._limit(">=3.9", node.lineno)

    def _f_string(self, node: ast.JoinedStr, need: Need) -> None:
        self._limit(">=3.6", node.lineno)
        # The tree has the same for f"loss={loss!r}", so the text decides.
        has_equals = any(type(v) is ast.Constant and "=" in str(v.value) for v in node.values)
        if has_equals and _SHOWS_ITS_NAME.search(self._text_of(node)):
            self._limit(">=3.8", node.lineno)
        self._each(node.values, need)


def dotted(node: ast.expr) -> str:
    if type(node) is ast.Attribute:
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if type(node) is ast.Name else ""


def meaning(written: str, aliases: Mapping[str, str | None]) -> str | None:
    """The whole name, such as numpy.zeros for np.zeros."""
    root, dot, rest = written.partition(".")
    start = aliases.get(root)
    return start and f"{start}{dot}{rest}"


def _strings_in(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Constant):
        return [node.value.strip("/")] if isinstance(node.value, str) else []
    return [text for child in ast.iter_child_nodes(node) for text in _strings_in(child)]


def _catches_imports(handler: ast.ExceptHandler) -> bool:
    return handler.type is None or bool(_CATCHES_IMPORTS.search(ast.unparse(handler.type)))


def _gives_up(handler: ast.ExceptHandler) -> bool:
    last = handler.body[-1]
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call):
        return dotted(last.value.func).rpartition(".")[2] in _ENDS_PROGRAM
    return isinstance(last, ast.Raise)
