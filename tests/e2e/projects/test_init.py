"""`init`, for a new project and for an environment that was made by hand."""

import shutil

import pytest
import yaml

from tests.support import hosts, material, small_packages
from tests.support.machine import Machine, snapshot
from tests.support.small_wheels import PYTHON, source_tree
from tests.support.standins import write
from tests.support.syncing import by_hand, imported


@pytest.fixture
def folder(machine):
    (folder := machine.home / "my paper").mkdir()
    return folder


def test_it_is_for_this_machines_card(machine, folder):
    machine.variables |= hosts.running(machine.root / "host")
    said = machine("init", "pytorch", "torchvision", cwd=folder).out
    assert said.endswith("Then run: cudaenv sync\n") and "torch" in said
    plan = machine("sync", "--dry-run", "--json", cwd=folder).json
    assert plan["gpu_problems"] == plan["moved"] == [] and plan["as_of"] is None
    assert yaml.safe_load((folder / "environment.yml").read_text())["name"] == "my-paper"


@pytest.mark.parametrize(
    ("words", "file", "code", "said"),
    [
        ("torch", "requirements.txt", 1, "a project already"),
        ("torch", "cudaenv.yml", 1, "replaces no file"),
        ("--from tf14", "environment.yaml", 1, "replaces no file"),
        ("tourch", "a.py", 2, "Did you mean torch"),
        ("torch --gpu H1000", "a.py", 2, "H100"),
        ("torch --gpu K80,B200", "a.py", 1, "no one build of torch"),
        ("torch --from tf14", "a.py", 2, "Give no framework"),
        ("--from other", "a.py", 1, "no package and no binding"),
    ],
)
@pytest.mark.sampled
def test_a_refusal_writes_nothing(lab, folder, words, file, code, said):
    lab("bind", "tf14")
    before = snapshot(write(folder / file, "").parent)
    assert said in lab.fails("init", *words.split(), code=code, cwd=folder)
    assert snapshot(folder) == before


def test_a_colleague_gets_an_environment_that_was_made_by_hand(user, index, folder):
    prefix = user.envs / "mine"
    user.call(
        [material.installer(), "create", "-y", "-p", prefix, f"python={PYTHON}", "pip", "tool=1"]
    )
    for place in (folder / "ext", user.home / "elsewhere"):
        for name, text in source_tree(place.name, "1.0").items():
            write(place / name, text)
        by_hand(user, prefix, "install", "-e", place)
    by_hand(user, prefix, "install", "branch", "leaf==2.0", "--index-url", index.url)
    user.toolkit("8.0.61", cudnn="6.0.21"), user.toolkit("10.0.130", cudnn="7.6.5")
    user("bind", "mine", "--cuda", "8.0", "--cudnn", "6")
    write(prefix / "conda-meta/state", '{"env_vars": {"TOKEN": "hunter2"}}')
    said = user("init", "--from", "mine", cwd=folder).err
    assert "elsewhere 1.0 from" in said and "TOKEN" in said
    assert not any(
        b"hunter2" in text or b"/local/" in text for text in snapshot(folder).values() if text
    )

    colleague = Machine(user.root / "colleague")
    own = ("HOME", "CUDAENV_HOME", "MAMBA_ROOT_PREFIX", "CONDA_ENVS_PATH")
    colleague.variables = user.variables | {name: colleague.variables[name] for name in own}
    colleague("sync", shutil.copytree(folder, colleague.home / "paper"))
    theirs = colleague.envs / "mine"
    assert small_packages.installed(theirs) == small_packages.installed(prefix)
    assert [imported(colleague, theirs, name) for name in ("leaf", "ext")] == ["2.0", "1.0"]
    assert (
        colleague.binding("mine") == user.binding("mine") == {"cuda": "8.0.61", "cudnn": "6.0.21"}
    )
