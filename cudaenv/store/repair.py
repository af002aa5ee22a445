"""Tells users which store entries are damaged, and how to repair them."""

import shlex

from cudaenv.components import stores
from cudaenv.components.stores import Entry
from cudaenv.model import Kind, Problem
from cudaenv.store import damage, sources
from cudaenv.system.config import Config


def advice(entry: Entry) -> str:
    removal = ["remove", str(entry.kind or Kind.CUDA), str(entry.path)]
    remove = f"To remove it: cudaenv {shlex.join(removal)}"
    if entry.kind is None:
        return remove
    repair = sources.recorded_by(entry.source).repair_arguments(entry)
    repair += ["--store", str(entry.path.parent)]
    return f"To repair it: cudaenv {shlex.join(repair)}\n{remove}"


def problems(config: Config) -> list[Problem]:
    found = []
    for visible in stores.visible(config):
        for path in (*visible.folders(), *visible.unrecorded()):
            if damaged := damage.check(path):
                found.append(
                    Problem(path, f"is damaged: {damaged.reason}\n{advice(damaged.entry)}")
                )
        for path in visible.interrupted_repairs():
            message = "is being repaired. If that was interrupted, install it again."
            found.append(Problem(path, message))
    return found
