"""Ranges, constraints, selectors and formats: the right answer, or a word that it is unknown."""

import platform
import sys

import pytest

from cudaenv.errors import CudaenvError
from cudaenv.projects import candidates, project
from cudaenv.projects.infer import project_cuda, project_python
from cudaenv.system import yamlfile
from tests.support.standins import write


def read(folder, files):
    for name, text in files.items():
        write(folder / name, text)
    return project.read(folder)


def cuda_of(found):
    asked = project_cuda.work_out(found)
    assert not asked.unknown
    return asked.cuda and str(asked.cuda)


@pytest.mark.parametrize(
    ("lines", "cuda"),
    [
        ("tensorflow!=2.4.0,<2.5", "11.0"),
        ("tensorflow!=2.4.*,<2.5", "10.1"),
        ("tensorflow>2.4.0,<2.5", "11.0"),
        ("tensorflow<=2.4", "11.0"),
        ("tensorflow<2.4", "10.1"),
        ("tensorflow<2.4.1", "11.0"),
        ("tensorflow==2.*,<2.12", "11.2"),
        ("tensorflow-gpu==1.*", "10.0"),
        ("tensorflow~=2.3,<2.5", "11.0"),
        ("tensorflow~=2.3.1", "10.1"),
        ("tensorflow~=2.4.0rc1", "11.0"),
        ("tensorflow===2.4.1", "11.0"),
        ("tensorflow==2.5.0rc1", "11.2"),
        ("tensorflow<=2.5.0rc1", "11.2"),
        ("tensorflow==2.15.0.post1", "12.2"),
        ("tensorflow (>=2.2, <2.4)", "10.1"),
        ("tensorflow!=2.4.0", None),
        ("tensorflow<2.13\nsix\nTensorFlow<2.5", "11.0"),
        ("tensorflow<2.5\ntensorflow!=2.4.*", "10.1"),
        ("tensorflow!=2.14.0,!=2.14.1,<2.15,!=2.13.*,!=2.12.*", "11.2"),
        ("torch<2.6,!=2.5.0", "12.4"),
        ("torch>=2.0,==2.1.0+cu118", "11.8"),
        ("tensorflow==2.8; python_version<'3.9'\ntensorflow==2.9; python_version>='3.9'", "11.2"),
    ],
)
def test_a_range_of_pip(tmp_path, lines, cuda):
    assert cuda_of(read(tmp_path, {"requirements.txt": lines})) == cuda


@pytest.mark.parametrize(
    ("specs", "cuda"),
    [
        ("cudatoolkit 11.1.*|10.2.*", "11.1"),
        ("cudatoolkit=11,<11.3", "11.2"),
        ("cudatoolkit<11.3,!=11.2.*", "11.1"),
        ("cudatoolkit<13", "11.8"),
        ("cudatoolkit<=9.2", "9.2"),
        ("cuda-version!=12.4,<12.5", "12.3"),
        ("cuda-nvcc>=12.4.99,<12.5", "12.4"),
        ("cudatoolkit>=10\n- cudatoolkit<10.2", "10.1"),
        ("cudatoolkit[version='>=10,<11']", "10.2"),
        ("cuda-version (>=11,<11.5)|9.2", "11.4"),
        ("https://example.org/c/linux-64/cudatoolkit-11.3.1-h0_1.conda", "11.3"),
        (
            "python=3.7\n- pip:\n  - tensorflow==2.3; python_version<'3.8'\n"
            "  - tensorflow==2.13; python_version>='3.8'",
            "10.1",
        ),
    ],
)
def test_a_range_of_conda(tmp_path, specs, cuda):
    assert cuda_of(read(tmp_path, {"environment.yml": f"dependencies:\n- {specs}"})) == cuda


def test_a_gpu_build_of_any_conda_package_asks_for_cuda(tmp_path):
    found = read(tmp_path, {"environment.yml": "dependencies: [jaxlib=*=cuda*]"})
    assert project_cuda.work_out(found).self_contained


