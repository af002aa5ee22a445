"""Platform selectors in an environment file: `pkg  # [win]` and `sel(linux): pkg`."""

import ast
import platform
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from cudaenv.errors import FormatError
from cudaenv.projects.requirement import Line, shortened
from cudaenv.system.yamlfile import Node

_COMMENT = re.compile(r"\s#\s*\[([^\[\]]*)\](?:\s|$)")
_KEY = re.compile(r"sel\((.*)\)")
_LONGEST = 200
_OF_MACHINE = {
    "x86_64": ("x86", "x86_64", "linux64"),
    "aarch64": ("aarch64",),
    "ppc64le": ("ppc64le",),
    "s390x": ("s390x",),
}
_EVERYWHERE = ("linux", "unix")
_NOWHERE = ("win", "win32", "win64", "osx", "osx64", "arm64", "linux32", "armv6l", "armv7l")
_NAMES = {*_EVERYWHERE, *_NOWHERE, *(name for names in _OF_MACHINE.values() for name in names)}


@lru_cache(maxsize=256)
def _holds(selector: str, machine: str) -> bool | None:
    """None if it is not understood. The text is parsed, and never run."""
    if len(selector) > _LONGEST or not re.fullmatch(r"[a-z0-9_() ]+", selector):
        return None
    try:
        tree = ast.parse(selector.strip(), mode="eval")
        return _value(tree.body, {*_EVERYWHERE, *_OF_MACHINE.get(machine, ())})
    except (SyntaxError, ValueError, MemoryError):
        return None


def _value(node: ast.expr, true: set[str]) -> bool:
    if isinstance(node, ast.Name) and node.id in _NAMES:
        return node.id in true
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return not _value(node.operand, true)
    if isinstance(node, ast.BoolOp):
        values = [_value(part, true) for part in node.values]
        return all(values) if isinstance(node.op, ast.And) else any(values)
    raise ValueError("not a selector")


def _not_understood(line: Line) -> FormatError:
    return line.fail(
        f"the selector [{shortened(line.text)}] is not one that cudaenv knows",
        "Use linux, unix, win, osx, x86_64, aarch64 or ppc64le, with `and`, `or` and `not`.\n"
        "If this is a comment, remove its square brackets.",
    )


def apply(text: str, path: Path) -> str:
    """Empties each line that is for another platform, and the lines nested below it."""
    lines, machine = text.split("\n"), platform.machine()
    dropped_depth = None
    for index, line in enumerate(lines):
        content = line.lstrip()
        if not content or content.startswith("#"):
            continue
        # A list may start in the same column as its key, and is still nested below it.
        depth = (len(line) - len(content), content.startswith("-"))
        if dropped_depth is not None and depth > dropped_depth:
            lines[index] = ""
            continue
        dropped_depth = None
        if match := _COMMENT.search(line):
            holds = _holds(match[1].lower(), machine)
            if holds is None and not line[match.end() :].strip():
                raise _not_understood(Line(path, index + 1, match[1]))
            if holds is False:
                lines[index], dropped_depth = "", depth
    return "\n".join(lines)


def selected(entries: Node) -> Iterator[Node]:
    """A list's entries, with each `sel(...)` replaced by what it holds for this platform."""
    for entry in entries.items():
        pairs = entry.pairs() if entry.is_mapping else []
        match = _KEY.fullmatch(pairs[0][0].text()) if len(pairs) == 1 else None
        if match is None:
            yield entry
            continue
        holds, value = _holds(match[1].lower(), platform.machine()), pairs[0][1]
        if holds is None:
            raise _not_understood(Line(entry.path, entry.line, match[1]))
        if holds:
            yield from [value] if value.is_mapping else selected(value)
