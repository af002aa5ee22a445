"""The date chooses PyTorch's release, and the index that the project names gives its build."""

import pytest

from tests.support import locks, projects
from tests.support.small_wheels import PYTHON
from tests.support.syncing import imported, project, wheels
from tests.support.torch_index import HOST, ClosedProxy, TorchIndex, add_default_builds

OF_2022 = ["leaf-2.0", "numpy-1.23.2", "torch-1.12.1+cu113", "typing_extensions-4.3.0"]
DOCKERFILE = f"""
    FROM python:{PYTHON}
    RUN pip install torch --index-url HOST/whl/cu118
    RUN pip install leaf numpy
"""
EXPLICIT = """
    [project]
    name = "paper"
    version = "1"
    dependencies = ["torch", "leaf", "numpy"]
    [tool.uv.sources]
    torch = { index = "pytorch" }
    [[tool.uv.index]]
    name = "pytorch"
    url = "HOST/whl/cu118"
    explicit = true
"""


@pytest.fixture
def index(index):
    add_default_builds(index)
    index.add("leaf", "2.5", "2023-01-01")
    for version, day in ("1.20.1", "2021-02-07"), ("1.23.2", "2022-08-14"), ("2.2.0", "2024-12-08"):
        index.add("numpy", version, day)
    for version, day in ("3.7.4", "2019-06-21"), ("4.3.0", "2022-07-01"), ("4.8.0", "2023-09-18"):
        index.add("typing-extensions", version, day)
    return index


@pytest.fixture
def proxy(user):
    with ClosedProxy() as proxy:
        proxy.guard(user)
        yield proxy


@pytest.fixture(params=["direct", "mirror"])
def pytorch(request, user, proxy):
    """Its `host` is for the project's lines: its own address, or the one that it stands in for."""
    with TorchIndex(is_mirror=request.param == "mirror") as server:
        server.host = server.url if request.param == "direct" else HOST
        if server.host == HOST:
            user.variables["CUDAENV_TORCH_MIRROR"] = server.url
        yield server


@pytest.fixture
def check_lock(user, index, pytorch, proxy):
    def check(folder):
        other = proxy.guard(locks.colleague(user, index))
        other.variables["CUDAENV_TORCH_MIRROR"] = user.variables.get("CUDAENV_TORCH_MIRROR")
        locks.follow(other, folder)
        assert wheels(other) == wheels(user) and cuda_of(other) == cuda_of(user)
        assert proxy.asked == []
        assert locks.wheels(folder) == wheels(user)
        assert pytorch.host != HOST or "127.0.0.1" not in locks.text(folder)
        torch = locks.entries(folder, "pip")["torch"]
        assert torch["sha256"]
        return torch

    return check


def cuda_of(machine):
    return imported(machine, machine.envs / "paper", "torch", "version.cuda")


@pytest.mark.parametrize("pytorch", ["direct", "mirror", "mirror with times"], indirect=True)
@pytest.mark.sampled
def test_a_plain_pin_gets_the_build_of_the_extra_index(user, pytorch, check_lock):
    address = f"{pytorch.host}/whl/cu113"
    lines = [f"--extra-index-url {address}", "torch==1.12.1", "numpy", "leaf"]
    folder = project(user, *lines, day="2022-09-01")
    user("sync", folder)
    assert wheels(user) == OF_2022
    torch = check_lock(folder)
    assert torch["index"] == address
    assert torch["sha256"] == [pytorch.sha256("cu113", "1.12.1+cu113")]


@pytest.mark.parametrize(
    ("pytorch", "source"),
    [("direct", "history"), ("direct", "as-of"), ("mirror", "history")],
    indirect=["pytorch"],
)
@pytest.mark.sampled
def test_a_pinned_build_does_not_move_the_date(user, pytorch, check_lock, source):
    options = ["--as-of", "2022-09-01"] if source == "as-of" else []
    lines = [f"--extra-index-url {pytorch.host}/whl/cu113", "torch==1.12.1+cu113", "numpy", "leaf"]
    folder = project(user, *lines, day="2022-09-01")
    report = user("sync", folder, "--json", *options).json
    assert wheels(user) == OF_2022 and report["as_of"] == "2022-09-01"
    check_lock(folder)
    assert locks.packages(folder)["as-of"] == "2022-09-01"


@pytest.mark.real
def test_the_flat_page_gives_a_cuda_build_of_the_projects_date(user, pytorch, check_lock):
    lines = [f"-f {pytorch.host}/whl/torch_stable.html", "torch>=1.7", "numpy"]
    folder = project(user, *lines, day="2021-03-01")
    user("sync", folder)
    releases = [name.partition("+cu")[0] for name in wheels(user)]
    assert releases == ["numpy-1.20.1", "torch-1.7.1", "typing_extensions-3.7.4"]
    assert cuda_of(user) in ("10.1", "10.2", "11.0")
    check_lock(folder)


@pytest.mark.real
@pytest.mark.parametrize("file", ["Dockerfile", "pyproject.toml"])
def test_an_index_for_torch_alone_gives_its_newest(user, pytorch, check_lock, file):
    text = (DOCKERFILE if file == "Dockerfile" else EXPLICIT).replace("HOST", pytorch.host)
    files = {file: text, ".python-version": PYTHON}
    folder = projects.commit(user.home / "paper", "2025-09-01", files)
    assert user("sync", folder, "--dry-run", "--json").json["wanted"]["cuda"] == "11.8"
    user("sync", folder)
    assert {"torch-2.7.1+cu118", "leaf-3.0", "numpy-2.2.0"} <= set(wheels(user))
    assert check_lock(folder)["index"] == f"{pytorch.host}/whl/cu118"


def test_with_the_mirror_none_its_lines_are_skipped_with_a_note(user, proxy):
    lines = [f"--extra-index-url {HOST}/whl/cu113", f"-f {HOST}/whl/torch_stable.html"]
    folder = project(user, *lines, "torch==1.12.1", day="2022-09-01")
    done = user("sync", folder, env={"CUDAENV_TORCH_MIRROR": "none"}, code=None)
    assert proxy.asked == []
    assert done.code == 0 and "skip" in (done.out + done.err).lower(), done
    assert "torch-1.12.1" in wheels(user)
    assert locks.entries(folder, "pip")["torch"]["index"] == "default"