@pytest.mark.parametrize(
    "line",
    [
        "tensorflow>2.4.4,<2.5",
        "tensorflow>=9",
        "tensorflow==2.99",
        "tensorflow==2.5\ntensorflow==2.6",
        "tensorflow=2.4",
        "tensorflow=>2.4",
        "tensorflow==${VERSION}",
        "tensorflow @ git+https://example.org/tensorflow.git",
        "-e git+https://example.org/pytorch.git#egg=torch",
        "onnxruntime-gpu<1.18",
        "-r https://example.org/requirements.txt",
        "--requirment gpu.txt",
    ],
)
def test_what_is_not_known_is_said_to_be_unknown(tmp_path, line):
    asked = project_cuda.work_out(read(tmp_path, {"requirements.txt": f"six\n{line}"}))
    assert asked.cuda is None
    assert [unknown.line.number for unknown in asked.unknown] == [2]


@pytest.mark.parametrize(
    "main",
    [
        {"requirements.txt": "tensorflow\n-c pins/all.txt"},
        {"requirements.txt": "--constraint=pins/all.txt\n-r more.txt", "more.txt": "tensorflow>2"},
        {"environment.yml": "dependencies:\n- pip:\n  - tensorflow\n  - -c pins/all.txt"},
    ],
)
def test_constraints_narrow_and_add_nothing(tmp_path, main):
    pins = {"pins/all.txt": "cupy-cuda12x==13.0\n-c gpu.txt", "pins/gpu.txt": "tensorflow==2.4.1"}
    before = read(tmp_path, main | pins)
    assert cuda_of(before) == "11.0"
    assert str(project_python.work_out(before, None).version) == "3.8"
    assert f"-c {tmp_path}/pins/all.txt" in before.pip.lines and len(before.pip.lines) == 2
    after = read(tmp_path, {"pins/gpu.txt": "tensorflow==2.3.1"})
    assert cuda_of(after) == "10.1"
    assert after.digest != before.digest
    assert read(tmp_path, {"pins/gpu.txt": "tensorflow==2.3.1  # why"}).digest == after.digest


def test_the_digest_is_that_of_the_first_release(tmp_path):
    text = "channels: [a]\nvariables: {A: b}\ndependencies: [c >=1, pip: [-r more.txt, -e .]]"
    found = read(tmp_path, {"environment.yml": text, "more.txt": "d==1 \\\n --hash=x # [win]"})
    assert found.digest == "a50586f2c79486c2842a4800225f75e356f3c51b05c71630cc219d0ce90114af"


OTHER_FORMATS = [
    ("env_config.yaml", "name: cartpole\nsteps: 100\n", "no `dependencies:` list"),
    ("env_config.yaml", "name: cartpole\n", "no `dependencies:` list"),
    ("env.yaml", "steps: {{ steps }}\n\t- broken", "no `dependencies:` list"),
    ("conda-lock.yml", "version: 1\nmetadata: {}\npackage:\n- dependencies: {}\n", "conda-lock"),
    ("train.py", "import torch\nprint(torch)\n", "Python code"),
    ("tox.ini", "[tox]\nenvlist = py38\n", "TOML or INI"),
    ("Pipfile", '[[source]]\nname = "a"\n[packages]\ntorch = "*"\n', "a Pipfile"),
    ("Pipfile.lock", '{\n "_meta": {},\n "default": {}\n}', "no `dependencies:` list"),
    ("gpu-requirements.txt", "# $ conda create\n@EXPLICIT\nfile:///a-1-0.conda\n", "explicit"),
    ("gpu-requirements.txt", "You need a GPU.\nInstall torch first.\n", "Line 1 is not a pip"),
    ("gpu-requirements.txt", "<!DOCTYPE html>\n<html>\n", "a web page"),
    ("environment.yml", "PK\3\4\0\0", "binary data"),
]


@pytest.mark.parametrize(("name", "text", "said"), OTHER_FORMATS)
def test_another_format_is_refused_or_skipped(tmp_path, name, text, said):
    path = write(tmp_path / name, text)
    with pytest.raises(CudaenvError):
        project.read(tmp_path)
    found = read(tmp_path, {"requirements.txt": "tensorflow==2.4.0"})
    assert cuda_of(found) == "11.0"
    assert list(found.skipped) == [p for p, _ in candidates.in_project(tmp_path) if p == path]
    with pytest.raises(CudaenvError) as caught:
        project.read(tmp_path, path)
    assert caught.value.hint and said in caught.value.message + caught.value.hint


