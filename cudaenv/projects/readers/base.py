"""What the reader of every format answers."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from pathlib import Path

from cudaenv.projects.contents import FileContents
from cudaenv.system import textfile


class Role(Enum):
    """What a format describes. Of several files, one with an earlier role is the main one."""

    ENVIRONMENT = auto()
    REQUIREMENTS = auto()
    PACKAGE = auto()  # the files of this role in one folder are read together
    LOCK = auto()  # the exact versions for the package beside it
    COMPLETE_LOCK = auto()  # also for a requirements file; alone, it is the list of packages
    IMAGE = auto()


class ProjectReader(ABC):
    """One format of a project's files. A reader never runs a file, and never writes one."""

    label: str  # for messages, such as "a requirements file"
    role: Role
    usual_names: str  # a regular expression for the file names that are worth opening
    largest_size = textfile.LARGEST_FILE

    @abstractmethod
    def recognises(self, path: Path, text: str) -> bool:
        """Whether the content has this format, even with mistakes. `read` reports those."""

    @abstractmethod
    def read(self, path: Path, text: str) -> FileContents:
        """What the file states. A mistake is a FormatError that names the file and the line."""
