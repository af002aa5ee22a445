"""Real wheels, the real loader, and real toolkits from conda-forge."""

import os
import re
import shutil

import pytest

from cudaenv.loader import fatbin
from tests.e2e.test_real_toolkits import cuobjdump_targets
from tests.support import mapped, material, standins
from tests.support.machine import REPOSITORY

pytestmark = pytest.mark.real


def test_tensorflow_1_4_resolves_from_a_stand_in_8_0(machine, framework):
    prefix = framework("tf14")
    machine.toolkit("8.0.61", cudnn="6.0.21")
    (module,) = prefix.glob("lib/python3.6/site-packages/tensorflow/python/_pywrap*internal.so")

    def not_found():
        return set(re.findall(r"(\S+) => not found", machine.sh(prefix, f"ldd {module} 2>&1")))

    assert len(not_found()) == 7
    machine("bind", prefix, "--cuda", "8.0", "--cudnn", "6.0", "--force")
    assert not_found() == {"libcuda.so.1"}


@pytest.mark.parametrize("how", ["bind --cuda 10.0 --cudnn 7.6 --install", "doctor --fix --yes"])
def test_tensorflow_1_15_opens_none_and_then_seven(machine, framework, how):
    prefix = framework("tf115")
    assert len(mapped.really(machine, "tf115", prefix)) == 0
    machine(*how.split(), prefix)
    assert len(mapped.really(machine, "tf115", prefix)) == 7
    machine.sh(prefix, f"{material.tool('ssh')} -V && git --version")


@pytest.mark.parametrize("name", mapped.LOADERS)
def test_the_prediction_equals_what_is_mapped(machine, framework, name):
    prefix = framework(name)
    machine("bind", prefix, "--install")
    assert not [f for f in machine.findings(prefix).values() if f["severity"] == "error"]
    real, predicted = mapped.really(machine, name, prefix), mapped.predicted(machine, prefix)
    at_once = {path for path, is_later in predicted.items() if not is_later}
    print(
        f"\n| {name} | {len(real)} | {len(real & set(predicted))} | {len(set(predicted) - real)} |"
    )
    assert real and at_once <= real <= set(predicted)


def test_real_wheels_under_an_older_real_nvjitlink(machine, framework):
    prefix, old = framework("torch"), material.prefix("nvjitlink-12.0")
    assert "libnvJitLink.so.12" in machine.fails("bind", prefix, "--cuda", old)
    machine("bind", prefix, "--cuda", old, "--force")
    assert "undefined symbol" in machine.fails("run", prefix, "--", "python", "-c", "import torch")
    text = " ".join(machine.findings(prefix)["library-mixed"]["evidence"])
    assert "cusparse/lib/libcusparse.so.12" in text and f"{old}/targets" in text
    machine("unbind", prefix)


def bytes_read():
    with open("/proc/self/io") as counters:
        return int(counters.readline().split()[1])


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("torch", "torch/lib/libtorch_cuda.so"),
        ("tfcuda", "tensorflow/libtensorflow_cc.so.2"),
        ("ort", "onnxruntime/capi/libonnxruntime_providers_cuda.so"),
        ("jax", "nvidia/cu13/lib/libcublasLt.so.13"),
    ],
)
def test_real_fat_binaries(name, pattern):
    path = next(material.framework(name).glob(f"lib/python*/site-packages/{pattern}"))
    before = bytes_read()
    ours = {str(target).rstrip("f") for target in fatbin.targets(str(path))}
    read = bytes_read() - before
    print(f"\n{path.name}: read {read / 1e6:.1f} MB of {path.stat().st_size / 1e6:.0f}")
    assert read < path.stat().st_size / 4 and ours == cuobjdump_targets(path)


def test_a_real_nccl_reports_the_bound_version(machine):
    prefix = machine.environment("e")
    machine("bind", "e", "--cuda", material.prefix("cuda-12.0"), "--nccl", "2", "--install")
    source = "#include <nccl.h>\n#include <cstdio>\n"
    source += 'int main() { int v; ncclGetVersion(&v); printf("%d", v); }'
    standins.write(machine.home / "main.cu", source)
    major, minor, patch = map(int, machine.binding(prefix)["nccl"].split("."))
    said = machine.sh("e", "nvcc main.cu -lnccl -o main && ./main")
    assert said == str(major * 10000 + minor * 100 + patch)


@pytest.mark.parametrize("name", ["tensorflow-1.15", "tensorflow-2.10", "pytorch-extension"])
def test_an_example_syncs_and_passes_the_doctor(machine, name):
    folder = shutil.copytree(REPOSITORY / "environment-examples" / name, machine.home / name)
    options = ["--gpu", "H100"] if name == "pytorch-extension" else []
    variables = {"PIP_CONFIG_FILE": os.devnull}
    report = machine("sync", folder, *options, "--yes", "--json", env=variables).json
    assert report["binding"]
    about_host = [] if options else ["no-driver"]  # a named GPU may be in another machine
    assert [f["id"] for f in report["findings"]] == [*about_host, "import-passed"]
