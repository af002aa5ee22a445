"""What the README and the code add to the package files."""
# ruff: noqa: E501 (one case a line)

import pytest

from cudaenv.errors import CudaenvError
from cudaenv.projects.lock import format_2, format_3
from tests.support.projects import commit, cuda_of, plan_of


def added(plan):
    """Each package with its versions."""
    return {entry.package: entry.versions for entry in plan.inferred}


def shell(*lines, heading="Install"):
    return f"# Paper\n## {heading}\n```sh\n" + "\n".join(lines) + "\n```\n"


@pytest.mark.parametrize(
    ("listed", "code", "expected"),
    [
        ("tqdm", "import tensorflow, tqdm, os", {"tensorflow": ""}),
        ("tqdm", "import cv2\nfrom sklearn.svm import SVC\nfrom google import protobuf", {"opencv-python": "", "scikit-learn": "", "protobuf": ""}),
        ("opencv-python-headless\ntensorflow-gpu", "import cv2, tensorflow", {}),
        ("git+https://example.org/lab/diffusers.git", "import diffusers", {}),
        ("tqdm", "import clip, apex, never_heard_of", {}),
        ("tqdm", "try: import wandb\nexcept ImportError: pass\ndef f(): import onnx", {}),
        ("tqdm", "import timm\nassert timm.__version__ == '0.3.2'", {"timm": "==0.3.2"}),
        ("tqdm", "import keras", {"keras": "", "tensorflow": ""}),
        ("torch", "import keras", {"keras": ""}),
        ("tqdm", "import tensorflow as tf\ndef f(): tf.Session(tf.placeholder, tf.get_variable)", {"tensorflow": "<2.0"}),
        ("torch", "import torch\ndef f(): torch.rfft()", {}),
        ("tensorflow==2.4.0", "import tensorflow.contrib", {}),
        (f"tqdm==4.0 --hash=sha256:{'0' * 64}", "import yaml", {}),
    ],
)  # fmt: skip
def test_what_is_imported_and_not_listed(tmp_path, listed, code, expected):
    assert added(plan_of(tmp_path, {"requirements.txt": listed, "train.py": code})) == expected


@pytest.mark.parametrize(
    ("readme", "expected"),
    [
        (shell("pip3 install --user a_b==1.2", "$ python -m pip install -U pip c>=2 'd[e]'"), {"a-b": "==1.2", "c": ">=2", "d": ""}),
        (shell("conda create -n x python=3.8.5", "conda install pytorch=1.8 cudatoolkit=11.1 sox ffmpeg -c pytorch"), {"python": "==3.8.*", "torch": "==1.8.*", "sox": "", "ffmpeg": ""}),
        (shell("pip install torch==1.9.0+cu111 -f https://example.org/wheels.html"), {"torch": "==1.9.0"}),
        (shell("pip install tensorflow==1.12.0", "pip install tensorflow-gpu==1.12.0"), {"tensorflow-gpu": "==1.12.0"}),
        (shell("# CPU only", "pip install torch==1.7.0", "# CUDA 11", "pip install torch==1.8.0", "# CUDA 10", "pip install torch==1.6.0"), {"torch": "==1.8.0"}),
        (shell("pip install a", "pip install b  # optional", "pip install c[cpu]", "pip install $X <NAME> ./x ."), {"a": ""}),
        (shell("pip install a 4.60.0 b == 1.2 c '>=3' d 7 2to3"), {"a": "==4.60.0", "b": "==1.2", "c": ">=3", "d": "", "2to3": ""}),
        (shell("pip install a") + "For the evaluation:\n```\npip install b\n```\n### macOS\n`pip install c`", {"a": ""}),
        (shell("pip install a flash-attn git+https://example.org/b.git", "curl x | sh"), {"a": ""}),
        ("## Requirements\n- Python 3.6\n- TensorFlow 1.6, **Keras** 2.1.5\n- CUDA 9.0", {"python": "==3.6.*", "tensorflow": "==1.6.*", "keras": "==2.1.5.*"}),
        ("## Requirements\nPyTorch 1.4 or later. Do not use NumPy 1.24.\n\nSciPy 1.3 has a bug.", {"torch": ">=1.4"}),
        ("## Setup\n| torch | 1.4.0 |\n\nSee [the guide](docs/setup.md).", {"torch": "==1.4.0.*", "f": ""}),
        ("# Paper\n## Notes\nThe test environment is\n- Python 2.7 or Python 3.6\n## Requirements\n- Keras 2.1\n- TensorFlow 1.3+ (optional)", {"keras": "==2.1.*"}),
        (shell("conda install dlib", "pip install a (only for the faces)"), {"dlib": ""}),
        (shell("bash install.sh"), {"g": "==1"}),
    ],
)  # fmt: skip
def test_what_a_readme_gives(tmp_path, readme, expected):
    files = {
        "README.md": readme,
        "docs/setup.md": "    pip install f",
        "install.sh": "pip install g==1",
    }
    assert added(plan_of(tmp_path, files)) == expected


