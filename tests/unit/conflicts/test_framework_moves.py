"""With no index: the framework moves last, and only to a build that runs on the GPU."""

import pytest

from cudaenv.doctor.examine import examine
from cudaenv.doctor.explain import matching
from cudaenv.doctor.explain.answers import Explainer
from cudaenv.doctor.facts import machine
from cudaenv.doctor.facts.gather import gather
from cudaenv.environments.conda import CondaEnvironment
from tests.support import standins
from tests.support.standins import distribution, site, write

GONE = "ModuleNotFoundError: No module named 'torch._six'"


@pytest.fixture
def env(tmp_path, monkeypatch):
    for name in ("CUDAENV_HOST_ROOT", "CUDAENV_HOME", "CUDAENV_SEARCH_PATH", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    write(tmp_path / "e/conda-meta/history", "")
    standins.torch(tmp_path / "e")
    return tmp_path / "e"


def first(text, env=None, gpu=None):
    environment = env and CondaEnvironment(env)
    report = env and examine(environment, gather(environment, machine.to_examine(None, gpu)))
    answer = Explainer(environment, report).answers(matching.in_text(text), text)[0]
    return answer.cause or answer.meaning


def test_it_goes_back_only_as_far_as_the_card_allows(env):
    (env / "lib/python3.11").rename(env / "lib/python3.10")
    assert "install torch==1.13.1 'numpy<2'" in first(GONE, env, "A100").fix
    fix = first(GONE, env, "RTX 5090").fix
    assert "pip" not in fix and "collections.abc" in fix and "this GPU" in fix
    assert "pip" not in first(GONE).fix


def test_the_importer_gives_way_before_the_framework(env):
    stated = ["torch>=2.6; extra == 'torch'"]
    distribution(env, "models", "4.5", ["models/__init__.py"], stated)
    path = write(site(env) / "models/__init__.py", "torch.later()")
    log = f'File "{path}", line 1, in <module>\n  torch.later()\n'
    log += "AttributeError: module 'torch' has no attribute 'later'"
    assert first(log, env).fix.endswith("install 'models[torch]<4.5' torch==2.5.1")


def test_conda_is_told_to_keep_its_gpu_build(env):
    for record in ("pytorch-2.5.1-cuda126_0", "numpy-1.26.4-py310_0"):
        write(env / f"conda-meta/{record}.json", "{}")
    distribution(env, "numpy", "1.26.4", ["numpy/__init__.py"])
    fix = first("AttributeError: module 'numpy' has no attribute 'float'", env).fix
    assert fix.startswith("CONDA_OVERRIDE_CUDA=12.4 ")
    assert fix.endswith("numpy==1.23.5 pytorch=2.5.1=cuda126_0")


def test_a_name_inside_a_module_that_goes_later(env):
    text = "ImportError: cannot import name 'packaging' from 'pkg_resources'"
    assert first(text).fix == "pip install 'setuptools<70'"


def test_a_missing_companion_comes_in_the_frameworks_release(env):
    text = "ValueError: Decoding is not possible. Please run `pip install torchcodec`."
    assert first(text, env).fix.endswith("install 'torchcodec==0.1.*' torch==2.5.1")
    assert first(text.replace("torchcodec", "unheard-of"), env).id == "unknown-error"


def test_another_broken_limit_confirms_nothing(env):
    distribution(env, "models", "4.5", requires=["torch>=2.6"])
    assert "models" not in first("TypeError: Descriptors cannot be created directly", env).fix


def test_jax_on_the_cpu_takes_its_jaxlib_along(env):
    distribution(env, "jax", "0.4.30", ["jax/__init__.py"]), distribution(env, "jaxlib", "0.4.30")
    fix = first("AttributeError: module 'jax.random' has no attribute 'KeyArray'", env).fix
    assert "install jax==0.4.23 'jaxlib<=0.4.23'" in fix


def test_an_unsafe_default_is_explained_and_never_brought_back(env):
    fix = first("_pickle.UnpicklingError: Weights only load failed. Re-running").fix
    assert "runs any code" in fix and all(line.startswith("# ") for line in fix.splitlines())


FLASH = """Collecting flash-attn==2.6.3
  Getting requirements to build wheel ... error
      Traceback (most recent call last):
        File "/tmp/pip-build-env-x/overlay/lib/python3.10/site-packages/setuptools/build_meta.py", line 320, in run_setup
          exec(code, locals())
        File "<string>", line 21, in <module>
      ModuleNotFoundError: No module named 'torch'
"""  # noqa: E501
HANDLED = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nKeyError: 1\n'


def test_what_was_being_handled_follows_the_end_of_a_chain_of_any_length(env):
    during = "During handling of the above exception, another exception occurred:\n"
    text = (HANDLED + during) * 3000 + HANDLED.replace("KeyError: 1", GONE) + during + HANDLED
    answers = Explainer(None, None).answers([], text)
    assert [answer.meaning.id for answer in answers] == ["unknown-error", "dependency-version"]


@pytest.mark.parametrize(
    ("text", "id_", "said"),
    [
        (FLASH, "install-failed", "pip install flash-attn==2.6.3 --no-build-isolation"),
        (
            "ERROR: No matching distribution found for torch==1.7.1+cu110",
            "install-failed",
            "whl/cu110",
        ),
        (
            "ERROR: No matching distribution found for tensorflow==1.15",
            "install-failed",
            "python=3.7",
        ),
        ("ERROR: No matching distribution found for cv2", "install-failed", "opencv-python"),
        ("fatal error: THC/THC.h: No such file or directory", "dependency-version", "ATen"),
        (
            "train.py: error: unrecognized arguments: --local-rank=0",
            "dependency-version",
            "add_argument",
        ),
        ("ImportError: libGL.so.1: cannot open shared object file", "library-missing", "headless"),
        ("module 'numpy' has no attribute 'float'", "dependency-version", "'numpy<1.24'"),
        (
            "AttributeError: 'DataFrame' object has no attribute 'append'",
            "dependency-version",
            "pandas<2",
        ),
        (
            "ModuleNotFoundError: No module named 'distutils'",
            "dependency-version",
            "install setuptools",
        ),
        (
            f"{HANDLED}slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.",
            "job-killed",
            "--mem",
        ),
        (f"{HANDLED}epoch 1\nKilled\n", "job-killed", "memory"),
        (
            "RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error.",
            "out-of-space",
            "shm",
        ),
        ("OSError: [Errno 122] Disk quota exceeded", "out-of-space", "HF_HOME"),
        (
            "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL",
            "job-hung",
            "NCCL_DEBUG",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_the_other_kinds(env, text, id_, said):
    found = first(text)
    assert found.id == id_ and said in found.fix
