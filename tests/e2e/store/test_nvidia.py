"""NVIDIA as a source, against a mirror on loopback. Each download is a stand-in."""

import json
import resource
import shutil
import signal
import subprocess

import pytest

from tests.support import channels, mirror, packers, standins
from tests.support.machine import snapshot
from tests.support.mirror import MirrorServer, pinned_addresses, place_for
from tests.support.standins import write
from tests.support.terminal import Terminal, wait_until

README = ("bind", "tf14", "--cuda", "8.0", "--cudnn", "6.0")
INSTALL = ("install", "cuda", "11.8", "--from", "nvidia", "--accept-eula")
MANIFEST = "compute/cuda/redist/redistrib_11.8.0.json"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("nvidia")
    runfile, patch = (place_for(root / "mirror", url) for url in pinned_addresses("cuda", "8.0.61"))
    shutil.move(packers.old_runfile(root / "runfile"), runfile)
    shutil.move(packers.patch_runfile(root / "patch"), patch)
    cudnn = place_for(root / "mirror", *pinned_addresses("cudnn", "6.0", "8.0"))
    shutil.move(packers.old_cudnn(root / "cudnn.tgz"), cudnn)
    mirror.publish_cuda(root / "mirror", "11.8.0", packers.toolkit_parts(root))
    trees = {n: standins.cudnn(root / f"cudnn{n}", "8.9.7", "lib", mark=str(n)) for n in (11, 12)}
    mirror.publish_cudnn(root / "mirror", "8.9.7.29", trees)
    return root / "mirror"


@pytest.fixture
def server(machine, files):
    with MirrorServer(shutil.copytree(files, machine.root / "mirror")) as running:
        mirror.use(machine, files, running.url)
        standins.tensorflow_1_4(machine.environment("tf14"))
        yield running


def asked(server):
    names = [seen.path.rpartition("/")[2].partition("-linux")[0] for seen in server.log]
    server.log.clear()
    return sorted(names)


def downloads(machine):
    return snapshot(machine.root / "state/downloads")


def test_the_readmes_example_from_an_empty_store(machine, server):
    for options in ([], ["--install"], ["--yes"]):
        error = machine.fails(*README, *options)
        assert "--install --accept-eula\n" in error
    assert "--accept-eula" in machine.fails("install", "cuda", "8.0", "--yes")
    assert server.log == [] and snapshot(machine.store) == {}
    machine.paste(error.partition("run: ")[2].splitlines()[0])
    assert machine.binding("tf14") == {"cuda": "8.0.61", "cudnn": "6.0.21"}
    assert machine.findings("tf14") == {}
    assert (machine.view("tf14") / "lib64/libcublas.so.8.0").resolve().name.endswith(".8.0.88")
    assert len(asked(server)) == 3 and downloads(machine) == {}
    machine("install", "cuda", "8.0")  # it is there, so this takes no licence
    assert server.log == []
    assert "--accept-eula" in machine.fails("install", "cudnn", "8.9", "--cuda", "11.8")


def test_a_terminal_is_asked_once(machine, server):
    for answer, code in (("n", 1), ("y", 0)):
        terminal = Terminal(machine, [*machine.program, *README])
        terminal.wait_for(lambda shown=terminal: b"[y/N]" in shown.shown)
        assert server.log == []
        terminal.type(f"{answer}\n")
        assert terminal.finish() == code
        assert terminal.shown.count(b"[y/N]") == 1
    assert terminal.shown.startswith(
        b"CUDA 8.0.61 and cuDNN 6.0.21 are not installed. "
        b"Download them from NVIDIA (about 1.7 GB), under its licence (https://"
    )
    machine(*INSTALL[:-1])


def test_the_settings_name_a_folder_and_accept_the_licence(machine, server):
    write(machine.root / "site.yml", "nvidia-mirror: mirror\naccept-eula: true\n")
    no_mirror = {"CUDAENV_NVIDIA_MIRROR": None}
    refused = no_mirror | {"CUDAENV_ACCEPT_EULA": "0"}
    assert "--accept-eula" in machine.fails(*INSTALL[:-1], env=refused)
    before = snapshot(server.root)
    out = machine("shell", "--cuda", "8", "--install", "--", "nvcc", env=no_mirror).out
    assert "V8.0.61" in out and server.log == [] and snapshot(server.root) == before


def test_minimal_means_the_compiler_with_or_without_the_licence(machine, server):
    minimal = ("install", "cuda", "11.8", "--minimal")
    assert "--accept-eula" in machine.fails(*minimal) and server.log == []
    machine(*minimal, "--accept-eula")
    assert asked(server) == ["cuda_cudart", "cuda_nvcc", "redistrib_11.8.0.json"]


