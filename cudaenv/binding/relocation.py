"""Knows a binding that was written for another path. `run` imports this, so it stays light.

`mv` and `cp -a` leave the old path in our files. `conda create --clone` and `conda rename`
rewrite it in all of them, so the result has a working binding of its own. The clones of
mamba and micromamba take packages only, and have no binding.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError, FormatError

_PREFIX_IN_HOOK = r" CUDAENV_PREFIX='((?:[^']|'\\'')*)'\n"


def moved_from(environment: Environment) -> Path | None:
    """The path that the binding was written for, if that is not where it is now."""
    written_for = _prefix_in_hook(environment) or _prefix_in_lockfile(environment)
    return None if environment.is_at(written_for) else written_for


def check_not_moved(environment: Environment) -> None:
    if origin := moved_from(environment):
        raise CudaenvError(describe(environment, origin), f"Bind it again: {fix(environment)}")


def describe(environment: Environment, origin: Path) -> str:
    how = "copied" if os.path.exists(origin) else "moved"
    return f"{environment.name} was {how} from {origin}, and its binding still leads there"


def fix(environment: Environment) -> str:
    """The command that writes the same binding for the present path."""
    from cudaenv.binding import commands, switch

    binding = switch.previous_binding(environment)
    if binding is None:
        return commands.on("bind", environment)
    return commands.bind(environment, commands.same_again(environment, binding))


def _prefix_in_hook(environment: Environment) -> Path | None:
    hook = environment.sh_hook
    if not os.path.isfile(hook) or not os.access(hook, os.R_OK):
        return None
    match = re.search(_PREFIX_IN_HOOK, os.fsdecode(hook.read_bytes()))
    return Path(match[1].replace("'\\''", "'")) if match else None


def _prefix_in_lockfile(environment: Environment) -> Path | None:
    if not os.path.lexists(environment.lockfile):
        return None
    from cudaenv.binding import binding_lock

    try:
        binding = binding_lock.read(environment.lockfile)
    except FormatError:
        return None  # the commands that need the lockfile report its damage
    return binding.environment if binding else None
