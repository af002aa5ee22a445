"""Which undefined symbols are worth looking up.

A framework has tens of thousands, and the files of one wheel were linked against each other.
So only the symbols that cross from one build to another are looked up.
"""

import re
from collections.abc import Callable, Container, Iterable

from cudaenv.catalog import file_names
from cudaenv.components import kinds
from cudaenv.errors import ElfError
from cudaenv.loader import symbols
from cudaenv.loader.ld_so import Loaded
from cudaenv.loader.symbols import Symbol
from cudaenv.packages import objects

GPU_SYMBOL = re.compile(r"_*(cu(da|blas|dnn|fft|rand|solver|sparse|pti)|nv(rtc|JitLink)|nccl)[A-Z]")
DRIVER_SYMBOL = re.compile(r"(cu|nvml|cuvid|NvEncode)[A-Z]")
_PYTHON_SYMBOL = re.compile(r"_?Py")
# A library that has one of these versions has all its symbols, and versions are always checked.
_COMPLETE_VERSIONS = ("GLIBC", "CXXABI_", "GCC_", "GOMP_", "OMP_", "ZLIB_")


def for_user(
    user: Loaded, extension_files: Container[str], has_python: bool
) -> Callable[[Symbol], bool] | None:
    """None if no symbol of this object need be looked up."""
    if user.path in extension_files or _uses_another_build(user):
        # What is not here to be read cannot be asked.
        unknown = [] if has_python else [_PYTHON_SYMBOL]
        if _lacks_driver(user):
            unknown.append(DRIVER_SYMBOL)
        return lambda symbol: _is_uncertain(symbol) and not any(p.match(symbol[0]) for p in unknown)
    if any(map(kinds.kind_of_library, user.elf.needed)):
        return lambda symbol: _is_from_component(symbol, user.elf.needed)
    return None


def is_python(started: Iterable[Loaded]) -> bool:
    """False where `python` is a script or a launcher, which starts the real one."""
    try:
        return any(not symbols.not_in(item.elf, [("Py_Initialize", None)]) for item in started)
    except (ElfError, OSError):
        return False


def _uses_another_build(user: Loaded) -> bool:
    """Whether it links a library from elsewhere that has no versions to tell a wrong one by."""
    others = [
        item
        for item in user.needed
        if not item.elf.versions and not objects.is_gpu_library(item.elf.soname or "")
    ]
    if not others or objects.is_gpu_library(user.elf.soname or ""):
        return False
    home = objects.home_of(user.path)
    return any(objects.home_of(item.path) != home for item in others)


def _lacks_driver(user: Loaded) -> bool:
    """Whether it, or a library that it links, needs a driver that this machine does not have."""
    return any(
        len(item.needed) < len(item.elf.needed)
        and any(map(file_names.is_driver_library, item.elf.needed))
        for item in (user, *user.needed)
    )


def _is_uncertain(symbol: Symbol) -> bool:
    return symbol[1] is None or not symbol[1].name.startswith(_COMPLETE_VERSIONS)


def _is_from_component(symbol: Symbol, linked: Iterable[str]) -> bool:
    """One of a library that is not linked is bound when it is first called, as PyTorch 1.0 does."""
    name, version = symbol
    if version:
        return bool(kinds.kind_of_library(version.library))
    found = GPU_SYMBOL.match(name)
    return found is not None and any(each.startswith(f"lib{found[1]}") for each in linked)
