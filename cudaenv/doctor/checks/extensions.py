"""Does each package load: was it built for this framework, and does it get all that it links?"""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cudaenv.doctor.facts.values import Activation, ImportFacts
from cudaenv.doctor.findings import Finding, FindingId, Severity, finding
from cudaenv.doctor.fixes import driver as driver_fixes
from cudaenv.doctor.fixes import extensions as fixes
from cudaenv.doctor.fixes import packages as package_fixes
from cudaenv.doctor.fixes import variables
from cudaenv.doctor.fixes.steps import Fix, Pip
from cudaenv.doctor.wording import short_path, who_set
from cudaenv.listing import first_of, listed
from cudaenv.machine.host import Host
from cudaenv.model import Kind
from cudaenv.packages.faults import FaultKind, ImportFault, UnmetRequirement
from cudaenv.packages.package import Importance, Package

_SEVERITIES = {
    Importance.REQUIRED: Severity.ERROR,
    Importance.OPTIONAL: Severity.WARNING,
    Importance.EXTRA: Severity.INFO,
}
_LONGEST_SYMBOL = 120


class _Verdict(NamedTuple):
    id: FindingId
    message: str
    evidence: Sequence[str]
    fix: Fix


def _finding(fault: ImportFault, verdict: _Verdict) -> Finding:
    severity, (id_, message, evidence, fix) = _SEVERITIES[fault.importance], verdict
    if severity is Severity.INFO:
        id_, message, fix = FindingId.OPTIONAL_LIBRARY_MISSING, f"an optional part of {message}", []
    # Beside a CPU build, the framework is what should change.
    host = fault.framework if fault.kind is FaultKind.CPU_FRAMEWORK else None
    return finding(severity, id_, message, evidence, fix, [(host or fault.package).name])


def _missing(fault: ImportFault) -> list[str]:
    """As the loader's own message has it, so that a search finds it."""
    if not fault.names:
        return []
    first, *others = fault.names
    label = "missing" if ".so" in first else "undefined symbol"
    names = " ".join(first_of([first[:_LONGEST_SYMBOL], *others], 1))
    owner = fault.dependency or fault.package.label
    return [
        f"{label}: {names}",
        f"needed by: {short_path(fault.path)} ({owner})",
    ]


def _cuda(package: Package) -> str:
    return f"CUDA {package.built_with[Kind.CUDA]}"


def _of_other_build(
    fault: ImportFault, framework: Package, unmet: UnmetRequirement | None
) -> _Verdict:
    package, evidence = fault.package, _missing(fault)
    built, wanted = (p.built_with.get(Kind.CUDA) for p in (package, framework))
    if unmet:
        evidence.append(f"it requires: {unmet.requirement}")
    fix = fixes.build_for(package, framework, unmet is not None)
    if unmet and unmet.instead:
        fix = package_fixes.limit(f"{package.name}{unmet.instead}")
    if fault.kind is FaultKind.OTHER_CUDA and not (unmet and fault.names):
        message = (
            f"{package.label} was built for {_cuda(package)}, "
            f"but {framework.label} for {_cuda(framework)}"
        )
        if not fault.names:
            evidence.insert(0, "it compares the two as it is imported, and stops")
        return _Verdict(FindingId.EXTENSION_CUDA_MISMATCH, message, evidence, fix)
    if built and wanted and built.major != wanted.major:
        evidence.append(f"built for: {_cuda(package)}, and {framework.name} for CUDA {wanted}")
    message = f"{package.label} was built for another {framework.name} than {framework.version}"
    return _Verdict(FindingId.EXTENSION_MISMATCH, message, evidence, fix)


def _of_cpu_framework(fault: ImportFault, framework: Package) -> _Verdict:
    message = f"{fault.package.label} was built for CUDA, but {framework.label} is a CPU-only build"
    fix = fixes.build_for(fault.package, framework)
    return _Verdict(FindingId.EXTENSION_CUDA_MISMATCH, message, _missing(fault), fix)


def _of_no_binary(fault: ImportFault, framework: Package) -> _Verdict:
    package, asked = fault.package, fault.names[0]
    evidence = [
        f"it ships: binaries for CUDA {', '.join(map(str, package.binaries_for))}",
        f"{framework.label} was built for {_cuda(framework)}",
    ]
    message = f"{package.label} has no binary for CUDA {asked}"
    fix = fixes.binary_for(package, framework, asked)
    return _Verdict(FindingId.EXTENSION_NO_BINARY, message, evidence, fix)


