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


class GitError(Exception):
    """git's own reason for a failure."""


def ask(folder: Path, *arguments: str) -> str | None:
    """None if git fails."""
    try:
        return output_of(folder, *arguments)
    except GitError:
        return None


def output_of(folder: Path, *arguments: str) -> str:
    variables = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    # Not started in the folder, where an empty entry of PATH would find the project's own `git`.
    command = [*_COMMAND, "-C", os.path.abspath(folder), *arguments]
    done = process.run(command, _SECONDS, variables=variables | _NO_FETCH, folder=Path("/"))
    if done.code is None:
        raise GitError(f"it gave no answer in {_SECONDS} seconds")
    if done.code != 0:
        # The cause comes first. The last line is advice, such as a command to run.
        cause = done._replace(err=done.err.strip().partition("\n")[0])
        raise GitError(cause.last_words.removeprefix("fatal: "))
    return done.out