def test_only_the_parts_that_are_needed(machine, server):
    machine.toolkit("11.8.89", nvcc=False)
    build = ("bind", machine.environment("e"), "--cuda", "11.8", "--build-only", "--minimal")
    assert "lacks nvcc" in machine.fails(*build)
    machine(*build, "--install", "--accept-eula")
    assert asked(server) == ["cuda_cudart", "cuda_nvcc", "redistrib_11.8.0.json"]
    assert "V11.8.89" in machine.sh("e", "nvcc")
    (minimal,) = machine.store.glob("cuda-*")
    before = snapshot(minimal)
    machine(*INSTALL, "--minimal")
    assert asked(server) == []
    machine(*INSTALL)
    assert "libcublas" in asked(server) and snapshot(minimal) == before


def test_a_cudnn_that_is_also_needed_does_not_stop_a_script(machine, server):
    machine.toolkit("8.0.61")
    warning = machine("bind", "tf14", "--cuda", "8.0", "--install").err
    assert server.log == []
    machine.paste(warning.partition("run: ")[2].splitlines()[0])
    assert machine.binding("tf14") == {"cuda": "8.0.61", "cudnn": "6.0.21"}


def test_nvidia_is_next_if_conda_finds_nothing(machine, server):
    machine.use_conda(), channels.for_machine(machine)
    install = ("install", "cudnn", "8.9", "--cuda", "11.8")
    error = machine.fails(*install)
    assert "has no cuDNN 8.9" in error and "--accept-eula" in error and server.log == []
    machine(*install, "--accept-eula")
    assert asked(server) == ["cudnn", "redistrib_8.9.7.json"]
    (package,) = machine("install", "gcc", "9", "--dry-run", "--json").json["downloads"]
    assert "/linux-64/gxx_impl_linux-64-9.9-0" in package["url"]
    assert len(machine.components()) == 1
    shutil.rmtree(machine.root / "channel"), shutil.rmtree(machine.root / "pkgs")
    assert "could not read the channel" in machine("install", "cuda", "11.8", "--accept-eula").err
    assert "libcublas" in asked(server)


def test_a_project_cannot_accept_the_licence_or_name_a_mirror(machine):
    for name, text in (
        ("cudaenv.yml", "accept-eula: true\n"),
        ("environment.yml", "dependencies: [zlib]\nvariables: {CUDAENV_NVIDIA_MIRROR: here}\n"),
    ):
        project = write(machine.home / f"with-{name}" / name, text).parent
        assert f"{name}:" in machine.fails("sync", project, "--dry-run")


def test_the_doctor_fixes_with_a_download(machine, server):
    assert "--accept-eula" in machine.fails("doctor", "tf14", "--fix", "--yes")
    assert server.log == []
    machine("doctor", "tf14", "--fix", "--yes", "--accept-eula", code=None)
    assert machine.findings("tf14") == {}


def test_a_lock_fetches_the_same_files_again(machine, server):
    prefix = machine.environment("e")
    machine(*INSTALL), machine("install", "cudnn", "8.9", "--cuda", "11.8", *INSTALL[3:])
    machine("bind", "e", "--cuda", "11.8", "--cudnn", "8.9")
    project = write(machine.home / "project/cudaenv.yml", "cuda: 11.8\ncudnn: 8.9\n").parent
    machine("lock", project, "--env", "e")
    lock = (project / "cudaenv.lock").read_text()
    assert mirror.sha256_of(next(server.root.rglob("*_cuda11-archive.tar.xz"))) in lock
    assert "127.0.0.1" not in lock
    machine("unbind", "e"), shutil.rmtree(machine.store), asked(server)
    machine.use_conda()
    sync = ("sync", project, "--prefix", prefix, "--locked", "--yes")
    assert "--accept-eula" in machine.fails(*sync)
    assert "another source" not in machine(*sync, "--accept-eula", code=None).err
    assert asked(server) == ["cuda_cudart", "cuda_nvcc", "cudnn", "libcublas"]
    assert machine.binding("e") == {"cuda": "11.8.89", "cudnn": "8.9.7"}
    assert (project / "cudaenv.lock").read_text() == lock


def test_a_dry_run_lists_all_that_a_mirror_needs(machine, server):
    pinned = machine("install", "cuda", "8.0", "--dry-run", "--json").json
    assert pinned["source"] == "nvidia"
    assert [file["url"] for file in pinned["downloads"]] == pinned_addresses("cuda", "8.0.61")
    assert "--accept-eula" in machine.fails(*INSTALL[:-1], "--dry-run")
    assert server.log == []
    carried = machine.root / "carried"
    for file in machine(*INSTALL, "--dry-run", "--json").json["downloads"]:
        copy = shutil.copy(place_for(server.root, file["url"]), place_for(carried, file["url"]))
        assert (mirror.sha256_of(copy), copy.stat().st_size) == (file["sha256"], file["size"])
    assert asked(server) == ["redistrib_11.8.0.json"] and not machine.store.exists()
    machine(*INSTALL, env={"CUDAENV_NVIDIA_MIRROR": carried})


