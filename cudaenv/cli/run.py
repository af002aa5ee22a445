"""`cudaenv run`: takes no lock, writes nothing, and becomes the command."""

import os
import signal
from collections.abc import Mapping
from contextlib import suppress

from cudaenv.binding import relocation
from cudaenv.environments import activation, lookup, unfinished
from cudaenv.errors import UsageError


def become(command: list[str], variables: Mapping[str, str]) -> None:
    # Python ignores these two, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvpe(command[0], command, variables)


def run(arguments: list[str]) -> None:
    name, command = (
        (None, arguments) if arguments[:1] in ([], ["--"]) else (arguments[0], arguments[1:])
    )
    command = command[1:] if command[:1] == ["--"] else command
    if not command or command[0].startswith("-") or (name or "").startswith("-"):
        raise UsageError(
            "`run` takes an environment and a command", "cudaenv run ENV -- COMMAND..."
        )
    environment = lookup.locate(name)
    relocation.check_not_moved(environment)
    if said := unfinished.warning(environment):
        from cudaenv.cli import output

        with suppress(OSError, AttributeError):  # the command may have no stdout or stderr
            output.tell("warning", *said)
    variables = activation.inherited()
    steps = list(environment.activation_steps(variables))
    become(activation.command_line(steps, command), variables)
