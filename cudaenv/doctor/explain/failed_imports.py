"""The findings for the imports that failed, and that the plain doctor did not foresee."""

from collections.abc import Sequence
from contextlib import closing

from cudaenv.conflicts import tracebacks
from cudaenv.doctor.examine import Report
from cudaenv.doctor.explain import matching
from cudaenv.doctor.explain.answers import Explainer
from cudaenv.doctor.findings import Finding, FindingId, Severity, error
from cudaenv.doctor.fixes.steps import Advice, RunCommand
from cudaenv.doctor.wording import short_path
from cudaenv.environments.base import Environment
from cudaenv.listing import listed
from cudaenv.packages.import_test import ImportOutcome, ImportResult

_VERBS = {ImportOutcome.CRASHED: "crashes", ImportOutcome.TIMED_OUT: "hangs"}
_UNKNOWN = Advice("cudaenv knows no fix for this. Search the package's issues for the line above.")
_SLOW = Advice("If this file system is slow, set CUDAENV_PROBE_TIMEOUT to more seconds.")


def findings(
    failures: Sequence[ImportResult], report: Report, environment: Environment
) -> list[Finding]:
    """One for each cause. An import that is unchecked gets one only if it could never pass."""
    by_cause: dict[tuple[str, str], list[ImportResult]] = {}
    for result in failures:
        by_cause.setdefault((result.cause, "" if result.is_failure else result.name), []).append(
            result
        )
    with closing(Explainer(environment, report, is_live=True)) as explainer:
        found = (_finding(same, explainer) for same in by_cause.values())
        return list(filter(None, found))


def _finding(same: Sequence[ImportResult], explainer: Explainer) -> Finding | None:
    result, verb = same[0], _VERBS.get(same[0].outcome, "fails")
    message = f"the import of {listed(each.label for each in same)} {verb}"
    if result.outcome is ImportOutcome.TIMED_OUT:
        return error(FindingId.IMPORT_FAILED, message, [result.cause], [_SLOW])
    evidence = [result.cause]
    if result.is_failure:
        answers = explainer.answers(matching.in_text(result.output), result.output)
    elif gone := explainer.name_that_is_gone(result.output):
        answers, evidence = [gone], ["it stops here for want of a GPU, and would fail with one too"]
    else:
        return None
    cause = next((answer.cause or answer.meaning for answer in answers), None)
    if cause is None or cause.id is FindingId.UNKNOWN_ERROR or cause.severity is Severity.INFO:
        ending = tracebacks.ending_of(result.output)
        frames = [f for f in ending.raised.frames if f.path.startswith("/")] if ending else []
        evidence += [f"raised in: {short_path(f.path)}, line {f.line}" for f in frames[-1:]]
        return error(FindingId.IMPORT_FAILED, message, evidence, [_UNKNOWN])
    evidence.append(f"cause: {answers[0].meaning.message}")
    evidence += (line for line in cause.evidence if not line.startswith("seen: "))
    # The general advice ends with running the doctor, which has just been done.
    fix = [s for s in cause.steps if not (isinstance(s, RunCommand) and "doctor" in s.words)]
    names = (each.name for each in same)
    found = error(FindingId.IMPORT_FAILED, message, evidence, fix or [_UNKNOWN], names)
    return found._replace(replaces=cause.packages)
