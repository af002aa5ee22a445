"""The facts that checks are given. They are frozen, and nothing here does I/O."""

import os
from collections.abc import Mapping, Sequence, Set
from enum import Enum
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from cudaenv.errors import FormatError
from cudaenv.loader import ld_so
from cudaenv.loader.fatbin import Target
from cudaenv.loader.ld_so import Mismatch, Place
from cudaenv.machine.host import Host
from cudaenv.model import Binding, Component, EnvPlan, Kind, Need, Problem, Request
from cudaenv.packages.faults import ImportFault, UnmetRequirement
from cudaenv.packages.package import Package
from cudaenv.packages.site import Distribution
from cudaenv.packages.triton import Triton
from cudaenv.packages.use import Use
from cudaenv.store.request import InstallRequest
from cudaenv.toolchain.judgement import Toolchain
from cudaenv.versions import Version

_EMPTY: Mapping[Any, Any] = MappingProxyType({})
_NO_OPTIONS = Request()
# The variables whose assignments in start-up files are read and edited entry by entry.
STARTUP_LISTS = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD")


class SyncedProject(NamedTuple):
    """The project whose lines decide an environment's packages."""

    folder: Path
    file: str
    lines: Mapping[str, str]  # where each package is asked for, such as requirements.txt:3
    has_uv_lock: bool = False
    set_aside: Sequence[str] = ()  # the packages whose pins a port has given up


class EnvironmentFacts(NamedTuple):
    name: str  # as typed in a command
    prefix: Path
    state_folder: Path
    is_active: bool = False
    runs_hooks: bool = True  # False: its activation does not give a shell the binding
    unfinished_sync: Sequence[str] = ()  # the words of the command that finishes it
    synced: SyncedProject | None = None


class BindingState(NamedTuple):
    """An environment's binding, and how the disk differs from what `bind` wrote."""

    binding: Binding | None = None
    request: Request = _NO_OPTIONS  # the options that would make this binding again
    view: str = ""
    damage: FormatError | None = None
    components: Mapping[Kind, Component] = _EMPTY  # as they are now
    gone: Mapping[Kind, str] = _EMPTY
    changed: Mapping[Kind, str] = _EMPTY
    copied_from: Path | None = None
    view_faults: Sequence[str] = ()
    script_faults: Sequence[str] = ()
    foreign_hooks: Sequence[str] = ()  # `bind` will not replace these
    added_to_view: Sequence[Path] = ()  # nor these
    stale_exports: Sequence[str] = ()

    @property
    def plan(self) -> EnvPlan:
        return self.binding.plan if self.binding else ()

    @property
    def is_broken(self) -> bool:
        faults = (self.gone, self.changed, self.copied_from, self.view_faults, self.script_faults)
        return any(faults) and self.binding is not None

    def is_in_view(self, path: str) -> bool:
        return bool(self.view) and path.startswith(f"{self.view}/")

    def variable_entry(self, place: Place) -> tuple[str, str] | None:
        """The variable and the entry that led the loader here, unless the binding set them."""
        if place.rule == ld_so.PRELOAD:
            return "LD_PRELOAD", place.path
        if place.rule == ld_so.LIBRARY_PATH and not self.is_in_view(place.path):
            return "LD_LIBRARY_PATH", os.path.dirname(place.path)
        return None


class Kernel(NamedTuple):
    """A Jupyter kernel that starts the environment's Python."""

    path: Path
    view: str  # empty if it starts without the binding


class BrokenVenv(NamedTuple):
    python: str  # the file that is gone
    version: Version | None
    uv: str  # what to type to run uv


class Starters(NamedTuple):
    """What bears on a Python that nothing activated."""

    has_python: bool = True
    ide_settings: Sequence[Path] = ()  # the files in which an IDE names this Python
    hook_left_in: Path | None = None  # the site-packages of an earlier Python
    lost: Binding | None = None  # what a venv had before it was made again
    broken: BrokenVenv | None = None
    shared_packages_of: Path | None = None  # the base Python, if a venv sees its packages


class ProjectDrift(NamedTuple):
    folder: Path
    differences: Sequence[str]  # between its lock and the binding
    locked: Request | None  # binds what the lock has; None if that is nothing


class ListEntry(NamedTuple):
    """One part of a value: where it stands in the file, and what it expands to."""

    start: int
    end: int
    value: str


class Assignment(NamedTuple):
    """A statement in a shell's start-up file that sets a variable."""

    path: str
    text: str  # of the whole file
    variable: str
    start: int  # of the variable's name
    end: int
    line: int
    entries: tuple[ListEntry, ...]
    is_only: bool  # no other statement of the file sets this variable
    is_editable: bool  # by this user

    @property
    def value(self) -> str:
        return ":".join(entry.value for entry in self.entries if entry.value)


