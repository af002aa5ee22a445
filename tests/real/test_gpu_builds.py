"""The builds that `sync` chooses for a GPU, with real wheels, Pythons and conda-forge."""

import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import uv

from cudaenv.catalog import gpus
from cudaenv.loader import fatbin, gpu_code
from cudaenv.loader.gpu_code import GpuFit
from cudaenv.packages.objects import is_gpu_library
from cudaenv.sync.gpus import found_builds
from tests.support import gpu_table, locks, material
from tests.support.projects import plan_of
from tests.support.small_wheels import wheel
from tests.support.standins import write

pytestmark = pytest.mark.real

NATIVE, PTX = GpuFit.NATIVE, GpuFit.COMPILED_FROM_PTX
# The cell, how its build runs, and whether the release of that day has no code for the card.
CELLS = [
    ("torch", "2019", "V100", NATIVE, False),
    ("torch", "2020", "T4", NATIVE, False),
    ("torch", "2020", "A100", NATIVE, True),
    ("torch", "2022", "H100", NATIVE, True),
    ("torch", "2022", "RTX 4090", NATIVE, False),
    ("torch", "2023", "RTX 5090", NATIVE, True),
    ("torch", "2026", "V100", NATIVE, True),
    ("tensorflow", "2018", "V100", NATIVE, True),
    ("tensorflow", "2020", "RTX 3090", NATIVE, False),
    ("tensorflow", "2020", "H100", PTX, False),
    ("jax", "2022", "H100", NATIVE, False),
    ("jax", "2024", "RTX 5090", NATIVE, False),
]
MAIN = "if __name__ == '__main__':\n    pass\n"


@pytest.fixture
def user(machine):
    machine.variables |= material.uv_variables() | {"CUDAENV_TORCH_MIRROR": "none"}
    return machine


def fit_of(build, python, card, folder):
    """Of the largest library with GPU code. None if there is none."""
    name = "jax-cuda12-pjrt" if build.framework == "jax" else build.name
    words = ["pip", "install", "-q", "--no-deps", "--no-cache", "--python", sys.executable]
    words += [f"--python-version={python}", f"--target={folder}", f"{name}=={build.release}"]
    subprocess.run([uv.find_uv_bin(), *words], check=True)
    own = (p for p in Path(folder).rglob("*.so*") if not is_gpu_library(p.name) and p.is_file())
    with_code = [p for p in own if p.read_bytes()[:4] == b"\x7fELF" and fatbin.has_gpu_code(str(p))]
    largest = max(with_code, key=lambda path: path.stat().st_size, default=None)
    targets = fatbin.targets(str(largest)) if largest else ()
    shutil.rmtree(folder)
    return gpu_code.fit(targets, gpus.capability_of(card), None)


@pytest.mark.parametrize(("framework", "year", "card", "fit", "had_none"), CELLS)
def test_the_wheels_code_bears_out_the_table(
    scratch, monkeypatch, framework, year, card, fit, had_none
):
    monkeypatch.setenv("CUDAENV_TORCH_MIRROR", "none")
    monkeypatch.setenv("CUDAENV_HOST_ROOT", scratch)
    files, day = {"requirements.txt": framework}, f"{year}-11-15"
    plan = plan_of(Path(scratch, "paper"), files, gpu=card, as_of=day)
    assert gpu_table.cell_of(plan) == gpu_table.ROWS[framework, year][card].split("/")[-1]
    stated = plan.as_stated or plan
    [was] = found_builds.of_lines(stated.project, stated.cuda, plan.date.day, stated.python.version)
    chosen = was
    for move in plan.moves:
        chosen = was._replace(name=move.wheel.distribution, release=move.wheel.release)
    assert fit_of(chosen, plan.python.version, card, f"{scratch}/site") is fit
    if had_none:
        assert fit_of(was, stated.python.version, card, f"{scratch}/site") is GpuFit.NO_IMAGE


