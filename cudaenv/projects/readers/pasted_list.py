"""The table that `pip list` or `conda list` prints, saved as requirements.txt."""

import re
from dataclasses import replace
from pathlib import Path

from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers.base import ProjectReader, Role
from cudaenv.projects.syntax import matchspec, pip_lines

_HEADING = re.compile(r"Package\s+Version\b.*|-[- ]+")
_ROW = re.compile(r"(\w[\w.-]*)\s+\(?(\d[\w.+!]*)\)?(?:\s+(\S+)(?:\s+\S+)?)?")
_FROM_PIP = ("pypi_0", "<pip>")


class PastedListReader(ProjectReader):
    label = "a table from `pip list` or `conda list`"
    role = Role.REQUIREMENTS
    usual_names = r".*requirements.*\.txt"

    def recognises(self, path: Path, text: str) -> bool:
        rows = [e.text for e in pip_lines.sample(path, text) if not _HEADING.fullmatch(e.text)]
        return sum(_ROW.fullmatch(row) is not None for row in rows) * 2 >= max(len(rows), 1)

    def read(self, path: Path, text: str) -> FileContents:
        found = FileContents()
        for line in pip_lines.lines_of(path, text):
            row = _ROW.fullmatch(line.text)
            if row is None:
                if not _HEADING.fullmatch(line.text):
                    raise line.fail("this is not a row of the table", "Write a name and a version.")
            elif row[3] and row[3] not in _FROM_PIP and "/" not in row[3]:
                found.conda.append(matchspec.parse(replace(line, text=f"{row[1]}={row[2]}")))
            else:
                found.pip.add_lines([replace(line, text=f"{row[1]}=={row[2]}")], ())
        found.warnings.append(f"{path.name} is {self.label}, so each row is read as a pin")
        return found
