"""A sync for a GPU, with the real uv and conda. PyTorch and its index are stand-ins."""

import pytest

from tests.support import hosts, locks
from tests.support.machine import CUDAENV, snapshot
from tests.support.small_wheels import wheel
from tests.support.standins import write
from tests.support.syncing import imported, project, wheels
from tests.support.terminal import Terminal
from tests.support.torch_index import MODULE, ClosedProxy, TorchIndex, add_default_builds

MAIN = "if __name__ == '__main__':\n    pass\n"


@pytest.fixture
def index(index):
    add_default_builds(index)
    facts = {"torch/version.py": "__version__ = '1.13.1'\ncuda = '11.7'\n", "torch/_six.py": ""}
    files = facts | {"torch/__init__.py": MODULE}
    index.add("torch", "1.13.1", "2022-12-15", files=files)
    index.add("numpy", "1.23.2", "2022-08-14")
    for version, day in ("3.7.4", "2019-06-21"), ("4.3.0", "2022-07-01"), ("4.8.0", "2023-09-18"):
        index.add("typing-extensions", version, day)
    return index


@pytest.fixture
def pytorch(user):
    with ClosedProxy() as proxy, TorchIndex(is_mirror=True) as server:
        proxy.guard(user).variables["CUDAENV_TORCH_MIRROR"] = server.url
        yield server
        assert proxy.asked == []


def test_an_open_line_moves_unasked_and_the_lock_keeps_it(user, index, pytorch):
    folder = project(user, "torch", "leaf", day="2023-01-10")
    done = user("sync", folder, "--gpu", "H100", "--json")
    assert wheels(user) == [
        *("leaf-2.0", "numpy-1.23.2", "torch-2.0.1+cu118", "typing_extensions-4.3.0")
    ]
    [change] = [each for each in done.json["changes"] if each["package"] == "torch"]
    assert (change["from"], change["to"]) == ("1.13.1", "2.0.1+cu118") and "H100" in change[
        "reason"
    ]
    assert (done.json["wanted"]["cuda"], done.json["gpu_problems"]) == ("11.8", [])
    assert all("/torch" in path or "cudaenv" in path for path in pytorch.asked if "cu118/" in path)
    assert not user("sync", folder, "--json").json["updated"]

    other = locks.colleague(user, index)
    other.variables["CUDAENV_TORCH_MIRROR"] = pytorch.url
    locks.follow(other, folder)
    clone = other.home / folder.name
    assert wheels(other) == wheels(user)
    assert "cannot serve this GPU" in other.fails("sync", clone, "--locked", "--gpu", "RTX 5090")
    assert other("doctor", "paper", "--gpu", "RTX 5090", code=1).out.count("--port") == 1
    other.paste(other.findings("paper", "--gpu", "RTX 5090")["gpu-too-new"]["fix"])
    assert "torch-2.7.1+cu128" in wheels(other)

    write(
        folder / "environment.yml", (folder / "environment.yml").read_text().replace("leaf", "six")
    )
    user("sync", folder, "--as-of", "2023-01-10")
    assert "torch-2.0.1+cu118" in wheels(user)


def test_where_that_index_is_down_the_nearest_release_of_the_default_one_serves(user):
    user.variables["CUDAENV_TORCH_MIRROR"] = "http://127.0.0.1:9"
    user.variables["UV_HTTP_RETRIES"] = "0"
    index_lacks = "does not have torch==2.1.2"
    done = user("sync", project(user, "torch", day="2023-01-10"), "--gpu", "H100")
    assert "cannot be read" in done.err and index_lacks in done.err
    assert {"torch-2.3.1", "typing_extensions-4.8.0"} <= set(wheels(user))


def test_a_pin_stops_it_before_any_download_until_a_person_agrees(user, index, pytorch):
    folder = project(user, "torch==1.13.1", "leaf==1.0", day="2023-01-10")
    before = snapshot(folder)
    said = user.fails("sync", folder, "--gpu", "H100", "--yes")
    assert "2.0.1+cu118" in said and "--port" in said and "--gpu none" in said
    assert (index.asked, pytorch.asked, list(user.envs.iterdir())) == ([], [], [])
    assert snapshot(folder) == before

    terminal = Terminal(user, [CUDAENV, "sync", folder, "--gpu", "H100"])
    terminal.wait_for(lambda: b"Port the project?" in terminal.shown)
    terminal.type("y\n")
    assert terminal.finish() == 0, terminal.shown
    assert {"leaf-1.0", "torch-2.0.1+cu118"} <= set(wheels(user))
    assert locks.packages(folder)["options"]["port"] is True

    user("sync", folder, "--gpu", "none")
    assert "torch-1.13.1" in wheels(user) and "moved" not in locks.packages(folder)


