"""Reads the components of one folder."""

import os
from collections.abc import Collection
from pathlib import Path

from cudaenv.components import kinds, stores
from cudaenv.components.tree import Tree
from cudaenv.errors import FormatError
from cudaenv.model import Component, Kind, Origin, Pinned, Problem

VIEW_MANIFEST = "view.json"
_LIBS = ("lib", "lib64")
ALL_KINDS = tuple(Kind)


def root_of(path: Path) -> Path:
    """The root meant by a folder, by its lib or bin, or by a file in one of them."""
    real = Path(os.path.realpath(path))
    if os.path.isfile(real):
        real = real.parent
    if real.name in ("bin", "include", *_LIBS):
        real = real.parent
    if real.parent.name == "targets":
        return real.parent.parent
    # Debian's skeleton roots stand for /usr.
    if real.parent.name == "lib" and os.path.isdir(real.parent / "nvidia-cuda-toolkit"):
        return real.parent.parent
    # Old cuDNN archives unpack into cuda/.
    if os.path.isdir(real / "cuda/lib64") and not any(os.path.exists(real / n) for n in _LIBS):
        return Path(os.path.realpath(real / "cuda"))
    return real


def read(root: Path, wanted: Collection[Kind] = ALL_KINDS) -> tuple[list[Component], list[Problem]]:
    if os.path.exists(root / VIEW_MANIFEST):
        return [], []
    if not os.access(root, os.R_OK | os.X_OK):
        return [], [Problem(root, "cannot be read")] if os.path.exists(root) else []
    try:
        return _read(Tree(root), wanted)
    except (OSError, FormatError) as error:
        return [], [Problem(root, f"cannot be read: {error}")]


def _read(tree: Tree, wanted: Collection[Kind]) -> tuple[list[Component], list[Problem]]:
    found = kinds.get(Kind.CUDA).read(tree, None)
    toolkit = found[0] if found else None
    for kind in Kind:
        if kind is not Kind.CUDA and kind in wanted:
            found += kinds.get(kind).read(tree, toolkit)
    problems = [Problem(path, "cannot be read") for path in tree.unreadable]
    if not toolkit and not problems and _has_remains_of_toolkit(tree):
        problems.append(Problem(tree.root, "is half of a toolkit: it has no usable libcudart"))
    entry = stores.read_entry(tree.root)
    return [_with_source(c, tree, entry) for c in found if c.kind in wanted], problems


def _has_remains_of_toolkit(tree: Tree) -> bool:
    if any(tree.starting("lib", "libcudart.so")):
        return True
    marks = ("bin/nvcc.profile", "version.txt", "version.json", "include/cuda.h", "bin/nvcc")
    named_so = "cuda" in tree.root.name.lower()
    return any(os.path.lexists(tree.root / mark) for mark in (marks if named_so else marks[:1]))


def _with_source(component: Component, tree: Tree, entry: stores.Entry | None) -> Component:
    if entry and entry.kind is component.kind:
        if entry.cuda and (addon := kinds.ADDONS.get(component.kind)):
            built_for = addon.cuda_served(component.version, entry.cuda)
            component = component._replace(built_for=built_for)
        return component._replace(source=entry.source)
    own = kinds.get(component.kind).packages
    packages = tuple(str(package) for name, package in tree.packages.items() if own.match(name))
    return component._replace(source=Origin(packages))


def at(kind: Kind, pin: Pinned) -> list[Component]:
    """What is now where a lockfile saw a component: the same version, or else the others."""
    found = read(pin.path, [kind])[0]
    return [c for c in found if c.version == pin.version] or found
