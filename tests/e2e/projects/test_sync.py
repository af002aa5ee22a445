"""sync and lock, with real condas."""

import shutil

import pytest

from tests.support import material, packers, standins
from tests.support.machine import REPOSITORY, Machine, snapshot
from tests.support.small_packages import installed
from tests.support.standins import write

EXAMPLES = REPOSITORY / "environment-examples"
FILE = "name: paper\nchannels: [conda-forge, nodefaults]\ndependencies: [tzdata]\n"


@pytest.fixture
def project(lab):
    lab.use_conda()
    write(lab.home / "paper/cudaenv.yml", "cuda: 8.0\ncudnn: 6.0\n")
    return write(lab.home / "paper/environment.yml", FILE).parent


@pytest.mark.parametrize("conda", ["conda", material.slow("mamba"), "micromamba"])
@pytest.mark.sampled
def test_sync_makes_updates_and_then_calls_no_conda(lab, project, conda):
    lab.use_conda(material.program(conda))
    assert "activate paper" in lab("sync", project).out
    assert lab.binding("paper") == {"cuda": "8.0.61", "cudnn": "6.0.21"}
    lock = (project / "cudaenv.lock").read_text()
    assert str(lab.root) not in lock
    text = FILE.replace("tzdata", "ca-certificates") + "variables: {GREETING: 'a $b'}\n"
    write(project / "environment.yml", text)
    assert lab("sync", "--json", cwd=project).json["updated"]
    assert [name[:2] for name in installed(lab.envs / "paper")] == ["ca"]
    assert lab.sh("paper", 'echo "$GREETING"') == "a $b"
    lock = (project / "cudaenv.lock").read_text()
    assert "name: ca-certificates" in lock
    before = snapshot(lab.envs / "paper/etc")
    lab("sync", project, env={"CUDAENV_CONDA": "/bin/false"})
    assert snapshot(lab.envs / "paper/etc") == before
    assert (project / "cudaenv.lock").read_text() == lock


def test_a_lock_reproduces_the_binding_under_another_home(lab, project):
    lab("sync", project)
    other = Machine(lab.root / "colleague")
    other.use_conda()
    copy = shutil.copytree(project, other.home / "clone")
    standins.cudnn(standins.toolkit(other.local / "older", "8.0.44"), "6.0.20")
    said = other.fails("sync", copy, "--locked", "--yes")
    assert "CUDA 8.0.61" in said and "This machine has CUDA 8.0.44" in said
    assert not list(other.envs.iterdir())
    standins.toolkit(other.local / "elsewhere", "8.0.61")
    other("add", packers.old_cudnn(other.home / "cudnn-8.0-linux-x64-v6.0.tgz", mark="rebuilt"))
    assert "from another source" in other("sync", copy, "--locked").err
    assert other.binding("paper") == lab.binding("paper")
    assert snapshot(copy) == snapshot(project)


def test_a_lock_names_the_archive_to_get(lab, project):
    lab("add", packers.old_cudnn(lab.home / "cudnn-8.0-linux-x64-v5.1.tgz", "5.1.10"))
    write(project / "cudaenv.yml", "cuda: 8.0\ncudnn: 5.1\n")
    lab("sync", project), lab("unbind", "paper"), lab("remove", "cudnn", "5.1")
    assert "SHA-256 of cudnn-8.0-linux-x64-v5.1.tgz" in lab.fails("sync", project, "--locked")


def test_the_lock_is_followed_while_it_fits(lab, project):
    lab("sync", project)
    standins.cudnn(standins.toolkit(lab.local / "newer", "8.0.99"), "6.0.99")
    lab("unbind", cwd=project), lab("sync", project)
    assert lab.binding("paper")["cuda"] == "8.0.61"
    write(project / "cudaenv.yml", "cuda: 10.0\n")
    assert "cudaenv.yml:1: cuda: 10.0" in lab.fails("sync", project, "--locked")
    lab("sync", project)
    assert "10.0.130" in (project / "cudaenv.lock").read_text()


