"""Each export, read by its real reader."""

import json
import shlex
from pathlib import Path

import pytest
from dotenv import dotenv_values
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.support import material, shells, standins
from tests.support.standins import write

LMOD = "/usr/share/lmod/lmod/libexec/lmod"
AWKWARD = ["a", " ", "'", '"', "$HOME", "$(id)", "`id`", "!", "\\", "[a]", "{", "}", "#", "é", "%"]
names = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=4).map(lambda p: f"e{''.join(p)}e")
some = settings(max_examples=8, suppress_health_check=list(HealthCheck))


def bound(lab, name):
    prefix = lab.environment(name)
    return prefix, lab("bind", prefix, "--cuda", "8", "--json").json["view"]


def seen(lab, *names):
    return [shells.variables_in(lab.home / name) for name in names]


@pytest.mark.parametrize("reader", ["lmod", "modules"])
@some
@given(name=names)
@example(name="a b$HOME$(id)`id`![a]{}#%é日")
@pytest.mark.sampled
def test_a_modulefile_loads_and_unloads_cleanly(lab, reader, name):
    material.tool("lua5.3" if reader == "lmod" else "bash")
    program = LMOD if reader == "lmod" else material.prefix("modules") / "bin/modulecmd"
    prefix, view = bound(lab, name)
    if set(name) & set('"\\') or {" ", "'"} <= set(name):
        assert "cannot hold" in lab.fails("export", "modulefile", prefix)
        return
    write(lab.home / "modules/tf", lab("export", "modulefile", prefix).out)
    steps = [f'eval "$({program} bash {verb} tf)"; env -0 > {verb}' for verb in ("load", "unload")]
    before = {"MODULEPATH": lab.home / "modules", "LD_LIBRARY_PATH": "/a", "XLA_FLAGS": "--x"}
    assert "release 8.0" in lab.paste(f"{steps[0]}; nvcc; {steps[1]}", env=before).out
    loaded, unloaded = seen(lab, "load", "unload")
    assert (loaded["CUDA_HOME"], loaded["LD_LIBRARY_PATH"]) == (view, f"{view}/lib64:/a")
    assert (unloaded["LD_LIBRARY_PATH"], unloaded["XLA_FLAGS"]) == ("/a", "--x")
    assert not [k for k, v in unloaded.items() if f"{lab.envs}/" in v and "LMOD" not in k]


@some
@given(name=names)
def test_a_profile_works_under_an_empty_environment(lab, name):
    prefix, view = bound(lab, name)
    write(lab.home / "profile", lab("export", "profile", prefix).out)
    script = ". ./profile; . ./profile; nvcc; /usr/bin/env -0 > seen"
    assert "release 8.0" in lab.call(["env", "-i", "/bin/sh", "-euc", script]).out
    assert seen(lab, "seen")[0]["LD_LIBRARY_PATH"] == f"{view}/lib64"


@some
@given(name=names)
def test_a_dotenv_file(lab, monkeypatch, name):
    prefix, view = bound(lab, name)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/a")
    text = lab("export", "dotenv", prefix, env={"LD_LIBRARY_PATH": "/a"}).out
    values = dotenv_values(write(lab.home / ".env", text))
    assert (values["CUDA_HOME"], values["LD_LIBRARY_PATH"]) == (view, f"{view}/lib64:/a")


CLIENT = """
import sys
from jupyter_client.manager import run_kernel
with run_kernel(kernel_name=sys.argv[1]) as client:
    code = "import ctypes; print(ctypes.CDLL('libcudnn.so.6').cudnnGetVersion())"
    client.execute_interactive(code)
"""


def test_a_real_jupyter_kernel_loads_the_bound_library(lab):
    python = material.prefix("jupyter") / "bin/python"
    prefix, _ = bound(lab, "note $book")
    write(prefix / "bin/python", f'#!/bin/sh\nexec {python} "$@"\n', 0o755)
    assert "ipykernel" in lab("export", "kernel", prefix, "--install").err
    assert lab.call([python, "-c", CLIENT, "cudaenv-note__book"]).out.strip() == "6021"
    assert lab.findings(prefix) == {}
    lab("bind", prefix, "--cuda", "10")
    lab.paste(lab.only("export-stale", "warning", prefix)["fix"])
    assert lab.findings(prefix) == {}
    lab("export", "kernel", prefix, "--forget")
    assert not list(lab.home.glob(".local/share/jupyter/kernels/*"))


def test_a_kernel_of_the_users_is_not_overwritten(lab):
    theirs = write(lab.home / ".local/share/jupyter/kernels/cudaenv-other/kernel.json", "{}")
    bound(lab, "other")
    written = lab("export", "kernel", "other", "--install").out.split()[-1]
    assert theirs.read_text() == "{}" and "env" in json.loads(Path(written).read_text())


def test_a_rebind_makes_an_export_stale_and_says_so(lab):
    assert "no binding to export" in lab.fails("export", "profile", "other")
    bound(lab, "other"), lab("export", "modulefile", "other")
    assert "exported modulefile" in lab("bind", "other", "--cuda", "10").err
    lab.paste(lab.only("export-stale", "warning", "other")["fix"])
    assert lab.findings("other") == {}


def test_real_open_mpi_runs_ranks_on_the_bound_libraries(lab):
    lab("bind", "other", "--cuda", "8", "--mpi", material.prefix("openmpi"))
    source = """#include <mpi.h>
    #include <stdio.h>
    int cudnnGetVersion(void);
    int main() { int r; MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &r);
        printf("%d:%d\\n", r, cudnnGetVersion()); MPI_Finalize(); }"""
    write(lab.home / "main.c", source)
    lab.sh("other", "mpicc main.c -L$CUDA_HOME/lib64 -lcudnn -o main")
    mpirun = [lab.envs / "other/bin/mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3"]
    mpirun += ["--mca", "btl", "self,vader", "--mca", "plm_rsh_agent", "false"]
    ranks = lab.call([*mpirun, *lab.program, "run", "other", "--", "./main"]).out
    assert sorted(ranks.split()) == ["0:6021", "1:6021", "2:6021"]
    report = lab("doctor", "other", "--via", shlex.join(map(str, mpirun)), "--json").json
    assert len(report["nodes"][0]["names"]) == 1


def test_an_environment_that_needs_no_binding_exports(machine):
    prefix = machine.environment("e")
    standins.torch(prefix)
    kernel = machine("export", "kernel", "e").json
    assert kernel["argv"][0] == f"{prefix}/bin/python" and list(kernel["env"]) == ["PATH"]
    assert machine.findings("e") == {}
    standins.tensorflow_1_4(machine.environment("old"))
    assert "cudaenv bind old --install" in machine.fails("export", "kernel", "old")
