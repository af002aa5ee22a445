"""`add`, for each form of download and each kind of bad one."""

import gzip
import hashlib
import io
import shutil
import signal
import subprocess
import tarfile
import time

import pytest

from tests.support import material, packers, standins
from tests.support.machine import snapshot


def stored(machine):
    return [(c["kind"], c["version"], c["built_for"]) for c in machine.components()]


def bound_files(machine, *options):
    machine("bind", machine.environment("e"), *options)
    view = machine.view("e")
    assert not (machine.home / "script-was-run").exists()
    return {str(p.relative_to(view)) for p in view.glob("*/*") if p.exists()}


def test_the_two_commands_of_the_readme(machine):
    standins.tensorflow_1_4(machine.environment("tf14"))
    runfile = packers.old_runfile(machine.home / "cuda_8.0.61_375.26_linux-run")
    cudnn = packers.old_cudnn(machine.home / "cudnn-8.0-linux-x64-v6.0.tgz")
    machine("add", runfile, cudnn)
    machine("bind", "tf14", "--cuda", "8.0", "--cudnn", "6.0")
    assert machine.findings("tf14") == {}
    lock = (machine.envs / "tf14/etc/cudaenv/cudaenv.lock").read_text()
    assert hashlib.sha256(cudnn.read_bytes()).hexdigest() in lock
    before = snapshot(machine.store)
    renamed = shutil.copy(cudnn, machine.home / "download (1)")
    assert machine("add", runfile, renamed).out.count("already there") == 2
    assert snapshot(machine.store) == before


@pytest.mark.parametrize(
    ("make", "version"),
    [(packers.old_runfile, "8.0"), (packers.middle_runfile, "10.1"), (packers.new_runfile, "12.4")],
)
def test_a_runfile_gives_its_toolkit_alone(machine, make, version):
    machine("add", make(machine.home / "renamed.txt"))
    wanted = {"bin/nvcc", "lib64/libcudart.so", "lib64/libcublas.so", "include/cuda_runtime_api.h"}
    assert wanted <= bound_files(machine, "--cuda", version)
    names = " ".join(snapshot(machine.store))
    assert names.startswith(f"cuda-{version}.")
    assert not any(word in names for word in ("NVIDIA-Linux", "libcuda.so.3", "install"))


@pytest.mark.parametrize(
    ("kind", "version", "top", "suffix", "cuda"),
    [
        ("cudnn", "8.9.7", "cudnn-linux-x86_64-8.9.7.29_cuda12-archive", "tar.xz", "12"),
        ("cudnn", "9.1.0", "cudnn-linux-x86_64-9.1.0.70_cuda11-archive", "tar.zst", "11"),
        ("nccl", "2.4.8", "nccl_2.4.8-1+cuda10.0_x86_64", "txz", "10.0"),
    ],
)
def test_an_archive_is_judged_by_its_content(machine, kind, version, top, suffix, cuda):
    root = packers.tree(machine.home / "x")
    getattr(standins, kind)(root / top, version, lib="lib")
    material.tool("zstd")
    machine("add", packers.tar(machine.home / f"x.{suffix}", root).rename(machine.home / "x.zip"))
    assert stored(machine) == [(kind, version, cuda)]


@pytest.mark.parametrize("pack", [packers.deb, packers.rpm])
@pytest.mark.parametrize(("kind", "version"), [("cudnn", "7.6.5"), ("nccl", "2.4.8")])
@pytest.mark.parametrize("together", [True, False])
@pytest.mark.sampled
def test_a_runtime_and_a_dev_package_make_one_component(machine, pack, kind, version, together):
    made = packers.packages(machine.home, pack, kind, version, "10.0")
    runtime, dev = (path.rename(machine.home / f"file{n}") for n, path in enumerate(made))
    assert "together with the runtime" in machine.fails("add", dev)
    for files in [[dev, runtime]] if together else [[runtime], [dev]]:
        machine("add", *files)
    assert stored(machine) == [(kind, version, "10.0")]
    machine.toolkit("10.0.130")
    assert {f"lib64/lib{kind}.so", f"include/{kind}.h"} <= bound_files(
        machine, f"--{kind}", version
    )


@pytest.mark.parametrize("pack", [packers.deb, packers.rpm])
def test_a_local_repository_gives_a_component_for_each_cuda(machine, pack):
    root = packers.tree(machine.home / "x")
    for cuda in ("11.8", "12.4"):
        inner = root / "var/cudnn-local-repo-9.1.0"
        packers.packages(inner, pack, "cudnn", "9.1.0", cuda, near=root)
    machine("add", pack(machine.home / "repo", root, "cudnn-local-repo", "1.0-1"))
    assert sorted(stored(machine)) == [("cudnn", "9.1.0", "11"), ("cudnn", "9.1.0", "12")]
    machine("remove", "cudnn", machine.components()[0]["path"])
    machine("add", "repo")
    assert len(stored(machine)) == 2


def test_a_toolkits_local_repository_leaves_the_driver_out(machine):
    root, toolkit, driver = (packers.tree(machine.home / "x") for _ in range(3))
    standins.toolkit(toolkit / "usr/local/cuda-8.0")
    standins.link(toolkit / "usr/local/cuda", "/usr/local/cuda-8.0")
    standins.library(driver / packers.LIB / "libcuda.so.375.26")
    folder = root / "var/cuda-repo-8-0-local-ga2"
    packers.deb(folder / "cuda-cudart-8-0_8.0.61-1_amd64.deb", toolkit, "cuda-cudart-8-0", "8.0.61")
    packers.deb(folder / "libcuda1-375_375.26_amd64.deb", driver, "libcuda1-375", "375.26")
    machine("add", packers.deb(machine.home / "repo.deb", root, "cuda-repo", "8.0.61-1"))
    assert stored(machine) == [("cuda", "8.0.61", None)]
    assert "375" not in " ".join(name.partition("/")[2] for name in snapshot(machine.store))


