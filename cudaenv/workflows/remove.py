"""`remove`: takes a component out of a store."""

import os
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from cudaenv.binding import specs
from cudaenv.binding.specs import Spec
from cudaenv.components import discovery, reading, stores
from cudaenv.components.stores import Entry, Store
from cudaenv.errors import CudaenvError, UsageError
from cudaenv.model import Kind
from cudaenv.store import changes, damage, removal_locks
from cudaenv.system import config
from cudaenv.workflows import usage
from cudaenv.workflows.console import Console


class Removed(NamedTuple):
    label: str
    path: Path
    forgotten: bool  # its files are not cudaenv's, and stay


def _label_if_meant(entry: Entry, kind: Kind, spec: Spec, is_damaged: bool) -> str:
    root = entry.registered or entry.path
    here = reading.read(root, [kind])[0] if entry.kind in (kind, None) else []
    if spec.path:
        if str(reading.root_of(spec.path)) != os.path.realpath(root):
            return ""
        return here[0].label if here else (entry.kind or kind).label
    if here:
        return next((component.label for component in here if spec.admits(component)), "")
    if is_damaged and damage.may_be(entry, kind, spec.version):
        return f"the damaged {kind.label} {stores.version_in_name(entry.path) or ''}".strip()
    return ""


def _find(kind: Kind, text: str) -> tuple[Store, Entry, str]:
    spec, settings = specs.parse(kind, text), config.load()
    if spec is None:
        raise UsageError("`none` is not a version", "`cudaenv list` shows what is installed.")
    matches = []
    for visible in stores.visible(settings):
        entries = {entry.path: entry for entry in visible.entries()}
        for path in (*visible.folders(), *visible.unrecorded()):
            damaged = damage.check(path)
            entry = damaged.entry if damaged else entries.get(path)
            if entry and (label := _label_if_meant(entry, kind, spec, damaged is not None)):
                matches.append((visible, entry, label))
    matches = [match for match in matches if match[0].is_writable] or matches
    if len(matches) == 1:
        return matches[0]
    if matches:
        lines = (
            f"cudaenv remove {kind} {quote(str(e.registered or e.path))}" for _, e, _ in matches
        )
        raise UsageError(
            f"several match {kind.label} {text}. Run one of these commands", "\n".join(lines)
        )
    found = discovery.discover(settings, [kind]).components
    for other in specs.at_path(kind, spec.path) if spec.path else filter(spec.admits, found):
        raise CudaenvError(
            f"cudaenv neither installed nor added {other.label} in {other.path}",
            "It was not removed. To hide it from cudaenv, set CUDAENV_SEARCH_PATH.",
        )
    raise CudaenvError(
        f"no {kind.label} {text} is installed", "`cudaenv list` shows what is installed."
    )


def remove(kind: Kind, text: str, force: bool, console: Console) -> Removed:
    store, entry, label = _find(kind, text)
    root = entry.registered or entry.path
    with store.locked(console.report), removal_locks.for_removing(entry.path):
        if not os.path.lexists(entry.path):
            raise CudaenvError(
                f"another cudaenv removed {label} a moment ago", "Nothing is left to do."
            )
        survey = usage.Survey()
        if users := [environment.name for environment in survey.bound_to(root)]:
            raise CudaenvError(
                f"{label} is bound to {', '.join(users)}",
                f"Bind another version there, or run: cudaenv unbind {quote(users[0])}",
            )
        if not force and not entry.registered:
            _refuse_if_in_doubt(label, entry, store, survey)
        is_elsewhere = entry.registered is not None or entry.path.is_symlink()
        real = entry.registered or Path(os.path.realpath(root))
        changes.delete(entry.path)
    return Removed(label, real, is_elsewhere)


def _refuse_if_in_doubt(label: str, entry: Entry, store: Store, survey: usage.Survey) -> None:
    if reason := survey.user_of(entry.path):
        raise CudaenvError(f"{label} is in use by {reason}", "To remove it anyway, add --force.")
    if lost := survey.lost_users(entry):
        raise CudaenvError(
            f"{label} may be in use by {usage.describe_lost(lost)}", usage.advice_for_lost(entry)
        )
    if store.shared:
        raise CudaenvError(
            f"{label} is in a shared store, and cudaenv cannot see other users' bindings",
            "If you are sure that nobody uses it, add --force.",
        )
