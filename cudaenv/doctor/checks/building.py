"""Can code be compiled here? Only warnings: an environment that runs wheels does not care."""

import os
from collections.abc import Iterator

from cudaenv.catalog import package_names
from cudaenv.doctor.facts.values import (
    Activation,
    BindingState,
    Compilers,
    EnvironmentFacts,
    PackageFacts,
)
from cudaenv.doctor.findings import Finding, FindingId, Severity, finding, warning
from cudaenv.doctor.fixes import bindings, variables
from cudaenv.doctor.fixes import toolchain as toolchain_fixes
from cudaenv.doctor.fixes.steps import Fix, Pip
from cudaenv.doctor.wording import who_set
from cudaenv.listing import listed
from cudaenv.model import Kind
from cudaenv.packages.frameworks import registry
from cudaenv.packages.package import Package
from cudaenv.toolchain import judgement
from cudaenv.toolchain.problems import BuildFault
from cudaenv.versions import Version

_FIRST_WHEEL_WITHOUT_SUFFIX = 13
_IDS = {
    BuildFault.NVCC_MISMATCH: FindingId.COMPILER_MISMATCH,
    BuildFault.GCC_MISSING: FindingId.COMPILER_MISSING,
    BuildFault.GCC_TOO_NEW: FindingId.GCC_TOO_NEW,
    BuildFault.GCC_TOO_OLD: FindingId.GCC_TOO_OLD,
    BuildFault.GLIBC_TOO_NEW: FindingId.GLIBC_TOO_NEW,
    BuildFault.LIBSTDCXX_TOO_OLD: FindingId.LIBSTDCXX_TOO_OLD,
    BuildFault.HEADER_MISSING: FindingId.HEADER_MISSING,
    BuildFault.NO_TARGETS: FindingId.TARGETS_MISSING,
    BuildFault.TARGET_LEFT_OUT: FindingId.TARGETS_MISSING,
    BuildFault.TARGET_UNSUPPORTED: FindingId.TARGET_UNSUPPORTED,
}


def _builders(state: BindingState, packages: PackageFacts) -> list[str]:
    prebuilt = {p.name for p in packages.gpu_packages if p.after and not p.cpu_only}
    builders = [
        d.label
        for d in packages.distributions
        if package_names.compiles_at_run_time(d.name) and d.name not in prebuilt
    ]
    if state.request.builds:
        builders.append("the build-only binding" if state.request.build_only else "the binding")
    return builders


def has_compiler(
    environment: EnvironmentFacts | None,
    state: BindingState,
    activation: Activation,
    packages: PackageFacts,
    compilers: Compilers,
) -> Iterator[Finding]:
    if compilers.nvcc or state.is_broken:
        return
    builders = _builders(state, packages)
    if not builders:
        return
    if home := activation.variables.get("CUDA_HOME"):
        evidence = f"CUDA_HOME is {home}, which has no bin/nvcc"
    else:
        evidence = "CUDA_HOME is not set, and there is no nvcc on PATH"
    message = f"{listed(builders)} must compile CUDA code, but there is no nvcc"
    fix = bindings.with_nvcc(environment, state, packages.built_with)
    yield warning(FindingId.COMPILER_MISSING, message, [evidence], fix)


def toolchain(
    environment: EnvironmentFacts | None,
    state: BindingState,
    activation: Activation,
    packages: PackageFacts,
    compilers: Compilers,
) -> Iterator[Finding]:
    nvcc = compilers.nvcc
    if nvcc is None or compilers.toolchain is None:
        return
    # The host's own nvcc concerns an environment only if something in it compiles.
    is_in_use = (
        environment is None
        or state.is_in_view(nvcc.path)
        or nvcc.path.startswith(f"{environment.prefix}/")
        or bool(_builders(state, packages))
    )
    for problem in judgement.problems(compilers.toolchain):
        evidence = list(problem.evidence)
        if problem.fault is BuildFault.NVCC_MISMATCH:
            evidence.append(f"nvcc: {nvcc.path} (found by {nvcc.variable})")
            value = activation.variables.get(nvcc.variable, "")
            if nvcc.variable != "PATH" and value != state.view:
                evidence.append(who_set(activation, nvcc.variable, value))
        severity = Severity.WARNING if problem.stops_builds else Severity.INFO
        fix = toolchain_fixes.for_problem(
            environment, state, activation, compilers.toolchain, problem
        )
        found = finding(severity, _IDS[problem.fault], problem.message, evidence, fix)
        yield found._replace(is_dormant=not is_in_use)


def linker(
    environment: EnvironmentFacts | None,
    state: BindingState,
    packages: PackageFacts,
    compilers: Compilers,
) -> Iterator[Finding]:
    if not compilers.unlinkable or state.is_broken:
        return
    users, names = zip(*compilers.unlinkable, strict=True)
    yield warning(
        FindingId.LINK_NAME_MISSING,
        f"the linker will not find {listed(names)} for {listed(users)}",
        ["it is in none of the folders of LIBRARY_PATH, nor in the system's"],
        toolchain_fixes.for_linker(environment, state, packages.built_with, names),
    )


def _first_xla_user(packages: PackageFacts) -> tuple[Package, Version] | None:
    for package in packages.gpu_packages:
        framework, built = registry.framework_of(package), package.built_with.get(Kind.CUDA)
        if framework and built and framework.uses_xla(package):
            return package, built
    return None


def xla_tools(
    environment: EnvironmentFacts | None,
    state: BindingState,
    activation: Activation,
    packages: PackageFacts,
    compilers: Compilers,
) -> Iterator[Finding]:
    user = _first_xla_user(packages)
    if user is None:
        return
    (package, built), ptxas = user, compilers.ptxas
    missing = []
    if not compilers.has_libdevice:
        missing.append("nvvm/libdevice")
    if not ptxas and not compilers.has_xla_ptxas:
        missing.append("ptxas")
    if missing:
        suffix = f"-cu{built.major}" if built.major < _FIRST_WHEEL_WITHOUT_SUFFIX else ""
        message = f"XLA in {package.label} will not find {listed(missing)}"
        fix: Fix = [Pip("install", (f"nvidia-cuda-nvcc{suffix}",))]
        framework = registry.framework_of(package)
        if framework and not framework.finds_xla_wheel(package):
            fix = bindings.with_xla_tools(state, built)
        yield warning(FindingId.XLA_TOOLS, message, [], fix, [package.name])
    elif ptxas and ptxas.owner and ptxas.owner.version.series.below(built):
        message = (
            f"the first ptxas on PATH is from CUDA {ptxas.owner.version.series}, "
            f"which is older than the {built} that {package.label} was built with"
        )
        if state.is_in_view(ptxas.path):
            fix = bindings.with_nvcc(environment, state, built)
        else:
            fix = variables.remove_entry(activation, "PATH", os.path.dirname(ptxas.path))
        yield warning(FindingId.XLA_TOOLS, message, [f"ptxas: {ptxas.path}"], fix)


CHECKS = (has_compiler, toolchain, linker, xla_tools)
