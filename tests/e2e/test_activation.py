"""Each scenario is played twice, unbound and then bound, and the variables are compared."""

import shutil

import pytest

from tests.support import material, shells, standins

PAIRS = [("conda", "bash"), ("conda", "tcsh"), ("mamba", "bash")]
PAIRS += [("micromamba", shell) for shell in ("bash", "zsh", "dash", "fish")]
# conda is slow, and mamba activates with micromamba's code. Each shell's hooks are run above.
OTHER_PAIRS = [(conda, shell) for conda in ("conda", "mamba") for shell in ("zsh", "dash", "fish")]
CONDAS = ["conda", "mamba", "micromamba"]
everywhere = pytest.mark.parametrize(
    ("conda", "shell"), [*PAIRS, *(material.slow(*pair) for pair in OTHER_PAIRS)]
)
in_bash = pytest.mark.parametrize("conda", CONDAS)
HOMES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDADIR", "CUDAToolkit_ROOT")
TOOLKITS = {"X": "8.0", "Y": "10.0", "base": "9.0"}


@pytest.fixture
def machine(machine):
    for version in ("8.0.61", "9.0.176", "10.0.130"):
        machine.toolkit(version)
    for name in "XYU":
        machine.environment(name)
    standins.write(machine.root / "conda/conda-meta/history", "")
    machine.variables["CONDA_ROOT_PREFIX"] = machine.root / "conda"
    return machine


def with_binding(variables, view):
    """What a binding must make of an unbound environment's variables."""
    if view is None:
        return variables
    wanted = variables | dict.fromkeys(HOMES, str(view)) | {"CUDACXX": f"{view}/bin/nvcc"}
    for name, mark, entry in (
        ("LD_LIBRARY_PATH", ":", f"{view}/lib64"),
        ("LIBRARY_PATH", ":", f"{view}/lib64:{view}/lib64/stubs"),
        ("XLA_FLAGS", " ", f"--xla_gpu_cuda_data_dir={view}"),
    ):
        wanted[name] = mark.join(filter(None, [entry, variables.get(name)]))
    return wanted


def without_bookkeeping(variables):
    ours = ("_CUDAENV_", "CUDAENV_VIEW", "CUDAENV_PREFIX")
    return {name: value for name, value in variables.items() if not name.startswith(ours)}


def bind_all(machine):
    bind = [(n, machine("bind", n, "--cuda", v, "--json")) for n, v in TOOLKITS.items()]
    return {name[0].upper(): result.json["view"] for name, result in bind} | {"-": None}


def check(machine, conda, shell, steps, in_force, **more):
    """`in_force` names the binding that must apply after each step."""
    unbound, plain = shells.play(machine, conda, shell, steps, **more)
    views = bind_all(machine)
    bound, result = shells.play(machine, conda, shell, steps, **more)
    assert (result.out, result.err) == (plain.out, plain.err)
    for number, (name, before, after) in enumerate(
        zip(f"-{in_force}", unbound, bound, strict=True)
    ):
        seen = after if name == "-" else without_bookkeeping(after)
        assert seen == with_binding(before, views[name]), f"after step {number}"
    return bound


@pytest.mark.parametrize(("conda", "shell"), [*PAIRS, *OTHER_PAIRS])
@pytest.mark.sampled
def test_on_and_off_restores_unset_empty_and_set_values(machine, conda, shell):
    toolkit = machine.local / "cuda-8.0"
    steps = ["activate X", "deactivate"]
    for library_path, home in (("", ""), ("/a:/b", "/c"), (f"{toolkit}/lib64", str(toolkit))):
        steps += [("set", "LD_LIBRARY_PATH", library_path), ("set", "CUDA_HOME", home), *steps[:2]]
    check(machine, conda, shell, steps, "X-" + "--X-" * 3)


