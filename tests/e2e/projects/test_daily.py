"""The commands of every day, from any folder of a project."""

import os
import re
import shutil

import pytest

from tests.support import material, small_packages
from tests.support.machine import REPOSITORY, snapshot
from tests.support.standins import write
from tests.support.syncing import project

PREFIX = ["sh", "-c", "echo $CONDA_PREFIX"]


@pytest.fixture
def folder(lab):
    """A synced project that has only a binding."""
    folder = write(lab.home / "paper/cudaenv.yml", "cuda: '8.0'\n").parent
    lab("sync", folder, "--prefix", lab.environment("own"), "--yes")
    return folder


def test_each_command_finds_the_environment_from_a_folder_inside(lab, folder):
    prefix = str(lab.envs / "own")
    write(folder / "third_party/lib/.git", "gitdir: ../../.git/modules/lib")
    for inner in (
        write(folder / "docs/requirements.txt", "sphinx").parent,
        folder / "third_party/lib",
    ):
        assert (
            lab("run", *PREFIX, cwd=inner).out
            == lab("run", "--", *PREFIX, cwd=inner).out
            == f"{prefix}\n"
        )
        assert lab("sync", "--json", cwd=inner).json["environment"] == prefix
    for words in ("status", "doctor", "why cudart", "bind --cuda 8.0 --dry-run"):
        assert lab(*words.split(), "--json", cwd=inner).json["environment"] == prefix
    assert prefix in lab("export", "dotenv", cwd=inner).out
    assert f"{folder}/cudaenv.lock already has" in lab("lock", cwd=inner).out
    lab("lock", "--check", cwd=inner)
    assert "own is no longer bound" in lab("unbind", cwd=inner).out


