"""What every framework answers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from cudaenv.catalog import framework_wheels, frameworks
from cudaenv.catalog.framework_wheels import FrameworkWheel
from cudaenv.catalog.frameworks import Build
from cudaenv.packages.builder import Builder
from cudaenv.packages.frameworks.implied import (
    BuildIndex,
    Implied,
    PipIndexes,
    RequiredPackage,
    UnknownReleaseError,
    version_bounds,
)
from cudaenv.packages.package import Package
from cudaenv.packages.site import Distribution, Site
from cudaenv.versions import Version


class Replacement(NamedTuple):
    """Another project's build of a framework."""

    installs: tuple[str, ...]  # one `pip install` for each, in this order
    remark: str


class OldApi(NamedTuple):
    """A module in which a framework keeps the names of its earlier major version."""

    module: str
    message: str  # for the line that imports the framework
    fix: str


class Framework(ABC):
    """A Python package that loads CUDA in a way of its own. Patterns match whole pip names."""

    id: str  # as it is imported; also its name in the catalog and in `Package.framework`
    covers: str  # the distributions and folders whose libraries `read` accounts for
    requirement_names = ""  # those whose lines `implied_by` judges
    release_names = ""  # those of them whose versions are the ones in the catalog
    same_files = ""  # those that overwrite each other's files
    plugins = ""  # those that give its CPU build the GPU code
    is_often_second = False  # beside another framework, it mostly reads data or writes logs
    old_api: OldApi | None = None
    docker_image = ""  # the repository of its official image
    nvidia_image = ""  # that of NVIDIA's own build of it, which pip cannot install
    gpu_build = ""  # what to install in place of a CPU-only build
    library_prefixes: tuple[str, ...] = ()  # an extension that links one is imported after it
    symbols = ""  # a pattern for the start of the symbols that its extensions take from it
    takes_for_granted: tuple[str, ...] = ()  # it and its users import these, and do not list them
    one_release = ""  # the distributions that work only if they have the same version
    needs_matching_nvcc = False  # it builds extensions, with an nvcc of its own major version
    architectures_variable = ""  # tells those builds which GPUs to compile for, such as 8.6
    own_toolkit = ""  # a folder in site-packages where it may ship parts of a toolkit
    preload_call = ""  # what users must call, if it loads NVIDIA's wheels only on request
    import_test = ""  # one operation with no GPU, for hooks/live/import_test.py
    takes_gpu_unasked = True  # so the GPUs are hidden from that test
    gpu_test = ""  # for hooks/live/probe.py, whose `A`, `B` and `expect` it may use
    gpu_test_variables: Mapping[str, str] = MappingProxyType({})  # so it takes little memory

    @abstractmethod
    def read(self, site: Site) -> Package | None:
        """What its installed files open, in order. None if it is not installed."""

    @property
    def folder(self) -> str:
        """The folder in site-packages that a copy outside the environment would hide."""
        return self.id

    def has_part(self, name: str) -> bool:
        """Whether it consists of this distribution, as JAX does of jax, jaxlib and a plug-in."""
        return bool(re.fullmatch(f"{self.covers}|{self.release_names}", name))

    def is_plugin(self, name: str) -> bool:
        return bool(self.plugins and re.fullmatch(self.plugins, name))

    def cpu_wheel(self, release: Version) -> FrameworkWheel | None:
        """Its build with no GPU code, where that is not the usual one."""
        return framework_wheels.cpu_build(self.id, release)

    def implied_by(self, required: RequiredPackage, indexes: PipIndexes) -> Implied | None:
        """The CUDA that a project's lines ask for. None if they install no GPU code.

        Raises UnknownReleaseError if the lines do not tell.
        """
        return None

    def build_index(self, name: str, url: str, is_only_source: bool) -> BuildIndex | None:
        """What an index has of this package, if its address shows that it is for one CUDA."""
        return None

    def lines_for(self, version: Version, cuda: Version | None) -> list[str]:
        """pip's lines for the GPU build of a release, or of a series such as 2.1."""
        return [f"{self.id}{version_bounds(version)}"]

    def lines_of_image(self, version: Version | None, tag: str) -> list[str]:
        """pip's lines for what its `docker_image` has. `version` is the one in the tag."""
        return []

    def brings_cuda(self, required: RequiredPackage) -> bool:
        """Whether these lines install CUDA's libraries too, whichever release they get."""
        return False

    def builds_for(self, required: RequiredPackage) -> list[Build]:
        """The builds of the release that these lines would install. Empty if they set no limit."""
        version = required.newest_allowed(frameworks.releases(self.id))
        if version is None:
            return []
        builds = frameworks.builds_in_series(self.id, version)
        if not builds:
            raise UnknownReleaseError(f"cudaenv has no record of {required.name} {version.series}")
        return builds

    def replacement(self, package: Package, gpu: Version) -> Replacement | None:
        """What to install for a GPU that no newer release with the same API supports."""
        return None

    def builder(self, site: Site, package: Package) -> Builder | None:
        """What its builder of extensions asks of the toolchain, if its files say."""
        return None

    def uses_xla(self, package: Package) -> bool:
        """Whether it compiles kernels with XLA, which needs ptxas and libdevice."""
        return False

    def finds_xla_wheel(self, package: Package) -> bool:
        """Whether its XLA looks in NVIDIA's wheel of nvcc, and in the environment."""
        return True

    def is_linked_by_extensions(self, package: Package) -> bool:
        """If not, only their symbols show that they are its extensions."""
        return True

    def are_one_build(self, distributions: Sequence[Distribution]) -> bool:
        """Whether these have equal files under different names, and so do not conflict."""
        return False
