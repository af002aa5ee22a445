"""Which index the doctor's commands take PyTorch from."""

import pytest

from cudaenv.catalog import framework_wheels
from cudaenv.doctor import fix_text
from cudaenv.doctor.checks.gpu import platform_of
from cudaenv.doctor.facts.values import Facts, Installers, PackageFacts
from cudaenv.doctor.fixes import builds, installers
from cudaenv.doctor.fixes.steps import Pip
from cudaenv.packages.fitting_builds import Platform
from tests.support.facts import machine, package, v

INDEX = "https://download.pytorch.org/whl"


@pytest.mark.parametrize("release", ["2.12.0", "2.12.1", "2.13.0", "2.14.0", "2.14.1"])
def test_torchaudio_has_no_build_for_cuda_13_2_so_its_cpu_build_is_taken(release):
    wheel = framework_wheels.installed_as("torch", v(release), v("13.2"))
    steps = builds.install_steps(wheel, Platform(), ["torchvision", "torchaudio"])
    first, second = fix_text.render(steps, None).splitlines()
    assert first.endswith(f"+cu132 --index-url {INDEX}/cu132") and "torchaudio" not in first
    assert second == f"pip install torchaudio==2.11.0+cpu --no-deps --index-url {INDEX}/cpu"
    alone = builds.companion("torchaudio", package("torch", f"{release}+cu132", "13.2"))
    assert fix_text.render(alone, None).endswith(f"--index-url {INDEX}/cpu")


def fix_for_torch(mirrors, gpu, driver, version="2.14.1", cuda="13.0"):
    facts = Facts(machine(driver, gpu), installers=Installers(v("3.12"), mirrors=mirrors))
    platform = platform_of(facts.host, facts.libcuda, facts.installers)
    torch = package("torch", version, cuda)
    plan = builds.plan([torch], platform, PackageFacts([torch]), facts.installers, facts.state)
    return fix_text.render(list(installers.adapted(plan.steps, facts)), None)


@pytest.mark.parametrize(
    ("mirrors", "options"),
    [
        ({}, f"{INDEX}/cu126"),
        ({"torch": "https://lab/pytorch"}, "https://lab/pytorch/whl/cu126"),
        ({"torch": "http://me:pw@lab:81"}, "http://me:pw@lab:81/whl/cu126 --trusted-host lab:81"),
    ],
)
def test_a_mirror_takes_the_place_of_the_server(mirrors, options):
    fix = fix_for_torch(mirrors, "7.0", "535.104")
    assert fix == f"pip install torch==2.14.1+cu126 --index-url {options}"


def test_with_no_way_to_the_index_another_release_is_taken():
    assert fix_for_torch({"torch": None}, "7.0", "535.104") == "pip install torch==2.10.0"


def test_the_index_is_still_named_where_no_other_build_serves():
    fix = fix_for_torch({"torch": None}, "8.0", "470.82")
    assert fix.endswith(f"{INDEX}/cu118  # only this index has it, and torch-mirror is none")


def test_another_frameworks_index_stays():
    step = Pip("install", ("a",), ("--index-url", framework_wheels.index_for("paddle", "cu126")))
    facts = Facts(machine(), installers=Installers(mirrors={"torch": "https://lab"}))
    assert list(installers.adapted([step], facts)) == [step]
