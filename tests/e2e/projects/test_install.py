"""What sync installs, with the real uv, pip and micromamba, from small packages."""

import json
import re
import shutil
import sys

import pytest
import uv

from tests.support import locks, material, small_packages
from tests.support.machine import snapshot
from tests.support.small_packages import installed
from tests.support.small_wheels import PYTHON, WheelIndex, unbuildable, wheel
from tests.support.standins import write
from tests.support.syncing import project, site, wheels

# Like the real one, it computes with NumPy 1 and not with NumPy 2.
TORCH = """
import numpy
class FloatTensor(list):
    def mm(self, other):
        columns = list(zip(*other))
        return FloatTensor([sum(a * b for a, b in zip(r, c)) for c in columns] for r in self)
    def numpy(self):
        if numpy.version >= "2":
            raise RuntimeError("Numpy is not available")
        return self
    def tolist(self):
        return list(self)
"""
OLD = "format: 1\nbuild-only: false\nprepend-bin: false\ncomponents: {}\n"


@pytest.fixture
def index(index):
    index.add("numpy", "1.22.0", "2022-01-01")
    index.add("numpy", "2.2.0", "2024-12-08")
    files = {"torch/__init__.py": TORCH, "torch/version.py": "cuda = None\n"}
    index.add("torch", "1.11.0", "2022-03-10", requires=["numpy"], files=files)
    return index


@pytest.mark.real
@pytest.mark.parametrize(
    "program, questions",
    [
        ("conda", ["config --show envs_dirs pkgs_dirs", "config --show-sources"]),
        ("micromamba", ["config list", "info"]),
    ],
)
def test_conda_is_asked_about_itself_once(user, program, questions):
    user.variables["CUDAENV_CONDA"] = material.program(program)
    log = user("--verbose", "sync", project(user, "leaf")).err
    assert sorted(re.findall(r"(?m)running \S+ ((?:info|config).*) --json$", log)) == questions


def test_a_micromamba_that_is_called_conda_is_recognised(user):
    user.variables["CUDAENV_CONDA"] = shutil.copy(
        material.program("micromamba"), user.home / "conda"
    )
    log = user("--verbose", "sync", project(user, "leaf")).err
    assert "conda config list --json" in log
    assert "leaf-3.0" in wheels(user)


def synced_anew(machine, folder):
    shutil.rmtree(machine.envs / "paper")
    (folder / "cudaenv.lock").unlink()
    machine("sync", folder)


def test_a_wheel_in_the_cache_is_not_downloaded_again(user, index):
    index.caching = "no-cache"
    folder = project(user, "branch")
    user("sync", folder)
    shutil.rmtree(user.envs / "paper")
    index.asked.clear()
    user("sync", folder)
    assert wheels(user) == ["branch-1.0", "leaf-3.0"]
    assert index.asked and not [path for path in index.asked if path.endswith(".whl")]


def test_the_cache_does_not_hide_an_index_that_forbids_caching(user, index):
    index.caching = "no-cache"
    folder = project(user, "leaf")
    user("sync", folder)
    with WheelIndex() as other:
        other.add("leaf", "4.0", "2025-02-01")
        user.variables["PIP_EXTRA_INDEX_URL"] = other.url
        synced_anew(user, folder)
    assert wheels(user) == ["leaf-4.0"]


def test_the_packages_of_the_projects_date_are_installed_and_locked_for_a_colleague(user, index):
    folder = project(user, "branch", conda="tool", day="2022-01-01")
    user("sync", folder)
    assert wheels(user) == ["branch-1.0", "leaf-2.0"]
    lock = (folder / "cudaenv.lock").read_text()
    assert "as-of: '2022-01-01'" in lock and locks.wheels(folder) == wheels(user)
    assert not any(private in lock for private in (str(user.root), "secret", "127.0.0.1"))
    index.is_broken = True
    assert not user("sync", folder, "--json", env={"CUDAENV_CONDA": "/bin/false"}).json["updated"]
    index.is_broken = False
    other = locks.colleague(user, index)
    small_packages.publish(other.root / "channel", "tool", "3")
    index.add("leaf", "2.1", "2021-07-01")
    clone = shutil.copytree(folder, other.home / "clone", ignore=shutil.ignore_patterns(".git"))
    other("sync", clone, "--locked")
    assert wheels(other) == wheels(user)
    assert installed(other.envs / "paper") == installed(user.envs / "paper")
    assert (clone / "cudaenv.lock").read_text() == lock
    assert "list of packages has changed" in user.fails("sync", project(user, "leaf"), "--locked")


