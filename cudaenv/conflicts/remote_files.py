"""Reads single files of a release in an index. Of a wheel, only those parts are downloaded."""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import NamedTuple

from cudaenv.conflicts.contents import LONGEST_SOURCE, Contents
from cudaenv.system.http.errors import DownloadError
from cudaenv.system.http.options import Page

Fetch = Callable[[str, Mapping[str, str]], Page]
_BLOCK = 1 << 19
_PARTIAL = 206
_MOST_UNPACKED = 1 << 26
_IN_WHEEL = re.compile(r"^[^/]+\.data/(?:pure|plat)lib/")
_IN_SOURCES = re.compile(r"^[^/]+/(?:src/|lib/)?")
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA|PKG-INFO")
_DAMAGED = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError)


class ReleaseFiles(NamedTuple):
    contents: Contents
    metadata: str


class _Ranges(io.RawIOBase):
    """A file on a server. One that sends no parts sends all of it."""

    def __init__(self, url: str, fetch: Fetch) -> None:
        self._url, self._fetch, self._position = url, fetch, 0
        self._blocks: dict[int, bytes] = {}
        self._size = 0
        self._load(0)

    def _load(self, number: int) -> None:
        start = number * _BLOCK
        headers = {"Range": f"bytes={start}-{start + _BLOCK - 1}", "Accept-Encoding": "identity"}
        page = self._fetch(self._url, headers)
        total = page.headers.get("Content-Range", "").rpartition("/")[2]
        if not page.body or (page.status == _PARTIAL and not total.isdecimal()):
            raise DownloadError(f"a release's file was not sent (HTTP {page.status})")
        if page.status == _PARTIAL:
            self._size, self._blocks[number] = int(total), page.body
        else:
            self._size, starts = len(page.body), range(0, len(page.body), _BLOCK)
            self._blocks = {at // _BLOCK: page.body[at : at + _BLOCK] for at in starts}

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(start + size, self._size)
        parts = []
        for number in range(start // _BLOCK, -(-end // _BLOCK)):
            if number not in self._blocks:
                self._load(number)
            at = number * _BLOCK
            parts.append(self._blocks[number][max(start - at, 0) : end - at])
        self._position = max(start, end)
        return b"".join(parts)


def opened(url: str, name: str, fetch: Fetch) -> ReleaseFiles:
    """Raises DownloadError, here and when a file is read later."""
    try:
        if name.endswith((".whl", ".zip")):
            start = _IN_WHEEL if name.endswith(".whl") else _IN_SOURCES
            return _of_zip(zipfile.ZipFile(_Ranges(url, fetch)), start)
        return _of_tar(fetch(url, {"Accept-Encoding": "identity"}).body)
    except _DAMAGED as error:
        raise DownloadError(f"{name} is damaged: {error}") from None


def _of_zip(archive: zipfile.ZipFile, start: re.Pattern[str]) -> ReleaseFiles:
    members = {start.sub("", name): name for name in archive.namelist()}

    def read(path: str) -> str:
        try:
            with archive.open(members[path]) as file:
                return file.read(LONGEST_SOURCE).decode(errors="replace")
        except _DAMAGED as error:
            raise DownloadError(f"{path} is damaged in its release: {error}") from None

    return _with_metadata(list(members), read)


def _of_tar(data: bytes) -> ReleaseFiles:
    texts = {}
    with tarfile.open(fileobj=io.BytesIO(data), mode="r|*") as archive:
        for member in archive:
            if member.offset_data + member.size > _MOST_UNPACKED:
                raise DownloadError("a release's sources are too large to read")
            is_text = member.isfile() and member.name.endswith((".py", "PKG-INFO"))
            if is_text and (file := archive.extractfile(member)):
                texts[_IN_SOURCES.sub("", member.name)] = file.read().decode(errors="replace")
    return _with_metadata(list(texts), texts.__getitem__)


def _with_metadata(paths: list[str], read: Callable[[str], str]) -> ReleaseFiles:
    metadata = next(filter(_METADATA.fullmatch, paths), None)
    return ReleaseFiles(Contents(paths, read), read(metadata) if metadata else "")
