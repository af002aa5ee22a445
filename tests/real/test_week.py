"""A researcher's week, with no root: real conda, real packages, and an installed wheel."""

import subprocess

import pytest

from tests.e2e.test_installed import ALICE, BOB, as_user, installed  # noqa: F401
from tests.support import material
from tests.support.standins import write

pytestmark = pytest.mark.real
OWN = (
    "CUDAENV_HOME",
    "CONDA_ENVS_PATH",
    "CONDA_PKGS_DIRS",
    "MAMBA_ROOT_PREFIX",
    "CONDA_REGISTER_ENVS",
)
TRAIN = "import pandas\nif __name__ == '__main__':\n    print('pandas', pandas.__version__)\n"
VERSIONS = "cudaenv run python -m pip list --format=freeze"


@pytest.fixture
def machine(machine, installed):  # noqa: F811
    """Nothing is set, so each user's caches are their own, and cold."""
    for name in OWN:
        del machine.variables[name]
    machine.variables |= {"PIP_CONFIG_FILE": "/dev/null", "UV_HTTP_TIMEOUT": "600"}
    machine.variables.pop("PIP_FIND_LINKS", None)
    machine.variables["PATH"] = f"{installed}/bin:/usr/bin:/bin"
    machine.variables |= {
        "CUDAENV_CONDA": material.program("conda"),
        "CUDAENV_TORCH_MIRROR": "none",
    }
    return machine


def shell_of(machine, uid):
    user = as_user(machine, uid)

    def typed(script, code=0, folder="paper"):
        return machine.paste(f"cd {folder}\n{script}", code=code, **user)

    settings = "git config --global user.name me; git config --global user.email me@example.org"
    typed(f"{settings}; git config --global safe.directory '*'", folder=".")
    return typed, user["cwd"]


def megabytes(*folders):
    """du counts a file once, however many names it has."""
    return int(subprocess.check_output(["du", "-cms", *folders], text=True).split()[-2])


def test_a_week(machine):
    origin = write(machine.root / "origin/requirements.txt", "pandas\nrequests\n").parent
    write(origin / "src/train.py", TRAIN)
    day = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2022-03-01T10:00:00Z")
    commit = "git init -qb main; git add .; git -c user.name=a -c user.email=a@a commit -qm a"
    machine.paste(commit, cwd=origin, env=day)
    alice, home = shell_of(machine, ALICE)

    alice(f"git clone -q {origin} paper", folder=".")
    alice("cudaenv lock --check", code=1)
    assert alice("cudaenv sync").out.endswith("train.py\n")
    done = alice("cudaenv run python train.py", folder="paper/src")
    assert (done.out, done.err) == ("pandas 1.4.1\n", "")
    alice("git add .; git commit -qm lock")
    first = alice(VERSIONS).out

    assert "requirements.txt" in alice("cudaenv add tqdm", code=2).err
    alice("git switch -qc work; echo tqdm >> requirements.txt")
    assert len(alice("cudaenv run true").err.splitlines()) == 1
    alice("cudaenv lock --check", code=1)
    alice("cudaenv sync; cudaenv run python -c 'import tqdm'", folder="paper/src")

    before = set(alice(VERSIONS).out.split())
    alice("cudaenv sync --upgrade requests; git commit -qam more")
    upgraded = alice(VERSIONS).out
    assert {line.partition("==")[0] for line in before - set(upgraded.split())} == {"requests"}

    assert "cudaenv.lock" in alice("git switch -q main; cudaenv run true").err
    assert alice(f"cudaenv sync >&2; {VERSIONS}").out == first
    assert alice(f"git switch -q work; cudaenv sync >&2; {VERSIONS}").out == upgraded
    assert alice("cudaenv lock --check >&2; git status --short").out == ""

    alice("cudaenv run python -m pip install -q toml")
    assert "toml" in alice("cudaenv sync --fresh", code=1).err
    alice("cudaenv sync --fresh --yes")
    assert alice(VERSIONS).out == upgraded and alice("git status --short").out == ""

    bob, _ = shell_of(machine, BOB)
    bob(f"git clone -q {home}/paper", folder=".")
    assert bob(f"cudaenv sync --locked >&2; {VERSIONS}").out == upgraded
    assert bob("cudaenv run python src/train.py; git status --short").out == "pandas 1.4.1\n"


@pytest.mark.parametrize("program", ["conda", "micromamba"])
def test_pytorch_in_scratch_and_again_with_no_network(machine, program):
    big = machine.root / "big"
    machine.variables |= {"CUDAENV_SCRATCH": big, "CUDAENV_CONDA": material.program(program)}
    folder = write(machine.home / "paper/requirements.txt", "torch==2.5.1\n").parent
    write(
        folder / "train.py",
        "import torch\nif __name__ == '__main__':\n    print(torch.ones(2).sum())\n",
    )
    machine.paste("cudaenv sync", cwd=folder)
    size, used = megabytes(big / "cudaenv/envs/paper"), megabytes(big)

    again = "cp -r paper second; cd second; cudaenv sync --locked --offline\n"
    again += "cudaenv run python train.py"
    done = machine.call(["unshare", "-n", "bash", "-ec", again])
    assert done.out.endswith("tensor(2.)\n") and len(list(big.glob("cudaenv/envs/*"))) == 2
    added, home = megabytes(big) - used, megabytes(machine.home)
    print(f"{program}: the first has {size} MB, the second adds {added} MB, the home has {home} MB")
    assert added < size * 0.05 and home < 20
