"""After a full disk, a signal or a kill, an environment is not healthy until it is whole."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import material, projects, small_packages
from tests.support.small_wheels import PYTHON, archive_of, source_tree
from tests.support.standins import write
from tests.support.syncing import by_hand, imported, project, site, uv_project, wheels
from tests.support.terminal import wait_until

LARGE = [f"large{number}" for number in range(4)]
FILES = 1500


@pytest.fixture
def index(index):
    for name in LARGE:
        files = {f"{name}_{n % 50}/m{n}.py": "#" * 2000 for n in range(FILES)}
        index.add(name, "1", "2019-01-01", files=files)
    return index


def count_whole(prefix):
    modules = prefix.glob("lib/python*/site-packages/large*_*/m*.py")
    return sum(path.stat().st_size == 2000 for path in modules)


def assert_unfinished(machine, prefix):
    assert machine.findings(prefix)["sync-unfinished"]["severity"] == "error"
    assert "is unfinished" in machine("run", prefix, "--", "true").err
    assert "is unfinished" in machine("status", prefix).err


def assert_finished_by_the_doctors_fix(machine, prefix):
    machine.cures(machine.findings(prefix)["sync-unfinished"], prefix)
    assert machine("run", prefix, "--", "true").err == ""


@contextmanager
def small_disk(folder, size):
    """Gives a function that frees space."""
    material.needs_root()
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)
    try:
        yield lambda: subprocess.run(["mount", "-o", "remount,size=200m", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.real
@pytest.mark.parametrize("kind", ["new", "in use", "with pip", "venv"])
def test_a_full_disk_is_an_error_and_the_next_sync_makes_it_whole(user, index, kind):
    def asking_for(*lines):
        return uv_project(user, index, *lines) if kind == "venv" else project(user, *lines)

    prefix = user.home / "paper/.venv" if kind == "venv" else user.envs / "paper"
    with small_disk(prefix.parent, "20m") as free_space:
        if kind != "new":
            user("sync", asking_for("leaf"))
        folder = asking_for("leaf", *LARGE)
        user.variables["PIP_UPGRADE"] = "1" if kind == "with pip" else None
        user.variables["PIP_NO_COMPILE"] = "0"
        assert "No space left" in user.fails("sync", folder)
        free_space()
        assert_unfinished(user, prefix)
        assert_finished_by_the_doctors_fix(user, prefix)
        assert count_whole(prefix) == FILES * len(LARGE)


@pytest.mark.parametrize("conda", [material.slow("conda"), "micromamba"])
def test_so_is_a_disk_that_conda_fills(machine, conda):
    channel = small_packages.channel_for(machine, material.program(conda))
    files = {f"lib/python3/site-packages/large_0/m{n}.py": "#" * 2000 for n in range(FILES)}
    small_packages.publish(channel, "large", files=files)
    with small_disk(machine.envs, "3m") as free_space:
        machine("sync", small_packages.project(machine))
        machine.fails("sync", small_packages.project(machine, "tool=1, large"))
        free_space()
        assert_unfinished(machine, machine.envs / "paper")
        assert_finished_by_the_doctors_fix(machine, machine.envs / "paper")
        assert count_whole(machine.envs / "paper") == FILES


def stopped_when(machine, condition, number, *arguments):
    job = subprocess.Popen(
        [*machine.program, "sync", *arguments],
        env=machine.env({"UV_LINK_MODE": "copy"}),
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    wait_until(lambda: condition() or job.poll() is not None)
    os.killpg(job.pid, number)
    assert job.wait(120) != 0


@pytest.mark.parametrize(
    ("kind", "number"),
    [("venv", signal.SIGINT), *((kind, signal.SIGKILL) for kind in ("venv", "conda", "with pip"))],
)
@pytest.mark.sampled
def test_a_package_that_a_signal_left_half_written_is_made_whole(user, index, kind, number):
    folder = uv_project(user, index, *LARGE) if kind == "venv" else project(user, *LARGE)
    prefix = folder / ".venv" if kind == "venv" else user.envs / "paper"
    user.variables |= {"PIP_UPGRADE": "1" if kind == "with pip" else None, "PIP_NO_COMPILE": "0"}
    packages = prefix / f"lib/python{PYTHON}/site-packages"
    stopped_when(user, lambda: any(packages.glob("large*-info/METADATA")), number, folder)
    assert count_whole(prefix) < FILES * len(LARGE)
    user("sync", folder)
    assert count_whole(prefix) == FILES * len(LARGE) and user.findings(prefix) == {}


@pytest.mark.real
def test_half_a_package_that_is_no_longer_needed_goes_and_the_users_own_stay(user, index):
    user("sync", project(user, "leaf"))
    by_hand(user, user.envs / "paper", "install", "--index", index.url, "six")
    (site(user) / "six/__init__.py").unlink()  # the user's own doing
    folder = project(user, "leaf", *LARGE)
    stopped_when(user, lambda: any(site(user).glob("large*-info/RECORD")), signal.SIGKILL, folder)
    assert_unfinished(user, user.envs / "paper")
    user("sync", project(user, "leaf"))
    assert wheels(user) == ["leaf-3.0", "six-1.0"] and user.findings("paper") == {}


@pytest.mark.real  # it downloads two Pythons
def test_a_change_of_python_that_is_stopped_is_known_to_be_unfinished(user, index):
    """With two real Pythons."""
    user.variables["CONDA_PKGS_DIRS"] = material.conda_variables()["CONDA_PKGS_DIRS"]
    (user.root / "site.yml").unlink()
    pause, paused = user.root / "pause", user.root / "paused"
    waiting = f"""import time
