"""The state of an environment's binding on disk."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from cudaenv.binding import binding_lock, commands, exports, scripts, view
from cudaenv.components import component_files, reading
from cudaenv.doctor.facts.values import BindingState
from cudaenv.environments.base import Environment
from cudaenv.errors import FormatError
from cudaenv.model import Binding, Component, Kind, Pinned
from cudaenv.system import files

_log = logging.getLogger(__name__)


def inspect(environment: Environment) -> BindingState:
    prefix = environment.prefix
    binding, damage, stale_exports = None, None, []
    try:
        binding = binding_lock.read(environment.lockfile)
        stale_exports = exports.stale(environment, binding)
    except FormatError as error:
        damage = error
    _log.debug("%s is bound to %s", prefix, binding.summary if binding else "nothing")
    if binding is None and damage:
        return BindingState(damage=damage)
    if binding is None:
        left = filter(scripts.is_ours, (prefix / n for n in scripts.activate_hooks(environment)))
        faults = tuple(f"{path} exists, but there is no lockfile" for path in left)
        return BindingState(script_faults=faults, stale_exports=tuple(stale_exports))

    components, gone, changed = {}, {}, {}
    for kind, pin in binding.components.items():
        if found := reading.at(kind, pin):
            components[kind] = found[0]
            if change := _change_since_bind(pin, found[0]):
                changed[kind] = change
        else:
            gone[kind] = _why_gone(kind, pin)
    hooks = [prefix / name for name in binding.files if not name.startswith("bin/")]
    view_faults = _view_faults(environment, binding)
    added = view.added_to_damaged(environment.views / binding.view) if view_faults else []
    return BindingState(
        binding=binding,
        request=commands.same_again(environment, binding, gone),
        view=str(binding.view_path),
        damage=damage,
        components=components,
        gone=gone,
        changed=changed,
        copied_from=None if environment.is_at(binding.environment) else binding.environment,
        view_faults=tuple(view_faults),
        script_faults=tuple(_script_faults(prefix, binding)),
        foreign_hooks=tuple(str(path) for path in hooks if scripts.is_foreign(path)),
        added_to_view=tuple(added),
        stale_exports=tuple(stale_exports),
    )


def _why_gone(kind: Kind, pin: Pinned) -> str:
    if problems := reading.read(pin.path, [kind])[1]:
        return f"{problems[0].subject} {problems[0].message}"
    if os.path.exists(pin.path):
        return f"{pin.path} no longer contains {kind.label}"
    return f"{pin.path} does not exist"


def _change_since_bind(pin: Pinned, now: Component) -> str | None:
    if now.version != pin.version:
        return f"{pin.path} now contains {now.label}"
    if component_files.fingerprint_of(now) != pin.fingerprint:
        return f"libraries in {pin.path} were added, removed or replaced, or you cannot read them"
    return None


def _script_faults(prefix: Path, binding: Binding) -> Iterator[str]:
    for name, digest in binding.files.items():
        path = prefix / name
        if not os.path.lexists(path):
            yield f"{path} is missing"
        elif scripts.digest(files.text_of(path), binding.environment) != digest:
            how = "was edited" if scripts.is_ours(path) else "was replaced by another file"
            yield f"{path} {how}"
        elif name.startswith("bin/") and not os.access(path, os.X_OK):
            yield f"{path} is not executable"


def _view_faults(environment: Environment, binding: Binding) -> list[str]:
    folder = environment.views / binding.view
    try:
        made = view.read(folder)
    except FormatError as error:
        return [error.message]
    if made is None:
        return [f"{folder} is missing"]
    faults = [f"{folder / name} was changed or removed" for name in made.faults(folder)]
    if files.link_target(environment.current) != f"views/{binding.view}":
        faults.append(f"{environment.current} does not point to the view")
    return faults
