"""The mark of an environment whose packages a sync has begun to change, and not finished.

`run` imports this, so it stays light.
"""

import os
from contextlib import suppress
from pathlib import Path

from cudaenv.environments.base import Environment
from cudaenv.errors import FormatError


def mark_of(environment: Environment) -> Path:
    return environment.state / "unfinished.json"


def finishing_command(environment: Environment) -> list[str] | None:
    """None if there is nothing to finish."""
    if not os.path.lexists(mark_of(environment)):
        return None
    from cudaenv.system import records

    with suppress(FormatError):
        if record := records.read(mark_of(environment), project=str):
            return ["cudaenv", "sync", record["project"]]
    return ["cudaenv", "sync"]


def warning(environment: Environment) -> tuple[str, str] | None:
    """The message and the next step, if a sync is unfinished."""
    command = finishing_command(environment)
    if command is None:
        return None
    import shlex

    return (
        f"a sync of {environment.name} is unfinished, so packages may be missing or incomplete",
        f"Unless it is still running, finish it: {shlex.join(command)}",
    )
