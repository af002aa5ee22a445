"""The values in a setup.py that can be known without running it."""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cudaenv.projects.requirement import Line, Unknown
from cudaenv.projects.syntax import pip_lines

_MOST_STEPS = 50_000
_DEEPEST = 40
_MUST_RUN = "only running this file would tell its value"
_CONDITIONAL = "it depends on a condition that only running this file would decide"


class _Write(NamedTuple):
    """A statement that sets a variable, or adds to it."""

    value: ast.expr
    replaces: bool
    is_conditional: bool
    key: ast.expr | None = None  # for `name[key] = value`


class PythonValues:
    """Scopes are not told apart, since such files seldom use one name for two lists."""

    def __init__(self, path: Path, text: str, tree: ast.Module) -> None:
        self._path, self._lines = path, text.split("\n")
        self._writes: dict[str, list[_Write]] = {}
        self._functions: dict[str, ast.FunctionDef] = {}
        self._steps = 0
        self._collect(tree.body, is_conditional=False)
        self._listed = _table_of_requirements(tree)

    def _collect(self, body: list[ast.stmt], is_conditional: bool) -> None:
        for node in body:
            for target, value, replaces in _assignments(node):
                self._record(target, _Write(value, replaces, is_conditional))
            if isinstance(node, ast.If):
                is_main = "__name__" in self._lines[node.lineno - 1]
                self._collect([*node.body, *node.orelse], is_conditional or not is_main)
            elif isinstance(node, ast.FunctionDef | ast.With | ast.Try | ast.For):
                if isinstance(node, ast.FunctionDef):
                    self._functions[node.name] = node
                self._collect(node.body, is_conditional)

    def _record(self, target: ast.expr, write: _Write) -> None:
        if isinstance(target, ast.Name):
            self._writes.setdefault(target.id, []).append(write)
        elif isinstance(target, ast.Subscript):
            self._record(target.value, write._replace(replaces=False, key=target.slice))
        elif isinstance(target, ast.Tuple) and target.elts:
            self._record(target.elts[0], write)  # such as `requirements, links = read()`

    def _writes_of(self, node: ast.Name) -> list[_Write]:
        """Those above the place where it is used, from the last plain assignment on."""
        writes = [w for w in self._writes.get(node.id, []) if not _spans(w.value, node)]
        self._steps += len(writes)
        writes = [write for write in writes if write.value.lineno <= node.lineno] or writes
        plain = [i for i, write in enumerate(writes) if write.replaces and not write.is_conditional]
        return writes[plain[-1] if plain else 0 :]

    def _is_spent(self, depth: int) -> bool:
        self._steps += 1
        return self._steps > _MOST_STEPS or depth > _DEEPEST

    def text(self, node: ast.expr | None, depth: int = 0) -> str | None:
        if self._is_spent(depth):
            return None
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value
        if isinstance(node, ast.Name) and len(writes := self._writes_of(node)) == 1:
            return None if writes[0].is_conditional else self.text(writes[0].value, depth + 1)
        if isinstance(node, ast.FormattedValue):
            return self.text(node.value, depth + 1)
        if isinstance(node, ast.JoinedStr):
            parts = node.values
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            parts = [node.left, node.right]
        else:
            return None
        texts = [self.text(part, depth + 1) for part in parts]
        return None if None in texts else "".join(filter(None, texts))[:100_000]

    def mapping(self, node: ast.expr | None, depth: int = 0) -> dict[str, ast.expr]:
        """The known keys of a dict, or the keywords of a call."""
        pairs: list[tuple[str | None, ast.expr]] = []  # with no key, as in `**more`
        if self._is_spent(depth):
            return {}
        if isinstance(node, ast.Dict):
            pairs = [(self.text(k), v) for k, v in zip(node.keys, node.values, strict=True)]
        elif isinstance(node, ast.Call):
            pairs = [(keyword.arg, keyword.value) for keyword in node.keywords]
        elif isinstance(node, ast.Name):
            pairs = [(self.text(w.key), w.value) for w in self._writes_of(node)]
        found: dict[str, ast.expr] = {}
        for key, value in pairs:
            found |= {key: value} if key else self.mapping(value, depth + 1)
        return found

    def requirements(self, node: ast.expr, depth: int = 0) -> list[Line | Unknown]:
        """The lines for pip that an expression gives. One that reads a file gives `-r FILE`."""
        if self._is_spent(depth):
            return [self._unknown(node, _MUST_RUN)]
        text = self.text(node)
        if text is not None:
            lines = pip_lines.lines_of(self._path, text)
            return [Line(self._path, node.lineno + line.number - 1, line.text) for line in lines]
        if isinstance(node, ast.Name) and (writes := self._writes_of(node)):
            return [item for write in writes for item in self._written(write, depth)]
        parts = self._parts(node)
        if parts is not None:
            return [item for part in parts for item in self.requirements(part, depth + 1)]
        if include := self._include(node):
            return [include]
        returned = self._returned(node)
        if len(returned) == 1:
            return self.requirements(returned[0], depth + 1)
        return [self._unknown(node, _CONDITIONAL if isinstance(node, ast.IfExp) else _MUST_RUN)]

    def _written(self, write: _Write, depth: int) -> list[Line | Unknown]:
        if write.is_conditional:
            return [self._include(write.value) or self._unknown(write.value, _CONDITIONAL)]
        return self.requirements(write.value, depth + 1)

    def _parts(self, node: ast.expr) -> list[ast.expr] | None:
        """The expressions that a list is put together from."""
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return node.elts
        if isinstance(node, ast.Starred):
            return [node.value]
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            is_text = self.text(node.left) is not None or self.text(node.right) is not None
            return None if is_text else [node.left, node.right]
        if isinstance(node, ast.Subscript):
            key = self.text(node.slice) or ""
            value = self.mapping(node.value).get(key) or self._listed.get(key)
            return [value] if value else None
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            is_split = node.func.attr in ("split", "splitlines", "strip")
            return [node.func.value] if is_split else None
        if isinstance(node, ast.Call) and called_name(node) in ("list", "sorted", "tuple", "set"):
            return node.args
        if isinstance(node, ast.Call) and node.args and called_name(node) in self._functions:
            listed = [self._listed.get(self.text(argument) or "") for argument in node.args]
            return None if None in listed else list(filter(None, listed))
        return None

    def _returned(self, node: ast.expr) -> list[ast.expr]:
        function = self._functions.get(called_name(node)) if isinstance(node, ast.Call) else None
        if function is None or function.args.args:
            return []
        return [n.value for n in ast.walk(function) if isinstance(n, ast.Return) and n.value]

    def _include(self, node: ast.expr) -> Line | None:
        """The nearest requirements file that an expression names, through variables and calls."""
        pending: list[ast.AST] = [node]
        seen: set[str] = set()
        for current in pending:
            nodes = list(ast.walk(current))
            self._steps += len(nodes)
            if self._is_spent(0):
                break
            texts = [n.value for n in nodes if isinstance(n, ast.Constant)]
            if name := self._file_in([text for text in texts if isinstance(text, str)]):
                return Line(self._path, node.lineno, pip_lines.option("-r", name))
            for used in (n for n in nodes if isinstance(n, ast.Name) and n.id not in seen):
                seen.add(used.id)
                pending += [write.value for write in self._writes_of(used)]
                pending += filter(None, [self._functions.get(used.id)])
        return None

    def _file_in(self, texts: list[str]) -> str:
        for name in (text.lstrip("/") for text in texts if text.endswith((".txt", ".in"))):
            for path in (name, f"requirements/{name}"):
                if "req" in path.lower() and os.path.isfile(self._path.parent / path):
                    return path
        return ""

    def _unknown(self, node: ast.expr, reason: str) -> Unknown:
        return Unknown(Line(self._path, node.lineno, self._lines[node.lineno - 1].strip()), reason)


