"""Real nvcc, cuDNN, CMake and gcc from conda-forge. Nothing here needs a GPU."""

import re
import shutil
import subprocess

import pytest

from cudaenv.loader import fatbin
from tests.support import channels, material, standins
from tests.support.standins import write

KERNEL = """#include <cstdio>
__global__ void add(int *x) { *x += 1; }
int main() { printf("%d %d", CUDART_VERSION, __GNUC__); }
"""
USES_CUDNN = """#include <cstdio>
#include <cudnn.h>
int main() { printf("%zu %d", cudnnGetVersion(), CUDNN_VERSION); }
"""
CMAKE = """cmake_minimum_required(VERSION 3.18)
project(p CXX CUDA)
find_package(CUDAToolkit REQUIRED)
add_executable(main main.cu)
"""


@pytest.fixture
def machine(machine):
    machine.environment("e")
    for name in ("cmake", "make"):
        standins.link(machine.root / "bin" / name, material.program(name))
    return machine


def through_nvcc(machine, source, flags="", **more):
    write(machine.home / "main.cu", source)
    return machine.sh("e", f"nvcc main.cu -o main {flags} && ./main", **more)


def through_cmake(machine, source, lines="", **more):
    write(machine.home / "main.cu", source), write(machine.home / "CMakeLists.txt", CMAKE + lines)
    script = "cmake -B build >&2 && cmake --build build >&2 && build/main"
    return machine.sh("e", script, **more)


def test_install_minimal_and_compile(machine):
    machine.use_conda()
    machine("bind", "e", "--cuda", "12.0", "--minimal", "--install")
    assert machine.binding("e")["cuda"] == "12.0.107"
    assert through_nvcc(machine, KERNEL).startswith("12000 ")
    machine.sh("e", f"{material.tool('ssh')} -V && git --version")
    assert str(machine.store) in machine("install", "cuda", "12.0", "--minimal").out
    assert len(list(machine.store.glob("cuda-*"))) == 1
    assert "live-passed" in machine.findings("e", "--live")


@pytest.mark.real
@pytest.mark.parametrize("conda", ["conda", "mamba", "conda-4.12"])
def test_each_conda_can_fill_the_store(machine, conda):
    old = conda == "conda-4.12"
    machine.use_conda(str(material.prefix(conda) / "bin/conda") if old else material.program(conda))
    if old:  # its solver takes many minutes over the whole channel
        channels.for_machine(machine)
    assert "gcc" in machine("install", "gcc", "9" if old else "12").out
    assert machine("status", "--all", "--json").out.count(str(machine.store)) == 0


def test_a_failed_download_leaves_the_binding(lab):
    lab.use_conda()
    lab("bind", "other", "--cuda", "8")
    write(lab.root / "state/config.yml", f"channel: file://{lab.root}/no-channel\n")
    assert "could not read the channel" in lab.fails("bind", "other", "--cuda", "12.0", "--install")
    assert lab.binding("other")["cuda"] == "8.0.61" and not list(lab.store.glob("cuda*"))


@pytest.mark.real
def test_a_repacked_real_cudnn_links_through_nvcc_and_cmake(machine):
    real, top = material.prefix("cudnn-9"), "cudnn-linux-x86_64-9.20.0.48_cuda13-archive"
    names = [
        p.relative_to(real) for p in (*real.glob("lib/libcudnn*"), *real.glob("include/cudnn*"))
    ]
    tar = ["tar", "-cf", machine.home / "download", "-C", real, f"--transform=s,^,{top}/,S"]
    subprocess.run([*tar, *names], check=True)
    assert "cuDNN 9.20.0 for CUDA 13" in machine("add", "download").out
    machine("bind", "e", "--cuda", material.prefix("cuda-13.0"), "--cudnn", "9.20")
    assert through_nvcc(machine, USES_CUDNN, "-lcudnn") == "92000 92000"
    find = "find_library(CUDNN cudnn REQUIRED)\ntarget_link_libraries(main ${CUDNN})\n"
    assert through_cmake(machine, USES_CUDNN, find) == "92000 92000"
    machine.sh("e", f"{material.tool('ssh')} -V && git --version")


