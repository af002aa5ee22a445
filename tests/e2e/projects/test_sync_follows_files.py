"""The lock and the environment follow the project's files, and the files are read rightly."""

import hashlib
import json
import shutil
import subprocess
import sys

import pytest

from tests.support import locks, material, projects, small_packages
from tests.support.small_packages import installed, publish
from tests.support.small_wheels import PYTHON, publish_python, source_tree, wheel
from tests.support.standins import write
from tests.support.syncing import by_hand, imported, project, publish_module, uv_project, wheels
from tests.support.torch_index import ClosedProxy

TABLE = '[project]\nname = "paper"\nversion = "1"\ndependencies = ["branch"]\n'
TENSORFLOW = """
class constant(list):
    def numpy(self):
        return self
    def tolist(self):
        return list(self)
def matmul(a, b):
    return constant([sum(x * y for x, y in zip(r, c)) for c in zip(*b)] for r in a)
"""


@pytest.fixture
def user(user, index):
    user.variables["UV_DEFAULT_INDEX"] = index.url  # for what is installed by hand
    return user


def paper(user, files, name="paper"):
    return projects.make(user.home / name, files | {".python-version": PYTHON})


@pytest.mark.parametrize("how", ["deleted", "on another branch"])
@pytest.mark.sampled
def test_the_package_of_a_line_that_is_gone_is_removed(user, how):
    if how == "on another branch":
        user("sync", folder := project(user, "six"))
        lock = locks.text(folder)
    user("sync", project(user, "six", "branch", conda="tool"))
    folder = project(user, "six")
    if how == "on another branch":
        write(folder / "cudaenv.lock", lock)
    user("sync", folder)
    assert wheels(user) == ["six-1.0"] and "tool-2-0" not in installed(user.envs / "paper")
    assert locks.wheels(folder) == ["six-1.0"]
    assert set(locks.entries(folder, "conda")) == {"pip", "python"}


def test_a_wheel_from_the_users_own_folder_is_not_locked_as_the_public_one(user):
    user("sync", project(user, "leaf"))
    name, data = wheel("six", "1.0", files={"six.py": "version = 'mine'"})
    (user.home / name).write_bytes(data)
    by_hand(user, user.envs / "paper", "install", "--no-index", "--find-links", user.home, "six")
    user("sync", folder := project(user, "branch"))
    assert imported(user, user.envs / "paper", "six") == "mine"
    assert "six" not in locks.text(folder)


@pytest.mark.parametrize("form", ["wheel", "checkout"])
@pytest.mark.sampled
def test_the_users_own_copy_of_a_package_is_kept_and_not_locked(user, index, form):
    user("sync", project(user, "branch"))
    prefix, own = user.envs / "paper", "version = 'mine'"
    if form == "wheel":
        name, data = wheel("leaf", "2.0", files={"leaf.py": own})
        (user.home / name).write_bytes(data)
        by_hand(user, prefix, "install", user.home / name)
    else:
        checkout = projects.make(user.home / "leaf", source_tree("leaf", "2.0") | {"leaf.py": own})
        by_hand(user, prefix, "install", "-e", checkout)
    done = user("sync", folder := project(user, "branch", "six"))
    assert imported(user, prefix, "leaf") == "mine"
    needed = ["branch-1.0", "leaf-3.0", "six-1.0"]
    assert wheels(locks.follow(locks.colleague(user, index), folder)) == needed
    assert "leaf" in done.out + done.err and locks.wheels(folder) == needed


def test_a_listed_package_that_was_uninstalled_is_put_back(user):
    user("sync", folder := project(user, "branch", conda="tool"))
    prefix, lock = user.envs / "paper", locks.text(folder)
    by_hand(user, prefix, "uninstall", "branch", "leaf")
    user.call([material.installer(), "remove", "--yes", "--force", "--prefix", prefix, "tool"])
    assert user("sync", folder, "--json").json["updated"]
    assert wheels(user) == ["branch-1.0", "leaf-3.0"] and "tool-2-0" in installed(prefix)
    assert locks.text(folder) == lock


