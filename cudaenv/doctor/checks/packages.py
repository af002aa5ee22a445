"""Is the right build of each package installed, and is it the one that Python imports?"""

import re
from collections.abc import Iterator

from cudaenv.catalog.framework_wheels import name_in
from cudaenv.doctor.checks.gpu import platform_of
from cudaenv.doctor.facts.values import (
    Activation,
    BindingState,
    DriverLibrary,
    Installers,
    PackageFacts,
)
from cudaenv.doctor.findings import Finding, FindingId, Severity, error, finding
from cudaenv.doctor.fixes import builds, variables
from cudaenv.doctor.fixes.packages import keep_one
from cudaenv.doctor.fixes.steps import Advice, SetVariable
from cudaenv.doctor.wording import short_path, who_set
from cudaenv.machine.host import Host
from cudaenv.packages import overlaps
from cudaenv.packages.frameworks import registry
from cudaenv.packages.site import Distribution


def cpu_only(
    host: Host,
    state: BindingState,
    libcuda: DriverLibrary,
    packages: PackageFacts,
    installers: Installers,
) -> Iterator[Finding]:
    is_incidental = any(p.framework and not p.cpu_only for p in packages.gpu_packages)
    for package in packages.gpu_packages:
        framework = registry.framework_of(package)
        if framework is None or not package.cpu_only:
            continue
        # Whoever requires onnxruntime, and not onnxruntime-gpu, has chosen the CPU.
        has_own_name = name_in(framework.gpu_build) not in (package.name, framework.id)
        if package.name in installers.pulled_in and (is_incidental or has_own_name):
            continue
        platform = platform_of(host, libcuda, installers)
        plan = builds.plan([package], platform, packages, installers, state)
        no_build = Advice(
            f"cudaenv knows no GPU build of {package.name} that fits this machine and Python."
        )
        severity = Severity.ERROR if host.has_named_gpus else Severity.WARNING
        yield finding(
            Severity.INFO if is_incidental else severity,
            FindingId.PACKAGE_CPU_ONLY,
            f"{package.label} is a CPU-only build, and will never use a GPU",
            [f"stated in: {short_path(package.marker)}"],
            plan.steps or [no_build],
            [package.name],
        )._replace(replaces=plan.replaces, changes_cuda=bool(plan.steps) and not is_incidental)


def overlapping(packages: PackageFacts, installers: Installers) -> Iterator[Finding]:
    built = packages.built_with

    def rank(distribution: Distribution) -> tuple[bool, bool, bool, int, str]:
        name = distribution.name
        has_same_cuda = built is not None and bool(re.search(f"cu(da)?{built.major}", name))
        return name in installers.wheel_floors, has_same_cuda, "cpu" not in name, len(name), name

    for group in overlaps.find(packages.distributions):
        labels = " and ".join(d.label for d in group)
        yield error(
            FindingId.PACKAGE_CONFLICT,
            f"{labels} install the same files, so one has overwritten the other",
            [short_path(d.info) for d in group],
            keep_one(group, max(group, key=rank)),
        )._replace(replaces=frozenset(d.name for d in group))


def shadowed(activation: Activation, packages: PackageFacts) -> Iterator[Finding]:
    for path, variable in packages.outside:
        if variable:
            cause = who_set(activation, variable, str(path.parent))
            fix = variables.remove_entry(activation, variable, str(path.parent))
        else:
            cause = "it was installed with `pip install --user`"
            fix = [SetVariable("PYTHONNOUSERSITE", "1")]
        message = f"Python will import {path.name} from outside the environment"
        yield error(FindingId.PACKAGE_SHADOWED, message, [f"imported from: {path}", cause], fix)


CHECKS = (cpu_only, overlapping, shadowed)
