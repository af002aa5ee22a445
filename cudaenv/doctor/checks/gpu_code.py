"""Does each package have compiled code that this GPU can run? `fit` adds the fixes."""

from collections.abc import Iterator, Sequence

from cudaenv.catalog import gpus
from cudaenv.doctor.checks.gpu import cards, newest_cuda
from cudaenv.doctor.facts.values import DriverLibrary, GpuCode, PackageFacts
from cudaenv.doctor.findings import Finding, FindingId, Severity, error, info, warning
from cudaenv.doctor.wording import short_path
from cudaenv.listing import listed
from cudaenv.loader.gpu_code import GpuFit, fit, newest_ptx
from cudaenv.machine.host import Host
from cudaenv.model import Kind
from cudaenv.packages import fitting_builds
from cudaenv.packages.package import Package
from cudaenv.versions import Version

_WORST_FIRST = (GpuFit.NO_IMAGE, GpuFit.PTX_TOO_NEW, GpuFit.COMPILED_FROM_PTX)


def _describe(code: GpuCode) -> str:
    targets = " ".join(dict.fromkeys(map(str, sorted(code.targets or ()))))
    return f"{short_path(code.path)} has code for {targets}"


def _judge(
    codes: Sequence[GpuCode], capability: Version, gpu: str, ptx_limit: Version | None
) -> Finding | None:
    """The worst fit among the files of one package."""
    by_fit: dict[GpuFit, list[GpuCode]] = {}
    for code in codes:
        if code.targets:
            by_fit.setdefault(fit(code.targets, capability, ptx_limit), []).append(code)
    worst = next((result for result in _WORST_FIRST if result in by_fit), None)
    if worst is None:
        return None
    package = codes[0].package
    targets = sorted({target for code in by_fit[worst] for target in code.targets or ()})
    evidence = list(map(_describe, by_fit[worst]))
    if worst is GpuFit.NO_IMAGE:
        message = f"{package.label} has no code for {gpu} (error 209)"
        # A package that also has code that runs ships the rest for other GPUs.
        if GpuFit.NATIVE in by_fit or GpuFit.COMPILED_FROM_PTX in by_fit:
            return warning(FindingId.GPU_NO_CODE, f"part of {message}", evidence)
        return error(FindingId.GPU_NO_CODE, message, evidence)
    if worst is GpuFit.PTX_TOO_NEW:
        newest = max(target.ptx_version for target in targets)
        message = (
            f"{package.label} has only PTX {newest} for {gpu}, "
            f"but this driver compiles PTX only up to {ptx_limit} (error 222)"
        )
        return error(FindingId.GPU_PTX_TOO_NEW, message, evidence)
    message = f"{package.label} runs on {gpu} from PTX, so its first start is slow"
    return info(FindingId.GPU_FROM_PTX, message, evidence)


def _late_failure(package: Package, capability: Version, gpu: str) -> Finding | None:
    """Such a framework passes a first test, and `sync` does not install it either."""
    built = package.built_with.get(Kind.CUDA)
    late = gpus.late_failure(package.framework, built, capability) if built else None
    if late is None or package.cpu_only:
        return None
    message = f"{package.label} {fitting_builds.too_old(late, gpu)}"
    report = error if package.framework else warning
    return report(FindingId.GPU_TOO_NEW, message, [f"built with: CUDA {built}"])


def code_fits_gpu(
    host: Host, libcuda: DriverLibrary, packages: PackageFacts, gpu_code: Sequence[GpuCode]
) -> Iterator[Finding]:
    ptx_limit = newest_ptx(newest_cuda(host, libcuda))
    for package in packages.gpu_packages:
        codes = [code for code in gpu_code if code.package is package]
        for capability, name in cards(host).items():
            found = _judge(codes, capability, name, ptx_limit)
            if (found is None and package.framework) or (found and found.severity is Severity.INFO):
                found = _late_failure(package, capability, name) or found
            if found:
                yield found._replace(packages=frozenset([package.name]))
    if unknown := [code for code in gpu_code if code.targets is None]:
        names = listed(code.package.label for code in unknown)
        evidence = [f"unknown format: {short_path(code.path)}" for code in unknown]
        yield info(FindingId.GPU_CODE_UNKNOWN, f"the GPU targets of {names} are unknown", evidence)
