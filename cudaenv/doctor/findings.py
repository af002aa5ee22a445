"""What a check reports."""

from collections.abc import Iterable
from enum import Enum
from functools import partial
from typing import NamedTuple

from cudaenv.doctor.fixes.steps import Fix, FixStep
from cudaenv.environments.base import Environment
from cudaenv.listing import first_of

_MOST_LINES = 12


class Severity(str, Enum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


class FindingId(str, Enum):
    """Users' scripts match these, so none ever changes. docs/reference/doctor.md has each."""

    LIBRARY_MISSING = "library-missing"
    LIBRARY_OUT_OF_REACH = "library-out-of-reach"
    OPTIONAL_LIBRARY_MISSING = "optional-library-missing"
    LIBRARY_UNUSABLE = "library-unusable"
    LIBRARY_MISLABELLED = "library-mislabelled"
    LIBRARY_SHADOWED = "library-shadowed"
    LIBRARY_MIXED = "library-mixed"
    LIBRARY_TOO_OLD = "library-too-old"
    LIBRARY_TOO_NEW = "library-too-new"
    SYMBOL_MISSING = "symbol-missing"
    RUNTIME_MIXED = "runtime-mixed"
    MPI_MISMATCH = "mpi-mismatch"
    NEEDS_CONFLICT = "needs-conflict"
    HEADER_MISMATCH = "header-mismatch"
    PACKAGE_CPU_ONLY = "package-cpu-only"
    PACKAGE_CONFLICT = "package-conflict"
    PACKAGE_SHADOWED = "package-shadowed"
    EXTENSION_MISMATCH = "extension-mismatch"
    EXTENSION_CUDA_MISMATCH = "extension-cuda-mismatch"
    EXTENSION_NO_BINARY = "extension-no-binary"
    EXTENSION_CPU_ONLY = "extension-cpu-only"
    DEPENDENCY_VERSION = "dependency-version"
    PACKAGE_MISSING = "package-missing"
    FILE_UNREADABLE = "file-unreadable"
    COMPONENT_MISSING = "component-missing"
    COMPONENT_CHANGED = "component-changed"
    VIEW_DAMAGED = "view-damaged"
    HOOK_DAMAGED = "hook-damaged"
    START_HOOK_STALE = "start-hook-stale"
    VENV_BROKEN = "venv-broken"
    BINDING_LOST = "binding-lost"
    ENVIRONMENT_MOVED = "environment-moved"
    LOCKFILE_DAMAGED = "lockfile-damaged"
    LOCKFILE_NEWER = "lockfile-newer"
    EXPORT_STALE = "export-stale"
    LOCK_DRIFT = "lock-drift"
    SYNC_UNFINISHED = "sync-unfinished"
    SHELL_STALE = "shell-stale"
    PATH_LEAK = "path-leak"
    BINDING_OVERRIDDEN = "binding-overridden"
    CONDA_LIB_ON_PATH = "conda-lib-on-path"
    VARIABLE_WRONG = "variable-wrong"
    NOT_ACTIVATED = "not-activated"
    ACTIVATION_FAILED = "activation-failed"
    COMPILER_MISSING = "compiler-missing"
    COMPILER_MISMATCH = "compiler-mismatch"
    GCC_TOO_NEW = "gcc-too-new"
    GLIBC_TOO_NEW = "glibc-too-new"
    GCC_TOO_OLD = "gcc-too-old"
    LIBSTDCXX_TOO_OLD = "libstdcxx-too-old"
    HEADER_MISSING = "header-missing"
    LINK_NAME_MISSING = "link-name-missing"
    TARGETS_MISSING = "targets-missing"
    TARGET_UNSUPPORTED = "target-unsupported"
    XLA_TOOLS = "xla-tools"
    NO_DRIVER = "no-driver"
    DRIVER_NOUVEAU = "driver-nouveau"
    DRIVER_BLACKLISTED = "driver-blacklisted"
    DRIVER_NOT_BUILT = "driver-not-built"
    DRIVER_NOT_LOADED = "driver-not-loaded"
    DRIVER_SECURE_BOOT = "driver-secure-boot"
    DRIVER_MISMATCH = "driver-mismatch"
    DRIVER_LIBRARY_MISSING = "driver-library-missing"
    DRIVER_LIBRARY_WRONG = "driver-library-wrong"
    DRIVER_HUNG = "driver-hung"
    DRIVER_FAILED = "driver-failed"
    DEVICE_MISSING = "device-missing"
    DEVICE_CLOSED = "device-closed"
    DRIVER_TOO_OLD = "driver-too-old"
    DRIVER_TOO_NEW = "driver-too-new"
    DRIVER_MINOR_COMPATIBLE = "driver-minor-compatible"
    GPU_NO_CODE = "gpu-no-code"
    GPU_PTX_TOO_NEW = "gpu-ptx-too-new"
    GPU_FROM_PTX = "gpu-from-ptx"
    GPU_TOO_NEW = "gpu-too-new"
    GPU_TOO_OLD = "gpu-too-old"
    GPU_CODE_UNKNOWN = "gpu-code-unknown"
    GPU_OUT_OF_MEMORY = "gpu-out-of-memory"
    PROGRAM_ERROR = "program-error"
    INSTALL_FAILED = "install-failed"
    JOB_KILLED = "job-killed"
    JOB_HUNG = "job-hung"
    OUT_OF_SPACE = "out-of-space"
    NO_NETWORK = "no-network"
    UNKNOWN_ERROR = "unknown-error"
    HARMLESS_MESSAGE = "harmless-message"
    IMPORT_PASSED = "import-passed"
    IMPORT_FAILED = "import-failed"
    LIVE_PASSED = "live-passed"
    LIVE_FAILED = "live-failed"
    LIVE_DIFFERS = "live-differs"
    NOT_EXAMINED = "not-examined"
    CHECK_CRASHED = "check-crashed"
    NODE_DIFFERS = "node-differs"
    NODE_DOWN = "node-down"
    NODE_SLOW = "node-slow"
    NODE_NO_CUDAENV = "node-no-cudaenv"
    NODE_NO_ENVIRONMENT = "node-no-environment"

    def __str__(self) -> str:
        return self.value


class Finding(NamedTuple):
    id: FindingId
    severity: Severity
    message: str
    evidence: tuple[str, ...] = ()
    steps: tuple[FixStep, ...] = ()
    environment: Environment | None = None  # that the steps act on; checks leave it out
    packages: frozenset[str] = frozenset()  # it would not be a fault if these were other builds
    replaces: frozenset[str] = frozenset()  # the packages that its fix installs other builds of
    changes_cuda: bool = False  # its fix may change the CUDA that the environment needs
    absorbed: tuple[FindingId, ...] = ()  # of the findings that it stands for
    is_dormant: bool = False  # it would stop a build, and nothing here builds

    @property
    def fix(self) -> str:
        """The steps as text, for printing only."""
        from cudaenv.doctor import fix_text  # slow to load, and most commands print no fix

        return fix_text.render(self.steps, self.environment)


def finding(
    severity: Severity,
    id_: FindingId,
    message: str,
    evidence: Iterable[str] = (),
    fix: Fix = (),
    packages: Iterable[str] = (),
) -> Finding:
    """Leaves out empty and repeated lines of evidence, and shortens a long list of them."""
    lines = first_of(dict.fromkeys(filter(None, evidence)), _MOST_LINES)
    return Finding(id_, severity, message, tuple(lines), tuple(fix), packages=frozenset(packages))


error = partial(finding, Severity.ERROR)
warning = partial(finding, Severity.WARNING)
info = partial(finding, Severity.INFO)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda item: list(Severity).index(item.severity))
