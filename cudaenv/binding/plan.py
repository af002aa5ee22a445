"""The one list of changes that feeds the hooks, the exports and the doctor."""

import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from cudaenv.components import kinds
from cudaenv.errors import CudaenvError
from cudaenv.model import Change, EnvPlan, Kind, Request

LIBRARY_PATH = "LD_LIBRARY_PATH"
VIEW_VARIABLE = "CUDAENV_VIEW"
PREFIX_VARIABLE = "CUDAENV_PREFIX"
LINKER_PATH = "LIBRARY_PATH"
_NOT_IN_SEARCH_PATHS = {":": "a colon", ";": "a semicolon", "\n": "a newline"}
_LINKER_FOLDERS = ("lib64", "lib64/stubs", "stubs")
_CHANGE_RUNNING = ("CUDA_ROOT",)  # JAX prefers it to its own wheels' ptxas and libdevice
_LOADER_TOKENS = ("ORIGIN", "LIB", "PLATFORM")


def check_searchable(path: Path) -> None:
    text = str(path)
    faults = [name for mark, name in _NOT_IN_SEARCH_PATHS.items() if mark in text]
    faults += [f"${t}" for t in _LOADER_TOKENS if f"${t}/" in f"{text}/" or f"${{{t}}}" in text]
    if faults:
        raise CudaenvError(
            f"{text!r} has {faults[0]} in it, which is not allowed in a library search path",
            "Move it to a path without one.",
        )


def make(
    view: Path,
    names: Collection[str],
    bound: Collection[Kind],
    request: Request,
    prefix: Path | None,
) -> EnvPlan:
    """`names` are the paths in the view."""
    present = {"", *names, *(name.rpartition("/")[0] for name in names)}
    changes = [Change(VIEW_VARIABLE, str(view))]
    if prefix:
        changes.append(Change(PREFIX_VARIABLE, str(prefix)))
    if request.prepend_bin:
        changes.append(Change("PATH", str(view / "bin"), ":"))
    if not request.build_only:
        changes.append(Change(LIBRARY_PATH, str(view / "lib64"), ":"))
    for kind in bound:
        variables = kinds.get(kind).variables.items()
        changes += [Change(name, str(view / part)) for name, part in variables if part in present]
    for kind in bound:
        changes += [Change(name, str(view), ":") for name in kinds.get(kind).search_paths]
    if "nvvm/libdevice" in present and not request.build_only:
        changes.append(Change("XLA_FLAGS", _xla_flag(str(view)), " "))
    # The stubs are for the linker alone: under the loader they would hide the driver.
    if linked := [str(view / part) for part in _LINKER_FOLDERS if part in present]:
        changes.append(Change(LINKER_PATH, ":".join(linked), ":"))
    # Many build scripts look for the headers above the nvcc on PATH, which is only a launcher.
    if request.builds and "include" in present:
        changes.append(Change("CPATH", str(view / "include"), ":"))
    if request.build_only:
        changes = [change for change in changes if change.name not in _CHANGE_RUNNING]
    return tuple({change.name: change for change in changes}.values())


def run_paths(libraries: Path, with_flags: bool) -> EnvPlan:
    """So that what is linked under a build-only binding finds its libraries by itself.

    ld reads LD_RUN_PATH only if it gets no -rpath, and conda's Python passes one.
    """
    changes = [Change("LD_RUN_PATH", str(libraries), ":")]
    if with_flags:  # in the one form that both gcc and nvcc accept
        changes.append(Change("LDFLAGS", shlex.join(["-Xlinker", f"-rpath={libraries}"]), " "))
    return tuple(changes)


def defaults(values: Mapping[str, str]) -> EnvPlan:
    return tuple(Change(name, value, is_default=True) for name, value in values.items())


def _xla_flag(folder: str) -> str:
    """XLA splits its flags at blanks. It reads single quotes, and double ones with escapes."""
    if any(character.isspace() for character in folder):
        escaped = folder.replace("\\", "\\\\").replace('"', '\\"')
        folder = f'"{escaped}"' if "'" in folder else f"'{folder}'"
    return f"--xla_gpu_cuda_data_dir={folder}"


def apply(plan: EnvPlan, variables: Mapping[str, str]) -> dict[str, str]:
    result = dict(variables)
    for change in plan:
        if change.is_default and variables.get(change.name):
            continue
        old = variables.get(change.name) if change.separator else None
        result[change.name] = f"{change.value}{change.separator}{old}" if old else change.value
    return result


def is_in_effect(change: Change, variables: Mapping[str, str]) -> bool:
    value, mark = variables.get(change.name, ""), change.separator
    if change.is_default:
        return bool(value)
    return (
        f"{mark}{change.value}{mark}" in f"{mark}{value}{mark}" if mark else value == change.value
    )