def test_one_version_for_two_cudas_is_two_components(machine):
    for cuda in ("9.0", "10.0"):
        path = machine.home / f"cudnn-{cuda}-linux-x64-v7.6.5.32.tgz"
        machine("add", packers.old_cudnn(path, "7.6.5", mark=cuda))
    machine.toolkit("9.0.176")
    bound_files(machine, "--cuda", "9", "--cudnn", "7")
    assert b"10.0\0" not in (machine.view("e") / "lib64/libcudnn.so.7").read_bytes()


def test_a_folder_is_registered_in_place(machine):
    folder = shutil.copytree(standins.cudnn(machine.root / "made"), machine.home / "flattened")
    before = snapshot(folder)
    assert "registered" in machine("add", folder / "lib64").out
    assert "already" in machine("add", folder).out and stored(machine) == [
        ("cudnn", "6.0.21", None)
    ]
    assert "Its files stay" in machine("remove", "cudnn", "6").out
    assert stored(machine) == [] and snapshot(folder) == before
    assert "holds no CUDA" in machine.fails("add", machine.envs)


def member(name, type_=tarfile.REGTYPE, target="", size=0):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size = type_, target, size
    return info.tobuf(tarfile.GNU_FORMAT)


def cut(path):
    return path.read_bytes()[: path.stat().st_size * 9 // 10]


def for_arm(folder):
    root = standins.cudnn(packers.tree(folder / "x"))
    data = bytearray((path := root / "lib64/libcudnn.so.6.0.21").read_bytes())
    data[18] = 183 if data[18] == 62 else 62
    path.write_bytes(data)
    return packers.tar(folder / "arm.tgz", root).read_bytes()


END, LINK = b"\0" * 1024, tarfile.SYMTYPE
BAD = {
    "cut tgz": (lambda f: cut(packers.old_cudnn(f / "a.tgz")), "cut short"),
    "cut txz": (lambda f: cut(packers.old_cudnn(f / "a.txz")), "cut short"),
    "cut deb": (
        lambda f: cut(packers.packages(f, packers.deb, "nccl", "2.4.8", "9.0")[0]),
        "short",
    ),
    "cut rpm": (
        lambda f: cut(packers.packages(f, packers.rpm, "nccl", "2.4.8", "9.0")[0]),
        "short",
    ),
    "cut runfile": (lambda f: cut(packers.new_runfile(f / "a.run")), "cut short"),
    "empty": (lambda _: b"", "empty"),
    "login page": (lambda _: b"\n<!DOCTYPE html><title>Log in</title>", "login page"),
    "windows": (lambda _: b"PK\3\4" + END, "Windows"),
    "windows tar": (lambda _: member("cuda/bin/cudnn64_7.dll") + END, "for Linux"),
    "arm": (for_arm, "built for"),
    "not a tar": (lambda _: gzip.compress(b"text" * 999), "no tar"),
    "dot dot": (lambda _: member("../../../escaped/libcudnn.so.6") + END, "outside"),
    "absolute": (lambda f: member(f"{f}/escaped/libcudnn.so.6") + END, "outside"),
    "link out": (lambda f: member("lib", LINK, str(f)) + END, "outside"),
    "through": (lambda _: member("a", LINK, ".") + member("a/libcudnn.so.6") + END, "outside"),
    "hard link": (lambda _: member("libcudnn.so", tarfile.LNKTYPE, "/etc/passwd") + END, "outside"),
    "too large": (lambda _: member("libcudnn.so.6", size=10**12) + END, "over 64 GB"),
    "too many": (lambda _: gzip.compress(member("a") * 100_001 + END, 1), "100,000 files"),
    "huge header": (lambda _: member("a", tarfile.XHDTYPE, size=10**9) + END, "header"),
}


@pytest.mark.parametrize("case", BAD)
@pytest.mark.sampled
def test_a_bad_download_leaves_the_store_as_it_was(machine, case):
    make, said = BAD[case]
    machine("add", packers.old_cudnn(machine.home / "first.tgz", "5.1.10"))
    good, before = packers.old_cudnn(machine.home / "good.tgz"), snapshot(machine.store)
    (machine.home / "bad").write_bytes(make(machine.home))
    error = machine.fails("add", good, "bad")
    assert said in error and error.count("error:") == 1
    assert snapshot(machine.store) == before and not list(machine.root.rglob("escaped"))


def slow_archive(machine):
    root = standins.cudnn(packers.tree(machine.home / "x"))
    with tarfile.open(path := machine.home / "slow.tgz", "w:gz", compresslevel=1) as tar:
        tar.add(root, "cuda")
        info = tarfile.TarInfo("cuda/lib64/libcudnn_static.a")
        info.size = 300_000_000
        tar.addfile(info, io.BytesIO(bytes(info.size)))
    return path


def test_ctrl_c_and_two_at_once(machine):
    command = [*machine.program, "add", slow_archive(machine)]
    options = {"env": machine.env(), "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    child = subprocess.Popen(
        command, **options, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    )
    while not list(machine.store.glob(".cudaenv-scratch*/*/cuda/lib64/*.a")):
        assert child.poll() is None
        time.sleep(0.002)
    child.send_signal(signal.SIGINT)
    assert b"stopped by SIGINT" in child.communicate()[0] and child.returncode == 130
    assert snapshot(machine.store) == {}
    both = [subprocess.Popen(command, **options) for _ in range(2)]
    said = b"".join(child.communicate()[0] for child in both)
    assert said.count(b"added") == said.count(b"already there") == len(stored(machine)) == 1
