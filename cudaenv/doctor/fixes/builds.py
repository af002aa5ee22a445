"""Fixes that install the build of a framework which fits this machine and this environment."""

import re
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from cudaenv.catalog import conda_builds, framework_wheels, gpus, known_limits
from cudaenv.catalog.cuda import compatible_prefix, series_with
from cudaenv.catalog.framework_wheels import FrameworkWheel, name_in
from cudaenv.catalog.known_limits import LimitEffect
from cudaenv.doctor.facts.values import BindingState, Installers, LibraryFacts, PackageFacts
from cudaenv.doctor.fixes.bindings import independent_of_cuda
from cudaenv.doctor.fixes.packages import rebuild, uninstall
from cudaenv.doctor.fixes.steps import Bind, CondaCommand, Fix, FixStep, Pip
from cudaenv.model import Kind
from cudaenv.packages import fitting_builds
from cudaenv.packages.fitting_builds import Platform
from cudaenv.packages.frameworks import registry
from cudaenv.packages.frameworks.base import Replacement
from cudaenv.packages.package import Package
from cudaenv.versions import Version

# The cu11 and cu12 wheels of NVIDIA share their folders, and these few also share them with cu13.
_SHARED_WITH_CUDA_13 = re.compile(r"nvidia-(cudnn|nccl|cusparselt|nvshmem)-")
_FIRST_WITH_OWN_FOLDER = 13


class BuildPlan(NamedTuple):
    steps: Fix = ()
    wheels: Sequence[FrameworkWheel] = ()
    replaces: frozenset[str] = frozenset()  # the packages that the steps install again
    without_build: Sequence[Package] = ()  # those for which no build fits


def _release_of(package: Package) -> Version | None:
    return Version.find(package.version)


def _catalog_name(package: Package) -> str:
    return package.framework or package.name


def _index_options(index: str) -> tuple[str, ...]:
    return ("--index-url", index) if index else ()


def install_steps(wheel: FrameworkWheel, platform: Platform, companions: Collection[str]) -> Fix:
    """With the named companions, and the limits that its own metadata lacks."""
    limits = known_limits.of_release(wheel.distribution, str(wheel.release))
    tightest = {limit.dependency: limit for limit in limits if limit.effect is LimitEffect.IMPORT}
    indexes = {t: wheel.index_of(t) for t in wheel.companions if name_in(t) in companions}
    requirements = (
        *fitting_builds.requirements(wheel, platform),
        *(text for text, index in indexes.items() if index == wheel.index_url),
        *(limit.requirement for limit in tightest.values()),
    )
    # With its dependencies, pip could take the framework from that other index too.
    from_other_indexes = (
        Pip("install", (text,), ("--no-deps", *_index_options(index)))
        for text, index in indexes.items()
        if index != wheel.index_url
    )
    return [Pip("install", requirements, _index_options(wheel.index_url)), *from_other_indexes]


def with_conda_forge(wheel: FrameworkWheel) -> str:
    """Without the variable, conda takes no CUDA build on a login node."""
    command = f"conda install -c conda-forge {shlex.quote(wheel.requirement)}"
    return f"CONDA_OVERRIDE_CUDA={wheel.cuda} {command}"


def companion(name: str, framework: Package) -> Fix:
    """Installs the release of `name` that was built with this build of the framework."""
    release, cuda = _release_of(framework), framework.built_with.get(Kind.CUDA)
    if release is None:
        return []
    if cuda:
        wheel = framework_wheels.installed_as(framework.framework, release, cuda)
    else:
        wheel = framework_wheels.cpu_build(framework.framework, release)
    requirement = wheel.companion(name) if wheel else None
    if wheel is None or requirement is None:
        return []
    # Forced, since pip takes the same release from another index for what was asked.
    options = ("--force-reinstall", "--no-deps", *_index_options(wheel.index_of(requirement)))
    return [Pip("install", (requirement,), options)]


def replacement(package: Package, platform: Platform) -> Replacement | None:
    framework = registry.framework_of(package)
    other = (
        framework.replacement(package, max(platform.gpus)) if framework and platform.gpus else None
    )
    return None if other and package.name in other.installs else other


