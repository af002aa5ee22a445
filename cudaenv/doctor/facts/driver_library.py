"""The libcuda.so.1 that a program would open."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from cudaenv.doctor.facts.values import DriverLibrary
from cudaenv.loader.ld_so import FileCache, Process
from cudaenv.machine import host
from cudaenv.packages import libraries, simulation
from cudaenv.packages.installed_packages import Installed
from cudaenv.system import files

_log = logging.getLogger(__name__)
_SMALLEST_DRIVER = 1 << 20


def inspect(
    installed: Installed | None, variables: Mapping[str, str], disk: FileCache
) -> DriverLibrary:
    if installed:
        process = simulation.start(installed, variables, disk)
    else:
        process = Process(disk, None, variables)
    lookup = process.open(libraries.DRIVER).lookups[0]
    if lookup.found is None:
        _log.debug("the loader finds no usable %s", libraries.DRIVER)
        return DriverLibrary(rejected=lookup.rejected[-1] if lookup.rejected else None)
    place = lookup.found.place
    _log.debug("the driver library is %s (by %s)", place.path, place.rule)
    is_stub = _is_stub(place.path)
    is_compat = not is_stub and host.is_stub_or_compat(place.path)
    version = host.library_version(place.path)
    return DriverLibrary(place, version, is_stub, is_compat, stub_folder=_stub_folder(variables))


def _stub_folder(variables: Mapping[str, str]) -> str:
    """Some packages, such as Numba and Warp, ask for the name that only the linker should use."""
    folders = filter(None, variables.get("LD_LIBRARY_PATH", "").split(":"))
    first = next((f for f in folders if os.path.isfile(f"{f}/libcuda.so")), "")
    return first if first and _is_stub(f"{first}/libcuda.so") else ""


def _is_stub(path: str) -> bool:
    real = Path(os.path.realpath(path))
    if "stubs" in (*Path(path).parts, *real.parts):
        return True
    return real.stat().st_size < _SMALLEST_DRIVER and b"stub version of" in files.read_bytes(real)
