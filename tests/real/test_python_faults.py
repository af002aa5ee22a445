"""Faults between real Python packages. Each is named, its fix is run, and it is then gone.

The environment after the fix is the healthy twin: in it the doctor must find no error.
"""

import os
import re
import shutil
import subprocess

import pytest

from tests.support import material, standins
from tests.support.torch_index import TorchIndex

pytestmark = pytest.mark.real

TORCH_21, TORCH_26 = "torch==2.1.2 numpy<2 setuptools<70", "torch==2.6.0 numpy setuptools"
LIGHTNING = "from pytorch_lightning.utilities.distributed import rank_zero_only"
PROBABILITY = "import tensorflow_probability as tfp; tfp.distributions.Normal(0.0, 1.0)"
NO_CUDA = re.compile("libcudart|CPU-only")  # of the frameworks that are not bound here


class Trial:
    def __init__(self, machine, python, packages, over="", conda=""):
        """`over` is installed last, with no regard for what it requires."""
        self.machine, self.prefix = machine, machine.envs / "e"
        machine.variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": None}
        machine.variables |= {"PIP_NO_CACHE_DIR": "1", "MAMBA_ALWAYS_YES": "true"}
        machine.variables["CONDA_ALWAYS_YES"] = "true"
        for name in ("conda", "micromamba"):
            standins.link(machine.root / "bin" / name, material.installer())
        material.create(self.prefix, [f"python={python}", "pip", *conda.split()])
        for text in filter(None, (packages, over and f"--no-deps {over}")):
            material.pip_install(self.prefix, text)

    def run(self, source):
        script = standins.write(self.machine.home / "train.py", source)
        offline = [material.tool("unshare"), "-rn", *self.machine.program]
        return self.machine.call([*offline, "run", "e", "--", "python", script], code=None)

    def explained(self, log):
        return self.machine("explain", "--json", "--env", "e", input=log).json["explanations"][0]

    def problems(self, *options, severities=("error",)):
        found = self.machine("doctor", "e", *options, "--json", code=None).json["findings"]
        return [
            f for f in found if f["severity"] in severities and not NO_CUDA.search(f["message"])
        ]

    def cured(self, source, said, fix, options=("--imports",)):
        """`options` are those with which the doctor must find it too; None if it cannot."""
        failed = self.run(source)
        assert failed.code
        found = self.explained(failed.err)
        assert found["confirmed"] and said in " ".join([found["message"], *found["evidence"]])
        assert fix in found["fix"]
        if options is not None:
            (in_doctor,) = self.problems(*options)
            assert in_doctor["fix"] == found["fix"]
        self.machine.paste(found["fix"])
        assert self.run(source).code == 0, self.run(source).err
        assert self.problems("--imports") == []


@pytest.mark.parametrize(
    ("packages", "source", "said", "fix"),
    [
        (f"{TORCH_26} torchvision==0.21.0 basicsr==1.4.2", "import basicsr",
         "basicsr 1.4.2 wants torchvision.transforms.functional_tensor, which torchvision 0.21.0",
         "torch==2.1.2 torchvision==0.16.2"),
        (f"{TORCH_26} diffusers==0.24.0 huggingface_hub==0.26.0", "import diffusers",
         "wants huggingface_hub.cached_download", "huggingface-hub==0.25.2"),
        (f"{TORCH_21} transformers==4.56.2", "import transformers",
         "register_pytree_node, which torch 2.1.2", "transformers==4.55.4 torch==2.1.2"),
        (f"{TORCH_26} bitsandbytes==0.45.0", "import bitsandbytes",
         "wants triton.ops, which triton 3.2.0", "bitsandbytes==0.45.5"),
        ("soundfile==0.10.3.post1 numpy", "import soundfile", "libsndfile", "soundfile>=0.12.1"),
    ],
    ids=["basicsr", "diffusers", "transformers", "bitsandbytes", "soundfile"],
)  # fmt: skip
def test_a_package_that_cannot_be_imported(machine, packages, source, said, fix):
    Trial(machine, "3.10", packages).cured(source, said, fix)


def test_the_users_own_import(machine):
    trial = Trial(machine, "3.10", f"{TORCH_21} pytorch-lightning==2.0.4")
    trial.cured(LIGHTNING, "which pytorch-lightning 2.0.4", "pytorch-lightning==1.", None)


@pytest.mark.parametrize(
    ("python", "packages", "over", "source", "fix"),
    [
        ("3.11", "jaxlib==0.7.1 opt_einsum", "jax==0.4.8", "import jax", "jax==0.7.1"),
        ("3.7", "tensorflow==2.2.0 protobuf<3.21 numpy<1.20 tensorflow-probability==0.12.1", "",
         PROBABILITY, "tensorflow-probability==0.10.*"),
        ("3.7", "torch==1.3.1 torchtext==0.8.0", "", "import torchtext", "torchtext==0.4.*"),
    ],
    ids=["jax", "probability", "torchtext"],
)  # fmt: skip
def test_packages_that_belong_together(machine, python, packages, over, source, fix):
    trial = Trial(machine, python, packages, over)
    failed = trial.run(source)
    (found,) = trial.problems()
    assert failed.code and fix in found["fix"] and trial.explained(failed.err)["confirmed"]
    machine.paste(trial.explained(failed.err)["fix"])
    assert trial.run(source).code == 0 and trial.problems("--imports") == []


