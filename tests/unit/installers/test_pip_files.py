"""The name and the version of a file that pip has chosen."""

import pytest

from cudaenv.installers import pip
from cudaenv.installers.request import PackageRequest
from tests.support.standins import write


@pytest.mark.parametrize(
    ("file", "name", "version"),
    [
        ("functools32-3.2.3-2.tar.gz", "functools32", "3.2.3.post2"),
        ("absl-py-0.9.0.tar.gz", "absl-py", "0.9.0"),
        ("numpy-1.16.6-1-cp27-cp27mu-manylinux1_x86_64.whl", "numpy", "1.16.6"),
    ],
)
def test_an_entry_from_its_file(tmp_path, file, name, version):
    entry = pip._entry_of(write(tmp_path / file, ""), PackageRequest(), ())
    assert (entry.name, entry.version) == (name, version)