def _table_of_requirements(tree: ast.Module) -> dict[str, ast.expr]:
    """Many projects list every requirement once, index that list, and write `deps["torch"]`."""
    indexed = {
        name.id
        for node in ast.walk(tree)
        if isinstance(node, ast.DictComp)
        for name in ast.walk(node.generators[0].iter)
        if isinstance(name, ast.Name)
    }
    found: dict[str, ast.expr] = {}
    for statement in tree.body:
        for target, value, _ in _assignments(statement):
            if getattr(target, "id", None) in indexed and isinstance(value, ast.List):
                for item in value.elts:
                    if isinstance(item, ast.Constant) and isinstance(item.value, str):
                        found[re.split(r"[\[!=<>~@; ]", item.value)[0]] = item
    return found


def called_name(call: ast.Call) -> str:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")


def _spans(outer: ast.expr, inner: ast.expr) -> bool:
    start, end = (
        (outer.lineno, outer.col_offset),
        (outer.end_lineno or 0, outer.end_col_offset or 0),
    )
    return start <= (inner.lineno, inner.col_offset) < end


def _assignments(node: ast.stmt) -> Iterator[tuple[ast.expr, ast.expr, bool]]:
    """Each target, its value, and whether that replaces the earlier value."""
    if isinstance(node, ast.Assign):
        yield from ((target, node.value, True) for target in node.targets)
    elif isinstance(node, ast.AnnAssign | ast.AugAssign) and node.value:
        yield node.target, node.value, isinstance(node, ast.AnnAssign)
    elif isinstance(node, ast.With):
        yield from ((i.optional_vars, i.context_expr, True) for i in node.items if i.optional_vars)
    elif isinstance(node, ast.For):
        yield node.target, node.iter, True
    elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        adds = called_name(call) in ("append", "extend", "insert", "update")
        if adds and call.args and isinstance(call.func, ast.Attribute):
            yield call.func.value, call.args[-1], False
