"""The variables that activating an environment would leave, and what set each."""

import logging
import os
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from cudaenv.binding import plan
from cudaenv.doctor.facts import startup_files
from cudaenv.doctor.facts.values import Activation, SetBy, Setting
from cudaenv.environments import conda_activation, trial
from cudaenv.environments.activation import HOOK_NAME, Step
from cudaenv.environments.base import Environment
from cudaenv.environments.trial import Trial
from cudaenv.model import Binding
from cudaenv.system import templates

_log = logging.getLogger(__name__)


def in_shell(shell: Mapping[str, str]) -> Activation:
    return Activation(shell, shell, tuple(_startup_settings(shell)))


def simulate(
    environment: Environment,
    binding: Binding | None,
    shell: Mapping[str, str],
    with_hook: bool = True,
) -> Activation:
    """Without `with_hook`, as it would be if the environment were not bound."""
    own_scripts = f"{environment.sh_hook.parent}/"
    steps, skipped = _steps_to_run(environment, shell, with_hook)
    scripts = [argument for verb, argument in steps if verb == "source"]
    runs_hook = any(script.startswith(own_scripts) and _is_hook(script) for script in scripts)
    # Our own hook alone does what the plan says, and a shell is costly under a long search path.
    if binding and runs_hook and len(scripts) == 1:
        scripts, runs_hook = [], False
    _log.debug("activation scripts to run: %s; skipped: %s", scripts, skipped)

    variables, settings, failure = dict(shell), [], ""
    if scripts:
        # Another user's variables must not reach even our own shell: they can make it run code.
        safe = steps if environment.is_mine else [step for step in steps if step[0] != "export"]
        tried = trial.run(safe, shell)
        settings, failure = list(_script_settings(tried, own_scripts))[::-1], tried.failure
        if tried.stages:
            variables = dict(tried.stages[-1].variables)
    if not environment.is_mine or not scripts:
        variables |= dict(argument.split("=", 1) for verb, argument in steps if verb == "export")
    has_hook = os.path.exists(environment.sh_hook)
    if with_hook and binding and has_hook and (failure or not runs_hook):
        variables = plan.apply(binding.plan, variables)

    for name, value in conda_activation.config_variables(environment.prefix).items():
        settings.append(Setting(name, value, SetBy.CONDA_CONFIG, str(environment.prefix)))
    settings += _startup_settings(shell)
    unseen = tuple(s for s in skipped if s.startswith(own_scripts) and not _is_hook(s))
    return Activation(shell, variables, tuple(settings), unseen, failure)


def _steps_to_run(
    environment: Environment, shell: Mapping[str, str], with_hook: bool
) -> tuple[list[Step], list[str]]:
    """The steps, and the scripts that are left out."""
    steps: list[Step] = []
    skipped = []
    # A venv with no binding leaves that of a conda environment below it in force.
    is_replaced = environment.runs_hooks or not with_hook or os.path.exists(environment.sh_hook)
    if "_CUDAENV_NAMES" in shell and is_replaced:
        steps.append(("source", str(templates.path("undo.sh"))))
    for verb, argument in environment.activation_steps(shell):
        if verb != "source" or (_may_run(argument) and (with_hook or not _is_hook(argument))):
            steps.append((verb, argument))
        else:
            skipped.append(argument)
    return steps, skipped


def _is_hook(script: str) -> bool:
    return os.path.basename(script).startswith(HOOK_NAME)


def _may_run(script: str) -> bool:
    """Only the caller's own script, in the caller's own environment."""
    try:
        return os.stat(script).st_uid == os.stat(Path(script).parents[3]).st_uid == os.geteuid()
    except OSError:
        return False


def _script_settings(tried: Trial, own_scripts: str) -> Iterator[Setting]:
    for before, after in pairwise(tried.stages):
        if own_scripts not in after.script or _is_hook(after.script):
            continue
        for name in {*before.variables, *after.variables}:
            old, new = before.variables.get(name, ""), after.variables.get(name, "")
            if old != new:
                yield Setting(name, new, SetBy.ACTIVATION_SCRIPT, after.script, old)


def _startup_settings(shell: Mapping[str, str]) -> Iterator[Setting]:
    for found in startup_files.assignments(shell):
        yield Setting(found.variable, found.value, SetBy.STARTUP_FILE, found.path, assignment=found)
