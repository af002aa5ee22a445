"""The table of modules, against the files of the real packages."""

from contextlib import closing

import pytest
from packaging.version import Version

from cudaenv.catalog import import_names, removed_names
from cudaenv.conflicts.index import ReleaseIndex

pytestmark = pytest.mark.real

IN_SOURCES = {"visdom": "py.visdom"}  # it has no wheel
LAST_SMALL_SOURCES = {"flash_attn": "2"}  # the later ones are too large to read


@pytest.mark.parametrize("module", import_names.all_modules())
def test_each_module_is_in_its_package(module):
    gone = removed_names.of_name(module)
    before = Version(gone.release if gone else LAST_SMALL_SOURCES.get(module, "9999999999"))
    with closing(ReleaseIndex(None, None)) as index:
        index.begin()
        releases = [
            r for r in index.releases(import_names.package_with(module)) if r.version < before
        ]
        newest = max(releases, key=lambda each: (each.file.endswith(".whl"), each.version))
        assert index.files(newest).contents.has_module(IN_SOURCES.get(module, module)), newest.file
