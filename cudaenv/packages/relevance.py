"""The packages that the doctor answers for. Many a working environment has broken others."""

import re
from collections.abc import Collection, Sequence

from cudaenv.catalog.package_names import PipRole, pip_patterns
from cudaenv.packages import stated_limits
from cudaenv.packages.frameworks.registry import framework_of
from cudaenv.packages.package import Package
from cudaenv.packages.site import Site

_INSTALLERS = ("pip", "uv", "setuptools", "wheel")


def framework_parts(packages: Sequence[Package], site: Site) -> set[str]:
    """The distributions that the installed frameworks consist of, such as jax and jaxlib."""
    frameworks = list(filter(None, map(framework_of, packages)))
    return {name for name in site.by_name if any(each.has_part(name) for each in frameworks)}


def on_way_to_gpu(packages: Sequence[Package], parts: set[str], site: Site) -> set[str]:
    """The frameworks, the other GPU packages, and what is built on a framework."""
    below = {name for part in parts for name in site.by_name[part].required_names}
    # transformers and its like serve several frameworks, and name each under an extra.
    found = parts | {
        name
        for name, each in site.by_name.items()
        if name not in below
        and any(r.name in parts and stated_limits.is_for_users(r) for r in each.requirements)
    }
    built_on = set(parts)
    while more := {n for n, d in site.by_name.items() if built_on & {*d.required_names}} - built_on:
        built_on |= more
    return found | built_on | {package.name for package in packages}


def asked_for(site: Site, named: Collection[str]) -> set[str]:
    """`named` are those of conda's history and of a project's lines.

    uv and conda mark every package as requested, so there the sign is that nothing requires it.
    """
    required = {name for each in site.by_name.values() for name in each.required_names}
    libraries = re.compile("|".join([*pip_patterns(PipRole.LIBRARIES), *_INSTALLERS]))
    found = set()
    for name, each in site.by_name.items():
        if libraries.fullmatch(name):
            continue
        installer = each.installer
        is_marked = installer == "pip" and (each.info / "REQUESTED").exists()
        if name in named or is_marked or (name not in required and installer != "conda"):
            found.add(name)
    return found
