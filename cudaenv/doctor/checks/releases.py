"""Faults that only a release's number shows: it has dropped a GPU, or ships nothing for another."""

import os
import re
from collections.abc import Iterator

from cudaenv.catalog import dropped_gpus, extensions, gpus
from cudaenv.catalog.extensions import Trait
from cudaenv.doctor.checks.gpu import cards, platform_of
from cudaenv.doctor.facts.values import (
    BindingState,
    Compilers,
    DriverLibrary,
    EnvironmentFacts,
    Installers,
    PackageFacts,
)
from cudaenv.doctor.findings import Finding, FindingId, error, warning
from cudaenv.doctor.fixes import bindings, builds
from cudaenv.doctor.fixes import packages as package_fixes
from cudaenv.doctor.fixes.steps import Advice
from cudaenv.listing import listed
from cudaenv.machine.host import Host
from cudaenv.model import Kind
from cudaenv.packages.frameworks import registry
from cudaenv.packages.package import Package
from cudaenv.versions import Version

# From here on PyTorch builds for no newer GPU than it was itself built for.
_FIRST_THAT_LIMITS_TARGETS = Version((1, 8))


def package_supports_gpu(host: Host, packages: PackageFacts) -> Iterator[Finding]:
    known = cards(host)
    if not known:
        return
    oldest, parts, dropped = min(known), [], None
    for distribution in packages.distributions:
        release = Version.find(distribution.version)
        if release and (found := dropped_gpus.find(distribution.name, release, oldest)):
            parts.append(distribution)
            dropped = found
    if dropped:
        main = min(parts, key=lambda part: len(part.name))
        names = [part.name for part in parts]
        yield error(
            FindingId.GPU_TOO_OLD,
            f"{main.label} no longer supports {known[oldest]}",
            [f"needs: compute capability {dropped.oldest_gpu} or higher"],
            [package_fixes.uninstall(names), *package_fixes.limit(dropped.instead)],
        )._replace(replaces=frozenset(names))


def _releases_shipped_for(package: Package) -> list[Version]:
    """From names such as libgraphbolt_pytorch_2.2.1.so."""
    pattern = re.compile(rf"{package.after}[_-]?(\d+\.\d+\.\d+)\.so")
    matches = (pattern.search(os.path.basename(step.names[0])) for step in package.opens)
    return sorted({Version.from_text(match[1]) for match in matches if match})


def binary_for_release(
    host: Host,
    state: BindingState,
    libcuda: DriverLibrary,
    packages: PackageFacts,
    installers: Installers,
) -> Iterator[Finding]:
    frameworks = {package.framework: package for package in packages.gpu_packages}
    for package in (p for p in packages.gpu_packages if p.after):
        shipped, framework = _releases_shipped_for(package), frameworks.get(package.after)
        release = Version.find(framework.version) if framework else None
        if not shipped or not framework or not release or release in shipped:
            continue
        if extensions.find(package.name, package.version, Trait.OPTIONAL_BINARY):
            continue
        wanted = max((each for each in shipped if each < release), default=shipped[0])
        others = packages._replace(gpu_packages=[p for p in packages.gpu_packages if p != package])
        platform = platform_of(host, libcuda, installers)._replace(release=wanted)
        plan = builds.plan([framework], platform, others, installers, state)
        none_fits = Advice(
            f"{framework.name} {wanted} does not fit this machine and Python. "
            f"Get a {package.name} for {framework.label} from its own site."
        )
        yield error(
            FindingId.EXTENSION_NO_BINARY,
            f"{package.label} has no binary for {framework.label}",
            [f"it ships: binaries for {framework.name} {listed(map(str, shipped), most=10)}"],
            plan.steps or [none_fits],
            [package.name],
        )._replace(replaces=plan.replaces | {package.name}, changes_cuda=bool(plan.steps))


def nvcc_knows_gpu(
    host: Host, environment: EnvironmentFacts, state: BindingState, compilers: Compilers
) -> Iterator[Finding]:
    """`building` judges the targets of an nvcc that was bound for building. This is for others."""
    toolchain = compilers.toolchain
    if toolchain is None or toolchain.gpus or not toolchain.extensible:
        return
    framework, nvcc = toolchain.extensible[0], toolchain.cuda.series
    reader = registry.framework_of(framework)
    variable = reader.architectures_variable if reader else ""
    if not variable:
        return
    built, release = framework.built_with[Kind.CUDA], Version.find(framework.version)
    if built.major != nvcc.major or toolchain.variables.get(variable):
        return
    asks_for_any = release is not None and release < _FIRST_THAT_LIMITS_TARGETS
    for capability, name in cards(host).items():
        known = gpus.generations().get(capability)
        if known is None or not nvcc < known.first_cuda or known.first_cuda.major != nvcc.major:
            continue
        if asks_for_any or known.first_cuda <= built:
            yield warning(
                FindingId.TARGET_UNSUPPORTED,
                f"nvcc {nvcc} cannot compile extensions of {framework.label} for {name}",
                [f"needs: nvcc {known.first_cuda} or later"],
                bindings.with_nvcc(environment, state, max(known.first_cuda, built)),
            )
            return


CHECKS = (package_supports_gpu, binary_for_release, nvcc_knows_gpu)
