"""A request for a component that is not on this machine yet."""

from __future__ import annotations

from shlex import quote
from typing import NamedTuple

from cudaenv.components import mistyped
from cudaenv.model import Completeness, Kind, MpiImplementation, Origin, Pinned
from cudaenv.versions import Version


class InstallRequest(NamedTuple):
    kind: Kind
    version: Version | None
    cuda: Version | None = None  # what a cuDNN or NCCL must be built for
    minimal: bool = False
    implementation: MpiImplementation | None = None
    at_least: Version | None = None
    needs_compiler: bool = False
    locked: Origin = Origin()  # from a lock: exactly these packages or files
    libraries: tuple[str, ...] = ()  # to add to a minimal toolkit, such as curand
    newest_glibc: Version | None = None  # of the headers that a gcc brings
    source_name: str = ""  # from --from: only this source

    @property
    def label(self) -> str:
        name = f"{self.implementation or self.kind.label} {self.version or ''}".strip()
        return f"{name} for CUDA {self.cuda.series}" if self.cuda else name

    @property
    def must_have_nvcc(self) -> bool:
        """A minimal toolkit is nvcc and the runtime, unless --from or a lock says what to take."""
        is_source_free = not self.source_name and self.locked == Origin()
        return self.needs_compiler or (self.kind is Kind.CUDA and self.minimal and is_source_free)

    @property
    def option_value(self) -> str:
        """What to type after the kind's option. Empty if any version will do."""
        name = self.implementation.option if self.implementation else ""
        return "-".join(filter(None, [name, str(self.version or "")]))

    @property
    def correction(self) -> str:
        """What to ask of a user who named a version that was never released. Else empty."""
        meant = mistyped.likely_meant(self.kind, self.version)
        return f"Did you mean {self.kind.label} {' or '.join(map(str, meant))}?" if meant else ""

    @property
    def by_hand(self) -> str:
        """How users can get it themselves."""
        if archives := self.locked.archives:
            command = f"cudaenv add {' '.join(map(quote, archives))}"
            advice = f"Get {' and '.join(archives)} from NVIDIA, then run: {command}"
            return "\n".join([advice, *self.locked_checksums])
        if self.correction:
            return f"No {self.kind.label} {self.version} is known. {self.correction}"
        return f"If you have {self.label} as a file or a folder, run: cudaenv add PATH"

    @property
    def locked_checksums(self) -> list[str]:
        return [
            f"The SHA-256 of {name} is {hash_}." for name, hash_ in self.locked.archives.items()
        ]

    def as_locked(self, pin: Pinned) -> InstallRequest:
        has_compiler = self.kind is Kind.CUDA and pin.completeness is not Completeness.RUNTIME_ONLY
        return self._replace(
            locked=pin.source, implementation=pin.implementation, needs_compiler=has_compiler
        )
