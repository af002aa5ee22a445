"""The forms that projects' files take. The lines are our own."""

import codecs

import pytest

from cudaenv.errors import CudaenvError
from cudaenv.projects import project
from cudaenv.projects.infer import project_cuda, project_python

OWN, OUTSIDE = True, False
PIP = [
    ("tensorflow-gpu==1.13.2", "10.0", "7", OUTSIDE),
    ("tensorflow_gpu<2", "10.0", "7", OUTSIDE),
    ("tensorflow==2.8.4", "11.2", "8", OUTSIDE),
    ("tensorflow==1.15", "10.0", "7", OUTSIDE),
    ("tensorflow==1.14.0", None, None, OUTSIDE),
    ("tensorflow>=2.3,<2.5", "11.0", "8", OUTSIDE),
    ("tensorflow[and-cuda]~=2.17.0", "12", None, OWN),
    ("jax[cuda12]", "12", None, OWN),
    ("jax[cuda12_local]", "12", None, OUTSIDE),
    ("jaxlib==0.3.15+cuda11.cudnn82", "11", None, OUTSIDE),
    ("cupy-cuda11x", "11", None, OUTSIDE),
    ("cupy-cuda114", "11.4", None, OUTSIDE),
    ("mxnet-cu101mkl==1.6.0", "10.1", None, OUTSIDE),
    ("torch==2.2.0+cu118", "11.8", None, OWN),
    ("torch == 1.9.1+cu111", "11.1", None, OWN),
    ("torch==2.5.1", "12.4", None, OWN),
    ("torch", None, None, OWN),
    ("--extra-index-url https://example.org/whl/cu126\ntorch", "12.6", None, OWN),
    ("-f https://example.org/torch-2.1.0+cu121.html\ntorch", "12.1", None, OWN),
    ("-f https://example.org/torch-2.1.0+cu121.html --pre\ntorch", "12.1", None, OWN),
    ("torch --find-links https://example.org/torch-2.1.0+cu121.html", "12.1", None, OWN),
    ("onnxruntime-gpu==1.16.3", "11.8", "8", OUTSIDE),
    ("tensorflow-cpu", None, None, OUTSIDE),
    ("--index-url https://example.org/whl/cpu\ntorch==2.5.1", None, None, OUTSIDE),
    ("https://example.org/tensorflow_gpu-1.4.0-cp36-cp36m-linux_x86_64.whl", "8.0", "6", OUTSIDE),
    (
        "torch @ https://example.org/torch-1.8.0%2Bcu111-cp38-cp38-linux_x86_64.whl",
        "11.1",
        None,
        OWN,
    ),
    ("-r gpu.txt", "9.0", "7", OUTSIDE),
    ("-e .\nthing @ git+https://example.org/thing.git\n./local", None, None, OUTSIDE),
    (
        "cupy-cuda114; sys_platform == 'win32'\ncupy-cuda12x; sys_platform=='linux'",
        "12",
        None,
        OUTSIDE,
    ),
    ("torch==2.2.0+cu118\njax[cuda12]", "11.8", None, OWN),
    ("tensorflow >= 1.9  # for the CPU\n# tensorflow-gpu >= 1.9", None, None, OUTSIDE),
    ("torch==2.0.0\nonnxruntime-gpu==1.15.1", "11.8", "8", OUTSIDE),
    ("jax==0.4.8\ntensorflow-cpu==2.13.0", None, None, OUTSIDE),
]
CONDA = [
    ("cudatoolkit=9.2=0", "9.2", None, OWN),
    ("cudatoolkit=10.2.*", "10.2", None, OWN),
    ("cudatoolkit=11.10", "11.10", None, OWN),
    ("conda-forge::cudatoolkit=11.7", "11.7", None, OWN),
    ("cudatoolkit>11.0,<11.3", "11.2", None, OWN),
    ("cudatoolkit >= 10.1, < 11", "10.2", None, OWN),
    ("cudnn=7.6.4=cuda10.1_0", "10.1", "7.6.4", OWN),
    ("pytorch=1.10.2=py3.9_cuda11.3_cudnn8.2.0_0", "11.3", "8.2.0", OWN),
    ("pytorch-cuda=12.1", "12.1", None, OWN),
    ("pytorch-cuda 12.1.*", "12.1", None, OWN),
    ("cuda-version=12.2", "12.2", None, OWN),
    ("cuda-toolkit=12.6", "12.6", None, OWN),
    ("cuda92", "9.2", None, OWN),
    ("cuda92=1.0=0", "9.2", None, OWN),
    ("nvidia/label/cuda-11.8.0::cuda-toolkit", "11.8", None, OWN),
    ("pytorch=1.8\ncudatoolkit=10.2\ndgl-cuda10.2", "10.2", None, OWN),
    ("cudatoolkit=11.3\ncudatoolkit-dev=11.3", "11.3", None, OWN),
    ("tensorflow-gpu==1.14\ncudatoolkit=10.1", "10.1", None, OWN),
    ("pytorch::pytorch=1.11.*", None, None, OWN),
    ("pytorch\ncpuonly", None, None, OUTSIDE),
]


def reading(folder):
    found = project_cuda.work_out(project.read(folder))
    return found.cuda and str(found.cuda), found.cudnn and str(found.cudnn), found.self_contained


def environment(folder, text):
    (folder / "environment.yml").write_text(text)
    return folder


def listed(lines, indent):
    return "".join(f"{indent}- {line}\n" for line in lines.splitlines())


@pytest.mark.parametrize("row", PIP, ids=lambda row: row[0])
def test_a_pip_line_in_either_file(tmp_path, row):
    (tmp_path / "gpu.txt").write_text("tensorflow-gpu==1.12.0 \\\n  --hash=sha256:00  # pinned\n")
    (tmp_path / "requirements.txt").write_text(row[0])
    assert reading(tmp_path) == row[1:]
    assert (
        reading(environment(tmp_path, "dependencies:\n- pip:\n" + listed(row[0], "  "))) == row[1:]
    )


