"""Drift, variables, and what fights a binding. The fixture itself is the healthy twin."""

import json
import shutil

import pytest

from tests.support import shells, standins
from tests.support.standins import write


@pytest.fixture
def lab(lab):
    lab("bind", "tf14", "--cuda", "8.0", "--cudnn", "6.0")
    lab.prefix = lab.envs / "tf14"
    return lab


def activated(lab):
    lab("run", "tf14", "--", "sh", "-c", f"env -0 > {lab.root}/active")
    return shells.variables_in(lab.root / "active")


def test_healthy_whether_active_or_not(lab):
    assert lab.findings("tf14") == lab.findings(env=activated(lab)) == {}
    assert lab.only("no-driver", "info", "tf14") and lab.only("no-driver", "warning")
    assert len(lab("doctor", "--all", "--json").json["environments"]) == 2
    heading, summary, gaps = lab("doctor", "tf14").out.splitlines()
    assert heading.startswith("tf14") and gaps.startswith("not examined")
    assert summary.startswith("no problems") and "no NVIDIA driver" in summary


def move_toolkit(lab):
    (lab.local / "cuda-8.0").rename(lab.local / "moved")


def upgrade_in_place(lab):
    standins.cudnn(lab.local / "cuda-8.0", mark="rebuilt")


def edit_hook(lab):
    with open(lab.prefix / "etc/conda/activate.d/~cudaenv.sh", "a") as hook:
        hook.write("true\n")


@pytest.mark.parametrize(
    ("damage", "id_"),
    [
        (move_toolkit, "component-missing"),
        (upgrade_in_place, "component-changed"),
        (edit_hook, "hook-damaged"),
        (lambda lab: (lab.prefix / "etc/conda/activate.d/~cudaenv.sh").unlink(), "hook-damaged"),
        (lambda lab: (lab.prefix / "bin/nvcc").unlink(), "hook-damaged"),
        (lambda lab: (lab.prefix / "etc/cudaenv/cudaenv.lock").unlink(), "hook-damaged"),
        (lambda lab: shutil.rmtree(lab.view("tf14")), "view-damaged"),
        (lambda lab: (lab.view("tf14") / "lib64/libcudnn.so.6").unlink(), "view-damaged"),
        (lambda lab: write(lab.prefix / "etc/cudaenv/cudaenv.lock", "{"), "lockfile-damaged"),
    ],
)
@pytest.mark.sampled
def test_drift_is_one_finding_and_fix_mends_it(lab, damage, id_):
    damage(lab)
    lab.only(id_, "error", "tf14")
    lab("doctor", "tf14", "--fix", "--yes")
    assert lab.findings("tf14") == {} and lab.sh("tf14", "nvcc").startswith("release 8.0")


def test_a_moved_environment(lab):
    lab.prefix.rename(lab.envs / "copy")
    lab.paste(lab.only("environment-moved", "error", "copy")["fix"])
    assert lab.findings("copy") == {}


def test_a_shell_activated_before_the_bind(lab):
    shell = activated(lab)
    lab("bind", "tf14", "--prepend-bin", "--cuda", "8", "--cudnn", "none", "--force")
    assert "conda activate tf14" in lab.findings(env=shell)["shell-stale"]["fix"]
    lab("unbind", "tf14")
    assert "was removed" in lab.findings(env=shell)["shell-stale"]["message"]


def test_a_shell_that_changed_the_variables_afterwards(lab):
    shell = activated(lab) | {"CUDA_HOME": lab.local / "cuda-10.0"}
    assert "CUDA_HOME is" in lab.only("shell-stale", "warning", env=shell)["text"]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("LD_LIBRARY_PATH", "/nowhere"),
        ("LD_LIBRARY_PATH", "/bin/sh"),
        ("LD_PRELOAD", "/nowhere.so"),
        ("CUDA_HOME", "/nowhere"),
        ("CUDA_PATH", "/usr/bin"),
        ("XLA_FLAGS", "--xla_gpu_cuda_data_dir=/nowhere"),
        ("CUDA_VISIBLE_DEVICES", ""),
        ("CUDA_VISIBLE_DEVICES", "gpu0"),
    ],
)
def test_a_wrong_variable(lab, variable, value):
    found = lab.only("variable-wrong", "warning", "other", env={variable: value})
    assert variable in found["message"] and found["fix"] == f"unset {variable}"
    lab.cures(found, "other", env={variable: value})


def test_right_variables(lab):
    right = {"LD_LIBRARY_PATH": "/usr/local/nvidia/lib64:/usr/lib", "CUDA_VISIBLE_DEVICES": "0,1"}
    assert lab.findings("other", env=right | {"CUDA_HOME": lab.local / "cuda-8.0"}) == {}


def test_a_hand_written_hook_that_wins(lab):
    script = lab.prefix / "etc/conda/activate.d/~~mine.sh"
    write(script, f"export LD_LIBRARY_PATH={lab.local}/cuda-10.0/lib64\n")
    found = lab.only("binding-overridden", "error", "tf14")
    assert str(script) in found["message"]
    lab.paste(found["fix"])
    assert lab.findings("tf14") == {}


def test_config_variables_and_start_up_lines_that_compete(lab):
    state = write(lab.prefix / "conda-meta/state", json.dumps({"env_vars": {"CUDA_HOME": "/usr"}}))
    assert "config vars unset" in lab.only("binding-overridden", "warning", "tf14")["fix"]
    state.unlink()
    write(lab.home / ".bashrc", "alias a=b\nexport PATH=/usr/local/cuda-9.0/bin:$PATH\n")
    assert ".bashrc:2" in lab.only("binding-overridden", "warning", "tf14")["text"]


def test_a_whole_conda_lib_on_the_path(lab):
    hook = lab.prefix / "etc/conda/activate.d/env_vars.sh"
    write(hook, "export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$CONDA_PREFIX/lib\n")
    found = lab.only("conda-lib-on-path", "warning", "tf14")
    assert str(hook) in found["text"]
    lab.cures(found, "tf14")


def test_a_hook_that_ends_the_shell(lab):
    write(lab.prefix / "etc/conda/activate.d/bad.sh", "exit 3\n")
    assert "bad.sh" in lab.only("activation-failed", "warning", "tf14")["text"]


def test_nothing_activated_it(lab):
    path = {"PATH": f"{lab.prefix}/bin:/usr/bin"}
    assert "cudaenv run tf14" in lab.only("not-activated", "warning", "tf14", env=path)["text"]
    kernel = json.dumps({"argv": [f"{lab.prefix}/bin/python"]})
    write(lab.home / ".local/share/jupyter/kernels/mine/kernel.json", kernel)
    lab.paste(lab.only("not-activated", "warning", "tf14")["fix"])
    assert lab("status", "tf14", "--json").json["always"] and lab.findings("tf14", env=path) == {}
