"""What to download and how, as values with no I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


@dataclass(frozen=True)
class RemoteFile:
    url: str  # http, https or file. It may hold a user name and a password
    sha256: str
    size: int | None = None

    def __post_init__(self) -> None:
        # Both become part of a path.
        if not re.fullmatch("[0-9a-f]{64}", self.sha256):
            raise ValueError(f"{self.sha256!r} is not a SHA-256 in lower case")
        if self.name in ("", ".", ".."):
            raise ValueError(f"{shown(self.url)} does not name a file")

    @property
    def name(self) -> str:
        return urlsplit(self.url).path.rpartition("/")[2]


@dataclass(frozen=True)
class Options:
    forbidden_domains: tuple[str, ...] = ()  # never contacted, nor any host under them
    parallel: int = 4
    attempts: int = 4  # in a row that bring nothing new
    first_pause: float = 1  # seconds; it doubles with each such attempt
    stall_seconds: float = 30
    max_bytes: int = 16 << 30  # for a file whose size is not known

    def forbids(self, host: str) -> bool:
        name = "." + unquote(host).lower().rstrip(".")
        return any(name.endswith(f".{domain}") for domain in self.forbidden_domains)


class Page(NamedTuple):
    status: int
    url: str  # after redirects
    headers: Mapping[str, str]
    body: bytes


@dataclass(frozen=True)
class Connection:
    """How pip is set to reach an index."""

    authorities: str  # a file of certificates to trust, beside the system's
    own_certificate: str
    proxy: str
    is_verified: bool


def local_path(url: str) -> Path | None:
    """The file that a file:// URL names."""
    parts = urlsplit(url)
    if parts.scheme != "file":
        return None
    return Path(unquote(parts.path, errors="surrogateescape"))


def shown(url: str) -> str:
    """An address for messages: a plain path, or the URL with no user name or password."""
    return str(local_path(url) or re.sub("//.*@", "//", url))
