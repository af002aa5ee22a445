"""Results go to stdout; progress, warnings and errors to stderr."""

import errno
import json
import logging
import os
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, TextIO

from cudaenv.errors import CudaenvError
from cudaenv.system.console import Progress

_log = logging.getLogger(__name__)

SCHEMA = 1
_SECONDS_BETWEEN_LINES = 30
_STYLES = {"error": "1;31", "warning": "1;33", "info": "1;36", "note": "1;36", "ok": "1;32",
           "bold": "1", "dim": "2"}  # fmt: skip
_FOLDER_GONE = "the current folder was deleted, so a relative path leads nowhere"
_CHANGE_FOLDER = "Use `cd` to go to a folder that exists, and run the command again."
_NEXT_STEPS = {
    errno.ENOSPC: "Free some space, and run the command again.",
    errno.EDQUOT: "Free some of your quota, and run the command again.",
    errno.EROFS: "Use a folder that you can write to.",
    errno.EACCES: "Check who owns it. cudaenv itself never needs root.",
}
_said: set[str] = set()


def styled(text: str, style: str, stream: TextIO | None = None) -> str:
    wanted = (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb"
    return (
        f"\033[{_STYLES[style]}m{text}\033[0m"
        if wanted and not os.environ.get("NO_COLOR")
        else text
    )


def width() -> int:
    return min(shutil.get_terminal_size().columns, 100)


def wrapped(text: str, indent: int, stream: TextIO | None = None) -> str:
    """For a terminal only: in a log, a message stays on one line to search for."""
    limit = max(40, width() - indent) if (stream or sys.stdout).isatty() else sys.maxsize
    lines = (
        piece
        for line in text.splitlines()
        for piece in textwrap.wrap(line, limit, break_long_words=False, break_on_hyphens=False)
    )
    return ("\n" + " " * indent).join(lines)


def printable(text: str) -> str:
    """A project's text must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress_bars(verb: str) -> Iterator[Progress]:
    """A log gets a line for each name, and one more every half minute."""
    if not _can_draw():
        yield _ProgressLines(verb).show
        return
    from rich import progress as bars
    from rich.console import Console

    tasks: dict[str, Any] = {}
    columns = bars.BarColumn(), bars.DownloadColumn(), bars.TransferSpeedColumn()
    console = Console(stderr=True, soft_wrap=True)
    with bars.Progress(
        *columns, bars.TimeRemainingColumn(), console=console, transient=True
    ) as display:

        def advance(name: str, done: int, total: int | None) -> None:
            if name not in tasks:
                for earlier in tasks.values():
                    display.update(earlier, visible=False)
                console.out(f"{verb} {name}", highlight=False)
                tasks[name] = display.add_task(name, total=total)
            display.update(tasks[name], completed=done, total=total, visible=True)

        yield advance


class _ProgressLines:
    def __init__(self, verb: str) -> None:
        self._verb = verb
        self._last: dict[str, tuple[float, int]] = {}  # the time and the bytes of each last line

    def show(self, name: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if name not in self._last:
            progress(f"{self._verb} {name}")
            self._last[name] = now, done
        then, done_then = self._last[name]
        if now - then >= _SECONDS_BETWEEN_LINES:
            speed = size(int(max(0, done - done_then) / (now - then)))
            progress(f"  {size(done)}{f' of {size(total)}' if total else ''}, {speed}/s")
            self._last[name] = now, done


def _can_draw() -> bool:
    """The log of --verbose would be drawn over."""
    is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return is_terminal and not _log.isEnabledFor(logging.DEBUG)


@contextmanager
def working(text: str) -> Iterator[None]:
    """For work that says nothing of its own progress. On a terminal, its line goes with it."""
    if not _can_draw():
        if text not in _said:  # a repair makes the same steps again
            _said.add(text)
            progress(text)
        yield
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.SpinnerColumn("line"),
        bars.TextColumn("{task.description}", markup=False),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(
        *columns, console=Console(stderr=True, soft_wrap=True), transient=True
    ) as display:
        display.add_task(text, total=None)
        yield


def tell(level: str, message: str, hint: str = "", is_one_line: bool = False) -> None:
    """A hint may hold a command to paste, so it is never wrapped."""
    sys.stdout.flush()
    indent = len(level) + 2
    text = message if is_one_line else wrapped(message, indent, sys.stderr)
    lines = [f"{styled(level + ':', level, sys.stderr)} {text}"]
    progress("\n".join(lines + [" " * indent + line for line in hint.splitlines()]))


def fail(error: Exception) -> NoReturn:
    _log.debug("the command failed", exc_info=error)
    failure = _worded(error)
    tell("error", failure.message, failure.hint)
    if _folder_is_gone() and failure.message != _FOLDER_GONE:
        tell("note", _FOLDER_GONE, _CHANGE_FOLDER)
    sys.exit(failure.exit_code)


def _worded(error: Exception) -> CudaenvError:
    if isinstance(error, CudaenvError):
        return error
    if not isinstance(error, OSError):
        return CudaenvError(
            f"this is a bug in cudaenv: {type(error).__name__}: {error}",
            "Run the command again with CUDAENV_VERBOSE=1 set, and report its whole output.",
        )
    is_relative = not os.path.isabs(str(error.filename or ""))
    if isinstance(error, FileNotFoundError) and is_relative and _folder_is_gone():
        return CudaenvError(_FOLDER_GONE, _CHANGE_FOLDER)
    place = f": {error.filename2 or error.filename}" if error.filename else ""
    return CudaenvError(f"{error.strerror or error}{place}", _NEXT_STEPS.get(error.errno or 0, ""))


def _folder_is_gone() -> bool:
    try:
        os.getcwd()
    except FileNotFoundError:
        return True
    return False


def document(content: dict[str, Any]) -> None:
    print(json.dumps({"schema": SCHEMA} | content, indent=2))


def table(rows: Sequence[Sequence[str]], indent: str = "", heading: bool = False) -> None:
    """Cells are never cut or folded, so paths can be copied."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        line = "  ".join(cell.ljust(size) for cell, size in zip(row, widths, strict=True)).rstrip()
        print(indent + (styled(line, "bold") if heading and number == 0 else line))


def confirmer(yes: bool) -> Callable[[str], bool]:
    """Nothing prompts without a terminal."""

    def confirm(question: str) -> bool:
        if yes or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            return yes
        sys.stdout.flush()
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    return confirm


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
