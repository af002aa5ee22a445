"""sync beside what users install by hand, and the forms of a line that name a place."""

import os

import pytest
import yaml

from cudaenv.projects import project as project_files
from cudaenv.projects.lock import format_2
from tests.support import locks, projects
from tests.support.small_packages import publish
from tests.support.small_wheels import source_tree, wheel
from tests.support.standins import write
from tests.support.syncing import by_hand, imported, project, publish_module, wheels


def conda_install(user, spec):
    user.call([user.variables["CUDAENV_CONDA"], "install", "-qyp", user.envs / "paper", spec])


def is_unchanged(user, folder, *options):
    return not user("sync", folder, "--json", *options).json["updated"]


@pytest.mark.real
def test_condas_copy_of_a_locked_pip_package(user):
    for version in ("2.0", "3.0"):
        publish_module(user.root / "channel", "leaf", version)
    user("sync", folder := project(user, "leaf"))
    conda_install(user, "leaf=3.0")
    assert "leaf 3.0 from conda's leaf" in user("sync", folder).err
    assert is_unchanged(user, folder, "--locked")
    conda_install(user, "leaf=2.0")
    user("sync", folder, "--locked")
    assert imported(user, user.envs / "paper", "leaf") == "3.0"
    user("sync", project(user, "six"))
    assert imported(user, user.envs / "paper", "leaf") == "2.0"


def test_what_a_users_conda_package_takes_from_pip_stays(user):
    publish_module(user.root / "channel", "mine", "1", requires="Requires-Dist: six\n")
    user("sync", project(user, "six"))
    conda_install(user, "mine")
    user("sync", project(user, "leaf"))
    assert "six-1.0" in wheels(user)


def test_a_version_that_pips_line_forbids_is_not_kept_for_a_users_package(user):
    for version in ("1.0", "2.0"):
        publish_module(user.root / "channel", "leaf", version)
    publish(user.root / "channel", "mine", depends=["leaf 2.0"])
    user("sync", folder := project(user, "leaf<2", conda="leaf"))
    conda_install(user, "mine")
    assert "mine" in user.fails("sync", folder)


@pytest.mark.real
@pytest.mark.parametrize("installer", ["pip", "conda", "editable"])
def test_a_build_cannot_use_a_package_that_the_lock_would_lack(user, index, installer):
    for tool in ("setuptools", "wheel"):
        index.add(tool, "1", "2019-01-01")
    publish_module(user.root / "channel", "six", "1.0")
    user("sync", folder := project(user, "leaf"))
    if installer == "pip":
        by_hand(user, user.envs / "paper", "install", "--index", index.url, "six")
    elif installer == "editable":
        checkout = projects.make(user.home / "six", source_tree("six", "1.0"))
        by_hand(user, user.envs / "paper", "install", "--editable", checkout)
    else:
        conda_install(user, "six")
    projects.make(folder / "ops", source_tree("ops", "1", "import leaf, six"))
    assert "The build imports six" in user.fails("sync", project(user, "leaf", "./ops"))
    assert imported(user, user.envs / "paper", "six") == "1.0"
    user("sync", project(user, "leaf", "six", "./ops"))
    assert "ops-1" in wheels(locks.follow(locks.colleague(user, index), folder))


def test_wheels_in_the_projects_folder(user, index):
    def build(name, text):
        file, data = wheel(name, "1", files={f"{name}.py": f"version = '{text}'"})
        write(user.home / "project/my wheels" / file, "").write_bytes(data)
        return file

    build("found", "first")
    folder = project(user, "-f './my wheels'", "found", f"./my wheels/{build('named', 'first')}")
    assert "So pip" not in user("sync", folder).err
    assert locks.entries(folder, "pip")["found"]["index"] == "local:my_wheels"
    assert wheels(locks.follow(locks.colleague(user, index), folder)) == ["found-1", "named-1"]
    build("named", "second")
    assert "hash of named-1" in user.fails("sync", folder, "--locked")
    user("sync", folder)
    assert imported(user, user.envs / "paper", "named") == "second"


def repositories(user):
    """Two with one folder name and one branch, and no name in their lines."""
    found = []
    for name in ("one", "two"):
        found.append(
            projects.commit(user.root / name / "lib", "2020-01-01", source_tree(name, "1"))
        )
        projects.git(found[-1], "switch", "-c", "release/1")
    return found


def test_each_repository_keeps_its_own_commit(user, index):
    one, two = repositories(user)
    lines = [f"git+file://{folder}@release/1" for folder in (one, two)]
    user("sync", project(user, *lines))
    projects.commit(one, "2020-02-01", source_tree("one", "2"))
    user("sync", folder := project(user, *lines, "six"))
    other = locks.follow(locks.colleague(user, index), folder)
    assert wheels(user) == wheels(other) == ["one-1", "six-1.0", "two-1"]


def test_a_repository_that_format_2_left_out_stays_at_its_commit(user):
    one = repositories(user)[0]
    user("sync", folder := project(user, line := f"git+file://{one}"))
    lock = yaml.safe_load(locks.text(folder)) | {"format": 2}
    packages = lock["packages"]
    packages["conda"] = ["{name}={version}={build}".format(**entry) for entry in packages["conda"]]
    packages |= {"pip": [], "inputs": format_2.inputs_of(project_files.read(folder))}
    write(folder / "cudaenv.lock", yaml.safe_dump(lock))
    (user.envs / "paper/etc/cudaenv/packages.json").unlink()
    projects.commit(one, "2020-02-01", source_tree("one", "2"))
    assert is_unchanged(user, folder, "--locked")
    user("sync", project(user, line, "six"))
    assert wheels(user) == locks.wheels(folder) == ["one-1", "six-1.0"]


def test_gc_frees_the_python_to_choose_with_once_it_is_unused(user):
    user("sync", project(user, "six"))
    (mark,) = user.root.rglob("cudaenv-python.json")
    user("gc", "--older-than", "0")
    assert mark.exists()
    os.utime(mark, (0, 0))
    user("gc")
    assert not mark.parent.exists()
    assert imported(user, user.envs / "paper", "six") == "1.0"