@pytest.mark.parametrize(
    ("python", "packages", "over", "said", "source"),
    [
        ("3.7", "tensorflow==2.5.0 protobuf<3.21", "numpy==1.20.3", "numpy~=1.19.2",
         "import tensorflow, numpy; assert numpy.__version__.startswith('1.19')"),
        ("3.10", f"{TORCH_21} transformers==4.56.2 safetensors<0.6", "", "torch>=2.2",
         "import transformers, torch; assert torch.__version__.startswith('2.1.2')"),
    ],
    ids=["tensorflow", "transformers"],
)  # fmt: skip
def test_a_limit_that_the_metadata_states(machine, python, packages, over, said, source):
    trial = Trial(machine, python, packages, over)
    (found,) = trial.problems(severities=("error", "warning"))
    assert said in found["message"] and trial.run(source).code
    machine.paste(found["fix"])
    assert trial.run(source).code == 0 and trial.problems(severities=("error", "warning")) == []


def without(machine, pattern):
    """The machine's commands then run in a namespace in which these libraries are not found."""
    folder = machine.root / "system"
    shutil.copytree("/usr/lib/x86_64-linux-gnu", folder, True, copy_function=os.link)
    for path in folder.glob(pattern):
        path.unlink()
    hide = f'mount --bind {folder} /usr/lib/x86_64-linux-gnu && exec "$@"'
    machine.program = [material.tool("unshare"), "-rm", "sh", "-c", hide, "-", *machine.program]


def test_opencv_with_no_libgl(machine):
    trial = Trial(machine, "3.10", "opencv-python==4.10.0.84")
    without(machine, "libGL.so*")
    trial.cured("import cv2", "libGL.so.1", "opencv-python-headless==4.10.0.84", options=())


def test_torchcodec_with_no_ffmpeg(machine):
    trial = Trial(machine, "3.10", f"{TORCH_26} torchcodec==0.2.1")
    trial.cured("import torchcodec.decoders", "libavutil.so.59", "ffmpeg=7", options=())


def test_a_module_that_needs_a_newer_libstdcxx(machine):
    trial = Trial(machine, "3.10", "", conda="libstdcxx-ng=11")
    site = trial.prefix / "lib/python3.10/site-packages"
    standins.write(site / "ops/__init__.py", "import ctypes; ctypes.CDLL(__path__[0] + '/_C.so')")
    standins.write(site / "ops-1.0.dist-info/RECORD", "ops/__init__.py,,\nops/_C.so,,\n")
    waits = "void f(std::condition_variable &c, std::unique_lock<std::mutex> &l) { c.wait(l); }"
    command = [material.tool("g++"), "-shared", "-fPIC", "-xc++", "-", "-o", site / "ops/_C.so"]
    subprocess.run(command, input=f"#include <condition_variable>\n{waits}", text=True, check=True)
    trial.cured("import ops", "GLIBCXX_3.4.30", "libstdcxx-ng>=12", options=())


def pip_install(trial, *words, **more):
    command = [trial.prefix / "bin/python", "-m", "pip", "install", *words]
    done = trial.machine.call(command, code=None, **more)
    return done.code, done.out + done.err


def test_flash_attn_is_built_beside_its_framework(machine):
    """Its own switches keep it from compiling for an hour, and from asking GitHub for a wheel."""
    trial = Trial(machine, "3.10", TORCH_26)
    machine.variables |= dict.fromkeys(
        ("FLASH_ATTENTION_SKIP_CUDA_BUILD", "FLASH_ATTENTION_FORCE_BUILD"), "TRUE"
    )
    code, log = pip_install(trial, "flash-attn==2.7.4.post1", "--use-pep517")
    found = trial.explained(log)
    assert code and found["fix"].endswith("flash-attn==2.7.4.post1 --no-build-isolation")
    machine.paste(found["fix"])
    assert list(trial.prefix.glob("lib/python3.10/site-packages/flash_attn-2.7.4*"))


def test_a_build_that_only_pytorchs_index_has(machine):
    """That index is on loopback, and its wheel is a stand-in."""
    trial = Trial(machine, "3.7", "")
    with TorchIndex() as index:
        machine.variables["CUDAENV_TORCH_MIRROR"] = index.url
        code, log = pip_install(trial, "torch==1.7.1+cu110")
        assert code
        machine.paste(trial.explained(log)["fix"])
    assert pip_install(trial, "torch==1.7.1+cu110")[0] == 0


