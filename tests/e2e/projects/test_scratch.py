"""`CUDAENV_SCRATCH`, and what `list --sizes` and `gc` say of the disk."""

import getpass
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import material, packers, small_packages
from tests.support.standins import write
from tests.support.syncing import imported, project, uv_project


@pytest.fixture
def big(user):
    """The scratch folder of a user who has set nothing else."""
    for name in ("CUDAENV_HOME", "CONDA_ENVS_PATH", "CONDA_PKGS_DIRS", "CONDA_REGISTER_ENVS"):
        del user.variables[name]
    user.variables |= {"MAMBA_ROOT_PREFIX": user.home / "mamba"}
    write(user.root / "site.yml", f"scratch: {user.root}/big/$USER\n")
    return user.root / "big" / getpass.getuser() / "cudaenv"


def test_all_that_is_large_goes_there_and_gc_says_how_to_free_it(user, big):
    folder, prefix = project(user, "leaf"), big / "envs/paper"
    assert user("sync", folder, "--json").json["environment"] == str(prefix)
    user("add", *packers.packages(user.root, packers.deb, "nccl", "2.4.8", "10.0"))
    assert {path.name for path in big.iterdir()} == {"envs", "pkgs", "pythons", "store", "uv"}
    assert not [p for p in user.home.rglob("*") if p.name.startswith(("leaf", "python", "libnccl"))]
    assert user.sh("paper", "echo $CONDA_PREFIX ${UV_CACHE_DIR-unset}") == f"{prefix} unset"

    sizes = user("list", "--sizes", "--json").json
    ((environment,), caches) = sizes["environments"], {c["name"]: c for c in sizes["caches"]}
    assert (
        environment["project"] == str(folder) and 0 < environment["own_size"] < environment["size"]
    )
    assert caches["uv"]["path"] == str(big / "uv") and caches["conda"]["size"] > 0
    assert "are gone" not in user("gc").out
    shutil.rmtree(folder)
    assert f"{folder}  (gone)" in user("list", "--sizes").out
    said = user("gc", "--unused", "--yes", "--older-than", "0").out
    assert imported(user, prefix, "leaf") == "3.0"
    commands = [line for line in said.splitlines() if line.startswith("  ")]
    user.paste(
        "\n".join(commands),
        env={"PATH": f"{user.variables['PATH']}:{Path(material.installer()).parent}"},
    )
    assert not prefix.exists() and not [*big.glob("uv/**/leaf*"), *big.glob("pkgs/**/*.tar.bz2")]


def test_the_command_for_pips_cache_leaves_other_files_in_its_folder(machine):
    cached = write(machine.root / "scratch/http/a/b", "")
    mine = write(machine.root / "scratch/results.pt", "")
    said = machine("gc", env={"PIP_CACHE_DIR": machine.root / "scratch"}).out
    machine.paste(f"{sys.executable} -m {said.splitlines()[-1].strip()}")
    assert mine.exists() and not cached.exists()


def test_a_user_with_no_name_as_in_a_container(machine):
    machine.program = [material.tool("unshare"), "-U", "--map-user=54321", *machine.program]
    machine.variables["BIG"] = machine.root / "big"
    machine("list", env={"CUDAENV_SCRATCH": "$BIG/mine"})
    said = machine.fails("list", code=2, env={"CUDAENV_SCRATCH": "$BIG/$USER"})
    assert "has a variable that is not set" in said


def test_a_more_exact_setting_wins(user, big):
    with open(user.home / ".condarc", "a") as file:
        file.write(f"envs_dirs: [{user.root}/e]\npkgs_dirs: [{user.root}/p]\n")
    write(user.home / ".config/uv/uv.toml", f'cache-dir = "{user.root}/u"')
    assert (
        user("sync", project(user, "leaf"), "--json").json["environment"] == f"{user.root}/e/paper"
    )
    assert [path.name for path in big.iterdir()] == ["pythons"]
    assert list(user.root.glob("u/**/leaf*")) and list(user.root.glob("p/**/python*"))


def test_a_uv_projects_venv_goes_there_too(user, index, big):
    folder = uv_project(user, index, "leaf")
    user("sync", folder)
    assert not (folder / ".venv").exists()
    assert user(
        "run", "python", "-c", "import leaf; print(leaf.__file__)", cwd=folder
    ).out.startswith(str(big))


@pytest.mark.parametrize(
    ("text", "said"), [("big", "not the full path"), ("$NOT_SET/a", "a variable that is not set")]
)
def test_a_bad_setting_is_named(machine, text, said):
    small_packages.channel_for(machine)
    folder = small_packages.project(machine)
    assert said in machine.fails("sync", folder, code=2, env={"CUDAENV_SCRATCH": text})
