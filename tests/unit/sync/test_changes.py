"""What must change in an environment, as a table."""

from dataclasses import replace

import pytest

from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.installers.installed import Installed, PipPackage
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.lock.resolution import CondaEntry, PipEntry, Resolution
from cudaenv.sync.changes import Why
from cudaenv.sync.comparison import Comparison
from cudaenv.sync.state import Applied

ONE, TWO = (PipEntry("six", version, "default", sha256=(version * 64,)) for version in "12")
OTHER_FILE = PipEntry("six", "1", "default", sha256=("f" * 64,))
SYNCED = Applied(pip={"six": ONE}, stamps={"six": 1}, own_pip=frozenset({"six"}))
OURS, BY_HAND = PipPackage("six", "1", stamp=1), PipPackage("six", "2", stamp=2)
SAME_BY_HAND = PipPackage("six", "1", stamp=2)
CHECKOUT = PipPackage("six", "9", stamp=2, url="file:///six", is_editable=True)
TOOL = CondaEntry("tool", "1", "0", sha256="a")


def changes(installed, applied, conda=(), pip=(), **more):
    wanted = Resolution(None, None, "", "", conda, pip)
    found = Comparison(PackageRequest(), wanted, installed, applied, **more).changes()
    return [change.why for change in found.all] or ("kept" if found.notes_on_kept else [])


@pytest.mark.parametrize(
    ("wanted", "there", "applied", "more", "expected"),
    [
        (ONE, None, Applied(), {}, [Why.NEEDED]),
        (ONE, None, SYNCED, {}, [Why.MISSING]),
        (ONE, OURS, SYNCED, {}, []),
        (TWO, OURS, SYNCED, {}, [Why.OTHER_RELEASE]),
        (OTHER_FILE, OURS, SYNCED, {}, [Why.OTHER_RELEASE]),
        (ONE, BY_HAND, SYNCED, {}, [Why.CHANGED_BY_HAND]),
        (ONE, SAME_BY_HAND, SYNCED, {}, [Why.CHANGED_BY_HAND]),
        (ONE, SAME_BY_HAND, Applied(), {"adopts": True}, []),
        (ONE, CHECKOUT, SYNCED, {}, "kept"),
        (ONE, CHECKOUT, SYNCED, {"is_exact": True}, [Why.CHANGED_BY_HAND]),
        (None, OURS, SYNCED, {}, [Why.NOT_NEEDED]),
        (None, SAME_BY_HAND, SYNCED, {}, []),
        (None, OURS, Applied(pip={"six": ONE}, stamps={"six": 1}), {}, []),
    ],
)  # fmt: skip
def test_a_pip_package(wanted, there, applied, more, expected):
    installed = Installed(pip={"six": there} if there else {})
    assert changes(installed, applied, pip=(wanted,) if wanted else (), **more) == expected


@pytest.mark.parametrize(
    ("wanted", "there", "more", "expected"),
    [
        ([TOOL], ["tool=1=0"], {}, []),
        ([TOOL], [], {}, [Why.MISSING]),
        ([TOOL], ["tool=2=0"], {}, [Why.CHANGED_BY_HAND]),
        ([TOOL], ["tool=2=0", "mine=1=0"], {}, "kept"),
        ([TOOL], ["tool=2=0", "unrelated=1=0"], {}, [Why.CHANGED_BY_HAND]),
        ([TOOL], ["tool=2=0", "mine=1=0"], {"is_exact": True}, [Why.CHANGED_BY_HAND]),
        ([CondaEntry("tool", "1", "0", sha256="b")], ["tool=1=0"], {}, [Why.OTHER_RELEASE]),
        ([], ["tool=1=0", "mine=1=0"], {}, [Why.NOT_NEEDED]),
        ([], ["tool=2=0"], {}, []),
    ],
)
def test_a_conda_package(wanted, there, more, expected):
    installed = Installed(
        {text.partition("=")[0]: CondaPackage(*text.split("=")) for text in there}
    )
    needs = {name: ["tool >1"] if name == "mine" else [] for name in installed.conda}
    installed = replace(installed, depends=needs)
    applied = Applied(conda={"tool": TOOL}, own_conda=frozenset({"tool"}))
    assert changes(installed, applied, conda=tuple(wanted), **more) == expected
