"""The lock is what was resolved: hashes that hold, nothing private, and no change before it."""

import hashlib
import os
import re
import shutil

import pytest

from tests.support import locks, material, projects
from tests.support.machine import snapshot
from tests.support.small_packages import installed, publish
from tests.support.small_wheels import PYTHON, archive_of, publish_python, source_tree, wheel
from tests.support.standins import write
from tests.support.syncing import by_hand, project, wheels

# As the last release with format 2 wrote it, after its user had installed six by hand.
FORMAT_2 = f"""\
# The exact versions of this project, written by `cudaenv sync`. Commit this file.
format: 2
build-only: false
prepend-bin: false
components: {{}}
packages:
  as-of: '2022-01-01'
  python: {PYTHON}.0
  machine: {os.uname().machine}
  inputs: 1d7616a2da18fb083145d19fe8b8254f
  conda:
  - pip=25=0
  - python={PYTHON}.0=0
  - tool=2=0
  pip:
  - leaf==2.0
  - six==1.0
"""
ITS_PROJECT = "name: paper\ndependencies: [python, pip, tool, pip: [leaf]]\n"


@pytest.mark.parametrize(
    ("pip", "conda"), [("branch==9", "tool=2"), ("branch", "tool=9")], ids=["pip", "conda"]
)
def test_a_project_with_no_solution_changes_nothing(user, pip, conda):
    prefix = user.envs / "paper"
    user.fails("sync", folder := project(user, "leaf==2.0", pip, conda=conda))
    assert not prefix.exists() and not (folder / "cudaenv.lock").exists()
    user("sync", project(user, "leaf==1.0", conda="tool=1"))
    before, lock = snapshot(prefix), locks.text(folder)
    assert "=9" in user.fails("sync", project(user, "leaf==2.0", pip, conda=conda))
    assert snapshot(prefix) == before and locks.text(folder) == lock


