"""Files that users get themselves, and put in the store with `cudaenv add` (store/add.py)."""

from cudaenv.components.stores import Entry, Store
from cudaenv.model import Component, Kind, Origin
from cudaenv.store.request import InstallRequest
from cudaenv.store.sources.base import Downloadable, Offer, Source, UnavailableError
from cudaenv.system.config import Config
from cudaenv.system.console import Console


class LocalFiles(Source):
    """The last resort. A lock records the name and SHA-256 of each file that was added."""

    name = "files"

    def label(self, config: Config) -> str:
        return "your own files"

    def offer(self, request: InstallRequest) -> Offer:
        return Offer(
            self, request.label, has_compiler=request.kind is Kind.CUDA, is_automatic=False
        )

    def preview(self, request: InstallRequest, into: Store, config: Config) -> list[Downloadable]:
        raise _only_by_hand(request)

    def fetch(
        self, request: InstallRequest, into: Store, config: Config, console: Console
    ) -> Component:
        raise _only_by_hand(request)

    def recorded(self, origin: Origin) -> bool:
        return True

    def repair_arguments(self, entry: Entry) -> list[str]:
        return ["add", *(entry.source.archives or ["FILE"])]


def _only_by_hand(request: InstallRequest) -> UnavailableError:
    wanted = f"{request.label} with nvcc" if request.must_have_nvcc else request.label
    place = f" from {request.source_name}" if request.source_name else ""
    return UnavailableError(
        f"there is no download of {wanted}{place}",
        f"To see what can be installed, run: cudaenv list --available\n{request.by_hand}",
    )
