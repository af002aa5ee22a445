import os
import venv

import pytest

from cudaenv.packages import import_test
from cudaenv.packages.import_test import ImportOutcome
from tests.support.standins import write

HAS_HELPER = len(os.sched_getaffinity(0)) > 1
# The helper takes the last name first, so it has met the others when it comes to this one.
WAIT = """
import glob, time
while not glob.glob(big.__path__[0] + "/__pycache__/ahead.*.pyc"):
    time.sleep(0.01)
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(import_test, "_SECONDS", 30)
    venv.create(tmp_path / "env", symlinks=True)
    return next(tmp_path.glob("env/lib/*/site-packages"))


def package(folder):
    for name in ("__init__", "ahead", "used", "never/__init__"):
        write(folder / f"{name}.py", "")
    write(folder / "broken.py", "print 'for Python 2'\n")
    write(folder / "warns.py", "1 is 1\n")


def run(site, source, **variables):
    return import_test.run("it", source, site.parents[2] / "bin/python", variables)


def compiled(folder):
    return {path.name.partition(".")[0] for path in folder.rglob("*.pyc*")}


def test_the_folders_that_an_import_enters_are_compiled_in_silence(site):
    package(site / "big")
    result = run(site, "import big.used" + (WAIT if HAS_HELPER else ""), PYTHONSAFEPATH="1")
    assert result[1:] == (ImportOutcome.PASSED, "", "")
    assert ("ahead" in compiled(site)) == HAS_HELPER
    assert not compiled(site / "big/never")


def test_a_folder_outside_the_environment_gets_only_what_is_imported(site, tmp_path):
    package(site / "big"), package(tmp_path / "project/mine")
    write(site / "editable.pth", f"{tmp_path}/project\n")
    run(site, "import big.used, mine.used" + (WAIT if HAS_HELPER else ""))
    assert compiled(tmp_path / "project") == {"__init__", "used"}


def test_nothing_is_written_where_bytecode_is_not_wanted(site):
    package(site / "big")
    run(site, "import big.used, time; time.sleep(0.2)", PYTHONDONTWRITEBYTECODE="1")
    assert not compiled(site)


@pytest.mark.parametrize("lack", ["del os.sched_getaffinity", "sys.modules['_socket'] = None"])
def test_a_python_that_cannot_start_the_helper_still_passes(site, lack):
    package(site / "big")
    write(site / "sitecustomize.py", f"import os, sys; {lack}\n")
    assert run(site, "import big.used")[1:] == (ImportOutcome.PASSED, "", "")


def test_a_broken_module_that_is_imported_is_still_the_cause(site):
    package(site / "big")
    assert run(site, "import big.broken").cause.startswith("SyntaxError")
