"""Do the driver, the GPU and the builds in the environment fit each other?

One wrong choice of CUDA breaks every package in several ways. So the faults that `gpu` and
`gpu_code` see are reported here as one finding, with one plan for all the packages.
"""

from collections.abc import Iterator, Sequence

from cudaenv.catalog import gpus
from cudaenv.doctor.checks import gpu
from cudaenv.doctor.checks.gpu_code import code_fits_gpu
from cudaenv.doctor.facts.values import (
    BindingState,
    DriverLibrary,
    EnvironmentFacts,
    GpuCode,
    Installers,
    LibraryFacts,
    PackageFacts,
    Runtime,
)
from cudaenv.doctor.findings import Finding, FindingId, Severity, finding, worst_first
from cudaenv.doctor.fixes import builds, driver
from cudaenv.doctor.fixes import packages as package_fixes
from cudaenv.doctor.fixes.steps import Advice, Fix, FixStep, run, same_effect
from cudaenv.listing import listed
from cudaenv.machine.host import Host
from cudaenv.model import Kind
from cudaenv.packages import fitting_builds
from cudaenv.packages.fitting_builds import Platform
from cudaenv.packages.package import Package

# No newer driver helps a GPU that was dropped, and missing code follows from either.
_ROOTS_FIRST = (FindingId.GPU_TOO_OLD, FindingId.DRIVER_TOO_OLD)


def machine_fits(
    host: Host,
    environment: EnvironmentFacts | None,
    state: BindingState,
    libcuda: DriverLibrary,
    packages: PackageFacts,
    libraries: LibraryFacts,
    installers: Installers,
    runtimes: Sequence[Runtime],
    gpu_code: Sequence[GpuCode],
) -> Iterator[Finding]:
    if wrong_driver := next(gpu.driver_fits_gpu(host, runtimes), None):
        yield wrong_driver  # nothing runs until it is replaced, and that changes what else fits
        return
    found = [
        *gpu.releases_fit_gpu(host, state, libraries, installers, runtimes),
        *gpu.driver_fits_runtime(host, state, libcuda, runtimes),
        *code_fits_gpu(host, libcuda, packages, gpu_code),
    ]
    # A check that leaves out the fix asks for other builds of the finding's packages.
    faults = [f for f in found if f.packages and not f.steps and f.severity is not Severity.INFO]
    others = [item for item in found if item not in faults]
    for number, item in enumerate(others):
        if not (item.steps and any(same_effect(item.steps, o.steps) for o in others[:number])):
            yield item
    if faults:
        platform = gpu.platform_of(host, libcuda, installers)
        joined = _as_one(faults, host, platform, packages, installers, state)
        yield _for_project(joined, host, environment, packages)


def _for_project(
    item: Finding, host: Host, environment: EnvironmentFacts | None, packages: PackageFacts
) -> Finding:
    """`sync` moves a project's framework, with the Python and the packages that must follow."""
    project = environment.synced if environment else None
    unfit = [package for package in packages.gpu_packages if package.name in item.packages]
    if project is None or not any(package.framework for package in unfit):
        return item
    named = ["--gpu", ",".join(map(str, gpu.cards(host)))] if host.has_named_gpus else []
    return item._replace(steps=(run("cudaenv", "sync", str(project.folder), *named, "--port"),))


def _as_one(
    faults: Sequence[Finding],
    host: Host,
    platform: Platform,
    packages: PackageFacts,
    installers: Installers,
    state: BindingState,
) -> Finding:
    rank = {id_: number for number, id_ in enumerate(_ROOTS_FIRST)}
    root, *others = worst_first(sorted(faults, key=lambda item: rank.get(item.id, len(rank))))
    names = frozenset().union(*(fault.packages for fault in faults))
    unfit = [package for package in packages.gpu_packages if package.name in names]
    plan = builds.plan(unfit, platform, packages, installers, state)
    steps, replaces = list(plan.steps), set(plan.replaces)
    hopeless = []
    for package in plan.without_build:
        is_for_other_cuda = any(f.id in _ROOTS_FIRST and package.name in f.packages for f in faults)
        if fix := _other_way(package, is_for_other_cuda, platform, packages, installers):
            steps += fix
            replaces.add(package.name)
        else:
            hopeless.append(package)
    evidence = [*root.evidence, *(f"also: {fault.message}" for fault in others)]
    is_driver_alone = all(fault.id is FindingId.DRIVER_TOO_OLD for fault in faults)
    if hopeless and is_driver_alone:
        # A newer driver runs them all, so no package need change.
        built = [cuda for p in unfit if (cuda := p.built_with.get(Kind.CUDA))]
        steps, replaces = list(driver.upgrade(host, built)), set()
        evidence.append(f"cudaenv knows no build of {_names(hopeless)} that this driver can run")
    elif hopeless:
        steps.append(_nothing_fits(hopeless, platform))
    elif is_driver_alone:
        evidence.append("an administrator could install that driver, or you can run the fix below")
    return finding(root.severity, root.id, root.message, evidence, steps)._replace(
        packages=names,
        replaces=frozenset(replaces),
        changes_cuda=bool(replaces and plan.wheels),
        absorbed=tuple(fault.id for fault in others),
    )


def _names(packages: Sequence[Package]) -> str:
    return listed((package.name for package in packages), most=4)


def _other_way(
    package: Package,
    is_for_other_cuda: bool,
    platform: Platform,
    packages: PackageFacts,
    installers: Installers,
) -> Fix:
    """For a package of which the catalog has no build that fits."""
    if package.framework:
        return []
    extended = (p for p in packages.gpu_packages if p.framework and p.framework == package.after)
    if framework_package := next(extended, None):
        return builds.companion(package.name, framework_package) or package_fixes.rebuild(
            package, *platform.gpus
        )
    if is_for_other_cuda and package.name not in installers.sources:
        return []  # most such packages can only be had as wheels
    return package_fixes.rebuild(package, *platform.gpus)


def _nothing_fits(packages: Sequence[Package], platform: Platform) -> FixStep:
    names = _names(packages)
    known = filter(None, map(gpus.generations().get, platform.gpus))
    if any(generation.tegra for generation in known):
        return Advice(f"A Jetson needs NVIDIA's own build of {names}, from JetPack.")
    if other := builds.replacement(packages[0], platform):
        installs = " && ".join(f"pip install {name}" for name in other.installs)
        return Advice(
            f"No official build of {packages[0].label} supports this GPU. Another project's does, "
            f"but it {other.remark}.\nIn a new environment, run: {installs}"
        )
    any_python = platform._replace(python=None)
    if wheel := fitting_builds.only_on_conda_forge(packages[0].framework, any_python):
        return Advice(
            f"pip has no build of {names} for this GPU. In a new environment, run: "
            f"{builds.with_conda_forge(wheel)}"
        )
    wheels = list(filter(None, (builds.choose(p, any_python, None) for p in packages)))
    if wheels and platform.python:
        return Advice(
            f"No build of {names} for Python {platform.python} runs on this machine. "
            f"Make an environment with Python {wheels[0].newest_python}, "
            f"and install {wheels[0].requirement} there."
        )
    return Advice(f"cudaenv knows no build of {names} that runs on this GPU and this driver.")


CHECKS = (machine_fits,)