def test_a_version_stays_while_it_fits_and_follows_a_pulled_lock_or_another_date(user, index):
    folder = project(user, "leaf")
    user("sync", folder)
    index.add("leaf", "4.0", "2025-02-01")
    small_packages.publish(user.root / "channel", "python", f"{PYTHON}.1")
    user("sync", project(user, "leaf", "branch", day="2020-01-01"))
    assert "leaf-3.0" in wheels(user) and locks.packages(folder)["python"] == f"{PYTHON}.0"
    pulled = locks.text(folder)
    user("sync", folder, "--as-of", "2020-01-01", "--python", f"{PYTHON}.0")
    assert wheels(user) == locks.wheels(folder) == ["branch-1.0", "leaf-1.0"]
    write(folder / "cudaenv.lock", pulled)
    assert " - leaf==1.0\n + leaf==3.0" in user("sync", folder).err


def test_a_project_that_the_first_release_locked_keeps_todays_packages(user):
    folder = project(user, "leaf", day="2020-01-01")
    write(folder / "cudaenv.lock", OLD)
    user("sync", folder)
    assert wheels(user) == ["leaf-3.0"] and (folder / "cudaenv.lock").read_text() == OLD
    user("lock", folder)
    assert locks.wheels(folder) == ["leaf-3.0"]


def test_the_date_moves_up_to_a_release_that_a_line_needs_unless_it_was_given(user):
    folder = project(user, "leaf>=2", day="2020-01-01")
    said = user.fails("sync", folder, "--as-of", "2020-01-01")
    assert "came out on 2021-06-01" in said and "environment.yml:2: leaf>=2" in said
    assert "Moving the date to 2021-06-01" in user("sync", folder).err
    assert wheels(user) == ["leaf-2.0"]


def test_indexes_without_upload_times_and_one_that_is_down_serve_as_they_do_for_pip(user):
    with WheelIndex() as undated, WheelIndex() as down:
        down.is_broken = True
        undated.add("private", "7")
        undated.add("leaf", "1.0+cu118")
        undated.add("leaf", "3.0+cu118")
        settings = write(user.home / "pip.conf", f"[global]\nextra-index-url = {undated.url}\n")
        folder = project(user, f"--extra-index-url {down.url}", "leaf", "private", day="2020-01-01")
        said = user("sync", folder, env={"PIP_CONFIG_FILE": settings}).err
    assert wheels(user) == ["leaf-1.0+cu118", "private-7"]
    assert f"{down.url} cannot be read" in said


def test_the_report_has_the_date_that_the_packages_have(user):
    folder = project(user, "leaf==2.0", day="2020-01-01")
    assert user("sync", folder, "--json").json["as_of"] == "2021-06-01"


@pytest.mark.parametrize("gone", ["2.0rc1", "2.0-beta1"])
def test_a_pre_release_that_is_gone_gives_way_to_its_final_release(user, gone):
    folder = project(user, f"leaf=={gone}", day="2021-01-01")
    assert "so leaf==2.0 is used" in user("sync", folder).err
    shutil.rmtree(user.envs / "paper")
    user("sync", folder, "--locked")
    assert wheels(user) == ["leaf-2.0"]


def test_a_known_limit_is_kept_and_a_broken_import_is_an_error(user):
    folder = project(user, "torch==1.11.0", "numpy>=2")
    broken = user("sync", folder, "--as-of", "today", "--json", code=1)
    assert broken.json["imports"] == [{"package": "torch 1.11.0", "outcome": "failed"}]
    assert "Numpy is not available" in broken.out and not (folder / "cudaenv.lock").exists()
    user.fails("sync", folder, "--as-of", "today")
    shutil.rmtree(user.envs / "paper")
    done = user("sync", project(user, "torch==1.11.0"), "--as-of", "today")
    assert "Taking numpy<2" in done.err and "is ready: torch 1.11.0" in done.out


def test_an_open_line_follows_its_pinned_companion(user, index):
    for name, version in (("jax", "0.4.8"), ("jaxlib", "0.4.7"), ("jaxlib", "0.7.1")):
        index.add(name, version, "2020-01-01", files={f"{name}_part.py": ""})
    user("sync", project(user, "jax==0.4.8", "jaxlib"), code=None)
    assert wheels(user) == ["jax-0.4.8", "jaxlib-0.4.7"]


def test_pytorch_gets_the_numpy_that_it_does_not_list(user, index):
    files = {"torch/__init__.py": TORCH, "torch/version.py": "cuda = None\n"}
    index.add("torch", "1.12.0", "2022-06-28", files=files)
    assert "Adding numpy" in user("sync", project(user, "torch", day="2022-08-03")).err
    assert wheels(user) == ["numpy-1.22.0", "torch-1.12.0"]


def test_a_failure_names_its_line_and_puts_the_earlier_versions_back(user):
    folder = project(user, "leaf", conda="tool=1")
    user("sync", folder)
    before, lock = installed(user.envs / "paper"), (folder / "cudaenv.lock").read_text()
    said = user.fails("sync", project(user, "leaf", "branch==9", conda="tool=2"))
    assert "The cause is this line:\n" in said and "environment.yml:2: branch==9" in said
    assert installed(user.envs / "paper") == before and wheels(user) == ["leaf-3.0"]
    assert (folder / "cudaenv.lock").read_text() == lock


