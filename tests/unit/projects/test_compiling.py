"""Whether a project needs nvcc, and the submodules that its builds need."""
# ruff: noqa: E501 (one case a line)

import pytest

from cudaenv.projects.infer.compiling import When
from tests.support.projects import plan_of

EXTENSION = """
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
setup(name="ops", ext_modules=[CUDAExtension("ops", ["a.cu"])])
"""
AT_RUN_TIME = "import torch.utils.cpp_extension\ntorch.utils.cpp_extension.load('a', sources)"
MODULES = '[submodule "a"]\n\tpath = ext/simple-knn\n[submodule "b"]\n\tpath = removed\n'


@pytest.mark.parametrize(
    ("files", "when"),
    [
        ({"setup.py": EXTENSION}, When.INSTALL),
        ({"requirements.txt": "-e ops[x]", "ops/setup.py": EXTENSION, "ops/a.cu": ""}, When.INSTALL),
        ({"requirements.txt": "flash_attn==2.5.0"}, When.INSTALL),
        ({"requirements.txt": "git+https://example.org/a/pytorch3d.git@v0.7"}, When.INSTALL),
        ({"requirements.txt": "torch-scatter"}, When.INSTALL),
        ({"requirements.txt": "deepspeed"}, When.RUN),
        ({"a/b/ops.py": AT_RUN_TIME, "a/k.cu": ""}, When.RUN),
        ({"ops.py": "import os\nos.system('nvcc k.cu')", "k.cu": ""}, When.RUN),
        ({"ops.py": "from pycuda.compiler import *\nm = SourceModule(code)", "cudaenv.yml": "infer: false"}, When.RUN),
        ({"vocoder.py": "self.source = SourceModule(sampling_rate)"}, None),
        ({"ops/setup.py": EXTENSION, "ops/a.cu": ""}, When.BY_HAND),
        ({"make.sh": "$CUDA_HOME/bin/nvcc -c k.cu", "k.cu": ""}, When.BY_HAND),
        ({"CMakeLists.txt": "project(a LANGUAGES CXX CUDA)", "k.cu": ""}, When.BY_HAND),
        ({"ops.py": AT_RUN_TIME}, None),
        ({"run.sh": "nvcc --version\n# nvcc k.cu", "k.cu": ""}, None),
        ({"v/pyvenv.cfg": "", "v/ops.py": AT_RUN_TIME, "v/k.cu": ""}, None),
        ({"setup.py": "from setuptools import setup\n# no nvcc\nsetup()"}, None),
        ({"requirements.txt": "xformers\n-f https://example.org/cu118.html\ntorch-scatter"}, None),
        ({"requirements.txt": "https://example.org/flash_attn-2.5-cp310-cp310-linux_x86_64.whl"}, None),
    ],
)  # fmt: skip
def test_when_nvcc_is_needed(tmp_path, files, when):
    plan = plan_of(tmp_path, {"requirements.txt": "torch"} | files)
    assert [need.when for need in plan.compiler] == ([when] if when else [])


def test_an_extension_waits_for_its_framework(tmp_path):
    files = {
        "ext/ops/setup.py": EXTENSION,
        "plain/setup.py": "from setuptools import setup\nsetup()",
    }
    listed = "dependencies:\n- cudatoolkit=11.6\n- pip:\n  - ext/ops\n  - ./plain"
    packages = plan_of(tmp_path, files | {"environment.yml": listed}).project.source_packages
    assert [(p.text, p.folder, p.compiles_cuda, p.needs_framework) for p in packages] == [
        ("ext/ops", tmp_path / "ext/ops", True, True),
        ("./plain", tmp_path / "plain", False, False),
    ]


def test_a_submodule_that_was_not_checked_out(tmp_path):
    (tmp_path / "ext/simple-knn").mkdir(parents=True)
    plan = plan_of(tmp_path, {".gitmodules": MODULES, "requirements.txt": "torch"})
    assert [m.folder.name for m in plan.missing_submodules] == ["simple-knn"]
    assert plan.needs_compiler and not plan.obstacles
    [obstacle] = plan_of(tmp_path, {"requirements.txt": "torch\next/simple-knn"}).obstacles
    assert "ext/simple-knn" in obstacle.message and "git clone --recursive" in obstacle.hint
    (tmp_path / ".git").mkdir()
    assert "submodule update --init" in plan_of(tmp_path).obstacles[0].hint
    assert not plan_of(tmp_path, {"ext/simple-knn/setup.py": EXTENSION}).missing_submodules


def test_a_submodule_of_a_submodule(tmp_path):
    files = {
        "requirements.txt": "ext/simple-knn",
        ".gitmodules": MODULES,
        "ext/simple-knn/.gitmodules": "path = third_party/glm",
        "ext/simple-knn/setup.py": EXTENSION + "headers = 'third_party/glm/'",
    }
    assert "ext/simple-knn/third_party/glm" in plan_of(tmp_path, files).obstacles[0].message
