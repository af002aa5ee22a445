"""Real software for the tests, installed once from conda-forge into a cache."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

CACHE = Path(os.environ.get("CUDAENV_TEST_CACHE") or f"/var/tmp/cudaenv-tests-{os.getuid()}")
PREFIXES = {
    "tools": "conda>=25 mamba>=2 python=3.12 pip zsh fish tcsh cmake make",
    "modules": "environment-modules",
    "conda-4.12": "conda=4.12 python=3.9",
    "micromamba-2.3": "micromamba=2.3.3",
    "cuda-12.0": "cuda-nvcc-impl=12.0 cuda-version=12.0",
    "cuda-13.0": "cuda-nvcc-impl=13.0 cuda-version=13.0 cuda-driver-dev cuda-cuobjdump",
    "cudnn-9": "--no-deps libcudnn=9.20 libcudnn-dev=9.20 cuda-version=13.0",
    "nvjitlink-12.0": "cuda-cudart=12.0 libnvjitlink=12.0 cuda-version=12.0",
    "gcc-12": "gxx_impl_linux-64=12",
    "gcc-14": "gxx_impl_linux-64=14",
    "openmpi": "openmpi=4.1=h*",
    "python-2.7": "python=2.7",
    "python-3.7": "python=3.7",
    "python-3.15": "python=3.15",
    "direnv": "direnv",
    "pixi": "pixi",
    "jupyter": "python=3.12 ipykernel jupyter_client",
}
FRAMEWORKS = {
    "build-newest": ("3.12", "torch==2.16.0 numpy setuptools ninja"),
    "build-211": ("3.12", "torch==2.11.0 numpy setuptools ninja"),
    "build-deepspeed": (
        "3.12",
        "torch==2.11.0 numpy setuptools ninja einops hjson msgpack psutil py-cpuinfo pydantic tqdm",
    ),
    "build-113": ("3.10", "torch==1.13.1 numpy<2 setuptools<70 wheel ninja"),
    "tf14": ("3.6", "--no-deps tensorflow-gpu==1.4.0"),
    "tf115": ("3.7", "tensorflow-gpu==1.15.5 protobuf<3.21"),
    "tf210": ("3.10", "tensorflow==2.10.1 numpy<2"),
    "tfcuda": ("3.11", "tensorflow[and-cuda]==2.20.0"),
    "torch": ("3.11", "torch==2.5.1 numpy"),
    "jax": ("3.12", "jax[cuda13]==0.12.1"),
    "cupy": ("3.11", "cupy-cuda12x==13.6.0"),
    "ort": ("3.11", "onnxruntime-gpu[cuda,cudnn]==1.23.2"),
    "numba": ("3.11", "numba-cuda==0.30.4 cuda-bindings==13.*"),
    "torch113": ("3.10", "torch==1.13.1 torchvision==0.14.1 torchaudio==0.13.1 numpy<2"),
    "torch25": ("3.11", "torch==2.5.1 torchvision==0.20.1 torchaudio==2.5.1 numpy"),
    "torch214": ("3.11", "torch==2.14.1 torchvision==0.29.1 torchaudio==2.11.0"),
    "xformers": ("3.11", "torch==2.5.1 xformers==0.0.28.post3 bitsandbytes==0.46.0 setuptools"),
    "deepspeed": ("3.11", "torch==2.5.1 deepspeed==0.16.4 setuptools"),
    "vllm": ("3.11", "torch==2.5.1 vllm==0.6.6.post1 transformers==4.48.0 setuptools"),
    "whisper": (
        "3.11",
        "faster-whisper==1.1.1 ctranslate2==4.5.0 requests setuptools<81 "
        "nvidia-cublas-cu12==12.4.5.8 nvidia-cudnn-cu12==9.1.0.70",
    ),
    "stack": (
        "3.11",
        "torch==2.5.1 torchvision==0.20.1 transformers==4.48.0 accelerate==1.2.1 "
        "diffusers==0.32.2 timm==1.0.13 torchmetrics==1.6.1",
    ),
    "keras": ("3.11", "tensorflow-cpu==2.20.0"),
    "xgboost": ("3.11", "xgboost==3.0.2"),
}


def tool(name):
    """A program of the system. In CI a missing one fails."""
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def needs_root():
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this takes root")


def installer():
    of_shell = (os.environ.get(name, "") for name in ("MAMBA_EXE", "CONDA_EXE"))
    found = next(filter(None, map(shutil.which, ("micromamba", *of_shell, "mamba", "conda"))), None)
    return found or pytest.fail("The tests need conda, mamba or micromamba. Miniforge has two.")


def conda_variables():
    """One package cache for all tests, and the caller's proxy and certificates."""
    passed = ("proxy", "ssl", "cert", "ca_bundle", "pip_", "channel_alias")
    kept = {k: v for k, v in os.environ.items() if any(word in k.lower() for word in passed)}
    if bundle := kept.get("REQUESTS_CA_BUNDLE"):  # mamba would trust only its own list
        kept.setdefault("MAMBA_SSL_VERIFY", bundle)
    return kept | {"CONDA_PKGS_DIRS": str(CACHE / "pkgs"), "CONDA_REGISTER_ENVS": "false"}


