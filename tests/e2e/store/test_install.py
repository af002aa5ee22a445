"""`install`: an entry stands by itself, and a damaged one is named, removed or repaired."""

import json
import shutil
import sys

import pytest

from tests.support import channels, material, packers, standins
from tests.support.machine import REPOSITORY, snapshot
from tests.support.standins import write

GCC = channels.GCC_FILES[0]
RECORD = "cudaenv-entry.json"


@pytest.fixture
def machine(machine):
    machine.use_conda(material.program("micromamba"))
    channels.for_machine(machine)
    del machine.variables["CONDA_REGISTER_ENVS"]
    (machine.home / ".conda").mkdir()
    return machine


def install(machine):
    machine("install", "gcc", "9")
    (entry,) = machine.store.glob("gcc-*")
    return entry


def problems(machine):
    return {p["path"]: p["message"] for p in machine("list", "--json").json["problems"]}


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("micromamba", "always_softlink: true"),
        ("mamba", "always_softlink: true\nallow_softlinks: true"),
        ("conda", "always_softlink: true #!final\nallow_softlinks: true #!final"),
    ],
)
def test_an_entry_needs_no_package_cache_and_is_no_environment(machine, name, setting):
    machine.use_conda(program := material.program(name))
    machine.variables["CONDA_PKGS_DIRS"] = str(machine.root / "pkgs")
    del machine.variables["CONDA_REGISTER_ENVS"]
    write(machine.home / ".condarc", f"channels: [conda-forge]\n{setting}\n")
    said = machine("install", "gcc", "9")
    shutil.rmtree(machine.root / "pkgs")
    (entry,) = machine.store.glob("gcc-*")
    assert (entry / GCC).read_text() == "#!/bin/sh\n"
    assert problems(machine) == {}
    assert "activate" not in said.err
    assert len((said.out + said.err).splitlines()) <= 5
    assert entry.name not in machine.call([program, "env", "list"]).out
    assert entry.name not in str(snapshot(machine.home / ".conda"))


def link_to_cache(machine, entry):
    """As `always_softlink` left it, under a record with no list of files."""
    cache = machine.root / "old-cache/gxx_impl_linux-64-9.9-0"
    for name in channels.GCC_FILES:
        standins.link(entry / name, write(cache / name, "#!/bin/sh\n", 0o755))
    record = json.loads((entry / RECORD).read_text())
    record.pop("files", None)
    write(entry / RECORD, json.dumps(record))
    write(entry / "conda-meta/history", "")
    return cache


DAMAGES = {
    "live links": link_to_cache,
    "dead links": lambda machine, entry: shutil.rmtree(link_to_cache(machine, entry)),
    "damaged record": lambda _, entry: write(entry / RECORD, '{"form'),
    "no record": lambda _, entry: (entry / RECORD).unlink(),
    "missing file": lambda _, entry: (entry / channels.GCC_FILES[2]).unlink(),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.sampled
def test_a_damaged_entry_is_named_repaired_in_place_and_removed(machine, damage):
    entry = install(machine)
    DAMAGES[damage](machine, entry)
    message = problems(machine)[str(entry)]
    assert message.startswith("is damaged")
    machine.paste(message.partition("To repair it: ")[2].splitlines()[0])
    shutil.rmtree(machine.root / "old-cache", ignore_errors=True)
    assert problems(machine) == {}
    assert [c["path"] for c in machine.components()] == [str(entry)]
    assert not (entry / "conda-meta/history").exists()
    DAMAGES[damage](machine, entry)
    machine("remove", "gcc", "9")
    assert snapshot(machine.store) == {}


def test_a_failed_repair_shows_condas_words_and_keeps_the_entry(machine):
    entry = install(machine)
    (entry / channels.GCC_FILES[2]).unlink()
    before = snapshot(machine.store)
    shutil.rmtree(machine.root / "pkgs")
    (package,) = (machine.root / "channel").rglob("*.tar.bz2")
    package.unlink()
    assert package.name in machine.fails("install", "gcc", "9")
    assert snapshot(machine.store) == before


def test_a_killed_repair_keeps_the_path(machine):
    entry = install(machine)
    killer = [sys.executable, REPOSITORY / "tests/support/killer.py"]
    for number in range(4, 30, 5):
        (entry / channels.GCC_FILES[2]).unlink()
        machine.call([*killer, number, "install", "gcc", "9"], code=None)
        assert install(machine) == entry
        assert (entry / channels.GCC_FILES[2]).exists()
        assert {path.name for path in machine.store.iterdir()} == {".cudaenv-busy", entry.name}


@pytest.mark.parametrize("lost", ["lib/libcudnn.so.6.0.21", "include/cudnn.h", RECORD])
def test_adding_again_repairs(machine, lost):
    machine("add", archive := packers.old_cudnn(machine.home / "cudnn.tgz"))
    before = snapshot(machine.store)
    (entry,) = machine.store.glob("cudnn-*")
    (entry / lost).unlink()
    assert "To repair it: cudaenv add" in problems(machine)[str(entry)]
    assert "repaired" in machine("add", archive).out
    assert snapshot(machine.store) == before


def test_only_package_names_reach_conda(machine):
    entry = install(machine)
    record = json.loads((entry / RECORD).read_text())
    (entry / GCC).unlink()
    for package in ("--file=mine.txt", "a=1=b.tar.bz2"):
        write(entry / RECORD, json.dumps(record | {"packages": [package]}))
        assert "does not name one build" in machine.fails("install", "gcc", "9")
