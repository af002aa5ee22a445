"""bind, unbind, status and run, as users type them."""

import os
import pty
import shutil
import signal
import subprocess

import pytest

from tests.support import standins
from tests.support.machine import snapshot


def test_the_first_example(lab):
    result = lab("bind", "tf14", "--cuda", "8.0", "--cudnn", "6.0")
    assert result.out.startswith("tf14 is bound to CUDA 8.0.61 and cuDNN 6.0.21")
    assert lab.sh("tf14", "nvcc") == "release 8.0, V8.0.61"
    module = standins.site(lab.envs / "tf14") / "tensorflow/libtensorflow_framework.so"
    assert f"libcudnn.so.6 => {lab.view('tf14')}/lib64" in lab.sh("tf14", f"ldd {module}")
    assert lab.sh("other", "echo $CUDA_HOME$LD_LIBRARY_PATH") == ""
    assert lab.findings("tf14") == {}


def test_the_json_of_the_contract(lab):
    assert lab("status", "other", "--json").json == {
        "schema": 1,
        "environment": str(lab.envs / "other"),
        "binding": None,
    }
    root = str(lab.local / "cuda-8.0")
    made = lab("bind", "other", "--cuda", "8", "--json").json
    assert made["binding"] == {
        "cuda": {"version": "8.0.61", "path": root},
        "cudnn": {"version": "6.0.21", "path": root},
    }
    everything = lab("status", "--all", "--json").json["environments"]
    assert [e["binding"] for e in everything] == [made["binding"], None]
    assert lab.components()[0]["used_by"] == [str(lab.envs / "other")]


@pytest.mark.parametrize(
    ("typed", "version"),
    [("11", "11.10.5"), ("11.1", "11.1.74"), ("v11.1.74", "11.1.74"), (" V11.10", "11.10.5")],
)
def test_a_version_is_a_prefix_by_whole_parts(machine, typed, version):
    machine.toolkit("11.1.74"), machine.toolkit("11.10.5"), machine.environment("e")
    machine("bind", "e", "--cuda", typed)
    assert machine.binding("e") == {"cuda": version}


def test_a_path_names_that_very_component_and_none_leaves_one_out(lab):
    standins.cudnn(standins.toolkit(lab.home / "mine", "8.0.44"), "5.1.10")
    lab("bind", "other", "--cuda", "./mine", "--cudnn", "none")
    assert lab.binding("other") == {"cuda": "8.0.44"}
    assert not list(lab.view("other").glob("*/*cudnn*"))


def test_a_release_newer_than_the_catalog_binds(machine):
    machine.toolkit("19.2.7"), machine.environment("e")
    machine("bind", "e", "--cuda", "19")
    assert machine.sh("e", "nvcc; ls $CUDA_HOME/lib64/libcudart.so.19").startswith("release 19.2")


def test_binding_again_changes_nothing_and_a_rebind_says_what_changed(lab):
    lab("bind", "other", "--cuda", "8")
    before, old_view = snapshot(lab.envs), lab.view("other")
    assert "already" in lab("bind", "other", "--cuda", "8").out
    assert "would be" in lab("bind", "other", "--cuda", "10", "--dry-run").out
    assert snapshot(lab.envs) == before
    said = lab("bind", "other", "--cuda", "10", "--cudnn", "none").out
    assert "was 8.0.61" in said and "cuDNN 6.0.21   dropped" in said
    assert (old_view / "lib64/libcudart.so.8.0").exists()


def test_the_view_has_cudas_files_alone(lab):
    root = lab.local / "cuda-8.0"
    for name in ("libcurl.so.4", "libssl.so.3", "libcuda.so.1"):
        standins.library(root / "lib64" / name)
    standins.link(root / "bin/gcc", "/usr/bin/gcc")
    other = standins.cudnn(lab.local / "cudnn-8.0-linux-x64-v7", "7.0.5")
    before = snapshot(lab.local)
    lab("bind", "other", "--cuda", "8", "--cudnn", "7.0")
    view = lab.view("other")
    names = set(os.listdir(view / "lib"))
    assert {"libcudart.so", "libcudart.so.8.0", "libcudart.so.8.0.61", "libcupti.so.8.0"} <= names
    assert not names & {"libcurl.so.4", "libssl.so.3", "libcuda.so.1", "libcudnn.so.6"}
    assert (view / "include/cudnn.h").resolve() == other / "include/cudnn.h"
    assert (view / "bin/gcc").exists() and not (lab.envs / "other/bin/gcc").exists()
    assert snapshot(lab.local) == before


def test_build_only_leaves_the_library_path_alone(lab):
    lab("bind", "other", "--cuda", "10", "--build-only")
    assert lab.sh("other", "echo ${LD_LIBRARY_PATH-unset}; nvcc").startswith("unset\nrelease 10")


