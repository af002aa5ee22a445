"""Fixes are pasted into a shell, and the doctor must then find nothing.

The installers are real. The wheels are stand-ins from a folder, so no index is contacted.
"""

import json

import pytest

from tests.support import extensions, frameworks, gpu_code, small_packages, standins
from tests.support.extensions import ABSENT, calling, defining, on_torch
from tests.support.standins import distribution, library, site, write
from tests.support.wheels import Venv

V100 = ("--gpu", "V100", "--driver", "535.104.05")
B200 = ("--gpu", "B200", "--driver", "535.104")
FROM_TURING = (75, 80, 90, 100, 120)


@pytest.fixture
def env(machine):
    return machine.environment("e")


@pytest.fixture
def venv(machine):
    return Venv(machine)


def companion(prefix, name, version, runtime, architectures=FROM_TURING, symbol=extensions.PRESENT):
    module = on_torch(symbol, runtime)
    module["source"] += gpu_code.source(*architectures)
    extensions.package(prefix, name, {"_C.abi3.so": module}, version, ["torch"])


def cupy(prefix, major):
    distribution(prefix, f"cupy-cuda{major}x", "14.2.0")
    root = site(prefix) / "cupy"
    write(root / ".data/_wheel.json", json.dumps({"cuda": f"{major}.x"}))
    library(root / f"libnvrtc.so.{major}")
    library(root / "cuda/nvrtc.so", needs=[f"libnvrtc.so.{major}"], rpath="$ORIGIN/..")


def test_cuda_13_builds_on_a_v100_are_one_finding_with_one_plan(machine, venv):
    venv.install(frameworks.nvidia_wheel, "cudnn-cu13", "9.24.0.43", "libcudnn.so.9")
    venv.install(frameworks.torch, "2.14.1", "13.0", FROM_TURING)
    venv.install(cupy, 13)
    venv.publish(frameworks.torch, "2.14.1+cu126", "12.6"), venv.publish(cupy, 12)
    for name, version in (("torchvision", "0.29.1"), ("torchaudio", "2.11.0")):
        venv.install(companion, name, version, "libcudart.so.13")
        venv.publish(companion, name, f"{version}+cu126", "libcudart.so.12", [70])
    assert machine.findings(venv.prefix, "--gpu", "H100", "--driver", "580.95") == {}
    found = machine.only("gpu-too-old", "error", venv.prefix, *V100)
    assert "/whl/cu126" in found["fix"] and "sudo" not in found["fix"] and "#" not in found["fix"]
    machine.cures(found, venv.prefix, *V100)
    assert not {name for name in venv.names() if "13" in name}


def test_a_driver_that_cannot_run_the_gpu_is_reported_alone(machine, env):
    frameworks.torch(env, "2.14.1", "13.0", FROM_TURING)
    write(machine.root / "host/etc/os-release", "ID=ubuntu\n")
    found = machine.only("driver-too-old", "error", "e", *B200)
    assert "B200" in found["message"] and "nvidia-driver-580-open" in found["fix"]
    assert machine.findings("e", "--gpu", "B200", "--driver", "580.95") == {}


def test_an_old_torchvision_gets_the_release_that_fits(machine, venv):
    venv.install(frameworks.torch, "2.14.1", "13.0")
    venv.install(companion, "torchvision", "0.24.0", "libcudart.so.12", symbol=ABSENT)
    venv.publish(companion, "torchvision", "0.29.1", "libcudart.so.13")
    (found,) = machine.findings(venv.prefix).values()
    assert "torchvision==0.29.1" in found["fix"] and "bind" not in found["fix"]
    machine.cures(found, venv.prefix)


def test_a_cpu_build_gives_way_to_the_same_release_for_the_gpu(machine, venv):
    venv.install(frameworks.torch, "2.9.1+cpu", None)
    next(venv.folder.glob("*+cpu*")).unlink()  # the default index has no such build
    venv.publish(frameworks.torch, "2.9.1", "12.8")
    machine.cures(machine.only("package-cpu-only", "warning", venv.prefix), venv.prefix)


def test_nothing_is_said_of_a_cpu_package_that_another_pulled_in(machine, env):
    distribution(env, "onnxruntime", "1.20.1")
    assert "onnxruntime-gpu" in machine.only("package-cpu-only", "warning", "e")["fix"]
    distribution(env, "faster-whisper", "1.1.1", requires=["onnxruntime<2,>=1.14"])
    assert machine.findings("e") == {}


def test_a_gpu_build_leaves_another_framework_its_wheels(machine, env):
    frameworks.torch(env, "2.11.0", "13.0")
    frameworks.nvidia_wheel(env, "cudnn-cu13", "9.19.0.56", "libcudnn.so.9")
    distribution(env, "onnxruntime", "1.30.0")
    fix = machine.only("package-cpu-only", "info", "e")["fix"]
    assert "onnxruntime-gpu[cuda,cudnn]==1.32.0" in fix and "nvidia-cudnn" not in fix


