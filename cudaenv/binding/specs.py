"""What users type after --cuda and the like: a version, a path or `none`."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from cudaenv.components import kinds, reading
from cudaenv.errors import CudaenvError, UsageError
from cudaenv.machine import gpu_names
from cudaenv.model import Component, Kind, MpiImplementation, Request
from cudaenv.versions import Version

NONE = "none"
_MPI_NAME = re.compile(r"(open[ -]?mpi|mpich)[=@/ -]?(.*)", re.IGNORECASE)


class Spec(NamedTuple):
    version: Version | None = None
    implementation: MpiImplementation | None = None
    path: Path | None = None

    def admits(self, component: Component) -> bool:
        return self.implementation in (None, component.implementation) and (
            self.version is None or kinds.get(component.kind).has_version(component, self.version)
        )


def parse(kind: Kind, text: str) -> Spec | None:
    """None stands for `none`."""
    if text.strip().lower() == NONE:
        return None
    if version := Version.parse(text):
        return Spec(version)
    named = _MPI_NAME.fullmatch(text) if kind is Kind.MPI else None
    if named and (not named[2] or Version.parse(named[2])) and not os.path.exists(text):
        is_mpich = named[1].lower() == "mpich"
        implementation = MpiImplementation.MPICH if is_mpich else MpiImplementation.OPEN_MPI
        return Spec(Version.parse(named[2]), implementation)
    if "\0" not in text and ("/" in text or os.path.exists(text)):
        return Spec(path=Path(os.path.abspath(os.path.expanduser(text))))
    raise UsageError(
        f"{text!r} is not a version of {kind.label}, a path or `none`",
        f"Write it like: --{kind} {kinds.get(kind).example}",
    )


def normalised(request: Request) -> Request:
    """With each path absolute, so that the request means the same from any folder."""
    wanted = {}
    for kind in (kind for kind in Kind if kind in request.wanted):
        spec = parse(kind, request.wanted[kind])
        as_typed = request.wanted[kind].strip().lower().removeprefix("v")
        wanted[kind] = str(spec.path) if spec and spec.path else as_typed
    names = [name.strip() for typed in request.gpus for name in typed.split(",")]
    for name in names:
        gpu_names.parse(name)  # an unknown one is refused before any work
    return request._replace(wanted=wanted, gpus=tuple(dict.fromkeys(names)))


def at_path(kind: Kind, path: Path) -> list[Component]:
    root = reading.root_of(path)
    found, problems = reading.read(root, [kind])
    if not found and os.path.isfile(path):  # such as lib/x86_64-linux-gnu/libcudnn.so.8
        found, problems = reading.read(reading.root_of(root.parent), [kind])
    if found:
        same_file = [c for c in found if os.path.isfile(path) and c.main_file.samefile(path)]
        return same_file or found
    if not os.path.exists(path):
        raise CudaenvError(f"{path} does not exist", "`cudaenv list` shows what is installed.")
    if os.path.isfile(path):
        raise CudaenvError(
            f"{path} is a file, not an installed {kind.label}",
            f"Run: cudaenv add {shlex.quote(str(path))}",
        )
    reason = (
        f"{problems[0].subject} {problems[0].message}"
        if problems
        else f"{path} holds no {kind.label}"
    )
    raise CudaenvError(reason, "`cudaenv list` shows what is installed.")
