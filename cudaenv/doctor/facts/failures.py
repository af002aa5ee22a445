"""The subjects that could not be examined."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from cudaenv.doctor.facts.values import (
    Crash,
)
from cudaenv.errors import CudaenvError
from cudaenv.model import Problem

_log = logging.getLogger(__name__)


class Failures:
    """A subject that cannot be examined keeps its default, and does not stop the others."""

    def __init__(self) -> None:
        self.unreadable: list[Problem] = []
        self.crashes: list[Crash] = []

    @contextmanager
    def recorded(self, subject: str) -> Iterator[None]:
        _log.debug("examining %s", subject)
        try:
            yield
        except CudaenvError as error:
            _log.debug("cannot examine %s: %s", subject, error.message)
            self.unreadable.append(Problem(subject, error.message))
        except Exception as error:
            _log.debug("crashed while examining %s", subject, exc_info=True)
            self.crashes.append(Crash(subject, error))
