"""What a project's file states. Each fact keeps the line that it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax.pip_lines import PipLines
from cudaenv.versions import Version


class BaseImage(NamedTuple):
    """The image that a Dockerfile starts from."""

    line: Line
    cuda: Version | None = None
    cudnn: Version | None = None
    hidden_framework: str = ""  # one that it has, in a version that its name does not tell


class StatedDay(NamedTuple):
    line: Line
    day: date


class OtherLock(NamedTuple):
    """Another tool's lock. Its versions are among the constraints."""

    path: Path
    hashes: Mapping[tuple[str, str], tuple[str, ...]]  # SHA-256 in hex, by name and version
    addresses: Mapping[str, str]  # by name: a repository at its commit, or an archive
    revisions: Mapping[str, str] = MappingProxyType({})  # by name: what led to that commit


@dataclass(kw_only=True)
class FileContents:
    name: str = ""  # of the environment
    channels: list[Line] = field(default_factory=list)
    conda: list[Requirement] = field(default_factory=list)
    pip: PipLines = field(default_factory=PipLines)
    variables: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    python_limits: list[Requirement] = field(default_factory=list)  # such as requires-python
    python_used: Requirement | None = None  # the authors' own, which is not a requirement
    # From the README and the code. They give way where they do not fit the lines:
    inferred_limits: list[Requirement] = field(default_factory=list)
    image: BaseImage | None = None
    locked_on: StatedDay | None = None  # the newest upload in a lock
    lock: OtherLock | None = None
    # By name, the lines among which a lock does not choose:
    undecided_pins: dict[str, list[Line]] = field(default_factory=dict)
    # For the files that define a Python package:
    package_line: Line | None = None  # shows that pip can install the folder
    package_name: str = ""
    build_requires: list[str] = field(default_factory=list)
    extras: dict[str, list[Line]] = field(default_factory=dict)  # pip's lines for each
    groups: set[str] = field(default_factory=set)  # the extras that are dependency groups

    @property
    def dependencies(self) -> list[Requirement]:
        return [*self.conda, *self.pip.dependencies]

    @property
    def lists_packages(self) -> bool:
        return bool(self.conda or self.pip.entries or self.pip.unknown)
