"""Dockerfiles: the base image, variables, and the commands that install packages."""
# ruff: noqa: E501 (one case a line)

import pytest

from cudaenv.errors import CudaenvError
from tests.support.projects import cuda_of, plan_of


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("FROM nvidia/cuda:11.2.2-cudnn8-devel-ubuntu20.04", ("11.2", "8", False)),
        ("ARG V=10.1\nfrom --platform=linux/amd64 nvcr.io/nvidia/cuda:${V}-base", ("10.1", None, False)),
        ("FROM tensorflow/tensorflow:1.13.1-gpu-py3", ("10.0", "7", False)),
        ("FROM tensorflow/tensorflow:2.9.1-gpu", ("11.2", "8", False)),
        ("FROM tensorflow/tensorflow:1.13.1-py3", (None, None, False)),
        ("FROM pytorch/pytorch:1.12.1-cuda11.3-cudnn8-runtime", ("11.3", None, True)),
        ("FROM pytorch/pytorch:2.1.0-cuda12.1-cudnn8-devel", ("12.1", None, True)),
        ("FROM nvidia/cuda:12.4.1-base\nRUN pip install torch==2.0.1", ("11.7", None, True)),
        ("FROM nvidia/cuda:10.1-base\nRUN pip install tensorflow-gpu==1.14", ("10.0", "7", False)),
        ("FROM nvidia/cuda:12.2.2-cudnn8-base\nRUN pip install 'jax[cuda12_local]'", ("12.2", "8", False)),
        ("FROM a\nRUN conda install -y pytorch cudatoolkit=10.2 -c pytorch", ("10.2", None, True)),
        ("FROM a AS one\nRUN pip install cupy-cuda114\nFROM one\nRUN pip install six", ("11.4", None, False)),
        ("FROM a AS one\nRUN pip install cupy-cuda114\nFROM b\nCOPY --from=one /v /v", ("11.4", None, False)),
    ],
)  # fmt: skip
def test_its_cuda(tmp_path, text, expected):
    assert cuda_of(plan_of(tmp_path, {"Dockerfile": text})) == expected


@pytest.mark.parametrize(
    ("commands", "lines"),
    [
        ("RUN pip3 install -U pip wheel && python3.8 -m pip --no-cache-dir install a 'b>=1'", "a,b>=1"),
        ("RUN pip install a>=1 2>&1 | tee log; echo pip install b", "a"),
        ("RUN pip install a==1 b==1\nRUN sudo -H pip install a==2 b", "b==1,a==2"),
        ("RUN pip install a || pip install b", "a"),
        ("ARG V=1.2.3\nENV W=${V%.*} X=cu${V//./}\nRUN pip install a==$W b==1+$X c==${Y:-4}", "a==1.2,b==1+cu123,c==4"),
        ("ENV PIP pip install -q\nRUN $PIP a", "a"),
        ('RUN P="uv pip install --system" && $P a', "a"),
        ('RUN ["pip", "install", "a[x]==1"]', "a[x]==1"),
        ('RUN --mount=type=cache,target=/c \\\n bash -lc "conda run -n x pip install a"', "a"),
        ("RUN <<EOF\nset -e\npip install a\nEOF\nRUN cat <<EOF > f\npip install b\nEOF", "a"),
        ("RUN pip install -i https://example.org/s a", "--extra-index-url https://example.org/s,a"),
        ('ENV PIP_EXTRA_INDEX_URL="https://x https://y"\nRUN pip install a\nRUN pip install b', "--extra-index-url https://x,--extra-index-url https://y,a,b"),
        ("ENV PIP_FIND_LINKS https://x\nENV PIP_PRE=1\nRUN pip install a", "-f https://x,--pre,a"),
        ("ENV PIP_PRE=0 UV_INDEX=https://x\nRUN pip install a", "a"),
        ("ENV UV_INDEX=n=https://x UV_FIND_LINKS=https://y,https://z PIP_PRE=1\nRUN uv pip install a", "--extra-index-url https://x,-f https://y,-f https://z,a"),
        ("RUN pip install a\nENV PIP_INDEX_URL=https://x", "a"),
        ("RUN export PIP_EXTRA_INDEX_URL=https://x && pip install a", "--extra-index-url https://x,a"),
        ("RUN PIP_NO_DEPS=1 pip install a && pip install b", "a --no-deps,b"),
        ("RUN env PIP_PRE=true pip install a", "--pre,a"),
        ("RUN PIP_PRE=1 sh -c 'pip install a'", "--pre,a"),
        ("RUN pip install --pre -U pip && pip install a", "a"),
        ("RUN pip install a --pre", "--pre,a"),
        ("RUN uv pip install --prerelease allow a", "--pre,a"),
        ("COPY . .\nRUN pip install --no-deps a -r deps/gpu.txt -e ./ops && pip install b", "a --no-deps,listed --no-deps,-e ./ops --no-deps,b"),
        ("COPY deps/gpu.txt /tmp/r.txt\nRUN pip install -r /tmp/r.txt", "listed"),
        ("WORKDIR /app\nCOPY . .\nRUN cd deps && pip install -Ur gpu.txt", "listed"),
        ("COPY . /app\nRUN cd /app/ops && python setup.py install", "./ops"),
        ("RUN git clone https://example.org/apex.git && cd apex && git checkout f3 && pip install -v .", "git+https://example.org/apex.git@f3"),
    ],
)  # fmt: skip
def test_its_pip_lines(tmp_path, commands, lines):
    files = {
        "deps/gpu.txt": "listed",
        "ops/setup.py": "",
        "docker/Dockerfile": f"FROM x\n{commands}",
    }
    project = plan_of(tmp_path, files).project
    assert (",".join(project.pip.lines), project.pip.unknown) == (lines, [])
    assert project.pip_folder == tmp_path


