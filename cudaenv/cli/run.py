"""`cudaenv run`: takes no lock, writes nothing, and becomes the command."""

import os
import signal
from collections.abc import Mapping
from contextlib import suppress

from cudaenv.binding import relocation
from cudaenv.environments import activation, lookup, project_link, unfinished
from cudaenv.environments.base import Environment
from cudaenv.errors import UsageError
from cudaenv.workflows import current_project


def become(command: list[str], variables: Mapping[str, str]) -> None:
    # Python ignores these two, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvpe(command[0], command, variables)


def run(arguments: list[str]) -> None:
    if (
        arguments == ["--"]
        or not arguments
        or (arguments[0].startswith("-") and arguments[0] != "--")
    ):
        raise _usage()
    environment, command = _split(arguments)
    if not command or command[0].startswith("-"):
        raise _usage()
    relocation.check_not_moved(environment)
    if said := unfinished.warning(environment) or _warning_of_changes(environment):
        from cudaenv.cli import output

        with suppress(OSError, AttributeError):  # the command may have no stdout or stderr
            output.tell("warning", *said, is_one_line=True)
    variables = activation.inherited()
    steps = list(environment.activation_steps(variables))
    become(activation.command_line(steps, command), variables)


def _usage() -> UsageError:
    return UsageError("`run` takes a command", "cudaenv run [ENV] [--] COMMAND...")


def _split(arguments: list[str]) -> tuple[Environment, list[str]]:
    first, *rest = arguments
    if first == "--":
        return current_project.required(None), rest
    if rest[:1] == ["--"]:
        return lookup.locate(first), rest[1:]
    known = lookup.remembered_or_known()
    if not lookup.is_name(first, known):
        if environment := current_project.meant(None, known)[0]:
            return environment, arguments
        import shutil

        if current_project.is_in_one() or shutil.which(first):
            raise current_project.none_meant()
    return lookup.locate(first), rest


def _warning_of_changes(environment: Environment) -> tuple[str, str] | None:
    link = project_link.of(environment)
    if link is None or not (changed := link.changed_files()):
        return None
    from cudaenv.binding import commands
    from cudaenv.listing import listed

    names = f"{listed(changed)} {'have' if changed[1:] else 'has'}"
    return f"{names} changed since the last sync. Run: {commands.sync(link.folder, None)}", ""