def choose(package: Package, platform: Platform, like: Version | None) -> FrameworkWheel | None:
    """Never the build that is installed: whatever the catalog says of it, it does not work."""
    if replacement(package, platform):
        return None  # the releases that fit have another API
    release, cuda = _release_of(package), package.built_with.get(Kind.CUDA)
    installed = None
    if release and cuda:
        installed = framework_wheels.installed_as(_catalog_name(package), release, cuda)
    return fitting_builds.best(
        _catalog_name(package), platform, release, like, other_than=installed
    )


def plan(
    unfit: Sequence[Package],
    platform: Platform,
    packages: PackageFacts,
    installers: Installers,
    state: BindingState,
) -> BuildPlan:
    """Other builds of these packages, all for one CUDA where that is possible."""
    staying = [p for p in packages.gpu_packages if p.framework and p not in unfit]
    like = next(filter(None, (p.built_with.get(Kind.CUDA) for p in staying)), None)
    chosen: list[tuple[Package, FrameworkWheel]] = []
    for package in unfit:
        wheel = choose(package, platform, like or package.built_with.get(Kind.CUDA))
        if wheel and like and _overwrites_wheels_of(staying, wheel, packages):
            wheel = choose(package, platform._replace(cuda=like.first(1)), like)
        if wheel and not _overwrites_wheels_of(staying, wheel, packages):
            chosen.append((package, wheel))
            like = like or wheel.cuda
    installed = [distribution.name for distribution in packages.distributions]
    steps: list[FixStep] = []
    if obsolete := _obsolete(chosen, packages, installers):
        steps.append(uninstall(obsolete))
    replaces: set[str] = set()
    rebuilds: list[FixStep] = []
    for package, wheel in chosen:
        companions = [name for name in map(name_in, wheel.companions) if name in installed]
        if _is_from_conda(package, installers):
            steps += _with_conda(package, wheel, companions, platform, installers)
        else:
            steps += install_steps(wheel, platform, companions)
        replaces |= {package.name, *companions}
        for extension in _to_rebuild(package, wheel, packages, unfit):
            if extension.name not in replaces:
                replaces.add(extension.name)
                rebuilds += rebuild(extension, *platform.gpus, cuda=wheel.cuda)
    steps += _bind_again(chosen, staying, installers, state)
    rest = [package for package in unfit if package.name not in replaces]
    wheels = [wheel for _, wheel in chosen]
    return BuildPlan([*steps, *rebuilds], wheels, frozenset(replaces), rest)


def to_agree(
    first: Package,
    second: Package,
    libraries: LibraryFacts,
    platform: Platform,
    packages: PackageFacts,
    installers: Installers,
    state: BindingState,
) -> BuildPlan:
    """For two packages that need different CUDAs: a build of one for the CUDA of the other."""
    for moving, staying in ((second, first), (first, second)):
        ours, theirs = _cuda_of(moving, libraries), _cuda_of(staying, libraries)
        if not ours or not theirs or compatible_prefix(ours) == compatible_prefix(theirs):
            continue
        limited = platform._replace(cuda=compatible_prefix(theirs))
        if choose(moving, limited, theirs):
            return plan([moving], limited, packages, installers, state)
    return BuildPlan()


def _cuda_of(package: Package, libraries: LibraryFacts) -> Version | None:
    """As it states, or else as the names of its libraries tell."""
    sonames = (use.need.soname for use in libraries.uses if use.package is package)
    telling = min(filter(None, map(series_with, sonames)), key=len, default=(None,))
    return package.built_with.get(Kind.CUDA) or telling[-1]


def _family(name: str) -> str:
    """The catalog's name for a distribution."""
    return next((f.id for f in registry.FRAMEWORKS if re.fullmatch(f.covers, name)), name)


def _is_from_conda(package: Package, installers: Installers) -> bool:
    return package.name in installers.conda_names


def _obsolete(
    chosen: Sequence[tuple[Package, FrameworkWheel]], packages: PackageFacts, installers: Installers
) -> list[str]:
    """What pip would leave in the way: files under another name, or a release that seems right."""
    names = []
    for package, wheel in chosen:
        if _is_from_conda(package, installers):
            continue
        companions = set(map(name_in, wheel.companions))
        for distribution in packages.distributions:
            name = distribution.name
            if name in companions or _family(name) == _catalog_name(package):
                is_other_name = name not in companions and name != wheel.distribution
                is_flavour = "+" in distribution.version and not wheel.index_url
                if is_other_name or is_flavour or _is_untagged_twin(package, wheel):
                    names.append(name)
            elif (wheel.brings_cuda or wheel.open_cudnn) and _shares_files(name, wheel.cuda):
                names.append(name)
    return names


