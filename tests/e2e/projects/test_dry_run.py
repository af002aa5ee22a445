"""What `sync --dry-run` prints."""

from tests.support.projects import commit, make
from tests.support.standins import write


def test_the_command_says_unknown(machine):
    write(machine.home / "requirements.txt", "six\ntensorflow=>2.4\n")
    done = machine("sync", "--dry-run")
    assert "is unknown" in done.out and "requirements.txt:2: tensorflow=>2.4" in done.err
    write(machine.home / "environment.yml", "dependencies: ['cudatoolkit>11.8,<12']")
    found = machine("sync", "--dry-run", "--json").json
    assert found["wanted"]["cuda"] is None and "no release of cudatoolkit" in found["unknown"][0]


def test_the_command_notes_a_skipped_file(machine):
    write(machine.home / "conda-lock.yml", "package:\n" + "- name: a\n" * 120_000)
    write(machine.home / "requirements.txt", "tensorflow==2.4.0")
    done = machine("sync", "--dry-run")
    assert "needs CUDA 11.0" in done.out and "skipped conda-lock.yml" in done.err


def test_it_gives_the_date_the_python_and_the_compiler(machine):
    files = {"requirements.txt": "torch\n", "k.cu": "", "make.sh": "nvcc -c k.cu"}
    folder = commit(machine.home / "paper", "2022-04-01", files)
    done = machine("sync", folder, "--dry-run", "--gpu", "A100")
    assert "Packages as of 2022-04-01" in done.out and "--as-of today" in done.out
    assert "make.sh:1" in done.out and "1.11.0+cu113" in done.out
    found = machine("sync", folder, "--dry-run", "--json").json
    assert (found["as_of"], found["python"], found["needs_compiler"]) == ("2022-04-01", "3.9", True)
    found = machine("sync", folder, "--dry-run", "--json", "--as-of=today", "--python=3.12").json
    assert (found["as_of"], found["python"], found["wanted"]["cuda"]) == (None, "3.12", None)


def test_a_missing_submodule_stops_a_sync_before_it_makes_anything(machine):
    folder = make(
        machine.home / "paper", {"requirements.txt": "./ops", ".gitmodules": "path = ops"}
    )
    assert "not checked out: ops" in machine("sync", folder, "--dry-run").err
    assert "not checked out: ops" in machine.fails("sync", folder)
    assert not list(machine.envs.iterdir())
