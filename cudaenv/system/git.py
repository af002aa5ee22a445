"""Asks git about a repository whose own settings cannot be trusted."""

import os
from pathlib import Path

from cudaenv.system import process

_SECONDS = 30
_COMMAND = ("git", "-c", "core.fsmonitor=false", "--no-pager", "--no-optional-locks")
# A partial clone fetches what it lacks, with a program that its settings name. They can overrule
# `protocol.allow`, but not these variables.
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "none/", "GIT_NO_LAZY_FETCH": "1"}
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # git sets these for its hooks


def ask(folder: Path, *arguments: str) -> str | None:
    """None if git fails."""
    variables = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    # Not started in the folder, where an empty entry of PATH would find the project's own `git`.
    command = [*_COMMAND, "-C", os.path.abspath(folder), *arguments]
    done = process.run(command, _SECONDS, variables=variables | _NO_FETCH, folder=Path("/"))
    return done.out if done.code == 0 else None
