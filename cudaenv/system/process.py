"""Child processes that cannot outstay a time limit.

A child stays in our process group, so Ctrl-C, Ctrl-Z and a kill of the job reach it too.
"""

import logging
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

from cudaenv.system import files, masking, offline, templates

_log = logging.getLogger(__name__)

_LOGGED_OUTPUT = 4000  # characters, from the end of each stream
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WAITING = b"\ncudaenv: waiting for the installer to roll back. Do not press Ctrl-C again.\n"
_CANNOT_START = 127


class ProcessResult(NamedTuple):
    code: int | None  # None: it ran out of time
    out: str
    err: str

    @property
    def last_words(self) -> str:
        lines = (self.err.strip() or self.out.strip()).splitlines()
        return masking.masked(lines[-1].strip())[:300] if lines else f"exit status {self.code}"


def run(
    command: Sequence[str | Path],
    seconds: float,
    *,
    variables: Mapping[str, str] | None = None,
    folder: Path | None = None,
    own_session: bool = False,
    first: Callable[[], None] | None = None,
) -> ProcessResult:
    """Runs a command that may be killed at any moment, with no input.

    `own_session` is for other people's scripts, which may read the terminal or run `kill 0`.
    The child calls `first` before it starts the command.
    """
    started = _log_start(command, variables, folder)
    # Files in memory: a grandchild that holds a pipe open would make us wait for it.
    with _capture() as out, _capture() as err:
        try:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=variables,
                cwd=folder,
                start_new_session=own_session,
                umask=0o022,
                preexec_fn=first,
            )
        except OSError as error:
            return _cannot_start(command, error)
        try:
            code = _wait(child, seconds)
        finally:
            _kill(child)
        return _log_end(command, started, ProcessResult(code, _text_in(out), _text_in(err)))


def run_installer(
    command: Sequence[str | Path],
    seconds: float,
    *,
    undo_seconds: float,
    variables: Mapping[str, str],
    folder: Path | None = None,
    show: bool = False,
    umask: int = -1,
) -> ProcessResult:
    """Runs a program that undoes its own work when it is interrupted.

    It gets one interruption and no more, because a second would stop its rollback half way.
    After the user's signal we wait for as long as that takes, and after the time limit for
    `undo_seconds`. With `show`, its output goes to our stderr.
    """
    from cudaenv.system import no_network  # ctypes is slow to import

    started = _log_start(command, variables, folder)
    reading, writing = os.pipe()
    with (
        open(reading, "rb") as guard_input,
        open(writing, "wb") as interrupt,
        _capture() as out,
        _capture() as err,
        _stop_postponed(interrupt),
    ):
        try:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=2 if show else out,
                stderr=None if show else err,
                env=variables,
                cwd=folder,
                umask=umask,
                preexec_fn=no_network.cutter_if_possible() if offline.is_on() else None,
            )
        except OSError as error:
            return _cannot_start(command, error)
        with _guarded(child, guard_input):
            code = _wait(child, seconds)
            if code is None:
                interrupt.close()
                _wait(child, undo_seconds)
                _kill(child)
        return _log_end(command, started, ProcessResult(code, _text_in(out), _text_in(err)))


def _log_start(
    command: Sequence[str | Path], variables: Mapping[str, str] | None, folder: Path | None
) -> float:
    # Of variables, only the names: values may be private. An activation's follow "export".
    words = list(map(str, command))
    words[1:] = (w.partition("=")[0] if before == "export" else w for before, w in pairwise(words))
    _log.debug("running %s%s", shlex.join(words), f" in {folder}" if folder else "")
    changed = [name for name, value in (variables or {}).items() if os.environ.get(name) != value]
    if changed:
        _log.debug("with other values of %s", ", ".join(changed))
    return time.monotonic()


def _log_end(command: Sequence[str | Path], started: float, result: ProcessResult) -> ProcessResult:
    ending = "ran out of time" if result.code is None else f"exited with {result.code}"
    _log.debug("%s %s after %.3f s", command[0], ending, time.monotonic() - started)
    if result.code != 0:
        for stream, text in (("stdout", result.out), ("stderr", result.err)):
            if text.strip() and "\0" not in text:  # NULs part the variables of a shell's dump
                _log.debug(
                    "the end of its %s:\n%s", stream, masking.masked(text.strip())[-_LOGGED_OUTPUT:]
                )
    return result


def _cannot_start(command: Sequence[str | Path], error: OSError) -> ProcessResult:
    _log.debug("%s could not start: %s", command[0], error.strerror)
    return ProcessResult(_CANNOT_START, "", f"{command[0]}: {error.strerror}")


@contextmanager
def _guarded(child: subprocess.Popen[bytes], pipe: IO[bytes]) -> Iterator[None]:
    """The child is interrupted when the pipe's other end closes, as it does if we are killed."""
    name = "TERM" if signal.getsignal(signal.SIGINT) is signal.SIG_IGN else "INT"
    command = ["/bin/sh", str(templates.path("guard.sh")), name, str(child.pid)]
    with subprocess.Popen(command, stdin=pipe, env={}) as guard:
        try:
            yield
        finally:
            guard.kill()


@contextmanager
def _stop_postponed(interrupt: IO[bytes]) -> Iterator[None]:
    """A signal that would stop us closes `interrupt`, and stops us when this block ends."""
    received: list[int] = []

    def postpone(number: int, _: object) -> None:
        if not received:
            with suppress(OSError):  # after SIGHUP there is no terminal
                os.write(2, _WAITING)
        received.append(number)
        interrupt.close()

    handled = [number for number in _STOP_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    handlers = {number: signal.signal(number, postpone) for number in handled}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _kill(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is not None:
        return
    family = _with_descendants(child.pid)
    # Asked first, so that srun gives up its place in the queue.
    for number in (signal.SIGTERM, signal.SIGKILL):
        for pid in family:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
        _wait(child, 2)  # one that is stuck in the driver never ends


def _with_descendants(top: int) -> list[int]:
    children: dict[str, list[int]] = {}
    for pid in filter(str.isdecimal, files.names_in("/proc")):
        # The fields after the program's name are its state and its parent.
        fields = files.text_of(f"/proc/{pid}/stat").rpartition(")")[2].split()
        if fields:
            children.setdefault(fields[1], []).append(int(pid))
    family = [top]
    for member in family:
        family += children.get(str(member), [])
    return family


def _capture() -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("cudaenv"), "w+b")
    # conda's Python is built without memfd_create.
    return tempfile.TemporaryFile()


def _text_in(captured: IO[bytes]) -> str:
    captured.seek(0)
    return os.fsdecode(captured.read())


def _wait(child: subprocess.Popen[bytes], seconds: float) -> int | None:
    """Popen's own time limit polls, which costs up to 50 ms a child."""
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    waiter.join(seconds)
    return child.returncode
