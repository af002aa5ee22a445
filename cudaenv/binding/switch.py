"""Writes a binding into an environment, or takes it out.

The order of the writes is such that an activation at any moment, or after a kill, gets the
old binding or the new one whole.
"""

import json
import logging
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import binding_lock, registry, scripts, start_hook, view
from cudaenv.binding.proposal import Proposal
from cudaenv.components import kinds
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError, FormatError, NewerFormatError
from cudaenv.model import Binding
from cudaenv.system import files
from cudaenv.system.locks import locked

_log = logging.getLogger(__name__)


class Switched(NamedTuple):
    previous: Binding | None
    changed: bool
    damaged_copy: Path | None = None


def previous_binding(environment: Environment) -> Binding | None:
    """A damaged lockfile counts as none. One of a newer format stops the work."""
    try:
        return binding_lock.read(environment.lockfile)
    except NewerFormatError:
        raise
    except FormatError:
        return None


def _folders(environment: Environment) -> list[Path]:
    """Those that every binding writes in."""
    hooks = [*scripts.activate_hooks(environment), *scripts.deactivate_hooks(environment)]
    names = dict.fromkeys([*map(os.path.dirname, hooks), "bin"])
    return [environment.state, environment.views, *(environment.prefix / name for name in names)]


def check_writable(environment: Environment) -> None:
    prefix = environment.prefix
    for folder in _folders(environment):
        if not files.is_inside(folder, prefix):
            raise CudaenvError(
                f"{folder} leads out of the environment, to {os.path.realpath(folder)}",
                "cudaenv writes only inside the environment. Replace that link with a folder.",
            )
        nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if not os.access(nearest, os.W_OK, effective_ids=True):
            copy = f", or work on a copy: conda create -n NAME --clone {prefix}"
            raise CudaenvError(
                f"the environment is read-only: you cannot write to {nearest}",
                "Ask its owner" + (copy if environment.runs_hooks else "."),
            )


def check_not_frozen(environment: Environment) -> None:
    """conda's marker for an environment that no tool should change (CEP 22)."""
    marker = environment.prefix / "conda-meta/frozen"
    if not os.path.lexists(marker):
        return
    try:
        reason = str(json.loads(files.text_of(marker, 1 << 16))["message"]).strip()
    except (ValueError, LookupError, TypeError):
        reason = ""  # an empty marker freezes it too
    raise CudaenvError(
        f"{environment.name} is marked as frozen" + (f": {reason}" if reason else ""),
        f"The marker is {marker}. To change the environment anyway, add --force.",
    )


def leftovers(environment: Environment) -> list[Path]:
    folders = [*_folders(environment), *start_hook.site_folders(environment)]
    return [path for folder in folders for path in files.scratch_left_in(folder)]


@contextmanager
def editing(environment: Environment) -> Iterator[None]:
    with files.as_owner_of(environment.prefix):
        check_writable(environment)
        with locked(environment.state):
            for leftover in leftovers(environment):
                files.delete(leftover)
            yield


def _optional_files(environment: Environment) -> list[str]:
    """The launchers and the start hook's files that a binding may have written."""
    return [*kinds.tools_in_view(), *start_hook.possible_files(environment)]


def _remove_optional_files(environment: Environment, keep: Collection[str] = ()) -> bool:
    unwanted = (environment.prefix / n for n in _optional_files(environment) if n not in keep)
    stale = list(filter(scripts.is_ours, unwanted))
    for path in stale:
        path.unlink()
    start_hook.remove_unused_bytecode(environment)
    return bool(stale)


def _retire(environment: Environment) -> None:
    if target := files.link_target(environment.current):
        view.mark_used(environment.views / os.path.basename(target))


def _spare_name(environment: Environment, stem: str) -> Path:
    return environment.state / f"{stem}-{time.time_ns() // 1000}"


def bind(environment: Environment, proposal: Proposal) -> Switched:
    prefix, binding = environment.prefix, proposal.binding
    tools, lock_text = kinds.tools_in_view(), binding_lock.dumps(binding)
    with editing(environment):
        previous = previous_binding(environment)
        in_the_way = [
            prefix / name for name in proposal.scripts if scripts.is_foreign(prefix / name)
        ]
        in_the_way += view.added_to_damaged(environment.views / binding.view)
        if environment.current.exists() and not environment.current.is_symlink():
            in_the_way.append(environment.current)
        if in_the_way:
            raise CudaenvError(
                f"{in_the_way[0]} is in the way, and cudaenv did not write it",
                "Move it to another folder, and bind again.",
            )
        damaged_copy = None
        if previous is None and os.path.lexists(environment.lockfile):
            damaged_copy = _spare_name(environment, "cudaenv.lock.damaged")
            os.link(environment.lockfile, damaged_copy, follow_symlinks=False)
        changed = proposal.view.ensure_in(environment.views)
        texts = {prefix / name: text for name, text in proposal.scripts.items()}
        modes = {prefix / name: 0o755 for name in tools}
        if previous != binding:
            _retire(environment)
        changed |= files.write_together(texts | {environment.lockfile: lock_text}, modes)
        changed |= files.link(environment.current, f"views/{binding.view}")
        changed |= _remove_optional_files(environment, keep=proposal.scripts)
    _log.debug("switched %s to view %s; files changed: %s", prefix, binding.view, changed)
    return Switched(previous, changed, damaged_copy)


def unbind(environment: Environment) -> Switched:
    """The views and the deactivate scripts stay: open shells and queued jobs still use them."""
    hooks = [environment.prefix / name for name in scripts.activate_hooks(environment)]
    others = [environment.prefix / name for name in _optional_files(environment)]
    is_bound = os.path.lexists(environment.lockfile) or environment.current.is_symlink()
    if not is_bound and not any(map(scripts.is_ours, [*hooks, *others])):
        return Switched(None, changed=False)
    with editing(environment):
        previous = previous_binding(environment)
        _retire(environment)
        if environment.current.is_symlink():
            environment.current.unlink()
        for hook in filter(scripts.is_ours, hooks):
            hook.unlink()
        _remove_optional_files(environment)
        damaged_copy = None
        if previous is None and os.path.lexists(environment.lockfile):
            damaged_copy = _spare_name(environment, "cudaenv.lock.damaged")
            environment.lockfile.rename(damaged_copy)
        environment.lockfile.unlink(missing_ok=True)
    registry.remember(environment)
    return Switched(previous, True, damaged_copy)