def once(name, make):
    CACHE.mkdir(parents=True, exist_ok=True)
    path, done = CACHE / name, CACHE / f"{name}.done"
    with FileLock(CACHE / f"{name}.lock"):
        if not done.exists():
            shutil.rmtree(path, ignore_errors=True)
            make(path)
            done.touch()
    return path


def create(path, specs):
    variables = os.environ | conda_variables()
    variables |= {"HOME": str(CACHE), "MAMBA_ROOT_PREFIX": str(CACHE / "root")}
    variables["CONDA_OVERRIDE_CUDA"] = "99"
    command = [
        installer(),
        "create",
        "--yes",
        "-p",
        path,
        "--override-channels",
        "-c",
        "conda-forge",
    ]
    with FileLock(CACHE / "pkgs.lock"):
        done = subprocess.run([*command, *specs], env=variables, capture_output=True, text=True)
    if done.returncode:
        pytest.exit(f"Could not install {' '.join(specs)}:\n{(done.stdout + done.stderr)[-2000:]}")


def slow(*values):
    """A case that runs only in `make test-real`."""
    return pytest.param(*values, marks=pytest.mark.real)


def prefix(name):
    return once(name, lambda path: create(path, PREFIXES[name].split()))


def uv_variables():
    """One cache, whose files all environments share as hard links: replace them, never edit them.

    uv does not read pip's settings, so the index and the certificates are passed on.
    """
    renamed = {"PIP_INDEX_URL": "UV_DEFAULT_INDEX", "PIP_CERT": "SSL_CERT_FILE"}
    passed = {new: os.environ[old] for old, new in renamed.items() if old in os.environ}
    own = {"UV_CACHE_DIR": str(CACHE / "uv"), "UV_LINK_MODE": "hardlink", "UV_HTTP_TIMEOUT": "600"}
    return passed | own | {"UV_PYTHON_DOWNLOADS": "never"}


def pip_install(path, packages):
    import uv  # the tests on a GPU machine do without it

    command = [uv.find_uv_bin(), "pip", "install", "-q", "--no-config", "-p", path / "bin/python"]
    subprocess.run([*command, *packages.split()], env=os.environ | uv_variables(), check=True)


def framework(name):
    python, packages = FRAMEWORKS[name]

    def make(path):
        create(path, [f"python={python}", "pip"])
        pip_install(path, packages)

    return once(name, make)


def program(name):
    """A conda or a shell."""
    if name in ("micromamba", "bash", "dash"):
        return tool(name)
    return str(prefix("tools") / "bin" / name)


if __name__ == "__main__":
    for name in PREFIXES:
        print(f"{name}: {prefix(name)}", flush=True)