def _of_no_gpu_code(fault: ImportFault, framework: Package) -> _Verdict:
    message = f"{fault.package.label} was built without CUDA, so its operations fail on the GPU"
    evidence = [
        f"no GPU code in: {short_path(fault.path)}",
        f"{framework.label} was built for {_cuda(framework)}",
    ]
    fix = fixes.build_for(fault.package, framework)
    return _Verdict(FindingId.EXTENSION_CPU_ONLY, message, evidence, fix)


_BESIDE_FRAMEWORK: dict[FaultKind, Callable[[ImportFault, Package], _Verdict]] = {
    FaultKind.CPU_FRAMEWORK: _of_cpu_framework,
    FaultKind.NO_BINARY: _of_no_binary,
    FaultKind.NO_GPU_CODE: _of_no_gpu_code,
}


def built_for_framework(imports: ImportFacts) -> Iterator[Finding]:
    for fault in imports.faults:
        package, framework = fault.package, fault.framework
        if fault.kind is FaultKind.OTHER_PYTHON:
            message = f"{package.label} was built for Python {listed(fault.names)}"
            evidence = [f"this Python cannot import: {short_path(fault.path)}"]
            fix = package_fixes.rebuild(package)
            yield _finding(fault, _Verdict(FindingId.EXTENSION_MISMATCH, message, evidence, fix))
        elif fault.kind is FaultKind.NO_FRAMEWORK:
            message = f"{package.label} needs {fault.names[0]}, which is not in this environment"
            evidence, fix = [f"needed by: {short_path(fault.path)}"], [Pip("install", fault.names)]
            yield _finding(fault, _Verdict(FindingId.DEPENDENCY_VERSION, message, evidence, fix))
        elif framework and fault.kind in _BESIDE_FRAMEWORK:
            yield _finding(fault, _BESIDE_FRAMEWORK[fault.kind](fault, framework))
        elif framework:
            unmet = imports.unmet_between(package.name, framework.name)
            yield _finding(fault, _of_other_build(fault, framework, unmet))


def _provider(fault: ImportFault, activation: Activation) -> list[str]:
    if not fault.provider:
        return []
    owner = f" ({fault.provider_owner})" if fault.provider_owner else ""
    lines = [f"opened: {os.path.normpath(fault.provider)}{owner}"]
    if entry := _entry(fault, activation):
        lines.append(who_set(activation, *entry))
    if fault.skipped_copy:
        lines.append(f"skipped: {fault.skipped_copy}")
    return lines


def _entry(fault: ImportFault, activation: Activation) -> tuple[str, str] | None:
    """The variable that led the loader to the provider, and its entry."""
    for variable, wanted in (
        ("LD_PRELOAD", fault.provider),
        ("LD_LIBRARY_PATH", os.path.dirname(fault.provider)),
    ):
        for entry in activation.variables.get(variable, "").split(":"):
            if entry and entry.rstrip("/") == wanted:
                return variable, entry
    return None


def _of_library(fault: ImportFault, host: Host, activation: Activation) -> _Verdict:
    label, name = fault.package.label, os.path.basename(fault.provider)
    subject = f"{fault.dependency}, which {label} needs," if fault.dependency else label
    evidence = [*_missing(fault), *_provider(fault, activation)]
    entry = _entry(fault, activation)
    remove = variables.remove_entry(activation, *entry) if entry else []
    if fault.kind is FaultKind.NO_LIBRARY:
        message = f"{subject} will not find {listed(fault.names)}"
        return _Verdict(FindingId.LIBRARY_MISSING, message, evidence[1:], fixes.libraries(fault))
    if fault.kind is FaultKind.NO_VERSION:
        message = f"{subject} needs a newer {name}, with {listed(fault.names, 1)}"
        fix = remove or fixes.newer_library(fault)
        return _Verdict(FindingId.LIBRARY_TOO_OLD, message, evidence[1:], fix)
    if fault.kind is FaultKind.NO_DRIVER_SYMBOL:
        message = f"{subject} calls a function that this driver is too old to have"
        return _Verdict(FindingId.DRIVER_TOO_OLD, message, evidence, driver_fixes.install(host))
    message = f"{subject} needs a symbol that none of its libraries has"
    again = package_fixes.reinstall if fault.package.framework else package_fixes.rebuild
    return _Verdict(FindingId.SYMBOL_MISSING, message, evidence, remove or again(fault.package))


def other_libraries(host: Host, activation: Activation, imports: ImportFacts) -> Iterator[Finding]:
    for fault in imports.faults:
        # A known limit names the cause, where the symbol is only its sign.
        symptoms = (u.symptom for u in imports.unmet if u.stops_import)
        is_explained = any(name in text for text in symptoms for name in fault.names)
        if fault.is_of_library and not is_explained:
            yield _finding(fault, _of_library(fault, host, activation))


CHECKS = (built_for_framework, other_libraries)
