import socket
import sys
from pathlib import Path

import pytest

from cudaenv.packages import import_test
from cudaenv.packages.import_test import ImportOutcome, ImportTest
from tests.support.standins import write

NO_DRIVER = "raise ImportError('libcuda.so.1: cannot open shared object file: No such file')"


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    for name in ("CUDAENV_HOST_ROOT", "CUDAENV_HOME", "CUDAENV_SEARCH_PATH", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CUDA_HOME", raising=False)


def run_all(*sources, needs=(), **variables):
    tests = [ImportTest(str(n), str(n), text, frozenset(needs)) for n, text in enumerate(sources)]
    return list(import_test.run(tests, Path(sys.executable), variables, set()))


def run(source, **variables):
    (result,) = run_all(source, **variables)
    return result


def outcomes(*sources, **more):
    return [result.outcome.value for result in run_all(*sources, **more)]


def test_a_right_result_passes_and_a_wrong_one_fails():
    assert run("expect([[19.0, 22.0], [43.0, 50.0]])").outcome is ImportOutcome.PASSED
    assert run("expect(A)").cause.startswith("ValueError: wrong result")


def test_the_cause_is_the_exception_and_not_the_advice_after_it():
    result = run("raise TypeError('Descriptors cannot be created.\\nMore information: a page')")
    assert result.is_failure and result.cause == "TypeError: Descriptors cannot be created."


def test_a_crash_and_a_hang_are_results(monkeypatch):
    assert run("import os; os.abort()")[2:4] == (ImportOutcome.CRASHED, "Python crashed: Aborted")
    monkeypatch.setattr(import_test, "_SECONDS", 0.2)
    assert run("import time; time.sleep(60)").outcome is ImportOutcome.TIMED_OUT


def test_the_drivers_stub_stands_in_where_there_is_no_driver(tmp_path):
    looks = "os.path.exists(os.environ.get('LD_LIBRARY_PATH', '') + '/libcuda.so.1')"
    source = f"import os\nif not {looks}: {NO_DRIVER}"
    write(tmp_path / "toolkit/lib64/stubs/libcuda.so", "")
    assert run(source, CUDA_HOME=str(tmp_path / "toolkit")).outcome is ImportOutcome.PASSED


def test_a_package_that_needs_the_driver_is_unknown_and_not_broken():
    result = run(NO_DRIVER)
    assert result.outcome is ImportOutcome.UNCHECKED and not result.is_failure


def test_a_modules_name_stays_text():
    result = run(import_test.source_for(["json", "a'); print('b"]))
    assert result.cause.startswith("ModuleNotFoundError")


def test_those_that_pass_share_a_child_and_the_rest_go_on_after_a_failure(monkeypatch):
    leaves, finds = "import sys; sys.left = 1", "import sys; sys.left"
    assert outcomes(leaves, finds) == ["passed", "passed"]
    monkeypatch.setattr(import_test, "_SECONDS", 0.5)
    stopping = ("1 / 0", "import sys; sys.exit(0)", "import os; os.abort()", "while 1: pass")
    assert outcomes("", *stopping, "") == [
        *("passed", "failed", "failed", "crashed", "timed-out", "passed")
    ]


def test_a_failure_that_only_an_earlier_import_causes_is_none():
    assert outcomes("import os; del os.sep", "import os; os.sep") == ["passed", "passed"]


def test_what_needs_a_failed_package_is_not_tried():
    assert outcomes("1 / 0", "", needs=["0"]) == ["failed"]


def test_the_child_and_its_children_have_no_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        connects = f"import socket; socket.create_connection({server.getsockname()})"
        exec(connects + ".close()")
        assert run(connects)[2:4] == (ImportOutcome.UNCHECKED, "it needs the network")
        in_child = (
            f"import subprocess, sys; subprocess.check_call([sys.executable, '-c', {connects!r}])"
        )
        assert run(in_child).outcome is ImportOutcome.UNCHECKED


def test_it_has_an_empty_folder_and_no_display():
    assert run("import os; assert not os.listdir()").outcome is ImportOutcome.PASSED
    assert run("import os; os.environ['DISPLAY']", DISPLAY=":0").cause == "it needs a display"
