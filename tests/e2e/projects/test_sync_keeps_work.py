"""What uv, pip, git and conda would delete, reset or run, they do not unasked."""

import shutil
from pathlib import Path

import pytest

from tests.support import material, projects, small_packages
from tests.support.small_packages import installed
from tests.support.small_wheels import source_tree
from tests.support.standins import write
from tests.support.syncing import by_hand, imported, project, run_uv, uv_project, wheels


def library(machine, version="1"):
    return projects.commit(machine.root / "lib", "2020-01-01", source_tree("mylib", version))


@pytest.mark.real  # it downloads two Pythons
def test_a_venv_whose_python_had_an_update_is_kept(machine, index):
    base = machine.root / "base"
    material.create(base, ["python=3.12.3"])
    folder = uv_project(machine, index, "leaf", python=base / "bin/python")
    machine("sync", folder)
    venv = folder / ".venv"
    notes = write(venv / "notes.txt", "mine")
    by_hand(machine, venv, "install", "six")
    shutil.rmtree(base)
    material.create(base, ["python=3.12.4"])
    write(folder / "own/pyproject.toml", "")
    projects.make(folder / "own", source_tree("own", "1"))
    sources = '[tool.uv.sources]\nown = { path = "own", editable = true }\n'
    uv_project(machine, index, "branch", "own", more=sources, python=base / "bin/python")
    machine("sync", folder)
    assert notes.exists()
    assert [imported(machine, venv, name) for name in ("six", "branch", "own")] == [
        "1.0",
        "1.0",
        "1",
    ]
    assert not machine("sync", folder, "--locked", "--json").json["updated"]


def test_a_venv_that_is_for_another_python_is_refused_and_kept(machine, index):
    folder = uv_project(machine, index, "leaf")
    machine("sync", folder)
    notes = write(folder / ".venv/notes.txt", "mine")
    uv_project(machine, index, "branch")
    for file in (folder / "uv.lock", folder / "pyproject.toml"):
        write(file, file.read_text().replace(">=3.10", ">=3.99"))
    assert "3.99" in machine.fails("sync", folder, "--yes")
    assert notes.exists() and machine.findings(folder / ".venv") == {}


def test_locked_makes_a_venv_exactly_the_lock(machine, index):
    folder = uv_project(machine, index, "branch")
    machine("sync", folder)
    by_hand(machine, folder / ".venv", "uninstall", "branch")
    by_hand(machine, folder / ".venv", "install", "leaf==1.0", "six")
    assert machine("sync", folder, "--locked", "--json").json["updated"]
    versions = [imported(machine, folder / ".venv", name) for name in ("branch", "leaf", "six")]
    assert versions == ["1.0", "3.0", "1.0"]


@pytest.mark.parametrize("options", [["--locked"], []])
def test_a_venv_follows_a_commit_that_moves_in_uv_lock(machine, index, options):
    repository = library(machine)
    folder = uv_project(machine, index, "leaf", f"mylib @ git+file://{repository}")
    machine("sync", folder)
    projects.commit(repository, "2020-01-02", {"mylib.py": "version = 'moved'"})
    run_uv(machine, "lock", "--upgrade-package", "mylib", cwd=folder)
    machine("sync", folder, *options)
    assert imported(machine, folder / ".venv", "mylib") == "moved"


@pytest.fixture
def checkout(user):
    """The line, and the module in its checkout."""
    line = f"-e git+file://{library(user)}#egg=mylib"
    user("sync", project(user, line))
    return line, Path(imported(user, user.envs / "paper", "mylib", "__file__"))


def edit(module):
    write(module, "version = 'mine'")


def commit(module):
    projects.commit(module.parent, "2020-02-01", {module.name: "version = 'mine'"})


@pytest.mark.parametrize("work", [edit, commit])
@pytest.mark.sampled
def test_work_in_a_checkout_is_never_reset(user, checkout, work):
    line, module = checkout
    work(module)
    folder = project(user, line, "six")
    user("sync", folder)
    assert imported(user, user.envs / "paper", "mylib") == "mine" and "six-1.0" in wheels(user)
    shutil.rmtree(user.envs / "paper")
    assert "used as it is" in user("sync", folder).err
    assert imported(user, user.envs / "paper", "mylib") == "mine"
    projects.git(library(user, "2"), "tag", "v2")
    said = user.fails("sync", project(user, line.replace("#", "@v2#"), "six"), "--yes")
    assert f"{module.parent} has changes of its own" in said and "mine" in module.read_text()


