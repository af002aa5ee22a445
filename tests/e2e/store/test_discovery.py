"""Every layout is found with its exact version, and binds."""

import os
import shutil

import pytest

from tests.support import standins
from tests.support.standins import link, toolkit, write

ARCH = os.uname().machine


def nvidia_deb(top):
    root = toolkit(top / "cuda-12.4", "12.4.127", lib=f"targets/{ARCH}-linux/lib")
    shutil.move(root / "include", root / f"targets/{ARCH}-linux/include")
    link(root / "lib64", f"targets/{ARCH}-linux/lib")
    link(root / "include", f"targets/{ARCH}-linux/include")
    return root


def debian(top):
    root = toolkit(top / "usr", "12.4.127", lib=f"lib/{ARCH}-linux-gnu")
    (root / "lib/nvidia-cuda-toolkit").mkdir()
    shutil.move(root / "bin", root / "lib/nvidia-cuda-toolkit/bin")
    write(root / "bin/nvcc", '#!/bin/sh\nexec /usr/lib/nvidia-cuda-toolkit/bin/nvcc "$@"\n', 0o755)
    standins.library(root / f"lib/{ARCH}-linux-gnu/libcurl.so.4")
    return root


def hpc_sdk(top):
    sdk = top / f"hpc_sdk/Linux_{ARCH}/24.5"
    root = toolkit(sdk / "cuda/12.4", "12.4.127")
    (sdk / "math_libs/12.4/lib64").mkdir(parents=True)
    for path in root.glob("lib64/libcublas*"):
        shutil.move(path, sdk / "math_libs/12.4/lib64")
    return root


def conda(top):
    root = toolkit(top / "prefix", "12.4.127", lib=f"targets/{ARCH}-linux/lib")
    write(root / "conda-meta/cuda-cudart-12.4.127-h0_0.json", "{}")
    standins.library(root / "lib/libcurl.so.4")
    return root


def flattened(top):
    toolkit(top / "../original", "12.4.127")
    return shutil.copytree(top / "../original", top / "copy")


LAYOUTS = {
    "runfile": lambda top: toolkit(top / "cuda-12.4", "12.4.127"),
    "misleading name": lambda top: toolkit(top / "cuda-9.0", "12.4.127"),
    "spack": lambda top: toolkit(top / "linux-rhel8/gcc-8/cuda-12.4.1-abcdefg", "12.4.127"),
    "easybuild": lambda top: toolkit(top / "software/CUDA/12.4.1", "12.4.127"),
    **{make.__name__: make for make in (nvidia_deb, debian, hpc_sdk, conda, flattened)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.sampled
def test_layout(machine, layout):
    root = LAYOUTS[layout](machine.local)
    assert [(c["version"], c["path"]) for c in machine.components()] == [("12.4.127", str(root))]
    machine("bind", machine.environment("e"), "--cuda", "12.4")
    view = machine.view("e")
    assert machine.sh("e", "nvcc") == "release 12.4, V12.4.127"
    assert (view / "lib64/libcublas.so.12").exists() and not (view / "targets").exists()
    assert (view / "include/cuda_runtime_api.h").exists() and not list(view.glob("lib/libcurl*"))


@pytest.mark.parametrize("how", ["home", "CUDA_HOME", "PATH", "config", "conda environment"])
def test_the_usual_places_are_searched(machine, how):
    places = {"home": machine.home / "cuda-9.0", "conda environment": machine.envs / "e"}
    root = toolkit(places.get(how, machine.root / "odd"), "9.0.176")
    more = {"CUDAENV_SEARCH_PATH": None}
    if how in ("CUDA_HOME", "PATH"):
        more[how] = root if how == "CUDA_HOME" else f"{root}/bin:/usr/bin"
    elif how == "config":
        write(machine.root / "state/config.yml", f"search: [{root}]\n")
    elif how == "conda environment":
        shutil.move(root / "lib64", root / "lib")
        write(root / "conda-meta/cudatoolkit-9.0-0.json", "{}")
    assert {c["path"]: c["found_by"] for c in machine.components(env=more)}[str(root)] == how


def test_links_to_a_toolkit_are_its_aliases(machine):
    machine.toolkit("12.4.127")
    link(machine.local / "cuda", "cuda-12.4")
    (found,) = machine.components()
    assert found["aliases"] == [str(machine.local / "cuda")]


def test_a_toolkit_answers_to_each_of_its_numbers(machine):
    notes = '{"cuda": {"version": "12.4.1"}, "cuda_nvcc": {"version": "12.4.131"}}'
    write(machine.toolkit("12.4.127") / "version.json", notes)
    for number in ("12.4.1", "12.4.131", "12.4.127"):
        machine("bind", machine.environment("e"), "--cuda", number)
        assert machine.binding("e") == {"cuda": "12.4.127"}


def test_cudnns_side_by_side_are_told_apart(machine):
    root = standins.cudnn(machine.toolkit("8.0.61", cudnn="5.1.10"), "6.0.21")
    assert [c["version"] for c in machine.components()] == ["8.0.61", "5.1.10", "6.0.21"]
    machine("bind", machine.environment("e"), "--cuda", "8", "--cudnn", "5")
    assert (machine.view("e") / "lib64/libcudnn.so").resolve() == root / "lib64/libcudnn.so.5.1.10"


def test_a_half_deleted_toolkit_is_reported_and_stops_nothing(lab):
    shutil.rmtree(lab.local / "cuda-10.0/lib64")
    link(lab.local / "loop", "loop")
    result = lab("list", "--sizes")
    assert "cuda-10.0 is half of a toolkit" in result.err
    assert "8.0.61" in result.out and " MB" in result.out