def test_condas_and_pips_packages_get_one_numpy_that_fits_both(user, index):
    channel, check = user.root / "channel", "import numpy; assert numpy.version {}".format
    for version, day in (("1.20.3", "2021-05-10"), ("2.0.2", "2024-08-26")):
        publish_module(channel, "numpy", version)
        index.add("numpy", version, day)
    for version, floor in (("3.4.2", "1.16"), ("3.9.4", "1.23")):
        code = check(f">= '{floor}'")
        publish_module(channel, "matplotlib-base", version, code, [f"numpy >={floor}"])
    for version, day, limit in (("1.6.3", "2021-04-26", "1.23"), ("1.13.1", "2024-05-23", "2.3")):
        files = {"scipy.py": check(f"< '{limit}'") + f"; version = '{version}'"}
        index.add("scipy", version, day, requires=[f"numpy<{limit}"], files=files)
    user("sync", folder := project(user, "scipy", conda="matplotlib-base", day="2021-06-01"))
    assert all(imported(user, user.envs / "paper", name) for name in ("matplotlib", "scipy"))
    version = imported(user, user.envs / "paper", "numpy")
    assert "numpy" not in locks.entries(folder, "pip")
    assert locks.entries(folder, "conda")["numpy"]["version"] == version


def download_build_tools(folder):
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
    subprocess.run([*command, "setuptools==69.5.1", "wheel==0.43.0"], check=True)


def test_what_an_editable_repository_requires_is_installed_and_locked(user, index):
    """With a bare setup.py, pip before 25.3 leaves an egg-link and no dist-info."""
    for file in material.once("old-build-tools", download_build_tools).glob("*.whl"):
        index.add_file(file.name.partition("-")[0], file.name, file.read_bytes(), "2021-01-01")
        shutil.unpack_archive(file, user.root / "channel/shared", "zip")  # beside conda's pip
    index.add("tqdm", "1.0", "2019-01-01")
    setup = """
        from setuptools import setup
        setup(name="lib", version="1", py_modules=["lib"], install_requires=["six"])
    """
    files = {"setup.py": setup, "lib.py": "from six import version"}
    lib = projects.commit(user.root / "lib", "2020-01-01", files)
    folder = project(user, "tqdm", f"-e git+file://{lib}#egg=lib", day="2022-06-01")
    user("sync", folder)
    assert imported(user, user.envs / "paper", "lib") == "1.0"
    assert {"six-1.0", "tqdm-1.0"} <= set(locks.wheels(folder))


@pytest.fixture
def on_tensorflow(user, index):
    """Like the real wheel of this name, it is built for the CPU alone."""
    index.add("numpy", "1.15.4", "2018-11-04")
    index.add("numpy", "1.18.5", "2020-06-04")
    files = {"tensorflow/__init__.py": TENSORFLOW}
    index.add("tensorflow", "1.15.4", "2020-09-24", requires=["numpy"], files=files)
    index.add("tensorflow-gpu", "1.15.5", "2021-01-05", requires=["numpy"], files=files)
    folder = paper(user, {"requirements.txt": "numpy==1.15.4\ntensorflow==1.15.4\n"})
    user("sync", folder)
    return folder


def test_a_lock_that_was_just_written_is_accepted(user, index, on_tensorflow):
    user("sync", on_tensorflow, "--locked")
    other = locks.follow(locks.colleague(user, index), on_tensorflow)
    assert wheels(other) == locks.wheels(on_tensorflow) == ["numpy-1.15.4", "tensorflow-1.15.4"]


def test_in_a_project_the_doctors_fix_names_the_line_to_edit(user, on_tensorflow):
    fix = user.findings("paper", cwd=on_tensorflow)["package-cpu-only"]["fix"]
    assert "requirements.txt:2" in fix and "pip install" not in fix


def test_after_a_change_by_hand_a_sync_makes_lock_and_environment_agree(user, on_tensorflow):
    user.toolkit("10.0.130", cudnn="7.6.5")
    by_hand(user, user.envs / "paper", "uninstall", "tensorflow")
    by_hand(user, user.envs / "paper", "install", "tensorflow-gpu==1.15.5", "numpy==1.18.5")
    said = user.fails("sync", on_tensorflow)
    assert "tensorflow-gpu has the same files as requirements.txt:2" in said
    assert wheels(user) == ["numpy-1.18.5", "tensorflow_gpu-1.15.5"]
    user("sync", on_tensorflow, "--yes")
    assert wheels(user) == locks.wheels(on_tensorflow) == ["numpy-1.15.4", "tensorflow-1.15.4"]
    user("sync", on_tensorflow, "--locked")


