"""`sync --fresh` and `sync --offline`, with the real uv and conda."""

import itertools
import shutil
import sys

import pytest

from tests.support import material, small_packages
from tests.support.machine import REPOSITORY, snapshot
from tests.support.standins import write
from tests.support.syncing import by_hand, imported, project, site, uv_project, wheels

MAIN = "if __name__ == '__main__':\n    pass\n"


def test_fresh_mends_any_damage_and_first_names_what_was_added(user, index):
    folder, prefix = project(user, "leaf"), user.envs / "paper"
    user("sync", folder)
    lock = (folder / "cudaenv.lock").read_text()
    (site(user) / "leaf/__init__.py").unlink(), (prefix / "conda-meta/history").unlink()
    user("sync", folder, "--fresh")
    assert imported(user, prefix, "leaf") == "3.0" and (folder / "cudaenv.lock").read_text() == lock
    by_hand(user, prefix, "install", "six", "--index-url", index.url)
    write(prefix / "etc/conda/activate.d/mine.sh", "export A=1"), write(prefix / "data/a/b.pt", "")
    before = snapshot(prefix)
    said = user.fails("sync", folder, "--fresh")
    assert "six 1.0 (pip)" in said and "etc/conda (no" in said and "  data (no" in said
    assert snapshot(prefix) == before
    user("sync", folder, "--fresh", "--yes")
    assert wheels(user) == ["leaf-3.0"] and not (prefix / "data").exists()
    assert sorted(p.name for p in (prefix / "etc/cudaenv").glob("[a-z]*")) == [
        "packages.json",
        "project.json",
        "sync",
    ]


def test_after_a_purge_sync_fails_and_fresh_does_without_the_damaged_caches(user, index):
    index.add(
        "pair", "1.0", "2019-01-01", files={"pair/__init__.py": "import pair.b", "pair/b.py": ""}
    )
    index.caching, folder = "max-age=600", project(user, "pair")
    write(folder / "train.py", f"import pair\n{MAIN}")
    user("sync", folder)
    purged = [*user.root.glob("**/pair/b.py"), *user.root.glob("state/pythons/**/pip.pth")]
    assert len(purged) == 3
    for path in purged:
        path.unlink()
    for words in ([], ["--locked"]):
        said = user.fails("sync", folder, *words)
        assert "files of pair were deleted" in said
    user.paste(said.partition("again: ")[2])
    user("run", "python", "train.py", cwd=folder)


@pytest.mark.parametrize("change", ["code", "line"])
def test_deleted_files_are_named_after_a_change_to_the_project_too(user, index, change):
    files = {"pair/__init__.py": "import pair.b", "pair/b.py": "", "pair/unused.py": ""}
    index.add("pair", "1.0", "2019-01-01", files=files)
    folder = project(user, "pair")
    write(folder / "train.py", f"import pair\n{MAIN}")
    user("sync", folder)

    def delete_and_change(name, imports, lines):
        next((user.envs / "paper").glob(f"lib/*/site-packages/pair/{name}")).unlink()
        if change == "code":
            write(folder / "train.py", f"import pair, {imports}\n{MAIN}")
        else:
            project(user, "pair", *lines)

    delete_and_change("unused.py", "json", ["leaf"])
    assert "still work, but files of pair were deleted" in user("sync", folder).err
    delete_and_change("b.py", "csv", [])
    said = user.fails("sync", folder)
    assert "files of pair were deleted" in said and "--as-of" not in said


def test_a_harmless_deletion_hides_no_other_error_and_stops_no_repair(user, index):
    index.add("pair", "1.0", "2019-01-01", files={"pair/__init__.py": "", "pair/unused.py": ""})
    index.add("needy", "1.0", "2019-01-01", files={"needy/__init__.py": "import six"})
    index.add("six", "1.12.0", "2018-12-10")
    folder = project(user, "pair", "needy")
    write(folder / "train.py", f"import pair\n{MAIN}")
    user("sync", folder)
    next((user.envs / "paper").glob("lib/*/site-packages/pair/unused.py")).unlink()
    write(folder / "train.py", f"import pair\nimport my_typo\n{MAIN}")
    said = user("sync", folder, code=1).err
    assert "train.py:2" in said and "files of pair were deleted" in said
    write(folder / "train.py", f"import pair\nimport needy\n{MAIN}")
    user("sync", folder)
    user("run", "python", "train.py", cwd=folder)


def test_a_locked_binding_for_building_stays_through_a_new_line(lab):
    small_packages.channel_for(lab)
    folder = small_packages.project(lab)
    lab("sync", folder), lab("bind", "paper", "--cuda", "10.0", "--build-only"), lab("lock", folder)
    small_packages.project(lab, "tool=2")
    assert lab("sync", folder, "--json").json["build_only"]


def test_the_old_environment_stays_until_the_new_one_works(user, index):
    folder, prefix = project(user, "leaf"), user.envs / "paper"
    user("sync", folder)
    before = snapshot(prefix)
    index.is_broken = True
    assert "the earlier one is back" in user.fails("sync", folder, "--fresh")
    assert snapshot(prefix) == before
    index.is_broken = False
    write(folder / "train.py", f"from leaf import absent\n{MAIN}")
    done = user("sync", folder, "--fresh", "--locked", code=1)
    assert "The new environment did not work" in done.out and snapshot(prefix) == before


