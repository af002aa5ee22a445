"""Chooses the release and the index of a framework that fit a GPU, a driver and a Python."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from cudaenv.catalog import cuda, cudnn, framework_wheels, frameworks, gpus
from cudaenv.catalog.framework_wheels import FrameworkWheel
from cudaenv.components import compatibility
from cudaenv.loader import gpu_code
from cudaenv.loader.fatbin import Target
from cudaenv.versions import Version

_FIRST_WITH_RECORDED_PTX = Version((11, 0))


class Platform(NamedTuple):
    """Where a build must run. What is not known sets no limit."""

    gpus: tuple[Version, ...] = ()  # compute capabilities
    driver: Version | None = None
    python: Version | None = None
    glibc: Version | None = None
    cuda: Version | None = None  # the start of the only CUDAs that may be used
    release: Version | None = None  # the only release that may be used
    unreachable_indexes: frozenset[str] = frozenset()  # the frameworks whose own index it lacks


class FrameworkBuild(NamedTuple):
    """One that a project asks for, or that a lock has."""

    framework: str
    release: Version | None
    cuda: Version | None  # None for a build with no GPU code
    by_conda: bool = False
    cudnn: Version | None = None  # the one that comes with it, where that is known
    name: str = ""  # of its package

    def __str__(self) -> str:
        label = " ".join(map(str, filter(None, [self.name or self.framework, self.release])))
        return f"{label} for CUDA {self.cuda}" if self.cuda else label


def as_build(wheel: FrameworkWheel) -> FrameworkBuild:
    is_conda = wheel.source is framework_wheels.Source.CONDA_FORGE
    cuda = wheel.cuda if wheel.cuda.parts else None
    return FrameworkBuild(wheel.framework, wheel.release, cuda, is_conda, name=wheel.distribution)


def why_not(build: FrameworkBuild, cards: Mapping[Version, str], driver: Version | None) -> str:
    """The end of a sentence about the build. Empty if it runs, as far as the catalog knows."""
    if build.cuda is None:
        return "has no GPU code" if cards else ""
    causes = _causes(build, build.cuda, _architectures(build), cards, driver)
    return next(causes, "")


def _architectures(build: FrameworkBuild) -> tuple[str, ...]:
    """Only those of the makers' own wheels are recorded."""
    if build.release is None or build.by_conda or build.name.startswith("nvidia-"):
        return ()
    recorded = frameworks.builds_in_series(build.framework, build.release)
    same = (b for b in recorded if b.cuda and build.cuda and b.cuda.startswith(build.cuda.series))
    return next((each.architectures for each in same), ())


def _causes(
    build: FrameworkBuild,
    runtime: Version,
    architectures: tuple[str, ...],
    cards: Mapping[Version, str],
    driver: Version | None,
) -> Iterator[str]:
    newest = cuda.newest_for_driver(driver) if driver else None
    compiles_ptx = newest is None or not newest.version.below(runtime)
    targets = gpu_code.parse_targets(architectures)
    for capability, name in cards.items():
        generation, limit = gpus.generations().get(capability), cudnn.first_without(capability)
        usable = [target for target in targets if gpu_code.reaches(target, capability)]
        late = gpus.late_failure(build.framework, runtime, capability)
        if generation and generation.last_cuda and generation.last_cuda.below(runtime):
            yield f"is too new for {name}, which works up to CUDA {generation.last_cuda}"
        # The PTX of builds for CUDA 10 is not on record.
        elif targets and not usable and not (late and runtime.below(_FIRST_WITH_RECORDED_PTX)):
            yield f"has no code for {name}"
        elif late:
            yield too_old(late, name)
        elif limit and build.cudnn and not build.cudnn.below(limit):
            yield f"comes with cuDNN {build.cudnn.series}, which no longer supports {name}"
        elif usable and not compiles_ptx and not _is_compiled_for(usable, capability):
            yield f"has only PTX for {name}, which driver {driver} is too old to compile"
    if driver and not compatibility.driver_runs(driver, runtime):
        floor = compatibility.driver_floor(runtime)
        needed = f"driver {floor} or later" if floor else "a newer driver"
        yield f"needs {needed}, and this machine has {driver}"


def too_old(late: gpus.LateFailure, card: str) -> str:
    return f"is too old for {card}, which needs CUDA {late.least_cuda} or later: {late.fault}"


def best(
    framework: str,
    platform: Platform,
    release: Version | None = None,
    like_cuda: Version | None = None,
    other_than: FrameworkWheel | None = None,
) -> FrameworkWheel | None:
    """Of the framework's own builds. None if none in the catalog fits."""
    known = framework_wheels.of_framework(framework)
    fitting = [wheel for wheel in known if wheel != other_than and fits(wheel, platform)]
    if framework in platform.unreachable_indexes:
        fitting = [w for w in fitting if not w.index_url] or fitting
    return nearest(fitting, platform, release, like_cuda) if fitting else None


