"""setuptools' setup.cfg."""

import configparser
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cudaenv.names import normalised
from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers.base import ProjectReader, Role
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import pip_lines


class SetupCfgReader(ProjectReader):
    label = "a setup.cfg"
    role = Role.PACKAGE
    usual_names = r"setup\.cfg"

    def recognises(self, path: Path, text: str) -> bool:
        return re.search(r"(?m)^\[(options|metadata)\]", text) is not None

    def read(self, path: Path, text: str) -> FileContents:
        sections, found = _sections(path, text), FileContents()
        options, file_lines = sections.get("options", {}), text.split("\n")
        if name := sections.get("metadata", {}).get("name"):
            found.package_name = normalised(name)
            found.package_line = Line(path, _number(file_lines, "name", 0), f"name = {name}")
        for key, value in options.items():
            if key == "python_requires":
                line = Line(path, _number(file_lines, key, 0), f"{key} {value.strip()}")
                found.python_limits.append(Requirement(line, "python", value.strip()))
            elif key == "install_requires":
                found.pip.add_lines(_values(path, file_lines, key, value), ())
        for key, value in sections.get("options.extras_require", {}).items():
            found.extras[normalised(key)] = list(_values(path, file_lines, key, value))
        return found


def _sections(path: Path, text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        number = getattr(error, "lineno", None) or getattr(error, "errors", [(1, "")])[0][0]
        hint = "Write each key once, as `key = value`. Indent the further lines of a list."
        raise Line(path, number, "").fail("this line is not valid in a setup.cfg", hint) from None
    return {
        name: {key.replace("-", "_"): value for key, value in parser.items(name)}
        for name in parser.sections()
    }


def _number(file_lines: list[str], start: str, after: int) -> int:
    """Of the next line that starts with this key or value."""
    start = start.lower().replace("-", "_")
    for index in range(after, len(file_lines)):
        if file_lines[index].lstrip().lower().replace("-", "_").startswith(start):
            return index + 1
    return after


def _values(path: Path, file_lines: list[str], key: str, value: str) -> Iterator[Line]:
    number = _number(file_lines, key, 0)
    if value.strip().startswith("file:"):
        for name in value.strip().removeprefix("file:").split(","):
            yield Line(path, number, pip_lines.option("-r", name.strip()))
        return
    # As for setuptools, a value of one line is a list with semicolons.
    for line in pip_lines.lines_of(path, value if "\n" in value else value.replace(";", "\n")):
        if "\n" in value and line.number > 1:
            number = _number(file_lines, line.text, number)
        yield replace(line, number=number)
