"""Which file is the main one, and what the others add."""

import os

import pytest

from cudaenv.errors import CudaenvError
from tests.support.projects import cuda_of, plan_of

CONDA = "dependencies: [python=3.9]"
WINDOWS = "dependencies: [vs2015_runtime=14]"
MACOS = "dependencies: [libcxx=4.0.1=h0_1]"
PYPROJECT = '[project]\nname = "a"\ndependencies = ["six"]'
SETUP = "from setuptools import setup\nsetup(name='a', install_requires={})"
IMAGE = "FROM tensorflow/tensorflow:1.12.0-gpu\nRUN pip install six==1.0 rich"


@pytest.mark.parametrize(
    "files",
    [
        {"conda.yaml": CONDA, "conda-extras.yaml": CONDA, "conda-all.yaml": CONDA},
        {"requirements.txt": "six", "requirements.convert.txt": "a", "pyproject.toml": PYPROJECT},
        {"requirements.txt": "six", "environment.yml": WINDOWS, "env.yml": MACOS},
        {"environment.yml": WINDOWS, "setup.py": SETUP.format([])},
        {"pyproject.toml": PYPROJECT, "requirements-dev.txt": "a", "docs/requirements.txt": "a"},
        {"env/paper.yml": CONDA, "setup.py": SETUP.format(["six"]), "docker/Dockerfile": IMAGE},
        {"setup.py": SETUP.format(["six"]), "pyproject.toml": "[tool.black]", "envs/a.yml": "b: 1"},
        {"requirements/base.txt": "six", "requirements/docs.txt": "a", "requirements/all.txt": "a"},
        {"Dockerfile.gpu": IMAGE, "Dockerfile": "FROM a", "setup.py": SETUP.format([])},
        {"code/environment.yml": CONDA, "docs/requirements.txt": "a", "setup.txt": ""},
        {"b.txt": "six", "environment.yml": CONDA, "cudaenv.yml": "file: b.txt"},
    ],
    ids=" ".join,
)
def test_the_first_of_these_is_the_main_file(tmp_path, files):
    assert os.path.relpath(plan_of(tmp_path, files).project.file, tmp_path) == next(iter(files))


def test_the_next_files_to_try(tmp_path):
    files = {"environment.yml": CONDA, "Dockerfile": "FROM a", "requirements.txt": "six"}
    assert [p.name for p in plan_of(tmp_path, files).project.other_files] == [
        "requirements.txt",
        "Dockerfile",
    ]


def test_several_projects_in_one_folder_are_not_guessed(tmp_path):
    with pytest.raises(CudaenvError) as caught:
        plan_of(tmp_path, {"a/requirements.txt": "six", "b/environment.yml": CONDA})
    assert "each have one: a, b" in caught.value.hint


def test_a_dockerfile_adds_the_framework_that_the_main_file_lacks(tmp_path):
    plan = plan_of(tmp_path, {"requirements.txt": "six==1.12", "Dockerfile.gpu": IMAGE})
    assert plan.project.pip.lines == ["six==1.12", "tensorflow-gpu==1.12.0", "rich"]
    assert cuda_of(plan) == ("9.0", "7", False)
    assert plan_of(tmp_path, file=tmp_path / "requirements.txt").project.pip.lines == ["six==1.12"]
    assert plan_of(tmp_path, {"requirements.txt": "torch"}).project.pip.lines == ["torch"]


def test_a_gpu_list_may_hold_only_what_it_adds(tmp_path):
    files = {"requirements.txt": "a\nb\ntensorflow==1.14", "requirements-gpu.txt": "tensorflow-gpu"}
    assert plan_of(tmp_path, files).project.pip.lines == ["tensorflow-gpu", "a", "b"]
    whole = {"requirements-gpu.txt": "tensorflow-gpu\na"}
    assert plan_of(tmp_path, whole).project.pip.lines == ["tensorflow-gpu", "a"]


def test_the_own_package_adds_to_requirements_and_not_to_an_environment_file(tmp_path):
    files = {"requirements.txt": "six==1.12", "setup.py": SETUP.format(["six", "torch==1.7.1"])}
    assert plan_of(tmp_path, files).project.pip.lines == ["six==1.12", "torch==1.7.1"]
    project = plan_of(tmp_path, {"environment.yml": CONDA}).project
    assert project.pip.lines == []
    assert [(p.text, p.is_listed) for p in project.source_packages] == [("-e .", False)]


def test_a_listed_package_counts_with_what_it_requires(tmp_path):
    files = {"requirements/base.txt": "-e .", "setup.py": SETUP.format(["cupy-cuda114"])}
    plan = plan_of(tmp_path, files, file=tmp_path / "requirements/base.txt")
    assert cuda_of(plan)[0] == "11.4" and plan.project.pip_folder == tmp_path
    assert [package.is_listed for package in plan.project.source_packages] == [True]


def test_an_old_pytorch_has_private_libraries_and_conflicts_with_nothing(tmp_path):
    plan = plan_of(tmp_path, {"requirements.txt": "torch==1.8.1+cu111\ntensorflow==2.2.0"})
    assert cuda_of(plan) == ("10.1", "7", False)


@pytest.mark.parametrize("line", ["vllm", "faster-whisper==1.0"])
def test_a_package_that_pulls_in_a_framework_is_unknown(tmp_path, line):
    [unknown] = plan_of(tmp_path, {"requirements.txt": line}).cuda.unknown
    assert unknown.line.text == line


def test_an_image_that_hides_its_framework_stops_a_sync(tmp_path):
    image = "FROM nvcr.io/nvidia/pytorch:22.03-py3\nRUN pip install six"
    [obstacle] = plan_of(tmp_path, {"Dockerfile": image}).obstacles
    assert "which version of torch" in obstacle.message
    named = plan_of(tmp_path, {"README.md": "```\nconda install pytorch=1.11.0\n```"})
    assert named.project.pip.lines == ["six", "torch"] and not named.obstacles
