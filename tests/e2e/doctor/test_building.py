"""Each fault of building, beside its healthy twin."""

import pytest

from cudaenv.doctor.checks import building
from cudaenv.doctor.examine import examine
from cudaenv.doctor.facts.gather import gather
from cudaenv.machine.host import Host
from tests.support import standins


@pytest.fixture
def env(machine):
    return machine.environment("e")


def test_no_compiler(machine, env):
    standins.torch(env), standins.distribution(env, "deepspeed", "0.14.0")
    machine.toolkit("12.4.127")
    machine.paste(machine.only("compiler-missing", "warning", "e")["fix"])
    assert machine.findings("e") == {}


def test_an_inherited_variable_picks_another_compiler(machine, env):
    standins.torch(env)
    other = {"CUDA_PATH": machine.toolkit()}
    assert machine.findings("e", env=other) == {}  # nothing compiles
    log = "The detected CUDA version (8.0) mismatches the version that was used to compile PyTorch"
    assert machine("explain", log, "--env", "e", "--json", env=other).json["explanations"][0][
        "confirmed"
    ]
    standins.distribution(env, "deepspeed", "0.16.4")
    found = machine.only("compiler-mismatch", "warning", "e", env=other)
    assert "by CUDA_PATH" in found["text"] and "bind e --cuda 12.4" in found["fix"]
    assert machine.findings("e", env={"CUDA_PATH": machine.toolkit("12.6.77")}) == {}


def test_a_gcc_link_in_the_toolkit_counts_as_chosen(machine, env):
    root = machine.toolkit("10.0.130", gcc_limit=7)
    assert "--gcc 7 --install" in machine("bind", "e", "--cuda", "10").err
    assert "up to 7" in machine.only("gcc-too-new", "warning", "e")["message"]
    standins.write(root / "bin/gcc", "#!/bin/sh\necho 7.5.0\n", 0o755)
    assert "gcc" not in machine("bind", "e", "--cuda", "10").err
    assert machine.findings("e") == {}


@pytest.mark.parametrize(("minor", "ids"), [(41, ["glibc-too-new"]), (40, [])])
def test_the_glibc_headers_are_those_that_the_compiler_uses(machine, env, minor, ids):
    headers = standins.write(
        machine.root / "glibc/features.h", f"#define __GLIBC_MINOR__ {minor}\n"
    )
    script = f'#!/bin/sh\nexec /usr/bin/gcc -isystem {headers.parent} "$@"\n'
    standins.write(machine.root / "bin/gcc", script, 0o755)
    said = machine("bind", "e", "--cuda", machine.toolkit("12.9.79")).err
    assert ("glibc 2.41" in said) == bool(ids) and list(machine.findings("e")) == ids


def test_xla_lacks_its_tools_or_gets_an_old_ptxas(machine, env, monkeypatch):
    standins.tensorflow_2(env, "2.12.0", "11.8")
    machine.toolkit("11.8.89", cudnn="8.6.0")
    machine("bind", "e")
    assert machine.findings("e") == {}
    machine("bind", "e", "--cuda", machine.toolkit("11.2.152"), "--cudnn", "8.6")
    assert "older than the 11.8" in machine.findings("e")["xla-tools"]["message"]
    machine("unbind", "e")
    monkeypatch.setattr("cudaenv.doctor.facts.compilers._USUAL_HOME", "/nowhere")
    monkeypatch.setattr("os.environ", machine.env())
    from cudaenv.environments.conda import CondaEnvironment

    environment = CondaEnvironment(env)
    found = examine(environment, gather(environment, Host()), [building.xla_tools]).findings
    assert "nvvm/libdevice and ptxas" in found[0].message
