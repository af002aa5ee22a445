"""The build of a framework that fits a GPU, a driver and a Python."""

import pytest
from packaging.requirements import Requirement

from cudaenv.catalog import framework_wheels
from cudaenv.packages import fitting_builds
from cudaenv.packages.fitting_builds import Platform
from cudaenv.packages.frameworks.registry import FRAMEWORKS
from cudaenv.versions import Version

v = Version.from_text


def chosen(framework, gpus, driver=None, python=None, release=None, like=None, glibc=None):
    limits = (value and v(value) for value in (driver, python, glibc))
    platform = Platform(tuple(map(v, gpus.split())), *limits)
    wheel = fitting_builds.best(framework, platform, release and v(release), like and v(like))
    return wheel and " ".join(fitting_builds.requirements(wheel, platform))


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        (("torch", "9.0", "580.95"), "torch==2.16.0"),
        (("torch", "9.0", "580.95", "3.9"), "torch==2.8.0"),
        (("torch", "7.0", "535.104", "3.12", "2.14.1"), "torch==2.14.1+cu126"),
        (("torch", "7.0", "535.104", "3.12", "2.16.0"), "torch==2.14.1+cu126"),
        (("torch", "8.0", "470.82", "3.11", "2.5.1"), "torch==2.5.1+cu118"),
        (("torch", "8.0", "470.82", "3.11", "2.9.1"), "torch==2.7.1+cu118"),
        (("torch", "8.6", "535.104", "3.7", "1.4.0"), "torch==1.8.1+cu111"),
        (("torch", "12.0", "575.57", "3.11", "2.5.1"), "torch==2.7.1+cu128"),
        (("torch", "6.1", "580.95", "3.11", "2.8.0"), "torch==2.8.0+cu126"),
        (("torch", "7.0 12.0", "575.57", "3.11"), "torch==2.10.0"),
        (("torch", "8.0", "550.54", "3.11", "2.5.1", "11.8"), "torch==2.5.1+cu118"),
        (("torch", "8.0", "550.54", "3.11", None, None, "2.17"), "torch==2.6.0"),
        (("torch", "12.0", "575.57", "3.7"), None),
        (("torch", "8.7"), None),
        (("jax", "7.0", "535.104", "3.12"), "jax[cuda12]==0.12.1 nvidia-cudnn-cu12<9.11"),
        (("jax", "9.0", "580.95", "3.11"), "jax[cuda13]==0.10.2"),
        (("jax", "9.0", "580.95", "3.11", None, "12.8"), "jax[cuda12]==0.10.2"),
        (("cupy", "3.7", "470.82", "3.11"), "cupy-cuda11x==13.6.0"),
        (("tensorflow", "8.6", "535.104", "3.8", "2.3.0"), "tensorflow==2.5.3"),
        (("tensorflow", "12.0", "580.95", "3.12"), None),
        (("onnxruntime", "8.0", "470.82", "3.11", "1.23.2"), "onnxruntime-gpu==1.18.1"),
    ],
)
def test_the_build_that_fits(asked, answer):
    assert chosen(*asked) == answer


def test_companions_come_from_the_same_index():
    wheel = framework_wheels.installed_as("torch", v("2.5.1"), v("11.8"))
    assert wheel.index_url.endswith("/whl/cu118")
    assert wheel.companion("torchvision") == "torchvision==0.20.1+cu118"
    plain = framework_wheels.installed_as("torch", v("2.5.1"), v("12.4"))
    assert (plain.index_url, plain.companion("torchaudio")) == ("", "torchaudio==2.5.1")


def test_a_frameworks_own_index_is_known_from_a_flavour_or_a_tag():
    assert framework_wheels.index_for("paddle", "cu126").endswith(".cn/packages/stable/cu126/")
    cpu = "https://download.pytorch.org/whl/cpu"
    assert framework_wheels.index_of_tagged("torchvision", "0.20.1+cpu") == cpu
    assert framework_wheels.cpu_build("torch", v("2.5.1")).index_url == cpu
    assert framework_wheels.cpu_build("paddle", v("3.3.0")) is None
    for name, version in (("torch", "2.5.1"), ("torch", "2.5.1+git1a2b"), ("mmcv", "2.0+cu118")):
        assert framework_wheels.index_of_tagged(name, version) == ""


@pytest.mark.parametrize("framework", FRAMEWORKS, ids=lambda framework: framework.id)
def test_every_requirement_is_exact(framework):
    for wheel in framework_wheels.of_framework(framework.id):
        for text in (wheel.requirement, *wheel.companions):
            assert [limit.operator for limit in Requirement(text).specifier] == ["=="]