@pytest.mark.real
def test_inside_the_project_commands_mean_its_environment(lab, project):
    lab("sync", project, "--prefix", lab.root / "away")
    (inside := project / "src").mkdir()
    assert lab("status", "--json", cwd=inside).json["environment"] == str(lab.root / "away")
    lab("bind", lab.root / "away", "--cuda", "8", "--cudnn", "none")
    lab.paste(lab.only("lock-drift", "warning", cwd=inside)["fix"])
    assert lab.findings(cwd=inside) == {}
    lab("bind", lab.root / "away", "--cuda", "8", "--cudnn", "none"), lab("lock", project)
    assert lab.findings(cwd=inside) == {} and "cudnn" not in (project / "cudaenv.lock").read_text()


def test_an_environment_of_another_origin_is_not_changed_unasked(lab, project):
    before = snapshot(lab.environment("paper"))
    assert "this project did not make it" in lab.fails("sync", project)
    assert snapshot(lab.envs / "paper") == before
    lab("sync", project, "--yes")


def test_a_failed_solve_leaves_binding_and_lock(lab, project):
    lab("sync", project)
    lock = (project / "cudaenv.lock").read_text()
    write(project / "environment.yml", FILE.replace("tzdata", "no-such-package-at-all"))
    write(project / "cudaenv.yml", "cuda: 10.0\n")
    assert "no-such-package-at-all" in lab.fails("sync", project)
    assert lab.binding("paper")["cuda"] == "8.0.61"
    assert (project / "cudaenv.lock").read_text() == lock


def test_a_projects_files_name_no_path_to_write(lab, project):
    write(
        project / "environment.yml", FILE.replace("paper", "../../$(id)") + f"prefix: {lab.home}/p"
    )
    made = lab("sync", project, "--json").json["environment"]
    assert made.startswith(f"{lab.envs}/id") and not (lab.home / "p").exists()
    lock = project / "cudaenv.lock"
    write(lock, lock.read_text().replace("  cuda:\n", "  cuda:\n    path: /somewhere\n"))
    assert "unknown key 'path'" in lab.fails("sync", project)


def test_requirements_alone_get_a_python_and_pip(lab):
    lab.use_conda()
    folder = write(lab.home / "plain/requirements.txt", "six\n").parent
    assert lab("sync", folder, "--json").json["binding"] is None
    lab("run", "plain", "--", "python", "-c", "import six")


@pytest.mark.parametrize(
    ("name", "cuda", "cudnn", "self_contained"),
    [
        ("tensorflow-1.4", "8.0", "6.0", False),
        ("tensorflow-1.15", "10.0", "7", False),
        ("tensorflow-2.10", "11.2", "8", False),
        ("pytorch-extension", "12.4", None, True),
        ("cuda-cmake", "12.4", None, False),
        ("horovod", "12.2", "8.9", False),
    ],
)
def test_each_example_dry_runs_with_no_conda(machine, name, cuda, cudnn, self_contained):
    found = machine("sync", EXAMPLES / name, "--dry-run", "--json").json
    assert found["wanted"] == {"cuda": cuda, "cudnn": cudnn} and found["evidence"]
    assert found["self_contained"] is self_contained


@pytest.mark.real
def test_the_smallest_example_syncs_and_builds(machine):
    machine.use_conda()
    folder = shutil.copytree(EXAMPLES / "cuda-cmake", machine.home / "example")
    assert "--yes" in machine.fails("sync", folder)
    machine("sync", folder, "--yes")
    script = "cmake -B build >&2 && cmake --build build >&2 && build/add"
    assert "CUDA runtime 12.4" in machine.sh("cuda-cmake", script, cwd=folder, code=None)
    other = Machine(machine.root / "colleague")
    other.use_conda()
    other("sync", shutil.copytree(folder, other.home / "clone"), "--locked", "--yes")
    assert other.binding("cuda-cmake") == machine.binding("cuda-cmake")