def test_a_mistake_in_an_environment_file_is_not_skipped(tmp_path):
    with pytest.raises(CudaenvError, match="not valid YAML"):
        read(tmp_path, {"env.yml": "dependencies:\n\t- a", "requirements.txt": "six"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "name: a\ndependencies:\n- pip:\n  - tensorflow==2.4.0"),
        ("environment.yml", "tensorflow==2.4.0\nsix"),
        ("requirements.in", "tensorflow==2.4.0"),
    ],
)
def test_the_content_counts_and_not_the_name(tmp_path, name, text):
    assert cuda_of(read(tmp_path, {name: text})) == "11.0"


SELECTORS = """\
channels:
- for-mac  # [osx]
dependencies:
- pywin32  # [win]
- a  # [not win]
- b  # [linux and x86_64]
- c  #[ (osx or aarch64) and not win ]
- d  # see [1]
- e  # [1] is a footnote
# - f  # [nonsense]
- sel(linux): g
- sel(win): vc
- sel(unix): [h, i]
- pip:  # [win]
  - colorama
- pip:
  - tensorflow==2.3.0  # [osx]
  - tensorflow==2.4.0  # [linux64]
  - sel(win): pywin32
  - sel(linux): six
"""


@pytest.mark.parametrize(
    ("processor", "conda", "pip"),
    [("x86_64", "abdeghi", ["tensorflow==2.4.0", "six"]), ("aarch64", "acdeghi", ["six"])],
)
def test_selectors(tmp_path, monkeypatch, processor, conda, pip):
    monkeypatch.setattr(platform, "machine", lambda: processor)
    found = read(tmp_path, {"environment.yml": SELECTORS})
    assert [d.line.text for d in found.conda] == list(conda)
    assert (found.pip.lines, found.channels, found.windows_lines) == (pip, [], [])
    assert found.conda[0].line.number == 5


@pytest.mark.parametrize(
    "entry", ["a  # [py<38]", "a  # [linux or lnux]", "a  # [exit()]", "a  # []", "sel(beos): a"]
)
def test_a_selector_that_is_not_understood(tmp_path, entry):
    with pytest.raises(CudaenvError, match=r"environment\.yml:3: the selector"):
        read(tmp_path, {"environment.yml": f"dependencies:\n- b\n- {entry}"})


def steps_to_read(folder):
    """Calls of Python's and of built-in functions."""
    count = 0

    def on_event(*_):
        nonlocal count
        count += 1

    sys.setprofile(on_event)
    try:
        project_cuda.work_out(project.read(folder))
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    ("name", "head", "line"),
    [
        ("requirements.txt", "", "tensorflow==2.4.0"),
        ("requirements.txt", "", "tensorflow>=1.0.{}"),
        ("requirements.txt", "", "cupy-cuda11x{}"),
        ("requirements.txt", "", "-f ./wheels{0}\ntorch>=1.{0}"),
        ("environment.yml", "dependencies:", "- pkg{}=1"),
        ("environment.yml", "dependencies:", "- pkg{}=1=cuda112"),
        ("environment.yml", "dependencies:", "cuda{}: 1"),
    ],
)
def test_the_work_grows_in_step_with_the_file(tmp_path, name, head, line):
    counts = []
    for size in (300, 1200):
        write(tmp_path / name, "\n".join([head, *map(line.format, range(size))]))
        counts.append(steps_to_read(tmp_path))
    assert counts[1] < 5 * counts[0]


def test_a_long_plain_file_is_not_taken_for_aliases(tmp_path):
    root = yamlfile.parse("- a\n" * 60_000, tmp_path)
    assert len(root.items()) == 60_000
    with pytest.raises(CudaenvError, match="aliases"):
        yamlfile.parse(f"- &long {'a' * 100_000}\n" + "- *long\n" * 100, tmp_path)


def test_includes_count_towards_one_limit(tmp_path):
    with pytest.raises(CudaenvError, match=r"requirements\.txt:2: .* 1 MiB together"):
        read(tmp_path, {"requirements.txt": "-r a.txt\n-c a.txt", "a.txt": "#" * 600_000})
