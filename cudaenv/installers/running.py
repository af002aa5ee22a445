"""Runs conda, pip or uv for a sync."""

import logging
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cudaenv.environments import conda_calls
from cudaenv.errors import CudaenvError, CutShortError, InstallerError, WrongHashError
from cudaenv.system import process

_log = logging.getLogger(__name__)

_ROLLBACK_SECONDS = 1800
_SHOWN_HASH_LINES = 10
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_DISK_FULL = re.compile(r"(?m)^.*(No space left on device|Disk quota exceeded).*")
_WRONG_HASH = re.compile(
    r"(?m)^.*(Hash mismatch for|DO NOT MATCH THE HASHES|ChecksumMismatch|(SHA256|MD5) doesn't match"
    r"|File not valid: (SHA256|MD5|file size))"
)


def run(label: str, command: list[str], folder: Path, variables: Mapping[str, str]) -> str:
    """Returns what it printed. Only an `InstallerError` may be answered with a repair."""
    seconds = conda_calls.time_limit(conda_calls.INSTALL_SECONDS)
    variables = conda_calls.for_installer(variables)
    outcome = process.run_installer(
        command, seconds, undo_seconds=_ROLLBACK_SECONDS, variables=variables, folder=folder
    )
    output = _COLOUR.sub("", f"{outcome.out}\n{outcome.err}").strip("\n")
    if "--json" not in command:
        _log.debug("%s said:\n%s", label, output)
    if outcome.code is None:
        raise conda_calls.no_answer(label, seconds)
    if outcome.code == 0:
        return output
    raise _error(label, outcome.code, output)


def _error(label: str, code: int, output: str) -> CudaenvError:
    if full := _DISK_FULL.search(output):
        advice = "Free some space, and run the command again."
        return CutShortError(f"{label} failed: the disk is full", f"{full[0].strip()}\n{advice}")
    if code < 0:
        advice = "If it ran out of memory, ask for more. Then run the command again."
        return CutShortError(f"{label} was killed by signal {-code}", advice)
    if wrong := _WRONG_HASH.search(output):
        said = [line.strip() for line in output[wrong.start() :].splitlines() if line.strip()]
        return WrongHashError(f"{label} refused a file", said[:_SHOWN_HASH_LINES])
    return InstallerError(f"{label} failed", output)


@contextmanager
def private_folder() -> Iterator[Path]:
    """Only this user can open it, since a line for an installer may have a password."""
    with tempfile.TemporaryDirectory(prefix="cudaenv-") as folder:
        yield Path(folder)


def write_lines(path: Path, lines: Iterable[str]) -> str:
    path.write_text("\n".join(lines) + "\n", "utf-8", "surrogateescape")
    return str(path)
