"""What each release stored must open in every later one. Never edit a frozen copy."""

import json

import pytest

from tests.support import interface, shells
from tests.support.machine import REPOSITORY

BOUND = {"cuda": "8.0.61", "cudnn": "6.0.21"}


@pytest.fixture(
    params=sorted((REPOSITORY / "tests/data").glob("format-*.json")), ids=lambda p: p.stem
)
def thawed(machine, request):
    return interface.thaw(machine, request.param)


def test_every_command_option_and_json_key_of_each_release_is_still_there(machine):
    today = interface.describe(machine)
    releases = sorted((REPOSITORY / "tests/data").glob("interface-*.json"))
    assert releases
    for release in releases:
        promised = json.loads(release.read_text())
        lost = {name: set(items) - set(today.get(name, ())) for name, items in promised.items()}
        assert {name: items for name, items in lost.items() if items} == {}, release.name


def test_the_lockfile_the_view_and_the_store_open(thawed):
    assert thawed.binding("paper") == BOUND and thawed.findings("paper") == {}
    found = {c["found_by"]: c for c in thawed.components()}
    assert found["store"]["built_for"] == "8.0" and found["added"]["version"] == "8.0.61"
    assert found["config"]["version"] == "2.18.3"


@pytest.mark.parametrize("shell", ["bash", "fish", "tcsh"])
@pytest.mark.sampled
def test_old_hooks_and_new_ones_undo_each_other(thawed, shell):
    thawed("bind", thawed.environment("new"), "--cuda", "8", "--cudnn", "none", "--build-only")
    steps = ["activate new", "activate --stack paper", ("sh", "env nvcc"), "activate --stack new"]
    seen, result = shells.play(thawed, "conda", shell, [*steps, *["deactivate"] * 3])
    assert "release 8.0" in result.out and "/paper/" in seen[2]["LD_LIBRARY_PATH"]
    assert "LD_LIBRARY_PATH" not in seen[4] and "CUDA_HOME" not in seen[-1]


def test_the_project_is_still_in_step(thawed):
    result = thawed("sync", "paper", "--locked", "--json", env={"CUDAENV_CONDA": "/bin/false"}).json
    assert not result["updated"] and not result["lock_written"]


def test_exports_still_work_and_hold_their_view(thawed):
    thawed("bind", "paper", "--cuda", "8", "--cudnn", "none"), thawed("gc", "--older-than", "0")
    thawed.paste(". ./profile; ls $CUDA_HOME/lib64/libcudnn.so.6")
    assert thawed("doctor", "paper").out.count("[export-stale]") == 4


def test_an_environment_with_old_hooks_is_known_to_have_moved(thawed):
    (thawed.envs / "paper").rename(thawed.envs / "new")
    said = thawed.fails("run", "new", "--", "nvcc")
    thawed.paste(said.partition("Bind it again: ")[2])
    assert "release 8.0" in thawed.sh("new", "nvcc --version")


def test_what_format_2_added_opens(machine):
    interface.thaw(machine, REPOSITORY / "tests/data/format-2.json")
    assert machine.sh("building", "echo $CUDAARCHS ${LD_LIBRARY_PATH-unset}") == "60 unset"
    venv = machine.home / "venv"
    assert machine.binding(venv) == BOUND
    for environment in ("building", venv):
        assert machine("status", environment, "--json").json["always"]
        assert machine.findings(environment) == {}
        machine("unbind", environment)
    assert not list(machine.root.rglob("00-cudaenv.pth"))
