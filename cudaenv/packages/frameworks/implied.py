"""What a framework is told of a project's lines, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from cudaenv.catalog.frameworks import Build
from cudaenv.packages.source_values import cuda_in
from cudaenv.versions import Version


class UnknownReleaseError(Exception):
    """The reason why the lines do not tell the release."""


class BuildIndex(NamedTuple):
    """An index that a project names, and that has a framework's builds for one CUDA."""

    url: str
    cuda: Version
    releases: frozenset[Version]  # empty if the catalog does not know them, as for nightly builds
    is_only_source: bool  # the package cannot come from the default index

    def has(self, release: Version) -> bool:
        return not self.releases or release in self.releases


class RequiredPackage(Protocol):
    """What all of a project's lines for one package say together."""

    @property
    def name(self) -> str: ...

    @property
    def texts(self) -> list[str]:
        """The lines as they are written."""

    @property
    def bounds(self) -> list[str]:
        """Such as `==1.4.0` or `>2,<3`."""

    @property
    def build(self) -> str:
        """A wheel's local version, such as `cu118`."""

    @property
    def extras(self) -> list[str]: ...

    @property
    def pin(self) -> Version | None:
        """The version, or the start of it, where that is all that the lines say."""

    @property
    def index(self) -> BuildIndex | None: ...

    def newest_allowed(self, releases: Sequence[Version]) -> Version | None:
        """`releases` come newest first. None if the lines have no upper bound."""


class PipIndexes(NamedTuple):
    """What the addresses of a project's package indexes say about the builds in them."""

    cuda: Version | None = None
    has_cpu_index: bool = False


class Implied(NamedTuple):
    """The libraries that a package will need. A version is None if only its files can tell."""

    cuda: Version | None = None
    cudnn: Version | None = None
    brings_cuda: bool = False  # they are installed with it
    has_private_libraries: bool = False  # in its own files, under names that no other package uses
    index_url: str = ""  # the project's index that has this build; empty for the default one


def implied_by_builds(builds: Sequence[Build], brings_cuda: bool) -> Implied:
    """The CUDA of the first build, and the major version of its cuDNN."""
    if not builds:
        return Implied(brings_cuda=brings_cuda)
    cudnn = builds[0].cudnn
    return Implied(builds[0].cuda, cudnn and cudnn.first(1), brings_cuda)


def cuda_in_name(required: RequiredPackage) -> Version:
    """For a framework that has a distribution for each CUDA, such as NAME-cu118."""
    version = cuda_in(required.name) or cuda_in(required.build)
    if version is None:
        raise UnknownReleaseError("cudaenv does not understand the CUDA version in its name")
    return version


def version_bounds(version: Version) -> str:
    """A version with two parts stands for its whole series."""
    return f"=={version}" if len(version.parts) > 2 else f"=={version}.*"
