"""Each line of a project that uses another package, also where no entry point leads."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from cudaenv.catalog import changed_calls, removed_names
from cudaenv.catalog.changed_calls import ChangedCall
from cudaenv.catalog.removed_names import Change, RemovedName
from cudaenv.projects.code import scan, sources
from cudaenv.projects.code.project_code import MOST_FILES
from cudaenv.projects.code.scan import Module, Need
from cudaenv.projects.code.sources import Source
from cudaenv.projects.code.tree import COMPILED, Tree
from cudaenv.projects.requirement import Line
from cudaenv.system import files


@dataclass
class EveryUse:
    """The text of each line is the name, or the call, as it is written there."""

    names: list[tuple[str, Line]] = field(default_factory=list)  # with the whole dotted name
    imports: set[Line] = field(default_factory=set)  # those of them that are imports
    calls: list[tuple[ChangedCall, Line]] = field(default_factory=list)
    words: list[tuple[RemovedName, Line]] = field(default_factory=list)  # in no module


def in_tree(tree: Tree) -> EveryUse:
    found = EveryUse()
    aliases: dict[str, str] = {}
    borrowed: list[Line] = []  # names that only a `from ... import *` can explain
    for path in islice(tree.files, MOST_FILES):
        if path.suffix in COMPILED:
            found.words += words_in(path)
        elif path.suffix in (".py", ".ipynb"):
            with suppress(sources.UnreadableError, RecursionError):
                module = scan.of(parts := sources.read(path))
                borrowed += _add(path, parts, module, found)
                aliases |= {name: whole for name, whole in module.aliases.items() if whole}
    meant = ((scan.meaning(line.text, aliases), line) for line in borrowed)
    found.names += ((name, line) for name, line in meant if name)
    found.names.sort(key=lambda pair: (pair[1].path, pair[1].number))
    return found


def words_in(path: Path) -> Iterator[tuple[RemovedName, Line]]:
    """The headers and macros that C++ and CUDA code uses."""
    rows = [row for row in removed_names.all_names() if row.change is Change.COMPILED]
    text = files.text_of(path, sources.LARGEST_SCRIPT)
    for row in (row for row in rows if row.name in text):
        for number, line in enumerate(text.split("\n"), 1):
            if re.search(rf"(?<!\w){re.escape(row.name)}(?!\w)", line.partition("//")[0]):
                yield row, Line(path, number, row.name)


def _add(path: Path, parts: list[Source], module: Module, found: EveryUse) -> list[Line]:
    """Returns the lines whose names the file does not import itself."""
    others = []
    for each in module.imports:
        if each.need and not each.level:
            name = ".".join(filter(None, [each.module, each.member.strip("*")]))
            found.names.append((name, Line(path, each.number, name)))
            found.imports.add(Line(path, each.number, name))
    options = {row.name: row for row in removed_names.all_names() if row.name.startswith("--")}
    for source in parts:
        for node in _outermost(source.tree):
            number = node.lineno + source.first_line - 1
            if isinstance(node, ast.Attribute):
                line = Line(path, number, scan.dotted(node))
                if not _is_needed(line.text, module):
                    continue
                if line.text.partition(".")[0] not in module.aliases:
                    others.append(line)
                elif whole := scan.meaning(line.text, module.aliases):
                    found.names.append((whole, line))
            elif isinstance(node, ast.Call):
                found.calls += ((row, Line(path, number, text)) for row, text in _changes(node))
                first = getattr(node.args[0], "value", None) if node.args else None
                if isinstance(first, str) and first in options and "-rank" not in source.text:
                    found.words.append((options[first], Line(path, number, first)))
    return others


def _outermost(tree: ast.Module) -> Iterator[ast.expr]:
    """The calls, and the dotted names that are no start of a longer one."""
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.Call)]
    inner = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
    return (node for node in nodes if isinstance(node, ast.Call) or id(node) not in inner)


def _is_needed(written: str, module: Module) -> bool:
    """False if the code does without the name, or sets it itself."""
    place = module.names.get(written)
    return place is not None and place.need is not Need.GUARDED and written not in module.assigned


def _changes(call: ast.Call) -> Iterator[tuple[ChangedCall, str]]:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "?")
    for row in changed_calls.of_function(name):
        if row.holds_for(ast.unparse(call)):
            yield row, ast.unparse(call.func)
