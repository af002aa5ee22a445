"""Reads that cannot hang, and writes that are whole or absent.

`run` imports this, so it stays light.
"""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cudaenv.errors import CudaenvError

SCRATCH_PREFIX = ".cudaenv-scratch-"
_SCRATCH_NAME = re.escape(SCRATCH_PREFIX) + "[0-9a-f]{12}"
_IMPORTED_WHEN_USED = ("difflib", "filelock", "hashlib", "platformdirs", "shutil", "yaml")


def open_regular(path: str | Path) -> int:
    """A descriptor for reading. A pipe or a device under that name is an error, not a hang."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "Not a regular file", str(path))
    return descriptor


def read_bytes(path: str | Path, limit: int = 1 << 26) -> bytes:
    """At most `limit` bytes from the start of a file."""
    chunks = []
    descriptor = open_regular(path)
    try:
        while limit > 0 and (chunk := os.read(descriptor, min(limit, 1 << 20))):
            chunks.append(chunk)
            limit -= len(chunk)
    finally:
        os.close(descriptor)
    return b"".join(chunks)


def text_of(path: str | Path, limit: int = 1 << 26) -> str:
    """The start of a file, or nothing if it cannot be read."""
    try:
        return os.fsdecode(read_bytes(path, limit))
    except OSError:
        return ""


def sha256_of(path: Path) -> str:
    import hashlib

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def names_in(folder: str | Path) -> list[str]:
    """A folder's entries in order, or none if it cannot be read."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def scratch_in(folder: Path) -> Path:
    """An unused name that no reader takes for finished work."""
    return folder / f"{SCRATCH_PREFIX}{os.urandom(6).hex()}"


def scratch_left_in(folder: Path) -> list[Path]:
    return [folder / name for name in names_in(folder) if re.fullmatch(_SCRATCH_NAME, name)]


def is_folder(path: Path) -> bool:
    """A link to a folder is none."""
    return os.path.isdir(path) and not os.path.islink(path)


def may_write_in(folder: Path) -> bool:
    """If it does not exist, whether it can be made."""
    nearest = next((path for path in (folder, *folder.parents) if os.path.exists(path)), folder)
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK)


def owner_of(path: Path) -> str:
    try:
        return path.owner()
    except (KeyError, OSError):
        return "its owner"


@contextmanager
def umask(mask: int) -> Iterator[None]:
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


def folder_mode_in(parent: Path) -> int:
    """Readable by all whatever the umask, and the group's to write if its parent is."""
    mode = parent.stat().st_mode
    return 0o755 | (0 if mode & stat.S_IWOTH else mode & (stat.S_IWGRP | stat.S_ISGID))


def make_folder(folder: Path) -> None:
    if folder.is_dir():
        return
    make_folder(folder.parent)
    with umask(0), suppress(FileExistsError):
        folder.mkdir(folder_mode_in(folder.parent))


def write_new(path: Path, text: str, mode: int = 0o644) -> None:
    with open(path, "xb") as file:
        os.fchmod(file.fileno(), mode)
        file.write(os.fsencode(text))
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a scratch name to build under, and renames the result to `path`."""
    make_folder(path.parent)
    scratch = scratch_in(path.parent)
    try:
        yield scratch
        os.replace(scratch, path)
    except BaseException:
        delete(scratch)
        raise


def write_together(texts: Mapping[Path, str], modes: Mapping[Path, int]) -> bool:
    """Writes all under scratch names, then renames in order, so a full disk changes nothing.

    Says whether any file differed.
    """
    staged: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            mode = modes.get(path, 0o644)
            is_there = os.path.lexists(path) and path.lstat().st_mode == stat.S_IFREG | mode
            if not is_there or text_of(path) != text:
                make_folder(path.parent)
                staged[path] = scratch_in(path.parent)
                write_new(staged[path], text, mode)
        for path, scratch in staged.items():
            os.replace(scratch, path)
    except BaseException:
        for scratch in staged.values():
            delete(scratch)
        raise
    return bool(staged)


def write(path: Path, text: str) -> bool:
    return write_together({path: text}, {})


def link_target(path: str | Path) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def link(path: Path, target: str) -> bool:
    """Makes `path` a link to `target`, and says whether that took a change."""
    if link_target(path) == target:
        return False
    with replacing(path) as scratch:
        scratch.symlink_to(target)
    return True


def delete(path: Path) -> None:
    """Removes a file, a link or a tree. Follows no link."""
    import shutil

    if is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def discard(folder: Path) -> None:
    """Removes a tree so that, if interrupted, no half of it stays under its name."""
    scratch = scratch_in(folder.parent)
    folder.rename(scratch)
    delete(scratch)


def is_inside(path: str | Path, folder: str | Path) -> bool:
    """After following links."""
    return (os.path.realpath(path) + "/").startswith(os.path.realpath(folder).rstrip("/") + "/")


def size_of(path: Path) -> int:
    """The bytes in a tree's files. Follows no link."""
    return sum(
        os.lstat(os.path.join(folder, name)).st_size
        for folder, _, names in os.walk(path)
        for name in names
    )


def audience(path: Path) -> int:
    """Who can reach and read `path`: 2 for everyone, 1 for a group, 0 for its owner alone."""
    real = path.resolve()
    widest = 2
    for part in (real, *real.parents):
        mode = part.stat().st_mode >> (0 if part.is_dir() else 2)
        widest = min(widest, 2 if mode & 0o001 else 1 if mode & 0o010 else 0)
    return widest


@contextmanager
def as_owner_of(path: Path) -> Iterator[None]:
    """Root takes the owner's ids, so it can do no more there than the owner could, and
    what it makes is the owner's. Import what is needed first: root's Python may be private."""
    status = path.stat()
    if os.geteuid() != 0 or status.st_uid == 0:
        yield
        return
    for library in _IMPORTED_WHEN_USED:
        __import__(library)
    groups, group = os.getgroups(), os.getegid()
    try:
        os.setgroups([])
        os.setegid(status.st_gid)
        os.seteuid(status.st_uid)
        if not os.access(path, os.X_OK, effective_ids=True):
            raise CudaenvError(
                f"{path} belongs to a user who has no permission to open it",
                "Give that user access to the folders above it, or make root its owner.",
            )
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)
