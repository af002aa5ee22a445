"""Do the driver and the GPU fit NVIDIA's libraries? `fit` runs these, and joins their findings."""

from collections.abc import Iterator, Sequence

from cudaenv.catalog import cuda, cudnn, gpus
from cudaenv.catalog.remedies import HostJob
from cudaenv.components import compatibility
from cudaenv.doctor.facts.values import (
    BindingState,
    DriverLibrary,
    Installers,
    LibraryFacts,
    Runtime,
)
from cudaenv.doctor.findings import Finding, FindingId, Severity, error, finding, info
from cudaenv.doctor.fixes import bindings
from cudaenv.doctor.fixes import driver as driver_fixes
from cudaenv.doctor.fixes import libraries as library_fixes
from cudaenv.doctor.fixes.steps import Administer, Fix, run
from cudaenv.listing import listed
from cudaenv.machine.host import Host
from cudaenv.model import Kind
from cudaenv.packages.fitting_builds import Platform
from cudaenv.versions import Version


def cards(host: Host) -> dict[Version, str]:
    """The name of one GPU of each compute capability."""
    return {gpu.capability: gpu.name for gpu in host.gpus if gpu.capability}


def _effective_driver(host: Host, libcuda: DriverLibrary) -> Version | None:
    """A compat package acts as a newer driver."""
    if host.driver and libcuda.is_compat and libcuda.version:
        return max(libcuda.version, host.driver)
    return host.driver


def newest_cuda(host: Host, libcuda: DriverLibrary) -> Version | None:
    """The newest series that the driver knows."""
    driver = _effective_driver(host, libcuda)
    if host.answer and host.answer.cuda and driver == host.driver:
        return host.answer.cuda
    release = cuda.newest_for_driver(driver) if driver else None
    return release.version.series if release else None


def platform_of(host: Host, libcuda: DriverLibrary, installers: Installers) -> Platform:
    """A driver that cannot run the GPU will be replaced, and so sets no limit."""
    driver = None if any(driver_fits_gpu(host, ())) else _effective_driver(host, libcuda)
    unreachable = frozenset(name for name, url in installers.mirrors.items() if url is None)
    return Platform(
        tuple(cards(host)), driver, installers.python, host.glibc, unreachable_indexes=unreachable
    )


def _used_by(runtime: Runtime) -> str:
    labels = [package.label for package in runtime.packages] or [runtime.user]
    return f"used by: {listed(labels, most=8)}"


def _names(runtime: Runtime) -> frozenset[str]:
    return frozenset(package.name for package in runtime.packages)


def _older_toolkit(host: Host, state: BindingState, runtime: Runtime, newest: Version) -> Fix:
    """For a CUDA that no package uses. For the others, `fit` chooses the builds."""
    if runtime.packages:
        return []
    known = filter(None, map(gpus.generations().get, cards(host)))
    series = min([newest, *(g.last_cuda for g in known if g.last_cuda)])
    if runtime.is_binding:
        return bindings.with_toolkit(state, series)
    return [run("cudaenv", "shell", "--cuda", str(series), "--install")]


def driver_fits_runtime(
    host: Host, state: BindingState, libcuda: DriverLibrary, runtimes: Sequence[Runtime]
) -> Iterator[Finding]:
    driver, newest = _effective_driver(host, libcuda), newest_cuda(host, libcuda)
    for runtime in runtimes:
        series = runtime.series
        if driver:
            runs = compatibility.driver_runs(driver, series)
        else:
            runs = newest is None or series.major <= newest.major
        if not runs:
            only_builds = runtime.is_binding and state.request.build_only
            floor = compatibility.driver_floor(series)
            subject = f"driver {driver}" if driver else "the driver"
            yield finding(
                Severity.WARNING if only_builds else Severity.ERROR,
                FindingId.DRIVER_TOO_OLD,
                f"{subject} is too old for CUDA {series} (error 35)",
                [_used_by(runtime), f"needs: driver {floor} or later" if floor else ""],
                _older_toolkit(host, state, runtime, newest)
                if newest
                else driver_fixes.upgrade(host, [series]),
            )._replace(packages=_names(runtime))
        elif (
            newest
            and series.major == newest.major
            and cuda.has_minor_compatibility(series)
            and newest.below(series)
        ):
            message = f"CUDA {series} runs on this driver, which is for CUDA {newest}"
            limit = "minor version compatibility: only its PTX cannot be compiled (error 222)"
            note = info(FindingId.DRIVER_MINOR_COMPATIBLE, message, [limit])
            yield note._replace(packages=_names(runtime))


