"""Installed away from the checkout, and used by other people than root."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import hosts, material, packers, standins
from tests.support.machine import REPOSITORY, snapshot
from tests.support.standins import write

ALICE, BOB = 61001, 61002


def sh(*command, **more):
    subprocess.run(list(map(str, command)), check=True, umask=0o022, **more)


def venv(path, requirement):
    sh(material.program("python"), "-m", "venv", path)
    sh(path / "bin/pip", "install", "-q", requirement)
    return path


@pytest.fixture(scope="module")
def installed():
    """From a built wheel, under a Python that every user can run."""
    folder = material.CACHE / f"installed-{os.getpid()}"
    sh(sys.executable, "-m", "build", "--wheel", "-o", folder / "dist", REPOSITORY)
    yield venv(folder / "venv", *(folder / "dist").glob("*.whl"))
    shutil.rmtree(folder)


@pytest.fixture
def lab(lab, installed):
    lab.program = [installed / "bin/cudaenv"]
    return lab


def as_user(lab, uid):
    material.needs_root()
    home = lab.root / f"home-{uid}"
    home.mkdir(exist_ok=True), os.chown(home, uid, uid)
    variables = {"HOME": home, "CUDAENV_HOME": None}
    return {"user": uid, "group": uid, "extra_groups": [], "env": variables, "cwd": home}


def owned(lab, name, uid):
    sh("chown", "-hR", f"{uid}:{uid}", prefix := lab.environment(name))
    return prefix


@pytest.mark.real
def test_from_a_git_url_and_after_uninstalling(lab):
    clone = lab.root / "clone"
    listed = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=REPOSITORY
    )
    for name in (n for n in listed.decode().splitlines() if (REPOSITORY / n).is_file()):
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, clone / name)
    who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init", "-q"], ["add", "."], [*who, "commit", "-qm", "test"]):
        sh("git", *words, cwd=clone)
    home = venv(lab.root / "venv", f"git+file://{clone}")
    lab.program = [home / "bin/cudaenv"]
    lab("bind", "tf14")
    assert lab.findings("tf14") == {}
    shutil.rmtree(home), shutil.rmtree(lab.root / "state")
    assert "release 8.0" in lab.call([material.program("conda"), "run", "-n", "tf14", "nvcc"]).out


def test_a_user_binds_their_own_and_activates_roots(lab):
    alice = as_user(lab, ALICE)
    lab("bind", "tf14", umask=0o077)
    ran = lab.call([material.program("conda"), "run", "-n", "tf14", "nvcc"], **alice)
    assert "release 8.0" in ran.out and lab.findings("tf14", **alice) == {}
    assert "read-only" in lab.fails("bind", "tf14", "--cuda", "10", **alice)
    assert "/current" in lab("export", "profile", "tf14", **alice).out
    lab("bind", owned(lab, "mine", ALICE), "--cuda", "10", **alice)
    assert lab.sh("mine", "nvcc", **alice).startswith("release 10.0")


@pytest.mark.parametrize("home", ["/usr", "/nowhere"])
def test_a_read_only_or_missing_home(lab, home):
    alice = as_user(lab, ALICE)
    alice["env"]["HOME"] = home
    lab("bind", owned(lab, "mine", ALICE), "--cuda", "8", **alice)
    lab("list", **alice), lab("gc", **alice)
    assert lab.findings("mine", **alice) == {}
    assert "CUDAENV_HOME" in lab.fails("add", lab.local / "cuda-8.0", **alice)


def test_two_users_share_a_store_that_root_filled(lab):
    shared = lab.root / "shared"
    write(lab.root / "site.yml", f"stores: [{shared}]\n")
    archives = [packers.old_cudnn(lab.home / "cudnn-12-linux.tgz", "8.9.7")]
    lab(
        "add",
        *archives,
        packers.new_runfile(lab.home / "a.run"),
        env={"CUDAENV_HOME": None},
        umask=0o077,
    )
    before = snapshot(shared)
    for uid in (ALICE, BOB):
        user = as_user(lab, uid)
        lab("bind", owned(lab, f"e{uid}", uid), "--cuda", "12.4", "--cudnn", "8.9", **user)
        assert lab.findings(f"e{uid}", **user) == {}
        assert "cannot write" in lab.fails("remove", "cudnn", "8.9", "--force", **user)
        lab("gc", "--unused", "--force", "--yes", **user)
        lab.call(["sh", "-c", f"find {shared} -writable -not -type l | grep ."], code=1, **user)
    assert snapshot(shared) == before


def test_ten_environments_cost_under_1_mb_each(lab):
    for number in range(10):
        lab("bind", prefix := lab.environment(f"e{number}"), "--cuda", material.prefix("cuda-13.0"))
        assert int(lab.call(["du", "-sk", prefix]).out.split()[0]) < 1000


def test_what_one_user_cannot_read(lab):
    alice = as_user(lab, ALICE)
    (lab.local / "cuda-10.0").chmod(0o700)
    assert "cuda-10.0 cannot be read" in lab("list", **alice).err
    assert "some users" in lab("bind", "other", "--cuda", "10").err
    prefix = lab.environment("closed")
    standins.extension(prefix, "pkg", ["libcudart.so.12"])
    standins.library(prefix / "lib/libcudart.so.12").chmod(0o600)
    assert "chmod" in lab.only("library-unusable", "error", "closed", **alice)["fix"]
    alice["env"] |= hosts.running(lab.root / "host", init="return 100")
    (lab.root / "host/dev/nvidiactl").chmod(0o660)
    assert "usermod" in lab.only("device-closed", "error", **alice)["fix"]


def test_root_runs_nothing_of_another_users(lab):
    material.needs_root()
    prefix, proof = lab.environment("theirs"), lab.root / "ran"
    for name in ("etc/conda/activate.d/a.sh", "bin/python", "bin/gcc", "bin/nvcc"):
        write(prefix / name, f"#!/bin/sh\ntouch {proof}\n", 0o755)
    write(prefix / "conda-meta/state", f'{{"env_vars": {{"BASH_ENV": "{prefix}/bin/python"}}}}')
    owned(lab, "theirs", ALICE)
    lab("bind", "theirs", "--cuda", "8"), lab("doctor", "--all", code=1)
    assert "a.sh" in lab("doctor", "theirs", "--live").out and not proof.exists()


def test_root_leaves_only_what_the_owner_can_replace(lab):
    alice, prefix = as_user(lab, ALICE), owned(lab, "theirs", ALICE)
    lab("bind", "theirs", "--cuda", "8"), lab("export", "profile", "theirs")
    assert {path.lstat().st_uid for path in prefix.rglob("*")} == {ALICE}
    lab("bind", "theirs", "--cuda", "10", **alice), lab("gc", "--older-than", "0")


@pytest.mark.real
def test_root_works_there_from_a_python_that_only_root_can_read(lab, installed):
    material.needs_root()
    private, python = lab.root / "private", material.prefix("tools")
    private.mkdir(0o700)
    (library,) = (path for path in python.glob("lib/python3.*") if not path.is_symlink())
    (packages,) = installed.glob("lib/python3*/site-packages")
    shutil.copytree(library, private / "lib" / library.name, ignore=lambda *_: ["site-packages"])
    shutil.copytree(packages, private / "packages")
    lab.program = [python / "bin/python", "-m", "cudaenv"]
    lab.variables |= {"PYTHONHOME": private, "PYTHONPATH": private / "packages"}
    lab.variables["LD_LIBRARY_PATH"] = python / "lib"
    lockfile = owned(lab, "tf14", ALICE) / "etc/cudaenv/cudaenv.lock"
    for words in ("bind tf14", "export dotenv tf14", "lock --env tf14", "unbind tf14", "bind tf14"):
        lab(*words.split())
    lockfile.write_text("{")
    lab("doctor", "tf14", "--fix", "--yes"), lab("export", "dotenv", "tf14", "--forget")
    lab("unbind", "tf14")
    assert "Removed 1 item" in lab("gc", "--older-than", "0").out
    lab("bind", "tf14"), (lab.envs / "tf14").rename(lab.envs / "moved")
    lab("bind", "moved"), lab("unbind", "moved"), lab("unbind", "moved")
    theirs = lab.root / "venv"
    sh(python / "bin/python", "-m", "venv", "--without-pip", theirs)
    sh("chown", "-hR", f"{ALICE}:{ALICE}", theirs)
    lab("bind", theirs, "--cuda", "8"), lab("export", "envrc", theirs), lab("unbind", theirs)
    project = write(lab.root / "project/cudaenv.yml", "cuda: 8.0\n").parent
    for _ in range(2):
        lab("sync", project, "--prefix", owned(lab, "synced", ALICE), "--yes")


@pytest.mark.parametrize(
    "name",
    ["etc", "bin", "etc/cudaenv/views", "etc/cudaenv/cudaenv.lock", "etc/cudaenv/.cudaenv-busy"],
)
def test_root_follows_no_planted_link(lab, name):
    material.needs_root()
    secret = write(lab.root / "roots/0123456789ab/view.json", "secret")
    target = secret if "." in name else secret.parents[1]
    standins.link(lab.environment("theirs") / name, target)
    owned(lab, "theirs", ALICE)
    before = snapshot(lab.root / "roots")
    for words in ("bind theirs --cuda 8", "gc --older-than 0", "unbind theirs"):
        lab(*words.split(), code=None)
    assert snapshot(lab.root / "roots") == before
