"""Each fault of the host, and of the fit between driver, GPU and toolkit."""

import re

import pytest

from tests.support import hosts, standins
from tests.support.standins import link, write

SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


@pytest.fixture
def root(machine):
    return machine.root / "host"


@pytest.mark.parametrize("make", [hosts.running, hosts.recorded])
def test_a_healthy_host(machine, root, make):
    report = machine("doctor", "--json", env=make(root)).json
    assert report["findings"] == [] and report["environment"] is None
    assert report["host"]["gpus"][0]["capability"] in ("8.0", "9.0")


@pytest.mark.parametrize(
    ("distribution", "install", "initramfs"),
    [
        ("ubuntu", "ubuntu-drivers", "update-initramfs"),
        ("debian", "apt", "update-initramfs"),
        ("rhel", "dnf", "dracut"),
    ],
)
def test_no_driver_and_nouveau(machine, root, distribution, install, initramfs):
    hosts.bare(root, distribution)
    assert install in machine.only("no-driver", "warning")["fix"]
    link(root / hosts.CARD / "driver", "../../../bus/pci/drivers/nouveau")
    fix = machine.only("driver-nouveau", "error")["fix"]
    assert "blacklist nouveau" in fix and initramfs in fix


@pytest.mark.parametrize(
    ("file", "text", "id_", "fix"),
    [
        ("etc/motd", "", "driver-not-loaded", "modprobe"),
        (SECURE_BOOT, "\6\0\0\0\1", "driver-secure-boot", "mokutil"),
        (SECURE_BOOT, "\6\0\0\0\0", "driver-not-loaded", "modprobe"),
        ("lib/modprobe.d/blacklist-nvidia.conf", "blacklist nvidia", "driver-blacklisted", "prime"),
        ("proc/sys/kernel/osrelease", "6.9.0", "driver-not-built", "dkms"),
    ],
)
def test_installed_and_not_loaded(machine, root, file, text, id_, fix):
    hosts.bare(root), hosts.installed(root, init="return 100"), write(root / file, text)
    assert fix in machine.only(id_, "error", env={"LD_LIBRARY_PATH": root / hosts.LIB})["fix"]


@pytest.mark.parametrize(
    ("init", "id_", "fix"),
    [
        ("sleep(99)", "driver-hung", "xid"),
        ("return 802", "driver-failed", "fabricmanager"),
        ("_exit(9)", "driver-failed", "nvidia-smi"),
    ],
)
def test_a_driver_that_does_not_start(machine, root, init, id_, fix):
    variables = hosts.running(root, init=init) | {"CUDAENV_PROBE_TIMEOUT": 3}
    assert fix in machine.only(id_, "error", env=variables)["fix"]


def test_a_half_upgrade(machine, root):
    variables = hosts.running(root)
    hosts.driver(root / hosts.LIB, "535.183.01", "return 803")
    assert machine.only("driver-mismatch", "error", env=variables)["fix"] == "sudo reboot"


def test_a_missing_device_or_library(machine, root):
    variables = hosts.running(root, init="return 999")
    (root / "dev/nvidia-uvm").unlink()
    assert machine.only("device-missing", "error", env=variables)["evidence"] == ["/dev/nvidia-uvm"]
    (root / hosts.LIB / "libcuda.so.1").unlink()
    machine.only("driver-library-missing", "error")


@pytest.mark.parametrize(
    ("folder", "version", "said"),
    [("stubs", "1.1", "error 34"), ("compat", "470.82.01", "error 803")],
)
def test_the_wrong_driver_library(machine, root, folder, version, said):
    hosts.running(root), hosts.driver(machine.local / folder, version)
    path = {"LD_LIBRARY_PATH": f"{machine.local / folder}:{root / hosts.LIB}"}
    found = machine.only("driver-library-wrong", "error", env=path)
    assert said in found["message"] and found["fix"] == f"export LD_LIBRARY_PATH={root / hosts.LIB}"
    machine.cures(found, env=path)