def test_what_is_available_is_listed_and_completed(machine):
    rows = machine("list", "--available", "--json").json["available"]
    assert {"kind": "cuda", "version": "8.0.61", "source": "nvidia", "compiler": True} in rows
    assert {"kind": "cuda", "version": "11.8", "source": "conda-forge", "compiler": False} in rows
    assert len({json.dumps(row) for row in rows}) == len(rows)
    assert len(machine("list", "--available").out.splitlines()) < 70
    words = {"COMP_WORDS": "cudaenv install cuda 9", "COMP_CWORD": "3"}
    completed = machine(env=words | {"_CUDAENV_COMPLETE": "complete_bash"})
    assert completed.out.split() == ["9.0", "9.1", "9.2"]


def test_a_damaged_entry_is_repaired_in_place(machine, server):
    machine(*INSTALL, "--minimal")
    before = snapshot(machine.store)
    next(machine.store.glob("*/bin/ptxas")).unlink()
    (problem,) = machine("list", "--json").json["problems"]
    repair = problem["message"].partition("To repair it: ")[2].splitlines()[0]
    machine.paste(repair, env={"CUDAENV_ACCEPT_EULA": "1"})
    assert snapshot(machine.store) == before


def test_repairing_a_runfile_that_was_added_downloads_only_that(machine, server):
    machine("add", place_for(server.root, pinned_addresses("cuda", "8.0.61")[0]))
    before = snapshot(machine.store)
    next(machine.store.glob("*/bin/ptxas")).unlink()
    machine("install", "cuda", "8.0", "--accept-eula")
    assert len(server.log) == 1 and snapshot(machine.store) == before


def change_manifest(server, change):
    path = server.root / MANIFEST
    path.write_text(change(path.read_text()))


BAD = {
    "checksum": (lambda s: next(s.root.rglob("libcublas-*")).write_text("x" * 9999), "checksum"),
    "login page": (lambda s: s.fail(login_page=True, path="libcublas"), "login page"),
    "403": (lambda s: s.fail(status=403, path="libcublas"), "403"),
    "404": (lambda s: s.fail(status=404), "404"),
    "cut manifest": (lambda s: change_manifest(s, lambda text: text[:99]), "damaged"),
    "large manifest": (lambda s: change_manifest(s, lambda text: text + " " * 3**14), "too large"),
    "path elsewhere": (
        lambda s: change_manifest(s, lambda text: text.replace('"cuda_nvcc/', '"../')),
        "leads outside",
    ),
}


@pytest.mark.parametrize("case", BAD)
def test_a_failure_names_its_cause_and_the_way_by_hand(machine, server, case):
    spoil, said = BAD[case]
    spoil(server)
    error = machine.fails(*INSTALL)
    assert said in error and error.count("error:") == 1
    assert "https://developer.download.nvidia.com/" in error and "cudaenv add cuda_" in error
    assert snapshot(machine.store) == {}


def test_the_way_by_hand_works(machine, server):
    server.fail(status=403, path="archive")
    command = machine.fails(*INSTALL).partition("Then run: ")[2]
    for archive in server.root.rglob("*.tar.xz"):
        shutil.copy(archive, machine.home)
    machine.paste(command)
    assert [(c["version"], c["flavour"]) for c in machine.components()] == [("11.8.89", "")]


def test_a_full_disk(machine, server):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    for command in (INSTALL, ("install", "cuda", "8", "--accept-eula")):  # unpacking; downloading
        assert "too large" in machine.fails(*command, preexec_fn=limit)
        assert snapshot(machine.store) == {}
    assert "a download that was not installed" in machine("gc").out
    assert downloads(machine) == {}


def test_ctrl_c_and_then_two_at_once(machine, server):
    server.fail(stall_after=500, path="libcublas", times=1)
    command = [*machine.program, *INSTALL]
    options = {"env": machine.env(), "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    child = subprocess.Popen(command, **options)
    wait_until(lambda: any(p.stat().st_size for p in machine.root.rglob("libcublas*.part")), 60)
    child.send_signal(signal.SIGINT)
    assert b"stopped by SIGINT" in child.communicate()[0] and child.returncode == 130
    assert snapshot(machine.store) == {}
    server.log.clear()
    both = [subprocess.Popen(command, **options) for _ in range(2)]
    said = b"".join(child.communicate()[0] for child in both)
    assert [child.returncode for child in both] == [0, 0], said
    assert [seen.start for seen in server.log if "libcublas" in seen.path] == [500]
    assert len(machine.components()) == 1 and downloads(machine) == {}
