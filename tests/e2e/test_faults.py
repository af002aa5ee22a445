"""Kills, races, full disks, bad condas and damaged files."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from tests.support import channels, material, packers, standins
from tests.support.machine import REPOSITORY, snapshot
from tests.support.standins import write

OLD, NEW, NONE = "8.0 8.0 libcudnn.so.6", "10.0 10.0 libcudnn.so.7", "none"
ACTIVATE = r"""
PATH=$1/bin:$PATH
hook=$1/etc/conda/activate.d/~cudaenv.sh
. "$hook" 2>/dev/null
if [ -z "$CUDA_HOME" ]; then echo none; exit; fi
cd "$LD_LIBRARY_PATH" && runtime=$(echo libcudart.so.*.*.*)
release=$("$CUDACXX"); release=${release#release }; runtime=${runtime#libcudart.so.}
echo "${release%,*} ${runtime%.*}" libcudnn.so.?
"""


def activation(lab, name="other"):
    """The compiler, runtime and cuDNN that a new activation gets."""
    return lab.call(["bash", "-c", ACTIVATE, "-", lab.envs / name], code=None).out.strip()


@pytest.fixture(params=[3, material.slow(1)], ids=["third", "every"])
def kill_at_writes(request):
    """A kill at every write takes minutes, so the usual run takes every third."""
    return partial(kill_at_each_write, step=request.param)


def kill_at_each_write(lab, arguments, after_kill, when_done, step):
    folders = [lab.envs, lab.root / "state", lab.home / "paper"]
    saved = Path(tempfile.mkdtemp(dir=lab.root))
    for folder in (folder for folder in folders if folder.exists()):
        shutil.copytree(folder, saved / folder.name, symlinks=True)
    killer = [sys.executable, REPOSITORY / "tests/support/killer.py"]
    for number in itertools.count(1, step):
        code = lab.call([*killer, number, *arguments], code=None).code
        assert code in (0, -9)
        after_kill()
        lab(*arguments)
        when_done()
        if code == 0:
            assert number > 5
            return
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
            if (saved / folder.name).exists():
                shutil.copytree(saved / folder.name, folder, symlinks=True)


def is_one_of(look, *allowed):
    def check():
        assert look() in allowed

    return check


def is_healthy(lab, name, wanted):
    def check():
        assert activation(lab, name) == wanted and lab.findings(name) == {}

    return check


def test_a_killed_bind(lab, kill_at_writes):
    lab("bind", "other", "--cuda", "8")
    whole = is_one_of(lambda: activation(lab), OLD, NEW)
    kill_at_writes(lab, ["bind", "other", "--cuda", "10"], whole, is_healthy(lab, "other", NEW))


def test_a_killed_unbind(lab, kill_at_writes):
    lab("bind", "other", "--cuda", "8")
    whole = is_one_of(lambda: activation(lab), OLD, NONE)
    kill_at_writes(lab, ["unbind", "other"], whole, is_healthy(lab, "other", NONE))


@pytest.mark.real
def test_a_killed_bind_and_unbind_of_a_venv(lab, kill_at_writes):
    prefix = lab.envs / "venv"
    lab.call([sys.executable, "-m", "venv", "--without-pip", prefix])
    before = snapshot(prefix)
    show = "import os; print(os.environ.get('CUDAENV_VIEW', ''))"

    def started():
        """What Python gets, which must be what `run` would give."""
        result = lab.call([prefix / "bin/python", "-Bc", show])
        hook = prefix / "etc/cudaenv/activate.d/~cudaenv.sh"
        assert result.err == "" and result.out.strip() in (
            hook.read_text() if hook.exists() else ""
        )
        views = result.out.split()
        return sorted(os.listdir(f"{views[0]}/lib64"))[0] if views else NONE

    def is_as_it_was():
        assert snapshot(prefix) == before

    either = is_one_of(started, NONE, "libcudnn.so")
    words = ["bind", prefix, "--cuda", "none", "--cudnn", "7"]
    kill_at_writes(lab, words, either, is_one_of(started, "libcudnn.so"))
    kill_at_writes(lab, ["unbind", prefix], either, is_as_it_was)


def versions(machine):
    listed = machine("list", "--json").json
    assert listed["problems"] == []
    return [component["version"] for component in listed["components"]]


@pytest.mark.real
def test_a_killed_add(machine, kill_at_writes):
    archive = packers.old_cudnn(machine.home / "cudnn.tgz")

    def done():
        assert versions(machine) == ["6.0.21"] and len(snapshot(machine.store)) == 8

    whole = is_one_of(lambda: versions(machine), [], ["6.0.21"])
    kill_at_writes(machine, ["add", archive], whole, done)


@pytest.mark.real
def test_a_killed_install(machine, kill_at_writes):
    machine.use_conda(), channels.for_machine(machine)
    whole, done = (is_one_of(lambda: versions(machine), ["9.9.0"], *more) for more in ([[]], []))
    kill_at_writes(machine, ["install", "gcc", "9"], whole, done)


@pytest.mark.real  # each kill takes a whole sync
def test_a_killed_sync(lab, kill_at_writes):
    lab.use_conda()
    channel = channels.for_machine(lab)
    text = f"channels: [file://{channel}, nodefaults]\ndependencies: [gxx_impl_linux-64]\n"
    folder = write(lab.home / "paper/environment.yml", text).parent
    write(folder / "cudaenv.yml", "cuda: 8\n")

    def done():
        assert activation(lab, "paper") == OLD and "8.0.61" in (folder / "cudaenv.lock").read_text()

    whole = is_one_of(lambda: activation(lab, "paper"), NONE, OLD)
    kill_at_writes(lab, ["sync", folder, "--yes"], whole, done)


def test_a_killed_gc(lab, kill_at_writes):
    lab("bind", "other", "--cuda", "none", "--cudnn", "7"), lab("bind", "other", "--cuda", "8")

    def done():
        assert os.listdir(lab.envs / "other/etc/cudaenv/views") == [view]

    view, whole = lab.view("other").name, is_one_of(lambda: activation(lab), OLD)
    kill_at_writes(lab, ["gc", "--older-than", "0"], whole, done)


@pytest.mark.real
def test_32_processes_at_once_while_shells_activate(lab):
    archive = packers.old_cudnn(lab.home / "cudnn.tgz", "5.1.10")
    jobs = ["bind other --cuda 8", "bind other --cuda 10", "unbind other", "gc", f"add {archive}"]
    lab(*jobs[0].split())
    with ThreadPoolExecutor(32) as pool:
        running = [pool.submit(lab, *jobs[number % 5].split()) for number in range(96)]
        seen = set()
        while not all(job.done() for job in running):
            seen.add(activation(lab))
        for job in running:
            job.result()
    assert seen <= {OLD, NEW, NONE} and lab.findings("other") == {}
    assert len(list(lab.store.glob("cudnn-*"))) == 1


@pytest.fixture
def small_disk(lab):
    material.needs_root()
    folder = lab.root / "small"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", folder], check=True)


def test_a_full_disk(lab, small_disk):
    prefix = write(small_disk / "e/conda-meta/history", "").parents[1]
    lab("bind", prefix, "--cuda", "8")
    archive, before = packers.old_cudnn(lab.home / "cudnn.tgz"), snapshot(prefix)
    subprocess.run(f"cat /dev/zero > {small_disk}/filler", shell=True, capture_output=True)
    assert "Free some space" in lab.fails("bind", prefix, "--cuda", "10")
    assert "Free some space" in lab.fails("add", archive, "--store", small_disk / "store")
    assert snapshot(prefix) == before and snapshot(small_disk / "store") == {}
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert "read-only" in lab.fails("bind", prefix, "--cuda", "10")


def test_a_hanging_conda(lab):
    conda = write(lab.root / "bin/conda", "#!/bin/sh\nexec sleep 99\n", 0o755)
    variables = {"CUDAENV_CONDA": conda, "CUDAENV_CONDA_TIMEOUT": 1}
    assert "gave no answer" in lab.fails("install", "cuda", "12.0", env=variables)


def test_a_conda_that_prints_noise_before_its_json(machine):
    script = (
        f"#!/bin/sh\necho '{{ notice'; echo '{{\"a\": 1}}'\nexec {material.installer()} \"$@\"\n"
    )
    machine.use_conda(write(machine.root / "bin/conda", script, 0o755))
    channels.for_machine(machine)
    assert "gcc 9.9.0" in machine("install", "gcc", "9").out


@pytest.mark.parametrize("damage", ["", "\0\1\2", "format: 1\nview: [", "format: 1\n", "- a"])
@pytest.mark.sampled
def test_a_damaged_lockfile_is_mended_and_kept(lab, damage):
    lab("bind", "other", "--cuda", "8")
    write(lockfile := lab.envs / "other/etc/cudaenv/cudaenv.lock", damage)
    assert "lockfile is damaged" in lab.fails("status", "other")
    lab("status", "--all"), lab("list"), lab("gc", "--older-than", "0")
    assert activation(lab) == OLD
    assert "is kept as" in lab("bind", "other", "--cuda", "10").err
    assert [p.read_text() for p in lockfile.parent.glob("*.damaged-*")] == [damage]


def test_a_newer_lockfile_is_never_overwritten(lab):
    lab("bind", "other", "--cuda", "8")
    write(lab.envs / "other/etc/cudaenv/cudaenv.lock", "format: 99\nshape: unknown\n")
    before = snapshot(lab.envs)
    for words in ("bind other --cuda 10", "unbind other", "status other", "export dotenv other"):
        assert "newer cudaenv" in lab.fails(*words.split())
    lab.only("lockfile-newer", "error", "other", "--fix", "--yes"), lab("gc", "--older-than", "0")
    assert snapshot(lab.envs) == before and activation(lab) == OLD


def test_a_file_of_the_users_is_never_overwritten(lab):
    theirs = standins.write(lab.envs / "other/etc/conda/activate.d/~cudaenv.sh", "# mine\n")
    assert "did not write it" in lab.fails("bind", "other", "--cuda", "8")
    lab("unbind", "other")
    assert theirs.read_text() == "# mine\n"
