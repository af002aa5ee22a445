"""A project's Python with pip and nothing else, in cudaenv's own folder.

uv and pip choose packages with it, before the project's environment exists or changes.
"""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cudaenv.environments import conda_meta
from cudaenv.environments.conda import CondaEnvironment
from cudaenv.installers import conda_history, conda_python
from cudaenv.installers.conda import CondaInstaller
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.system import config, files, records
from cudaenv.system.digests import digest_of
from cudaenv.system.locks import locked

_MARK = "cudaenv-python.json"  # written last
_WAIT_SECONDS = 3600
_DAY = 86400


def of(resolution: Resolution, request: PackageRequest, conda: CondaInstaller) -> CondaEnvironment:
    """Its folder is named by the hashes, so a project never runs another channel's Python."""
    names = conda_python.with_dependencies(["python", "pip"], resolution.conda)
    entries = tuple(entry for entry in resolution.conda if entry.name in names)
    digest = digest_of([(str(e), e.sha256) for e in entries])
    top = config.load().pythons
    prefix = top / f"{resolution.python}-{digest[:16]}"
    with locked(top, _WAIT_SECONDS):
        if not (prefix / _MARK).exists() or conda_meta.incomplete_packages(prefix):
            files.delete(prefix)
            conda_history.begin(prefix)
            with conda.console.working(f"Getting Python {resolution.python}, to choose with"):
                conda.install(prefix, request, replace(resolution, conda=entries))
            records.write(prefix / _MARK, {})
        os.utime(prefix / _MARK)
    return CondaEnvironment(prefix)


def with_days_unused() -> Iterator[tuple[Path, float]]:
    for mark in sorted(config.load().pythons.glob(f"*/{_MARK}")):
        yield mark.parent, (time.time() - mark.stat().st_mtime) / _DAY
