"""Makes the findings of all checks into one report: a cause once, its root first, and fixes
that agree with each other."""

import logging
from collections.abc import Iterable, Sequence

from cudaenv.catalog.framework_wheels import name_in
from cudaenv.doctor.facts.values import BindingState, Facts
from cudaenv.doctor.findings import Finding, FindingId, Severity, worst_first
from cudaenv.doctor.fixes import installers, merging
from cudaenv.doctor.fixes.steps import (
    Advice,
    Bind,
    Fix,
    FixStep,
    Pip,
    RunCommand,
    ShellLine,
    run,
    same_effect,
)

_log = logging.getLogger(__name__)

_NEEDS_ANOTHER_BINDING = Advice(
    "This needs another binding than the fix above. An environment has only one, "
    "so use a separate environment for this package."
)
# Each of these can cause the faults that follow it, and those that are not listed.
_ROOTS_FIRST = (
    FindingId.CHECK_CRASHED,
    FindingId.SYNC_UNFINISHED,
    FindingId.DRIVER_NOUVEAU,
    FindingId.DRIVER_BLACKLISTED,
    FindingId.DRIVER_NOT_BUILT,
    FindingId.DRIVER_SECURE_BOOT,
    FindingId.DRIVER_NOT_LOADED,
    FindingId.DRIVER_MISMATCH,
    FindingId.DRIVER_LIBRARY_MISSING,
    FindingId.DRIVER_HUNG,
    FindingId.DRIVER_FAILED,
    FindingId.DEVICE_CLOSED,
    FindingId.DEVICE_MISSING,
    FindingId.DRIVER_LIBRARY_WRONG,
    FindingId.DRIVER_TOO_NEW,
    FindingId.PACKAGE_SHADOWED,
    FindingId.DRIVER_TOO_OLD,
    FindingId.GPU_TOO_OLD,
    FindingId.GPU_NO_CODE,
    FindingId.GPU_PTX_TOO_NEW,
    FindingId.GPU_TOO_NEW,
    FindingId.PACKAGE_CONFLICT,
    FindingId.PACKAGE_CPU_ONLY,
)


def reconciled(findings: Iterable[Finding], facts: Facts) -> list[Finding]:
    found = _without_consequences(_in_order(findings))
    found = [_after_new_framework(finding, found, facts) for finding in found]
    found = [f._replace(steps=tuple(installers.adapted(f.steps, facts))) for f in found]
    found = _with_one_binding(_in_order(found), facts)
    every = [step for finding in found for step in finding.steps]
    found = [f._replace(steps=_merged(f.steps, every, facts)) for f in found]
    return _in_order(found)


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    rank = {id_: number for number, id_ in enumerate(_ROOTS_FIRST)}
    return worst_first(sorted(findings, key=lambda item: rank.get(item.id, len(rank))))


def _absorbing(root: Finding, other: Finding) -> Finding:
    _log.debug("the fix for %s also fixes %s: %s", root.id, other.id, other.message)
    if other.severity is Severity.INFO:
        return root
    if root.id is FindingId.PACKAGE_CPU_ONLY and other.severity is Severity.ERROR:
        # The CPU build may be on purpose, so the fault that stops the job stays the headline.
        headline = root._replace(id=other.id, message=other.message, evidence=other.evidence)
        root, other = headline._replace(severity=other.severity), root
    return root._replace(
        severity=worst_first([root, other])[0].severity,
        evidence=(*root.evidence, f"also fixes: {other.message}"),
        absorbed=(*root.absorbed, other.id, *other.absorbed),
    )


def _is_command(fix: Fix) -> bool:
    """Two causes may well get the same hint."""
    return any(not isinstance(step, Advice | RunCommand | ShellLine) for step in fix)


def _is_fixed_by(root: Finding, other: Finding) -> bool:
    if other.packages and other.packages <= root.replaces:
        return True
    return _is_command(other.steps) and same_effect(root.steps, other.steps)


def _without_consequences(findings: Sequence[Finding]) -> list[Finding]:
    """A fix that replaces a package comes first here, even if its own finding is milder."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda item: not item.replaces):
        place = next((n for n, root in enumerate(kept) if _is_fixed_by(root, finding)), None)
        if place is None:
            kept.append(finding)
        else:
            kept[place] = _absorbing(kept[place], finding)
    return kept


def _after_new_framework(finding: Finding, every: Sequence[Finding], facts: Facts) -> Finding:
    """A fix that keeps a framework as it is would undo one that must replace it."""
    kept = {name_in(text) for s in finding.steps if isinstance(s, Pip) for text in s.beside}
    is_undone = any(kept & other.replaces for other in every if other.severity is Severity.ERROR)
    if not is_undone or facts.environment is None:
        return finding
    again = run("cudaenv", "doctor", facts.environment.name, note="after the fix above")
    return finding._replace(steps=(again,))


def _bind_in(finding: Finding, state: BindingState) -> Bind | None:
    whole = None
    for step in finding.steps:
        if isinstance(step, Bind):
            whole = (merging.both_binds(whole, step, state) if whole else None) or step
    return whole


def _with_bind(finding: Finding, bind: Bind) -> Finding:
    steps = (bind if isinstance(step, Bind) else step for step in finding.steps)
    return finding._replace(steps=tuple(steps))


def _after_new_builds(finding: Finding, later: FixStep, state: BindingState) -> Finding:
    bind = _bind_in(finding, state)
    if bind is None:
        return finding
    return _with_bind(finding, bind) if finding.changes_cuda else finding._replace(steps=(later,))


def _with_one_binding(findings: Sequence[Finding], facts: Facts) -> list[Finding]:
    """Each `bind` states the whole binding, so all the fixes must name the same one."""
    if facts.environment is None:
        return list(findings)
    if any(finding.changes_cuda for finding in findings):
        # The others were worked out for builds that are about to go.
        later = run("cudaenv", "doctor", facts.environment.name, "--fix", note="do this last")
        return [_after_new_builds(finding, later, facts.state) for finding in findings]
    kept: list[Finding] = []
    whole, first = None, 0
    for finding in findings:
        bind = _bind_in(finding, facts.state)
        if bind is None:
            kept.append(finding)
        elif whole is None:
            whole, first = bind, len(kept)
            kept.append(finding)
        elif (both := merging.both_binds(whole, bind, facts.state)) is None:
            kept.append(finding._replace(steps=(_NEEDS_ANOTHER_BINDING,)))
        elif len(finding.steps) == 1:
            whole, kept[first] = both, _absorbing(kept[first], finding)
        else:
            whole = both
            kept.append(finding)
    if whole is None:
        return kept
    whole = merging.for_gpus(whole, tuple(g.capability for g in facts.host.gpus if g.capability))
    return [_with_bind(finding, whole) for finding in kept]


def _merged(fix: Fix, every: Sequence[FixStep], facts: Facts) -> tuple[FixStep, ...]:
    steps: list[FixStep] = []
    for step in fix:
        merged = merging.with_others(step, every, facts.activation.shell)
        if not any(same_effect([merged], [earlier]) for earlier in steps):
            steps.append(merged)
    return tuple(steps)