@pytest.mark.real
def test_the_gcc_verdicts_agree_with_real_nvcc(machine):
    for name in ("gcc", "g++", "c++"):
        newer = (
            material.prefix("gcc-14") / f"bin/x86_64-conda-linux-gnu-{name.replace('c++', 'g++')}"
        )
        write(machine.root / "bin" / name, f'#!/bin/sh\nexec {newer} "$@"\n', 0o755)
    toolkit = material.prefix("cuda-12.0")
    assert "accepts gcc up to 12" in machine("bind", "e", "--cuda", toolkit).err
    machine.only("gcc-too-new", "warning", "e")
    write(machine.home / "main.cu", KERNEL)
    assert "unsupported GNU version" in machine.fails("run", "e", "--", "nvcc", "main.cu")
    assert machine.findings("e", "--live")["live-failed"]["severity"] == "error"

    machine("add", material.prefix("gcc-12"))
    assert "rejects the system's gcc 14" in machine("bind", "e", "--cuda", toolkit).out
    assert machine.findings("e") == {}
    assert through_nvcc(machine, KERNEL) == through_cmake(machine, KERNEL) == "12000 12"
    assert machine.sh("e", "gcc -dumpversion").startswith("14")


def cuobjdump_targets(path):
    program = material.prefix("cuda-13.0") / "bin/cuobjdump"
    found = set()
    for flag, form in (("--list-elf", "sm"), ("--list-ptx", "compute")):
        listed = subprocess.run([program, flag, path], capture_output=True, text=True).stdout
        found |= {f"{form}_{n}" for n in re.findall(r"\.sm_(\d+[af]?)\.(?:cubin|ptx)", listed)}
    return found


def build_extension(machine, toolkit, flags):
    machine("bind", "e", "--cuda", material.prefix(toolkit), "--build-only")
    path = standins.extension(machine.envs / "e", "kernels", [])
    write(machine.home / "main.cu", KERNEL)
    machine.sh("e", f"nvcc -shared -Xcompiler -fPIC main.cu {flags} -o {path}")
    machine("unbind", "e")
    return path


@pytest.mark.parametrize(
    ("toolkit", "flags", "verdict"),
    [
        ("cuda-12.0", "-gencode arch=compute_90,code=sm_90", None),
        ("cuda-12.0", "-gencode arch=compute_80,code=sm_80", "gpu-no-code"),
        ("cuda-12.0", "-gencode arch=compute_60,code=compute_60", "gpu-from-ptx"),
        ("cuda-13.0", "-gencode arch=compute_90,code=compute_90", "gpu-from-ptx"),
        ("cuda-13.0", "-arch=sm_90a -Xfatbin -compress-all", None),
        ("cuda-13.0", "-gencode arch=compute_100a,code=sm_100a", "gpu-no-code"),
    ],
)
@pytest.mark.sampled
def test_fat_binaries_are_read_as_cuobjdump_reads_them(machine, toolkit, flags, verdict):
    path = build_extension(machine, toolkit, flags)
    assert set(map(str, fatbin.targets(str(path)))) == cuobjdump_targets(path) != set()
    found = machine.findings("e", "--gpu", "H100", "--driver", "580")
    assert list(found) == [verdict] * bool(verdict)
    if toolkit == "cuda-13.0" and verdict != "gpu-no-code":  # its runtime is linked statically
        machine.only("driver-too-old", "error", "e", "--gpu", "H100", "--driver", "535")


def test_family_code_and_a_header_of_unknown_form(machine):
    path = build_extension(machine, "cuda-13.0", "-gencode arch=compute_100f,code=sm_100f")
    assert list(map(str, fatbin.targets(str(path)))) == ["sm_100f"]
    assert machine.findings("e", "--gpu", "10.3") == {}
    shutil.copy(path, original := machine.root / "original")
    path.write_bytes(
        original.read_bytes().replace(b"\x50\xed\x55\xba\x01", b"\x50\xed\x55\xba\x07")
    )
    machine.only("gpu-code-unknown", "info", "e", "--gpu", "H100")
