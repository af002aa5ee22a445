"""What sync tells conda, and how cudaenv.yml stands to the lock."""

import json

import pytest

from tests.support import hosts, material, small_packages, standins
from tests.support.small_packages import installed, project, publish
from tests.support.standins import write

CONDAS = ["conda", "micromamba"]


def status_after(lab, settings, *options):
    folder = write(lab.home / "paper/cudaenv.yml", settings).parent
    lab("sync", folder, *options)
    return lab("status", "paper", "--json").json


@pytest.mark.parametrize("flag", ["build-only", "prepend-bin"])
@pytest.mark.parametrize("off", ["", "{}: false"])
@pytest.mark.sampled
def test_a_changed_flag_wins_over_the_lock(lab, flag, off):
    lab.use_conda()
    key, off = flag.replace("-", "_"), off.format(flag)
    for line, expected in ((off, False), (f"{flag}: true", True), (off, False)):
        assert status_after(lab, f"cuda: 8.0\n{line}\n")[key] is expected
        assert f"{flag}: {str(expected).lower()}" in (lab.home / "paper/cudaenv.lock").read_text()


@pytest.mark.real
def test_a_changed_path_or_third_number_wins_over_the_lock(lab):
    lab.use_conda()
    twin, older = standins.toolkit(lab.root / "twin"), standins.toolkit(lab.local / "old", "8.0.44")
    first = lab.local / "cuda-8.0"
    for typed, path in ((first, first), (twin, twin), ("8.0.44", older), ("8.0.61", first)):
        assert status_after(lab, f"cuda: {typed}\n")["binding"]["cuda"]["path"] == str(path)
    for typed in ("8.0.44", lab.local / "cuda-10.0"):
        folder = write(lab.home / "paper/cudaenv.yml", f"cuda: {typed}\n").parent
        assert "the lock has CUDA 8.0.61" in lab.fails("sync", folder, "--locked")
    write(folder / "cudaenv.yml", "cuda: /only/on/my/laptop\n")
    assert "does not exist" in lab.fails("sync", folder)
    assert "the locked 8.0.61 is used instead" in lab("sync", folder, "--locked").err


def test_a_removed_line_no_longer_counts(lab):
    lab.use_conda()
    standins.nccl(lab.local / "nccl")
    assert "nccl" in status_after(lab, "cuda: 10.0\nnccl: 2\n")["binding"]
    assert "nccl" not in status_after(lab, "cuda: 10.0\n")["binding"]


@pytest.mark.real
@pytest.mark.parametrize("conda", CONDAS)
def test_with_no_channels_in_the_file_the_users_own_are_taken(machine, conda):
    small_packages.channel_for(machine, material.program(conda))
    publish(machine.root / "ours", "tool", "3")
    write(machine.root / "state/config.yml", f"channel: file://{machine.root}/ours\n")
    machine("sync", project(machine, "tool"))
    assert installed(machine.envs / "paper") == ["tool-2-0"]
    (machine.home / ".condarc").unlink()
    machine("sync", project(machine, "tool"), "--prefix", machine.envs / "bare")
    # A conda that came from Miniforge has channels of its own.
    if conda == "micromamba" or not (material.prefix("tools") / ".condarc").exists():
        assert installed(machine.envs / "bare") == ["tool-3-0"]


@pytest.fixture
def jaxlib(machine, request):
    channel = small_packages.channel_for(machine, material.program(request.param))
    publish(channel, "jaxlib", build="cpu_0")
    for number, major in ((1, 12), (2, 13)):
        needs = [f"__cuda >={major}"]
        publish(channel, "jaxlib", build=f"cuda{major}_0", number=number, depends=needs)
    machine.variables["CONDA_OVERRIDE_CUDA"] = None
    return f"channels: [file://{channel}, nodefaults]"


@pytest.mark.parametrize("jaxlib", CONDAS, indirect=True)
@pytest.mark.parametrize("line", ["jaxlib", "jaxlib=*=cuda*"])
@pytest.mark.sampled
def test_a_node_with_no_gpu_gets_a_gpu_build(machine, jaxlib, line):
    assert "no NVIDIA driver" in machine("sync", project(machine, line, more=jaxlib)).err
    assert installed(machine.envs / "paper") == ["jaxlib-1-cuda13_0"]


@pytest.mark.parametrize("jaxlib", ["micromamba"], indirect=True)
def test_the_cuda_for_the_solve_is_the_projects_or_the_users(machine, jaxlib):
    machine.toolkit("12.4.127")
    folder = project(machine, "jaxlib", more=jaxlib)
    write(folder / "cudaenv.yml", "cuda: 12.4\n")
    assert "solve for CUDA 12.4, as the project asks" in machine("sync", folder).err
    assert installed(machine.envs / "paper") == ["jaxlib-1-cuda12_0"]
    (folder / "cudaenv.lock").unlink()
    machine("sync", folder, "--prefix", machine.envs / "own", env={"CONDA_OVERRIDE_CUDA": "11"})
    assert installed(machine.envs / "own") == ["jaxlib-1-cpu_0"]
    with_driver = hosts.running(machine.root / "host")
    said = machine("sync", folder, "--prefix", machine.envs / "gpu", env=with_driver, code=None).err
    assert "told to solve" not in said


def test_variables_work_with_a_micromamba_that_cannot_set_them(machine):
    old = material.prefix("micromamba-2.3") / "bin/micromamba"
    small_packages.channel_for(machine, old)
    machine("sync", project(machine, more="variables: {GREETING: hello}"))
    state = machine.envs / "paper/conda-meta/state"
    write(state, json.dumps({"env_vars": json.loads(state.read_text())["env_vars"] | {"A": "1"}}))
    machine("sync", project(machine, more="variables: {GREETING: good day}"))
    for program in (old, material.program("conda")):
        run = [program, "run", "-n", "paper", "printenv", "GREETING", "A"]
        assert machine.call(run).out.split() == ["good", "day", "1"]