def test_a_new_file_in_a_checkout_is_work_too(user, checkout):
    line, module = checkout
    mine = write(module.with_name("new.py"), "mine")
    projects.git(
        projects.commit(user.root / "lib", "2020-02-01", {"new.py": "theirs"}), "tag", "v2"
    )
    user("sync", project(user, line.replace("#", "@v2#")), code=None)
    assert mine.read_text() == "mine"


@pytest.mark.real
def test_a_checkout_is_fetched_again_only_for_a_changed_line(user, checkout):
    line, module = checkout
    projects.git(library(user, "2"), "tag", "v2")
    write(module.parent / "mylib.egg-info/PKG-INFO", "")
    user("sync", project(user, line, "six"))
    assert imported(user, user.envs / "paper", "mylib") == "1"
    user("sync", project(user, line.replace("#", "@v2#"), "six"))
    assert imported(user, user.envs / "paper", "mylib") == "2"


def test_the_projects_own_folder_is_not_moved_away_for_a_checkout(user):
    folder = project(user, f"-e git+file://{library(user)}#egg=mylib")
    mine = write(folder / "src/mylib/mine.py", "mine")
    assert "is in the way" in user.fails("sync", folder, env={"PIP_SRC": folder / "src"})
    assert mine.exists()


def test_mamba_removes_a_package_of_the_users_only_after_a_question(machine):
    channel = small_packages.channel_for(machine, micromamba := material.program("micromamba"))
    small_packages.publish(channel, "mine", depends=["tool 1"])
    paper = machine.envs / "paper"
    machine("sync", small_packages.project(machine, "tool=1"))
    machine.call([micromamba, "install", "-yp", paper, "mine"])
    folder = small_packages.project(machine, "tool=2")
    assert "would remove mine, which you installed" in machine.fails("sync", folder)
    assert installed(paper) == ["mine-1-0", "tool-1-0"] and machine.findings("paper") == {}
    assert " - mine=1=0" in machine("sync", folder, "--yes").err


def test_the_doctors_fix_of_a_binding_changes_no_package(user, index):
    user.toolkit("8.0.61", cudnn="6.0.21"), user.toolkit("10.0.130")
    folder = project(user, "leaf<3")
    write(folder / "cudaenv.yml", "cuda: 8.0\ncudnn: 6.0\n")
    user("sync", folder)
    by_hand(user, user.envs / "paper", "install", "--index", index.url, "leaf==3.0")
    user("bind", "paper", "--cuda", "10.0")
    user("doctor", "paper", "--fix", "--yes")
    assert user.binding("paper") == {"cuda": "8.0.61", "cudnn": "6.0.21"}
    assert wheels(user) == ["leaf-3.0"] and user.findings("paper") == {}


def test_reading_a_project_starts_no_program_that_it_names(machine):
    origin = projects.commit(machine.root / "origin", "2020-01-01", {"requirements.txt": "six\n"})
    projects.git(origin, "config", "uploadpack.allowFilter", "true")
    folder, sign = machine.home / "archive", machine.root / "it-ran"
    clone = ["clone", "--no-checkout", "--filter=blob:none", f"file://{origin}", folder]
    projects.git(machine.home, *clone)
    write(folder / "requirements.txt", "six\n")
    program = write(folder / "git", f"#!/bin/sh\ntouch {sign}\nexit 1\n", 0o755)
    programs = ("remote.origin.uploadpack", "core.fsmonitor", "core.pager", "diff.x.textconv")
    for key in (*programs, "filter.x.clean", "gpg.program", "diff.external"):
        projects.git(folder, "config", key, str(program))
    projects.git(folder, "config", "protocol.file.allow", "always")
    write(folder / ".git/info/attributes", "* diff=x filter=x\n")
    found = machine("sync", folder, "--dry-run", "--json").json
    assert not sign.exists() and found["as_of"] == "2020-01-01"
    machine("sync", folder, "--dry-run", env={"PATH": f":{machine.variables['PATH']}"})
    assert not sign.exists()