@pytest.mark.parametrize(
    ("version", "card", "said"),
    [("470.82.01", "NVIDIA A100", "error 35"), ("550.54.15", "GeForce RTX 3090", "error 804")],
)
def test_a_compat_package_that_cannot_work(machine, root, version, card, said):
    hosts.running(root, name=card), hosts.driver(machine.local / "compat", version)
    machine("bind", machine.environment("e"), "--cuda", machine.toolkit("12.2.140"))
    path = {"LD_LIBRARY_PATH": machine.local / "compat"}
    assert said in machine.only("driver-library-wrong", "error", "e", env=path)["message"]


def test_a_linux_driver_inside_wsl(machine, root):
    write(root / "proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2")
    hosts.driver(root / "usr/lib/wsl/lib", "1.1"), hosts.driver(root / hosts.LIB, "535.104.05")
    wrong = {"LD_LIBRARY_PATH": root / hosts.LIB}
    assert "WSL" in machine.only("driver-library-wrong", "error", env=wrong)["message"]
    assert machine.findings(env={"LD_LIBRARY_PATH": root / "usr/lib/wsl/lib"}) == {}


def test_a_newer_compat_package_lets_an_old_driver_run_a_new_toolkit(machine, root):
    variables = hosts.running(root, "470.82.01", cuda=11040)
    machine.toolkit("12.2.140")
    assert "cannot run CUDA 12.2" in machine("bind", machine.environment("e"), "--cuda", "12").err
    assert "this driver cannot run it" in machine("list").out
    machine.only("driver-too-old", "error", "e", env=variables)
    hosts.driver(machine.local / "compat", "535.104.05")
    assert machine.findings("e", env={"LD_LIBRARY_PATH": machine.local / "compat"}) == {}


@pytest.mark.parametrize(
    ("toolkit", "driver", "gpu", "expected"),
    [
        ("11.8.89", "470.82.01", "A100", {"driver-minor-compatible": "info"}),
        ("12.4.127", "470.82.01", "8.6", {"driver-too-old": "error"}),
        ("10.0.130", "580", "V100", {}),
        ("10.0.130", "535", "K80", {"driver-too-new": "error"}),
        ("13.0.96", "580", "sm_61", {"gpu-too-old": "error"}),
        ("11.2.152", "460", "H100", {"driver-too-old": "error"}),
    ],
)
def test_a_described_machine(machine, toolkit, driver, gpu, expected):
    machine("bind", machine.environment("e"), "--cuda", machine.toolkit(toolkit))
    found = machine.findings("e", "--driver", driver, "--gpu", gpu, keep=["no-driver"])
    assert {id_: f["severity"] for id_, f in found.items()} == expected
    for finding in found.values():
        if asked := re.match(r"cudaenv bind e --cuda (\S+)", finding["fix"]):
            machine.toolkit(f"{asked[1]}.1")
            machine.cures(finding, "e", "--driver", driver, "--gpu", gpu)


@pytest.mark.parametrize("words", ["--driver 12.4", "--driver new", "--gpu Voodoo2", "--gpu 0.0"])
def test_an_unreadable_description_shows_the_forms(machine, words):
    assert f"{words.split()[0]} " in machine.fails("doctor", *words.split(), code=2)


def test_a_stated_list_of_architectures(machine):
    env = machine.environment("e")
    standins.tensorflow_2(env, "1.15.5", "10.0", "7", "sm_60 sm_70 compute_70")
    machine.toolkit("10.0.130", cudnn="7.6.5"), machine("bind", "e")
    assert machine.findings("e", "--gpu", "7.5") == {}
    assert "nvidia-tensorflow" in machine.only("gpu-too-new", "error", "e", "--gpu", "A100")["fix"]
    assert "error 209" in machine.only("gpu-no-code", "error", "e", "--gpu", "5.0")["message"]