DAMAGES = {
    "cut short": (r"(?s)(?<=  pip:).*", " [{name: le", "cudaenv.lock"),
    "merge markers": (r"(?m)^  python:.*\n", r"<<<<<<< HEAD\n\g<0>=======\n>>>>>>> b\n", "merge"),
    "newer format": (r"format: \d+", "format: 99\nnovelty: true", "newer"),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.sampled
def test_a_lock_that_cannot_be_read_is_refused_with_the_cause(user, damage):
    pattern, replacement, cause = DAMAGES[damage]
    user("sync", folder := project(user, "leaf"))
    write(folder / "cudaenv.lock", lock := re.sub(pattern, replacement, locks.text(folder)))
    before = snapshot(user.envs / "paper")
    for options in ([], ["--locked"]):
        said = user.fails("sync", folder, *options)
        assert "cudaenv.lock" in said and cause in said
    assert snapshot(user.envs / "paper") == before and locks.text(folder) == lock


def release_target(kind, machine, index, content):
    """Publishes `target` 1.0, in the place of any earlier file."""
    files = {"target.py": f"version = '{content}'"}
    if kind == "conda":
        publish(machine.root / "channel", "target", "1.0", files)
        return
    sources = archive_of("target", "1.0", source_tree("target", "1.0") | files)
    file = wheel("target", "1.0", files=files) if kind == "wheel" else sources
    index.listed.pop("target", None)
    index.add_file("target", *file, "2019-01-01")


@pytest.mark.parametrize("kind", ["wheel", "sources", "conda"])
@pytest.mark.sampled
def test_a_file_with_another_hash_stops_locked_before_any_change(user, index, kind):
    release_target(kind, user, index, "first")
    other = locks.colleague(user, index)
    other("sync", project(other, "leaf==1.0", conda="tool=1"))
    if kind == "conda":
        folder = project(user, "leaf==2.0", conda="tool=2, target")
    else:
        folder = project(user, "leaf==2.0", "target", conda="tool=2")
    user("sync", folder)
    repodata = other.root / "channel/linux-64/repodata.json"
    old = dict(index.listed), repodata.read_text()
    release_target(kind, other, index, "other")
    new = dict(index.listed), repodata.read_text()
    before = snapshot(other.envs / "paper")
    for listed, records in (new, old):  # the hash that the index and the channel state
        index.listed = listed
        write(repodata, records)
        said = other.fails("sync", locks.pull(other, folder), "--locked")
        assert snapshot(other.envs / "paper") == before
        assert "target" in said and re.search(r"(?i)hash|sha-?256", said)


def test_a_conda_file_that_changes_after_the_solve_is_not_locked_with_the_earlier_hash(user):
    channel, later = user.root / "channel", user.root / "later"
    publish(channel, "target", "1.0", {"target": "first"})
    shutil.copytree(channel, later)
    publish(later, "target", "1.0", {"target": "other"})
    script = f"""#!/bin/sh
    case "$*" in *--dry-run*) ;; install*/envs/paper*)
        cp -r {later}/. {channel}; rm -rf {user.root}/pkgs/cache ;;
    esac
    exec {material.installer()} "$@"
    """
    wrapper = write(user.root / "wrapped" / os.path.basename(material.installer()), script, 0o755)
    folder = project(user, conda="target")
    assert "other files" in user.fails("sync", folder, env={"CUDAENV_CONDA": wrapper})
    assert not (folder / "cudaenv.lock").exists()
    user("sync", folder)
    file = (channel / "linux-64/target-1.0-0.tar.bz2").read_bytes()
    assert locks.entries(folder, "conda")["target"]["sha256"] == hashlib.sha256(file).hexdigest()


def test_a_channel_that_states_no_sha256_can_be_locked(user, index):
    publish(user.root / "channel", "old", sha256=False)
    user("sync", folder := project(user, conda="old"))
    other = locks.follow(locks.colleague(user, index), folder)
    assert "old-1-0" in installed(other.envs / "paper")
    assert locks.entries(folder, "conda")["old"]["channel"] == "local:channel"


def test_the_lock_has_sources_and_hashes_and_nothing_private(user, index, private):
    private.secret = user.variables["TOKEN"] = "t0ken-of-the-lab"
    private.add("ours", "1.0", "2019-01-01")
    for tool in ("setuptools", "wheel"):
        index.add(tool, "1", "2019-01-01")
    lib = projects.commit(user.root / "lib", "2020-01-01", source_tree("lib", "1"))
    address = private.url.replace("/simple", "/${TOKEN}/simple")
    lines = [f"--extra-index-url {address}", "ours", "leaf", f"lib @ git+file://{lib}", "./near"]
    folder = project(user, *lines, conda="tool")
    projects.make(folder / "near", source_tree("near", "1"))
    user("sync", folder)
    for word in (str(user.root), "file:", f":{index.server_port}/", "secret", private.secret):
        assert word not in locks.text(folder)
    pip, conda = locks.entries(folder, "pip"), locks.entries(folder, "conda")
    assert set(pip) == {"leaf", "lib", "ours"}
    sha256 = index.listed["leaf"][-1]["hashes"]["sha256"]
    assert pip["leaf"] == {"name": "leaf", "version": "3.0", "index": "default", "sha256": [sha256]}
    assert pip["ours"]["index"] == address
    commit = user.call(["git", "rev-parse", "HEAD"], cwd=lib).out.strip()
    assert pip["lib"]["address"].startswith("local:lib") and pip["lib"]["commit"] == commit
    data = (user.root / "channel/linux-64/tool-2-0.tar.bz2").read_bytes()
    source = {"channel": "local:channel", "sha256": hashlib.sha256(data).hexdigest()}
    assert conda["tool"] == {"name": "tool", "version": "2", "build": "0"} | source


def changes(result):
    return sorted(re.findall(r"(?m)^ ([+-] [\w-]+)", f"{result.out}\n{result.err}"))


def test_the_changes_are_printed(user):
    publish(user.root / "channel", "other")
    first = user("sync", project(user, "leaf==1.0", "six", conda="tool"))
    assert {"+ leaf", "+ six", "+ tool"} <= set(changes(first))
    folder = project(user, "leaf==2.0", "branch", conda="other")
    expected = ["+ branch", "+ leaf", "+ other", "- leaf", "- six", "- tool"]
    assert changes(user("sync", folder)) == expected
    assert changes(user("sync", folder)) == []


def test_a_lock_of_format_2_is_followed_and_nothing_is_removed_on_its_word(user, index):
    user.variables["UV_DEFAULT_INDEX"] = index.url
    file = write(user.home / "project/environment.yml", ITS_PROJECT)
    folder, prefix = file.parent, user.envs / "paper"
    user("sync", folder, "--python", PYTHON)
    by_hand(user, prefix, "install", "six")
    write(folder / "cudaenv.lock", FORMAT_2)
    user("sync", folder, "--locked")
    assert locks.text(folder) == FORMAT_2
    for machine in (user, locks.follow(locks.colleague(user, index), folder)):
        assert wheels(machine) == ["leaf-2.0", "six-1.0"]
        assert "tool-2-0" in installed(machine.envs / "paper")
    write(file, ITS_PROJECT.replace("leaf", "branch"))
    user("sync", folder)
    assert wheels(user) == ["branch-1.0", "leaf-2.0", "six-1.0"]
    assert locks.wheels(folder) == ["branch-1.0", "leaf-2.0"]


def test_extra_and_python_are_remembered(user, index):
    publish_python(user.root / "channel", f"{PYTHON}.1")
    table = '[project]\nname = "paper"\nversion = "1"\ndependencies = ["leaf"]\n'
    table += '[project.optional-dependencies]\nplots = ["six"]\n'
    files = {"pyproject.toml": table, "cudaenv.yml": f"python: {PYTHON}.1\n"}
    folder = projects.make(user.home / "paper", files)
    user("sync", folder, "--extra", "plots", "--python", f"{PYTHON}.0")
    write(folder / "pyproject.toml", table.replace("leaf", "branch"))
    other = locks.colleague(user, index)
    for machine, its_folder in ((other, locks.pull(other, folder)), (user, folder)):
        machine("sync", its_folder)
        assert wheels(machine) == ["branch-1.0", "leaf-3.0", "six-1.0"]
        assert f"python-{PYTHON}.0-0" in installed(machine.envs / "paper")
    assert {"extras": ["plots"], "python": f"{PYTHON}.0"}.items() <= locks.packages(folder)[
        "options"
    ].items()