def test_a_cpu_pytorch_is_reported_whoever_pulled_it_in(machine, env):
    frameworks.torch(env, "2.9.1+cpu", None)
    distribution(env, "timm", "1.0", requires=["torch"])
    machine.only("package-cpu-only", "warning", "e")


def test_paddle_gets_one_bind_for_its_libraries_and_its_compiler(machine, env):
    distribution(env, "paddlepaddle-gpu", "2.6.2"), distribution(env, "pycuda", "2024.1")
    write(site(env) / "paddle/version.py", "cuda_version = '11.8'\ncudnn_version = '8.6.0'\n")
    machine.toolkit("11.8.89", cudnn="8.6.0")
    variables = {"CUDA_HOME": standins.toolkit(machine.root / "other", "13.0.96")}
    (found,) = machine.findings("e", "--gpu", "A100", env=variables).values()
    assert found["fix"].count("cudaenv bind") == 1 and "nvcc 13.0" in str(found["evidence"])
    machine.cures(found, "e", "--gpu", "A100", env=variables)


def test_fix_runs_the_bind_for_a_compiler(machine, env):
    standins.torch(env), machine.toolkit("12.4.127"), distribution(env, "deepspeed", "0.16.4")
    variables = {"CUDA_HOME": machine.toolkit("11.8.89")}
    machine.only("compiler-mismatch", "warning", "e", env=variables)
    assert "cannot apply" not in machine("doctor", "e", "--fix", "--yes", env=variables).err
    assert machine.findings("e", env=variables) == {}


def test_fix_runs_cudaenvs_other_commands(lab):
    lab("bind", "tf14"), lab("export", "dotenv", "tf14"), lab("unbind", "tf14")
    assert "--forget" in lab.findings("tf14")["export-stale"]["fix"]
    lab("bind", "other", "--cuda", "10"), lab("export", "dotenv", "other"), lab("unbind", "other")
    assert "Forgot" in lab("doctor", "other", "--fix", "--yes").err
    assert lab.findings("other") == {}


def cudnn_wheel(prefix, version):
    major = version.partition(".")[0]
    name = f"cudnn-cu{11 if major == '8' else 12}"
    frameworks.nvidia_wheel(prefix, name, version, f"libcudnn.so.{major}")
    header = site(prefix) / "nvidia/cudnn/include/cudnn_version.h"
    names = ("MAJOR", "MINOR", "PATCHLEVEL")
    parts = zip(names, version.split("."), strict=False)
    write(header, "".join(f"#define CUDNN_{name} {number}\n" for name, number in parts))


def test_an_old_cudnn_on_the_users_own_path_is_upgraded_and_stays_there(machine, venv):
    venv.install(standins.tensorflow_2, "2.12.0", "11.8")
    venv.install(cudnn_wheel, "8.5.0.96"), venv.publish(cudnn_wheel, "8.6.0.163")
    toolkit = machine.toolkit("11.8.89")
    path = f"{venv.site}/nvidia/cudnn/lib:{toolkit}/lib64:{toolkit}/extras/CUPTI/lib64"
    variables = {"LD_LIBRARY_PATH": path, "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={toolkit}"}
    found = machine.only("library-too-old", "error", venv.prefix, env=variables)
    assert "nvidia-cudnn-cu11==8.6.*" in found["fix"]
    machine.cures(found, venv.prefix, env=variables)


def test_an_old_cudnn_from_a_hook_gives_way_to_a_bound_one(machine, env):
    standins.tensorflow_2(env, "2.12.0", "11.8")
    machine("bind", "e", "--cuda", machine.toolkit("11.8.89"), "--cudnn", "none")
    old = standins.cudnn(machine.root / "old", "8.5.0") / "lib64"
    write(env / "etc/conda/activate.d/mine.sh", f"export LD_LIBRARY_PATH={old}\n")
    standins.cudnn(machine.local / "cudnn-linux-x86_64-8.6.0.163_cuda11-archive", "8.6.0")
    fixes = {id_: found["fix"] for id_, found in machine.findings("e").items()}
    assert "--cudnn 8.6" in fixes["library-too-old"] and "mine.sh" in fixes["binding-overridden"]
    machine.cures({"fix": "\n".join(fixes.values())}, "e")


def test_a_cudnn_that_dropped_the_gpu_is_held_back(machine, venv):
    venv.install(frameworks.torch, "2.8.0", "12.8", needs=["libcudnn.so.9"])
    venv.install(cudnn_wheel, "9.29.0.40"), venv.publish(cudnn_wheel, "9.10.2.21")
    machine.cures(machine.only("gpu-too-old", "error", venv.prefix, *V100), venv.prefix, *V100)


@pytest.mark.parametrize(("version", "is_binding"), [("2.12.0", True), ("2.14.0", False)])
def test_libdevice_comes_from_where_this_tensorflow_looks(machine, env, version, is_binding):
    standins.tensorflow_2(env, version, "11.8")
    standins.toolkit(env, "11.8.89", nvcc=False, lib="lib"), standins.cudnn(env, "8.7.0", "lib")
    machine.toolkit("11.8.89")
    found = machine.only("xla-tools", "warning", "e")
    assert found["fix"].startswith("cudaenv bind") == is_binding
    standins.toolkit(site(env) / "nvidia/cuda_nvcc", "11.8.89")
    assert ("xla-tools" in machine.findings("e")) == is_binding
    if is_binding:
        machine.cures(found, "e", "--gpu", "V100")