def test_a_sync_that_changes_nothing_imports_no_slow_library(lab, folder):
    said = lab("sync", folder, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    imported = set(re.findall(r"(?m)^import time:.*\| +(\w+)$", said))
    assert "typer" in imported
    assert not imported & {"requests", "markdown_it", "rattler"}


def test_a_name_and_an_active_environment_come_before_the_project(lab, folder):
    other = f"{lab.envs}/other\n"
    assert lab("run", "other", *PREFIX, cwd=folder).out == other
    assert lab("run", *PREFIX, cwd=folder, env={"CONDA_PREFIX": other.strip()}).out == other
    assert lab("run", "echo", "a", "--", "b", cwd=folder).out == "a -- b\n"
    assert "no environment called tf41" in lab.fails("run", "tf41", "--", "true", cwd=folder)
    assert "Did you mean tf14" in lab.fails("run", "tf41", "python")
    said = lab.fails("run", "pyhton", "a.py", code=127, cwd=folder)
    assert said == "error: the program pyhton was not found\n"
    assert "takes a command" in lab.fails("run", "tf14", code=2, cwd=folder)


@pytest.mark.parametrize("mark", [".git/HEAD", "environment.yml", "cudaenv.yml"])
def test_another_project_inside_is_not_taken_for_this_one(lab, folder, mark):
    inner = folder / "inner"
    (
        write(inner / mark, "name: inner\n" * (mark == "environment.yml")),
        write(inner / "requirements.txt", "six"),
    )
    assert "run: cudaenv sync" in lab.fails("run", "python", "x.py", code=2, cwd=inner)
    assert lab("sync", "--dry-run", "--json", cwd=inner).json["file"].startswith(str(inner))


def test_sync_finds_the_top_of_a_new_clone(machine):
    top = write(machine.home / "paper/requirements.txt", "six").parent
    write(top / ".git/HEAD", "")
    done = machine("sync", "--dry-run", "--json", cwd=write(top / "src/a/b.py", "").parent)
    assert (
        done.json["file"] == str(top / "requirements.txt") and f"The project is {top}" in done.err
    )


def test_a_strangers_environment_cannot_claim_a_project(lab, folder):
    material.needs_root()
    os.chown(lab.envs / "own", 61001, 61001)
    assert "no environment was named" in lab.fails("run", "true", code=2, cwd=folder)


def test_run_warns_in_one_line_until_the_files_are_as_at_the_last_sync(lab, folder):
    def warning(*name):
        return lab("run", *name, "true", cwd=folder).err

    settings = folder / "cudaenv.yml"
    assert warning() == ""
    settings.write_text("cuda: '8.0'  # for the paper\n")
    line = f"warning: cudaenv.yml has changed since the last sync. Run: cudaenv sync {folder}\n"
    assert warning() == warning("own") == line
    lab("sync", cwd=folder)
    os.utime(settings, (0, 0))  # as after a switch of branches and back
    assert warning() == ""
    lab("bind", "--cuda", "8.0", "--cudnn", "none", cwd=folder), lab("lock", cwd=folder)
    assert warning() == ""
    write(folder / "requirements.txt", "six")
    assert "requirements.txt has changed" in warning()
    shutil.rmtree(folder)
    assert lab("run", "own", "true").err == ""


def test_the_last_line_of_sync_runs_the_project_from_any_folder(user):
    folder = project(user, "leaf")
    write(folder / "train.py", "import leaf\nif __name__ == '__main__':\n    print('ran')\n")
    said = user("sync", folder).out
    assert user.paste(said.rpartition("Or run: ")[2], cwd=user.root).out == "ran\n"


def test_the_lock_is_checked_with_no_network_conda_or_environment(user, index):
    folder = project(user, "leaf")
    checks = (["lock", "--check"], ["sync", "--locked", "--dry-run"])
    bare = {
        "env": {"CUDAENV_CONDA": "/bin/false", "CUDAENV_HOME": user.root / "none"},
        "cwd": folder,
    }
    for check in checks:
        assert "has no cudaenv.lock" in user.fails(*check, **bare)
    user("sync", folder)
    shutil.rmtree(user.envs / "paper")
    index.asked.clear()
    before = snapshot(user.root)
    for check in checks:
        user(*check, **bare)
    assert snapshot(user.root) == before and index.asked == []
    lock = folder / "cudaenv.lock"
    lock.write_text(lock.read_text().replace(f"machine: {os.uname().machine}", "machine: other"))
    user(*checks[0], **bare)
    write(folder / "train.py", "import six\nif __name__ == '__main__':\n    pass\n")
    assert "it lacks six, for train.py:1" in user.fails(*checks[0], **bare)
    project(user, "leaf", "six")
    for check in checks:
        assert "list of packages has changed" in user.fails(*check, **bare)
    lock.write_text("<<<<<<< ours\n")
    assert "merge conflict" in user.fails(*checks[0], **bare)


@pytest.mark.parametrize("words", ["add numpy", "add numpy>=2", "remove numpy", "install numpy"])
def test_a_python_package_is_sent_to_the_projects_file(machine, words):
    assert "cudaenv init" in machine.fails(*words.split(), code=2)
    said = machine.fails(*words.split(), code=2, cwd=small_packages.project(machine))
    assert f"`{words.split()[1]}` in environment.yml" in said and "cudaenv sync" in said


def test_a_bare_machine_is_told_how_to_create_the_environment(machine):
    bind = ["bind", "tf14", "--cuda", "8.0", "--cudnn", "6.0"]
    said = machine.fails(*bind)
    assert "Miniforge" in said and "conda create -n tf14" in said
    machine.use_conda()
    assert "create -n tf14 -c conda-forge python" in machine.fails(*bind)
    machine.environment("tf14")
    assert "come from NVIDIA (about 1.7 GB)" in machine.fails(*bind)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ini", ["init"]),
        ("init torchv", ["torchvision"]),
        ("init --from tf", ["tf14"]),
        ("init --gpu H", ["H100"]),
        ("sync --f", ["--file", "--fresh", "--force"]),
        ("sync --upgrade to", ["tools", "torch"]),
        ("lock --env ot", ["other"]),
        ("install cudn", ["cudnn"]),
    ],
)
def test_completion(lab, typed, offered):
    shutil.copy(REPOSITORY / "tests/data/project-lock-3.yml", lab.home / "cudaenv.lock")
    words = {"COMP_WORDS": f"cudaenv {typed}", "COMP_CWORD": len(typed.split())}
    assert lab(env=words | {"_CUDAENV_COMPLETE": "complete_bash"}).out.split() == offered
