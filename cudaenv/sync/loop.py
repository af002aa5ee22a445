"""The one loop that tries repairs."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from cudaenv.errors import CudaenvError
from cudaenv.installers.failure import Failure, NotAsAskedError, Stage, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.sync import failures
from cudaenv.sync.repairs import registry
from cudaenv.sync.repairs.base import Repaired
from cudaenv.sync.resolve import IndexLookUp
from cudaenv.sync.toolbox import Toolbox
from cudaenv.system import offline

_log = logging.getLogger(__name__)

MOST_TRIES = 40
# After this, no new try begins. One that has begun may compile for longer.
MOST_SECONDS = 3600
_UNDONE = "That does not work with the rest, so it is undone"

_Result = TypeVar("_Result")


def _stop_for_downloads(failure: Failure) -> None:
    """A repair would take other versions, only because those happen to be in a cache."""
    if failure.uncached:
        raise offline.NotCachedError("uv's cache", failure.uncached)
    if failure.stage is Stage.CONDA and failure.absent:
        raise offline.NotCachedError("conda's cache", failure.absent)
    if failure.stage is Stage.PIP and failure.absent:
        raise CudaenvError(
            f"--offline is given, and pip cannot install {failure.absent[0]} from its cache",
            "Name a folder that has the files, with a line such as: --find-links wheels",
        )


def until_it_works(
    attempt: Callable[[PackageRequest], _Result],
    request: PackageRequest,
    box: Toolbox,
    follows_lock: bool = False,
) -> _Result:
    """Raises the explanation of the failure that no repair mends."""
    deadline, tries = time.monotonic() + MOST_SECONDS, 0
    installed: PackageRequest | None = None  # the last one, whose imports are being repaired
    while True:
        try:
            return attempt(request)
        except NotAsAskedError as error:
            found = error.failures
        if offline.is_on():
            _stop_for_downloads(found[0])
        tries += 1
        if tries == MOST_TRIES or time.monotonic() > deadline:
            raise failures.given_up(found[0], tries)
        if found[0].stage is Stage.IMPORT and found[0].trouble is not Trouble.MADE_WORSE:
            installed = replace(request, settled=request.settled | {each.key for each in found})
        for failure in found:
            _log.debug("%s, %s: %s", failure.stage.name, failure.trouble.name, failure.packages)
            look_up = IndexLookUp(box, request)
            repaired = registry.repair(failure, request, look_up, follows_lock)
            if repaired is None and installed:
                # An environment in which one import fails is worth more than none.
                repaired, installed = Repaired(installed, _UNDONE), None
            if repaired is None:
                raise failures.explained(failure, request, box, look_up, follows_lock)
            request = repaired.request
            if repaired.reason:
                box.console.report(repaired.reason)
