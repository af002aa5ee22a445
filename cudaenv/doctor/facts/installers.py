"""Who installed each package, and from where. A fix must use the same installer."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from cudaenv.catalog import conda_builds
from cudaenv.doctor.facts.values import Installers
from cudaenv.environments import conda_meta
from cudaenv.names import normalised
from cudaenv.packages.frameworks import registry
from cudaenv.packages.frameworks.torch import PyTorch
from cudaenv.packages.installed_packages import Installed
from cudaenv.packages.package import Package
from cudaenv.packages.site import Distribution, Site
from cudaenv.system import config, files
from cudaenv.versions import Version

_LIBRARY_IN_RECORD = re.compile(r"(?m)^([^,\n]*/lib[^/,\n]*\.so[\d.]*),")
_PLAIN_REQUIREMENT = re.compile(r"(?m)^Requires-Dist: *([\w.-]+)(?![^\n]*\bextra\b)")


def inspect(installed: Installed) -> Installers:
    conda = conda_meta.packages_in(installed.prefix)
    found = Installers(
        is_conda=os.path.isdir(installed.prefix / "conda-meta"), conda_packages=frozenset(conda)
    )
    site = installed.site
    if site is None:
        return found
    names = {package.name for package in installed.packages}
    gpu_distributions = [d for d in site.distributions if d.name in names]
    wheel_files = dict(_files_of_wheels(site))
    conda_names = dict(_owned_by_conda(site, {n: p.version for n, p in conda.items()}))
    return found._replace(
        python=Version.find(site.path.parent.name),
        conda_names=conda_names,
        conda_pins={name: str(conda[own]) for name, own in conda_names.items()},
        sources={d.name: source for d in gpu_distributions if (source := _source(d))}
        | dict(_developed_in_place(site)),
        wheel_files=wheel_files,
        deleted=frozenset(path for path in wheel_files if not os.path.lexists(path)),
        wheel_floors=dict(_wheel_floors(gpu_distributions)) if wheel_files else {},
        pulled_in=frozenset(
            p.name for p in installed.packages if _is_pulled_in(p, site.distributions)
        ),
    )


def mirrors() -> dict[str, str | None]:
    setting = config.load().torch_mirror
    return {PyTorch.id: None if setting == config.UNREACHABLE else setting} if setting else {}


def _owned_by_conda(site: Site, versions: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Conda keeps its record of a package that pip has since replaced."""
    conda_names = {normalised(name): name for name in versions}
    for distribution in site.distributions:
        build = conda_builds.of_pip_name(distribution.name)
        name = conda_names.get(distribution.name) or (build and conda_names.get(build.name))
        if name and distribution.version.startswith(versions[name]):
            installer = files.text_of(distribution.info / "INSTALLER", 100).strip()
            if installer not in ("pip", "uv"):
                yield distribution.name, name


def _source(distribution: Distribution) -> tuple[str, ...]:
    """pip's arguments for the folder or the repository that it was built from."""
    try:
        origin = json.loads(files.text_of(distribution.info / "direct_url.json", 1 << 16))
        url, folder, repository = origin["url"], origin.get("dir_info"), origin.get("vcs_info")
        part = origin.get("subdirectory")
        if repository:
            address = f"{repository['vcs']}+{url}@{repository['commit_id']}"
            return (f"{address}#subdirectory={part}" if part else address,)
        if folder is not None:
            path = Path(unquote(url.removeprefix("file://"), errors="surrogateescape"), part or "")
            if os.path.isdir(path):
                return ("-e", str(path)) if folder.get("editable") else (str(path),)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass  # most packages come from an index, and have no such file
    return ()


def _developed_in_place(site: Site) -> Iterator[tuple[str, tuple[str, ...]]]:
    """By `setup.py develop`, or by the `-e` of an older pip."""
    for name in site.names:
        if name.endswith(".egg-link"):
            lines = files.text_of(site.path / name, 1 << 13).splitlines()
            if lines and os.path.isdir(folder := os.path.normpath(os.path.join(*lines[:2]))):
                yield normalised(name.removesuffix(".egg-link")), ("-e", folder)


def _files_of_wheels(site: Site) -> Iterator[tuple[str, Distribution]]:
    for distribution in site.distributions:
        if distribution.name.startswith("nvidia-"):
            for name in _LIBRARY_IN_RECORD.findall(files.text_of(distribution.info / "RECORD")):
                yield f"{site.path}/{name}", distribution


def _wheel_floors(distributions: Sequence[Distribution]) -> Iterator[tuple[str, Version]]:
    floors = (
        (requirement.name, requirement.floor)
        for distribution in distributions
        for requirement in distribution.requirements
        if requirement.name.startswith("nvidia-") and requirement.floor
    )
    yield from sorted(floors)


def _is_pulled_in(package: Package, distributions: Sequence[Distribution]) -> bool:
    """Whether a package from another project requires this CPU-only framework."""
    framework = registry.framework_of(package)
    if framework is None or not package.cpu_only:
        return False
    family = re.compile(f"{framework.covers}|{framework.requirement_names}")
    for other in distributions:
        if not family.fullmatch(other.name):
            head = files.text_of(other.info / "METADATA", 1 << 16).partition("\n\n")[0]
            if any(family.fullmatch(normalised(n)) for n in _PLAIN_REQUIREMENT.findall(head)):
                return True
    return False
