"""Whether what was installed runs on the GPU. These are the doctor's own checks."""

from collections.abc import Collection, Iterable, Iterator

from cudaenv.doctor import live
from cudaenv.doctor.checks import fit, packages
from cudaenv.doctor.examine import examine
from cudaenv.doctor.facts.values import Facts
from cudaenv.doctor.findings import Finding, FindingId, Severity
from cudaenv.environments.base import Environment

_CHECKS = (fit.machine_fits, packages.cpu_only)
_FITS = (
    FindingId.GPU_NO_CODE,
    FindingId.GPU_TOO_NEW,
    FindingId.GPU_TOO_OLD,
    FindingId.GPU_PTX_TOO_NEW,
    FindingId.DRIVER_TOO_OLD,
    FindingId.PACKAGE_CPU_ONLY,
)
# On a shared machine, these say nothing of the environment.
_BUSY = ("out of memory", "busy or unavailable", "RESOURCE_EXHAUSTED", "OUT_OF_MEMORY")


def lenient(findings: Iterable[Finding], facts: Facts, unjudged: Collection[str]) -> list[Finding]:
    """It is no error that a framework cannot use the GPU, if the project does not run it there."""
    side = {p.name for p in facts.packages.gpu_packages if p.framework in unjudged}

    def is_minor(item: Finding) -> bool:
        is_of_side = item.id in _FITS and item.packages and item.packages <= side
        return bool(is_of_side) and item.severity is Severity.ERROR

    return [f._replace(severity=Severity.WARNING) if is_minor(f) else f for f in findings]


def misfits(environment: Environment, facts: Facts, unjudged: Collection[str]) -> list[Finding]:
    """Of packages. A driver that no build can use is the machine's fault, and spoils no lock."""
    found = lenient(examine(environment, facts, _CHECKS).findings, facts, unjudged)
    return [item for item in found if item.severity is Severity.ERROR and item.packages]


def operations(
    environment: Environment, facts: Facts, unjudged: Collection[str]
) -> Iterator[Finding]:
    for item in live.operations(environment, facts, skipped=unjudged):
        is_busy = any(sign in line for sign in _BUSY for line in item.evidence)
        yield item._replace(severity=Severity.WARNING) if is_busy else item
