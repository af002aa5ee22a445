"""Whether a GPU and a driver can run what a project pins."""

import pytest

from cudaenv.doctor.facts.machine import named_gpus
from cudaenv.projects.infer import gpu_check
from cudaenv.versions import Version
from tests.support.projects import plan_of


def problems(folder, lines, gpu, driver):
    needs = plan_of(folder, {"requirements.txt": lines}).cuda
    return gpu_check.problems(needs, named_gpus(gpu) if gpu else (), Version.parse(driver))


@pytest.mark.parametrize(
    ("line", "gpu", "driver", "said", "nearest"),
    [
        ("torch==1.11.0", "RTX 3090", "", "is too old for RTX 3090", "torch==1.11.0+cu11"),
        ("torch==1.11.0", "RTX 5090", "", "needs CUDA 12.8 or later", "+cu128"),
        ("torch==1.13.1", "T4,H100", "", "has no code for H100", "+cu118"),
        ("torch==2.5.1", "RTX 5090", "", "has no code for RTX 5090", "+cu128"),
        ("torch==2.5.1", "", "470.82", "needs driver 525", "torch==2.5.1+cu118"),
        ("torch==2.11.0", "V100", "580", "is too new for V100", "torch==2.11.0+cu126"),
        ("tensorflow-gpu==1.14.0", "A100", "", "is too old for A100", "tensorflow==2.4"),
    ],
)
def test_the_cause_and_a_nearest_build_that_passes(tmp_path, line, gpu, driver, said, nearest):
    [problem] = problems(tmp_path, line, gpu, driver)
    lines = "\n".join(text.strip() for text in problem.advice if text.startswith(" "))
    assert said in problem.message and problem.line.text == line and nearest in lines
    assert problems(tmp_path, lines, gpu, driver) == []


@pytest.mark.parametrize(
    ("line", "gpu", "driver"),
    [
        ("tensorflow-gpu==1.12.0", "T4", "535"),
        ("tensorflow==2.5.0", "H100", "535"),
        ("torch==1.13.1", "RTX 4090", "535"),
        ("torch==1.11.0", "", ""),
        ("torch", "RTX 5090", "570"),
    ],
)
def test_what_runs_or_is_not_known_gives_no_warning(tmp_path, line, gpu, driver):
    assert problems(tmp_path, line, gpu, driver) == []


def test_condas_framework_is_judged_by_its_toolkit(tmp_path):
    files = {"environment.yml": "dependencies: [pytorch=1.9.1, cudatoolkit=10.2]"}
    [problem] = plan_of(tmp_path, files | {"cudaenv.yml": "gpu: [T4, A100]"}).gpu_problems
    assert problem.message.startswith("torch 1.9.1 for CUDA 10.2 is too old for A100")
    assert plan_of(tmp_path, gpu="T4").gpu_problems == []
