"""`bind --always`, under real Pythons from 2.7 to the newest."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import material, standins
from tests.support.machine import snapshot
from tests.support.standins import write

PYTHONS = ["2.7", "3.7", "3.15"]
CUDART = (
    "import ctypes; print(ctypes.CDLL('libcudart.so.%s').cudartVersion())"  # by the real loader
)
CUDA_8, CUDA_10 = CUDART % "8.0", CUDART % "10.0"
PAGE = os.sysconf("SC_PAGE_SIZE")
VARIABLES = "import json, os; print(json.dumps(dict(os.environ)))"


def python_environment(machine, name, version):
    prefix = machine.envs / name
    subprocess.run(["cp", "-al", material.prefix(f"python-{version}"), prefix], check=True)
    return prefix


def bare(machine, *command, variables=None, **more):
    """With nothing activated, and no variable at all."""
    nothing = dict.fromkeys(machine.variables)
    return machine.call(command, env=nothing | (variables or {}), **more)


@pytest.fixture
def python(machine, request):
    machine.toolkit("8.0.61"), machine.toolkit("10.0.130")
    prefix = python_environment(machine, "e", getattr(request, "param", "3.7"))
    machine("bind", "e", "--cuda", "8", "--always")
    return prefix / "bin/python"


every_python = pytest.mark.parametrize("python", PYTHONS, indirect=True)


@every_python
def test_every_way_to_start_it_has_the_binding_and_its_arguments(machine, python):
    code = f"import sys; {CUDA_8}; print(sys.argv[1:]); print(sys.stdin.read()); sys.exit(3)"
    script = write(machine.home / "tool.py", f"#!{python}\n{code}\n", 0o755)
    arguments = ["", "a b", "-c", "$x\n"]
    ways = [[python, "-c", code], [python, script], [python, "-m", "tool"], [script]]
    ways.append([python, "-E", "-s", "-u", script])
    if "2.7" not in os.readlink(python):
        ways.append([python, "-I", script])
    for way in ways:
        result = bare(machine, *way, *arguments, input="typed", code=3)
        assert (result.out, result.err) == (f"8000\n{arguments}\ntyped\n", "")
    assert bare(machine, python, input=CUDA_8).out == "8000\n"
    on_path = {"PATH": f"{python.parent}:/usr/bin"}
    said = bare(machine, "python", "-c", "import sys; print(sys.executable)", variables=on_path)
    assert said.out == f"{python}\n"
    write(script, f"#!{python}\nprint(open('/proc/self/comm').read().strip())\n", 0o755)
    assert bare(machine, script).out == "tool.py\n"


@every_python
def test_a_command_line_of_any_length_has_the_binding(machine, python):
    command = [str(python), "-c", f"import sys; {CUDA_8}; print(len(sys.argv[1]))"]
    for length in (PAGE - 1, PAGE, PAGE + 1, 2 * PAGE):
        padding = length - len("\0".join([*command, "", ""]))
        result = bare(machine, *command, "x" * padding)
        assert (result.out, result.err) == (f"8000\n{padding}\n", "")


@every_python
def test_a_command_line_that_an_old_kernel_cuts_off_is_read_whole(machine, python):
    if Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45] == "0":
        pytest.skip("this sandbox does not say where a process has its arguments")
    code = (
        "import _cudaenv_start as hook; read = hook._read\n"
        f"hook._read = lambda path: read(path)[:{PAGE}]\n"
        "print(hook._command_line() == read('/proc/self/cmdline'))"
    )
    assert bare(machine, python, "-c", code, "x" * 3 * PAGE, "last").out == "True\n"


@every_python
def test_it_says_so_if_the_arguments_leave_no_room_for_the_binding(python):
    def with_small_stack():  # then the arguments and the variables may take 128 KiB
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 19, 1 << 19))

    def start_with(length):
        words = ["x" * min(left, 1 << 16) for left in range(length, 0, -(1 << 16))]
        command = [python, "-c", "print(1)", *words]
        with suppress(OSError):
            return subprocess.run(
                command, env={}, preexec_fn=with_small_stack, capture_output=True, text=True
            )

    longest = next(filter(None, map(start_with, range(1 << 17, 0, -100))))
    assert longest.stdout == "1\n" and "runs without its binding" in longest.stderr


@every_python
def test_signals_and_open_files_are_as_without_it(machine, python):
    code = (
        "import os; print([l for l in open('/proc/self/status') if l[:4] in 'SigI SigB SigC'])\n"
        "print(sorted(os.listdir('/proc/self/fd')))"
    )
    for start in ("", "trap '' INT HUP; exec 7</dev/null;"):
        command = ["/bin/sh", "-c", f'{start} exec "$@"', "-", python, "-c", code]
        without = bare(machine, *command, variables={"CUDAENV_NO_START_HOOK": "1"})
        assert bare(machine, *command).out == without.out
    wait = "import os, sys, time; print(os.getpid()); sys.stdout.flush(); time.sleep(60)"
    with subprocess.Popen([python, "-c", wait], env={}, stdout=subprocess.PIPE) as process:
        assert int(process.stdout.readline()) == process.pid
        process.terminate()
        assert process.wait() == -signal.SIGTERM


@every_python
def test_multiprocessing_and_a_debugger_work(machine, python):
    script = write(
        machine.home / "work.py",
        "import ctypes, multiprocessing\n"
        "def version(_): return ctypes.CDLL('libcudart.so.8.0').cudartVersion()\n"
        "if __name__ == '__main__':\n"
        "    context = getattr(multiprocessing, 'get_context', lambda _: multiprocessing)\n"
        "    for way in ('fork', 'spawn', 'forkserver'):\n"
        "        pool = context(way).Pool(1)\n"
        "        print(pool.map(version, [0])); pool.close(); pool.join()\n",
    )
    assert bare(machine, python, script).out == "[8000]\n" * 3
    stepped = bare(machine, python, "-m", "pdb", script, input="n\nn\np version(0) + 1\nq\n")
    assert "8001" in stepped.out


@every_python
def test_a_program_with_python_linked_into_it_is_not_started_twice(machine, python):
    program = shutil.copy(python, python.with_name("server"))
    code = "import sys; print(['_cudaenv_start' in sys.modules, open('/proc/self/environ').read()])"
    assert bare(machine, program, "-c", code).out == "[True, '']\n"


@every_python
def test_a_python_that_adds_the_folder_late_is_not_started_twice(machine, python):
    late = "import os, site; os.write(1, b'started\\n'); site.main(); import _cudaenv_start"
    assert bare(machine, python, "-S", "-c", late).out == "started\n"


@pytest.mark.parametrize("python", ["2.7", "3.7"], indirect=True)  # these have a libpython
def test_a_program_that_embeds_python_is_not_started_twice(machine, python):
    prefix = python.parents[1]
    library = max(prefix.glob("lib/libpython*.so.*"))
    source = (
        "int puts(const char*), fflush(void*), PyRun_SimpleString(const char*), Py_Initialize();\n"
        'int main() { puts("started"); fflush(0); Py_Initialize(); return PyRun_SimpleString('
        "\"import sys; sys.exit('_cudaenv_start' not in sys.modules)\"); }"
    )
    program = prefix / "bin/server"
    link = [library, f"-Wl,-rpath,{library.parent}", "-Wl,--allow-shlib-undefined"]
    machine.call(["gcc", "-o", program, "-xc", "-", "-xnone", *link], input=source)
    found_by_path = {"PATH": str(python.parent), "PYTHONHOME": str(prefix)}
    assert bare(machine, program, variables=found_by_path).out == "started\n"


@every_python
def test_unbind_leaves_site_packages_as_it_was(machine, python):
    (site,) = {path.resolve() for path in python.parents[1].glob("lib/python*/site-packages")}
    ours = {name for name in snapshot(site) if "cudaenv" in name}
    before = {name: value for name, value in snapshot(site).items() if name not in ours}
    assert len(ours) == 2 and bare(machine, python, "-c", CUDA_8).out == "8000\n"
    machine("unbind", "e")
    assert snapshot(site) == before
    assert "libcudart" in bare(machine, python, "-c", CUDA_8, code=1).err


@pytest.mark.parametrize("python", ["3.15"], indirect=True)
def test_python_3_18_gets_a_start_file_which_3_15_can_read_too(machine, python):
    result = bare(machine, python, "-W", "error", "-c", CUDA_8)
    assert (result.out, result.err) == ("8000\n", "")
    future = machine.environment("future") / "lib/python3.18/site-packages"
    future.mkdir(parents=True)
    machine("bind", "future", "--cuda", "8", "--always")
    site = python.parents[1] / "lib/python3.15/site-packages"
    (site / "00-cudaenv.pth").unlink()
    shutil.copy(future / "00-cudaenv.start", site)
    assert bare(machine, python, "-c", CUDA_8).out == "8000\n"


def test_it_gives_the_variables_that_activation_gives(machine, python):
    own = {"LD_LIBRARY_PATH": "/mine", "CUDA_HOME": "/old", "XLA_FLAGS": ""}
    hook = python.parents[1] / "etc/conda/activate.d/~cudaenv.sh"
    through_shell = ["/bin/sh", "-c", '. "$0"; exec "$@"', hook, python, "-S", "-c", VARIABLES]
    activated = bare(machine, *through_shell, variables=own).json
    started = bare(machine, python, "-c", VARIABLES, variables=own).json
    for variables in (activated, started):
        for noise in ("PWD", "SHLVL", "_"):
            variables.pop(noise, None)
    assert started == activated and started["LD_LIBRARY_PATH"].endswith("/lib64:/mine")


@pytest.mark.parametrize("inherited_by", ["hook", "dotenv"])
def test_another_environments_binding_is_taken_out(machine, python, inherited_by):
    standins.cudnn(machine.local / "cuda-10.0", "7.6.5")
    machine("bind", machine.environment("server"), "--cuda", "10")
    own = {"LD_LIBRARY_PATH": "/mine"}
    if inherited_by == "hook":
        inherited = machine("run", "server", "--", python, "-S", "-c", VARIABLES, env=own).json
    else:
        lines = machine("export", "dotenv", "server").out.splitlines()[1:]
        inherited = dict(line.split("=", 1) for line in lines)
        inherited["LD_LIBRARY_PATH"] += ":/mine"
    assert "CUDNN_ROOT" in inherited
    found = bare(machine, python, "-c", VARIABLES, variables=inherited).json
    assert found["LD_LIBRARY_PATH"] == f"{machine.view('e')}/lib64:/mine"
    assert "CUDNN_ROOT" not in found


def test_a_running_job_keeps_its_view_and_is_not_restarted(machine, python):
    job = bare(machine, python, "-c", VARIABLES).json
    machine("bind", "e", "--cuda", "10", "--always")
    assert bare(machine, python, "-c", CUDA_10).out == "10000\n"
    first_start = "; print('_CUDAENV_RESTARTED' not in open('/proc/self/environ').read())"
    assert bare(machine, python, "-c", CUDA_8 + first_start, variables=job).out == "8000\nTrue\n"
    del job["LD_LIBRARY_PATH"]  # as screen does
    assert bare(machine, python, "-c", CUDA_10, variables=job).out == "10000\n"


def test_a_binding_for_building_takes_no_second_start(machine, python):
    machine("bind", "e", "--cuda", "8", "--always", "--build-only")
    code = (
        "import os; print(os.environ['CUDA_HOME']); print(repr(open('/proc/self/environ').read()))"
    )
    assert bare(machine, python, "-c", code).out == f"{machine.view('e')}\n''\n"


def test_a_bind_without_the_option_takes_it_away(machine, python):
    assert machine("status", "e", "--json").json["always"]
    machine("bind", "e", "--cuda", "8")
    assert not list(python.parents[1].glob("lib/python*/site-packages/**/*cudaenv*"))
    assert not machine("status", "e", "--json").json["always"]


@every_python
def test_whatever_is_damaged_python_starts(machine, python):
    prefix = python.parents[1]
    hook = prefix / "etc/conda/activate.d/~cudaenv.sh"
    module = next(prefix.glob("lib/python*/site-packages/_cudaenv_start.py"))
    whole = hook.read_text()
    for damage in ("", whole[:-3], whole.replace("\tset\t", "\t"), "\0\1#start\t"):
        hook.write_text(damage)
        result = bare(machine, python, "-c", "print(1)")
        assert (result.out, result.err) == ("1\n", "")
    hook.write_text(whole)
    machine.view("e").rename(machine.home / "gone")
    assert "CUDA_HOME" not in json.loads(bare(machine, python, "-c", VARIABLES).out)
    module.write_text("def (\n")
    assert bare(machine, python, "-c", "print(1)").out == "1\n"


def test_the_doctor_offers_it_for_an_ide_and_sees_a_new_python(machine, python):
    machine("bind", "e", "--cuda", "8")
    assert machine.findings("e") == {}
    table = f'<jdk version="2"><homePath value="{python}" /></jdk>'
    write(machine.home / ".config/JetBrains/PyCharm2025.1/options/jdk.table.xml", table)
    machine.paste(machine.only("not-activated", "warning", "e")["fix"])
    assert machine.findings("e") == {} and bare(machine, python, "-c", CUDA_8).out == "8000\n"

    prefix = python.parents[1]
    subprocess.run(["cp", "-alf", f"{material.prefix('python-3.15')}/.", prefix], check=True)
    machine.paste(machine.only("start-hook-stale", "error", "e")["fix"])
    assert machine.findings("e") == {} and bare(machine, python, "-c", CUDA_8).out == "8000\n"
    assert not list(prefix.glob("lib/python3.7/site-packages/**/*cudaenv*"))


def test_a_clone_has_its_own(machine):
    machine.use_conda(material.program("conda"))
    prefix = machine.environment("e")
    machine.toolkit("8.0.61")
    machine.call([sys.executable, "-m", "venv", "--without-pip", prefix])  # a Python with no solve
    machine("bind", "e", "--cuda", "8", "--always")
    machine.call([material.program("conda"), "create", "--offline", "-yn", "copy", "--clone", "e"])
    shutil.rmtree(prefix)
    copy = machine.envs / "copy/bin/python"
    assert bare(machine, copy, "-c", CUDA_8).out == "8000\n" and machine.findings("copy") == {}


def test_an_environment_with_no_python_is_refused(lab):
    before = snapshot(lab.envs)
    assert "Install Python" in lab.fails("bind", "other", "--cuda", "8", "--always")
    assert snapshot(lab.envs) == before


@pytest.mark.parametrize(("users", "seen"), [({}, "60"), ({"CUDAARCHS": "52"}, "52")])
def test_a_default_gives_way_to_the_users_value(machine, python, users, seen):
    machine("bind", "e", "--cuda", "8", "--always", "--gpu", "P100")
    variables = json.loads(bare(machine, python, "-c", VARIABLES, variables=users).out)
    assert variables["CUDAARCHS"] == seen
