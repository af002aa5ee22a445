"""What a repair is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple, Protocol

from cudaenv.conflicts.index_pages import Release
from cudaenv.environments.indexes import Index
from cudaenv.installers.conda_records import InChannel
from cudaenv.installers.failure import Failure
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.requirement import Requirement
from cudaenv.versions import Version


class LookUp(Protocol):
    """What the indexes have. `text` is one requirement."""

    def indexes(self) -> Sequence[Index]:
        """The project's and the user's."""

    def exists(self, text: str, python: Version, as_wheel: bool) -> bool: ...

    def first_day(self, text: str, python: Version) -> date | None:
        """When the lowest release that it allows was uploaded."""

    def release_at(self, name: str, day: date, python: Version) -> str:
        """The newest that the default index had then. Empty if there is none."""

    def releases(self, name: str) -> Sequence[Release]:
        """Those of the user's own indexes, oldest first."""

    def releases_of(self, names: Iterable[str]) -> Mapping[str, Sequence[Release]]: ...

    def preview(
        self, request: PackageRequest, lines: Sequence[Requirement], floors: Mapping[str, str]
    ) -> Mapping[str, str] | Failure:
        """The versions of a solve at the framework's day. With `floors`, the lowest ones."""

    def requirements(self, release: Release) -> Sequence[str]:
        """As its metadata has them."""

    def in_conda(self, name: str) -> Sequence[InChannel]: ...


class Repaired(NamedTuple):
    request: PackageRequest
    reason: str = ""  # for the user; empty for a change that is no news


Repair = Callable[[Failure, PackageRequest, LookUp], Repaired | None]
