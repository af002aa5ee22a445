"""The environments that this user has bound: a hint on top of conda's own list."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import binding_lock
from cudaenv.components import stores
from cudaenv.environments import lookup
from cudaenv.environments.base import Environment
from cudaenv.errors import FormatError
from cudaenv.model import Binding, Component
from cudaenv.system import files, folders, records


class Remembered(NamedTuple):
    record: Path
    prefix: Path
    identity: tuple[int, ...]  # its folder's device and inode, which a rename keeps
    components: tuple[Path, ...] | None  # None: an earlier release did not note them


def identity(prefix: Path) -> tuple[int, ...]:
    try:
        status = prefix.stat()
    except OSError:
        return ()
    return status.st_dev, status.st_ino


def _record(*keys: object) -> Path:
    name = hashlib.sha256(os.fsencode("\0".join(map(str, keys)))).hexdigest()[:16]
    return folders.environments() / f"{name}.json"


def remember(environment: Environment, coming: Iterable[Path] = ()) -> None:
    """With what it is bound to, or is about to be: if it is moved, only this is left."""
    prefix, paths = environment.prefix, set(coming)
    with suppress(FormatError):
        if binding := binding_lock.read(environment.lockfile):
            paths |= {pin.path for pin in binding.components.values()}
    folder = identity(prefix)
    content = {"environment": str(prefix), "identity": folder, "uses": sorted(map(str, paths))}
    with suppress(OSError):  # a read-only home must not stop a bind
        records.write(_record(prefix, *folder[1:]), content)
        if folder and os.path.exists(_record(prefix)):  # an earlier release's
            _record(prefix).unlink()


def _last_lockfile(environment: Environment) -> Path:
    return _record(environment.prefix).with_suffix(".lock")


def keep_last_binding(environment: Environment, binding: Binding) -> None:
    """uv and Poetry delete a venv and make it again unasked, and its lockfile goes with it."""
    with suppress(OSError):
        files.write(_last_lockfile(environment), binding_lock.dumps(binding))


def last_binding(environment: Environment) -> Binding | None:
    with suppress(FormatError):
        return binding_lock.read(_last_lockfile(environment))
    return None


def forget_last_binding(environment: Environment) -> None:
    with suppress(OSError):
        _last_lockfile(environment).unlink()


def remembered() -> list[Remembered]:
    found, top = [], folders.environments()
    for path in (top / name for name in files.names_in(top) if name.endswith(".json")):
        with suppress(FormatError, TypeError):
            if record := records.read(path, environment=str):
                uses = tuple(map(Path, record["uses"])) if "uses" in record else None
                folder = tuple(record.get("identity", ()))
                found.append(Remembered(path, Path(record["environment"]), folder, uses))
    return found


def all_environments() -> list[Environment]:
    # Old condas list every prefix that they make, the store's too.
    return [e for e in lookup.remembered_or_known() if not stores.is_entry(e.prefix)]


def bindings() -> Iterator[tuple[Environment, Binding]]:
    for environment in all_environments():
        with suppress(FormatError):
            if binding := binding_lock.read(environment.lockfile):
                yield environment, binding


def users(component: Component, bound: list[tuple[Environment, Binding]]) -> list[Environment]:
    return [
        environment
        for environment, binding in bound
        if (pin := binding.components.get(component.kind))
        and (pin.path, pin.version) == (component.path, component.version)
    ]
