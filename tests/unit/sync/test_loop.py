"""The loop ends, even where each failure has a repair."""

import itertools
from types import SimpleNamespace

import pytest

from cudaenv.errors import CudaenvError
from cudaenv.installers.failure import Failure, NotAsAskedError, Stage, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.requirement import added
from cudaenv.sync import loop


def always_needs_one_more(request):
    wanted = (added(f"tool{len(request.requirements)}"),)
    raise NotAsAskedError(Failure(Stage.BUILD, Trouble.NEEDED_BY_BUILD, wanted=wanted))


def test_after_a_number_of_tries():
    with pytest.raises(CudaenvError, match=f"in {loop.MOST_TRIES} tries"):
        loop.until_it_works(always_needs_one_more, PackageRequest(), None)


def test_after_a_time(monkeypatch):
    clock = itertools.count(0, loop.MOST_SECONDS * 0.4)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with pytest.raises(CudaenvError, match="in 3 tries"):
        loop.until_it_works(always_needs_one_more, PackageRequest(), None)