@in_bash
@pytest.mark.real
def test_twenty_rounds_leave_nothing(machine, conda):
    bind_all(machine)
    steps = ["activate X", "deactivate"] * 20
    seen, _ = shells.play(machine, conda, "bash", steps, env={"LD_LIBRARY_PATH": "/a"})
    assert seen[-2] == seen[1] and seen[-1] == seen[2]
    assert seen[-1]["LD_LIBRARY_PATH"] == "/a" and "CUDA_HOME" not in seen[-1]


@everywhere
@pytest.mark.sampled
def test_direct_switches_and_stacks(machine, conda, shell):
    steps = [f"activate {name}" for name in "XXYUX"] + ["deactivate"] * 4
    steps += ["activate X", "activate --stack Y", "deactivate", "activate --stack U"]
    check(machine, conda, shell, steps + ["deactivate"] * 2, "XXY-X-YX-" + "XYXXX-")


@pytest.mark.real
@everywhere
def test_a_bound_base_lies_under_all(machine, conda, shell):
    steps = ["activate base", "activate X", "activate --stack Y", "deactivate", "activate U"]
    check(machine, conda, shell, steps + ["deactivate"] * 3, "BXYX-XB-")


@everywhere
@pytest.mark.sampled
def test_nvcc_follows_the_active_environment(machine, conda, shell):
    bind_all(machine)
    standins.write(machine.root / "bin/nvcc", "#!/bin/sh\necho system\n", 0o755)
    steps = [step for name in "XYU" for step in (f"activate {name}", ("sh", "env nvcc"))]
    _, result = shells.play(machine, conda, shell, steps)
    assert result.out.splitlines() == ["release 8.0, V8.0.61", "release 10.0, V10.0.130", "system"]


@pytest.mark.real
@in_bash
def test_reactivation_after_a_real_install(machine, conda):
    machine.use_conda()
    views = bind_all(machine)
    install = "install -qy --override-channels -c conda-forge --no-deps tzdata >/dev/null"
    seen, _ = shells.play(machine, conda, "bash", ["activate X", install, "deactivate"])
    assert list((machine.envs / "X/conda-meta").glob("tzdata-*"))
    assert seen[2] == seen[1] and seen[2]["LD_LIBRARY_PATH"] == f"{views['X']}/lib64"
    assert "LD_LIBRARY_PATH" not in seen[3] and seen[3] == without_bookkeeping(seen[3])


@everywhere
@pytest.mark.sampled
def test_what_the_user_edits_meanwhile_stays(machine, conda, shell):
    bind_all(machine)
    edits = [("prepend", "PATH", "/p"), ("prepend", "LD_LIBRARY_PATH", "/l")]
    steps = ["activate X", *edits, ("set", "CUDA_HOME", "/mine"), "deactivate"]
    seen, _ = shells.play(machine, conda, shell, steps, env={"LD_LIBRARY_PATH": "/a"})
    assert (seen[-1]["LD_LIBRARY_PATH"], seen[-1]["CUDA_HOME"]) == ("/l:/a", "/mine")
    assert "/p" in seen[-1]["PATH"].split(":") and "CUDA_PATH" not in seen[-1]


@pytest.mark.real
@everywhere
def test_a_subshell_switches_by_itself(machine, conda, shell):
    steps = ["activate X", ("subshell", ["deactivate"]), ("subshell", ["activate Y"]), "deactivate"]
    check(machine, conda, shell, steps, "X-XYX-")


@everywhere
@pytest.mark.sampled
def test_bind_rebind_and_unbind_under_an_active_shell(machine, conda, shell):
    def quietly(words):
        return "sh", f"sh -c 'cudaenv {words} >/dev/null'"

    steps = ["activate X", quietly("bind --cuda 8.0"), "deactivate", "activate X"]
    steps += [quietly("bind --cuda 10.0"), ("sh", "env nvcc"), "deactivate", "activate X"]
    steps += [("sh", "env nvcc"), quietly("unbind"), "deactivate"]
    seen, result = shells.play(machine, conda, shell, steps)
    assert result.out.splitlines() == ["release 8.0, V8.0.61", "release 10.0, V10.0.130"]
    assert seen[3] == seen[7] == seen[-1] == without_bookkeeping(seen[-1])
    assert "CUDA_HOME" not in seen[-1]