@pytest.mark.parametrize("before", [["cv"], ["cv", "cv-headless"]])
def test_a_package_that_goes_takes_no_file_of_another_with_it(user, index, before):
    for name in ("cv", "cv-headless"):
        index.add(name, "1", "2019-01-01", files={"cv2.py": "version = 'whole'"})
    user("sync", project(user, *before))
    user("sync", project(user, "cv-headless"))
    assert wheels(user) == ["cv_headless-1"] and imported(user, user.envs / "paper", "cv2")


def test_the_file_that_was_chosen_is_remembered(user, index):
    beside = f"dependencies: [python={PYTHON}, tool]\n"
    folder = paper(user, {"environment.yml": beside, "requirements.txt": "six\n"})
    user("sync", folder, "--file", folder / "requirements.txt")
    user("sync", folder, "--locked")
    assert not user("sync", folder, "--json").json["updated"]
    assert wheels(locks.follow(locks.colleague(user, index), folder)) == ["six-1.0"]
    assert locks.packages(folder)["options"] == {"file": "requirements.txt"}


def poetry_files(pins):
    needs = {"python": "^3.8", "branch": "*"}
    table = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\n"
    table += "".join(f'{name} = "{versions}"\n' for name, versions in needs.items())
    lock = ""
    for name, version, url, sha256 in pins:
        lock += f'[[package]]\nname = "{name}"\nversion = "{version}"\ndescription = ""\n'
        lock += 'optional = false\npython-versions = "*"\n'
        lock += f'files = [{{file = "{url.rpartition("/")[2]}", hash = "sha256:{sha256}"}}]\n'
        lock += '[package.dependencies]\nleaf = "*"\n' if name == "branch" else ""
    content = {"dependencies": needs} | dict.fromkeys(["dev-dependencies", "extras", "source"])
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    lock += '[metadata]\nlock-version = "2.0"\npython-versions = "^3.8"\n'
    return {"pyproject.toml": table, "poetry.lock": f'{lock}content-hash = "{digest}"\n'}


def pylock_files(pins):
    lock = 'lock-version = "1.0"\ncreated-by = "pip"\n'
    for name, version, url, sha256 in pins:
        lock += f'[[packages]]\nname = "{name}"\nversion = "{version}"\n'
        lock += f'wheels = [{{url = "{url}", hashes = {{sha256 = "{sha256}"}}}}]\n'
    return {"pyproject.toml": TABLE, "pylock.toml": lock}


def pin(index, name, sha256=None):
    """Version 1.0, as another tool's lock has it."""
    entry = index.listed[name][0]
    url = index.url.replace("simple", f"files/{entry['filename']}")
    return name, "1.0", url, sha256 or entry["hashes"]["sha256"]


@pytest.mark.parametrize("files", [poetry_files, pylock_files])
def test_another_tools_lock_gives_the_versions(user, index, files):
    user("sync", folder := paper(user, files([pin(index, "branch"), pin(index, "leaf")])))
    assert wheels(user) == ["branch-1.0", "leaf-1.0"]
    assert locks.wheels(folder) == wheels(user)


@pytest.mark.parametrize("files", [poetry_files, pylock_files])
def test_a_wrong_hash_in_another_tools_lock_is_refused(user, index, files):
    folder = paper(user, files([pin(index, "branch"), pin(index, "leaf", "0" * 64)]))
    said = user.fails("sync", folder)
    assert "leaf" in said and "hash" in said.lower() and wheels(user) == []


def test_the_lock_keeps_each_packages_channel(user, index):
    publish(user.root / "channels/otherchannel", "rare")
    other, folder = locks.colleague(user, index), project(user, conda="otherchannel::rare")
    with ClosedProxy() as proxy:
        for machine in map(proxy.guard, (user, other)):
            condarc = machine.home / ".condarc"
            write(condarc, f"{condarc.read_text()}channel_alias: file://{user.root}/channels\n")
        user("sync", folder)
        locks.follow(other, folder)
    assert "rare-1-0" in installed(other.envs / "paper") and proxy.asked == []
    channels = {name: entry["channel"] for name, entry in locks.entries(folder, "conda").items()}
    assert channels == {"pip": "local:channel", "python": "local:channel", "rare": "otherchannel"}


