"""What installs a project's pip packages."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from cudaenv.installers.request import PackageRequest
from cudaenv.projects.lock.resolution import PipEntry


class Solution(NamedTuple):
    entries: tuple[PipEntry, ...] = ()
    undated: frozenset[str] = frozenset()  # some of their files were skipped for want of a date


class PipInstaller(Protocol):
    """It works with one Python. A failure that a repair may mend is a `NotAsAskedError`."""

    def solve(self, request: PackageRequest, given: Mapping[str, str]) -> Solution:
        """Changes nothing. `given` has the versions of the packages that conda installs."""

    def fetch(self, request: PackageRequest, entries: Sequence[PipEntry]) -> None:
        """Downloads the files, and checks their hashes. Changes nothing."""

    def install(
        self, request: PackageRequest, entries: Sequence[PipEntry], again: Collection[str]
    ) -> None:
        """These and no others. Those in `again` are installed in that version already."""

    def remove(self, names: Collection[str]) -> None: ...
