"""The versions that the packages on the way to the GPU need of others.

Other requirements are `pip check`'s business: many working environments break some.
"""

import re
from collections.abc import Iterator, Mapping, Set

from cudaenv.catalog import companions, known_limits
from cudaenv.catalog.known_limits import LimitEffect
from cudaenv.catalog.package_names import PipRole, pip_patterns
from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.loader import elf
from cudaenv.packages import objects, stated_limits
from cudaenv.packages.faults import UnmetRequirement
from cudaenv.packages.frameworks.registry import FRAMEWORKS
from cudaenv.packages.installed_packages import Installed
from cudaenv.packages.site import Distribution, Site
from cudaenv.versions import Version

_NUMPY, _NUMPY_2 = "numpy", Version((2,))
_MOST_CONSTANTS = 1 << 22  # bytes


def find(
    installed: Installed,
    by_conda: Mapping[str, CondaPackage],
    family: Set[str],
    on_way: Set[str],
    asked_for: Set[str],
) -> list[UnmetRequirement]:
    site = installed.site
    if site is None or not installed.packages:
        return []
    on_gpu = family | {package.name for package in installed.packages}
    together = list(_of_companions(site))
    moving = {each.package for each in together}  # what these state will change with them
    found = [
        *together,
        *(each for each in _known_limits(site, by_conda, on_gpu) if each.package not in moving),
        *_built_for_numpy_1(installed, site),
        *_stated(site, family, on_way - moving, asked_for),
        *_of_one_release(site),
    ]
    return list({(u.package, u.dependency, u.bounds): u for u in reversed(found)}.values())[::-1]


def _of_companions(site: Site) -> Iterator[UnmetRequirement]:
    for each in companions.mismatches({name: d.version for name, d in site.by_name.items()}):
        bounds = each.framework_bounds
        name, found, stops = each.companion.name, each.framework_version, each.stops_import
        yield UnmetRequirement(
            name, each.version, each.framework, bounds, found, stops, instead=each.fitting
        )


def _known_limits(
    site: Site, by_conda: Mapping[str, CondaPackage], on_gpu: Set[str]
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


def _stated(
    site: Site, family: Set[str], on_way: Set[str], asked_for: Set[str]
) -> Iterator[UnmetRequirement]:
    # NVIDIA's libraries are judged by their files.
    libraries = re.compile("|".join(pip_patterns(PipRole.LIBRARIES)))
    versions = {n: d.version for n, d in site.by_name.items() if not libraries.fullmatch(n)}
    for user in (each for name, each in site.by_name.items() if name in on_way):
        is_asked_for = user.name in asked_for
        leading = on_way if is_asked_for else family
        broken = stated_limits.broken(
            user.requirements, versions, site.python, leading, is_asked_for
        )
        for name, bounds, found, extra in broken:
            if extra and not _may_be_in_use(user, name, bounds, family, site):
                continue
            # The parts of one framework check each other's versions as they are imported.
            stops = (
                not extra and {name, user.name} <= family and _are_one_framework(user.name, name)
            )
            yield UnmetRequirement(user.name, user.version, name, bounds, found, stops, extra=extra)


def _may_be_in_use(
    user: Distribution, name: str, bounds: str, family: Set[str], site: Site
) -> bool:
    """For a limit under an extra."""
    if name in family:  # what a framework has brought along was installed with no extra
        return user.name not in site.by_name[name].required_names
    return not _is_ruled_out(name, bounds, site)


def _is_ruled_out(name: str, bounds: str, site: Site) -> bool:
    """Whether some package always requires another version than those that the bounds name."""
    named = list(map(str, filter(None, map(Version.find, bounds.split(",")))))
    stated = (r for each in site.by_name.values() for r in each.requirements if r.name == name)
    always = filter(None, (each.bounds(site.python) for each in stated if not each.extra))
    return any(not any(stated_limits.allows(other, v) for v in named) for other in always)


def _are_one_framework(*names: str) -> bool:
    return any(all(re.fullmatch(f.release_names, name) for name in names) for f in FRAMEWORKS)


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