def test_only_an_environment_that_sync_made_is_made_again(machine):
    small_packages.channel_for(machine)
    folder, prefix = small_packages.project(machine), machine.envs / "paper"
    machine.call([material.installer(), "create", "-y", "-p", prefix, "tool=1"])
    for is_taken_over in (False, True):
        if is_taken_over:
            machine("sync", folder, "--yes")
        before = snapshot(prefix)
        assert "sync did not make" in machine.fails("sync", folder, "--fresh", "--yes")
        assert snapshot(prefix) == before


def test_a_bound_environment_keeps_its_binding_and_its_exports(lab):
    small_packages.channel_for(lab)
    folder = small_packages.project(lab)
    write(folder / "cudaenv.yml", "cuda: '8.0'\n")
    lab("sync", folder)
    write(lab.home / "profile", lab("export", "profile", "paper").out)
    lab("sync", folder, "--fresh")
    assert "release 8.0" in lab.sh("paper", "nvcc --version") and lab.findings("paper") == {}
    lab.paste(". ./profile; ls $CUDA_HOME/lib64/libcudart.so")


def test_a_venv_whose_python_is_gone(user, index):
    folder = uv_project(user, index, "leaf")
    user("sync", folder)
    (folder / ".venv/bin/python").unlink()
    user("sync", folder, "--fresh")
    assert imported(user, folder / ".venv", "leaf") == "3.0"
    assert "uv lock --upgrade-package leaf" in user.fails("sync", folder, "--upgrade", "leaf")


@pytest.mark.parametrize("step", [45, material.slow(2)])
def test_after_a_kill_the_next_sync_has_the_old_one_or_the_new_one_whole(machine, step):
    small_packages.channel_for(machine)
    folder, prefix = small_packages.project(machine), machine.envs / "paper"
    machine("sync", folder)
    for number in itertools.count(12, step):
        write(prefix / "mine", "")
        killer = [sys.executable, REPOSITORY / "tests/support/killer.py", number]
        code = machine.call([*killer, "sync", folder, "--fresh", "--yes"], code=None).code
        is_new_kept = (
            not list(prefix.glob("etc/cudaenv/[ms]*[ge]")) and not (prefix / "mine").exists()
        )
        assert machine("sync", folder, "--json").json["changes"] == []
        assert (prefix / "share/tool").read_text() == "1" and machine(
            "run", "paper", "true"
        ).err == ""
        assert (prefix / "mine").exists() != is_new_kept
        if code == 0:
            break
    assert number > 12


def test_offline_takes_the_caches_and_names_all_that_they_lack(user, index):
    index.caching = "max-age=0"
    folder = project(user, "branch")
    user("sync", folder)
    index.asked.clear()
    shutil.rmtree(user.envs / "paper")
    before, cold = snapshot(folder), {"UV_CACHE_DIR": user.root / "cold"}
    for words in (["--locked"], []):
        said = user.fails("sync", folder, "--offline", *words, env=cold)
        assert "uv's cache lacks" in said and "branch==1.0" in said and "leaf==3.0" in said
        assert snapshot(folder) == before and not (user.envs / "paper").exists()
    user("sync", folder, "--offline", "--locked")
    assert wheels(user) == ["branch-1.0", "leaf-3.0"]
    project(user, "branch", "six")
    before = snapshot(folder), snapshot(user.envs)
    assert "lacks these:\n         six\n" in user.fails("sync", folder, "--offline")
    assert (snapshot(folder), snapshot(user.envs)) == before and index.asked == []


@pytest.mark.parametrize("program", ["micromamba", material.slow("conda"), material.slow("mamba")])
def test_offline_with_a_channel_on_a_server(machine, index, program):
    index.folder, index.caching = (
        small_packages.channel_for(machine, material.program(program)),
        "max-age=0",
    )
    write(machine.home / ".condarc", f"channels: [{index.url.replace('simple', 'tree')}]\n")
    folder, prefix = small_packages.project(machine), machine.envs / "paper"
    machine("sync", folder)
    shutil.rmtree(prefix), index.asked.clear()
    machine("sync", folder, "--offline", "--locked")
    assert small_packages.installed(prefix) == ["tool-1-0"]
    shutil.rmtree(prefix)
    for pattern in ("**/tool-1-0*", "cache"):  # the package, and then the channel's list too
        machine.call(["rm", "-rf", *(machine.root / "pkgs").glob(pattern)])
        assert "tool=1=0" in machine.fails("sync", folder, "--offline", "--locked")
        assert not prefix.exists()
    (folder / "cudaenv.lock").unlink()
    assert "conda's cache lacks" in machine.fails("sync", folder, "--offline")
    assert index.asked == []


def test_offline_names_a_toolkit_that_the_store_lacks(machine):
    folder = write(machine.home / "paper/cudaenv.yml", "cuda: '8.0'\n").parent
    words = ["--offline", "--yes", "--accept-eula", "--prefix", machine.environment("e")]
    said = machine.fails(
        "sync", folder, *words, env={"CUDAENV_NVIDIA_MIRROR": "http://127.0.0.1:9"}
    )
    assert "the store lacks" in said and "CUDA 8.0" in said
