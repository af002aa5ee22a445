"""The driver, the GPU and the compilers."""

from pathlib import Path

import pytest

from cudaenv.doctor.checks import building, gpu, gpu_code, host
from cudaenv.doctor.checks.driver_library import driver_library
from cudaenv.doctor.facts import runtimes
from cudaenv.doctor.facts.values import (
    Compilers,
    DriverLibrary,
    GpuCode,
    PackageFacts,
    Runtime,
)
from cudaenv.loader import ld_so
from cudaenv.loader.gpu_code import parse_targets
from cudaenv.machine.driver import DriverAnswer
from cudaenv.machine.host import Card, Host
from tests.support.facts import (
    ENVIRONMENT,
    bound,
    check,
    libraries,
    machine,
    only,
    package,
    text,
    use,
    v,
)

CARD = (Card("0000:01:00.0", ""),)
BUILT = {"kernel": "6.1", "kernels_with_module": ("6.1",)}
DEVICES = tuple((f"/dev/nvidia{name}", True) for name in ("ctl", "-uvm", "0"))


@pytest.mark.parametrize(
    ("state", "id_", "severity", "fix"),
    [
        ({}, "no-driver", "warning", "ubuntu-drivers install"),
        ({"modules": {"nouveau"}}, "driver-nouveau", "error", "blacklist nouveau"),
        ({**BUILT, "blacklists": ("a.conf",)}, "driver-blacklisted", "error", "update-initramfs"),
        ({**BUILT, "kernel": "6.2"}, "driver-not-built", "error", "dkms autoinstall"),
        ({**BUILT, "secure_boot": True}, "driver-secure-boot", "error", "mokutil"),
        (BUILT, "driver-not-loaded", "error", "modprobe nvidia"),
    ],
)
def test_a_card_whose_module_is_not_loaded(state, id_, severity, fix):
    found = only(host.driver, id_, severity, host=Host(cards=CARD, family="ubuntu", **state))
    assert fix in text(found.steps)


@pytest.mark.parametrize(
    ("state", "id_", "severity", "fix"),
    [
        ({"library": None, "container": True}, "driver-library-missing", "warning", "--gpus all"),
        ({"library_version": v("560.1")}, "driver-mismatch", "error", "sudo reboot"),
        ({"answer": DriverAnswer(hung=True)}, "driver-hung", "error", "xid"),
        ({"devices": (("/dev/nvidia0", False),)}, "device-closed", "error", "usermod"),
        ({"devices": DEVICES[:2]}, "device-missing", "error", "nvidia-modprobe"),
        ({"answer": DriverAnswer(code=100)}, "no-driver", "warning", "nvidia-smi"),
        ({"answer": DriverAnswer(code=802)}, "driver-failed", "error", "fabricmanager"),
    ],
)
def test_a_loaded_module_that_does_not_work(state, id_, severity, fix):
    working = {"library": "/lib/libcuda.so.1", "devices": DEVICES}
    assert check(host.driver, host=machine("550.54", **working)) == []
    assert fix in text(
        only(host.driver, id_, severity, host=machine("550.54", **working | state)).steps
    )


@pytest.mark.parametrize(
    ("library", "card", "error"),
    [
        ({"is_stub": True}, "A100", "34"),
        ({"version": v("530.30")}, "A100", "803"),
        ({"version": v("470.82")}, "A100", "35"),
        ({"version": v("570.26"), "is_compat": True}, "GeForce RTX 3090", "804"),
        ({"version": v("570.26"), "is_compat": True}, "A100", None),
    ],
)
def test_another_libcuda_comes_first(library, card, error):
    libcuda = DriverLibrary(ld_so.Place("/x/libcuda.so.1", ld_so.LIBRARY_PATH), **library)
    found = check(
        driver_library,
        host=machine("550.54", "8.0", card),
        libcuda=libcuda,
        runtimes=[Runtime(v("12.1"), "torch")],
    )
    assert [f.message.rpartition("error ")[2] for f in found] == ([f"{error})"] if error else [])


def test_the_loaded_runtime_counts_and_the_binding_adds_its_own():
    torch = package(cuda="12.1")
    loads = libraries(use("libcudart.so.12", "/x", "12.2.140", by=torch))
    found = runtimes.in_use(ENVIRONMENT, bound("11.8"), PackageFacts([torch]), loads, Compilers())
    assert [(str(r.series), r.is_binding) for r in found] == [("12.2", False), ("11.8", True)]