@pytest.mark.parametrize(
    ("listed", "readme", "expected"),
    [
        ("numpy==1.21.0", shell("pip install numpy==1.19.0"), {}),
        ("numpy>=1.20", shell("pip install numpy==1.19.0"), {}),
        ("numpy", shell("pip install numpy==1.19.0 tqdm"), {"numpy": "==1.19.0", "tqdm": ""}),
        ("numpy", "## Requirements\n- NumPy 1.19\n- pandas 1.0", {}),
        ("tqdm", "We tested it with NumPy 1.19. It is faster than PyTorch 1.0.", {"numpy": "==1.19.*"}),
        ("numpy", shell("pip install pandas", heading="Figures"), {}),
        ("numpy\ntorch", shell("pip install tensorflow"), {}),
        ("numpy\ntorch==2.5.0", shell("conda create -n x python=3.6"), {}),
    ],
)  # fmt: skip
def test_the_package_files_win_over_the_readme(tmp_path, listed, readme, expected):
    files = {"requirements.txt": listed, "README.md": readme, "train.py": "import numpy"}
    assert added(plan_of(tmp_path, files)) == expected


@pytest.mark.parametrize(
    ("day", "expected"), [("2021-06-01", {"torch": "==1.7.1"}), ("2024-06-01", {})]
)
def test_a_readmes_framework_of_long_ago_does_not_limit_a_listed_one(tmp_path, day, expected):
    files = {"requirements.txt": "torch", "README.md": shell("pip install torch==1.7.1")}
    assert added(plan_of(commit(tmp_path, day, files))) == expected


def test_a_late_change_to_the_code_does_not_part_the_date_from_the_readme(tmp_path):
    files = {"train.py": "import torch", "README.md": "Tested on PyTorch 1.6."}
    assert str(plan_of(commit(tmp_path, "2024-06-01", files)).date.day) == "2021-07-28"


def test_the_readme_names_a_package_that_no_table_knows(tmp_path):
    readme = shell("pip install Odd-Name git+https://example.org/lab/CLIP.git paper", heading="FAQ")
    plan = plan_of(tmp_path / "paper", {"README.md": readme, "train.py": "import odd_name, clip"})
    assert plan.project.pip.lines == ["odd-name", "clip @ git+https://example.org/lab/CLIP.git"]


@pytest.mark.parametrize(
    ("code", "lines"), [("import yaml", ["pyyaml"]), ("import tool.go", ["six", "tqdm"])]
)
def test_the_package_file_of_a_folder_counts_only_for_its_own_code(tmp_path, code, lines):
    files = {"train.py": code, "tool/requirements.txt": "six", "tool/go.py": "import tqdm"}
    assert plan_of(tmp_path, files).project.pip.lines == lines


