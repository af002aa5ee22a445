"""A store that a group fills, with real users."""

import itertools
import os
import shutil

import pytest

from tests.e2e.test_installed import ALICE, BOB, as_user, installed, owned  # noqa: F401
from tests.support import channels, material, packers
from tests.support.machine import REPOSITORY, snapshot
from tests.support.standins import write

GROUP = 61000


@pytest.fixture
def lab(lab, installed):  # noqa: F811
    material.needs_root()
    lab.program = [installed / "bin/cudaenv"]
    lab.store = lab.root / "shared"
    lab.store.mkdir()
    os.chown(lab.store, 0, GROUP)
    lab.store.chmod(0o2775)
    write(lab.root / "site.yml", f"stores: [{lab.store}]\n")
    killer = shutil.copy(REPOSITORY / "tests/support/killer.py", lab.root)
    lab.killer = [installed / "bin/python", killer]
    return lab


def member(lab, uid):
    return as_user(lab, uid) | {"extra_groups": [GROUP], "umask": 0o077}


@pytest.mark.real
def test_one_member_finishes_what_another_was_killed_in(lab):
    runtime, dev = packers.packages(lab.home, packers.deb, "nccl", "2.4.8", "10.0")
    alice, bob, add = member(lab, ALICE), member(lab, BOB), ["add", "--store", lab.store]
    owned(lab, "e", BOB)
    for number in itertools.count(3, 4):
        code = lab.call([*lab.killer, number, *add, runtime], code=None, **alice).code
        assert "Skipped" not in lab(*add, runtime, **bob).err
        (entry,) = (path for path in lab.store.iterdir() if path.name != ".cudaenv-busy")
        shutil.rmtree(entry)
        if code == 0:
            break
    for number in itertools.count(1, 2):
        lab(*add, runtime, **bob)
        code = lab.call([*lab.killer, number, *add, dev], code=None, **alice).code
        lab("bind", "e", "--cuda", "none", "--nccl", "2", **bob)
        view = lab.envs / "e/etc/cudaenv/current"
        lock = (lab.envs / "e/etc/cudaenv/cudaenv.lock").read_text()
        assert (view / "include/nccl.h").exists() == (dev.name in lock)
        assert "Skipped" not in lab(*add, dev, **bob).err
        (entry,) = (path for path in lab.store.iterdir() if path.name != ".cudaenv-busy")
        assert (entry / "include/nccl.h").stat().st_mode & 0o044 == 0o044
        assert (entry / "lib/libnccl.so").exists()
        if code == 0:
            break
        shutil.rmtree(entry)
    lab("unbind", "e", **bob)
    lab("remove", "nccl", "2", "--force", **alice)
    assert snapshot(lab.store) == {}


@pytest.mark.real
def test_a_leftover_that_only_its_owner_can_remove_stops_nobody(lab):
    leftover = write(lab.store / ".cudaenv-scratch-0123456789ab/lib/half", "").parents[1]
    bob = member(lab, BOB)
    lab.use_conda()
    channel = channels.for_machine(lab)
    write(lab.root / "site.yml", f"stores: [{lab.store}]\nchannel: file://{channel}\n")
    bob["env"] |= {"CONDA_PKGS_DIRS": bob["cwd"] / "pkgs", "MAMBA_ROOT_PREFIX": bob["cwd"] / "m"}
    bob["env"] |= {"CUDAENV_CONDA": material.program("mamba")}
    lab("add", "--store", lab.store, packers.old_cudnn(lab.home / "cudnn.tgz"), **bob)
    lab("install", "gcc", "9", "--store", lab.store, **bob)
    assert f"Skipped {leftover}" in lab("gc", **bob).err
    lab("remove", "gcc", "9", "--force", **member(lab, ALICE))


@pytest.mark.real
def test_a_bind_needs_no_write_access_to_the_store_or_the_home(lab):
    lab("add", "--store", lab.store, packers.old_cudnn(lab.home / "cudnn.tgz", "5.1.10"))
    stranger = as_user(lab, ALICE)
    stranger["cwd"].chmod(0o555)
    lab("bind", owned(lab, "e", ALICE), "--cuda", "8", "--cudnn", "5", **stranger)
    assert (lab.view("e") / "lib64/libcudnn.so.5").exists()
