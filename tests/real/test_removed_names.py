"""Each removed name, in the last release that has it and in the first that does not.

Most are installed and run. A release of PyTorch takes gigabytes, so of those the files are read.
"""

import re
import shutil
import subprocess
import zipfile
from datetime import timedelta
from itertools import groupby
from pathlib import Path

import pytest
from packaging.version import Version

from cudaenv.catalog import companions, release_dates, removed_names
from cudaenv.catalog.removed_names import Change
from cudaenv.conflicts import remote_files
from cudaenv.conflicts.index import ReleaseIndex
from tests.support import material

pytestmark = pytest.mark.real

READ = ("torch", "torchvision", "torchtext", "triton", "pytorch-lightning", "keras")
LOOKS_UP = """
import importlib, sys
def find(dotted):
    parts = dotted.split(".")
    found = importlib.import_module(parts[0])
    for count, part in enumerate(parts[1:], 2):
        name = ".".join(parts[:count])
        found = getattr(found, part) if hasattr(found, part) else importlib.import_module(name)
    return found
for dotted in sys.argv[1:]:
    try:
        found = find(dotted)
        assert dotted != "tensorflow.keras" or hasattr(found.optimizers.legacy.Adam, "minimize")
        print("has", dotted)
    except (ImportError, AttributeError, AssertionError):
        pass
"""
# For the names that stay: a file, and what it has only in the later release.
SIGNS = {
    "torch.fft": ("torch/__init__.py", r"\nimport torch\.fft"),
    "--local_rank": ("torch/distributed/run.py", r'f"--local-rank='),
    "torch.symeig": ("torch/_linalg_utils.py", r"def _symeig\("),
    "torch.load": ("torch/serialization.py", r"weights_only = _default_to_weights_only"),
}


def groups():
    key = lambda row: (row.package, row.release)  # noqa: E731
    return {
        each: list(rows) for each, rows in groupby(sorted(removed_names.all_names(), key=key), key)
    }


def index_for(python=None):
    index = ReleaseIndex(None, python)
    index.begin()
    return index


def neighbours(index, package, release):
    releases = [each for each in index.releases(package) if each.can_be_installed]
    place = next(n for n, each in enumerate(releases) if each.version >= Version(release))
    return releases[place - 1 : place + 1]


@pytest.mark.parametrize(("package", "release"), [key for key in groups() if key[0] in READ])
def test_in_the_files(package, release):
    index = index_for()
    old, new = neighbours(index, package, release)

    def has(found, row):
        archive = zipfile.ZipFile(remote_files._Ranges(found.url, index._fetch))
        text = lambda path: archive.read(path).decode() if path in archive.namelist() else ""  # noqa: E731
        if row.change is Change.GONE:
            return index.files(found).contents.presence(row.name)
        if row.change is Change.COMPILED:
            headers = ("c10/util/Exception.h", "THC/THCGeneral.h", "THC/THCDeviceUtils.cuh")
            defined = any(f" {row.name}(" in text(f"torch/include/{name}") for name in headers)
            return defined or bool(text(f"torch/include/{row.name}"))
        stub = rf"def {row.name.removeprefix('torch.')}\("
        path, sign = SIGNS.get(row.name, ("torch/_linalg_utils.py", stub))
        return not re.search(sign, text(path))

    wrong = [row.name for row in groups()[package, release] if has(old, row) <= has(new, row)]
    assert wrong == []


@pytest.mark.parametrize(("package", "release"), [key for key in groups() if key[0] not in READ])
def test_by_running(scratch, package, release):
    names = [row.name for row in groups()[package, release]]
    pythons = release_dates.pythons()

    def present(python, requirement="", day=None):
        prefix = Path(scratch, "e")
        shutil.rmtree(prefix, ignore_errors=True)
        material.create(prefix, [f"python={python}"])
        if requirement:
            material.pip_install(prefix, f"{requirement} --exclude-newer {day}")
        command = [
            material.tool("unshare"),
            "-rn",
            prefix / "bin/python",
            "-IS"[: 2 if requirement else 3],
        ]
        done = subprocess.run([*command, "-c", LOOKS_UP, *names], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return re.findall(r"(?m)^has (.*)", done.stdout)

    if package == "python":
        place = [str(each.version) for each in pythons].index(release)
        found = [present(each.version) for each in pythons[place - 1 : place + 1]]
    else:
        day = neighbours(index_for(), package, release)[1].day
        python = max(p.version for p in pythons if (day - p.day).days > 400)
        more = {"jax": " jaxlib<={}", "scipy": " pillow"}.get(package, "")  # they need these
        found = [
            present(
                python,
                f"{package}=={each.version}{more.format(each.version)}",
                max(each.day, day) + timedelta(7),
            )
            for each in neighbours(index_for(python), package, release)
        ]
    assert found == [names, []]


def test_each_companions_release_exists():
    for companion in (each for each in companions._companions() if "=" in each.pairs):
        listed = [each.version.release for each in index_for().releases(companion.name)]
        for _, own in companion._listed():
            assert any(each[: len(own.parts)] == own.parts for each in listed), companion.name
