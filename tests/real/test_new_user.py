"""The README's first screen, typed by a new user who is not root."""

import os
import re
import shutil

import pytest

from tests.support import material
from tests.support.machine import REPOSITORY
from tests.support.standins import link, write

pytestmark = pytest.mark.real
USER = 61003
TRAIN = "import tensorflow as tf; print('result', tf.Session().run(tf.constant(2) * 3))"


def test_from_a_clone_to_a_running_project(machine):
    material.needs_root()
    install, _, sync = re.findall(r"(?s)```sh\n(.*?)```", (REPOSITORY / "README.md").read_text())
    left_out = shutil.ignore_patterns(".*", "build", "__pycache__")
    shutil.copytree(REPOSITORY, machine.home / "cudaenv", ignore=left_out)
    write(machine.home / "old-paper/requirements.txt", "tensorflow-gpu==1.14.0\n")
    write(machine.home / "old-paper/train.py", TRAIN)
    tools = material.once("pipx", lambda path: material.create(path, ["pipx"]))
    (machine.root / "bin/cudaenv").unlink()
    link(machine.root / "bin/pipx", tools / "bin/pipx")
    shutil.copy(material.tool("micromamba"), machine.root / "bin")
    machine.call(["chown", "-hR", f"{USER}:{USER}", machine.home])
    own = ("CUDAENV_HOME", "CUDAENV_CONDA", "CONDA_PKGS_DIRS", "CONDA_ENVS_PATH")
    variables = dict.fromkeys((*own, "MAMBA_ROOT_PREFIX", "CUDAENV_SEARCH_PATH"))
    variables["PATH"] = f"{machine.home}/.local/bin{os.pathsep}{machine.variables['PATH']}"
    answered = sync.replace("cudaenv sync", "cudaenv sync --yes")  # there is no terminal
    script = f"cd cudaenv\n{install}\ncd\n{answered}\ncudaenv status"
    done = machine.paste(script, env=variables, user=USER, group=USER, extra_groups=[])
    assert "result 6" in done.out and "CUDA 10.0" in done.out and "cuDNN 7" in done.out
    assert "python: 3.7" in (machine.home / "old-paper/cudaenv.lock").read_text()
