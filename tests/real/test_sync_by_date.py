"""sync with the real index: old Pythons, old builds, and old frameworks."""

import shutil

import pytest

from tests.support import locks, material
from tests.support.machine import REPOSITORY, Machine
from tests.support.standins import write

pytestmark = pytest.mark.real


def prepared(machine):
    machine.use_conda()
    machine.variables |= material.uv_variables()
    machine.variables["CUDAENV_HOME"] = str(material.CACHE / "state")
    return machine


@pytest.fixture
def user(machine):
    return prepared(machine)


def project(user, *lines):
    return write(user.home / "paper/requirements.txt", "\n".join(lines)).parent


def packages(machine, name):
    frozen = machine.sh(name, "python -m pip list --format=freeze")
    return frozen, sorted(path.name for path in machine.envs.glob(f"{name}/conda-meta/*.json"))


@pytest.mark.parametrize("python", ["2.7", "3.5"])
def test_pip_serves_a_python_that_uv_does_not(user, python):
    folder = project(user, "numpy", "six")
    user("sync", folder, "--python", python, "--as-of", "2018-01-01")
    before = packages(user, "paper")
    assert "numpy==1.13.3" in before[0]
    shutil.rmtree(user.envs / "paper")
    user("sync", folder, "--locked")
    assert packages(user, "paper") == before


def test_the_python_changes_to_one_that_a_pin_has_wheels_for(user):
    folder = project(user, "opencv-python-headless==4.1.0.25")
    assert "needs Python 3.7" in user("sync", folder, "--as-of", "2021-01-01").err
    user.sh("paper", "python -c 'import cv2'")


def test_a_package_that_does_not_declare_cython_is_built(user):
    user("sync", project(user, "numpy", "pycocotools==2.0.0"), "--as-of", "2019-06-01")
    user.sh("paper", "python -c 'import pycocotools.mask'")


@pytest.mark.parametrize("python", ["2.7", "3.7", "3.12"])
def test_a_build_gets_its_numpy_from_the_lock_and_not_from_the_user(user, python):
    user("sync", folder := project(user, "six"), "--python", python)
    # setuptools loads the second wherever it finds its metadata.
    user.sh("paper", "python -m pip install numpy setuptools_scm")
    setup = "import numpy, setuptools\nsetuptools.setup(name='ops', version='1')\n"
    write(folder / "ops/setup.py", setup)
    user("sync", project(user, "six", "./ops"), "--python", python)
    assert "numpy" in locks.entries(folder, "pip")
    assert "setuptools-scm" not in locks.entries(folder, "pip")
    assert "ops==1" in packages(user, "paper")[0]


@pytest.mark.parametrize("python", ["2.7", "3.7", "3.12"])
def test_a_build_cannot_import_the_users_editable_checkout(user, python):
    """An older pip links to the checkout, and a newer one installs a finder for it."""
    user("sync", folder := project(user, "six"), "--python", python)
    setup = "import setuptools\nsetuptools.setup(name='{0}', version='1', packages=['{0}'])\n"
    for tree in (user.home / "my_helper", folder / "ops"):
        write(tree / tree.name / "__init__.py", "")
        write(tree / "setup.py", setup.format(tree.name))
    write(folder / "ops/setup.py", "import six, my_helper\n" + setup.format("ops"))
    user.sh("paper", f"python -m pip install -e {user.home}/my_helper")
    again = [*user.program, "sync", project(user, "six", "./ops"), "--python", python]
    assert "The build imports my_helper" in user.call(again, code=1).err
    user.sh("paper", "cd / && python -c 'import my_helper'")


def test_an_old_setuptools_from_pip_leaves_python_quiet(user):
    user("sync", project(user, "setuptools==40.6.3"), "--python", "3.7", "--as-of", "2019-06-01")
    assert user("run", "paper", "--", "python", "-c", "import setuptools").err == ""


def test_tensorflow_1_13_is_imported_with_the_drivers_stub(user):
    user.variables["CUDAENV_SEARCH_PATH"] = str(material.prefix("cuda-13.0"))
    found = user("sync", project(user, "tensorflow-gpu==1.13.1"), "--yes", "--json").json
    assert found["imports"] == [{"package": "tensorflow-gpu 1.13.1", "outcome": "passed"}]


def test_the_lock_of_the_example_gives_the_same_packages_in_another_home(user):
    name = "tensorflow-1.15"
    folder = shutil.copytree(REPOSITORY / "environment-examples" / name, user.home / name)
    user("sync", folder, "--yes", "--as-of", "today")
    other = prepared(Machine(user.root / "colleague"))
    other("sync", shutil.copytree(folder, other.home / "clone"), "--locked", "--yes")
    assert packages(other, name) == packages(user, name)
    assert other.binding(name) == user.binding(name)