class SetBy(Enum):
    ACTIVATION_SCRIPT = "activation script"
    CONDA_CONFIG = "conda config"
    STARTUP_FILE = "start-up file"


class Setting(NamedTuple):
    """A place that gives a variable a value."""

    variable: str
    value: str
    set_by: SetBy
    path: str  # of the file or, for conda's config, of the environment
    old: str = ""
    assignment: Assignment | None = None  # in a start-up file

    @property
    def source(self) -> str:
        return "conda env config vars" if self.set_by is SetBy.CONDA_CONFIG else self.path

    @property
    def place(self) -> str:
        return f"{self.path}:{self.assignment.line}" if self.assignment else self.source


class Activation(NamedTuple):
    """The variables of this shell, those that activating would leave, and what set each."""

    shell: Mapping[str, str] = _EMPTY
    variables: Mapping[str, str] = _EMPTY
    settings: Sequence[Setting] = ()
    skipped_scripts: Sequence[str] = ()
    failure: str = ""

    def setting_of(self, variable: str, entry: str) -> Setting | None:
        """What put this entry, or this whole value, into a variable."""
        for setting in self.settings:
            was_there = bool(entry) and entry in setting.old
            if setting.variable == variable and entry in setting.value and not was_there:
                return setting
        return None


class PathFault(Enum):
    MISSING = "does not exist"
    IS_FILE = "is a file, not a folder"
    INSIDE_TOOLKIT = "is a folder inside a toolkit, not the toolkit's top folder"
    NO_LIBRARY = "is not a library that can be found"


class BadPath(NamedTuple):
    variable: str
    entry: str
    fault: PathFault
    meant: str = ""  # the path that was evidently meant, if that exists
    libraries: frozenset[str] = frozenset()  # the names in it, if the loader would search it


class SearchPaths(NamedTuple):
    """What is on disk at the paths that variables name."""

    bad: Sequence[BadPath] = ()
    conda_libs: Sequence[str] = ()  # entries of LD_LIBRARY_PATH that are a conda prefix's lib
    shell_cuda_folders: Sequence[str] = ()  # those in this shell that have CUDA libraries


class OutsidePackage(NamedTuple):
    """A framework that Python would import from outside the environment."""

    path: Path
    variable: str | None  # None: from the user's own site-packages


class GpuCode(NamedTuple):
    package: Package
    path: Path
    targets: frozenset[Target] | None  # None: in an unknown format


class PackageFacts(NamedTuple):
    gpu_packages: Sequence[Package] = ()
    distributions: Sequence[Distribution] = ()
    built_with: Version | None = None  # the CUDA of the first package that states one
    outside: Sequence[OutsidePackage] = ()
    framework_parts: frozenset[str] = frozenset()  # such as jax, jaxlib and the plug-in
    on_way: frozenset[str] = frozenset()  # to the GPU: GPU packages, and a framework's users
    asked_for: frozenset[str] = frozenset()  # by the user

    @property
    def relevant(self) -> frozenset[str]:
        return self.on_way | self.asked_for

    def pins_beside(self, moving: Set[str]) -> tuple[str, ...]:
        """They keep the frameworks as they are, where a change of these could pull one along.

        The parts of a framework that itself changes are left to the installer.
        """
        if moving.isdisjoint(self.on_way) or not moving.isdisjoint(self.framework_parts):
            return ()
        versions = {each.name: each.version for each in self.distributions}
        return tuple(f"{name}=={versions[name]}" for name in sorted(self.framework_parts))


class Installers(NamedTuple):
    """Who installed what. Packages go by their pip names."""

    python: Version | None = None
    is_conda: bool = True
    conda_packages: frozenset[str] = frozenset()
    conda_names: Mapping[str, str] = _EMPTY  # of the Python packages that conda owns
    conda_pins: Mapping[str, str] = _EMPTY  # name=version=build, for each of those
    sources: Mapping[str, tuple[str, ...]] = _EMPTY  # pip's arguments, for a folder or repository
    wheel_files: Mapping[str, Distribution] = _EMPTY  # the libraries that NVIDIA's wheels list
    deleted: frozenset[str] = frozenset()  # those of them that are gone
    wheel_floors: Mapping[str, Version] = _EMPTY  # what the GPU packages ask of NVIDIA's wheels
    pulled_in: frozenset[str] = frozenset()  # CPU builds that another package requires
    # By framework: the URL in place of its own index's server, or None if that cannot be reached.
    mirrors: Mapping[str, str | None] = _EMPTY


