"""What a binding would do to an environment's libraries, before it is written."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import plan
from cudaenv.binding.proposal import Proposal
from cudaenv.binding.resolve import ResolverInput
from cudaenv.doctor import fix_text
from cudaenv.doctor.checks import wrong_copies
from cudaenv.doctor.facts import suggestions
from cudaenv.doctor.facts.libraries import picked_files
from cudaenv.doctor.facts.values import Activation, BindingState, LibraryFacts
from cudaenv.doctor.findings import Finding, FindingId, Severity, error
from cudaenv.doctor.fixes import bindings
from cudaenv.doctor.wording import short_path
from cudaenv.environments.base import Environment
from cudaenv.listing import listed
from cudaenv.loader.ld_so import FileCache
from cudaenv.model import Binding, Component, Kind, Request
from cudaenv.packages import simulation
from cudaenv.packages.installed_packages import Installed
from cudaenv.packages.use import Use

_log = logging.getLogger(__name__)


class Forecast(NamedTuple):
    """Its findings have no fixes."""

    harm: Sequence[Finding] = ()  # to packages that load today
    cautions: Sequence[Finding] = ()


def predict(
    installed: Installed,
    unbound: Activation,
    previous: Binding | None,
    proposal: Proposal,
    chosen: Mapping[Kind, Component],
) -> Forecast:
    if not installed.packages:
        return Forecast()
    binding, final = proposal.binding, proposal.binding.view_path
    with tempfile.TemporaryDirectory(prefix="cudaenv-") as view:
        proposal.view.rehearse(Path(view), final)
        changes = tuple(c._replace(value=c.value.replace(str(final), view)) for c in binding.plan)
        state = BindingState(binding._replace(plan=changes), view=view, components=chosen)
        libraries = _simulate(installed, unbound, state)
    failing = _failing(libraries, state, unbound)
    if failing:
        today = BindingState(previous, view=str(previous.view_path) if previous else "")
        before = _failing(_simulate(installed, unbound, today), today, unbound)
        _log.debug("failing with this binding: %s; failing today: %s", list(failing), list(before))
        if harm := [reason for label, reason in failing.items() if label not in before]:
            return Forecast(harm)
    cautions = [*failing.values(), *_one_for_each_folder(libraries, state, unbound)]
    return Forecast(cautions=list(dict.fromkeys(cautions)))


def _simulate(installed: Installed, unbound: Activation, state: BindingState) -> LibraryFacts:
    variables = plan.apply(state.plan, unbound.variables)
    return picked_files(installed, simulation.run(installed, variables, FileCache()))


def _failing(
    libraries: LibraryFacts, state: BindingState, activation: Activation
) -> dict[str, Finding]:
    """For each package that cannot work, the first reason."""
    missing: dict[str, list[Use]] = {}
    for use in libraries.uses:
        if use.need.required and use.kind and not use.path:
            missing.setdefault(use.package.label, []).append(use)
    reasons = {}
    for label, uses in missing.items():
        message = f"{label} will not find {listed(use.need.soname for use in uses)}"
        evidence = [f"needed by: {short_path(uses[0].need.stated_by)}"]
        reasons[label] = error(FindingId.LIBRARY_MISSING, message, evidence)
    for copy in wrong_copies.failures(libraries):
        if copy.severity is Severity.ERROR:
            reasons.setdefault(copy.package.label, copy.as_finding(libraries, state, activation))
    return reasons


def _one_for_each_folder(
    libraries: LibraryFacts, state: BindingState, activation: Activation
) -> Iterator[Finding]:
    """The wheels count as one folder."""
    seen = set()
    for copy in wrong_copies.every(libraries, state):
        folder = os.path.dirname(copy.place.path).partition("/site-packages/")[0]
        if folder not in seen:
            seen.add(folder)
            yield copy.as_finding(libraries, state, activation)


def command_that_fits(environment: Environment, request: Request, found: ResolverInput) -> str:
    """The `bind` to run in place of a harmful one. Empty if there is none."""
    fix = bindings.suggested(suggestions.suggest(request, (Kind.CUDA,), found))
    return fix_text.render(fix, environment)