def driver_fits_gpu(host: Host, runtimes: Sequence[Runtime]) -> Iterator[Finding]:
    driver = host.driver
    if driver is None or (host.answer and host.answer.gpus):
        return  # a driver that lists a GPU supports it
    for capability, name in cards(host).items():
        known = gpus.generations().get(capability)
        if known is None:
            continue
        first = gpus.first_driver(known)
        if known.last_driver and driver.major > known.last_driver:
            yield error(
                FindingId.DRIVER_TOO_NEW,
                f"driver {driver} no longer supports {name} ({known.architecture})",
                [f"the last driver branch that supports it is {known.last_driver}"],
                [Administer(HostJob.INSTALL_BRANCH, host.family, known.last_driver)],
            )
        elif first and driver.major < first:
            yield error(
                FindingId.DRIVER_TOO_OLD,
                f"driver {driver} is too old for {name}",
                [f"needs: driver {first} or later", "no other build of a package can help"],
                driver_fixes.upgrade(host, [runtime.series for runtime in runtimes]),
            )


def releases_fit_gpu(
    host: Host,
    state: BindingState,
    libraries: LibraryFacts,
    installers: Installers,
    runtimes: Sequence[Runtime],
) -> Iterator[Finding]:
    """NVIDIA's own libraries, by their release."""
    for capability, name in cards(host).items():
        dropped = list(_dropped_by_cuda(host, capability, name, state, runtimes))
        yield from dropped or _dropped_by_cudnn(capability, name, state, libraries, installers)


def _dropped_by_cuda(
    host: Host, capability: Version, name: str, state: BindingState, runtimes: Sequence[Runtime]
) -> Iterator[Finding]:
    known = gpus.generations().get(capability)
    last = known.last_cuda if known else None
    for runtime in runtimes:
        if last is None or not last.below(runtime.series):
            continue
        newest = cuda.newest_for_driver(host.driver) if host.driver else None
        yield error(
            FindingId.GPU_TOO_OLD,
            f"CUDA {runtime.series} no longer supports {name}",
            [_used_by(runtime), f"needs: CUDA {last} or older"],
            _older_toolkit(host, state, runtime, newest.version.series if newest else last),
        )._replace(packages=_names(runtime))


def _dropped_by_cudnn(
    capability: Version,
    name: str,
    state: BindingState,
    libraries: LibraryFacts,
    installers: Installers,
) -> Iterator[Finding]:
    uses = [u for u in libraries.uses if u.kind is Kind.CUDNN and u.need.required and u.version]
    bound = state.components.get(Kind.CUDNN)
    version = uses[0].version if uses else bound and bound.version
    limit = cudnn.first_without(capability)
    if not version or not limit or version.below(limit):
        return
    # These were built with such a cuDNN, and refuse an older one.
    demanding = [u for u in uses if u.need.built_with and u.need.built_with >= limit]
    path = uses[0].path if uses else None
    yield error(
        FindingId.GPU_TOO_OLD,
        f"cuDNN {version} no longer supports {name}",
        [f"needs: a cuDNN older than {limit}"],
        [] if demanding else library_fixes.older_cudnn(path, limit, state, libraries, installers),
    )._replace(packages=frozenset(use.package.name for use in demanding or uses))