def test_a_failed_port_is_taken_back_and_works_after_the_listed_edit(user, pytorch):
    folder = project(user, "torch==1.13.1", day="2023-01-10")
    write(folder / "train.py", f"import torch\nimport torch._six\n{MAIN}")
    assert "runs on GPUs such as P100, V100, T4, A100, RTX 3090." in user("sync", folder).err
    lock, had = locks.text(folder), wheels(user)

    found = user("sync", folder, "--gpu", "H100", "--port", "--json", code=1).json
    [problem] = [each for each in found["problems"] if each["severity"] == "error"]
    assert (problem["file"], problem["line"]) == ("train.py", 2) and "math.inf" in problem["fix"]
    assert (locks.text(folder), wheels(user)) == (lock, had)
    assert imported(user, user.envs / "paper", "torch._six", "__name__") == "torch._six"
    assert not user("sync", folder, "--locked", "--json").json["updated"]

    write(folder / "train.py", f"import torch\ndef unused():\n    torch.symeig(1)\n{MAIN}")
    done = user("sync", folder, "--gpu", "H100", "--port")
    assert "train.py:3" in done.err and "First edit the 1 line listed" in done.out
    assert "train.py:3" in user("sync", folder).err


def publish_nets(index, newest, its_day):
    """Only the first release holds PyTorch below 2."""
    for version, day, torch in (
        ("1.0", "2022-12-20", "<2"),
        ("1.1", "2023-04-01", ""),
        (newest, its_day, ""),
    ):
        index.add_file("nets", *wheel("nets", version, [f"torch{torch}"]), day)


def test_a_package_that_asks_for_the_old_framework_moves_as_little_as_it_can(user, index, pytorch):
    publish_nets(index, "1.2", "2023-05-20")
    folder = project(user, "nets==1.0", "leaf==1.0", day="2023-01-10")
    assert "nets" in user.fails("sync", folder, "--gpu", "H100")
    assert not (user.envs / "paper").exists()
    user("sync", folder, "--gpu", "H100", "--port")
    assert {"leaf-1.0", "nets-1.1", "torch-2.0.1+cu118"} <= set(wheels(user))


def test_a_package_that_a_port_has_moved_can_be_upgraded(user, index, pytorch):
    publish_nets(index, "3.0", "2025-01-01")
    folder = project(user, "nets", "torch", day="2023-01-10")
    user("sync", folder, "--gpu", "H100", "--upgrade", "nets")
    assert {"nets-3.0", "torch-2.0.1+cu118"} <= set(wheels(user))
    project(user, "nets", "torch", "six")
    user("sync", folder, "--upgrade", "torch")
    [torch] = [name for name in wheels(user) if name.startswith("torch-")]
    assert "nets-3.0" in wheels(user) and torch > "torch-2.1"


def test_no_lock_is_written_if_the_operation_fails_on_this_machines_gpu(user):
    user.variables |= hosts.running(user.root / "host")
    user.variables["CUDAENV_HOST_ROOT"] = user.root / "host"
    folder = project(user, "torch==1.13.1", day="2023-01-10")
    assert "failed: one operation of torch 1.13.1 on the GPU" in user("sync", folder, code=1).out
    assert not (folder / "cudaenv.lock").exists()


def test_only_a_gpu_that_is_not_in_the_machine_is_said_to_be_untried(user, index):
    on_gpu = "FloatTensor.cuda = FloatTensor.cpu = FloatTensor.numpy\ntensor = FloatTensor\n"
    facts = "__version__ = '1.13.0'\ncuda = '11.7'\n"
    files = {"torch/__init__.py": MODULE + on_gpu, "torch/version.py": facts}
    index.add("torch", "1.13.0", "2022-10-28", files=files)
    folder = project(user, "torch==1.13.0", day="2023-01-10")
    assert "Nothing was run on a GPU" in user("sync", folder, "--gpu", "A100").out
    user.variables |= hosts.running(user.root / "host")
    user.variables["CUDAENV_HOST_ROOT"] = user.root / "host"
    assert "ran: one operation" in user("sync", folder, "--json").out
    assert "Nothing was run on a GPU" not in user("sync", folder).out
