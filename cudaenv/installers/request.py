"""What the installers are asked for. Repairs and options change this value, and nothing else."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from cudaenv.environments.indexes import Index
from cudaenv.installers.gpu_request import GpuRequest, Move
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import MovedEntry, PipEntry, Resolution
from cudaenv.projects.requirement import Requirement, added
from cudaenv.projects.syntax import addresses
from cudaenv.versions import Version

OLDEST_PYTHON_FOR_UV = Version((3, 6))
BUILD_TOOLS = ("setuptools", "wheel")
NEAREST = "it is the nearest release that works with the framework"  # the reason of a limit


class FromConda(NamedTuple):
    """A Python package that conda installs."""

    package: str  # conda's name
    version: str


@dataclass(frozen=True)
class Build:
    """A package that is installed by itself, after the others."""

    requirement: Requirement
    name: str  # a guess, where its files do not state one
    folder: Path | None = None  # None for one that is downloaded
    in_environment: bool = False  # and not in isolation
    compiles_cuda: bool = False
    is_listed: bool = True  # False for the project's own package, which has no line
    is_optional: bool = False
    tools: tuple[str, ...] = ()  # what its build requires
    files: str = ""  # a digest of those in its folder that say how it is built
    options: str = ""  # pip's, from its line

    @property
    def is_checkout(self) -> bool:
        """Whether pip fetches it into a folder in which users work."""
        return self.requirement.is_editable and self.folder is None

    @property
    def is_lockable(self) -> bool:
        """A folder is built again from its line, and so is a repository that is not git's."""
        address = self.requirement.address
        return self.folder is None and not address.startswith(("hg+", "svn+", "bzr+"))

    @property
    def is_solved_with_the_rest(self) -> bool:
        """If not, what it requires is known only once it is built."""
        return self.is_lockable and not self.in_environment and self.requirement.with_dependencies