def test_a_pin_wins_a_conflict_only_where_the_pip_of_that_time_let_it(user, index):
    index.add("picky", "1.0", "2019-01-01", requires=["leaf<1"])
    folder = project(user, "picky==1.0", "leaf==1.0")
    assert "picky==1.0" in user.fails("sync", folder, "--as-of", "2022-01-01")
    assert "The line wins" in user("sync", folder, "--as-of", "2019-06-01").err


def test_what_conda_no_longer_has_comes_in_another_build_or_from_pip(user):
    folder = project(user, conda="tool=1=h1234_0, numpy=1.22, libffi=3.2.1")
    assert "pip installs numpy==1.22.* in its place" in user("sync", folder).err
    assert wheels(user) == ["numpy-1.22.0"] and "tool-1-0" in installed(user.envs / "paper")
    said = user.fails("sync", project(user, conda="pytorch3d"))
    assert "environment.yml:2: pytorch3d" in said and "in the channel pytorch3d" in said


def test_condas_later_release_takes_the_place_of_one_that_cannot_be_built(user, index):
    index.add("trainer", "1", "2019-01-01", requires=["mpi4py"])
    index.add_file("mpi4py", *unbuildable("mpi4py", "3.0.2"), "2019-01-01")
    index.add_file("mpi4py", *unbuildable("mpi4py", "4.0.0"), None)
    info = f"lib/python{PYTHON}/site-packages/mpi4py-3.1.3.dist-info"
    metadata = {f"{info}/METADATA": "Metadata-Version: 2.1\nName: mpi4py\nVersion: 3.1.3\n"}
    small_packages.publish(small_packages.channel_for(user), "mpi4py", "3.1.3", metadata)
    assert "Trying conda's" in user("sync", project(user, "trainer", day="2020-01-01")).err
    assert wheels(user) == ["mpi4py-3.1.3", "trainer-1"]


def test_an_extension_is_built_after_its_framework_and_gets_what_it_requires(user, index):
    for tool in ("setuptools", "wheel"):
        index.add(tool, "1", "2019-01-01")
    folder = project(user, "./extension", "torch==1.11.0", day="2022-06-01")
    name, data = wheel("extension", "1", requires=["leaf"])
    backend = f"""import torch
def build_wheel(folder, *_, **__):
    open(folder + "/{name}", "wb").write({data!r})
    return "{name}"
"""
    write(folder / "extension/backend.py", backend)
    write(folder / "extension/setup.py", "import torch\n")
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    write(folder / "extension/pyproject.toml", system)
    user("sync", folder, "--as-of", "2022-06-01")
    assert {"extension-1", "leaf-2.0"} <= set(wheels(user))
    assert "extension" not in (folder / "cudaenv.lock").read_text()
    before = wheels(user)
    shutil.rmtree(user.envs / "paper")
    user("sync", folder, "--locked")
    assert wheels(user) == before


def test_a_package_that_a_kill_left_half_installed_is_installed_again(user):
    folder = project(user, "leaf")
    user("sync", folder)
    record = user.envs / "paper/etc/cudaenv/project.json"
    killed = json.loads(record.read_text()) | {"inputs": "", "pip_pending": ["leaf"]}
    write(record, json.dumps(killed))
    (site(user) / "leaf/__init__.py").unlink()
    user("sync", folder)
    assert (site(user) / "leaf/__init__.py").exists()


def test_a_project_with_only_a_uv_lock_gets_a_bound_venv_with_no_conda(machine, index):
    machine.toolkit("12.4.127")
    machine.variables |= {"UV_DEFAULT_INDEX": index.url, "CUDAENV_CONDA": "/bin/false"}
    machine.variables |= {"UV_PYTHON": sys.executable, "UV_PYTHON_DOWNLOADS": "never"}
    table = '[project]\nname = "paper"\nversion = "1"\ndependencies = ["leaf"]\n'
    folder = write(machine.home / "paper/pyproject.toml", table).parent
    write(folder / "cudaenv.yml", "cuda: 12.4\n")
    machine.call([uv.find_uv_bin(), "lock"], cwd=folder)
    index.add("leaf", "4.0", "2025-02-01")
    theirs = (folder / "uv.lock").read_text()
    machine("sync", folder)
    show = "import leaf, os; print(leaf.version, os.environ['CUDA_HOME'])"
    assert machine.call([folder / ".venv/bin/python", "-c", show]).out.startswith("3.0 ")
    assert (folder / "uv.lock").read_text() == theirs
    assert not machine("sync", folder, "--locked", "--json").json["updated"]
    write(folder / ".venv/notes.txt", "mine")
    (folder / ".venv/bin/python").unlink()
    before = snapshot(folder)
    assert "is not a venv whose Python works" in machine.fails("sync", folder, "--yes")
    assert snapshot(folder) == before
