"""A store: a folder with one entry for each component that cudaenv installed or was shown.

An entry exists once its record does. Conda prefixes cannot be moved, so an entry is built
under its final name, and the record is written last.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cudaenv.errors import CudaenvError, FormatError
from cudaenv.model import Kind, Origin
from cudaenv.system import files, folders, records
from cudaenv.system.config import Config
from cudaenv.system.locks import locked
from cudaenv.versions import Version

RECORD = "cudaenv-entry.json"
UNFINISHED = ".cudaenv-unfinished"  # in an entry, until it has its record
REPLACED_PREFIX = ".cudaenv-replaced-"  # of a damaged entry, while it is built again
_ENTRY_NAME = re.compile(rf"({'|'.join(Kind)}|folder)-[0-9.]*-cudaenv[0-9a-f]{{6}}")
_USUAL_FOLDERS = {"bin", "conda-meta", "include", "lib", "lib64"}
_WAIT_SECONDS = 7200  # for another process's download


class Entry(NamedTuple):
    path: Path
    kind: Kind | None = None
    cuda: Version | None = None  # what it was built with
    source: Origin = Origin()
    registered: Path | None = None  # a folder elsewhere, which cudaenv does not own
    siblings: int = 1  # how many entries its download made
    files: tuple[str, ...] = ()  # what was put in it, if its record says
    pending: tuple[str, ...] = ()  # what an unfinished `add` put in it, and readers must not see


def read_entry(path: Path) -> Entry | None:
    record = records.read(path / RECORD, packages=list, archives=dict)
    if record is None:
        return None
    try:
        return Entry(
            path,
            Kind(record["kind"]) if record["kind"] else None,
            Version.from_text(record["cuda"]) if record["cuda"] else None,
            Origin(tuple(map(str, record["packages"])), record["archives"]),
            Path(record["registered"]) if record["registered"] else None,
            int(record["siblings"]),
            tuple(record.get("files", "").splitlines()),
            tuple(map(_inner_name, record.get("pending", ()))),
        )
    except (KeyError, ValueError, TypeError, AttributeError):
        raise FormatError(f"{path / RECORD} is damaged") from None


def _inner_name(name: str) -> str:
    if {"", ".", ".."} & set(name.split("/")):
        raise ValueError(name)
    return name


def write_record(entry: Entry) -> None:
    records.write(
        entry.path / RECORD,
        {
            "kind": entry.kind and str(entry.kind),
            "cuda": entry.cuda and str(entry.cuda),
            "packages": list(entry.source.packages),
            "archives": dict(entry.source.archives),
            "registered": entry.registered and str(entry.registered),
            "siblings": entry.siblings,
            "pending": list(entry.pending),
            "files": "\n".join(entry.files),  # as one text, which is much quicker to parse
        },
    )


def pending_in(path: Path) -> tuple[str, ...]:
    try:
        entry = read_entry(path) if is_entry(path) else None
    except FormatError:
        return ()
    return entry.pending if entry else ()


def is_entry(path: Path) -> bool:
    return bool(_ENTRY_NAME.fullmatch(path.name))


def version_in_name(path: Path) -> Version | None:
    """Of an entry's folder."""
    return Version.parse(path.name.split("-")[1])


def is_unfinished(path: Path) -> bool:
    return lacks_record(path) and os.path.lexists(path / UNFINISHED)


def lacks_record(path: Path) -> bool:
    return is_entry(path) and not os.path.lexists(path / RECORD)


class Store(NamedTuple):
    path: Path
    shared: bool

    def folders(self) -> list[Path]:
        """Each finished entry's folder."""
        paths = (self.path / name for name in files.names_in(self.path))
        return [p for p in paths if is_entry(p) and os.path.lexists(p / RECORD)]

    def entries(self) -> Iterator[Entry]:
        """Those that can be read. Discovery reports the others."""
        for folder in self.folders():
            try:
                if entry := read_entry(folder):
                    yield entry
            except FormatError:
                continue

    def unrecorded(self) -> list[Path]:
        """Entries that lost their record, or that an earlier release did not finish."""
        found = []
        for path in (self.path / name for name in files.names_in(self.path)):
            if not lacks_record(path) or not files.is_folder(path) or is_unfinished(path):
                continue
            if _USUAL_FOLDERS & set(files.names_in(path)):
                found.append(path)
        return found

    def interrupted_repairs(self) -> list[Path]:
        """Each entry that is set aside, by the path that it belongs at."""
        names = (name for name in files.names_in(self.path) if name.startswith(REPLACED_PREFIX))
        folders = (name for name in names if files.is_folder(self.path / name))
        paths = (self.path / name.removeprefix(REPLACED_PREFIX) for name in folders)
        return list(filter(is_entry, paths))

    @property
    def is_writable(self) -> bool:
        existing = next(p for p in (self.path, *self.path.parents) if os.path.exists(p))
        return os.path.isdir(existing) and os.access(existing, os.W_OK)

    @contextmanager
    def locked(
        self, report: Callable[[str], None], seconds: float = _WAIT_SECONDS
    ) -> Iterator[None]:
        if not self.is_writable:
            raise CudaenvError(
                f"you cannot write to the store {self.path}",
                "Ask its owner, or set CUDAENV_HOME to a folder of your own.",
            )
        with locked(self.path, seconds, lambda: report("Waiting for another cudaenv to finish")):
            yield


def own(config: Config) -> Store:
    """The store that this user fills."""
    if (
        config.scratch
        and not folders.chosen_home()
        and not (os.getuid() == 0 and config.site_store)
    ):
        return named(config.scratch / "store", config)
    return named(_usual_path(config), config)


def _usual_path(config: Config) -> Path:
    is_for_site = os.getuid() == 0 and not folders.chosen_home()
    return (is_for_site and config.site_store) or folders.home() / "store"


def _shared_paths(config: Config) -> list[Path]:
    return [*config.stores, folders.SYSTEM_HOME / "store"]


def named(path: Path, config: Config) -> Store:
    real = Path(os.path.realpath(path))
    return Store(real, shared=str(real) in map(os.path.realpath, _shared_paths(config)))


def visible(config: Config) -> list[Store]:
    """What was installed before `scratch` was set stays in use."""
    paths = (own(config).path, _usual_path(config), *_shared_paths(config))
    return list(dict.fromkeys(named(path, config) for path in paths))