def test_ninja_and_the_headers_that_are_gone(machine):
    trial = Trial(machine, "3.10", TORCH_26)
    builds = "import os, sys, torch.utils.cpp_extension as e\n"
    builds += "os.environ['PATH'] = sys.prefix + '/bin'; e.verify_ninja_availability()"
    found = trial.explained(trial.run(builds).err)
    machine.paste(found["fix"])
    assert "ninja" in found["fix"] and trial.run(builds).code == 0
    source = "import torch.utils.cpp_extension as e\nopen('ops.cpp', 'w').write('#include <{}>')\n"
    source += "e.load('ops', ['ops.cpp'], build_directory='.', is_python_module=False)"
    found = trial.explained(trial.run(source.format("THC/THC.h")).err)
    assert "THC/THC.h, which torch 2.6.0" in found["message"] and "ATen" in found["fix"]
    assert trial.run(source.format("ATen/Config.h")).code == 0


def test_a_harmless_line_does_not_outrank_the_crash(machine, framework):
    python = framework("tf210") / "bin/python"

    def ids(source):
        log = machine.call([python, "-c", f"import tensorflow as tf; {source}"], code=None).err
        return [f["id"] for f in machine("explain", "--json", input=log).json["explanations"]]

    assert "optional-library-missing" in ids("") and "unknown-error" not in ids("")
    assert ids("None.fit")[0] == "unknown-error" and ids("tf.contrib")[0] == "dependency-version"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        *(
            (f"torch.{name}(A)", f"torch.{name} as")
            for name in ("eig", "symeig", "matrix_rank", "fft")
        ),
        *((f"torch.{name}(A, A)", f"torch.{name} as") for name in ("solve", "lstsq")),
        ("torch.rfft(A, 1)", "wants torch.rfft"),
        ("torch.save(range(1), 'f'); torch.load('f', weights_only=True)", "torch.load as"),
    ],
)
def test_an_old_call_of_pytorch(machine, framework, call, said):
    script = standins.write(machine.home / "train.py", f"import torch\nA = torch.eye(2)\n{call}")
    log = machine.call([framework("torch") / "bin/python", script], code=1).err
    assert said in machine("explain", "--json", input=log).json["explanations"][0]["message"]


def test_torchrun_and_a_full_shared_memory(machine, framework):
    python = framework("torch") / "bin/python"
    source = "import os, time\nif os.environ['RANK'] == '1':\n    import torch._six\ntime.sleep(60)"
    script = standins.write(machine.home / "train.py", source)
    run = [python, "-m", "torch.distributed.run", "--nproc-per-node=2", "--tee=3", script]
    small = 'mount -t tmpfs -o size=1m none /dev/shm && exec "$@"'
    shares = "import torch; list(torch.utils.data.DataLoader([torch.ones(10**6)], num_workers=1))"
    fills = [material.tool("unshare"), "-rm", "sh", "-c", small, "-", python, "-c", shares]
    for command, said in ((run, "wants torch._six"), (fills, "/dev/shm is full")):
        done = machine.call(command, code=None)
        found = machine("explain", "--json", input=done.out + done.err).json["explanations"][0]
        assert done.code and said in found["message"]


def test_the_messages_of_a_real_pytorch_about_gpus_are_confirmed(machine):
    trial = Trial(machine, "3.10", TORCH_21)
    failed = trial.run("import torch.utils.cpp_extension as e; e._get_cuda_arch_flags()")
    assert trial.explained(failed.err)["confirmed"]
    text = "RTX 5090 with CUDA capability sm_120 is not compatible with the current PyTorch"
    found = trial.explained(text)
    assert found["confirmed"] and "torch==2." in found["fix"]
    assert "functorch" not in found["fix"] and "nvfuser" not in found["fix"]
    assert trial.explained(text.replace("sm_120", "sm_80"))["confirmed"] is False


def test_a_healthy_pytorch_beside_the_hosts_newer_nvcc(machine, framework):
    prefix = framework("torch")
    variables = {"PATH": f"{material.prefix('cuda-13.0')}/bin:{machine.variables['PATH']}"}
    report = machine("doctor", prefix, "--imports", env=variables).out
    assert len(report.splitlines()) == 3 and "no problems" in report
    assert machine("export", "kernel", prefix).json["argv"][0] == f"{prefix}/bin/python"


def test_pytorch_1_0_has_no_error(machine):
    trial = Trial(machine, "3.7", "torch==1.0.0 numpy")
    assert trial.problems("--imports") == []


def test_a_cpu_build_for_a_named_card(machine):
    trial = Trial(machine, "3.11", "jax==0.7.1")
    assert "CPU-only" in machine("doctor", trial.prefix).out
    assert "CPU-only" in machine("doctor", trial.prefix, "--gpu", "H100", code=1).out