def test_a_port_to_another_python_is_taken_back_whole_and_then_works(user):
    folder = write(user.home / "paper/requirements.txt", "torch==1.4.0\nnumpy==1.16.4\n").parent
    write(folder / "train.py", f"import torch\nfrom torch._six import inf\n{MAIN}")
    user("sync", folder, "--as-of", "2020-02-01")
    lock, step = locks.text(folder), "import torch; torch.ones(1, requires_grad=True).backward()"
    assert "train.py:2" in user("sync", folder, "--gpu", "H100", "--port", code=1).err
    assert locks.text(folder) == lock
    user("run", "paper", "--", "python", "train.py", cwd=folder)
    assert not user("sync", folder, "--locked", "--json").json["updated"]

    write(folder / "train.py", f"import torch\nfrom math import inf\n{MAIN}")
    found = user("sync", folder, "--gpu", "H100", "--port", "--json").json
    moved = {each["package"]: each["to"] for each in found["moved"]}
    assert moved == {"torch": "2.1.2", "python": "3.8", "numpy": "1.17.3"}
    user("run", "paper", "--", "python", "-c", step)
    user("doctor", "paper", "--gpu", "H100")
    user("doctor", "paper", "--gpu", "RTX 5090", code=1)
    user("sync", folder, "--locked", "--gpu", "RTX 5090", code=1)


def test_a_pinned_release_comes_from_conda_forge_where_the_own_index_is_off(user):
    folder = write(user.home / "paper/requirements.txt", "torch==1.11.0\n").parent
    user("sync", folder, "--gpu", "A100")
    assert locks.entries(folder, "conda")["pytorch"]["build"].startswith("cuda112")
    user("doctor", "paper", "--gpu", "A100")


def test_jax_gets_its_plug_in(user):
    folder = write(user.home / "paper/requirements.txt", "jax\n").parent
    user("sync", folder, "--gpu", "V100", "--as-of", "2025-11-15")
    locked = locks.entries(folder, "pip")
    assert locked["jax-cuda12-plugin"]["version"] == "0.8.0"
    assert locked["nvidia-cudnn-cu12"]["version"].startswith("9.10.")


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.asked.append(self.path)


def test_tensorflow_1_gets_nvidias_build_only_with_the_licence(user):
    """That build is a stand-in."""
    module = """
__version__ = "1.15.5"
class Product(list):
    numpy = lambda self: self
    tolist = lambda self: list(self)
constant = lambda rows: rows
matmul = lambda a, b: Product([sum(x * y for x, y in zip(r, c)) for c in zip(*b)] for r in a)
"""
    facts = "build_info = {'cuda_version': '12.1', 'is_cuda_build': True}\n"
    files = {"tensorflow/__init__.py": module, "tensorflow/python/platform/build_info.py": facts}
    name, data = wheel("nvidia-tensorflow", "1.15.5+nv23.03", ["nvidia-dali-cuda110", "six"], files)
    write(user.root / "mirror/compute/redist/nvidia-tensorflow" / name, "").write_bytes(data)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=user.root / "mirror"))
    server.asked = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    user.variables["CUDAENV_NVIDIA_MIRROR"] = f"http://127.0.0.1:{server.server_port}"
    folder = write(user.home / "paper/requirements.txt", "tensorflow-gpu==1.14.0\n").parent
    write(folder / "cudaenv.yml", "gpu: A100\nport: true\n")

    assert "--accept-eula" in user("sync", folder, "--yes").err and server.asked == []
    assert locks.entries(folder, "pip")["tensorflow"]["version"] == "2.4.4"
    user("sync", folder, "--yes", "--accept-eula", code=None)
    locked = locks.entries(folder, "pip")
    assert "tensorflow" not in locked and locked["nvidia-tensorflow"]["version"].startswith(
        "1.15.5"
    )
    assert "127.0.0.1" not in locks.text(folder)
    shutil.rmtree(user.envs / "paper")
    assert "licence is not accepted" in user.fails("sync", folder, "--locked", "--yes")
    server.shutdown()
