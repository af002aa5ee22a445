"""What a package does to load its GPU libraries."""

from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from cudaenv.model import Kind
from cudaenv.versions import Version


class Importance(Enum):
    """What it means if an open fails."""

    REQUIRED = "required"
    OPTIONAL = "optional"  # a part stops working
    EXTRA = "extra"  # a part that few use, or one of several variants
    PRELOAD = "preload"  # nothing: the package goes on


class Wheels(Enum):
    """When a package loads NVIDIA's wheels by path, if the loader does not find them."""

    NEVER = "never"
    ITSELF = "itself"
    ON_REQUEST = "on request"


class Open(NamedTuple):
    """One dlopen. Its names are tried in turn, and may start with a variable.

    `$ORIGIN` is the folder of the caller.
    """

    names: tuple[str, ...]
    importance: Importance = Importance.REQUIRED
    soname: str = ""  # for a need opened by name: what it must turn out to be
    caller: str = ""  # the start of the calling object's file name
    is_global: bool = False
    # For a preload that happens only if the open before it failed, and is followed by a second try.
    is_fallback: bool = False
    # `$PROBED` is the folder where a new process would find the first of these. None is loaded.
    probes: tuple[str, ...] = ()


class Package(NamedTuple):
    name: str
    version: str
    marker: Path  # the file that states its needs
    opens: tuple[Open, ...] = ()
    framework: str = ""  # its id in the registry; empty for any other package
    built_with: Mapping[Kind, Version] = {}
    cpu_only: bool = False
    architectures: tuple[str, ...] = ()  # as it states them, such as sm_70 or compute_70
    after: str = ""  # the framework that is imported before it
    wheels: Wheels = Wheels.NEVER
    also_after: tuple[str, ...] = ()  # the other frameworks that it has parts for
    needs_same_cudnn_minor: bool = False
    binaries_for: tuple[Version, ...] = ()  # if it ships one for each CUDA, and picks one

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}".strip()


def by_path(
    path: str | Path, importance: Importance = Importance.REQUIRED, is_global: bool = False
) -> Open:
    return Open((str(path),), importance, is_global=is_global)


def by_name(soname: str, caller: str = "", importance: Importance = Importance.REQUIRED) -> Open:
    return Open((soname,), importance, soname, caller)


def versions(**stated: Version | None) -> dict[Kind, Version]:
    return {Kind(name): version for name, version in stated.items() if version}
