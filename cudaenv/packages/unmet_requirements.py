"""The versions that packages need of a framework, and that GPU packages need of others.

Other requirements are `pip check`'s business: many working environments break some.
"""

import re
from collections.abc import Iterator, Mapping

from packaging.version import InvalidVersion
from packaging.version import Version as PipVersion

from cudaenv.catalog import known_limits
from cudaenv.catalog.known_limits import LimitEffect
from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.loader import elf
from cudaenv.packages import objects
from cudaenv.packages.faults import UnmetRequirement
from cudaenv.packages.frameworks.registry import FRAMEWORKS, framework_of
from cudaenv.packages.installed_packages import Installed
from cudaenv.packages.site import Distribution, Requirement, Site
from cudaenv.versions import Version

_NUMPY, _NUMPY_2 = "numpy", Version((2,))
_TRITON = "triton"
_MOST_CONSTANTS = 1 << 22  # bytes


def find(installed: Installed, by_conda: Mapping[str, CondaPackage]) -> list[UnmetRequirement]:
    site = installed.site
    if site is None or not installed.packages:
        return []
    family = _framework_names(installed, site)
    on_gpu = family | {package.name for package in installed.packages}
    found = [
        *_known_limits(site, by_conda, on_gpu),
        *_built_for_numpy_1(installed, site),
        *_stated(site, family, on_gpu),
        *_of_one_release(site),
    ]
    return list({(u.package, u.dependency, u.bounds): u for u in reversed(found)}.values())[::-1]


def _framework_names(installed: Installed, site: Site) -> set[str]:
    """The distributions that the installed frameworks consist of, such as jax and jaxlib."""
    patterns = [
        pattern
        for framework in filter(None, map(framework_of, installed.packages))
        for pattern in (framework.covers, framework.release_names)
    ]
    return set(filter(re.compile("|".join(patterns)).fullmatch, site.by_name))


def _known_limits(
    site: Site, by_conda: Mapping[str, CondaPackage], on_gpu: set[str]
) -> Iterator[UnmetRequirement]:
    versions = {name: each.version for name, each in site.by_name.items()}
    limited = {limit.dependency for limit in known_limits.all_limits()}
    versions = {n: p.version for n, p in by_conda.items() if n in limited} | versions
    builds = {name: package.build for name, package in by_conda.items()}
    for name, version, limit, found in known_limits.broken_by(
        versions, by_conda=True, builds=builds
    ):
        if limit.is_conda_only and not _is_from_conda(site.by_name.get(name)):
            continue
        stops = limit.effect is LimitEffect.IMPORT and name in on_gpu
        bounds, symptom = limit.allowed, limit.symptom
        yield UnmetRequirement(name, version, limit.dependency, bounds, found, stops, symptom)


def _is_from_conda(distribution: Distribution | None) -> bool:
    return distribution is not None and distribution.installer in ("", "conda")


def _built_for_numpy_1(installed: Installed, site: Site) -> Iterator[UnmetRequirement]:
    """A module that is compiled with NumPy 2's headers asks for `numpy._core` first."""
    numpy = site.by_name.get(_NUMPY)
    if numpy is None or (Version.find(numpy.version) or _NUMPY_2) < _NUMPY_2:
        return
    for package in (p for p in installed.packages if not p.framework):
        for path in filter(objects.is_module, (step.names[0] for step in package.opens)):
            text = elf.constants(path, _MOST_CONSTANTS)
            if b"_ARRAY_API" in text and b"numpy.core." in text and b"numpy._core" not in text:
                symptom = "A module that was compiled using NumPy 1.x cannot be run in NumPy 2"
                name, version = package.name, package.version
                yield UnmetRequirement(name, version, _NUMPY, "<2", numpy.version, True, symptom)
                break


def _stated(site: Site, family: set[str], on_gpu: set[str]) -> Iterator[UnmetRequirement]:
    for user in site.by_name.values():
        for requirement in user.requirements:
            name = requirement.name
            # A floor on NumPy is often higher than it need be. A ceiling has a reason.
            is_numpy = name == _NUMPY and user.name in on_gpu and "<" in requirement.text
            # PyTorch calls Triton's internals, so it pins the one release that it works with.
            is_compiler = name == _TRITON and user.name in family
            if requirement.is_extra or not (name in family or is_numpy or is_compiler):
                continue
            found = site.by_name.get(name)
            if found and (bounds := _broken_bounds(requirement, found.version, site.python)):
                # The parts of one framework check each other's versions as they are imported.
                stops = user.name in family and _are_one_framework(user.name, name)
                yield UnmetRequirement(user.name, user.version, name, bounds, found.version, stops)


def _are_one_framework(*names: str) -> bool:
    return any(all(re.fullmatch(f.release_names, name) for name in names) for f in FRAMEWORKS)


def _broken_bounds(requirement: Requirement, version: str, python: str) -> str:
    """Empty if the version is allowed. A nightly or a vendor's build counts as its release."""
    bounds = requirement.bounds(python)
    try:
        found = PipVersion(version)
    except InvalidVersion:
        return ""
    if not bounds or any(bounds.contains(v, True) for v in (found, found.base_version)):
        return ""
    return str(bounds)


def _of_one_release(site: Site) -> Iterator[UnmetRequirement]:
    for framework in (f for f in FRAMEWORKS if f.one_release):
        parts = [d for d in site.by_name.values() if re.fullmatch(framework.one_release, d.name)]
        main = next((d for d in parts if d.name == framework.folder), None)
        if main is None:
            continue
        wanted = main.version.partition("+")[0]
        for part in parts:
            if part.version.partition("+")[0] != wanted:
                bounds = f"=={wanted}"
                yield UnmetRequirement(main.name, wanted, part.name, bounds, part.version, True)
