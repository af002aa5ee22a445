"""The hooks and launchers that a binding puts into an environment."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from cudaenv.binding import start_hook
from cudaenv.binding.shells import SH, SHELLS, Shell
from cudaenv.environments.activation import HOOK_NAME
from cudaenv.environments.base import Environment
from cudaenv.model import EnvPlan
from cudaenv.system import files

MARK = "# Written by cudaenv ("
_HEADING = MARK + "hook, format 1). Edits are lost at the next `cudaenv bind`.\n"


def activate_hooks(environment: Environment) -> dict[str, Shell]:
    """By path in the environment. Where activation runs none, one serves `run` and direnv."""
    return _hooks(environment, "activate", SHELLS if environment.runs_hooks else [SH])


def deactivate_hooks(environment: Environment) -> dict[str, Shell]:
    return _hooks(environment, "deactivate", SHELLS if environment.runs_hooks else [])


def _hooks(environment: Environment, stage: str, shells: Iterable[Shell]) -> dict[str, Shell]:
    return {f"{environment.hooks_folder}/{stage}.d/{HOOK_NAME}.{s.suffix}": s for s in shells}


def deactivate(shell: Shell) -> str:
    return _HEADING + shell.fill("undo")


def activate(shell: Shell, plan: EnvPlan) -> str:
    changes = (shell.fill(c.verb, c.name, c.value, c.separator) for c in plan)
    names = shell.fill("names", value=":".join(change.name for change in plan))
    return deactivate(shell) + "".join(changes) + names


def render(
    environment: Environment, plan: EnvPlan, launchers: Iterable[str], always: bool
) -> dict[str, str]:
    """Each file's text, in the order of writing: the activate scripts make the switch."""
    texts = {name: deactivate(shell) for name, shell in deactivate_hooks(environment).items()}
    for name in launchers:
        texts[name] = SH.fill("launcher", Path(name).name, str(environment.prefix))
    if always:
        texts |= start_hook.render(environment)
    for name, shell in activate_hooks(environment).items():
        texts[name] = activate(shell, plan)
        if environment.runs_hooks:
            texts[name] += shell.fill("moved")
        if always and shell is SH:
            texts[name] += start_hook.plan_as_comments(plan)
    return texts


def is_ours(path: Path) -> bool:
    return not path.is_symlink() and MARK in files.text_of(path, 100)


def is_foreign(path: Path) -> bool:
    """Whether writing here would lose someone's file. An empty one holds nothing to lose."""
    if not os.path.lexists(path) or is_ours(path):
        return False
    return path.is_symlink() or not path.is_file() or path.stat().st_size > 0


def digest(text: str, prefix: Path) -> str:
    """Leaves the prefix out, since `conda create --clone` rewrites it."""
    neutral = text.replace(str(prefix), "").encode("utf-8", "surrogateescape")
    return hashlib.sha256(neutral).hexdigest()[:16]