def test_an_environments_own_nvcc_is_kept_and_outranked(lab):
    own = standins.write(lab.envs / "other/bin/nvcc", "#!/bin/sh\necho own\n", 0o755)
    assert "--prepend-bin was added" in lab("bind", "other", "--cuda", "8").err
    assert lab.sh("other", "nvcc").startswith("release 8.0")
    lab("unbind", "other")
    assert lab.sh("other", "nvcc") == "own" and own.exists()


def test_a_launcher_serves_an_ide_that_activates_nothing(lab):
    lab("bind", "other", "--cuda", "8")
    assert lab.call([lab.envs / "other/bin/nvcc"]).out.startswith("release 8.0")


def test_unbind_leaves_views_and_idle_deactivate_scripts(lab):
    lab("bind", "other", "--cuda", "8")
    view = lab.view("other")
    assert "no longer bound to CUDA 8.0.61" in lab("unbind", "other").out
    assert lab.binding("other") is None and view.exists()
    assert not os.listdir(lab.envs / "other/bin")
    assert "has no binding" in lab("unbind", "other").out


def test_base_must_be_named_and_draws_a_warning(lab):
    standins.write(lab.root / "conda/conda-meta/history", "")
    active = {"CONDA_PREFIX": lab.root / "conda", "CONDA_DEFAULT_ENV": "base"}
    assert "must be named" in lab.fails("bind", "--cuda", "8", env=active, code=2)
    assert "every shell" in lab("bind", "base", "--cuda", "8").err


def test_a_runtime_only_toolkit_is_called_so(machine):
    machine.toolkit("10.0.130", nvcc=False), machine.environment("e")
    assert "runtime only" in machine("bind", "e", "--cuda", "10").err


def test_an_awkward_path_works_and_an_impossible_one_is_refused(lab):
    prefix = lab.environment('it\'s a "$HOME" `x` ! 日本')
    lab("bind", prefix, "--cuda", "8")
    assert lab.sh(prefix, 'nvcc; ls "$CUDA_HOME/bin"').startswith("release 8.0")
    assert lab.findings(prefix) == {}
    assert "a colon" in lab.fails("bind", lab.environment("a:b"), "--cuda", "8")


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("tf41 --cuda 8", 1, "Did you mean tf14"),
        ("other --cuda 9.0", 1, "This machine has CUDA 8.0.61, 10.0.130"),
        ("other --cuda 9.0", 1, "cudaenv add cuda_9.0.176"),
        ("other --cuda 11.8", 1, "cudaenv bind other --cuda 11.8 --install"),
        ("other --cuda 8.7", 1, "no CUDA 8.7 is known"),
        ("other --cuda 118", 1, "Did you mean CUDA 11.8?"),
        ("other --cuda 10.0 --cudnn 7.9", 1, "Did you mean cuDNN 7.6 or 8.0?"),
        ("other --cuda eight", 2, "not a version"),
        ("other --cuda /nowhere", 1, "does not exist"),
        ("other --cuda 10.0 --cudnn 6.0", 1, "is built for CUDA 8.0, not for 10.0"),
        ("other --cuda 11.8 --install", 1, "no conda, mamba or micromamba"),
        ("other --cuda none", 2, "nothing to bind"),
        ("other", 1, "nothing in other says which CUDA"),
    ],
)
@pytest.mark.sampled
def test_bad_input_is_named_and_the_binding_stays(lab, arguments, code, said):
    lab("bind", "other", "--cuda", "8")
    before = snapshot(lab.envs)
    assert said in lab.fails("bind", *arguments.split(), code=code)
    assert snapshot(lab.envs) == before


def test_at_a_terminal_a_missing_version_is_offered(lab):
    leader, follower = pty.openpty()
    os.write(leader, b"n\n")
    command = [*lab.program, "bind", "other", "--cuda", "11.8"]
    code = subprocess.call(command, env=lab.env(), stdin=follower, stderr=follower)
    assert code == 1 and b"Install CUDA 11.8 from conda-forge? [y/N]" in os.read(leader, 9999)


def test_colour_follows_the_terminal_and_no_color(lab):
    def coloured(more):
        leader, follower = pty.openpty()
        subprocess.call([*lab.program, "doctor", "tf14"], env=lab.env(more), stdout=follower)
        return b"\033[" in os.read(leader, 9999)

    assert coloured({}) and not coloured({"NO_COLOR": "1"})
    assert "\033" not in lab("doctor", "tf14", code=1).out


