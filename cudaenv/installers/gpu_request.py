"""The part of a request that says where the packages must run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from cudaenv.catalog.framework_wheels import FrameworkWheel, Source
from cudaenv.packages.fitting_builds import FrameworkBuild, Platform
from cudaenv.projects.requirement import Requirement
from cudaenv.versions import Version


@dataclass(frozen=True)
class GpuRequest:
    cards: Mapping[Version, str] = field(default_factory=dict)  # a name for each capability
    driver: Version | None = None
    glibc: Version | None = None
    is_named: bool = False  # so a CPU build is a fault, even one that a line asks for
    is_for_cpu: bool = False  # --gpu none
    may_port: bool = False
    unjudged: frozenset[str] = frozenset()  # the frameworks that the project runs on no GPU
    # Whole sources, and single builds by their requirement:
    unavailable: frozenset[Source | str] = frozenset()
    # The project's lines that are no packages:
    python_lines: tuple[Requirement, ...] = ()
    cuda_lines: tuple[Requirement, ...] = ()
    fixed_python: Version | None = None  # by --python

    @property
    def platform(self) -> Platform:
        return Platform(tuple(self.cards), self.driver, self.fixed_python, self.glibc)

    def has(self, wheel: FrameworkWheel) -> bool:
        return self.unavailable.isdisjoint((wheel.source, wheel.requirement))


class Move(NamedTuple):
    """Of a framework, from the build that the project would get to one that runs."""

    was: FrameworkBuild
    wheel: FrameworkWheel
    python: Version
    cause: str  # a sentence; empty if the build stays, and only other pins are set aside
    day: date | None  # up to which the packages that go with it are taken

    @property
    def changes_series(self) -> bool:
        return self.was.release is None or self.was.release.series != self.wheel.release.series
