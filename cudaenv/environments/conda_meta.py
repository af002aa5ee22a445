"""What conda has installed in an environment, from its records. conda is never run."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from cudaenv.system import files


class CondaPackage(NamedTuple):
    name: str
    version: str
    build: str

    @property
    def release(self) -> str:
        return f"{self.version}={self.build}"

    def __str__(self) -> str:
        return f"{self.name}={self.version}={self.build}"


def packages_in(prefix: Path) -> dict[str, CondaPackage]:
    """The packages of a prefix, from the names in conda-meta alone."""
    try:
        names = os.listdir(prefix / "conda-meta")
    except OSError:
        return {}
    split = (name[:-5].rsplit("-", 2) for name in sorted(names) if name.endswith(".json"))
    return {parts[0]: CondaPackage(*parts) for parts in split if len(parts) == 3}


def record_of(prefix: Path, package: CondaPackage) -> dict[str, Any]:
    """What conda noted of an installed package. Empty if that is damaged."""
    path = prefix / f"conda-meta/{package.name}-{package.version}-{package.build}.json"
    try:
        return dict(json.loads(files.text_of(path)))
    except (ValueError, TypeError):
        return {}


def incomplete_packages(prefix: Path) -> list[CondaPackage]:
    """The packages that lack a file which their record lists."""
    incomplete = []
    for package in packages_in(prefix).values():
        listed = record_of(prefix, package).get("files", [])
        needed = (name for name in listed if not name.endswith(".pyc"))
        if not all(os.path.lexists(f"{prefix}/{name}") for name in needed):
            incomplete.append(package)
    return incomplete
