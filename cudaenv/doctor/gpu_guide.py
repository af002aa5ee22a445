"""What to install for a GPU, from the catalog alone."""

from collections.abc import Sequence
from typing import NamedTuple

from cudaenv.catalog import cuda, cudnn, gpus
from cudaenv.catalog.framework_wheels import FrameworkWheel, name_in
from cudaenv.components import compatibility
from cudaenv.doctor.checks.gpu import platform_of
from cudaenv.doctor.facts.values import DriverLibrary, Facts
from cudaenv.doctor.fixes import builds, installers
from cudaenv.doctor.fixes.steps import Advice, Fix, run
from cudaenv.packages import fitting_builds
from cudaenv.packages.fitting_builds import Platform
from cudaenv.versions import Version

_MAIN_FRAMEWORKS = ("torch", "tensorflow", "jax", "cupy", "onnxruntime")


class Span(NamedTuple):
    """None: the catalog knows no limit."""

    oldest: Version | None
    newest: Version | None

    @property
    def is_empty(self) -> bool:
        return bool(self.oldest and self.newest and self.newest.below(self.oldest))


class Recommendation(NamedTuple):
    framework: str
    wheel: FrameworkWheel | None = None  # None: no build in the catalog fits
    steps: Fix = ()
    driver: Version | None = None  # the oldest that runs it on these GPUs
    is_native: bool = True


class Guide(NamedTuple):
    cuda: Span  # for the GPUs, whatever the driver
    driver: Span
    cudnn: Span
    newest_cuda_for_driver: Version | None  # where a driver is known, and supports the GPUs
    recommendations: Sequence[Recommendation]


def for_machine(facts: Facts) -> Guide | None:
    """None if a capability is not in the catalog."""
    platform = platform_of(facts.host, DriverLibrary(), facts.installers)
    known = [g for gpu in platform.gpus if (g := gpus.generations().get(gpu))]
    if len(known) < len(platform.gpus) or not known:
        return None
    first_cuda = max(g.first_cuda for g in known)
    last_cuda = min((g.last_cuda for g in known if g.last_cuda), default=None)
    first_driver = max(filter(None, map(gpus.first_driver, known)), default=None)
    last_driver = min((g.last_driver for g in known if g.last_driver), default=None)
    drivers = Span(*(Version((b,)) if b else None for b in (first_driver, last_driver)))
    for_driver = cuda.newest_for_driver(platform.driver) if platform.driver else None
    first_cudnn = max((g.first_cudnn for g in known if g.first_cudnn), default=None)
    limit = fitting_builds.cudnn_limit(platform.gpus)
    return Guide(
        Span(first_cuda, last_cuda),
        drivers,
        Span(first_cudnn, cudnn.last_before(limit).series if limit else None),
        for_driver.version.series if for_driver else None,
        [_recommend(framework, platform, drivers, facts) for framework in _MAIN_FRAMEWORKS],
    )


def _recommend(framework: str, platform: Platform, drivers: Span, facts: Facts) -> Recommendation:
    if platform.driver is None and drivers.newest:
        platform = platform._replace(driver=drivers.newest)
    wheel = fitting_builds.best(framework, platform)
    if wheel is None and (other := fitting_builds.only_on_conda_forge(framework, platform)):
        return Recommendation(
            framework, other, [Advice(builds.with_conda_forge(other))], drivers.oldest
        )
    if wheel is None:
        return Recommendation(framework)
    steps = builds.install_steps(wheel, platform, list(map(name_in, wheel.companions)))
    bind = [] if wheel.brings_cuda else [run("cudaenv", "bind", "--install")]
    is_native = fitting_builds.is_native(wheel, platform)
    floor = compatibility.driver_floor(wheel.cuda)
    driver = max(filter(None, [floor and floor.first(1), drivers.oldest]), default=None)
    return Recommendation(
        framework, wheel, [*installers.adapted(steps, facts), *bind], driver, is_native
    )