def _overwrites_wheels_of(
    staying: Sequence[Package], wheel: FrameworkWheel, packages: PackageFacts
) -> bool:
    """Whether its NVIDIA wheels would take the place of those that another framework loads."""
    tags = tuple(f"-cu{cuda.major}" for p in staying if (cuda := p.built_with.get(Kind.CUDA)))
    theirs = (d.name for d in packages.distributions if d.name.endswith(tags))
    brings_wheels = bool(wheel.brings_cuda or wheel.open_cudnn)
    return brings_wheels and any(_shares_files(name, wheel.cuda) for name in theirs)


def _is_untagged_twin(package: Package, wheel: FrameworkWheel) -> bool:
    """Whether it is another build of the same release, with no tag to tell them apart."""
    return package.version == str(wheel.release) and "+" not in wheel.requirement


def _shares_files(name: str, cuda: Version) -> bool:
    tag = re.fullmatch(r"nvidia-.+-cu(\d\d)", name)
    if tag is None or int(tag[1]) == cuda.major:
        return False
    has_cuda_13 = max(int(tag[1]), cuda.major) >= _FIRST_WITH_OWN_FOLDER
    return bool(_SHARED_WITH_CUDA_13.match(name)) or not has_cuda_13


def _with_conda(
    package: Package,
    wheel: FrameworkWheel,
    companions: Sequence[str],
    platform: Platform,
    installers: Installers,
) -> Fix:
    """conda-forge has other releases than the catalog lists, so its solver chooses the release."""
    main = conda_builds.of_pip_name(package.name)
    specs = [main.spec(platform.release) if main else installers.conda_names[package.name]]
    specs += [build.spec() for build in map(conda_builds.of_pip_name, companions) if build]
    known = filter(None, map(gpus.generations().get, platform.gpus))
    needed = [g.first_cuda for g in known if g.first_cuda <= wheel.cuda]
    oldest = max([wheel.cuda.first(1), *needed])
    specs.append(f"cuda-version>={oldest},<{wheel.cuda.major + 1}")
    if limit := fitting_builds.cudnn_limit(platform.gpus):
        specs.append(f"cudnn<{limit}")
    steps: list[FixStep] = []
    if by_pip := [name for name in companions if name not in installers.conda_names]:
        steps.append(uninstall(by_pip))
    if "cpuonly" in installers.conda_packages:  # it forbids every CUDA build of PyTorch
        steps.append(CondaCommand("remove", ("cpuonly",), ("--force",)))
    # Without the variable, conda takes no CUDA build on a login node.
    variables = (("CONDA_OVERRIDE_CUDA", str(wheel.cuda)),)
    return [*steps, CondaCommand("install", tuple(specs), ("-c", "conda-forge"), variables)]


def _to_rebuild(
    framework: Package, wheel: FrameworkWheel, packages: PackageFacts, unfit: Sequence[Package]
) -> list[Package]:
    """The compiled extensions that would not work with the new build."""
    release, cuda = _release_of(framework), framework.built_with.get(Kind.CUDA)
    same_series = release is not None and release.series == wheel.release.series
    same_abi = same_series and (cuda is None or cuda.major == wheel.cuda.major)
    extensions = [p for p in packages.gpu_packages if p.after and p.after == framework.framework]
    return [package for package in extensions if package in unfit or not same_abi]


def _bind_again(
    chosen: Sequence[tuple[Package, FrameworkWheel]],
    staying: Sequence[Package],
    installers: Installers,
    state: BindingState,
) -> Fix:
    """The new builds may need a binding, and the old binding may be for the old builds."""
    needy = [w for p, w in chosen if not w.brings_cuda and not _is_from_conda(p, installers)]
    bound = state.components.get(Kind.CUDA)
    is_outdated = (
        bool(chosen) and bound is not None and bound.version.major != chosen[0][1].cuda.major
    )
    if not needy and not (is_outdated and not staying):
        return []
    kept = independent_of_cuda(state)
    request = state.request._replace(wanted=kept, build_only=not needy)
    return [Bind(request, install=True)]
