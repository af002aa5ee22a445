"""How much a module's text depends on a name of another package."""

import ast
import re
from collections.abc import Iterator
from enum import IntEnum

from cudaenv.conflicts.contents import parsed

_ASKS_FOR_RELEASE = re.compile(
    r"(?i)version|hasattr|greater|at_least|less_than|signature|TYPE_CHECKING|_\d+_\d+"
)


class Use(IntEnum):
    """A release does without a name if it needs it less than the one that failed."""

    NONE = 0
    GUARDED = 1  # under `try`, or under an `if` that asks what is installed
    PLAIN = 2


def use_of(dotted: str, source: str) -> Use:
    """Text that cannot be parsed is taken to need it."""
    name = dotted.rpartition(".")[2]
    if name not in source:
        return Use.NONE
    tree = parsed(source)
    try:
        return max(_uses(tree, dotted, Use.PLAIN), default=Use.NONE) if tree else Use.PLAIN
    except RecursionError:
        return Use.PLAIN


def run_on_import(source: str) -> Iterator[tuple[int, str]]:
    """The modules that a module imports with no guard, each with its line. Unlike the sure ones,
    they may stand under an `if`."""
    waiting: list[ast.AST] = list(tree.body) if (tree := parsed(source)) else []
    for node in waiting:  # the list grows as it is read
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.lineno, node.module
        elif isinstance(node, ast.If) and not _asks_for_release(node):
            waiting += node.body + node.orelse


def _uses(node: ast.AST, dotted: str, use: Use) -> Iterator[Use]:
    if _mentions(node, dotted):
        yield use
    is_choice = isinstance(node, ast.If | ast.IfExp)
    if isinstance(node, ast.Try) or (is_choice and _asks_for_release(node)):
        use = Use.GUARDED
    for child in ast.iter_child_nodes(node):
        yield from _uses(child, dotted, use)


def _asks_for_release(node: ast.AST) -> bool:
    return bool(_ASKS_FOR_RELEASE.search(ast.unparse(next(ast.iter_child_nodes(node)))))


def _mentions(node: ast.AST, dotted: str) -> bool:
    start, _, name = dotted.rpartition(".")
    if isinstance(node, ast.Import | ast.ImportFrom):
        source = getattr(node, "module", None)
        imported = (".".join(filter(None, (source, alias.name))) for alias in node.names)
        is_absolute = not getattr(node, "level", 0)
        return is_absolute and any(f"{each}.".startswith(f"{dotted}.") for each in imported)
    if isinstance(node, ast.Attribute) and node.attr == name:
        # The cure for `a.name` is often `a.b.name`. A plain name may be any alias.
        owner = node.value
        is_in_class = start.rpartition(".")[2][:1].isupper()
        return is_in_class or not isinstance(owner, ast.Attribute) or start.endswith(owner.attr)
    return isinstance(node, ast.keyword) and node.arg == name
