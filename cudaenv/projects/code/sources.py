"""The syntax tree of a script or a notebook, which may be written for Python 2."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from cudaenv.system import files

LARGEST_SCRIPT = 1 << 20
LARGEST_NOTEBOOK = 1 << 24
# Each turns a form that Python no longer reads into one that it does, on the same line.
_OLD_FORMS = [
    (re.compile(form, re.MULTILINE), new, bounds)
    for form, new, bounds in (
        (r"(?<=[(,\s])async(?= *[=,)])", "async_", "<3.7"),
        (r"((?:^|[:;])[ \t]*)(?:print|exec)[ \t]+(?=[^\s(=#.,>])", r"\1_ = ", "<3"),
        (r"""((?:^|[:;])[ \t]*)print(?=["'])""", r"\1_ = ", "<3"),
        (r"^([ \t]*except\b[^#\n]*), *(\w+ *:)", r"\1 as \2", "<3"),
        (r"((?:^|[:;])[ \t]*)raise +([\w.]+ *,)", r"\1_ = \2", "<3"),
        (r"\blambda *\(([\w ,()]*)\) *:", "lambda _:", "<3"),
        (r"(?<![\w.])(?<![eE][-+])0+(?=[1-7])|(?<=\d)L\b|\bu(?=r[\"'])|`", "", "<3"),
        (r"<>", "!=", "<3"),
    )
]
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:\w+ *= *)?[%!?].*$")
_CELL_SOURCE = re.compile(r'"(?:source|input)" *: *(\[\n)?')
_RUNS_PYTHON = ("%%time", "%%capture")


class UnreadableError(Exception):
    """Its text says why."""


class Source(NamedTuple):
    tree: ast.Module
    text: str
    first_line: int = 1  # in the file
    bounds: str = ""  # on the Python, where only old ones can read it
    old_line: int = 0  # the first that shows that


def read(path: Path) -> list[Source]:
    """One for a script, and one for each cell of a notebook."""
    is_notebook = path.suffix == ".ipynb"
    largest = LARGEST_NOTEBOOK if is_notebook else LARGEST_SCRIPT
    try:
        if path.stat().st_size > largest:
            raise UnreadableError(f"it is larger than {largest >> 20} MiB")
        text = decode_source(files.read_bytes(path, largest))
        return list(_cells(text)) if is_notebook else [_parsed(text)]
    except OSError as error:
        raise UnreadableError(error.strerror) from None
    except SyntaxError as error:
        where = f"line {error.lineno}: " if error.lineno else ""
        raise UnreadableError(f"{where}{error.msg}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, MemoryError):
        kind = "a notebook" if is_notebook else "Python code"
        raise UnreadableError(f"it is not {kind} that cudaenv can read") from None


def _tree(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def _parsed(text: str) -> Source:
    try:
        return Source(_tree(text), text)
    except SyntaxError as error:
        first = error
    changed = text
    for form, new, bounds in (*_OLD_FORMS, (re.compile("\t"), " " * 8, "<3")):
        changed, count = form.subn(new, changed)
        try:
            if count:
                return Source(_tree(changed), text, 1, bounds, first.lineno or 1)
        except SyntaxError:
            continue
    raise first


def _cells(text: str) -> Iterator[Source]:
    """A cell that is not Python is left out."""
    notebook = json.loads(text)
    cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
    starts, number, counted = _CELL_SOURCE.finditer(text), 1, 0
    for cell in cells:
        if start := next(starts, None):
            number, counted = number + text.count("\n", counted, start.end()), start.end()
        code = "".join(cell.get("source", cell.get("input", "")))
        is_python = not code.startswith("%%") or code.startswith(_RUNS_PYTHON)
        if cell["cell_type"] == "code" and is_python:
            try:
                yield _parsed(_MAGIC.sub(r"\1pass", code))._replace(first_line=number)
            except SyntaxError:
                continue
