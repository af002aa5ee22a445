"""sync changes the project's own environment, and nothing else."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import material, small_packages
from tests.support.machine import snapshot
from tests.support.small_packages import installed, project
from tests.support.standins import write

CONDAS = [material.slow("conda"), "micromamba"]
# Asks real conda which of its places it reads, with the variables of the test's machine.
SEARCH_PATH = "from conda.base.constants import SEARCH_PATH; print(*SEARCH_PATH)"


def thesis_in(folder):
    write(folder / "thesis/conda-meta/history", "")
    write(folder / "thesis/chapter-1.tex", "years of work")
    return folder / "thesis"


def assert_found_and_unharmed(machine, thesis, **more):
    before = snapshot(thesis)
    said = machine.fails("sync", project(machine, name="thesis"), **more)
    assert f"{thesis} exists, and this project did not make it" in said
    assert snapshot(thesis) == before


@pytest.mark.real  # it starts conda about 50 times
def test_an_environment_in_each_place_of_condas_search_path_is_safe(machine):
    """A conda of its own root, and /etc and /var/lib that only this test sees."""
    material.needs_root()
    root, tools = machine.root / "root", material.prefix("tools")
    write(root / "conda-meta/history", "")
    conda = write(
        root / "bin/conda",
        f'#!/bin/sh\nCONDA_ROOT={root} CONDA_ROOT_PREFIX={root} exec {tools}/bin/conda "$@"\n',
        0o755,
    )
    small_packages.channel_for(machine, conda)
    del machine.variables["CONDA_ENVS_PATH"]
    named = {
        "XDG_CONFIG_HOME": machine.root / "xdg",
        "CONDA_PREFIX": machine.environment("active"),
        "CONDARC": machine.root / "named.yml",
    }
    machine.variables |= named
    private = machine.root / "private"
    mounts = []
    for folder in ("/etc", "/var/lib"):
        upper, work = private / f"upper{folder}", private / f"work{folder}"
        upper.mkdir(parents=True)
        work.mkdir(parents=True)
        layers = f"lowerdir={folder},upperdir={upper},workdir={work}"
        mounts.append(f"mount -t overlay overlay -o {layers} {folder}")
    script = " && ".join([*mounts, 'exec "$@"'])
    machine.program = ["unshare", "--mount", "sh", "-c", script, "-", *machine.program]
    places = machine.call([tools / "bin/python", "-c", SEARCH_PATH]).out.split()
    assert len(places) >= 23
    for number, place in enumerate(places):
        path = f"{private}/upper{place}" if place.startswith("/") else place
        for name, value in {"CONDA_ROOT": root, **named}.items():
            path = path.replace(f"${name}", str(value))
        path = path.replace("~", str(machine.home)) + ("site.yml" if path.endswith("/") else "")
        thesis = thesis_in(machine.root / f"envs-{number}")
        key = "envs_path" if number % 2 else "envs_dirs"
        file = write(path, f"{key}: [{thesis.parent}]\n")
        assert_found_and_unharmed(machine, thesis)
        assert machine.sh("thesis", "echo $CONDA_PREFIX") == str(thesis)
        file.unlink()


@pytest.mark.parametrize("place", [".mambarc", ".mamba/mambarc", ".config/mamba/mambarc.d/a.yml"])
def test_an_environment_in_mambas_own_places_is_safe(machine, place):
    small_packages.channel_for(machine, material.program("micromamba"))
    del machine.variables["CONDA_ENVS_PATH"]
    thesis = thesis_in(machine.root / "elsewhere")
    write(machine.home / place, f"envs_dirs: [{thesis.parent}]\n")
    assert str(thesis) in machine.call([material.program("micromamba"), "env", "list"]).out
    assert_found_and_unharmed(machine, thesis)


@pytest.mark.parametrize("conda", CONDAS)
def test_conda_is_asked_about_a_place_that_no_file_shows(machine, conda):
    thesis = thesis_in(machine.root / "elsewhere")
    script = f'#!/bin/sh\nCONDA_ENVS_PATH={thesis.parent} exec {material.program(conda)} "$@"\n'
    small_packages.channel_for(machine, write(machine.root / "site-conda", script, 0o755))
    assert_found_and_unharmed(machine, thesis)
    shutil.rmtree(thesis / "conda-meta")
    assert "is not a conda environment" in machine.fails("sync", machine.home / "project", "--yes")
    assert os.listdir(thesis) == ["chapter-1.tex"]


@pytest.mark.parametrize("conda", CONDAS)
def test_an_environment_that_appears_meanwhile_is_not_deleted(machine, conda):
    prefix = machine.root / "away"
    appear = f"mkdir -p {prefix}/conda-meta; touch {prefix}/conda-meta/history {prefix}/mine"
    script = f"#!/bin/sh\ncase $1 in create|install) {appear};; esac\n"
    script += f'exec {material.program(conda)} "$@"\n'
    channel = small_packages.channel_for(machine, write(machine.root / "wrapper", script, 0o755))
    write(machine.home / ".condarc", f"channels: [file://{channel}]\nalways_yes: true\n")
    folder = project(machine, more=f"channels: [file://{channel}, nodefaults]")
    machine("sync", folder, "--prefix", prefix)
    assert (prefix / "mine").exists()


def test_micromamba_lists_an_environment_that_is_elsewhere(machine):
    small_packages.channel_for(machine, micromamba := material.program("micromamba"))
    del machine.variables["CONDA_REGISTER_ENVS"]
    machine("sync", project(machine), "--prefix", machine.root / "away")
    assert str(machine.root / "away") in machine.call([micromamba, "env", "list"]).out


def test_a_first_sync_that_fails_leaves_nothing(machine):
    small_packages.channel_for(machine)
    machine.fails("sync", project(machine, "absent"))
    assert os.listdir(machine.envs) == []


def test_two_syncs_at_once_make_one_whole_environment(machine):
    small_packages.channel_for(machine)
    folder = project(machine)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: machine("sync", folder, "--json").json, range(4)))
    assert sum(result["updated"] for result in results) == 1
    assert installed(machine.envs / "paper") == ["tool-1-0"]


@pytest.mark.parametrize("how", ["clone", "cp", "clone of the first release's"])
@pytest.mark.sampled
def test_a_copy_is_never_taken_for_the_projects_environment(machine, how):
    channel = small_packages.channel_for(machine)
    source = f"channels: [file://{channel}, nodefaults]"
    paper, backup = machine.envs / "paper", machine.envs / "backup"
    machine("sync", project(machine, more=source))
    if "first" in how:
        record = json.loads((paper / "etc/cudaenv/project.json").read_text())
        old = {key: record[key] for key in ("format", "project", "inputs", "may_change")}
        write(paper / "etc/cudaenv/project.json", json.dumps(old))
    if how == "cp":
        machine.call(["cp", "-r", paper, backup])
    else:
        machine.call([material.program("conda"), "create", "-qyn", "backup", "--clone", "paper"])
    before = snapshot(backup)
    folder = project(machine, "tool=2", more=source)
    machine("sync", folder)
    assert installed(paper) == ["tool-2-0"]
    assert machine("status", "--json", cwd=folder).json["environment"] == str(paper)
    shutil.rmtree(paper)
    assert "backup is a copy" in machine("sync", folder).err
    assert "is a copy, or was moved" in machine.fails("sync", folder, "--prefix", backup)
    assert snapshot(backup) == before and installed(paper) == ["tool-2-0"]
    machine("sync", folder, "--prefix", backup, "--yes")
    assert installed(backup) == ["tool-2-0"]


def test_a_frozen_environment_is_not_synced_unless_forced(machine):
    small_packages.channel_for(machine, material.program("conda"))
    machine("sync", project(machine))
    write(machine.envs / "paper/conda-meta/frozen", '{"message": "The results are final."}')
    machine("sync", machine.home / "project")
    before, folder = snapshot(machine.envs), project(machine, "tool=2")
    assert "The results are final." in machine.fails("sync", folder, "--yes")
    assert snapshot(machine.envs) == before
    machine("sync", folder, "--force")
    assert installed(machine.envs / "paper") == ["tool-2-0"]


def test_a_moved_environment_is_not_locked(lab):
    lab("bind", "other", "--cuda", "8")
    (lab.envs / "other").rename(lab.envs / "new")
    assert "was moved" in lab.fails("lock", "--env", "new")
    assert not (lab.home / "cudaenv.lock").exists()


def package(folder, version):
    """A Python package that builds with no download."""
    wheel = f"mine-{version}-py3-none-any.whl"
    info = f"mine-{version}.dist-info"
    backend = f"""import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(folder + "/{wheel}", "w") as wheel:
        wheel.writestr("mine.py", "version = {version}")
        wheel.writestr("{info}/METADATA", "Metadata-Version: 2.1\\nName: mine\\nVersion: {version}")
        wheel.writestr("{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("{info}/RECORD", "mine.py,,\\n{info}/METADATA,,\\n")
    return "{wheel}"
"""
    write(folder / "backend.py", backend)
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    write(folder / "pyproject.toml", system)


def test_pip_runs_in_the_files_folder_and_touches_only_the_environment(machine):
    """With a real conda Python. In a venv, pip would keep to the environment by itself."""
    machine.use_conda()
    prefix, python = machine.envs / "paper", material.program("python")
    theirs = machine.home / "shared"
    package(machine.home / "old", 1)
    machine.call([python, "-m", "pip", "install", "-q", "--target", theirs, "./old"])
    before = snapshot(theirs)
    package(machine.home / "project/sub", 2)
    write(
        machine.home / "project/sub/env.yml", "name: paper\ndependencies: [python=3.12, pip: [.]]\n"
    )
    sync = ["sync", machine.home / "project", "--file", "sub/env.yml", "--yes"]
    settings = write(machine.home / ".pip/pip.conf", f"[install]\ntarget = {theirs}\n")
    assert "install outside the environment" in machine.fails(*sync)
    settings.unlink()
    machine(*sync, env={"PYTHONPATH": theirs, "PIP_PREFIX": machine.home / "elsewhere"})
    assert (prefix / "lib/python3.12/site-packages/mine.py").read_text() == "version = 2"
    assert snapshot(theirs) == before and not (machine.home / "elsewhere").exists()
