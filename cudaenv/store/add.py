"""Adds NVIDIA's downloads to a store, or registers a folder in place."""

import filecmp
import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from cudaenv.components import reading, stores
from cudaenv.components.stores import Entry, Store
from cudaenv.components.tree import version_in_name
from cudaenv.errors import ArchiveError, CudaenvError, ElfError
from cudaenv.loader import elf
from cudaenv.model import Component, Kind, Origin
from cudaenv.store import (
    archive_members,
    archives,
    changes,
    damage,
    merging,
    sealing,
    streams,
    unpack,
)
from cudaenv.store.archive_members import ComponentPart
from cudaenv.store.unpack import Budget
from cudaenv.system import files
from cudaenv.system.console import Progress
from cudaenv.versions import Version


class AddAction(Enum):
    ADDED = "added"
    KNOWN = "already there"
    COMPLETED = "completed"
    PATCHED = "patched"
    REGISTERED = "registered"
    REPAIRED = "repaired"


class NothingToAddError(ArchiveError):
    """A download is whole, and has no file of any component."""


class Added(NamedTuple):
    component: Component
    how: AddAction


def add(
    paths: Sequence[Path], into: Store, report: Callable[[str], None], show: Progress
) -> list[Added]:
    """All of them or none."""
    for path in paths:
        if not os.path.exists(path):
            raise CudaenvError(f"{path} does not exist", "Check the path.")
        if not path.is_dir() and not path.is_file():
            raise CudaenvError(
                f"{path} is not a regular file", "Save the download as a file, and add that file."
            )
    roots = [_checked_root(path) for path in paths if path.is_dir()]
    with changes.editing(into, report), ExitStack() as cleanup:
        scratch = files.scratch_in(into.path)
        cleanup.callback(files.delete, scratch)
        results: dict[Path, tuple[Entry, AddAction]] = {}
        found: list[ComponentPart] = []
        for path in (path for path in paths if not path.is_dir()):
            digest = _sha256(path)
            holders = [e for e in into.entries() if digest in e.source.archives.values()]
            results |= {entry.path: (entry, AddAction.KNOWN) for entry in holders}
            is_whole = not any(damage.check(entry.path) for entry in holders)
            if not holders or not is_whole or len(holders) < max(e.siblings for e in holders):
                found += parts_of_download(path, digest, scratch, show)
        placed = _place(merging.merged(found), into, set(results), scratch, cleanup)
        for entry, how in placed:
            if how in (AddAction.ADDED, AddAction.PATCHED):
                changes.commit(entry)
            else:
                stores.write_record(entry)
            results[entry.path] = entry, how
        results |= {entry.path: (entry, how) for entry, how in (_register(r, into) for r in roots)}
    return [
        Added(component, how)
        for entry, how in results.values()
        for component in reading.read(entry.registered or entry.path)[0]
    ]


def _checked_root(folder: Path) -> Path:
    root = reading.root_of(folder)
    found, problems = reading.read(root)
    if not found:
        fault = f"{problems[0].subject} {problems[0].message}" if problems else ""
        *labels, last = (kind.label for kind in Kind)
        raise CudaenvError(
            fault or f"{folder} holds no {', '.join(labels)} or {last}",
            "Give the folder that has lib or lib64 in it.",
        )
    return root


