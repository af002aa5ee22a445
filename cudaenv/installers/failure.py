"""Why a request cannot be had as it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, auto

from cudaenv.installers.request import FromConda
from cudaenv.packages.fitting_builds import FrameworkBuild
from cudaenv.projects.requirement import Requirement
from cudaenv.versions import Version


class Stage(Enum):
    CONDA = auto()
    UV = auto()
    PIP = auto()
    BUILD = auto()  # of one package by itself, after the others
    IMPORT = auto()  # of what the project's code uses, once all is installed


class Trouble(Enum):
    NO_SOLUTION = auto()
    NOT_BUILT = auto()
    OTHER = auto()
    # The rest are objections: the installer is content, and cudaenv sees a fault.
    BROKEN_LIMIT = auto()  # one that a package's metadata does not state
    NEWER_THAN_DATE = auto()
    CPU_BUILD = auto()
    DISAGREEMENT = auto()  # pip's lines rule out what conda has chosen
    CONDA_HAS_IT = auto()
    OWN_INDEX = auto()  # the package has builds in an index that the project names
    OTHER_HARDWARE = auto()
    OTHER_GPU = auto()  # the framework's build cannot run on the one that it is for
    OTHER_COMPANION = auto()  # it belongs to another build than the framework has moved to
    BEHIND_FRAMEWORK = auto()  # these were chosen before the framework moved
    UNDATED_FILES = auto()
    NO_DATES = auto()  # the installer cannot choose by date
    NEEDS_OWN_BUILD = auto()  # the installer cannot lock it beside the others
    UNLISTED = auto()  # it is used, and no line asks for it
    NEEDED_BY_BUILD = auto()
    NO_WHEEL = auto()
    SAME_MODULE = auto()  # another package has the module for which this one was added
    LACKS_PACKAGE = auto()
    OTHER_RELEASE = auto()  # would have what the import wants
    OTHER_PYTHON = auto()
    IN_THE_WAY = auto()  # an import does without this package, unless it is installed
    MADE_WORSE = auto()  # by the last repair


@dataclass(frozen=True)
class Failure:
    stage: Stage
    trouble: Trouble
    text: str = ""  # the installer's own words
    packages: tuple[str, ...] = ()  # those that it is about
    bounds: str = ""  # the versions of the first of them, such as ==1.2
    absent: tuple[str, ...] = ()  # no channel or index has them as they are asked for
    too_new: tuple[str, ...] = ()  # the date has hidden the releases that would do
    yanked: tuple[str, ...] = ()  # their makers have withdrawn the releases that would do
    invalid: tuple[str, ...] = ()  # their metadata cannot be parsed
    undated: tuple[str, ...] = ()
    uncached: tuple[str, ...] = ()  # uv, which is offline, would have to download them
    wanted: tuple[Requirement, ...] = ()  # what would mend it, or what other packages ask for
    unreachable: str = ""  # an address
    is_distrusted: bool = False  # the server's certificate
    python: Version | None = None  # the one that pip's packages are for
    of_conda: Mapping[str, FromConda] = field(default_factory=dict)  # by pip's name
    is_of_install: bool = False  # the packages were chosen already
    day: date | None = None  # on which the release that is wanted came out
    build: FrameworkBuild | None = None

    @property
    def is_objection(self) -> bool:
        return self.trouble not in (Trouble.NO_SOLUTION, Trouble.NOT_BUILT, Trouble.OTHER)

    @property
    def key(self) -> str:
        """Each objection is made once."""
        return " ".join([self.trouble.name, *self.packages, *(r.text for r in self.wanted)])


class NotAsAskedError(Exception):
    """Only the loop of a sync catches this. It repairs the request, or explains the failure."""

    def __init__(self, *failures: Failure) -> None:
        """Only objections come several at a time."""
        super().__init__(failures[0].trouble.name)
        self.failures = failures