def only_on_conda_forge(framework: str, platform: Platform) -> FrameworkWheel | None:
    """For a GPU that none of the framework's own builds serves."""
    others = (w for w in framework_wheels.of_others(framework) if not w.index_url)
    found = next((wheel for wheel in others if fits(wheel, platform)), None)
    return None if found is None or best(framework, platform) else found


def nearest(
    fitting: list[FrameworkWheel],
    platform: Platform,
    release: Version | None,
    like_cuda: Version | None,
) -> FrameworkWheel:
    """The build to install: of `release` if there is one, else of the nearest release.

    With no release it is the newest. Among the builds of one release, it prefers `like_cuda`,
    which is what the rest of the environment uses.
    """
    fitting = made_for(fitting, platform, release)
    if release is None:
        fitting = [w for w in fitting if is_native(w, platform)] or fitting
    chosen = _nearest(sorted({wheel.release for wheel in fitting}), release)

    def preference(wheel: FrameworkWheel) -> tuple[bool, bool, bool, Version]:
        has_same_major = like_cuda is not None and wheel.cuda.major == like_cuda.major
        has_same_series = like_cuda is not None and wheel.cuda == like_cuda.series
        # With no driver to go by, the older CUDA is the one that more drivers run.
        order = wheel.cuda if platform.driver else Version((-wheel.cuda.major,))
        return has_same_series, has_same_major, not wheel.index_url, order

    return max((wheel for wheel in fitting if wheel.release == chosen), key=preference)


def made_for(
    fitting: list[FrameworkWheel], platform: Platform, release: Version | None
) -> list[FrameworkWheel]:
    """Where the release must change, those whose NVIDIA libraries know the GPUs, if any do."""
    if any(wheel.release == release for wheel in fitting):
        return fitting
    known = filter(None, map(gpus.generations().get, platform.gpus))
    first = max((generation.first_cuda for generation in known), default=Version(()))
    return [wheel for wheel in fitting if not wheel.cuda.below(first)] or fitting


def _nearest(releases: list[Version], wanted: Version | None) -> Version:
    """The wanted release, or the last of its series, of an earlier one, or of the next one."""
    if wanted is None:
        return releases[-1]
    if wanted in releases:
        return wanted
    if wanted < releases[0] and releases[0].major == 0:  # there, each release removes names
        return releases[0]
    if not_later := [release for release in releases if release.series <= wanted.series]:
        return not_later[-1]
    return max(release for release in releases if release.series == releases[0].series)


def requirements(wheel: FrameworkWheel, platform: Platform) -> list[str]:
    """What to give pip for the framework itself. Its companions and its index are in `wheel`."""
    limit = cudnn_limit(platform.gpus)
    if wheel.open_cudnn and limit:
        return [wheel.requirement, f"nvidia-cudnn-cu{wheel.cuda.major}<{limit}"]
    return [wheel.requirement]


def cudnn_limit(capabilities: tuple[Version, ...]) -> Version | None:
    """The first cuDNN series that no longer supports one of these GPUs."""
    return min(filter(None, map(cudnn.first_without, capabilities)), default=None)


def fits(wheel: FrameworkWheel, platform: Platform) -> bool:
    python, glibc, limit = platform.python, platform.glibc, cudnn_limit(platform.gpus)
    if python and not wheel.has_python(python):
        return False
    if platform.release and wheel.release != platform.release:
        return False
    if platform.cuda and not wheel.cuda.startswith(platform.cuda):
        return False
    if glibc and wheel.glibc and glibc < wheel.glibc:
        return False
    if limit and wheel.open_cudnn and wheel.open_cudnn >= limit:
        return False
    if not all(_has_code(wheel, gpu) for gpu in platform.gpus):
        return False
    cards = {capability: str(capability) for capability in platform.gpus}
    return not any(
        _causes(as_build(wheel), wheel.cuda, wheel.architectures, cards, platform.driver)
    )


def is_native(wheel: FrameworkWheel, platform: Platform) -> bool:
    """Whether it was built for the generation of every GPU, and does not rely on older PTX."""
    return all(_is_compiled_for(_targets(wheel), gpu) for gpu in platform.gpus)


def _is_compiled_for(targets: Iterable[Target], gpu: Version) -> bool:
    """TensorFlow's compute_80 stands for machine code too."""
    return any(gpu_code.reaches(target._replace(is_ptx=False), gpu) for target in targets)


def _has_code(wheel: FrameworkWheel, gpu: Version) -> bool:
    known = gpus.generations().get(gpu)
    if (known and known.tegra) or (wheel.oldest_gpu and gpu < wheel.oldest_gpu):
        return False
    return any(gpu_code.reaches(target, gpu) for target in _targets(wheel))


def _targets(wheel: FrameworkWheel) -> frozenset[Target]:
    """Where they are not recorded, a build is taken to have every GPU that its CUDA knows."""
    if wheel.architectures:
        return gpu_code.parse_targets(wheel.architectures)
    return frozenset(
        Target(known.capability, False, "")
        for known in gpus.generations().values()
        if known.first_cuda <= wheel.cuda and not known.tegra
    )