@in_bash
def test_conda_run_and_strict_scripts(machine, conda):
    views = bind_all(machine)
    del machine.variables["CONDA_ROOT_PREFIX"]  # `conda run` looks for conda there
    ran = machine.call([material.program(conda), "run", "-n", "X", "printenv", "CUDA_HOME"])
    assert ran.out.strip() == views["X"]
    lines = [shells.hook(machine, conda, "bash"), "set -euo pipefail", f"{conda} activate X"]
    lines += ["echo $CUDA_HOME", f"{conda} deactivate", "echo ${CUDA_HOME-unset}"]
    assert machine.call(["bash", "-c", "; ".join(lines)]).out.split() == [views["X"], "unset"]


@in_bash
@pytest.mark.parametrize("name", ["a-package", "~~later"])
@pytest.mark.sampled
def test_beside_another_packages_hook(machine, conda, name):
    folder = machine.envs / "X/etc/conda"
    on = "export OLD_HOME=$CUDA_HOME CUDA_HOME=/pkg LD_LIBRARY_PATH=/pkg/lib:$LD_LIBRARY_PATH\n"
    off = (
        "export CUDA_HOME=$OLD_HOME LD_LIBRARY_PATH=${LD_LIBRARY_PATH#/pkg/lib:}; unset OLD_HOME\n"
    )
    standins.write(folder / f"activate.d/{name}.sh", on)
    standins.write(folder / f"deactivate.d/{name}.sh", off)
    views = bind_all(machine)
    before = {"LD_LIBRARY_PATH": "/a", "CUDA_HOME": "/c"}
    seen, _ = shells.play(machine, conda, "bash", ["activate X", "deactivate"], env=before)
    assert f"{views['X']}/lib64" in seen[1]["LD_LIBRARY_PATH"].split(":")
    assert {variable: seen[2][variable] for variable in before} == before


@in_bash
@pytest.mark.sampled
def test_a_clone_works_without_the_original(machine, conda):
    machine.use_conda(program := material.program(conda))
    original, copy = machine.envs / "X", machine.envs / "copy"
    shutil.rmtree(original)
    machine.call([program, "create", "-qy", "-p", original, "--no-deps", "tzdata"])
    standins.tensorflow_1_4(original)
    standins.cudnn(machine.local / "cuda-8.0")
    machine("bind", "X")
    machine.call([program, "create", "-qy", "-p", copy, "--clone", original])
    machine.call([program, "env", "remove", "-qy", "-p", original])
    shutil.rmtree(original, ignore_errors=True)
    assert [c["version"] for c in machine.components()][:1] == ["8.0.61"]
    if conda != "conda":  # it copies packages alone
        assert machine.binding("copy") is None
        standins.tensorflow_1_4(copy)
    machine("doctor", "copy", "--fix", "--yes")
    assert machine.findings("copy") == {}
    assert machine.sh("copy", "nvcc; ls $CUDA_HOME/lib64/libcudnn.so.6").startswith("release 8.0")


def test_a_renamed_environment_keeps_its_binding(machine):
    machine.use_conda(program := material.program("conda"))
    machine("bind", "X", "--cuda", "8")
    machine.call([program, "rename", "-y", "-n", "X", "Z"])
    machine("doctor", "Z", "--fix", "--yes")
    assert machine.sh("Z", "nvcc") == "release 8.0, V8.0.61"


@in_bash
def test_prepend_bin_and_its_one_leak(machine, conda):
    machine("bind", "X", "--cuda", "8", "--prepend-bin")
    view = machine.view("X")
    assert not (machine.envs / "X/bin/nvcc").exists()
    steps = ["activate X", "deactivate", "activate X", "activate U"]
    seen, _ = shells.play(machine, conda, "bash", steps)
    assert seen[1]["PATH"].startswith(f"{view}/bin:") and str(view) not in seen[2]["PATH"]
    assert "path-leak" in machine.findings(env=seen[-1])
