"""The headers and libraries of NVIDIA's wheels, which complete a bare compiler."""

import re
from collections.abc import Iterator
from pathlib import Path

from cudaenv.catalog import cuda
from cudaenv.components import component_files
from cudaenv.components.component_files import Contents
from cudaenv.components.tree import Tree
from cudaenv.model import Completeness, Component
from cudaenv.packages.site import Site
from cudaenv.system import files
from cudaenv.versions import Version

# A header of each library that builds need beside the compiler. cuRAND alone can be added to a
# compiler cheaply: the others depend on each other, and are most of a toolkit.
_LARGE_LIBRARIES = ("cublas_v2.h", "cusparse.h", "cusolverDn.h")
_SMALL_LIBRARIES = {"curand_kernel.h": "curand"}
_FIRST_WITHOUT_SUFFIX = 13
_COMPILER_WHEELS = ("nvidia_cuda_nvcc", "nvidia_cuda_crt", "nvidia_nvvm")


def _folders(site: Site, major: int) -> Iterator[Path]:
    """From CUDA 13 most wheels share one folder. The others have the version in their name."""
    yield site.path / f"nvidia/cu{major}"
    for distribution in site.distributions:
        if named := re.fullmatch(rf"nvidia-(.+)-cu{major}", distribution.name):
            yield site.path / "nvidia" / named[1].replace("-", "_")


def for_toolkit(site: Site, version: Version) -> Contents:
    """By name in a view. Only the wheels of the same major version count."""
    sonames = {name.partition(".so")[0]: name for name in cuda.sonames(version).values()}
    contents: Contents = {}
    for folder in _folders(site, version.major):
        for name in files.names_in(folder / "include"):
            if not name.startswith("__"):
                contents.setdefault(f"include/{name}", folder / "include" / name)
        for name in files.names_in(folder / "lib"):
            # The wheels of two major versions share a folder.
            is_of_this_cuda = name.startswith(sonames.get(name.partition(".so.")[0], ""))
            if name.startswith("lib") and is_of_this_cuda:
                contents.setdefault(f"lib64/{name}", folder / "lib" / name)
    component_files.complete_chains(contents)
    return contents


def have_the_libraries(wheels: Contents) -> bool:
    return all(f"include/{name}" in wheels for name in _LARGE_LIBRARIES)


def libraries_to_add(wheels: Contents) -> tuple[str, ...]:
    return tuple(name for h, name in _SMALL_LIBRARIES.items() if f"include/{h}" not in wheels)


def wheel_of(library: str, version: Version) -> str:
    suffix = f"-cu{version.major}" if version.major < _FIRST_WITHOUT_SUFFIX else ""
    return f"nvidia-{library}{suffix}"


def wheel_with(header: str, version: Version) -> str:
    return wheel_of(_SMALL_LIBRARIES[header], version)


def has_nvcc(site: Site) -> bool:
    return bool(site.glob("nvidia/cu[0-9]*/bin/nvcc"))


def is_whole_compiler(toolkit: Component) -> bool:
    """pip does not hold nvcc's wheels to one release, and parts of two do not work together."""
    if toolkit.layout != "wheels" or toolkit.completeness is Completeness.RUNTIME_ONLY:
        return False
    tree = Tree(toolkit.path)
    versions = (tree.wheels.get(name) for name in _COMPILER_WHEELS)
    is_one_release = all(v is None or v.series == toolkit.version.series for v in versions)
    return is_one_release and tree.find("include", "crt") is not None
