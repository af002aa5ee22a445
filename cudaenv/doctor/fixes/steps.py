"""The steps that a fix is made of. Each acts on the environment that was examined."""

from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Literal, NamedTuple

from cudaenv.catalog.remedies import HostJob
from cudaenv.model import Request
from cudaenv.versions import Version

if TYPE_CHECKING:  # `status` would load all the facts
    from cudaenv.doctor.facts.values import Assignment


class Bind(NamedTuple):
    request: Request
    install: bool = False


class OwnCommand(NamedTuple):
    """Another command of cudaenv that is a fix by itself."""

    arguments: tuple[str, ...]


class Action(Enum):
    """The steps that need no details."""

    UNBIND = "unbind"
    ACTIVATE = "activate"


class Pip(NamedTuple):
    verb: Literal["install", "uninstall"]
    packages: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    note: str = ""
    # Installed packages that the installer must weigh too: pins of what stays, and the bare
    # names of what may give way.
    beside: tuple[str, ...] = ()


class Rebuild(NamedTuple):
    """Compiles a package from its source, with the binding's compiler."""

    name: str
    version: str
    extends_framework: bool  # then the build must see the installed one
    capabilities: tuple[Version, ...] = ()
    cuda: Version | None = None  # if not that of the installed framework
    source: tuple[str, ...] = ()  # pip's arguments, if it did not come from an index


class CondaCommand(NamedTuple):
    verb: Literal["install", "update", "remove"]
    packages: tuple[str, ...]
    options: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    beside: tuple[str, ...] = ()  # the builds that must stay


class SetVariable(NamedTuple):
    """In the user's shell."""

    name: str
    value: str | None  # None: unset it


class EditStartupFile(NamedTuple):
    """Removes these entries from the assignments of one file."""

    assignments: "tuple[Assignment, ...]"
    entries: frozenset[str]


class CorrectText(NamedTuple):
    """Replaces a mistyped path in a script."""

    path: str
    wrong: str
    right: str


class RenameFile(NamedTuple):
    path: str
    new_path: str


class Administer(NamedTuple):
    """A job for root, whose command depends on the Linux distribution."""

    job: HostJob
    family: str
    branch: int | None = None


class RunCommand(NamedTuple):
    """Any other command. Its words are quoted when it is rendered."""

    words: tuple[str, ...]
    note: str = ""


class ShellLine(NamedTuple):
    """Text that is shell syntax already, such as a pipe, or a fix that another node rendered."""

    text: str


class Advice(NamedTuple):
    """What to do, in words, where no command can do it."""

    text: str


FixStep = (
    Bind
    | Action
    | OwnCommand
    | Pip
    | Rebuild
    | CondaCommand
    | CorrectText
    | SetVariable
    | EditStartupFile
    | RenameFile
    | Administer
    | RunCommand
    | ShellLine
    | Advice
)
Fix = Sequence[FixStep]


def run(*words: str, note: str = "") -> RunCommand:
    return RunCommand(words, note)


def is_automatic(fix: Fix) -> bool:
    """Whether it has only cudaenv's own commands, so that `doctor --fix` can run it."""
    return bool(fix) and all(isinstance(s, Bind | OwnCommand) or s is Action.UNBIND for s in fix)


def same_effect(first: Fix, second: Fix) -> bool:
    """Steps are tuples, so `==` alone would ignore their classes."""
    return [(type(step), step) for step in first] == [(type(step), step) for step in second]
