"""Fixes that install a package again. `installers` adapts each to whoever owns the package."""

from collections.abc import Iterable

from cudaenv.catalog import framework_wheels
from cudaenv.doctor.fixes.steps import Fix, Pip, Rebuild
from cudaenv.model import Need
from cudaenv.packages.package import Package
from cudaenv.packages.site import Distribution
from cudaenv.packages.use import Use
from cudaenv.versions import Version


def uninstall(names: Iterable[str]) -> Pip:
    # Unasked: pip's question would swallow the next pasted line.
    return Pip("uninstall", tuple(dict.fromkeys(names)), ("--yes",))


def replace(name: str, requirement: str) -> Fix:
    """By another package with the same files. Their dependencies are the same too."""
    return [uninstall([name]), Pip("install", (requirement,), ("--force-reinstall", "--no-deps"))]


def limit(*requirements: str) -> Fix:
    return [Pip("install", requirements)]


def reinstall(*packages: Package | Distribution) -> Fix:
    """The same releases, and none of their dependencies."""
    pins = dict.fromkeys(f"{p.name}=={p.version}" if p.version else p.name for p in packages)
    options = ["--force-reinstall", "--no-deps"]
    if index := framework_wheels.index_of_tagged(packages[0].name, packages[0].version):
        options += ["--index-url", index]
    return [Pip("install", tuple(pins), tuple(options))]


def keep_one(group: Iterable[Distribution], kept: Distribution) -> Fix:
    """Uninstalling any of them deletes files of the others, so all go, and one comes back."""
    return [uninstall(distribution.name for distribution in group), *reinstall(kept)]


def rebuild(package: Package, *capabilities: Version, cuda: Version | None = None) -> Fix:
    """From its source, against the framework. `cuda` is given if that is about to change."""
    return [Rebuild(package.name, package.version, bool(package.after), capabilities, cuda)]


def move_out(need: Need, uses: Iterable[Use]) -> Fix:
    """For the package that has this need, if it cannot share an environment with another."""
    names = (use.package.name for use in uses if use.need.package == need.package)
    step = uninstall([next(names, need.package)])
    return [step._replace(note="then install it in a separate environment")]
