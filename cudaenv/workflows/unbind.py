"""`unbind`."""

import os
from contextlib import suppress

from cudaenv.binding import registry, switch, view
from cudaenv.binding.switch import Switched
from cudaenv.environments.base import Environment
from cudaenv.system import files
from cudaenv.system.locks import LOCK_NAME
from cudaenv.workflows import usage


def unbind(environment: Environment) -> Switched:
    registry.forget_last_binding(environment)
    switched = switch.unbind(environment)
    if not environment.runs_hooks:
        _leave_no_trace(environment)
    return switched


def _leave_no_trace(environment: Environment) -> None:
    """No shell holds the binding of a venv, so only a view that is in use must stay."""
    if os.path.isdir(environment.state):
        with switch.editing(environment):
            if os.path.lexists(environment.lockfile):
                return  # another cudaenv has bound it meanwhile
            for used in usage.Survey().views_of(environment):
                if (
                    not used.used_by
                    and files.is_folder(used.view)
                    and not view.users_files(used.view)
                ):
                    files.discard(used.view)
            for folder in (environment.views, environment.sh_hook.parent):
                _remove_if_empty(folder)
            if files.names_in(environment.state) == [LOCK_NAME]:
                (environment.state / LOCK_NAME).unlink()
    _remove_if_empty(environment.state)
    _remove_if_empty(environment.state.parent)


def _remove_if_empty(folder: os.PathLike[str]) -> None:
    with suppress(OSError):
        os.rmdir(folder)
