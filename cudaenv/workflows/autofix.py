"""`doctor --fix`: runs the fixes that are cudaenv's own commands."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cudaenv.binding import switch
from cudaenv.doctor.examine import Report
from cudaenv.doctor.findings import Finding
from cudaenv.doctor.fixes.steps import Action, Bind, FixStep, OwnCommand, is_automatic, same_effect
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError
from cudaenv.system import process
from cudaenv.workflows import bind, unbind
from cudaenv.workflows.console import Console
from cudaenv.workflows.install_components import InstallPolicy

_log = logging.getLogger(__name__)
_COMMAND_SECONDS = 600


def next_fix(findings: Iterable[Finding], tried: Sequence[Finding]) -> Finding | None:
    for finding in findings:
        is_new = not any(same_effect(finding.steps, other.steps) for other in tried)
        if is_new and is_automatic(finding.steps):
            return finding
    return None


def apply_fixes(
    report: Report, examine: Callable[[], Report], console: Console, force: bool
) -> Report:
    """A fix changes what the others should be, so each round runs one and examines again."""
    environment = report.environment
    tried: list[Finding] = []
    while environment and (finding := next_fix(report.findings, tried)):
        _log.debug("the fix for %s is %s", finding.id, finding.steps)
        tried.append(finding)
        if not _may_run(environment, finding, console, force):
            break
        try:
            for step in finding.steps:
                _run(environment, step, console, force)
        except CudaenvError as error:  # the report, and the other environments, still follow
            console.report(f"The fix failed: {error.message}\n{error.hint}")
        report = examine()
    if not tried and any(finding.steps for finding in report.findings):
        console.report("cudaenv cannot apply any of these fixes itself. Run the ones below.")
    return report


def _may_run(environment: Environment, finding: Finding, console: Console, force: bool) -> bool:
    try:
        if not force:
            switch.check_not_frozen(environment)
    except CudaenvError as error:
        console.report(f"Nothing was changed. {error.message}\n{error.hint}")
        return False
    console.report(f"To fix: {finding.message}\nThe plan: {finding.fix}")
    if console.confirm("Run it?"):
        return True
    console.report("Nothing was changed. To run it, add --yes.")
    return False


def _run(environment: Environment, step: FixStep, console: Console, force: bool) -> None:
    if isinstance(step, Bind):
        policy = InstallPolicy(install=True)
        bind.bind(environment, step.request, policy, console, override_frozen=force)
    elif step is Action.UNBIND:
        unbind.unbind(environment)
    elif isinstance(step, OwnCommand):
        _run_command([*step.arguments, *(["--force"] if force else [])])


def _run_command(arguments: Sequence[str]) -> None:
    # Not in the user's folder, where a folder named cudaenv would be imported in our place.
    result = process.run_installer(
        [sys.executable, "-m", "cudaenv", *arguments],
        _COMMAND_SECONDS,
        undo_seconds=_COMMAND_SECONDS,
        variables=os.environ,
        folder=Path("/"),
        show=True,
    )
    if result.code != 0:
        raise CudaenvError(f"`cudaenv {arguments[0]}` did not finish", "Its own message is above.")