while os.path.exists('{pause}') and os.environ['CONDA_PREFIX'].endswith('paper'):
    open('{paused}', 'w'), time.sleep(.1)"""
    index.add_file("slow", *archive_of("slow", "1", source_tree("slow", "1", waiting)), None)
    folder, prefix = (
        write(user.home / "paper/requirements.txt", "slow\nleaf\n").parent,
        user.envs / "paper",
    )
    user("sync", folder, "--python", "3.7")
    write(pause, "")
    user.variables["UV_NO_CACHE"] = "1"
    stopped_when(user, paused.exists, signal.SIGTERM, folder, "--python", "3.8")
    pause.unlink()
    assert_unfinished(user, prefix)
    assert_finished_by_the_doctors_fix(user, prefix)
    assert user.sh("paper", "python -c 'import slow, leaf' && python -V").startswith("Python 3.7")
    by_hand(user, prefix, "install", "--index", index.url, "six")
    said = user("sync", folder, "--python", "3.8").err
    assert f"six\nThey stay in {prefix}/lib/python3.7" in said and imported(user, prefix, "slow")
    assert [path.name for path in prefix.glob("lib/python3.7/*/[sl]*-info")] == [
        "six-1.0.dist-info"
    ]


def test_a_failure_that_was_undone_leaves_a_healthy_environment(user):
    user("sync", project(user, "leaf==1.0"))
    folder = project(user, "leaf==2.0", "-e ./broken")
    projects.make(folder / "broken", source_tree("broken", "1", "raise SystemExit(1)"))
    user.fails("sync", folder)
    assert wheels(user) == ["leaf-1.0"] and user.findings("paper") == {}


def test_the_projects_own_package_must_install_unless_another_file_is_named(user, index):
    for tool in ("setuptools", "wheel"):
        index.add(tool, "1", "2019-01-01")
    files = source_tree("paper", "1", "raise SystemExit('it is broken')")
    files["pyproject.toml"] += '[project]\nname = "paper"\nversion = "1"\n'
    files |= {"requirements.txt": "leaf\n", ".python-version": PYTHON}
    folder = projects.make(user.home / "paper", files)
    said = user.fails("sync", folder)
    assert "it is broken" in said and "add --file requirements.txt" in said
    assert "could not be installed" in user("sync", folder, "--file", "requirements.txt").err


def test_settings_that_pip_cannot_read_are_an_error(user):
    settings = write(user.home / "pip.conf", "index-url = with no section\n")
    said = user.fails("sync", project(user, "leaf"), env={"PIP_CONFIG_FILE": settings})
    assert "pip cannot read its settings" in said and wheels(user) == []
