"""Runs the checks on the facts."""

import inspect
import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cudaenv.doctor.checks import registry
from cudaenv.doctor.checks.registry import Check
from cudaenv.doctor.consistency import reconciled
from cudaenv.doctor.facts.values import Crash, Facts
from cudaenv.doctor.findings import Finding, FindingId, Severity, error
from cudaenv.doctor.fixes.steps import Advice
from cudaenv.environments.base import Environment

_log = logging.getLogger(__name__)


class Report(NamedTuple):
    environment: Environment | None
    facts: Facts
    findings: list[Finding]
    passed: int
    dormant: Sequence[Finding] = ()  # they are not shown, and confirm a log of a build
    imported: Sequence[str] | None = None  # by `--imports`
    has_run: bool = False  # `--live`

    @property
    def has_errors(self) -> bool:
        return any(item.severity is Severity.ERROR for item in self.findings)


def run_check(check: Check, facts: Facts) -> list[Finding]:
    """Gives the check the facts that its parameters are named after."""
    names = inspect.signature(check).parameters
    return list(check(*(getattr(facts, name) for name in names)))


def examine(
    environment: Environment | None, facts: Facts, checks: Iterable[Check] | None = None
) -> Report:
    if checks is None:
        checks = registry.checks(has_environment=environment is not None)
    findings, passed = list(map(_crashed, facts.crashes)), 0
    for check in checks:
        try:
            found = run_check(check, facts)
        except Exception as cause:
            _log.debug("the check %s crashed", check.__name__, exc_info=True)
            found = [_crashed(Crash(check.__name__.replace("_", " "), cause))]
        _log.debug("check %s: %s", check.__name__, ", ".join(f.id for f in found) or "passed")
        passed += all(item.severity is Severity.INFO or item.is_dormant for item in found)
        findings += found

    def finished(is_dormant: bool) -> list[Finding]:
        chosen = reconciled((item for item in findings if item.is_dormant == is_dormant), facts)
        return [item._replace(environment=environment) for item in chosen]

    # With some facts missing, a silent check proves nothing.
    passed = 0 if facts.crashes else passed
    return Report(environment, facts, finished(False), passed, finished(True))


def _crashed(crash: Crash) -> Finding:
    return error(
        FindingId.CHECK_CRASHED,
        f"cudaenv crashed while it examined {crash.subject}",
        [f"{type(crash.error).__name__}: {crash.error}"],
        [Advice("This is a bug in cudaenv. Run it again with --verbose, and report the output.")],
    )
