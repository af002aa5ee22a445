"""The packages of conda's answer to a dry run, each with its channel and hash."""

import glob
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from cudaenv.environments import conda_meta
from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.installers import conda_channels
from cudaenv.projects.lock.resolution import CondaEntry
from cudaenv.system import files
from cudaenv.versions import Version

Record = dict[str, Any]


def of_answer(actions: dict[str, Any], caches: Sequence[Path]) -> list[Record]:
    """conda states the hash only of what it must download. Its cache has those of the rest."""
    fetched = {record["name"]: record for record in actions.get("FETCH", [])}
    records = [fetched.get(link["name"], {}) | link for link in actions.get("LINK", [])]
    return [record if record.get("sha256") else _with_cached(record, caches) for record in records]


def entry_of(record: Record) -> CondaEntry:
    return CondaEntry(
        record["name"],
        record["version"],
        record["build_string"],
        conda_channels.name_of(_channel(record)),
        record.get("sha256") or "",
        tuple(record.get("depends") or ()),
    )


def as_installed(entry: CondaEntry, prefix: Path) -> CondaEntry:
    record = conda_meta.record_of(prefix, CondaPackage(entry.name, entry.version, entry.build))
    return replace(entry, sha256=record.get("sha256") or entry.sha256)


def _channel(record: Record) -> str:
    return str(record.get("base_url") or record["url"].rsplit("/", 2)[0])


def _with_cached(record: Record, caches: Sequence[Path]) -> Record:
    for stem in _places(record, caches):
        with suppress(ValueError, TypeError, OSError):
            cached = dict(json.loads(files.text_of(f"{stem}/info/repodata_record.json")))
            if record.get("md5") in (None, cached.get("md5")):
                sha256 = cached.get("sha256") or files.sha256_of(
                    stem.with_name(cached.get("fn", ""))
                )
                return cached | record | {"sha256": sha256}
    return record


def _places(record: Record, caches: Sequence[Path]) -> Iterator[Path]:
    """Where it may be unpacked. Later releases of mamba have a folder for each address."""
    stem = "-".join(record[key] for key in ("name", "version", "build_string"))
    path = re.sub(r"^/t/[^/]+", "", urlsplit(_channel(record)).path)
    inner = glob.escape(f"{path}/{record.get('subdir') or record.get('platform')}/{stem}")
    for cache in caches:
        yield from (*cache.glob(f"http*/*{inner}"), *cache.glob(f"file{inner}"), cache / stem)


def not_cached(entries: Sequence[CondaEntry], caches: Sequence[Path]) -> list[CondaEntry]:
    names = {name for cache in caches for name in files.names_in(cache)}
    for top in (
        folder for cache in caches for folder in cache.glob("http*") if "-" not in folder.name
    ):
        for folder, inner, _ in os.walk(top):
            if re.search(r"/(noarch|linux-\w+)$", folder):
                names.update(inner)
                inner.clear()
    return [e for e in entries if f"{e.name}-{e.version}-{e.build}" not in names]


class InChannel(NamedTuple):
    version: str
    day: date
    python: Version


def found_by_search(answer: Mapping[str, Any], name: str) -> Iterator[InChannel]:
    """conda gives milliseconds under the package's name, and mamba seconds under `result`."""
    for record in answer.get(name) or answer.get("result", {}).get("pkgs", ()):
        python, stamp = re.search(r"py(\d)(\d+)", record["build"]), record.get("timestamp")
        if python and stamp and record["name"] == name:
            when = datetime.fromtimestamp(stamp / (1000 if name in answer else 1), timezone.utc)
            yield InChannel(
                record["version"], when.date(), Version(tuple(map(int, python.groups())))
            )
