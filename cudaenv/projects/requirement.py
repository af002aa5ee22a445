"""What asks for a package: a line of a project's files, or cudaenv itself."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from cudaenv.environments.indexes import Index, expanded
from cudaenv.errors import FormatError
from cudaenv.system import masking

_LONGEST_SHOWN, _LONGEST_READ = 300, 5000
_EXACT = re.compile(r"(^|,)===?[^,*]+($|,)")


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
    written: str = ""  # what the file has there, where `text` is what cudaenv makes of that

    @classmethod
    def in_no_file(cls, text: str) -> "Line":
        return cls(Path(), 0, text)

    def __str__(self) -> str:
        place = f"{self.path.name}:{self.number}: " if self.number else ""
        return f"{place}{shortened(self.written or self.text)}"

    def shown_from(self, folder: Path) -> str:
        """With the path, for a file whose name alone is not enough to find it."""
        return f"{self.place_from(folder)}: {shortened(self.written or self.text)}"

    def place_from(self, folder: Path) -> str:
        return f"{os.path.relpath(self.path, folder)}:{self.number}"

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
    name: str  # empty for an address or a path that names no package
    bounds: str = ""  # such as ==1.4.0, 10.2.* or >11.0,<11.3
    build: str = ""  # conda's build string, or a wheel's local version
    extras: tuple[str, ...] = ()
    by_conda: bool = False
    marker: str = ""  # pip's condition, where it depends on the version of Python
    from_source: bool = False  # a repository or an archive, whose version no line states
    address: str = ""  # a URL or a path, with its variables not expanded
    is_editable: bool = False
    hashes: tuple[str, ...] = ()  # such as sha256:0a1b
    with_dependencies: bool = True
    reason: str = ""  # why cudaenv asks for it; empty for a line of the project

    @property
    def origin(self) -> str:
        return self.reason or str(self.line)

    @property
    def is_exact(self) -> bool:
        return _EXACT.search(self.bounds) is not None

    @property
    def text(self) -> str:
        """For its installer. pip's has no option, hash or `-e`."""
        if self.by_conda:
            return self.line.text
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        text = f"{self.name}{extras}{self.bounds}"
        if self.address:
            is_named = self.name and "://" in expanded(self.address)
            text = f"{self.name}{extras} @ {self.address}" if is_named else self.address + extras
        return f"{text} ; {self.marker}" if self.marker else text


def added(name: str, bounds: str = "", reason: str = "", by_conda: bool = False) -> Requirement:
    """One of cudaenv's own. pip and conda both read a name with bounds such as <2."""
    return Requirement(
        Line.in_no_file(f"{name}{bounds}"), name, bounds, by_conda=by_conda, reason=reason
    )
