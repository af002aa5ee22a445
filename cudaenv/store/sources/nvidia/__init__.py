"""NVIDIA's public downloads.

`offers` says with no network what can be had, `plan` turns that into a list of files, and `install`
downloads and unpacks them. Nothing here asks for the licence: the caller does that first.

`install` brings in HTTP and every format of archive, so it is imported only when it is used.
"""

import os
from collections.abc import Iterator

from cudaenv.catalog import nvidia
from cudaenv.components import stores
from cudaenv.components.stores import Entry, Store
from cudaenv.model import Component, Kind, Origin
from cudaenv.store.request import InstallRequest
from cudaenv.store.sources.base import Downloadable, Listed, Offer, Source
from cudaenv.store.sources.nvidia import addresses, offers
from cudaenv.system.config import Config
from cudaenv.system.console import Console
from cudaenv.versions import Version


class Nvidia(Source):
    """A lock records the name and SHA-256 of each file, from which its address follows."""

    name = "nvidia"
    needs_licence = True

    def label(self, config: Config) -> str:
        return "NVIDIA"

    def offer(self, request: InstallRequest) -> Offer | None:
        query = offers.query_for(request)
        releases = offers.matching(query) if query else []
        known = addresses.known_files(request)
        if request.locked.archives:  # a lock's files, or nothing
            if not known:
                return None
            label = request.label
        elif releases:
            label = f"{request.kind.label} {releases[0].version}"
        else:
            return None
        by_hand = "\n".join([addresses.by_hand(known), *request.locked_checksums]) if known else ""
        version = releases[0].version if releases else request.version
        size = (
            nvidia.usual_size(query.product, version, query.minimal) if query and version else None
        )
        return Offer(self, label, request.kind is Kind.CUDA, by_hand=by_hand, size=size)

    def available(self) -> Iterator[Listed]:
        builds: dict[tuple[Kind, Version], list[Version]] = {}
        for release in offers.available(os.uname().machine):
            cudas = builds.setdefault((Kind(release.product.value), release.version), [])
            if release.cuda:
                cudas.append(release.cuda)
        for (kind, version), cudas in builds.items():
            yield Listed(kind, version, kind is Kind.CUDA, tuple(cudas))

    def installed(self, request: InstallRequest, into: Store) -> Component | None:
        from cudaenv.store.sources.nvidia import install

        return install.installed(request, into)

    def known_downloads(self, request: InstallRequest) -> list[Downloadable] | None:
        known = addresses.known_files(request)
        return [Downloadable(file.url, file.sha256, file.size) for file in known] or None

    def preview(self, request: InstallRequest, into: Store, config: Config) -> list[Downloadable]:
        from cudaenv.store.sources.nvidia import install

        plan = install.plan_for(request, config)
        wanted = [plan.manifest, *plan.files] if plan.manifest else plan.files
        return [Downloadable(file.url, file.sha256, file.size) for file in wanted]

    def fetch(
        self, request: InstallRequest, into: Store, config: Config, console: Console
    ) -> Component:
        from cudaenv.store.sources.nvidia import install

        return install.install(request, into, config, console)

    def recorded(self, origin: Origin) -> bool:
        if not origin.archives:
            return False
        return bool(addresses.recorded_files(origin))

    def repair_arguments(self, entry: Entry) -> list[str]:
        version = stores.version_in_name(entry.path) or "VERSION"
        words = ["install", str(entry.kind), str(version), "--from", self.name]
        if entry.cuda:
            words += ["--cuda", str(entry.cuda)]
        parts = {name.partition("-")[0] for name in entry.source.archives}
        if "cuda_nvcc" in parts and "libcublas" not in parts:
            words.append("--minimal")
        return words
