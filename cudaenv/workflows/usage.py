"""The views and components on this machine, and what still uses each."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from cudaenv.binding import binding_lock, exports, registry
from cudaenv.components import stores
from cudaenv.components.stores import Entry
from cudaenv.doctor.facts import kernels
from cudaenv.environments import lookup
from cudaenv.environments.base import Environment
from cudaenv.errors import FormatError
from cudaenv.model import Binding
from cudaenv.system import files
from cudaenv.workflows import shell

BINDING = "the binding"
_ID = re.compile(r"[0-9a-f]{12}")


class Used(NamedTuple):
    view: Path
    environment: Environment | None  # None: made for `cudaenv shell`
    used_by: str  # empty if nothing uses it
    by_copy: bool = False


def named_by_processes() -> dict[str, str]:
    """A process id for each view that the variables of a visible process name."""
    found = {}
    for pid in filter(str.isdecimal, files.names_in("/proc")):
        for variable in files.text_of(f"/proc/{pid}/environ").split("\0"):
            if variable.startswith("CUDAENV_VIEW="):
                found[os.path.realpath(variable.partition("=")[2])] = pid
    return found


def _users_by_view(environment: Environment) -> dict[str, str] | None:
    """By view id. None where a file that might name one cannot be read."""
    try:
        binding, noted = binding_lock.read(environment.lockfile), exports.noted(environment)
    except FormatError:
        return None
    users = {id_: f"an exported {name}" for name, ids in noted.items() for id_ in ids}
    users |= {os.path.basename(v): f"the kernel {p}" for p, v in kernels.find(environment)}
    return users | dict.fromkeys(_in_force(environment, binding), BINDING)


def _in_force(environment: Environment, binding: Binding | None) -> list[str]:
    # After a kill these may name different views, and each is in force somewhere.
    hooks = environment.sh_hook.parent
    text = " ".join(files.text_of(hooks / n) for n in files.names_in(hooks) if "cudaenv" in n)
    ids = re.findall(r"views/(\w+)", f"{text} {files.link_target(environment.current)}")
    return [*ids, binding.view] if binding else ids


def _binding_of(environment: Environment) -> Binding | None:
    try:
        return binding_lock.read(environment.lockfile)
    except FormatError:
        return None


def _with_neighbours() -> list[Environment]:
    """Also the bound environments beside one that is or was known: copies often land there."""
    found = {registry.identity(e.prefix): e for e in registry.all_environments()}
    for parent in dict.fromkeys(known.prefix.parent for known in registry.remembered()):
        for name in files.names_in(parent):
            neighbour = lookup.at(parent / name)
            if neighbour and os.path.isdir(neighbour.views):
                found.setdefault(registry.identity(neighbour.prefix), neighbour)
    return list(found.values())


class Survey:
    """One look at what is in use. Take a new one after taking a lock."""

    def __init__(self) -> None:
        self.processes = named_by_processes()
        self.bindings = [(e, _binding_of(e)) for e in _with_neighbours()]
        # A copy's hooks still name the views of its original.
        self.copies = [
            (environment, binding, _in_force(environment, binding))
            for environment, binding in self.bindings
            if not binding or not environment.is_at(binding.environment)
        ]

    def views_of(self, environment: Environment | None) -> Iterator[Used]:
        folder = environment.views if environment else shell.views()
        names = list(filter(_ID.fullmatch, files.names_in(folder)))
        users = _users_by_view(environment) if environment and names else {}
        for name in names:
            user = "a lockfile that cannot be read" if users is None else users.get(name, "")
            if not user and environment and (copy := self._copy_using(environment, name)):
                yield Used(folder / name, environment, f"{copy.prefix}, a copy", by_copy=True)
                continue
            pid = self.processes.get(os.path.realpath(folder / name))
            yield Used(folder / name, environment, user or (f"process {pid}" if pid else ""))

    def _copy_using(self, original: Environment, view: str) -> Environment | None:
        for copy, binding, views in self.copies:
            if view in views and (not binding or original.is_at(binding.environment)):
                return copy
        return None

    def bound_to(self, root: Path) -> list[Environment]:
        real = os.path.realpath(root)
        return [
            environment
            for environment, binding in self.bindings
            if binding and real in (os.path.realpath(p.path) for p in binding.components.values())
        ]

    def user_of(self, root: Path) -> str:
        """What still reaches a component through a view."""
        for environment in (*(environment for environment, _ in self.bindings), None):
            for used in (used for used in self.views_of(environment) if used.used_by):
                sources = used.view / "sources"
                if any(files.is_inside(sources / name, root) for name in files.names_in(sources)):
                    return used.used_by + (f" of {environment.name}" if environment else "")
        return ""

    def lost_users(self, entry: Entry) -> list[Path]:
        """Environments that were bound to it and are no longer found: moved, or deleted."""
        here = {registry.identity(environment.prefix) for environment, _ in self.bindings}
        lost = []
        for known in registry.remembered():
            now = registry.identity(known.prefix)
            is_in_place = now in here and known.identity[1:] in ((), now[1:])
            if is_in_place or known.identity in here:
                continue
            if known.components is None:
                # Both are an earlier release's, so it may have been bound to this entry.
                may_use = not entry.files and not stores.lacks_record(entry.path)
            else:
                may_use = entry.path in known.components
            if may_use:
                lost.append(known.prefix)
        return list(dict.fromkeys(lost))


def describe_lost(prefixes: list[Path]) -> str:
    names = " and ".join(map(str, prefixes))
    return f"{names}, which cannot be found now and may have been moved"


def advice_for_lost(entry: Entry) -> str:
    return (
        "If it was moved, bind it at its new path. If it was deleted, run: "
        f"cudaenv remove {entry.kind} {quote(str(entry.path))} --force"
    )