def test_a_wheel_that_lost_its_files_with_its_twin_is_installed_again(machine, venv):
    nccl = library(machine.root / "libnccl.so.2", source=defining("ncclNew"))
    venv.install(frameworks.torch, "2.5.1", "12.4", needs=[nccl], source=calling("ncclNew"))
    wheel = (frameworks.nvidia_wheel, "nccl-cu12", "2.21.5", "libnccl.so.2")
    venv.install(*wheel, source=defining("ncclNew"))
    assert machine.findings(venv.prefix) == {}
    for is_uninstalled in (False, True):
        venv.install(frameworks.nvidia_wheel, "nccl-cu11", "2.14.3", "libnccl.so.2")
        if is_uninstalled:
            venv.pip("uninstall", "nvidia-nccl-cu11")
        id_ = "library-missing" if is_uninstalled else "package-conflict"
        found = machine.only(id_, "error", venv.prefix)
        assert "nvidia-nccl-cu12==2.21.5" in found["fix"]
        machine.cures(found, venv.prefix)


def test_of_two_packages_for_two_cudas_one_gets_a_build_for_the_others(machine, venv):
    def mxnet(prefix, tag, runtime):
        distribution(prefix, f"mxnet-cu{tag}", "1.9.1")
        library(site(prefix) / "mxnet/libmxnet.so", needs=[runtime])

    machine.toolkit("11.8.89")
    venv.install(standins.extension, "solver", ["libcudart.so.11.0"])
    venv.install(mxnet, "102", "libcudart.so.10.2"), venv.publish(mxnet, "112", "libcudart.so.11.0")
    venv.publish(distribution, "numpy", "1.23.5")
    machine.cures(machine.only("needs-conflict", "error", venv.prefix), venv.prefix)
    assert {"solver-1.0", "mxnet_cu112-1.9.1"} <= venv.names()


def test_condas_cudnn_is_upgraded_by_conda(machine):
    channel = small_packages.channel_for(machine)
    for version in ("8.5.0", "8.6.0"):
        small_packages.publish(channel, "cudnn", version)
    prefix = machine.envs / "e"
    machine.call([machine.variables["CUDAENV_CONDA"], "create", "-y", "-p", prefix, "cudnn=8.5"])
    standins.tensorflow_2(prefix, "2.12.0", "11.8")
    standins.toolkit(prefix, "11.8.89", nvcc=False, lib="lib")
    standins.cudnn(prefix, "8.5.0", "lib")
    fix = machine.findings("e")["library-too-old"]["fix"]
    program = machine.variables["CUDAENV_CONDA"]
    # The folder takes conda-forge's place.
    words = fix.partition(" ")[2].replace("conda-forge", f"file://{channel}")
    machine.paste(f"{program} {words} --yes")
    assert small_packages.installed(prefix) == ["cudnn-8.6.0-0"]


@pytest.mark.parametrize("typed", ["<@/cuda-8.0/lib64>", "@/cuda-<8.0>/lib64", "@/cuda-8<x>/lib64"])
def test_a_path_with_the_marks_of_a_guide_is_corrected(lab, typed):
    entry, cupti = typed.replace("@", str(lab.local)), lab.local / "cuda-8.0/extras/CUPTI/lib64"
    variables = {"LD_LIBRARY_PATH": f"{entry}:{cupti}"}
    found = lab.only("variable-wrong", "error", "tf14", env=variables)
    lab.cures(found, "tf14", env=variables)
    write(lab.home / ".bashrc", f'export LD_LIBRARY_PATH="{entry}:{cupti}"\n')
    found = lab.only("variable-wrong", "error", "tf14", env=variables)
    lab.cures({"fix": found["fix"] + "\n. ~/.bashrc"}, "tf14", env=variables)


def test_two_fixes_for_one_variable_do_not_undo_each_other(machine, env):
    (env / "lib").mkdir()
    variables = {"LD_LIBRARY_PATH": f"/nowhere:{env}/lib:/usr/lib:/gone"}
    found = machine.findings("e", env=variables)
    assert {item["fix"] for item in found.values()} == {"export LD_LIBRARY_PATH=/usr/lib"}
    machine.cures(found["variable-wrong"], "e", env=variables)


def test_a_job_that_activates_nothing_is_told_how_to_start(lab):
    found = lab.only("library-missing", "error", "tf14")
    assert "--always" in found["text"] and "cudaenv run tf14 -- " in found["text"]
    active = {"CONDA_PREFIX": lab.envs / "tf14"}
    assert "--always" not in lab.only("library-missing", "error", env=active)["text"]
    lab.cures(found, "tf14")
    assert "libcudnn.so.6" in lab.sh("tf14", 'ls "${LD_LIBRARY_PATH%%:*}"')
