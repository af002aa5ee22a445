"""A package's releases: from the user's own indexes, or with no network from the catalog."""

import logging
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from packaging.version import Version as PipVersion
from uv import find_uv_bin

from cudaenv.catalog import release_dates
from cudaenv.conflicts import index_pages, remote_files
from cudaenv.conflicts.index_pages import Release
from cudaenv.conflicts.remote_files import ReleaseFiles
from cudaenv.environments import activation, index_lines
from cudaenv.environments.base import Environment
from cudaenv.environments.indexes import expanded
from cudaenv.errors import CudaenvError
from cudaenv.installers import index_order, pip_settings, torch_index
from cudaenv.installers.pip_settings import PipSettings
from cudaenv.installers.pip_tools import PipTools
from cudaenv.system import process
from cudaenv.system.http.errors import DownloadError, TemporaryError
from cudaenv.system.http.options import Options, Page
from cudaenv.versions import Version

if TYPE_CHECKING:
    from cudaenv.system.http.client import IndexClient

_log = logging.getLogger(__name__)

MOST_SECONDS = 90  # for one fault
_OPTIONS = Options(stall_seconds=10)
_LARGEST_BODY = 1 << 25
_ASK_SECONDS = 30
_FOUND, _FIRST_SERVER_ERROR = 200, 500


class ReleaseIndex:
    """Once an index fails, none is asked again, and `failure` says why."""

    def __init__(self, environment: Environment | None, python: Version | None) -> None:
        """pip's settings are those of `environment`, whose Python is run for them."""
        self._environment = environment
        self._python = python
        self._clients: dict[str, IndexClient] = {}
        self._releases: dict[str, list[Release]] = {}
        self._files: dict[str, ReleaseFiles] = {}
        self._deadline = 0.0
        self.failure = ""
        self.was_too_slow = False

    def begin(self) -> None:
        """Starts the time limit of one fault."""
        self._deadline = time.monotonic() + MOST_SECONDS

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def releases(self, name: str) -> list[Release]:
        """Oldest first."""
        if name not in self._releases:
            self._releases[name] = self._listed(name) or self._in_catalog(name)
        return self._releases[name]

    def files(self, release: Release) -> ReleaseFiles:
        """Raises DownloadError, here and when a file is read later."""
        if not release.url:
            raise DownloadError("no index lists this release")
        if release.url not in self._files:
            _log.debug("reading %s", release.file)
            self._files[release.url] = remote_files.opened(release.url, release.file, self._fetch)
        return self._files[release.url]

    def _in_catalog(self, name: str) -> list[Release]:
        def fits(oldest: Version | None, newest: Version | None) -> bool:
            python = self._python and self._python.series
            return python is None or (oldest or python) <= python <= (newest or python)

        return [
            Release(PipVersion(str(version)), day, can_be_installed=fits(oldest, newest))
            for version, day, oldest, newest in reversed(release_dates.releases_of(name))
        ]

    def _listed(self, name: str) -> list[Release]:
        with suppress(DownloadError):
            for url in self._urls:
                page = self._fetch(f"{url.rstrip('/')}/{name}/", index_pages.ACCEPT)
                with suppress(ValueError, TypeError, RecursionError):
                    if page.status == _FOUND:
                        return index_pages.releases_on(page, self._python)
        return []

    def _fetch(self, url: str, headers: Mapping[str, str]) -> Page:
        if self.failure:
            raise DownloadError(self.failure)
        if time.monotonic() > self._deadline:
            self.was_too_slow = True
            raise DownloadError("the index is too slow")
        if torch_index.is_named_in(url):  # a mirror may link to it
            raise DownloadError("PyTorch's own index is not read")
        host = urlsplit(url).netloc
        # A page's links do not repeat the login of its index.
        login = next(
            (own for u in self._urls if (own := urlsplit(u).netloc).endswith(f"@{host}")), ""
        )
        if host not in self._clients:
            from cudaenv.system.http import client  # slow to import

            self._clients[host] = client.IndexClient(self._settings.connection(url), _OPTIONS)
        try:
            page = self._clients[host].page(
                url.replace(host, login or host, 1), headers, _LARGEST_BODY
            )
        except TemporaryError as error:
            self.failure = error.message
            raise
        if page.status >= _FIRST_SERVER_ERROR:
            self.failure = f"the index is down (HTTP {page.status})"
        return page

    @cached_property
    def _settings(self) -> PipSettings:
        if self._environment:
            return PipTools.of(self._environment, Path("/"), {}).settings
        return pip_settings.parse(_output_of(sys.executable, "-Bm", "pip", "config", "list"))

    @cached_property
    def _urls(self) -> list[str]:
        try:
            indexes = index_order.of((), self._settings)
        except CudaenvError as error:
            self.failure = error.message
            return []
        if "--no-index" in self._settings.options:
            self.failure = "pip is set to use no index"
            return []
        if not any(index.is_main for index in indexes):
            empty = ("--no-config", "--no-cache", "--offline", "--emit-index-url", "/dev/null")
            said = _output_of(find_uv_bin(), "pip", "compile", "--python", sys.executable, *empty)
            indexes += index_lines.indexes_in(said.splitlines())
        urls = (expanded(index.with_login) for index in indexes if not index.is_flat)
        return [url for url in urls if url.startswith("http") and not torch_index.is_named_in(url)]


def _output_of(*command: str) -> str:
    return process.run(
        command, _ASK_SECONDS, variables=activation.inherited(), folder=Path("/")
    ).out
