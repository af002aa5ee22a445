"""Keeps an entry or a view from being removed between its choice and its use.

The lock is on the folder itself. So it takes no write access, and a download into the same
store does not hold it.
"""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cudaenv.components import stores
from cudaenv.errors import BusyError, CudaenvError
from cudaenv.model import Component

_WAIT_SECONDS = 120


@contextmanager
def _locked(folder: Path, how: int, seconds: float) -> Iterator[None]:
    with ExitStack() as stack:
        # The folder is gone, which the caller sees, or its file system has no locks.
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            _wait_for(descriptor, how, seconds, folder)
        yield


def _wait_for(descriptor: int, how: int, seconds: float, folder: Path) -> None:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, how | fcntl.LOCK_NB)
            return
        if time.monotonic() >= deadline:
            raise BusyError(
                f"another cudaenv is working with {folder}", "Wait for it to finish, and try again."
            )
        time.sleep(0.02)


@contextmanager
def kept(folder: Path) -> Iterator[None]:
    with _locked(folder, fcntl.LOCK_SH, _WAIT_SECONDS):
        yield


@contextmanager
def for_removing(folder: Path, seconds: float = _WAIT_SECONDS) -> Iterator[None]:
    """Look for what uses the folder inside this, not before."""
    with _locked(folder, fcntl.LOCK_EX, seconds):
        yield


@contextmanager
def components_kept(components: Iterable[Component]) -> Iterator[None]:
    with ExitStack() as stack:
        for component in (c for c in components if stores.is_entry(c.path)):
            stack.enter_context(kept(component.path))
            if not os.path.exists(component.main_file):
                raise CudaenvError(
                    f"{component.label} was removed from the store a moment ago",
                    "Install it again, or choose another version. No binding was changed.",
                )
        yield
