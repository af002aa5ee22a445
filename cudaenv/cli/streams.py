"""Standard output and error. They mask secrets, and a failed write cuts no work short."""

import io
import os
import signal
import sys
from typing import Any, TextIO

from cudaenv.errors import CudaenvError
from cudaenv.system import masking

_failures: list[OSError] = []


class _Noting(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            _failures.append(error)
            return len(data)


class _Masking(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(masking.masked(text))
        return len(text)


def _guarded(stream: TextIO | None, descriptor: int, errors: str) -> TextIO:
    raw = _Noting(descriptor, "w", closefd=False)
    by_line = descriptor == 2 or raw.isatty() or bool(os.environ.get("PYTHONUNBUFFERED"))
    encoding = stream.encoding if stream else "utf-8"
    return _Masking(io.BufferedWriter(raw), encoding, errors, line_buffering=by_line)


def guard() -> None:
    masking.note_settings()
    # A closed stream's number would go to the next file that is opened. Each open takes the
    # lowest free one. A result for a closed stdout is lost, so that write must still fail.
    for stream, mode in (
        (sys.stdin, os.O_RDONLY),
        (sys.stdout, os.O_RDONLY),
        (sys.stderr, os.O_WRONLY),
    ):
        if stream is None:
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stdout = _guarded(sys.stdout, 1, "surrogateescape")  # paths need not be UTF-8
    sys.stderr = _guarded(sys.stderr, 2, "backslashreplace")


def check_written() -> None:
    """Ends the command if some of its output so far was lost: quietly, if the reader left."""
    sys.stdout.flush()
    sys.stderr.flush()
    try:
        os.close(os.dup(1))  # NFS reports a full disk only on a close
    except OSError as error:
        _failures.append(error)
    for failure in _failures:
        if not isinstance(failure, BrokenPipeError):
            raise CudaenvError(
                f"the output could not be written: {failure.strerror}",
                "Free some space or send the output elsewhere, and run the command again.",
            )
    if _failures:
        sys.exit(128 + signal.SIGPIPE)