@dataclass(frozen=True)
class PackageRequest:
    requirements: tuple[Requirement, ...] = ()  # conda's and pip's, but for those of `builds`
    builds: tuple[Build, ...] = ()
    constraints: tuple[Requirement, ...] = ()
    overrides: tuple[Requirement, ...] = ()  # they replace what other packages ask for
    limits: tuple[Requirement, ...] = ()  # cudaenv's own, which are given up if they do not fit
    other_lines: tuple[str, ...] = ()  # pip's options, and lines that only an installer can read
    hashes: Mapping[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)  # of a lock
    commits: Mapping[str, str] = field(default_factory=dict)  # those to keep, by `places.label`

    channels: tuple[str, ...] = ()
    uses_own_channels: bool = False  # the user's, after the project's
    conda_cuda: str | None = None  # what conda is told that the driver supports
    wants_gpu_builds: bool = False
    indexes: tuple[Index, ...] = ()  # the project's
    build_indexes: tuple[Index, ...] = ()  # cudaenv has tied each to one package, for uv
    skipped_indexes: frozenset[str] = frozenset()

    python: Version | None = None
    pythons: tuple[Version, ...] = ()  # those that the project allows
    may_change_python: bool = False
    is_python_preferred: bool = False  # by the project, so it changes only where it must
    day: date | None = None  # no later upload is taken
    is_day_given: bool = False
    any_day: frozenset[str] = frozenset()  # the packages for which the day does not hold
    upgraded: frozenset[str] = frozenset()  # those of them that --upgrade has set free
    undated: frozenset[str] = frozenset()  # their index gives no upload times
    has_upload_times: bool = True  # False where the main index gives none
    kept: Resolution | None = None  # its versions stay where they still fit

    gpu: GpuRequest = field(default_factory=GpuRequest)
    moves: tuple[Move, ...] = ()  # of frameworks
    moved: tuple[MovedEntry, ...] = ()  # all that they have changed
    unmoved: "PackageRequest | None" = None  # to choose again from
    later: Mapping[str, date] = field(default_factory=dict)  # these have a day of their own
    python_day: date | None = None  # packages that no line names may be as new, to have wheels

    inferred: Mapping[str, bool] = field(default_factory=dict)  # by name: whether it is needed
    for_imports: tuple[Requirement, ...] = ()  # the requirements and limits that repair an import
    left_out: frozenset[str] = frozenset()  # other packages ask for these, and they do harm

    of_conda: Mapping[str, FromConda] = field(default_factory=dict)  # see `conda_python`
    replacing_conda: frozenset[str] = frozenset()  # pip installs these over conda's
    # By name and version, what a release requires whose own metadata uv cannot parse:
    corrected: Mapping[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)
    why_not_uv: str = ""
    installs_with_pip: bool = False  # although uv has chosen the packages
    settled: frozenset[str] = frozenset()  # the objections and limits that were dealt with

    @property
    def conda(self) -> list[Requirement]:
        return [requirement for requirement in self.requirements if requirement.by_conda]

    @property
    def pip(self) -> list[Requirement]:
        return [requirement for requirement in self.requirements if not requirement.by_conda]

    @property
    def all_pip(self) -> list[Requirement]:
        return [*self.pip, *(build.requirement for build in self.builds)]

    @property
    def pip_limits(self) -> list[Requirement]:
        """The project's constraints and cudaenv's own."""
        return [limit for limit in (*self.constraints, *self.limits) if not limit.by_conda]

    @property
    def uses_pip(self) -> bool:
        return bool(self.all_pip or self.other_lines)

    @property
    def framework_day(self) -> date | None:
        days = (self.day, self.python_day, *(move.day for move in self.moves))
        return self.day and max(filter(None, days))

    @property
    def day_of_unnamed(self) -> date | None:
        return self.day and max(self.day, self.python_day or self.day)

    def stated(self, name: str) -> list[Requirement]:
        """pip's requirements for one package."""
        return [requirement for requirement in self.all_pip if requirement.name == name]

    def stated_hashes(self, name: str) -> list[str]:
        named = (*self.stated(name), *(c for c in self.constraints if c.name == name))
        return [digest for requirement in named for digest in requirement.hashes]

    def line_of(self, entry: PipEntry) -> Requirement | None:
        """For an entry with an address. Only the line has the login and the variables."""
        with_address = [r for r in (*self.all_pip, *self.overrides) if r.address]
        place = addresses.at_revision(entry.address, "")
        labelled = [(places.label(r.address), r) for r in with_address]
        same = itertools.chain(
            (r for label, r in labelled if label == entry.address),
            (r for label, r in labelled if addresses.at_revision(label, "") == place),
        )
        return next((r for r in with_address if r.name == entry.name), next(same, None))

    def at_kept_commit(self, requirement: Requirement) -> Requirement:
        commit = requirement.address and self.commits.get(places.label(requirement.address))
        address = (
            addresses.at_revision(requirement.address, commit) if commit else requirement.address
        )
        return replace(requirement, address=address)

    def requiring(self, *more: Requirement) -> "PackageRequest":
        return replace(self, requirements=(*self.requirements, *more))

    def limited(self, more: Iterable[Requirement]) -> "PackageRequest":
        """Without those that were given up."""
        new = [limit for limit in more if key_of(limit) not in self.settled]
        return replace(self, limits=tuple(dict.fromkeys([*self.limits, *new])))

    def without_limits(self, gone: Iterable[Requirement]) -> "PackageRequest":
        keys = set(map(key_of, gone))
        left = tuple(limit for limit in self.limits if key_of(limit) not in keys)
        return replace(self, limits=left, settled=self.settled | keys)

    def without(self, name: str) -> "PackageRequest":
        """No requirement asks for this package any more."""
        left = tuple(r for r in self.requirements if r.name != name)
        builds = tuple(build for build in self.builds if build.name != name)
        return replace(self, requirements=left, builds=builds)

    def without_kept(self, *names: str) -> "PackageRequest":
        if self.kept is None:
            return self
        conda = tuple(entry for entry in self.kept.conda if entry.name not in names)
        pip = tuple(entry for entry in self.kept.pip if entry.name not in names)
        return replace(self, kept=replace(self.kept, conda=conda, pip=pip))


def missing_for_pip(lines: Iterable[Requirement]) -> list[Requirement]:
    """Python and pip, unless these lines ask conda for them."""
    missing = {"python", "pip"} - {line.name for line in lines if line.by_conda}
    return [added(name, "", "pip's lines need it", by_conda=True) for name in sorted(missing)]


def key_of(limit: Requirement) -> str:
    return f"{'conda' if limit.by_conda else 'pip'} {limit.text}"
