"""Looks in an environment for the cause of a known message."""

from typing import NamedTuple

from cudaenv.catalog.error_messages import KnownMessage, MessageRole
from cudaenv.doctor.examine import Report
from cudaenv.doctor.explain.explanation import Explanation
from cudaenv.doctor.facts.values import Facts
from cudaenv.doctor.findings import Finding, FindingId, Severity, error
from cudaenv.doctor.fixes import installers
from cudaenv.doctor.fixes.steps import Pip
from cudaenv.packages import pip_syntax, stated_limits
from cudaenv.packages.frameworks import registry

_NOT_OF_THE_ENVIRONMENT = (
    FindingId.GPU_OUT_OF_MEMORY,
    FindingId.PROGRAM_ERROR,
    FindingId.INSTALL_FAILED,
    FindingId.JOB_KILLED,
    FindingId.JOB_HUNG,
    FindingId.OUT_OF_SPACE,
    FindingId.NO_NETWORK,
    FindingId.UNKNOWN_ERROR,
)


class Answer(NamedTuple):
    meaning: Finding  # what the message means anywhere
    cause: Finding | None = None  # what was found here; it may be `meaning` itself
    was_sought: bool = False
    known: KnownMessage | None = None  # the one that it answers


def answer(explanation: Explanation, report: Report | None) -> Answer:
    meaning = explanation.as_finding(report.environment if report else None)
    is_harmless = explanation.known.role is MessageRole.HARMLESS
    if report is None or is_harmless or explanation.id in _NOT_OF_THE_ENVIRONMENT:
        return Answer(meaning, known=explanation.known)
    cause = (
        _among_findings(explanation, report)
        or _in_versions(explanation, report.facts)
        or _no_targets(meaning, report.facts)
    )
    cause = cause and cause._replace(environment=report.environment)
    return Answer(meaning, cause, True, explanation.known)


def _among_findings(explanation: Explanation, report: Report) -> Finding | None:
    if not _has_same_libraries(explanation, report.facts):
        return None
    causes = set(explanation.causes)
    if not _has_same_packages(explanation, report.facts):
        causes.discard(FindingId.DEPENDENCY_VERSION)
    for finding in (*report.findings, *report.dormant):
        is_fault = finding.severity is not Severity.INFO or finding.id is explanation.id
        # That a login node has no driver says nothing of the node that wrote the log.
        is_elsewhere = finding.id is FindingId.NO_DRIVER and explanation.id is not finding.id
        if is_fault and not is_elsewhere and causes & {finding.id, *finding.absorbed}:
            return finding
    return None


def _has_same_packages(explanation: Explanation, facts: Facts) -> bool:
    """That some limit is broken here does not confirm a message about another package."""
    words = " ".join([explanation.message, *explanation.known.texts]).lower()
    return any(unmet.dependency in words for unmet in facts.imports.unmet)


def _has_same_libraries(explanation: Explanation, facts: Facts) -> bool:
    """That another library is missing here does not confirm a message about this one."""
    if not explanation.libraries:
        return True
    needed = {use.need.soname.lower() for use in facts.libraries.uses}
    # A package may try each version of a library in turn.
    stems = {name.partition(".so")[0] for fault in facts.imports.faults for name in fault.names}
    named = explanation.libraries
    return any(name.lower() in needed or name.partition(".so")[0] in stems for name in named)


def _in_versions(explanation: Explanation, facts: Facts) -> Finding | None:
    """For a message whose fix is another version of a package."""
    installed = {each.name: each for each in facts.packages.distributions}
    for wanted in filter(None, map(pip_syntax.parsed, explanation.known.pip)):
        found = installed.get(wanted.name)
        if found and not stated_limits.allows(wanted.specifier, found.version):
            staying = facts.packages.pins_beside({wanted.name})
            step = Pip("install", explanation.known.pip, beside=staying)
            fix = installers.adapted([step], facts)
            return error(explanation.id, f"{found.label} is installed", fix=list(fix))
    return None


def _no_targets(meaning: Finding, facts: Facts) -> Finding | None:
    frameworks = filter(None, map(registry.framework_of, facts.packages.gpu_packages))
    unset = [
        name
        for name in (framework.architectures_variable for framework in frameworks)
        if name and not facts.activation.variables.get(name)
    ]
    if meaning.id is not FindingId.TARGETS_MISSING or not unset or facts.host.gpus:
        return None
    return error(meaning.id, f"{unset[0]} is not set, and this machine has no GPU")
