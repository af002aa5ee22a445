"""What takes room beside the store: the environments of projects, and the caches."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from cudaenv.environments import caches
from cudaenv.environments.base import Environment
from cudaenv.environments.conda_calls import Conda
from cudaenv.environments.venv import uv_program
from cudaenv.errors import CudaenvError
from cudaenv.system import config, files
from cudaenv.workflows import current_project, project_lookup


class ProjectEnvironment(NamedTuple):
    environment: Environment
    project: Path

    @property
    def is_orphan(self) -> bool:
        return project_lookup.is_gone(self.project)


class Cache(NamedTuple):
    name: str
    path: Path
    command: str  # that frees it; empty if `gc` does


class Size(NamedTuple):
    total: int
    own: int  # without the files that have a hard link elsewhere, so what deleting it frees


def size_of(top: Path) -> Size:
    links: dict[tuple[int, int], list[os.stat_result]] = {}
    for folder, _, names in os.walk(top):
        for name in names:
            with suppress(OSError):  # a cache may be in use
                status = os.lstat(f"{folder}/{name}")
                links.setdefault((status.st_dev, status.st_ino), []).append(status)
    own = (found[0].st_size for found in links.values() if len(found) >= found[0].st_nlink)
    return Size(sum(found[0].st_size for found in links.values()), sum(own))


def project_environments() -> list[ProjectEnvironment]:
    return [ProjectEnvironment(link.environment, link.folder) for link in current_project.links()]


def used_caches() -> Iterator[Cache]:
    """Each command names its folder, since `scratch` holds only for cudaenv's own calls."""
    given = {**os.environ, **caches.variables()}
    with suppress(CudaenvError):  # there may be no conda
        conda = Conda.find()
        for path in filter(_is_used, conda.package_caches):
            place = f"{caches.CONDA_VARIABLE}={shlex.quote(str(path))}"
            yield Cache("conda", path, f"{place} {shlex.quote(conda.program)} clean --all --yes")
    uv = Path(given.get(caches.UV_VARIABLE) or platformdirs.user_cache_path("uv"))
    if _is_used(uv):
        yield Cache("uv", uv, shlex.join([uv_program(), "cache", "clean", "--cache-dir", str(uv)]))
    usual = caches.pip_in_scratch() or platformdirs.user_cache_path("pip")
    pip = Path(given.get(caches.PIP_VARIABLE) or usual)
    if _is_used(pip):
        yield Cache("pip", pip, shlex.join(["pip", "cache", "purge", "--cache-dir", str(pip)]))
    own = config.load().pythons, config.load().downloads
    yield from (Cache(path.name, path, "") for path in own if _is_used(path))


def _is_used(cache: Path) -> bool:
    return bool(files.names_in(cache)) and os.access(cache, os.W_OK)
