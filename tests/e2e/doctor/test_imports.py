"""`doctor --imports` with a real Python, and the line that says what was not examined."""

import subprocess
import sys

import pytest

from tests.support.extensions import package
from tests.support.standins import library, site, write


@pytest.fixture
def env(machine):
    """A venv with one GPU package, whose Python code each test writes."""
    prefix = machine.home / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    (folder,) = prefix.glob("lib/python3*/site-packages")
    package(
        machine.root / "made", "ops", {"_C.so": {"needs": ["libcudart.so.12"], "rpath": "$ORIGIN"}}
    )
    for path in list(site(machine.root / "made").iterdir()):
        path.rename(folder / path.name)
    library(folder / "ops/libcudart.so.12")
    machine.start = folder / "ops/__init__.py"
    return prefix


def test_the_plain_doctor_imports_nothing_and_says_so(machine, env):
    write(machine.start, f"open({str(machine.home / 'imported')!r}, 'w')")
    last = machine("doctor", env).out.splitlines()[-1]
    assert last.startswith("not examined: ") and "--imports" in last and "--live" in last
    assert not (machine.home / "imported").exists()
    report = machine("doctor", env, "--imports", "--gpu", "A100", "--json").json
    assert report["not_examined"] == ["driver", "live"] and (machine.home / "imported").exists()
    assert [f["message"] for f in report["findings"]] == ["imported: ops 1.0"]
    assert len(machine("doctor", env, "--imports").out.splitlines()) == 3
    assert not list(machine.start.parent.glob("__pycache__"))


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import os; os.abort()", "of ops 1.0 crashes"),
        ("import time; time.sleep(99)", "of ops 1.0 hangs"),
        ("\nraise KeyError('odd')", "ops/__init__.py, line 2"),
        ("import absent", "the package that has the module absent"),
        ("raise TypeError('Descriptors cannot be created directly.')", "protobuf<"),
    ],
)
def test_an_import_that_does_not_pass_is_a_finding(machine, env, source, said):
    write(machine.start, source)
    limit = {"CUDAENV_PROBE_TIMEOUT": 2 if "sleep" in source else None}
    found = machine.only("import-failed", "error", env, "--imports", env=limit)
    assert said in found["text"] + found["fix"]


def test_a_failure_that_was_foreseen_is_one_finding(machine, env):
    write(machine.start, "import ctypes; ctypes.CDLL(__path__[0] + '/_C.so')")
    library(machine.start.with_name("_C.so"), needs=["libnvinfer.so.8"])
    assert (
        "on import: OSError" in machine.only("library-missing", "error", env, "--imports")["text"]
    )


def test_a_gpu_package_with_no_framework_after_another_package(machine, env):
    for path in ("a.py", "a-1.dist-info/RECORD"):
        write(machine.start.parents[1] / path, "a.py,," if "RECORD" in path else "")
    assert machine.only("import-passed", "info", env, "--imports")["message"].endswith("1, ops 1.0")


def test_imports_needs_an_environment(machine):
    assert "needs an environment" in machine.fails("doctor", "--imports", code=2)