def test_a_framework_that_the_code_never_imports_stops_nothing(tmp_path):
    listed = "dependencies: [python=3.7, cudatoolkit=10.1, pytorch, pip: [tensorflow==1.15.0]]"
    assert plan_of(tmp_path, {"environment.yml": listed, "train.py": "import torch"}).cuda.claims
    with pytest.raises(CudaenvError, match="different versions of CUDA"):
        plan_of(tmp_path, {"train.py": "import torch, tensorflow"})


def test_a_side_script_adds_no_second_framework(tmp_path):
    files = {"train.py": "import torch", "eval.py": "import tensorflow, lpips"}
    plan = plan_of(tmp_path, files | {"README.md": shell("python train.py", "python eval.py")})
    assert [(r.name, is_needed) for r, is_needed in plan.project.inferred] == [
        ("torch", True),
        ("lpips", False),
    ]


def test_what_is_inferred_decides_the_python_and_the_cuda(tmp_path):
    readme = shell("pip install tensorflow-gpu==1.4.0")
    plan = plan_of(commit(tmp_path, "2021-01-01", {"README.md": readme, "train.py": "import yaml"}))
    assert (cuda_of(plan), str(plan.python.version)) == (("8.0", "6", False), "3.6")
    assert [entry.origin for entry in plan.inferred] == ["README.md:4", "train.py:1", "README.md:4"]


@pytest.mark.parametrize("how", [({"cudaenv.yml": "infer: false"}, {}), ({}, {"no_infer": True})])
def test_nothing_is_inferred_if_the_user_says_so(tmp_path, how):
    files = {
        "requirements.txt": "six",
        "train.py": "import yaml",
        "README.md": shell("pip install a"),
    }
    plan = plan_of(tmp_path, files | how[0], **how[1])
    assert plan.inferred == () and plan.project.pip.lines == ["six"] and plan.project.code.imports


def test_a_folder_with_nothing_to_go_by_is_refused(tmp_path):
    with pytest.raises(CudaenvError, match="has no file that lists"):
        plan_of(tmp_path, {"README.md": "A paper.", "train.py": "import os"})


def test_a_locks_digest_is_of_the_package_files_alone(tmp_path):
    plain = plan_of(tmp_path, {"requirements.txt": "sklearn"}).project.stated
    more = plan_of(tmp_path, {"train.py": "import yaml"}).project
    assert more.pip.lines == ["scikit-learn", "pyyaml"]
    assert all(each.inputs_of(more) == each.inputs_of(plain) for each in (format_2, format_3))


@pytest.mark.parametrize(
    ("text", "lines", "python"),
    [
        ("python==3.6.12\npytorch==1.3.1\nmsgpack-python==1.0.2", ["torch==1.3.1", "msgpack==1.0.2"], "3.6"),
        ("six @ file:///tmp/build/80754af9/six_1605205327372/work\npkg-resources==0.0.0\nsklearn==0.0\nos", ["six", "scikit-learn"], None),
        ("certifi @ file:///croot/certifi_1/work/certifi\nmkl-fft==1.3.0\ndataclasses", ["certifi", "dataclasses"], None),
        ("python=3.7\nnumpy=1.19.2=py37_0\nscipy=1.5", ["numpy==1.19.2", "scipy==1.5.*"], "3.7"),
        ("Package    Version\n---------- -------\nsix        1.16.0\nsklearn    0.0\n", ["six==1.16.0", "scikit-learn"], None),
        ("# Name Version Build Channel\npython 3.8.5 h7579374_1\nsix 1.16.0 pypi_0 pypi\n", ["six==1.16.0"], "3.8.5"),
        ("six\njax[cuda]>=version", ["six", "jax[cuda]"], None),
        ("six @ file:///data/six", ["six @ file:///data/six"], None),
    ],
)  # fmt: skip
def test_lines_are_read_as_they_are_meant(tmp_path, text, lines, python):
    plan = plan_of(tmp_path, {"requirements.txt": text})
    assert plan.project.pip.lines == lines and python in (None, str(plan.python.version))
    assert not plan.project.pip.unknown
