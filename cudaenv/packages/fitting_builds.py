"""Chooses the release and the index of a framework that fit a GPU, a driver and a Python."""

from typing import NamedTuple

from cudaenv.catalog import cuda, cudnn, framework_wheels, gpus
from cudaenv.catalog.framework_wheels import FrameworkWheel
from cudaenv.components import compatibility
from cudaenv.loader import gpu_code
from cudaenv.loader.fatbin import Target
from cudaenv.versions import Version


class Platform(NamedTuple):
    """Where a build must run. What is not known sets no limit."""

    gpus: tuple[Version, ...] = ()  # compute capabilities
    driver: Version | None = None
    python: Version | None = None
    glibc: Version | None = None
    cuda: Version | None = None  # the start of the only CUDAs that may be used
    release: Version | None = None  # the only release that may be used
    unreachable_indexes: frozenset[str] = frozenset()  # the frameworks whose own index it lacks


def best(
    framework: str,
    platform: Platform,
    release: Version | None = None,
    like_cuda: Version | None = None,
    other_than: FrameworkWheel | None = None,
) -> FrameworkWheel | None:
    """The build to install: of `release` if one fits, else of the nearest release that has one.

    With no release it is the newest. Among the builds of one release, it prefers `like_cuda`,
    which is what the rest of the environment uses. None if no build in the catalog fits.
    """
    known = framework_wheels.of_framework(framework)
    fitting = [wheel for wheel in known if wheel != other_than and fits(wheel, platform)]
    if framework in platform.unreachable_indexes:
        fitting = [w for w in fitting if not w.index_url] or fitting
    fitting = [w for w in fitting if is_native(w, platform)] or fitting
    if not fitting:
        return None
    chosen = _nearest(sorted({wheel.release for wheel in fitting}), release)

    def preference(wheel: FrameworkWheel) -> tuple[bool, bool, bool, Version]:
        has_same_major = like_cuda is not None and wheel.cuda.major == like_cuda.major
        has_same_series = like_cuda is not None and wheel.cuda == like_cuda.series
        # With no driver to go by, the older CUDA is the one that more drivers run.
        order = wheel.cuda if platform.driver else Version((-wheel.cuda.major,))
        return has_same_series, has_same_major, not wheel.index_url, order

    return max((wheel for wheel in fitting if wheel.release == chosen), key=preference)


def _nearest(releases: list[Version], wanted: Version | None) -> Version:
    """The wanted release, or the last of its series, of an earlier one, or of the next one."""
    if wanted is None:
        return releases[-1]
    if wanted in releases:
        return wanted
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
    if python and not wheel.oldest_python <= python.series <= wheel.newest_python:
        return False
    if platform.release and wheel.release != platform.release:
        return False
    if platform.cuda and not wheel.cuda.startswith(platform.cuda):
        return False
    if glibc and wheel.glibc and glibc < wheel.glibc:
        return False
    if platform.driver and not compatibility.driver_runs(platform.driver, wheel.cuda):
        return False
    if limit and wheel.open_cudnn and wheel.open_cudnn >= limit:
        return False
    return all(_runs_on(wheel, gpu, platform.driver) for gpu in platform.gpus)


def is_native(wheel: FrameworkWheel, platform: Platform) -> bool:
    """Whether it was built for the generation of every GPU, and does not rely on older PTX."""
    targets = [target._replace(is_ptx=False) for target in _targets(wheel)]
    return all(any(gpu_code.reaches(t, gpu) for t in targets) for gpu in platform.gpus)


def _runs_on(wheel: FrameworkWheel, gpu: Version, driver: Version | None) -> bool:
    known = gpus.generations().get(gpu)
    if known and (known.tegra or (known.last_cuda and known.last_cuda.below(wheel.cuda))):
        return False
    if wheel.oldest_gpu and gpu < wheel.oldest_gpu:
        return False
    if is_native(wheel, Platform((gpu,))):
        return True
    if gpu >= gpus.AMPERE and wheel.cuda < gpus.generations()[gpus.AMPERE].first_cuda:
        return False  # its cuBLAS and cuDNN fail there
    newest = cuda.newest_for_driver(driver) if driver else None
    compiles_ptx = newest is None or not newest.version.below(wheel.cuda)
    return compiles_ptx and any(gpu_code.reaches(target, gpu) for target in _targets(wheel))


def _targets(wheel: FrameworkWheel) -> frozenset[Target]:
    """Where they are not recorded, a build is taken to have every GPU that its CUDA knows."""
    if wheel.architectures:
        return gpu_code.parse_targets(wheel.architectures)
    return frozenset(
        Target(known.capability, False, "")
        for known in gpus.generations().values()
        if known.first_cuda <= wheel.cuda and not known.tegra
    )
