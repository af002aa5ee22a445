"""Fixes for a package that cannot be imported."""

import os

from cudaenv.catalog import extensions, system_libraries
from cudaenv.catalog.extensions import Trait
from cudaenv.doctor.fixes import builds, packages
from cudaenv.doctor.fixes.steps import Advice, CondaCommand, Fix, FixStep, Pip, SetVariable
from cudaenv.model import Kind
from cudaenv.packages.faults import ImportFault
from cudaenv.packages.package import Package
from cudaenv.versions import Version


def from_conda_forge(*specs: str) -> CondaCommand:
    return CondaCommand("install", specs, ("-c", "conda-forge"))


def build_for(package: Package, framework: Package, is_pinned_to_another: bool = False) -> Fix:
    """The build of an extension that fits the installed framework."""
    if known := builds.companion(package.name, framework):
        return known
    if not is_pinned_to_another:
        return packages.rebuild(package)
    # Each of its releases names the framework that it needs, so pip can choose.
    same = f"{framework.name}=={framework.version}"
    return [Pip("install", (package.name, same), ("--only-binary", package.name))]


def binary_for(package: Package, framework: Package, asked: str) -> Fix:
    """For a package that has no binary for the CUDA that it looks for."""
    known = extensions.find(package.name, package.version, Trait.EXACT_BINARY)
    wanted, shipped = framework.built_with[Kind.CUDA].series, package.binaries_for
    if known and asked != str(wanted) and wanted in shipped:
        return [SetVariable(known.variable, None)]
    if wanted > shipped[-1]:
        return [Pip("install", (f"{package.name}>{package.version}",), ("--upgrade", "--no-deps"))]
    near = [tag for tag in shipped if tag.major == wanted.major]
    if known and near:
        nearest = max((tag for tag in near if tag <= wanted), default=near[0])
        return [SetVariable(known.variable, "".join(map(str, nearest.parts)))]
    return packages.rebuild(package)


def libraries(fault: ImportFault) -> Fix:
    """For libraries that are not CUDA's, and that are not found."""
    name, _, version = (fault.dependency or fault.package.label).partition(" ")
    for build in system_libraries.builds_without(fault.names[0]):
        if build.package == name:
            return packages.replace(name, f"{build.instead}=={version}")
    known = list(dict.fromkeys(filter(None, map(system_libraries.package_with, fault.names))))
    steps: list[FixStep] = []
    if by_conda := [package.conda for package in known if package.conda]:
        steps.append(from_conda_forge(*by_conda))
    if by_pip := [_in_series(package.pip, fault) for package in known if package.pip]:
        steps.append(Pip("install", tuple(by_pip)))
    if steps:
        return steps
    if fault.names[0].startswith("libpython"):
        return packages.rebuild(fault.package)
    return [Advice(f"Install the package that has {fault.names[0]}: cudaenv does not know it.")]


def _in_series(name: str, fault: ImportFault) -> str:
    """TensorRT's bindings need the libraries of their own release."""
    whole, is_bindings, _ = fault.package.name.partition("-bindings")
    if is_bindings and whole.startswith(name) and (release := Version.find(fault.package.version)):
        return f"{whole}=={release}.*"
    major = Version.find(fault.names[0].partition(".so")[2])
    return f"{name}=={major.major}.*" if major else name


def newer_library(fault: ImportFault) -> Fix:
    """For a library that lacks a symbol version."""
    name = os.path.basename(fault.provider)
    if fault.names[0].startswith("GLIBC_"):
        if fault.package.framework or fault.dependency:
            culprit = fault.dependency or fault.package.label
            return [Advice(f"An environment cannot replace glibc. Use an older {culprit}.")]
        return packages.rebuild(fault.package)
    steps: list[FixStep] = []
    if not fault.is_skipped_copy_enough:
        known = system_libraries.package_with(name)
        package = known.conda if known else fault.provider_owner.partition(" ")[0]
        gcc = system_libraries.first_gcc_with(fault.names)
        if not package:
            return packages.rebuild(fault.package)
        step = from_conda_forge(f"{package}>={gcc}" if gcc else package)
        steps.append(step._replace(verb="update") if fault.provider_owner and not gcc else step)
    if fault.skipped_copy:
        steps.append(SetVariable("LD_PRELOAD", fault.skipped_copy))
    return steps
