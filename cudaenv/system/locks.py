"""Locks between cudaenv processes."""

import logging
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cudaenv.errors import BusyError, CudaenvError
from cudaenv.system import files

_log = logging.getLogger(__name__)

LOCK_NAME = ".cudaenv-busy"


@contextmanager
def locked(
    folder: Path, seconds: float = 120, waiting: Callable[[], None] = lambda: None
) -> Iterator[None]:
    from filelock import FileLock, Timeout  # slow to import, and most commands only read

    files.make_folder(folder)
    path = folder / LOCK_NAME
    if os.path.lexists(path) and not stat.S_ISREG(path.lstat().st_mode):
        raise CudaenvError(f"{path} is not a plain file", "Remove it, and try again.")
    # Whoever may write in the folder must be able to take the lock.
    mode = 0o644 | (folder.stat().st_mode & 0o022)
    lock = FileLock(path, timeout=seconds, mode=mode)
    for limit in (0, seconds):
        with suppress(Timeout):
            with files.umask(0):  # a kill must not leave a lock file that others cannot open
                lock.acquire(limit, poll_interval=0.02)
            break
        if limit == seconds:
            raise BusyError(
                f"another cudaenv has been working in {folder} for over {seconds:g} seconds",
                "Wait for it to finish, and try again.",
            )
        _log.debug("waiting for another cudaenv to release %s", path)
        waiting()
    try:
        yield
    finally:
        lock.release()
