"""An environment belongs to one project, and one of the user's own is taken only to add to it."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import material, small_packages
from tests.support.machine import snapshot
from tests.support.projects import make
from tests.support.small_packages import installed, publish
from tests.support.small_wheels import PYTHON, source_tree
from tests.support.standins import write
from tests.support.syncing import by_hand, imported, project, run_uv, uv_project, wheels
from tests.support.terminal import Terminal

CONDAS = [material.slow("conda"), "micromamba"]


def made_by_hand(user, index):
    prefix, program = user.envs / "paper", user.variables["CUDAENV_CONDA"]
    user.call([program, "create", "-qyp", prefix, f"python={PYTHON}", "pip", "tool=1"])
    by_hand(user, prefix, "install", "--index", index.url, "leaf==2.0")
    return prefix


@pytest.mark.parametrize("conda", CONDAS)
def test_yes_does_not_change_the_python_of_an_environment_of_that_name(user, index, conda):
    user.variables["CUDAENV_CONDA"] = material.program(conda)
    prefix = made_by_hand(user, index)
    publish(user.root / "channel", "python", "3.99.0")
    before = snapshot(prefix)
    said = user.fails("sync", small_packages.project(user, "python=3.99"), "--yes")
    assert f"python={PYTHON}.0=0 -> python=3.99.0=0" in said
    assert "leaf 2.0 (pip) would no longer import" in said and f"--prefix {prefix}" in said
    assert snapshot(prefix) == before


@pytest.mark.parametrize(
    ("lines", "conda", "change", "settings"),
    [
        (["leaf==1.0"], "", "leaf 2.0 -> 1.0", {}),
        (["picky"], "", "leaf 2.0 -> 3.0", {}),
        (["six"], "tool=2", "tool=1=0 -> tool=2=0", {}),
        (["six"], "leaf", "leaf 2.0 -> conda's", {}),
        (["picky"], "", "leaf 2.0 -> 3.0", {"PIP_UPGRADE": "1"}),
    ],
)
@pytest.mark.sampled
def test_a_change_to_any_package_takes_prefix(user, index, lines, conda, change, settings):
    index.add("picky", "1", "2025-02-01", requires=["leaf>2"])
    publish(user.root / "channel", "leaf", "9", depends=["python"])
    prefix, folder = made_by_hand(user, index), project(user, *lines, conda=conda)
    before = snapshot(prefix)
    said = user.fails("sync", folder, "--yes", env=settings)
    assert change in said and snapshot(prefix) == before
    command = said.partition("name it: ")[2].splitlines()[0]
    assert change in user.paste(command, env=settings).err


def test_yes_takes_an_environment_over_where_packages_are_only_added(user, index):
    publish(user.root / "channel", "other")
    prefix, folder = (
        made_by_hand(user, index),
        project(user, "branch", "leaf<3", conda="tool=1, other"),
    )
    assert "None of its packages would change" in user.fails("sync", folder)
    user("sync", folder, "--yes")
    assert wheels(user) == ["branch-1.0", "leaf-2.0"] and "tool-1-0" in installed(prefix)


def test_a_change_that_shows_only_later_is_not_made_either(user, index):
    """What a package requires is known only once it is built."""
    made_by_hand(user, index)
    folder = project(user, "-e ./ops")
    files = source_tree("ops", "1")
    files["backend.py"] = files["backend.py"].replace("Name:", "Requires-Dist: leaf>2\\nName:")
    make(folder / "ops", files)
    assert "leaf 2.0 -> 3.0" in user.fails("sync", folder, "--yes")
    user.fails("sync", folder, "--yes")
    assert "leaf-2.0" in wheels(user)


def test_the_question_lists_what_would_change(user, index):
    made_by_hand(user, index)
    terminal = Terminal(user, [*user.program, "sync", project(user, "leaf==1.0", conda="tool=2")])
    terminal.wait_for(lambda: b"[y/N]" in terminal.shown)
    asked = terminal.shown.decode()
    terminal.type("y\n")
    assert terminal.finish() == 0 and wheels(user) == ["leaf-1.0"]
    assert "tool=1=0 -> tool=2=0" in asked and "leaf 2.0 -> 1.0" in asked


def test_the_question_about_a_venv_lists_it_too(machine, index):
    folder = uv_project(machine, index, "leaf")
    run_uv(machine, "venv", cwd=folder)
    by_hand(machine, folder / ".venv", "install", "leaf==1.0")
    assert "leaf 1.0 -> 3.0" in machine.fails("sync", folder)
    machine("sync", folder, "--yes")
    assert imported(machine, folder / ".venv", "leaf") == "3.0"


def clones(machine):
    small_packages.channel_for(machine)
    return [
        shutil.copytree(small_packages.project(machine, f"tool={v}"), machine.home / f"clone-{v}")
        for v in "12"
    ]


def synced(machine, folder, *options):
    return Path(machine("sync", folder, "--yes", "--json", *options).json["environment"])


def test_each_clone_has_an_environment_of_its_own(machine):
    first, second = clones(machine)
    one = synced(machine, first)
    assert "has no environment yet" in machine.fails("lock", second, code=2)
    other = synced(machine, second)
    assert (installed(one), installed(other)) == (["tool-1-0"], ["tool-2-0"])
    assert [synced(machine, first), synced(machine, second)] == [one, other]
    assert machine("status", "--json", cwd=second).json["environment"] == str(other)
    said = machine.fails("sync", second, "--prefix", one, "--yes")
    assert f"another project, {first}" in said and installed(one) == ["tool-1-0"]


def test_two_clones_that_start_at_once_do_not_share_one(machine):
    with ThreadPoolExecutor() as pool:
        prefixes = pool.map(lambda folder: synced(machine, folder), clones(machine))
    assert list(map(installed, prefixes)) == [["tool-1-0"], ["tool-2-0"]]


def test_a_project_that_was_moved_gets_its_environment_back(machine):
    folder = clones(machine)[0]
    prefix = synced(machine, folder)
    assert synced(machine, folder.rename(machine.home / "moved")) == prefix


@pytest.mark.parametrize("conda", CONDAS)
def test_of_two_syncs_that_need_condas_cache_one_waits(machine, conda):
    busy, overlap = machine.root / "busy", machine.root / "overlap"
    script = f"""#!/bin/sh
case "$*" in [!i]* | info*) exec {material.program(conda)} "$@";; esac
mkdir {busy} || touch {overlap}
sleep 1; {material.program(conda)} "$@"; code=$?
rmdir {busy}; exit $code
"""
    small_packages.channel_for(machine, write(machine.root / f"wrapped/{conda}", script, 0o755))
    folders = [
        write(machine.home / f"{name}/environment.yml", "dependencies: [tool=1]\n").parent
        for name in "ab"
    ]
    with ThreadPoolExecutor() as pool:
        said = "".join(pool.map(lambda folder: machine("sync", folder).err, folders))
    assert not overlap.exists() and "using conda's package cache" in said
    assert [installed(machine.envs / name) for name in "ab"] == [["tool-1-0"]] * 2
