"""The files of a component, by the name that each has in a view."""

import hashlib
import os
from pathlib import Path

from cudaenv.components import kinds, stores
from cudaenv.components.tree import Tree
from cudaenv.loader import elf
from cudaenv.model import Component
from cudaenv.system import files

Contents = dict[str, Path]
_SAMPLE = 4096


def by_view_name(component: Component) -> Contents:
    contents = _present(component)
    complete_chains(contents)
    return contents


def _present(component: Component) -> Contents:
    tree = Tree(component.path)
    contents: Contents = {}
    for name, path in kinds.get(component.kind).view_files(tree, component):
        if name not in contents and str(path) not in tree.hidden and os.path.exists(path):
            contents[name] = path
    return contents


def complete_chains(contents: Contents) -> None:
    """Adds the `.so` that wheels and runtime packages lack, and any missing soname."""
    chains: dict[str, list[str]] = {}
    for name in contents:
        if name.startswith("lib64/") and ".so." in name:
            chains.setdefault(name.partition(".so.")[0], []).append(name)
    for stem, names in chains.items():
        longest = contents[max(names, key=len)]
        contents.setdefault(f"{stem}.so", longest)
        library = elf.try_read(longest)
        if library and library.soname and f"lib64/{library.soname}".startswith(f"{stem}.so."):
            contents.setdefault(f"lib64/{os.path.basename(library.soname)}", longest)


def size(component: Component) -> int:
    """In bytes. Of a folder that has other software too, only the component's own files count."""
    if stores.is_entry(component.path):
        return files.size_of(component.path)
    paths = {
        Path(os.path.realpath(path))
        for name, path in by_view_name(component).items()
        if name != "mpi"
    }
    return sum(files.size_of(path) if path.is_dir() else path.stat().st_size for path in paths)


def fingerprint_of(component: Component) -> str:
    """The names that complete a chain add no file, so no library is opened to find them."""
    return fingerprint(_present(component))


def fingerprint(contents: Contents) -> str:
    """A digest of each library's and compiler's size, start and end.

    The start holds the build id. Reading gigabytes in full would make every bind take seconds.
    """
    samples = set()
    for path in {
        p for name, p in contents.items() if ".so" in name or name.endswith(("nvcc", "gcc"))
    }:
        try:
            with open(files.open_regular(path), "rb", buffering=0) as file:
                head = file.read(_SAMPLE)
                size = file.seek(0, os.SEEK_END)
                file.seek(max(0, size - _SAMPLE))
                samples.add(hashlib.sha256(b"%d:%b%b" % (size, head, file.read(_SAMPLE))).digest())
        except OSError:
            continue  # it differs from a fingerprint that could read the file
    return hashlib.sha256(b"".join(sorted(samples))).hexdigest()[:32]
