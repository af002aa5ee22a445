"""Finds the error of the plain doctor that says why a package cannot be imported."""

from collections.abc import Sequence

from cudaenv.doctor.facts.values import Facts
from cudaenv.doctor.findings import Finding, FindingId, Severity
from cudaenv.packages.package import Importance

_OF_LIBRARIES = (
    FindingId.LIBRARY_MISSING,
    FindingId.LIBRARY_OUT_OF_REACH,
    FindingId.LIBRARY_UNUSABLE,
    FindingId.LIBRARY_MIXED,
    FindingId.LIBRARY_TOO_OLD,
    FindingId.NEEDS_CONFLICT,
)


def cause_of(name: str, findings: Sequence[Finding], facts: Facts) -> Finding | None:
    libraries = facts.libraries
    lacks_library = any(package.name == name for package, _ in libraries.mismatches) or any(
        use.package.name == name and use.need.required and not use.path and use.lookup.wanted_by
        for use in libraries.uses
        if use.kind and not use.is_late
    )
    stopped = {f.package.name for f in facts.imports.faults if f.importance is Importance.REQUIRED}
    stopped |= {unmet.package for unmet in facts.imports.unmet if unmet.stops_import}
    # JAX is imported as a whole, and its parts have names of their own.
    frameworks = (p.framework for p in facts.packages.gpu_packages if p.name == name)
    names = {name, *frameworks} & stopped
    for item in (item for item in findings if item.severity is Severity.ERROR):
        if names & item.packages or (lacks_library and item.id in _OF_LIBRARIES):
            return item
    return None
