import os
from types import SimpleNamespace

import pytest

from cudaenv.conflicts import index as release_index
from cudaenv.installers.request import PackageRequest
from cudaenv.sync.toolbox import Toolbox
from tests.support.small_wheels import WheelIndex


@pytest.fixture
def index(monkeypatch):
    with WheelIndex() as index:
        index.add("leaf", "1.0", "2019-01-01")
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        yield index


@pytest.fixture
def versions(index, monkeypatch):
    monkeypatch.setattr(Toolbox, "last_used", lambda *_: SimpleNamespace(environment=None))
    box = Toolbox(None, None, None)

    def look_up():
        with box.index(PackageRequest()) as opened:
            return [str(release.version) for release in opened.releases("leaf")]

    return look_up


def test_the_repairs_of_one_sync_ask_for_a_page_once(index, versions):
    assert versions() == versions() == ["1.0"]
    assert index.asked == ["/simple/leaf/"]


def test_an_index_that_was_down_gets_a_new_try(index, versions):
    index.is_broken = True
    assert versions() == []
    index.is_broken = False
    assert versions() == ["1.0"]


def test_an_index_that_was_too_slow_gets_a_new_try(versions, monkeypatch):
    with monkeypatch.context() as hurry:
        hurry.setattr(release_index, "MOST_SECONDS", -1)
        assert versions() == []
    assert versions() == ["1.0"]
