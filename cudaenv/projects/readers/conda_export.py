"""The output of `conda list --export`, which projects often save as requirements.txt."""

from dataclasses import replace
from pathlib import Path

from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers import other_formats
from cudaenv.projects.readers.base import ProjectReader, Role
from cudaenv.projects.requirement import refuse_template
from cudaenv.projects.syntax import matchspec, pip_lines

_FROM_PIP = "=pypi_0"


class CondaExportReader(ProjectReader):
    label = "a list from `conda list --export`"
    role = Role.REQUIREMENTS
    usual_names = r".*requirements.*\.txt"

    def recognises(self, path: Path, text: str) -> bool:
        return "$ conda create" in text[:300] and not other_formats.known_other(path, text)

    def read(self, path: Path, text: str) -> FileContents:
        found = FileContents()
        for line in pip_lines.lines_of(path, text):
            refuse_template(line, line.text)
            if line.text.endswith(_FROM_PIP):
                pinned = line.text.removesuffix(_FROM_PIP).replace("=", "==")
                found.pip.add_lines([replace(line, text=pinned)], ())
            else:
                found.conda.append(matchspec.parse(line))
        return found
