"""Why a package cannot be imported, or cannot use the GPU, other than a CUDA library."""

from enum import Enum
from typing import NamedTuple

from cudaenv.packages.package import Importance, Package


class FaultKind(Enum):
    """In the order of a root cause: a package is reported for the first that it has."""

    OTHER_PYTHON = "other Python"  # names: the Python that it was built for
    NO_FRAMEWORK = "no framework"  # names: the framework's id
    NO_BINARY = "no binary"  # names: the CUDA that it looks for
    CPU_FRAMEWORK = "CPU framework"
    OTHER_FRAMEWORK = "other framework"  # names: symbols or libraries
    OTHER_CUDA = "other CUDA"  # names: symbols or libraries; none if its own check refuses
    NO_LIBRARY = "no library"
    NO_VERSION = "no symbol version"
    NO_DRIVER_SYMBOL = "no driver symbol"
    NO_SYMBOL = "no symbol"
    NO_GPU_CODE = "no GPU code"


_OF_LIBRARY = (
    FaultKind.NO_LIBRARY,
    FaultKind.NO_VERSION,
    FaultKind.NO_DRIVER_SYMBOL,
    FaultKind.NO_SYMBOL,
)


class ImportFault(NamedTuple):
    kind: FaultKind
    package: Package
    path: str  # of the file that has the need
    names: tuple[str, ...] = ()
    importance: Importance = Importance.REQUIRED
    framework: Package | None = None
    provider: str = ""  # the file that should have the names
    provider_owner: str = ""  # the package that installed it, with its version
    skipped_copy: str = ""  # the environment's own copy of a provider that comes from outside
    is_skipped_copy_enough: bool = False
    dependency: str = ""  # the required package that `path` belongs to, if it is not its own

    @property
    def is_of_plug_in(self) -> bool:
        return self.importance is Importance.EXTRA

    @property
    def is_of_library(self) -> bool:
        """Whether another library is the cure, and not another build of the package."""
        return self.kind in _OF_LIBRARY

    @property
    def is_wrong_build(self) -> bool:
        return not self.is_of_library and self.kind is not FaultKind.NO_GPU_CODE


class UnmetRequirement(NamedTuple):
    """A package needs another version of one that is installed."""

    package: str
    version: str
    dependency: str
    bounds: str  # as pip writes a range
    found: str
    stops_import: bool = False
    symptom: str = ""  # a part of the error message, for a limit that metadata does not state
    extra: str = ""  # under which the package states it
    instead: str = ""  # the package's own releases that belong to the installed dependency

    @property
    def requirement(self) -> str:
        return f"{self.dependency}{self.bounds}"
