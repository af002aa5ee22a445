"""Each of our jobs beside its peer."""

import itertools
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import uv

from benchmarks.measure import Job, Pair
from cudaenv.projects.lock import project_lock
from tests.support import material, shells
from tests.support.machine import CUDAENV, REPOSITORY, Machine
from tests.support.standins import write

HOOK_ROUNDS = 2000
STACK = ("torch", "torchvision", "transformers", "accelerate", "diffusers", "timm", "torchmetrics")
LMOD = "/usr/share/lmod/lmod/libexec/lmod"


def _peer_doctor() -> Path:
    def make(path: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", path], check=True)
        subprocess.run([path / "bin/pip", "install", "-qq", "cuda-doctor==0.2.0"], check=True)

    return material.once("cuda-doctor", make) / "bin/cuda-doctor"


def bound_environment(machine: Machine) -> Path:
    prefix, toolkits = machine.environment("e"), [material.prefix(f"cuda-{v}.0") for v in (12, 13)]
    machine("add", *toolkits), machine("bind", "e", "--cuda", "12")
    return prefix


def bind_to_a_new_view(machine: Machine) -> Job:
    others = itertools.cycle(["--prepend-bin", "--build-only"])

    def make_it_new() -> None:
        machine("bind", "e", "--cuda", "12", next(others)), machine("gc", "--older-than", "0")

    return Job([CUDAENV, "bind", "e", "--cuda", "13"], machine.env(), make_it_new)


def status_of_100(machine: Machine, prefix: Path) -> Job:
    """The others are clones as conda makes them, with the path rewritten in each file."""
    for number in range(99):
        clone = shutil.copytree(prefix, machine.envs / f"e{number}", symlinks=True)
        for path in (clone / "etc/cudaenv/cudaenv.lock", *clone.glob("etc/conda/*/*")):
            path.write_text(path.read_text().replace(str(prefix), str(clone)))
    return Job([CUDAENV, "status", "--all"], machine.env())


def activation(machine: Machine) -> Iterator[Pair]:
    conda, env = material.program("conda"), machine.env()
    prefix = bound_environment(machine)
    on, off = (f"{prefix}/etc/conda/{stage}.d/~cudaenv.sh" for stage in ("activate", "deactivate"))
    loop = f"for ((i = 0; i < {HOOK_ROUNDS}; i++)); do . {on}; . {off}; done"
    write(machine.home / "modules/e", machine("export", "modulefile", "e").out)
    lmod = f'eval "$({LMOD} bash load e)"; eval "$({LMOD} bash unload e)"'
    modules = env | {"MODULEPATH": f"{machine.home}/modules"}
    jobs = Job(["bash", "-c", loop], env), Job(["bash", "-ec", lmod], modules)
    yield Pair("hooks, on and off", "Lmod's load and unload", 0.01, jobs, repeats=HOOK_ROUNDS)

    run = Job([CUDAENV, "run", "e", "--", "true"], env)
    for program in (conda, material.program("micromamba")):
        peer = Job([program, "run", "-n", "e", "true"], env)
        yield Pair("`run ENV -- true`", f"`{Path(program).name} run`", 1, (run, peer), 15)

    hook = shells.hook(machine, "conda", "bash")
    activate = Job(["bash", "-ec", f"{hook}; conda activate e"], env)
    bind = bind_to_a_new_view(machine)
    yield Pair("`bind`, to a new view", "`conda activate`", 1, (bind, activate))

    project = write(machine.home / "project/cudaenv.yml", "cuda: 13.0\n").parent
    machine("sync", project, "--prefix", prefix, "--yes")
    again = Job([CUDAENV, "sync", project], env)
    yield Pair("`sync`, nothing changed", "`conda activate`", 1, (again, activate))
    here = f"cd {project}; exec"
    ours = Job(["sh", "-c", f"{here} {CUDAENV} run true"], env)
    peer = Job(["sh", "-c", f"{here} {material.program('micromamba')} run -n e true"], env)
    yield Pair("`run true`, in a project", "`micromamba run`", 1, (ours, peer), 31)

    peer = Job([_peer_doctor(), "diagnose"], env, codes=(0, 1, 2))
    yield Pair("`doctor`", "`cuda-doctor diagnose`", 1, (Job([CUDAENV, "doctor"], env), peer))

    jobs = status_of_100(machine, prefix), Job([conda, "env", "list"], env)
    yield Pair("`status --all`, 100 bound", "`conda env list`", 1, jobs)


def syncing(machine: Machine) -> Iterator[Pair]:
    """Each makes a new environment with the same packages, and imports TensorFlow in it."""
    prefix = machine.envs / "tensorflow-1.15"
    machine.variables |= material.uv_variables() | {"CUDAENV_HOME": str(material.CACHE / "state")}
    example = REPOSITORY / "environment-examples/tensorflow-1.15"
    folder = shutil.copytree(example, machine.home / "example")

    def clear() -> None:
        shutil.rmtree(prefix, ignore_errors=True)
        (folder / "cudaenv.lock").unlink(missing_ok=True)

    for name in ("conda", "micromamba"):
        conda = material.program(name)
        variables = machine.env({"CUDAENV_CONDA": conda})
        ours = Job([CUDAENV, "sync", folder, "--yes"], variables, clear)
        ours.once()
        day = project_lock.read(folder).packages.day
        by_hand = f"""
            {conda} create -qy -p {prefix} --override-channels -c conda-forge python=3.7 pip
            {uv.find_uv_bin()} pip install -q -p {prefix}/bin/python --exclude-newer {day} \
                --exclude-newer-package setuptools=2021-09-01 tensorflow-gpu==1.15.5
            {prefix}/bin/python -c 'import tensorflow'
        """
        peer = Job(["bash", "-ec", by_hand], variables, clear)
        peer.once()
        label = f"`sync` with {name}, the TensorFlow 1.15 example"
        yield Pair(
            label, f"`{name} create`, uv and the import", 1.25, (ours, peer), 5, warm_up=False
        )

    activate = shells.hook(machine, "conda", "bash") + f"; conda activate {prefix}"
    ours.once()
    jobs = Job(ours.command, variables), Job(["bash", "-ec", activate], variables)
    yield Pair("`sync` of that example, nothing changed", "`conda activate`", 1, jobs)
    check = Job([CUDAENV, "lock", folder, "--check"], variables)
    yield Pair("`lock --check` of that example", "`conda activate`", 1, (check, jobs[1]), 15)


def porting(machine: Machine) -> Iterator[Pair]:
    """Each makes a new environment. The peer's lines pin what the port has chosen."""
    machine.variables |= material.uv_variables() | {"CUDAENV_TORCH_MIRROR": "none"}
    pins = "matplotlib==3.1.1 numpy==1.19.4 pandas==0.25.1 scikit-learn==0.21.3 torch==1.8.0"
    code = "import numpy, pandas, torch\nif __name__ == '__main__':\n    torch.ones(1)\n"

    def job(name: str, lines: list[str], *options: str) -> Job:
        folder = write(machine.home / name / "requirements.txt", "\n".join(lines)).parent
        write(folder / "train.py", code)

        def clear() -> None:
            shutil.rmtree(machine.envs / name, ignore_errors=True)
            (folder / "cudaenv.lock").unlink(missing_ok=True)

        found = Job([CUDAENV, "sync", folder, "--gpu", "H100", *options], machine.env(), clear)
        found.once()
        return found

    ours = job("old", pins.split(), "--port")
    chosen = project_lock.read(machine.home / "old").packages
    lines = [f"{entry.name}=={entry.version}" for entry in chosen.pip]
    peer = job("new", lines, "--python", str(chosen.python.series), "--as-of", "today")
    label = "`sync --port`, PyTorch 1.8 to the H100"
    yield Pair(label, "`sync` of the same packages", 2, (ours, peer), 5, warm_up=False)


def frameworks(machine: Machine) -> Iterator[Pair]:
    machine.variables["CUDAENV_HOME"] = str(material.CACHE / "state")
    for name, label, module in (
        ("tf115", "TensorFlow 1.15", "tensorflow"),
        ("torch", "PyTorch 2.5", "torch"),
        ("tf210", "TensorFlow 2.10", "tensorflow"),
        ("tfcuda", "TensorFlow 2.20", "tensorflow"),
        ("jax", "JAX 0.12", "jax"),
        ("cupy", "CuPy 13", "cupy"),
        ("ort", "ONNX Runtime 1.23", "onnxruntime"),
    ):
        prefix = material.framework(name)
        machine("unbind", prefix), machine("bind", prefix, "--install")
        machine("run", prefix, "--", "sh", "-c", f"env -0 > {machine.root}/active")
        active = shells.variables_in(machine.root / "active")
        peer = Job([prefix / "bin/python", "-c", f"import {module}"], active)
        ours = Job([CUDAENV, "doctor", prefix], machine.env())
        goal = 0.25 if name == "torch" else 1
        yield Pair(f"`doctor`, {label}", f"`import {module}`", goal, (ours, peer), 15)


def importing(machine: Machine) -> Iterator[Pair]:
    for name, label, modules in (
        ("torch", "PyTorch 2.5 alone", "torch, numpy"),
        ("stack", "PyTorch and 6 packages on it", ", ".join(STACK)),
    ):
        python = material.framework(name) / "bin/python"
        peer = Job([python, "-c", f"import {modules}"], machine.env())
        peer.once()  # it writes the bytecode, which pip would have
        ours = Job([CUDAENV, "doctor", python.parents[1], "--imports"], machine.env())
        yield Pair(f"`doctor --imports`, {label}", "one Python's imports", 1.5, (ours, peer))


def unpacking(machine: Machine) -> Iterator[Pair]:
    real, out = material.prefix("cudnn-9"), machine.root / "out"
    names = [p.relative_to(real) for p in (*real.glob("lib/libcudnn*"), *real.glob("include/cud*"))]

    def clear() -> None:
        for folder in (machine.store, out):
            shutil.rmtree(folder, ignore_errors=True)
        out.mkdir()

    for suffix, packer in (("tgz", "gzip -1"), ("tar.xz", "xz -1 -T0")):

        def make(folder: Path, packer: str = packer) -> None:
            folder.mkdir()
            subprocess.run(
                ["tar", "-I", packer, "-cf", folder / "cudnn", "-C", real, *names], check=True
            )

        archive = material.once(f"cudnn-{suffix}", make) / "cudnn"
        commands = [CUDAENV, "add", archive], ["tar", "-xf", archive, "-C", out]
        ours, peer = (Job(command, machine.env(), clear) for command in commands)
        label = f"`add`, a real cuDNN as {suffix}"
        yield Pair(label, "`tar -xf`", 1.2, (ours, peer), 3, warm_up=False)


def reading_elf(machine: Machine) -> Iterator[Pair]:
    """Why cudaenv has a reader of its own."""
    library = next(
        material.framework("torch").glob("lib/*/site-packages/torch/lib/libtorch_cpu.so")
    )
    ours = "from cudaenv.loader import elf, symbols; symbols.undefined(elf.read(sys.argv[1]))"
    peer = (
        "from elftools.elf.elffile import ELFFile; "
        "table = ELFFile(open(sys.argv[1], 'rb')).get_section_by_name('.dynsym'); "
        "[s.name for s in table.iter_symbols() if s['st_shndx'] == 'SHN_UNDEF']"
    )
    our_job, peer_job = (
        Job([sys.executable, "-c", f"import sys; {code}", library], machine.env())
        for code in (ours, peer)
    )
    yield Pair("the symbols that PyTorch imports", "pyelftools", 0.2, (our_job, peer_job), 3)