def _register(root: Path, into: Store) -> tuple[Entry, AddAction]:
    if entry := next((e for e in into.entries() if root in (e.registered, e.path)), None):
        return entry, AddAction.KNOWN
    entry = Entry(changes.new_path(into, "folder", ""), registered=root)
    with changes.building(entry.path):
        changes.commit(entry)
    return entry, AddAction.REGISTERED


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with open(files.open_regular(path), "rb", buffering=0) as file:
        while chunk := file.read(streams.CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def parts_of_download(
    path: Path, digest: str, scratch: Path, show: Progress
) -> list[ComponentPart]:
    try:
        download = archives.examine(path)
        unpack.check_space(scratch.parent, download.size)
        found = list(archive_members.parts_in(download, scratch, Budget(), show))
        if not found:
            problem = "it holds no toolkit, cuDNN or NCCL for Linux"
            raise NothingToAddError(problem, archives.FOR_LINUX)
        for main in filter(None, (part.main_file for part in found)):
            try:
                elf.read(str(main))
            except ElfError as error:
                raise ArchiveError(f"{main.name}: {error}", archives.FOR_LINUX) from None
    except ArchiveError as error:
        raise type(error)(f"cannot add {path}: {error.message}", error.hint) from None
    return [replace(part, archives={path.name: digest}) for part in found]


def _place(
    merged: list[ComponentPart], into: Store, named: set[Path], scratch: Path, cleanup: ExitStack
) -> list[tuple[Entry, AddAction]]:
    """Moves every file in. No reader sees one until its entry's record is written.

    `named` are the entries that the other files of this command are in already.
    """
    placed = []
    by_path: dict[Path, tuple[Entry, list[ComponentPart]]] = {}
    for part in merged:
        entry = _toolkit_for(part, into, named) if part.is_toolkit_extra else _entry_for(part, into)
        if entry:
            by_path.setdefault(entry.path, (entry, []))[1].append(part)
        else:
            siblings = sum(other.archives == part.archives for other in merged)
            placed.append((_new_entry(part, siblings, into, scratch, cleanup), AddAction.ADDED))
    for entry, parts in by_path.values():
        merging.state_versions(parts[0], scratch)
        names = changes.listing(entry.path)
        if any(merging.is_update(part, names) for part in parts) and not damage.check(entry.path):
            placed.append((_patched_copy(entry, parts, into, scratch, cleanup), AddAction.PATCHED))
        else:
            for part in parts:
                if merging.is_outdated(part, names):
                    part.files, part.links = {}, {}
            placed.append(_complete(entry, parts, cleanup))
    return placed


def _toolkits(into: Store) -> list[tuple[Version, Entry]]:
    """Those that were made from NVIDIA's files."""
    return [
        (toolkit.version, entry)
        for entry in into.entries()
        if entry.kind is Kind.CUDA and entry.source.archives
        for toolkit in reading.read(entry.path, [Kind.CUDA])[0]
    ]


def _toolkit_for(part: ComponentPart, into: Store, named: set[Path]) -> Entry:
    """The entry that a patch, or a piece without the runtime, is for. It is never guessed."""
    name = " and ".join(part.archives)
    if part.version is None:
        fitting = [(version, entry) for version, entry in _toolkits(into) if entry.path in named]
        if len({version for version, _ in fitting}) != 1:
            raise ArchiveError(
                f"{name} has only part of CUDA, and does not say which version it is for",
                "Add it together with the runtime package of one toolkit (cuda_cudart).",
            )
    else:
        fitting = [pair for pair in _toolkits(into) if pair[0].startswith(part.version)]
        if not fitting:
            raise ArchiveError(
                f"{name} is a patch or a part for CUDA {part.version}, "
                "and the store has no such toolkit from NVIDIA's files",
                "Add it together with the runtime package or the runfile of that toolkit.",
            )

    def preference(pair: tuple[Version, Entry]) -> tuple[bool, Version, int]:
        version, entry = pair
        return entry.path in named, version, len(entry.source.archives)

    entry = max(fitting, key=preference)[1]
    is_new = not set(part.archives.values()) <= set(entry.source.archives.values())
    if is_new and merging.is_update(part, entry.files) and (damaged := damage.check(entry.path)):
        raise ArchiveError(
            f"{name} is for {entry.path}, which is damaged: {damaged.reason}",
            "Repair that first. `cudaenv list` shows the command.",
        )
    return entry


def _patched_copy(
    entry: Entry, parts: list[ComponentPart], into: Store, scratch: Path, cleanup: ExitStack
) -> Entry:
    """A new entry, so that no environment that is bound to the old one changes under its user."""
    version = next(version for version, other in _toolkits(into) if other.path == entry.path)
    toolkit = merging.copy_of(entry, version, scratch)
    for part in parts:
        merging.join(toolkit, part)
    return _new_entry(toolkit, 1, into, scratch, cleanup)


def _entry_for(part: ComponentPart, into: Store) -> Entry | None:
    """The entry that this part repairs or, failing that, completes."""
    digests, completed = set(part.archives.values()), None
    for path in filter(files.is_folder, (*into.folders(), *into.unrecorded())):
        if not path.name.startswith(f"{part.kind}-") or os.path.exists(path / "conda-meta"):
            continue
        damaged = damage.check(path)
        if damaged and not damaged.has_record:
            if _has_same_library(path, part):
                return damaged.entry
            continue
        entry = next((entry for entry in into.entries() if entry.path == path), None)
        if entry is None or (part.is_patch and not digests <= set(entry.source.archives.values())):
            continue
        is_source = digests & set(entry.source.archives.values())
        if damaged and is_source and merging.agree(ComponentPart(part.kind, cuda=entry.cuda), part):
            return entry
        for there in reading.read(path, [part.kind])[0]:
            held = {there.main_file.name: there.main_file}
            if merging.agree(ComponentPart(part.kind, held, {}, there.version, entry.cuda), part):
                completed = completed or entry
    return completed


def _has_same_library(root: Path, part: ComponentPart) -> bool:
    return any(
        file == part.main_file and (root / name).is_file() and filecmp.cmp(file, root / name, False)
        for name, file in part.files.items()
    )


def _new_entry(
    part: ComponentPart, siblings: int, into: Store, scratch: Path, cleanup: ExitStack
) -> Entry:
    if part.main_file is None:
        raise ArchiveError(
            f"{' and '.join(part.archives)} has only part of {part.kind.label}, and no library",
            "Add it together with the runtime package.",
        )
    version = part.version or version_in_name(part.main_file) or ""
    path = changes.new_path(into, part.kind.value, str(version))
    cleanup.enter_context(changes.building(path))
    return fill(path, part, scratch)._replace(siblings=siblings)


def fill(path: Path, part: ComponentPart, scratch: Path) -> Entry:
    """Moves a whole component into an entry that is being built. The caller commits it."""
    merging.state_versions(part, scratch)
    _assemble(part, path)
    if not reading.read(path, [part.kind])[0]:
        raise ArchiveError(f"the download contains no usable {part.kind.label}", streams.AGAIN)
    return Entry(path, part.kind, part.cuda, Origin((), part.archives))


def _complete(
    entry: Entry, parts: list[ComponentPart], cleanup: ExitStack
) -> tuple[Entry, AddAction]:
    was_damaged = damage.check(entry.path) is not None
    names = [name for part in parts for name in _absent(part, entry.path)]
    cleanup.enter_context(changes.completing(entry, names))
    archives, cuda = dict(entry.source.archives), entry.cuda
    for part in parts:
        _assemble(part, entry.path)
        cuda = cuda or part.cuda
        for name, digest in part.archives.items():
            is_taken = archives.get(name, digest) != digest
            archives[f"{digest[:8]}-{name}" if is_taken else name] = digest
    sealing.open_to_all(entry.path)
    added = (name for name in names if os.path.lexists(entry.path / name))
    listed = tuple(sorted({*(entry.files or changes.listing(entry.path)), *added}))
    after = entry._replace(source=Origin((), archives), cuda=cuda, files=listed, pending=())
    if was_damaged:
        return after, AddAction.REPAIRED
    return after, AddAction.COMPLETED if names else AddAction.KNOWN


def _absent(part: ComponentPart, root: Path) -> list[str]:
    """Those of a part's names that are free. Nothing is written through a link."""
    names = [name for name in (*part.files, *part.links) if not os.path.lexists(f"{root}/{name}")]
    plain = {folder for folder in set(map(os.path.dirname, names)) if _is_plain(root / folder)}
    return [name for name in names if os.path.dirname(name) in plain]


def _is_plain(folder: Path) -> bool:
    return os.path.realpath(folder) == str(folder)


def _assemble(part: ComponentPart, root: Path) -> None:
    """The files come first, so that no link of this part is in the way of one."""
    absent = _absent(part, root)
    regular = [name for name in absent if name in part.files]
    for folder in set(map(os.path.dirname, regular)):
        os.makedirs(root / folder, exist_ok=True)
    for name in regular:
        # A cuDNN and an NCCL may share one licence.
        if not os.path.lexists(f"{root}/{name}") and os.path.exists(part.files[name]):
            os.rename(part.files[name], f"{root}/{name}")
    for name in (name for name in absent if name not in part.files):
        path = root / name
        if not os.path.lexists(path) and _is_plain(path.parent):
            os.makedirs(path.parent, exist_ok=True)
            path.symlink_to(os.path.relpath(root / part.links[name], path.parent))
