"""What cudaenv needs to know about a place that components come from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cudaenv.components.stores import Entry, Store
from cudaenv.errors import CudaenvError
from cudaenv.model import Component, Kind, MpiImplementation, Origin
from cudaenv.store.request import InstallRequest
from cudaenv.system.config import Config
from cudaenv.system.console import Console
from cudaenv.versions import Version

Report = Callable[[str], None]


class UnavailableError(CudaenvError):
    """A source turned out not to have what it offered. Another source may."""


class Offer(NamedTuple):
    source: Source
    label: str  # what would come, as exactly as is known without a network
    has_compiler: bool  # whether nvcc comes with it
    is_automatic: bool = True  # false: the user must get the files
    by_hand: str = ""  # how to do without the download
    size: int | None = None  # about how many bytes it downloads


class Listed(NamedTuple):
    """One row of `list --available`."""

    kind: Kind
    version: Version
    has_compiler: bool = False
    cudas: tuple[Version, ...] = ()  # what a cuDNN is built for, where that is known
    implementation: MpiImplementation | None = None


class Downloadable(NamedTuple):
    url: str
    sha256: str | None
    size: int | None


class Source(ABC):
    """Every `bind` imports each source, so import what only `fetch` needs inside `fetch`."""

    name: str  # after --from, and in JSON
    needs_licence = False  # true: call `preview` and `fetch` only once NVIDIA's is accepted

    @abstractmethod
    def label(self, config: Config) -> str:
        """Its name in a sentence such as "Install CUDA 12.4 from ...?"."""

    @abstractmethod
    def offer(self, request: InstallRequest) -> Offer | None:
        """None if it does not have that. This uses no network, and runs nothing."""

    def available(self) -> Iterator[Listed]:
        """What the catalog knows it to have. This uses no network either."""
        return iter(())

    def installed(self, request: InstallRequest, into: Store) -> Component | None:
        """What `fetch` would give with no download, if that can be told without a network."""
        return None

    def known_downloads(self, request: InstallRequest) -> list[Downloadable] | None:
        """What `preview` gives, if that can be told without a network."""
        return None

    @abstractmethod
    def preview(self, request: InstallRequest, into: Store, config: Config) -> list[Downloadable]:
        """The files that `fetch` would ask for. The store is not changed."""

    @abstractmethod
    def fetch(
        self, request: InstallRequest, into: Store, config: Config, console: Console
    ) -> Component:
        """Makes a store entry, or raises and leaves the store as it was.

        The entry's `Origin` is what both locks record. It comes back as `request.locked`.
        """

    @abstractmethod
    def recorded(self, origin: Origin) -> bool:
        """Whether this source wrote that origin, which is from a lock or from an entry."""

    @abstractmethod
    def repair_arguments(self, entry: Entry) -> list[str]:
        """The words after `cudaenv` that make one of its damaged entries again."""
