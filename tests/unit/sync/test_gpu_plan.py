"""Which build a project gets for its GPUs, and which pins give way. No installer runs."""

import pytest

from cudaenv.catalog import framework_wheels
from cudaenv.errors import CudaenvError
from cudaenv.packages import fitting_builds
from cudaenv.packages.fitting_builds import FrameworkBuild
from cudaenv.packages.frameworks.registry import FRAMEWORKS
from cudaenv.projects.lock.resolution import MovedEntry, PipEntry, Resolution
from cudaenv.sync import first_request
from cudaenv.sync.gpus import choice, consent, fitting, found_builds, judging
from cudaenv.sync.gpus.pins import PinnedError
from cudaenv.system.console import Console
from cudaenv.versions import Version
from tests.support import gpu_table, hosts
from tests.support.projects import plan_of


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAENV_HOST_ROOT", str(tmp_path / "root"))
    for name in ("CUDAENV_TORCH_MIRROR", "CUDAENV_NVIDIA_MIRROR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def no_indexes(monkeypatch):
    monkeypatch.setenv("CUDAENV_TORCH_MIRROR", "none")
    monkeypatch.setenv("CUDAENV_NVIDIA_MIRROR", "none")


@pytest.fixture
def plan(tmp_path):
    def make(lines, gpu=None, day="2021-03-10", more=None, **options):
        files = lines if isinstance(lines, dict) else {"requirements.txt": lines.replace(" ", "\n")}
        return plan_of(tmp_path / "paper", files | (more or {}), gpu=gpu, as_of=day, **options)

    return make


def request_of(plan):
    assert plan.gpu_obstacle is None, plan.gpu_obstacle.message
    return first_request.of(plan, None, True)


def lines_of(plan):
    return {line.text for line in request_of(plan).requirements} - {"pip"}


def set_aside(plan):
    return {entry.package for entry in plan.moved if entry.pin}


@pytest.mark.parametrize(("framework", "year"), gpu_table.ROWS)
def test_the_table(plan, monkeypatch, framework, year):
    row = gpu_table.ROWS[framework, year]
    for side, mirror in ((0, ""), (-1, "none")):
        monkeypatch.setenv("CUDAENV_TORCH_MIRROR", mirror)
        monkeypatch.setenv("CUDAENV_NVIDIA_MIRROR", mirror)
        found = {card: gpu_table.cell_of(plan(framework, card, f"{year}-11-15")) for card in row}
        assert found == {card: cell.split("/")[side] for card, cell in row.items()}


@pytest.mark.parametrize("framework", FRAMEWORKS[3:], ids=lambda framework: framework.id)
def test_the_other_frameworks_get_a_build_that_fits_or_are_refused(plan, framework):
    oldest = framework_wheels.of_framework(framework.id)[0]
    for card in gpu_table.CARDS:
        found = plan(oldest.requirement, card, "today", port=True)
        platform = judging.platform_of(found.target)
        if found.gpu_obstacle:
            assert fitting_builds.best(framework.id, platform) is None
        for move in (move for move in found.moves if move.cause):
            assert fitting_builds.fits(move.wheel, platform)


def test_a_name_for_one_cuda_is_a_pin(plan):
    assert isinstance(plan("cupy-cuda101", "A100").gpu_obstacle, PinnedError)
    assert "cupy-cuda11x==12.3.0" in lines_of(plan("cupy-cuda101", "A100", port=True))


def test_a_pinned_release_gets_another_cuda_and_only_its_own_packages_use_that_index(plan):
    found = plan("torch==1.8.0 torchvision==0.9.0 torchaudio six", "RTX 3090")
    wanted = {"torch==1.8.0+cu111", "torchvision==0.9.0+cu111", "torchaudio==0.8.0", "six"}
    assert lines_of(found) == wanted | {"python=3.8"} and set_aside(found) == set()
    indexes = request_of(found).indexes
    assert {(i.package, i.url[-10:]) for i in indexes} == {
        ("torch", "/whl/cu111"),
        ("torchvision", "/whl/cu111"),
    }


@pytest.mark.parametrize(
    ("lines", "gpu", "cause", "pins"),
    [
        ("torch==1.8.0 six==1.15.0", "H100", "too old for H100", {"torch"}),
        ("torch<1.9", "H100", "too old", {"torch"}),
        ("torch==1.8.0+cu101", "A100", "too old", {"torch"}),
        ("torch==1.13.1", "H100", "has no code for H100", {"torch"}),
        ("torch==1.13.1", "RTX 4090", "cuFFT fails", {"torch"}),
        ("torch==0.4.1 torchvision==0.2.1", "H100", "too old", {"torch", "torchvision"}),
        ("torch==1.4.0 numpy==1.16.4", "H100", "too old", {"torch", "numpy"}),
        ("torch==1.4.0 torch-scatter==2.0.4", "H100", "too old", {"torch", "torch-scatter"}),
        ("torch==1.7.0 torchtext==0.8.0", "H100", "too old", {"torch", "torchtext"}),
        ("torch==1.4.0 torchtext==0.4.0", "H100", "too old", {"torch"}),
        ("torch==1.8.0+cpu", "V100", "has no GPU code", {"torch"}),
        ("torch==2.16.0", "V100", "too new for V100", {"torch"}),
        ("tensorflow-gpu==1.14.0", "A100", "wrong results", {"nvidia-tensorflow"}),
        ("tensorflow-cpu==2.4.1", "V100", "has no GPU code", {"tensorflow"}),
        ("jax==0.3.25 jaxlib==0.3.25", "A100", "has no GPU code", {"jax"}),
    ],
)
def test_pins_stop_it_and_a_port_sets_aside_only_those(plan, lines, gpu, cause, pins):
    day = "2021-03-10" if "scatter" in lines else "today"
    stopped, ported = plan(lines, gpu, day), plan(lines, gpu, day, port=True)
    assert isinstance(stopped.gpu_obstacle, PinnedError) and not stopped.moves
    assert cause in stopped.gpu_obstacle.message and "--port" in stopped.gpu_obstacle.hint
    assert list(fitting.problems(stopped)) == [stopped.gpu_obstacle.message]
    assert set_aside(ported) == pins and list(fitting.problems(ported)) == []
    assert set_aside(plan(lines, "none", day)) == set()


@pytest.mark.parametrize(
    ("line", "gpu"),
    [
        ("tensorflow-gpu==1.12.0", "T4"),
        ("tensorflow==2.5.0", "H100"),
        ("torch==1.13.1", "RTX 3090"),
        ("torch==1.11.0", None),
        ("torch==1.11.0", "13.0"),  # the catalog does not know that card
    ],
)
def test_what_runs_or_is_not_known_stays(plan, line, gpu):
    found = plan(line, gpu, "2023-01-01")
    assert found.moves == () and found.gpu_obstacle is None


def test_condas_lines_and_their_python_give_way_to_a_wheel(plan, no_indexes):
    listed = "python=3.6, pytorch=1.4, torchvision, cudatoolkit=10.1, openssl=1.1.1, tqdm=4.40"
    files = {"environment.yml": f"dependencies: [{listed}]"}
    assert plan(files, "T4").moves == ()
    ported = plan(files, "H100", port=True)
    assert lines_of(ported) == {"python=3.8", "torch==2.1.2", "torchvision==0.16.2", "tqdm=4.40"}
    assert set_aside(ported) == {"torch", "python", "cuda"}
    assert (str(ported.python.version), str(ported.cuda.cuda)) == ("3.8", "12.1")


def test_an_open_line_for_conda_starts_at_the_projects_date(plan, no_indexes):
    found = plan({"environment.yml": "dependencies: [pytorch, cuda91]"}, "H100", port=True)
    assert "torch==2.1.2" in lines_of(found)


def test_cudaenv_yml_names_the_gpu_and_the_port_and_its_cuda_is_a_pin(plan, no_indexes):
    settings = "cuda: 10.0\ncudnn: 7\ngpu: [T4, A100]\n"
    assert plan("tensorflow-gpu", day="2020-01-01", more={"cudaenv.yml": settings}).gpu_obstacle
    ported = plan("tensorflow-gpu==1.14.0", more={"cudaenv.yml": f"{settings}port: true"})
    assert "tensorflow==2.4.4" in lines_of(ported) and ported.project.settings.wanted == {}
    assert plan("tensorflow-gpu==1.14.0", more={"cudaenv.yml": "gpu: none"}).target.is_for_cpu


def test_the_option_for_the_python_is_never_set_aside(plan):
    found = plan("torch==1.4.0", "H100", python="3.6", port=True)
    assert "Change --python" in found.gpu_obstacle.hint


def test_cards_that_no_one_build_serves_are_refused_with_their_ranges(plan):
    assert "torch==2.8.0" in lines_of(plan("torch", "V100,RTX 5090"))
    obstacle = plan("torch", "K80,RTX 5090", port=True).gpu_obstacle
    assert type(obstacle) is CudaenvError and "no one build" in obstacle.message
    assert "K80: torch 1.1.0 to 2.7.1" in obstacle.hint and "RTX 5090: torch 2.7.0" in obstacle.hint


def test_this_machines_card_and_driver_count(plan, tmp_path):
    hosts.running(tmp_path / "root", "470.82.01", cuda=11040)
    assert "torch==2.5.1+cu118" in lines_of(plan("torch==2.5.1", day="2025-01-01"))
    assert plan("torch==2.5.1+cpu", day="2025-01-01").moves == ()


def test_for_the_cpu_only_an_open_line_gets_another_build(plan):
    assert "torch==1.8.0+cpu" in lines_of(plan("torch", "none"))
    assert "tensorflow-cpu==2.4.1" in lines_of(plan("tensorflow", "none"))
    assert "torch==1.8.0" in lines_of(plan("torch==1.8.0", "none"))


def test_a_second_framework_that_only_writes_logs_gets_no_gpu_build(plan):
    code = {"train.py": "import torch, tensorflow\nif __name__ == '__main__': pass"}
    found = plan("torch tensorflow==1.14.0", "A100", more=code)
    assert [move.was.framework for move in found.moves] == ["torch"]
    found = plan("torch tensorflow", "A100", more=code)
    assert {"torch==1.8.0+cu111", "tensorflow-cpu==2.4.1"} <= lines_of(found)


def test_a_companion_that_was_plain_python_stays_near_its_api(plan):
    assert "torchtext<0.7" in lines_of(plan("torch==1.7.0 torchtext==0.8.0", "H100", port=True))
    assert "torchtext" in lines_of(plan("torch==1.3.1 torchtext", "H100", port=True))
    later = plan("torch==1.12.1 torchtext==0.13.1", "H100", "2022-09-01", port=True)
    assert "torchtext==0.15.*" in lines_of(later)


def test_the_pages_of_extensions_follow(plan, no_indexes):
    page = "--find-links=https://lab/whl/torch-1.4.0+cu101.html"
    found = plan(f"torch==1.4.0 torch-scatter {page}", "H100", port=True)
    assert [i.url for i in request_of(found).indexes] == ["https://lab/whl/torch-2.1.0+cu121.html"]


def test_a_port_sets_pins_aside_for_a_framework_that_the_user_has_moved(plan):
    found = plan("torch==2.11.0 numpy==1.19.4", "H100", "today", port=True)
    assert set_aside(found) == {"numpy"} and "torch==2.11.0" in lines_of(found)


@pytest.mark.parametrize(
    ("is_accepted", "name"), [(False, "tensorflow"), (True, "nvidia-tensorflow")]
)
def test_a_repair_takes_nvidias_build_only_with_the_licence(
    plan, tmp_path, monkeypatch, is_accepted, name
):
    """Here another package asks for TensorFlow 1, so the plan does not see it."""
    monkeypatch.setenv("CUDAENV_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("CUDAENV_ACCEPT_EULA", raising=False)
    console = Console(print, lambda question: False, accepts_eula=is_accepted)
    request = request_of(consent.with_licence(plan("nets", "A100"), console))
    was = FrameworkBuild("tensorflow", Version((1, 14, 0)), Version((10, 0)), name="tensorflow-gpu")
    assert choice.move_for(was, request).wheel.distribution == name


@pytest.mark.parametrize(
    ("name", "version", "runtime"),
    [
        ("tensorflow", "2.12.1", "11.8"),
        ("tensorflow", "2.16.2", None),
        ("tensorflow-cpu", "2.12.1", None),
        ("nvidia-tensorflow", "1.15.5+nv23.3", None),
        ("torch", "2.1.2", None),
    ],
)
def test_a_moved_wheel_with_no_libraries_is_bound_to_its_own_cuda(name, version, runtime):
    moved = (MovedEntry(name, "1.0", version, "", ""),)
    resolution = Resolution(None, None, "", "", pip=(PipEntry(name, version),), moved=moved)
    assert found_builds.cuda_to_bind(resolution) == (runtime and Version.from_text(runtime))


def test_a_cuda_with_no_framework_is_only_judged(plan):
    found = plan({"cudaenv.yml": "cuda: 10.1"}, "A100", "today")
    assert found.gpu_obstacle is None and "too old for A100" in next(fitting.problems(found))
