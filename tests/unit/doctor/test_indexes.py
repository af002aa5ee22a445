"""Which index the doctor's commands take PyTorch from."""

import pytest

from cudaenv.catalog import framework_wheels
from cudaenv.doctor import fix_text
from cudaenv.doctor.fixes import builds
from cudaenv.packages.fitting_builds import Platform
from tests.support.facts import package, v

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
