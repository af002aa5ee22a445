"""The installed packages, and copies of them that Python would import instead."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from cudaenv.doctor.facts.values import OutsidePackage, PackageFacts, SyncedProject
from cudaenv.installers import conda_history
from cudaenv.names import normalised
from cudaenv.packages import relevance
from cudaenv.packages.frameworks import registry
from cudaenv.packages.installed_packages import Installed
from cudaenv.system import files


def inspect(
    installed: Installed, variables: Mapping[str, str], project: SyncedProject | None
) -> PackageFacts:
    site = installed.site
    named = [*conda_history.named_by_hand(installed.prefix), *(project.lines if project else ())]
    parts = relevance.framework_parts(installed.packages, site) if site else set()
    return PackageFacts(
        gpu_packages=tuple(installed.packages),
        distributions=tuple(installed.site.distributions) if installed.site else (),
        built_with=installed.built_with,
        outside=tuple(_outside(installed, variables)),
        framework_parts=frozenset(parts),
        on_way=frozenset(relevance.on_way_to_gpu(installed.packages, parts, site) if site else ()),
        asked_for=frozenset(relevance.asked_for(site, {*map(normalised, named)}) if site else ()),
    )


def _outside(installed: Installed, variables: Mapping[str, str]) -> Iterator[OutsidePackage]:
    if installed.site is None:
        return
    entries = filter(None, variables.get("PYTHONPATH", "").split(":"))
    folders: list[tuple[Path, str | None]] = [(Path(entry), "PYTHONPATH") for entry in entries]
    if not variables.get("PYTHONNOUSERSITE"):
        base = variables.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")
        folders.append((Path(base, "lib", installed.site.path.parent.name, "site-packages"), None))
    for folder, variable in folders:
        for framework in filter(None, map(registry.framework_of, installed.packages)):
            path = folder / framework.folder
            is_package = os.path.exists(path / "__init__.py")
            if is_package and not files.is_inside(folder, installed.prefix):
                yield OutsidePackage(path, variable)