def test_run_gives_other_hooks_and_config_variables_and_writes_nothing(lab):
    prefix = lab.envs / "other"
    standins.write(prefix / "etc/conda/activate.d/a.sh", "echo noise; export FROM_HOOK=1\n")
    standins.write(prefix / "conda-meta/state", '{"env_vars": {"FROM_CONFIG": "a b"}}')
    lab("bind", "other", "--cuda", "8")
    shutil.rmtree(lab.root / "state")
    before = snapshot(lab.root)
    said = lab.sh("other", "echo $FROM_HOOK $FROM_CONFIG $CONDA_DEFAULT_ENV; cat", input="in")
    assert said == "1 a b other\nin" and snapshot(lab.root) == before


def test_run_becomes_the_command(lab):
    lab("run", "other", "--", "sh", "-c", "exit 7", code=7)
    assert "not found" in lab.fails("run", "other", "--", "no-such-program", code=127)
    lab.fails("run", "other", code=2)
    command = [*lab.program, "run", "other", "--", "sh", "-c", "echo $$; exec sleep 60"]
    with subprocess.Popen(command, env=lab.env(), stdout=subprocess.PIPE) as child:
        assert int(child.stdout.readline()) == child.pid
        child.terminate()
        assert child.wait() == -signal.SIGTERM


def test_shell_gives_a_toolkit_with_no_environment(lab):
    lab("bind", "other", "--cuda", "10")
    script = "nvcc; echo $LD_LIBRARY_PATH; exit 3"
    inner = ["cudaenv", "shell", "--cuda", "8"]
    result = lab("run", "other", "--", *inner, input=script, env={"SHELL": "/bin/bash"}, code=3)
    release, library_path = result.out.splitlines()
    assert release.startswith("release 8.0") and ":" not in library_path
    assert os.path.exists(f"{library_path}/libcudnn.so.6")
    assert lab(*inner[1:], "--", "nvcc").out.startswith("release 8.0")
    assert "--cuda VERSION" in lab.fails("shell", code=2)


@pytest.mark.parametrize(
    ("line", "offered"),
    [("bind t", "tf14"), ("bind tf14 --cuda 1", "10.0.130"), ("remove cudnn 6", "6.0.21")],
)
def test_bash_completes_names_and_versions(lab, line, offered):
    words = f"COMP_WORDS=(cudaenv {line}); COMP_CWORD={len(line.split())}"
    script = f'eval "$(cudaenv completion bash)"; {words}; _cudaenv_completion cudaenv'
    assert lab.paste(script + '; echo "${COMPREPLY[@]}"').out.split() == [offered]


def test_every_command_has_help_with_an_example(machine):
    from cudaenv import __version__
    from cudaenv.cli import app

    assert machine("--version").out == f"cudaenv {__version__}\n"
    for command in app.build().registered_commands:
        assert "Example" in machine(command.name, "--help").out


def test_other_systems_get_one_line(machine):
    import sys

    code = "import sys; sys.platform = 'darwin'; from cudaenv.cli.entry import main; main()"
    said = machine.call([sys.executable, "-c", code], code=1).err
    assert "for Linux" in said and said.count("\n") == 1


def test_a_components_cxx_runtime_is_linked_only_where_the_systems_is_too_old(lab):
    for version, is_linked in (("GLIBCXX_3.4", False), ("GLIBCXX_3.4.99", True)):
        root = standins.nccl(lab.local / "nccl")
        script = standins.write(lab.root / f"{version}.map", f"{version} {{ global: *; }};")
        flags = [f"-Wl,--version-script={script}"]
        own = standins.library(
            root / f"lib/{version}", "libstdc++.so.6", source="void f() {}", flags=flags
        )
        standins.link(root / "lib/libstdc++.so.6", own)
        standins.chain(
            root / "lib", "libnccl", "2", "2.18.3", "void f(); void *g = f;", needs=[own]
        )
        lab("bind", "other", "--cuda", "8", "--nccl", "2")
        assert len(list(lab.view("other").glob("lib64/libstdc++.so*"))) == 2 * is_linked


def test_commands_in_hints_can_be_pasted(lab):
    prefix = lab.environment("a b")
    lab("bind", prefix, "--cuda", "8")
    assert f"-p '{prefix}' ipykernel" in lab("export", "kernel", prefix).err
    assert "export kernel 'a b'" in lab("bind", prefix, "--cuda", "10").err
    assert "export kernel 'a b' --forget" in lab("unbind", prefix).err
    download = standins.write(lab.home / "file (1)", "")
    assert f"add '{download}'" in lab.fails("bind", prefix, "--cuda", download)


def test_mistakes_with_projects_and_downloads_name_the_next_step(machine):
    standins.write(machine.home / "cudaenv.yml", "cuda: 8\n")
    assert "--env" in machine.fails("lock", code=2)
    standins.write(machine.home / "cudaenv.lock", "format: 1\n")
    assert "delete it to get a new one" in machine.fails("sync")
    assert "Save the download" in machine.fails("add", "/dev/null")