@pytest.mark.parametrize(
    ("commands", "tied", "extra"),
    [
        ("RUN pip install a b==1 --index-url https://x/cu118\nRUN pip install c", "a b", 0),
        ("RUN pip install -i https://x/cu118 a\nRUN pip install -i https://x/cu118 b", "a b", 0),
        ("RUN PIP_INDEX_URL=https://x/cu118 pip install a && pip install b", "a", 0),
        ("RUN uv pip install --default-index https://x/cu118 a", "a", 0),
        ("ENV PIP_INDEX_URL=https://y/simple\nRUN pip install -i https://x/cu118 a", "a", 0),
        ("RUN pip install -i https://x/cu118 a==1 b==1\nRUN pip install a==2 b==1", "b", 0),
        ("RUN pip install -i https://x/cu118 --extra-index-url https://y a", "", 2),
        ("RUN pip install -i https://x/simple/ a", "", 1),
        ("ENV PIP_INDEX_URL=https://x/cu118\nRUN pip install a", "", 1),
        ("RUN python -m pip config set global.index-url https://x\nRUN pip install a", "", 1),
    ],
)
def test_the_index_of_one_command_serves_its_packages_alone(tmp_path, commands, tied, extra):
    pip = plan_of(tmp_path, {"Dockerfile": f"FROM x\n{commands}"}).project.pip
    assert pip.own_indexes == dict.fromkeys(tied.split(), "https://x/cu118")
    assert [line.index.package for line in pip.entries if line.index] == tied.split()
    assert sum(not line.index for line in pip.indexes) == extra


def test_a_dockerfile_that_adds_packages_adds_their_options(tmp_path):
    command = "RUN pip install --pre --no-deps torch --index-url https://x/nightly/cu128"
    files = {"requirements.txt": "six", "Dockerfile": f"FROM x\n{command}"}
    pip = plan_of(tmp_path, files).project.pip
    assert pip.lines[-2:] == ["--pre", "torch --no-deps"] and list(pip.own_indexes) == ["torch"]


def test_each_word_has_its_own_line(tmp_path):
    text = (
        "FROM x\nRUN pip install \\ \n  # it's old\n\n  a \\\n  b\nRUN conda install python=3.7 c"
    )
    plan = plan_of(tmp_path, {"Dockerfile": text})
    numbers = {d.name: d.line.number for d in plan.project.dependencies}
    assert numbers == {"a": 5, "b": 6, "python": 7, "c": 7} and plan.python.spec == "python=3.7"


@pytest.mark.parametrize(
    "command",
    [
        "RUN pip install torch==$VERSION",
        "RUN pip install $(cat list)",
        'RUN if [ "$A" = 1 ]; then pip install cupy-cuda114; else pip install b; fi',
        "RUN pip install -r /elsewhere/list.txt",
        "RUN pip install /built/here",
        "RUN PIP_EXTRA_INDEX_URL=$SECRET pip install six",
    ],
)
def test_what_only_the_build_would_tell_is_unknown(tmp_path, command):
    plan = plan_of(tmp_path, {"Dockerfile": f"FROM x\n{command}\nRUN pip install six"})
    assert {unknown.line.number for unknown in plan.cuda.unknown} == {2}
    assert plan.project.pip.lines == ["six"]


@pytest.mark.parametrize(
    ("text", "python"),
    [
        ("FROM python:3.9.7-slim", "3.9"),
        ("FROM ubuntu:20.04\nRUN apt-get install -y python3-pip", "3.8"),
        ("FROM ubuntu:20.04\nRUN apt install python3-pip python3.10-dev", "3.10"),
        ("FROM x\nRUN conda install python=3.11 conda=24", "3.11"),
    ],
)
def test_its_python(tmp_path, text, python):
    plan = plan_of(tmp_path, {"Dockerfile": f"{text}\nRUN pip install six"})
    assert str(plan.python.version) == python


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("FROM x\nRUN pip install a\n  torch", "Dockerfile:3: 'torch' is not an instruction"),
        ("FROM x\nRUN pip install \\\n 'a", "Dockerfile:3: a quote"),
        ("RUN pip install a", "Dockerfile:1: RUN stands before"),
        ("FROM x\nRUN " + "pip install a && " * 5000, "Dockerfile:2: it has more than 200"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake(tmp_path, text, said):
    with pytest.raises(CudaenvError, match=said):
        plan_of(tmp_path, {"Dockerfile": text})