@pytest.mark.parametrize(
    ("driver", "cuda", "ids"),
    [
        ("470.82.01", "12.4", ["driver-too-old"]),
        ("535.104.05", "12.4", ["driver-minor-compatible"]),
        ("550.54.15", "12.4", []),
        ("418.39", "10.2", ["driver-too-old"]),
    ],
)
def test_the_driver_against_the_runtime(driver, cuda, ids):
    found = check(
        gpu.driver_fits_runtime, host=machine(driver), runtimes=[Runtime(v(cuda), "torch")]
    )
    assert [item.id for item in found] == ids


@pytest.mark.parametrize(("is_binding", "severity"), [(True, "warning"), (False, "error")])
def test_an_old_driver_only_warns_for_a_binding_that_only_builds(is_binding, severity):
    runtime = Runtime(v("12.4"), "the binding", is_binding)
    only(
        gpu.driver_fits_runtime,
        "driver-too-old",
        severity,
        host=machine("470.82.01"),
        state=bound(build_only=True),
        runtimes=[runtime],
    )


def test_a_compat_package_acts_as_a_newer_driver():
    compat = DriverLibrary(version=v("550.54.15"), is_compat=True)
    assert (
        check(
            gpu.driver_fits_runtime,
            host=machine("470.82.01"),
            libcuda=compat,
            runtimes=[Runtime(v("12.4"), "torch")],
        )
        == []
    )


def test_the_driver_against_the_gpu():
    only(gpu.driver_fits_gpu, "driver-too-old", "error", host=machine("470.82.01", "9.0"))
    found = only(
        gpu.driver_fits_gpu,
        "driver-too-new",
        "error",
        host=machine("535.104", "3.7", family="ubuntu"),
    )
    assert "nvidia-driver-470" in text(found.steps)


def test_a_bound_cuda_that_dropped_the_gpu_is_bound_older():
    runtime = Runtime(v("13.0"), "the binding", is_binding=True)
    found = only(
        gpu.releases_fit_gpu,
        "gpu-too-old",
        "error",
        host=machine(capability="7.0"),
        runtimes=[runtime],
    )
    assert text(found.steps) == "cudaenv bind /envs/e --cuda 12.9 --install"


@pytest.mark.parametrize(
    ("cuda", "files", "verdicts"),
    [
        ("12.4", ["sm_80"], []),
        ("12.4", ["sm_70"], [("gpu-no-code", "error")]),
        ("12.4", ["sm_70", "sm_86"], [("gpu-no-code", "warning")]),
        ("12.4", ["compute_70"], [("gpu-from-ptx", "info")]),
        ("10.0", ["compute_70"], [("gpu-too-new", "error")]),
        ("11.0", ["sm_80"], [("gpu-too-new", "error")]),
        ("12.4", [None], [("gpu-code-unknown", "info")]),
    ],
)
def test_a_packages_code_on_capability_8_6(cuda, files, verdicts):
    torch = package(cuda=cuda)
    codes = [GpuCode(torch, Path("/a.so"), name and parse_targets([name])) for name in files]
    found = check(
        gpu_code.code_fits_gpu,
        host=machine("550.54", "8.6"),
        packages=PackageFacts([torch]),
        gpu_code=codes,
    )
    assert [(item.id, item.severity) for item in found] == verdicts


def test_ptx_that_is_newer_than_the_driver():
    torch = package(cuda="12.4")
    targets = [target._replace(ptx_version=v("8.4")) for target in parse_targets(["compute_80"])]
    facts = {"packages": PackageFacts([torch]), "gpu_code": [GpuCode(torch, Path("/a"), targets)]}
    only(gpu_code.code_fits_gpu, "gpu-ptx-too-new", "error", host=machine("535.54", "8.6"), **facts)
    only(gpu_code.code_fits_gpu, "gpu-from-ptx", "info", host=machine("550.54", "8.6"), **facts)


def test_a_build_only_binding_needs_nvcc():
    only(building.has_compiler, "compiler-missing", "warning", state=bound(build_only=True))


@pytest.mark.parametrize(
    ("cuda", "wheel"), [("12.4", "nvidia-cuda-nvcc-cu12"), ("13.0", "nvidia-cuda-nvcc")]
)
def test_xla_gets_its_tools_from_a_wheel(cuda, wheel):
    found = only(
        building.xla_tools,
        "xla-tools",
        "warning",
        packages=PackageFacts([package("jax", cuda=cuda)]),
    )
    assert found.steps[0].packages == (wheel,)
