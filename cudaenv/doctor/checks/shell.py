"""Is the binding in effect where jobs start?"""

import re
from collections.abc import Iterator, Mapping

from cudaenv.binding import plan
from cudaenv.doctor.facts.values import (
    Activation,
    BindingState,
    EnvironmentFacts,
    SearchPaths,
)
from cudaenv.doctor.findings import Finding, FindingId, warning
from cudaenv.doctor.fixes import variables
from cudaenv.doctor.fixes.steps import Action, run
from cudaenv.doctor.wording import who_set

_VIEW_ENTRY = re.compile(r"/etc/cudaenv/views/[0-9a-f]{12}/")


def _path(shell: Mapping[str, str]) -> list[str]:
    return shell.get("PATH", "").split(":")


def _stacked_prefixes(shell: Mapping[str, str]) -> set[str]:
    return {value for name, value in shell.items() if name.startswith("CONDA_PREFIX")}


def up_to_date(
    environment: EnvironmentFacts | None,
    state: BindingState,
    activation: Activation,
    search_paths: SearchPaths,
) -> Iterator[Finding]:
    is_active = environment is not None and environment.is_active and environment.runs_hooks
    if not is_active or state.binding is None or state.is_broken or state.damage:
        return
    shell = activation.shell
    applied = shell.get(plan.VIEW_VARIABLE, "")
    if applied != state.view:
        evidence = [
            f"it has: {applied or 'no binding'}",
            "it was activated before the last `bind`, or together with another (--stack)",
        ]
        message = "this shell does not have the current binding"
        yield warning(FindingId.SHELL_STALE, message, evidence, [Action.ACTIVATE])
        return
    lost = [change.name for change in state.plan if not plan.is_in_effect(change, shell)]
    evidence = [f"{name} is {shell.get(name, 'not set')}" for name in lost]
    folders, own = search_paths.shell_cuda_folders, f"{state.view}/lib64"
    if own in folders:
        for folder in folders[: folders.index(own)]:
            evidence += [
                f"searched first: {folder}",
                who_set(activation, "LD_LIBRARY_PATH", folder),
            ]
    if evidence and all(plan.is_in_effect(change, activation.variables) for change in state.plan):
        message = "the binding's variables were changed in this shell after activation"
        yield warning(FindingId.SHELL_STALE, message, evidence, [Action.ACTIVATE])


def left_over(
    environment: EnvironmentFacts | None, state: BindingState, activation: Activation
) -> Iterator[Finding]:
    shell = activation.shell
    applied, owner = shell.get(plan.VIEW_VARIABLE, ""), shell.get(plan.PREFIX_VARIABLE)
    is_unbound = state.binding is None and state.damage is None
    is_active = environment is not None and environment.is_active and environment.runs_hooks
    if is_active and is_unbound and owner == shell.get("CONDA_PREFIX"):
        message = "this shell still has a binding that was removed"
        yield warning(FindingId.SHELL_STALE, message, [f"it has: {applied}"], [Action.ACTIVATE])
    elif (
        owner
        and "CONDA_SHLVL" in shell
        and not (environment and owner == str(environment.prefix) and state.request.always)
        and owner not in _stacked_prefixes(shell)
        and f"{owner}/bin" not in _path(shell)
    ):
        message = f"this shell still has the binding of {owner}, which is not active"
        fix = [run("exit", note="then log in again")]
        yield warning(FindingId.SHELL_STALE, message, ["its deactivate script did not run"], fix)
    for entry in _path(shell):
        if _VIEW_ENTRY.search(entry) and entry != f"{applied}/bin":
            yield warning(
                FindingId.PATH_LEAK,
                "the compiler of an environment that is no longer active is still on PATH",
                [entry, "with --prepend-bin, deactivate before you activate another environment"],
                variables.remove_entry(activation, "PATH", entry),
            )


CHECKS = (up_to_date, left_over)
