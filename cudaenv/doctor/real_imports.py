"""`doctor --imports`: really imports packages, and says why each that fails does."""

import os
from collections.abc import Collection, Iterator, Sequence

from cudaenv.doctor import foreseen, import_plan
from cudaenv.doctor.examine import Report, examine
from cudaenv.doctor.facts.values import Facts
from cudaenv.doctor.findings import Finding, FindingId, info, worst_first
from cudaenv.environments.base import Environment
from cudaenv.listing import listed
from cudaenv.packages import import_test
from cudaenv.packages.import_test import ImportOutcome, ImportResult

Results = Sequence[ImportResult]


def may_run(environment: Environment) -> bool:
    return environment.is_mine or os.geteuid() != 0


def results(
    environment: Environment, facts: Facts, names: Collection[str], writes_bytecode: bool = False
) -> Iterator[ImportResult]:
    variables = dict(facts.activation.variables)
    if not writes_bytecode:
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
    stopped: set[str] = set()
    for tests, own in import_plan.groups(facts, names):
        yield from import_test.run(tests, environment.python, {**variables, **own}, stopped)


def added_to(report: Report, environment: Environment, done: Results | None = None) -> Report:
    """A failure that a finding foresaw becomes part of that finding's evidence.

    `done` are the results, if the imports were run already.
    """
    if not may_run(environment):
        reason = "as root, cudaenv runs nothing from another user's environment"
        skipped = info(FindingId.NOT_EXAMINED, f"--imports was skipped: {reason}")
        return report._replace(findings=[*report.findings, skipped])
    if done is None:
        done = list(results(environment, report.facts, import_plan.of_all(report.facts)))
    unforeseen = [
        result
        for result in done
        if (result.is_failure or result.cause == import_test.NEEDS_GPU)
        and not foreseen.cause_of(result.name, report.findings, report.facts)
    ]
    new = _of_failures(unforeseen, report, environment)
    findings = _without_outdone(report, new)
    for result in (result for result in done if result.is_failure):
        if cause := foreseen.cause_of(result.name, findings, report.facts):
            lines = (*cause.evidence, f"on import: {result.cause}")
            findings[findings.index(cause)] = cause._replace(evidence=lines)
    judged = {name for item in new for name in item.packages}
    new += _of_unchecked([result for result in done if result.name not in judged])
    if passed := [result.label for result in done if result.outcome is ImportOutcome.PASSED]:
        new.append(info(FindingId.IMPORT_PASSED, f"imported: {', '.join(passed)}"))
    findings += [item._replace(environment=environment) for item in new]
    return report._replace(findings=worst_first(findings), imported=passed)


def _of_failures(failures: Results, report: Report, environment: Environment) -> list[Finding]:
    if not failures:
        return []
    from cudaenv.doctor.explain import failed_imports  # it brings an HTTP library

    return failed_imports.findings(failures, report, environment)


def _of_unchecked(done: Results) -> Iterator[Finding]:
    unchecked = [result for result in done if result.outcome is ImportOutcome.UNCHECKED]
    for reason in dict.fromkeys(result.cause for result in unchecked):
        names = listed((result.label for result in unchecked if result.cause == reason), most=10)
        yield info(FindingId.NOT_EXAMINED, f"the import of {names} is unchecked: {reason}")


def _without_outdone(report: Report, failures: Sequence[Finding]) -> list[Finding]:
    """A failure says more than a broken limit between the same two, and has another fix."""
    imports = report.facts.imports
    pairs = [failure.replaces for failure in failures]
    unmet = [u for u in imports.unmet if {u.package, u.dependency} not in pairs]
    if len(unmet) == len(imports.unmet):
        return list(report.findings)
    facts = report.facts._replace(imports=imports._replace(unmet=unmet))
    return examine(report.environment, facts).findings
