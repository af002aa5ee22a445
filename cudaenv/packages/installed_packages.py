"""The packages of an environment that use the GPU, and how each loads its libraries."""

import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from cudaenv.catalog.package_names import PipRole, pip_patterns
from cudaenv.components import kinds
from cudaenv.environments import conda_meta
from cudaenv.loader.elf import Elf, ForeignElfError
from cudaenv.loader.ld_so import FileCache
from cudaenv.model import Kind, Problem
from cudaenv.packages import extensions, site
from cudaenv.packages.frameworks.registry import FRAMEWORKS
from cudaenv.packages.package import Package
from cudaenv.packages.site import Distribution, Site
from cudaenv.system import files
from cudaenv.versions import Version

_log = logging.getLogger(__name__)

_CUDA_PACKAGE = re.compile(r"cudatoolkit|cuda-(?!version)|libcu(?!rl|ps)|cudnn|nccl")
_LIBRARY = re.compile(r"lib/lib[^/]+\.so[\d.]*")


class Installed(NamedTuple):
    prefix: Path
    site: Site | None
    packages: list[Package]
    problems: list[Problem]
    # The shared objects of each package that has some and is no framework, by its name.
    objects: Mapping[str, Sequence[Elf]] = MappingProxyType({})

    @property
    def python(self) -> str:
        return str(self.prefix / "bin/python")

    @property
    def built_with(self) -> Version | None:
        return next(
            (p.built_with[Kind.CUDA] for p in self.packages if Kind.CUDA in p.built_with), None
        )


def read(prefix: Path, disk: FileCache, with_gpu_code: bool = False) -> Installed:
    """`with_gpu_code` also takes in objects that have kernels and link no CUDA library."""
    found = site.find_in(prefix)
    _log.debug("site-packages of %s: %s", prefix, found.path if found else "none")
    problems = found.problems if found else []
    packages, others = [], []
    if found:
        packages = [package for framework in FRAMEWORKS if (package := framework.read(found))]
        problems += _damaged_metadata(found, packages)
        others = list(found.objects(skip=_covered()))
    others += _conda_objects(prefix)
    frameworks = {package.framework: package for package in packages}
    python = found.python if found else ""
    by_package: dict[str, list[Elf]] = {}
    for distribution, paths in others:
        objects = []
        for path in paths:
            result = disk.read(path)
            if isinstance(result, Elf):
                objects.append(result)
            elif result and not isinstance(result, ForeignElfError) and not _is_linker_script(path):
                problems.append(
                    Problem(Path(path), getattr(result, "strerror", None) or str(result))
                )
        if not objects:
            continue
        by_package.setdefault(distribution.name, []).extend(objects)
        extension = extensions.read(distribution, objects, frameworks, python, disk, with_gpu_code)
        if extension:
            packages.append(extension)
    for package in packages:
        _log.debug("%s %s, according to %s", package.label, _summary(package), package.marker)
    return Installed(prefix, found, packages, problems, by_package)


def _summary(package: Package) -> str:
    if package.cpu_only:
        return "is a CPU-only build"
    built = ", ".join(f"{kind} {version}" for kind, version in package.built_with.items())
    return f"opens {len(package.opens)} libraries (built with: {built or 'not stated'})"


def _covered() -> re.Pattern[str]:
    """The distributions and folders that are not searched for extensions."""
    patterns = [framework.covers for framework in FRAMEWORKS]
    return re.compile("|".join([*patterns, *pip_patterns(PipRole.LIBRARIES)]))


def _damaged_metadata(found: Site, packages: list[Package]) -> list[Problem]:
    names = {package.name for package in packages}
    infos = [d.info for d in found.distributions if d.name in names]
    paths = [info / "METADATA" for info in infos if info.suffix == ".dist-info"]
    return [
        Problem(path, "this file is damaged: it has no package name")
        for path in paths
        if os.path.lexists(path) and "Name:" not in files.text_of(path, 4096)
    ]


def _is_linker_script(path: str) -> bool:
    return bool(re.search(r"\b(INPUT|GROUP) *\(", files.text_of(path, 1024)))


def _texts(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _listed(record: Path, key: str) -> list[str]:
    try:
        content = json.loads(files.text_of(record))
    except (ValueError, RecursionError):
        return []
    return _texts(content.get(key)) if isinstance(content, dict) else []


def _depends(record: Path) -> list[str]:
    """A record lists every file, so it is parsed whole only if its start lacks this key."""
    _, _, rest = files.text_of(record, 8192).partition('"depends":')
    try:
        return _texts(json.JSONDecoder().raw_decode(rest.lstrip())[0])
    except (ValueError, RecursionError):
        return _listed(record, "depends")


def _conda_objects(prefix: Path) -> list[tuple[Distribution, list[str]]]:
    """The libraries outside site-packages of those conda packages that depend on CUDA."""
    found = []
    for name, package in conda_meta.packages_in(prefix).items():
        if any(kinds.get(kind).packages.match(name) for kind in Kind) or name in ("ucx", "ucc"):
            continue
        record = prefix / f"conda-meta/{name}-{package.version}-{package.build}.json"
        if any(map(_CUDA_PACKAGE.match, _depends(record))):
            listed = filter(_LIBRARY.fullmatch, _listed(record, "files"))
            paths = dict.fromkeys(os.path.realpath(prefix / path) for path in listed)
            found.append((Distribution(name, package.version, record), list(paths)))
    return found
