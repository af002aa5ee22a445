"""Exactly what a project gets. The lock is this value, written out."""

from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from typing import NamedTuple

from cudaenv.versions import Version

DEFAULT_INDEX = "default"  # whichever the user's own settings name


@dataclass(frozen=True)
class CondaEntry:
    name: str
    version: str
    build: str
    channel: str = ""  # a name, never an address; see `conda_channels.Channels.label`
    sha256: str = ""
    # Only conda knows this, so it is None for an entry that was read from a file.
    depends: tuple[str, ...] | None = field(default=None, compare=False)

    @property
    def release(self) -> str:
        return f"{self.version}={self.build}"

    def __str__(self) -> str:
        return f"{self.name}={self.release}"


class Built(Enum):
    """How a package becomes a wheel."""

    ALREADY = ""
    IN_ISOLATION = "in isolation"
    IN_ENVIRONMENT = "in the environment"  # its build imports what is installed, or needs nvcc


@dataclass(frozen=True)
class PipEntry:
    name: str
    version: str  # empty where only its build would tell
    index: str = ""  # empty for an address, and where it is not known
    address: str = ""  # see `places.label`
    commit: str = ""
    sha256: tuple[str, ...] = ()  # of each file that may serve
    built: Built = Built.ALREADY
    # Where uv found a package that has an address, and no line. It may have a secret.
    url: str = field(default="", compare=False, repr=False)


class InferredEntry(NamedTuple):
    """What no package file asks for. It explains the packages, and installs none."""

    package: str
    versions: str
    origin: str  # such as train.py:3
    repair: str = ""  # what failed there without it; empty if it was read from the files


class MovedEntry(NamedTuple):
    """What has changed, so that the project runs on a GPU. It explains, and installs nothing."""

    package: str  # or python, or cuda
    old: str
    new: str
    pin: str  # the place of the line that was set aside; empty if the lines allow the change
    reason: str


@dataclass(frozen=True)
class Options:
    """Those of `sync` that a later plain `sync` takes again."""

    file: str = ""  # relative to the project
    extras: tuple[str, ...] = ()
    python: str = ""
    as_of: str = ""
    entries: tuple[str, ...] = ()
    settings: str = ""  # a digest of cudaenv.yml's own choices, since a change to them wins
    port: bool = False


@dataclass(frozen=True)
class Resolution:
    day: date | None  # None: they were the newest
    python: Version | None
    machine: str  # such as x86_64
    inputs: str  # a digest of the lines that they were chosen for
    conda: tuple[CondaEntry, ...] = ()
    pip: tuple[PipEntry, ...] = ()  # without the packages in the project's own folders
    options: Options = Options()
    channels: tuple[str, ...] = ()  # to look in as well. Format 2 has only these
    inferred: tuple[InferredEntry, ...] = ()
    moved: tuple[MovedEntry, ...] = ()
    gpus: tuple[str, ...] = ()  # for which they were moved, as --gpu names them
    upgraded: tuple[str, ...] = ()  # by --upgrade, so the day does not hold for these

    @property
    def versions(self) -> dict[str, str]:
        of_conda = {entry.name: entry.version for entry in self.conda}
        return of_conda | {entry.name: entry.version for entry in self.pip}

    @property
    def is_located(self) -> bool:
        """Whether conda has just found these packages in the user's channels."""
        return all(entry.depends is not None for entry in self.conda)

    @property
    def lists_packages(self) -> bool:
        """For a `.venv`, uv.lock does."""
        return bool(self.conda)
