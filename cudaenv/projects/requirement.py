"""One line of a project's files that asks for a package."""

import os
from dataclasses import dataclass
from pathlib import Path

from cudaenv.environments.indexes import Index
from cudaenv.errors import FormatError
from cudaenv.system import masking

_LONGEST_SHOWN, _LONGEST_READ = 300, 5000


def shortened(text: str) -> str:
    if len(text) <= _LONGEST_SHOWN:
        return text
    return f"{masking.masked(text[:_LONGEST_READ])[:_LONGEST_SHOWN]}..."


@dataclass(frozen=True, slots=True)
class Line:
    path: Path
    number: int
    text: str
    index: Index | None = None  # the one that the text names, if uv or Poetry declares it

    def __str__(self) -> str:
        return f"{self.path.name}:{self.number}: {shortened(self.text)}"

    def shown_from(self, folder: Path) -> str:
        """With the path, for a file whose name alone is not enough to find it."""
        return f"{os.path.relpath(self.path, folder)}:{self.number}: {shortened(self.text)}"

    def fail(self, problem: str, hint: str) -> FormatError:
        return FormatError(f"{self.path}:{self.number}: {problem}", hint)


def refuse_template(line: Line, text: str) -> None:
    """`text` is the part of the line that names a package."""
    if "{{" in text or "{%" in text:
        problem = f"{shortened(line.text)!r} is a template that was not filled in"
        raise line.fail(problem, "Replace the part in braces with the version.")


@dataclass(frozen=True, slots=True)
class Unknown:
    """A line from which cudaenv cannot tell what will be installed."""

    line: Line
    reason: str

    def __str__(self) -> str:
        return f"{self.line} ({self.reason})"


@dataclass(frozen=True, slots=True)
class Requirement:
    line: Line
    name: str
    bounds: str = ""  # such as ==1.4.0, 10.2.* or >11.0,<11.3
    build: str = ""  # conda's build string, or a wheel's local version
    extras: tuple[str, ...] = ()
    by_conda: bool = False
    marker: str = ""  # pip's condition, where it depends on the version of Python
    from_source: bool = False  # a repository or an archive, whose version no line states
