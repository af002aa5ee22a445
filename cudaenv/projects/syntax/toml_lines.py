"""TOML with the line of each value, which the standard parser does not keep."""

import re
from bisect import bisect
from pathlib import Path
from typing import Any

from cudaenv.errors import FormatError
from cudaenv.projects.requirement import Line
from cudaenv.system import tomlfile

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")
_MERGE_MARKER = re.compile(r"(?m)^(<{7}|>{7})( |$)")
_TYPE_NAMES: dict[type, str] = {
    dict: "a table",
    list: "a list in square brackets",
    str: "text in quotes",
}


class TomlFile:
    def __init__(self, path: Path, text: str) -> None:
        if marker := _MERGE_MARKER.search(text):
            place = Line(path, text.count("\n", 0, marker.start()) + 1, marker[0])
            hint = "Finish the merge. For a lock, take one side and run its tool again."
            raise place.fail("it has the marks of a merge conflict", hint)
        self.path, self.root = path, tomlfile.parse(path, text)
        self._text = _COMMENT_LINE.sub("", text)
        self._line_ends = [match.end() for match in re.finditer("\n", self._text)]

    def get(self, kind: type, *keys: str) -> Any:
        """The value at these keys, or an empty one. Another type is an error."""
        value: Any = self.root
        for depth, key in enumerate(keys, 1):
            if key not in value:
                return kind()
            value, expected = value[key], kind if depth == len(keys) else dict
            if not isinstance(value, expected):
                raise self.wrong_type(expected, *keys[:depth])
        return value

    def wrong_type(self, expected: type, *keys: str) -> FormatError:
        problem = f"`{'.'.join(keys)}` has a value of the wrong type"
        return self.line("", *keys).fail(problem, f"Write it as {_TYPE_NAMES[expected]}.")

    def line(self, text: str, *keys: str) -> Line:
        """A `Line` with this text, at the place of the keys."""
        return self._line_at(self._offset(keys), text)

    def strings(self, *keys: str) -> list[Line]:
        """The texts in a list, each at its own line. Tables in it are left out."""
        values, found = self.get(list, *keys), []
        offset = self._offset(keys) if values else 0
        for value in values:
            if isinstance(value, str):
                start = re.split(r"""["'\\]""", value)[0]
                match = re.compile(rf"""["']{re.escape(start)}["'\\]""").search(self._text, offset)
                offset = match.end() - 1 if match else offset
                found.append(self._line_at(offset, " ".join(value.split())))
            elif not isinstance(value, dict):
                raise self.wrong_type(str, *keys)
        return found

    def tables(self, *keys: str) -> list[dict[str, Any]]:
        values: list[dict[str, Any]] = self.get(list, *keys)
        if not all(isinstance(value, dict) for value in values):
            raise self.wrong_type(dict, *keys)
        return values

    def line_with(self, value: str, text: str) -> Line:
        """A `Line` with this text, where the value first stands."""
        return self._line_at(max(self._text.find(value), 0), text)

    def _line_at(self, offset: int, text: str) -> Line:
        return Line(self.path, bisect(self._line_ends, offset) + 1, text)

    def _offset(self, keys: tuple[str, ...]) -> int:
        """Finds the longest header that the keys start with, and then each further key."""
        names = [rf"""["']?{re.escape(key)}["']?""" for key in keys]
        offset = in_header = 0
        for count in range(len(names), 0, -1):
            dotted = r" *\. *".join(names[:count])
            if header := re.search(rf"(?m)^[ \t]*\[\[? *{dotted} *\]", self._text):
                offset, in_header = header.end(), count
                break
        for name in names[in_header:]:
            if key := re.compile(rf"(?<![\w-]){name} *(=(?!=)|\.)").search(self._text, offset):
                offset = key.end()
        return offset