class ImportFacts(NamedTuple):
    """What stands in the way of each import, other than a CUDA library."""

    faults: Sequence[ImportFault] = ()
    unmet: Sequence[UnmetRequirement] = ()
    triton: Triton | None = None

    @property
    def wrong_builds(self) -> set[str]:
        return {fault.package.name for fault in self.faults if fault.is_wrong_build}

    def unmet_between(self, package: str, dependency: str) -> UnmetRequirement | None:
        pairs = (u for u in self.unmet if (u.package, u.dependency) == (package, dependency))
        return next(pairs, None)


class HeaderMismatch(NamedTuple):
    header: Path
    header_version: Version
    component: Component


class LibraryFacts(NamedTuple):
    """What the loader will do when each package is imported."""

    uses: Sequence[Use] = ()
    mismatches: Sequence[tuple[Package, Mismatch]] = ()
    real_paths: Mapping[str, str] = _EMPTY
    own_prefix: Path | None = None
    out_of_reach: Mapping[str, str] = _EMPTY  # a copy of each library that was not found
    denied: frozenset[str] = frozenset()  # files that this user may not read
    header_mismatches: Sequence[HeaderMismatch] = ()

    def real_path(self, path: str) -> str:
        return self.real_paths.get(path, os.path.normpath(path))

    def other_copies(self, path: str) -> list[str]:
        """The files that the loader would have found next."""
        return [place.path for use in self.uses if use.path == path for place in use.other_copies]

    def is_own(self, path: str) -> bool:
        """Whether the file is part of the environment."""
        return bool(self.own_prefix) and self.real_path(path).startswith(f"{self.own_prefix}/")


class DriverLibrary(NamedTuple):
    """The libcuda.so.1 that a program would open, or else the last that it would reject."""

    place: Place | None = None
    version: Version | None = None
    is_stub: bool = False
    is_compat: bool = False
    rejected: tuple[str, str] | None = None  # a path, and the reason
    stub_folder: str = ""  # an entry of LD_LIBRARY_PATH whose libcuda.so is the stub


class Tool(NamedTuple):
    path: str
    variable: str  # the one that led to it
    owner: Component | None


class Compilers(NamedTuple):
    nvcc: Tool | None = None
    ptxas: Tool | None = None
    mpirun: Tool | None = None
    mpi_library: str = ""  # the real file of the libmpi that mpirun belongs to
    toolchain: Toolchain | None = None  # None without an nvcc of a known version
    unlinkable: Sequence[tuple[str, str]] = ()  # a package, and a library that it cannot link
    has_libdevice: bool = False
    has_xla_ptxas: bool = False


class Runtime(NamedTuple):
    """A CUDA that will be started."""

    series: Version
    user: str  # for display
    is_binding: bool = False  # it is bound, and no package uses it
    packages: tuple[Package, ...] = ()


class Suggestion(NamedTuple):
    """What the resolver would bind. With no request, it has nothing to offer."""

    request: Request | None = None
    needs_install: bool = False
    manual_downloads: Sequence[InstallRequest] = ()
    refusal: str = ""  # the resolver's error
    conflict: tuple[Need, Need] | None = None


class Suggestions(NamedTuple):
    for_libraries: Suggestion = Suggestion()  # chooses again for the kinds that fail
    for_binding: Suggestion = Suggestion()  # makes a broken binding again


class Crash(NamedTuple):
    subject: str
    error: Exception


class Facts(NamedTuple):
    """Every fact of one examination. A check's parameters are named after these fields."""

    host: Host
    environment: EnvironmentFacts | None = None
    state: BindingState = BindingState()
    kernels: Sequence[Kernel] = ()
    starters: Starters = Starters()
    project: ProjectDrift | None = None
    activation: Activation = Activation()
    search_paths: SearchPaths = SearchPaths()
    packages: PackageFacts = PackageFacts()
    installers: Installers = Installers()
    libraries: LibraryFacts = LibraryFacts()
    imports: ImportFacts = ImportFacts()
    gpu_code: Sequence[GpuCode] = ()
    libcuda: DriverLibrary = DriverLibrary()
    compilers: Compilers = Compilers()
    runtimes: Sequence[Runtime] = ()
    suggestions: Suggestions = Suggestions()
    read_only_folders: frozenset[str] = frozenset()  # of those with a file that a fix may rename
    unreadable: Sequence[Problem] = ()
    crashes: Sequence[Crash] = ()
