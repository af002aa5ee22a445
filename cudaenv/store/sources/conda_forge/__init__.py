"""conda-forge, or the channel that the settings name in its place.

`install` brings in all the calls to conda, so it is imported only when it is used.
"""

from collections.abc import Iterator

from cudaenv.catalog import packages
from cudaenv.components import stores
from cudaenv.components.stores import Entry, Store
from cudaenv.model import Component, Kind, Origin
from cudaenv.store.request import InstallRequest
from cudaenv.store.sources.base import Downloadable, Listed, Offer, Source
from cudaenv.system.config import Config
from cudaenv.system.console import Console


class CondaForge(Source):
    """A lock records the name, version and build of each package."""

    name = "conda-forge"

    def label(self, config: Config) -> str:
        return config.channel

    def offer(self, request: InstallRequest) -> Offer | None:
        recipes = packages.recipes(request.kind, request.version, request.implementation)
        has_its_cuda = not request.cuda or packages.recipes(Kind.CUDA, request.cuda)
        if self.recorded(request.locked) or (recipes and has_its_cuda):
            # A lock's packages are the ones that were bound, with nvcc if that was there.
            has_compiler = request.needs_compiler and self.recorded(request.locked)
            has_compiler |= any(recipe.has_compiler for recipe in recipes)
            return Offer(self, request.label, has_compiler)
        return None

    def available(self) -> Iterator[Listed]:
        for kind, version, implementation in packages.listed():
            has_compiler = any(recipe.has_compiler for recipe in packages.recipes(kind, version))
            yield Listed(kind, version, has_compiler, implementation=implementation)

    def preview(self, request: InstallRequest, into: Store, config: Config) -> list[Downloadable]:
        from cudaenv.store.sources.conda_forge import install

        return install.preview(request, into, config.channel)

    def fetch(
        self, request: InstallRequest, into: Store, config: Config, console: Console
    ) -> Component:
        from cudaenv.store.sources.conda_forge import install

        return install.install(request, into, config.channel, console)

    def recorded(self, origin: Origin) -> bool:
        return bool(origin.packages)

    def repair_arguments(self, entry: Entry) -> list[str]:
        words = ["install", str(entry.kind), str(stores.version_in_name(entry.path) or "VERSION")]
        if entry.cuda:
            words += ["--cuda", str(entry.cuda)]
        names = {package.partition("=")[0] for package in entry.source.packages}
        if entry.kind is Kind.CUDA and not names & {"libcublas", "cudatoolkit"}:
            words.append("--minimal")
        return words