@pytest.mark.parametrize("row", CONDA, ids=lambda row: row[0])
def test_a_conda_line(tmp_path, row):
    assert reading(environment(tmp_path, "dependencies:\n" + listed(row[0], "  "))) == row[1:]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("channels: [nvidia/label/cuda-12.1.1]\ndependencies: [cuda]", ("12.1", None, OWN)),
        ("dependencies:\n- numpy\n#- cudatoolkit=9.0", (None, None, OUTSIDE)),
        (
            "prefix: /home/x\nvariables: {A: 1}\n"
            "dependencies:\n- pip:\n  - six\n- pip:\n  - cupy-cuda114",
            ("11.4", None, OUTSIDE),
        ),
        ("dependencies: [cudatoolkit=10.0, pip: [tensorflow-gpu==1.15]]", ("10.0", "7", OUTSIDE)),
        (
            "dependencies: [cudatoolkit=10.0, cudnn=7, pip: [tensorflow-gpu==1.15]]",
            ("10.0", "7", OWN),
        ),
    ],
)
def test_a_whole_file(tmp_path, text, expected):
    assert reading(environment(tmp_path, text)) == expected


CLEAN = "name: x\ndependencies:\n  - pip:\n    - tensorflow-gpu==1.13.2\n"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "  \n").rstrip().encode(),
    ],
)
@pytest.mark.parametrize("name", ["environment.yaml", "environment-gpu.yml", "conda.yaml"])
def test_other_names_and_encodings(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert reading(tmp_path) == ("10.0", "7", OUTSIDE)


def test_cudaenv_yml_wins_as_people_type_it(tmp_path):
    (environment(tmp_path, CLEAN) / "cudaenv.yml").write_text("CUDA: 11.10\ncuDNN: v8\n")
    assert reading(tmp_path) == ("11.10", "8", OUTSIDE)
    (tmp_path / "cudaenv.yml").write_text('cuda: "8"\nBuild_Only: yes')
    assert reading(tmp_path)[0] == "8" and project.read(tmp_path).settings.build_only


def test_a_conda_export_under_the_name_of_requirements(tmp_path):
    lines = "# $ conda create --name <env> --file <this file>\ncudatoolkit=9.0=h0_0\n"
    (tmp_path / "requirements.txt").write_text(lines + "tensorflow-gpu=1.12.0=pypi_0\n")
    assert reading(tmp_path) == ("9.0", "7", OUTSIDE)
    assert project.read(tmp_path).pip.lines == ["tensorflow-gpu==1.12.0"]


def test_the_gpu_file_is_preferred(tmp_path):
    for name in (
        "environment.yml",
        "environment-cpu.yml",
        "environment-gpu.yml",
        "requirements.txt",
    ):
        (tmp_path / name).write_text("")
    assert project.read(tmp_path).file.name == "environment-gpu.yml"
    assert project.read(tmp_path, tmp_path / "requirements.txt").file.name == "requirements.txt"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("environment.yml", "dependencies:\n- cuda-toolkit={{ cuda }}", "environment.yml:2: "),
        ("environment.yml", "name: x\ndependencies:\n\t- a", "environment.yml:3: "),
        ("environment.yml", "name: x\ndependancies: [a]", "Did you mean dependencies"),
        ("environment.yml", "dependencies: [--prefix=/x]", "not a conda package"),
        ("environment.yml", "dependencies:\n" + BOMB, "aliases repeat more than"),
        ("environment.yml", "#" * (1 << 20) + "\n", "larger than 1 MiB"),
        (
            "environment.yml",
            "dependencies: [pip: [torch==2.2+cu118, tensorflow==2.1]]",
            "two lines",
        ),
        ("cudaenv.yml", "cuda: 8\ncudn: 6", "cudaenv.yml:2: unknown key 'cudn' Did you mean cudnn"),
        ("cudaenv.yml", "cuda:\xa08\ncudnn: 6", "no-break space"),
        ("cudaenv.yml", "format: 2\nfuture: 1", "newer cudaenv"),
        ("requirements.txt", "six\n-r requirements.txt", "requirements.txt:2: "),
        ("requirements.txt", "-r gone.txt", "there is no file"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(CudaenvError) as caught:
        reading(tmp_path)
    assert said in f"{caught.value.message} {caught.value.hint}"


def test_a_windows_export_is_named_with_its_lines(tmp_path):
    environment(tmp_path, "dependencies:\n- vs2015_runtime=14\n- pip:\n  - pywin32==300")
    assert [line.number for line in project.read(tmp_path).windows_lines] == [2, 4]


@pytest.mark.parametrize(
    ("line", "python"),
    [
        ("tensorflow-gpu==1.4.0", "3.6"),
        ("tensorflow==2.10.1", "3.10"),
        ("torch==1.7.1", "3.9"),
        ("jax==0.4.13\ntensorflow-cpu==2.16.1", "3.12"),
    ],
)
def test_the_python_for_a_pinned_framework(tmp_path, line, python):
    (tmp_path / "requirements.txt").write_text(line)
    assert str(project_python.work_out(project.read(tmp_path), None).version) == python


def test_each_stated_flag_has_its_line(tmp_path):
    (tmp_path / "cudaenv.yml").write_text("cuda: 12\nBuild_Only: yes\nminimal: false\n")
    lines = project.read(tmp_path).flag_lines
    assert {flag: str(line) for flag, line in lines.items()} == {
        "build-only": "cudaenv.yml:2: build-only: yes",
        "minimal": "cudaenv.yml:3: minimal: false",
    }
