"""A binding for building, on stand-in toolkits with the real gcc and linker."""

import json

import pytest
from dotenv import dotenv_values

from tests.support import material, standins
from tests.support.machine import snapshot
from tests.support.standins import write

LMOD = "/usr/share/lmod/lmod/libexec/lmod"
TARGETS = "TORCH_CUDA_ARCH_LIST"
SHOW = f'echo "${TARGETS}" "$CUDAARCHS"'
USES_CURAND = "int curandVersion(void); int main(void) { return curandVersion() != 12040; }"


@pytest.fixture
def env(machine):
    machine.toolkit("12.4.127")
    return machine.environment("e")


def bind(machine, *more, **options):
    return machine("bind", "e", "--cuda", "12.4", *more, **options)


def test_targets_reach_the_build_unless_the_user_has_some(machine, env):
    assert "8.0;9.0" in bind(machine, "--build-only", "--gpu", "H100, A100").out
    assert machine.sh("e", SHOW) == "8.0;9.0 80;90"
    assert machine.sh("e", SHOW, env={TARGETS: "7.5"}) == "7.5 80;90"
    assert machine.findings("e", env={TARGETS: "7.5"}) == {}


def test_gpus_mean_nothing_without_nvcc(machine):
    machine.toolkit("11.8.89", nvcc=False), machine.environment("e")
    assert "--gpu has no effect" in machine("bind", "e", "--cuda", "11.8", "--gpu", "A100").err


def test_targets_come_from_this_machines_gpus(machine, env):
    information = machine.root / "host/proc/driver/nvidia/gpus/0000:01:00.0/information"
    write(information, "Model: \t\t NVIDIA GeForce RTX 3090\n")
    assert bind(machine, "--build-only").err == ""
    assert machine.sh("e", SHOW) == "8.6 86"


@pytest.mark.parametrize("reader", ["lmod", "modules"])
@pytest.mark.parametrize("users", [None, "7.5"])
def test_a_modulefile_leaves_the_users_targets(machine, env, reader, users):
    material.tool("lua5.3" if reader == "lmod" else "bash")
    program = LMOD if reader == "lmod" else material.prefix("modules") / "bin/modulecmd"
    bind(machine, "--build-only", "--gpu", "A100,H100")
    write(machine.home / "modules/e", machine("export", "modulefile", "e").out)
    steps = [f'eval "$({program} bash {verb} e)"; {SHOW}' for verb in ("load", "unload")]
    variables = {"MODULEPATH": machine.home / "modules", TARGETS: users}
    loaded, unloaded = machine.paste("; ".join(steps), env=variables).out.splitlines()
    assert (loaded, unloaded.strip()) == (f"{users or '8.0;9.0'} 80;90", users or "")


def test_a_dotenv_file_and_a_kernel_leave_out_the_users_targets(machine, env):
    standins.distribution(env, "ipykernel", "6.29.0")
    bind(machine, "--build-only", "--gpu", "A100,H100")
    own = {TARGETS: "7.5"}
    dotenv = dotenv_values(write(machine.home / "f", machine("export", "dotenv", "e", env=own).out))
    kernel = json.loads(machine("export", "kernel", "e", env=own).out)["env"]
    assert dotenv["CUDAARCHS"] == kernel["CUDAARCHS"] == "80;90"
    assert TARGETS not in dotenv and TARGETS not in kernel


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        (["--cuda", "12.4", "--gpu", "H1000"], 2, "Similar names: H100"),
        (["--cuda", "12.4", "--gpu", "A100,"], 2, "is not a GPU"),
        (["--cuda", "9.0", "--accept-eula"], 1, "no gcc that fits"),
    ],
)
def test_bad_input_leaves_the_earlier_binding(machine, env, options, code, said):
    bind(machine)
    before = snapshot(env)
    mirror = {"CUDAENV_NVIDIA_MIRROR": machine.root / "no-mirror"}
    command = ["bind", "e", "--build-only", "--install", *options]
    assert said in machine.fails(*command, code=code, env=mirror)
    assert snapshot(env) == before and not list(machine.store.glob("*"))


@pytest.mark.parametrize("options", [[], ["--build-only"]])
def test_what_is_linked_loads(machine, env, options):
    bind(machine, *options)
    write(machine.home / "main.c", USES_CURAND)
    machine.sh("e", "gcc main.c -lcurand -o main && ./main")


@pytest.mark.parametrize("option", ["--build-only", "--for-building"])
def test_plain_gcc_finds_the_headers(machine, env, option):
    bind(machine, option)
    write(machine.home / "a.c", "#include <cuda_runtime_api.h>\n")
    assert str(machine.view("e")) in machine.sh("e", "gcc -M a.c")


def test_the_driver_can_be_linked_with_no_stub_and_no_link_name(machine):
    machine.toolkit("11.8.89", nvcc=False), machine.environment("e")
    driver = standins.library(machine.root / "driver/libcuda.so.1", source="int cuInit() {}").parent
    write(machine.home / "main.c", "int cuInit(); int main(void) { return cuInit(); }")
    link = f"gcc main.c -L{driver} -lcuda -o main"
    assert "cannot find -lcuda" in machine.paste(link, code=1).err
    machine("bind", "e", "--cuda", "11.8")
    assert "libcuda.so.1" in machine.sh("e", f"{link} && readelf -d main")


def test_deepspeed_needs_curand_for_the_linker(machine, env):
    standins.torch(env), standins.distribution(env, "deepspeed", "0.14.0")
    for path in machine.local.glob("*/lib64/libcurand*"):
        path.unlink()
    bind(machine, "--build-only")
    assert "nvidia-curand-cu12" in machine.only("link-name-missing", "warning", "e")["fix"]
    standins.wheel(env, "curand", "10.3.5", "libcurand.so.10")
    bind(machine, "--build-only")
    assert machine.findings("e") == {}


def test_beside_xla_a_build_only_binding_brings_no_ptxas(machine, env):
    bind(machine, "--build-only")
    assert (env / "bin/ptxas").exists()
    standins.tensorflow_2(env, "2.17.0", "12.3")
    bind(machine, "--build-only")
    assert (env / "bin/nvcc").exists() and not (env / "bin/ptxas").exists()