def test_an_open_pytorch_beside_a_toolkit_gets_the_cuda_build(user):
    channel, build = user.root / "channel", "py3.9_cuda11.1_cudnn8.0.5_0"
    publish(channel, "cudatoolkit", "11.1.1")
    publish(channel, "pytorch", "1.9.0", depends=["cudatoolkit >=11.1,<11.2"], build=build)
    publish(channel, "pytorch", "1.10.0", build="py3.9_cpu_0")
    user("sync", folder := project(user, conda="pytorch, cudatoolkit=11.1"))
    assert f"pytorch-1.9.0-{build}" in installed(user.envs / "paper")
    assert locks.entries(folder, "conda")["pytorch"]["build"] == build


def test_a_build_that_chooses_cuda_is_not_exchanged_for_another(user):
    publish(user.root / "channel", "scatter", build="py39_cpu")
    said = user.fails("sync", small_packages.project(user, "scatter=1=py39_cu113"))
    assert "py39_cu113" in said and installed(user.envs / "paper") == []


def test_the_report_has_the_python_that_a_repair_chose(user, index):
    minor = sys.version_info.minor
    publish_python(user.root / "channel", f"3.{minor - 1}.0")
    index.add("modern", "1.0", "2019-01-01", python=f">={PYTHON}")
    day = f"{2012 + minor}-03-01"  # when the Python before this one was the newest a year old
    folder = projects.commit(user.home / "paper", day, {"requirements.txt": "modern\n"})
    assert user("sync", folder, "--dry-run", "--json").json["python"] == f"3.{minor - 1}"
    report = user("sync", folder, "--json").json
    assert f"python-{PYTHON}.0-0" in installed(user.envs / "paper")
    assert report["python"].startswith(PYTHON)


def test_the_report_has_the_python_of_the_venv(machine, index):
    report = machine("sync", uv_project(machine, index, "six"), "--json").json
    assert report["python"].startswith(PYTHON)


def test_uvs_constraints_need_no_uv_lock(user):
    table = f'{TABLE}[tool.uv]\nconstraint-dependencies = ["leaf<3", "six<2"]\n'
    done = user("sync", paper(user, {"pyproject.toml": table}))
    assert wheels(user) == ["branch-1.0", "leaf-2.0"] and "uv.lock" not in done.out + done.err


@pytest.mark.parametrize(("group", "options"), [("train", ["--extra", "train"]), ("gpu", [])])
def test_a_dependency_group_is_taken_from_uv_lock(machine, index, group, options):
    folder = uv_project(machine, index, "leaf", more=f'[dependency-groups]\n{group} = ["six"]\n')
    machine("sync", folder, *options)
    assert imported(machine, folder / ".venv", "six") == "1.0"


def test_a_group_has_the_groups_that_it_includes(user):
    groups = '[dependency-groups]\ntrain = ["six"]\nall = [{include-group = "train"}, "leaf<3"]\n'
    user("sync", paper(user, {"pyproject.toml": TABLE + groups}), "--extra", "all")
    assert wheels(user) == ["branch-1.0", "leaf-2.0", "six-1.0"]


DOCKERFILES = {
    "ENV": ("ENV PIP_EXTRA_INDEX_URL=LAB\nRUN pip install six", ["six-7.0"]),
    "--no-deps": ("RUN pip install --no-deps branch", ["branch-1.0"]),
    "--pre": ("RUN pip install --pre leaf", ["leaf-4.0rc1"]),
}


@pytest.mark.parametrize("setting", DOCKERFILES)
@pytest.mark.sampled
def test_a_dockerfiles_settings_for_pip_are_followed(user, index, private, setting):
    private.add("six", "7.0", "2019-01-01")
    index.add("leaf", "4.0rc1", "2025-02-01")
    lines, expected = DOCKERFILES[setting]
    text = f"FROM python:{PYTHON}\n{lines}\n".replace("LAB", private.url)
    user("sync", folder := paper(user, {"Dockerfile": text}))
    assert wheels(user) == expected
    assert wheels(locks.follow(locks.colleague(user, index), folder)) == expected


def test_constraints_are_found_in_a_folder_with_an_odd_name(user):
    files = {"requirements.txt": "-c con.txt\nbranch\n", "con.txt": "leaf<3\n"}
    user("sync", paper(user, files, "run #1"), "--prefix", user.envs / "paper")
    assert wheels(user) == ["branch-1.0", "leaf-2.0"]
