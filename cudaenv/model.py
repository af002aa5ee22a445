"""The values that every layer shares. Nothing here does I/O."""

from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from cudaenv.versions import Version


class _Text(str, Enum):
    """An enum whose values are stored in files and shown in JSON, so they must not change."""

    def __str__(self) -> str:
        return str(self.value)


class Kind(_Text):
    """The name of each kind of component. What a kind does is in components/kinds/."""

    label: str  # as people write it

    CUDA = "CUDA"
    CUDNN = "cuDNN"
    NCCL = "NCCL"
    MPI = "MPI"
    GCC = "gcc"

    def __new__(cls, label: str) -> "Kind":
        member = str.__new__(cls, label.lower())
        member._value_, member.label = label.lower(), label
        return member


class MpiImplementation(_Text):
    OPEN_MPI = "Open MPI"
    MPICH = "MPICH"

    @property
    def option(self) -> str:
        """As it is typed after --mpi."""
        return self.value.lower().replace(" ", "")


class Completeness(_Text):
    """How much of a toolkit is there."""

    FULL = ""
    RUNTIME_ONLY = "runtime only"  # libraries, and no nvcc
    MINIMAL = "minimal"  # nvcc and the runtime, and no cuBLAS


class FoundBy(_Text):
    """How discovery came to a component's folder."""

    NAMED_PATH = "path"
    STORE = "store"
    SHARED_STORE = "shared store"
    ADDED = "added"
    SEARCH_PATH = "search path"
    CONFIG = "config"
    USR_LOCAL = "/usr/local"
    OPT = "/opt"
    SYSTEM = "system"
    HOME = "home"
    HPC_SDK = "HPC SDK"
    SPACK = "Spack"
    EASYBUILD = "EasyBuild"
    VARIABLE = "variable"
    PATH = "PATH"
    CONDA_ENVIRONMENT = "conda environment"
    THIS_ENVIRONMENT = "this environment"


class Origin(NamedTuple):
    """How to get a component again."""

    packages: tuple[str, ...] = ()  # conda's name=version=build
    archives: Mapping[str, str] = {}  # SHA-256 by file name


class Component(NamedTuple):
    """One versioned thing of one kind."""

    kind: Kind
    version: Version
    path: Path
    layout: str
    main_file: Path  # the library or program that the version was read for
    found_by: FoundBy = FoundBy.NAMED_PATH
    variable: str = ""  # its name, if a variable led to the component
    aliases: tuple[Path, ...] = ()
    # Such as a toolkit's release and nvcc numbers, or a cuDNN's build.
    other_versions: Mapping[str, Version] = {}
    implementation: MpiImplementation | None = None
    completeness: Completeness = Completeness.FULL
    built_for: Version | None = None  # a prefix of the CUDAs that it serves, if known
    source: Origin = Origin()

    @property
    def label(self) -> str:
        return f"{self.implementation or self.kind.label} {self.version}"

    def matches(self, prefix: Version) -> bool:
        return any(v.startswith(prefix) for v in (self.version, *self.other_versions.values()))


class Problem(NamedTuple):
    """Why something could not be read or used. The command goes on without it."""

    subject: Path | str  # a file, a folder, or words such as "the binding"
    message: str


class Request(NamedTuple):
    """What `bind` was asked. A kind that is not in `wanted` is inferred."""

    wanted: Mapping[Kind, str] = {}  # a version, a path or "none"
    build_only: bool = False
    prepend_bin: bool = False
    minimal: bool = False
    always: bool = False  # it also holds for a Python that nothing activated
    gpus: tuple[str, ...] = ()  # to build for, as typed. Empty: this machine's
    for_building: bool = False  # it must be able to compile, and also serves running

    @property
    def builds(self) -> bool:
        return self.build_only or self.for_building


class Change(NamedTuple):
    """Sets a variable or, with a separator, puts `value` at the front of its list."""

    name: str
    value: str
    separator: str = ""
    is_default: bool = False  # a value that the user has set wins

    @property
    def verb(self) -> str:
        """Also the name of its template in hooks/."""
        if self.separator:
            return "prepend"
        return "default" if self.is_default else "set"


EnvPlan = tuple[Change, ...]


class Pinned(NamedTuple):
    """A component as a lockfile records it."""

    version: Version
    path: Path
    fingerprint: str
    implementation: MpiImplementation | None = None
    completeness: Completeness = Completeness.FULL
    source: Origin = Origin()


class Binding(NamedTuple):
    """The content of an environment's lockfile."""

    environment: Path
    request: Request
    components: Mapping[Kind, Pinned]
    view: str
    plan: EnvPlan
    files: Mapping[str, str]  # the digest of each hook and launcher, by path in the environment

    @property
    def view_path(self) -> Path:
        """As the hooks name it: in a clone, that is still the original's."""
        return self.environment / "etc/cudaenv/views" / self.view

    @property
    def summary(self) -> str:
        labels = [f"{kind.label} {pin.version}" for kind, pin in self.components.items()]
        return " and ".join(filter(None, [", ".join(labels[:-1]), *labels[-1:]]))


class Need(NamedTuple):
    """A library that a package asks for."""

    soname: str
    package: str
    stated_by: Path
    required: bool = True
    built_with: Version | None = None  # the CUDA, cuDNN or NCCL that the package was built with
    same_minor: bool = False  # a later minor version than `built_with` does not work either
