"""`sync` with real uv and conda, for a project whose code says more than its package files."""

import pytest
import yaml

from tests.support import small_packages, syncing
from tests.support.projects import commit, make
from tests.support.small_wheels import PYTHON

DAY = "2024-01-01"


def publish(index, name, *releases, module=None, requires=()):
    """Each release is a version, a day and the module's text."""
    for version, day, text in releases:
        files = {f"{module or name}/__init__.py": text}
        index.add(name, version, day, files=files, requires=requires)


@pytest.fixture(autouse=True)
def packages(index):
    old, both, new = "old = 1", "old = new = 1", "new = 1"
    publish(index, "pyyaml", ("1", "2019-01-01", ""), ("2", "2025-01-01", ""), module="yaml")
    releases = ("1", "2019-01-01", old), ("2", "2020-01-01", both), ("3", "2021-01-01", new)
    publish(index, "tool", *releases, ("4", "2024-03-01", "new = newest = 1"))


def project(user, code, *lines, **files):
    folder = syncing.project(user, *lines)
    return commit(folder, DAY, {"train.py": code, **files})


def sync(user, folder, *words, code=0):
    return user("sync", folder, "--json", *words, code=code).json


def runs(user, folder):
    user.call([user.envs / "paper/bin/python", "train.py"], cwd=folder)


def test_an_unlisted_import_is_added_as_of_the_date_and_follows_the_code(user):
    folder = project(user, "import yaml\nopen('ran', 'w')", "six")
    answer = sync(user, folder)
    assert answer["inferred"] == [{"package": "pyyaml", "origin": "train.py:1", "versions": ""}]
    assert (answer["entry_points"], answer["problems"]) == (["train.py"], [])
    assert syncing.wheels(user) == ["pyyaml-1", "six-1.0"] and not (folder / "ran").exists()
    lock = yaml.safe_load((folder / "cudaenv.lock").read_text())
    assert lock["packages"]["inferred"] == [{"package": "pyyaml", "origin": "train.py:1"}]
    again = user("sync", folder)
    assert "Checking" not in again.err and again.out.endswith("-- python train.py\n")
    make(folder, {"train.py": "import six\nfrom six import gone"})
    assert sync(user, folder, code=1)["problems"][0]["line"] == 2
    assert syncing.wheels(user) == ["six-1.0"]


def test_a_script_that_cannot_be_parsed_is_not_said_to_work(user):
    done = user("sync", project(user, "import\N{NO-BREAK SPACE}yaml", "six"))
    assert "train.py: line 1: invalid non-printable character" in done.err
    assert "The imports of train.py were not checked" in done.out
    assert "work." not in done.out and "python train.py" not in done.out


def test_a_project_with_no_package_file_gets_one_question(user):
    readme = f"```\nconda create -n x python={PYTHON}\npip install tool==2\npython train.py\n```"
    folder = commit(user.home / "paper", DAY, {"train.py": "import yaml", "README.md": readme})
    refused = user.fails("sync", folder)
    assert "train.py:1: import yaml" in refused and "add --yes" in refused
    assert not (user.envs / "paper").exists()
    sync(user, folder, "--yes")
    assert syncing.wheels(user) == ["pyyaml-1", "tool-2"]
    assert not sync(user, folder, "--locked")["updated"]


@pytest.mark.parametrize(
    ("code", "wheel"),
    [
        ("from tool import old", "tool-2"),
        ("import tool\ndef f(): return tool.old\nf()", "tool-2"),
        ("import tool\ntool.newest", "tool-4"),
        ("import app", "tool-2"),
    ],
)
@pytest.mark.sampled
def test_an_open_package_steps_to_the_nearest_release_with_the_name(user, index, code, wheel):
    publish(index, "app", ("1", "2019-06-01", "from tool import old"), requires=["tool"])
    folder = project(user, code, "app==1")
    answer = sync(user, folder)
    assert wheel in syncing.wheels(user) and answer["problems"] == []
    assert [each["package"] for each in answer["inferred"]] == ["tool"]
    runs(user, folder)


def test_a_pin_stays_and_the_error_has_the_line_and_the_cause(user):
    folder = project(user, "import helpers", "tool==3", **{"helpers.py": "#\nfrom tool import old"})
    [problem] = sync(user, folder, code=1)["problems"]
    assert (problem["file"], problem["line"]) == ("helpers.py", 2)
    assert "tool.old" in problem["message"]
    assert "tool==2" in problem["fix"] and "environment.yml" in problem["fix"]
    assert syncing.wheels(user) == ["tool-3"] and not (folder / "cudaenv.lock").exists()
    assert "helpers.py:2" in user.fails("sync", folder)


def test_a_name_in_a_function_is_a_warning_if_it_would_cost_another(user):
    code = "import tool\ndef f(): return tool.old, tool.newest, tool.new"
    folder = project(user, f"{code}\nfrom tool import new", "tool>=3,<4")
    problems = sync(user, folder)["problems"]
    assert [each["severity"] for each in problems] == ["warning", "warning"]
    make(folder, {"train.py": f"# one more line\n{code}\nfrom tool import new"})
    assert [each["line"] for each in sync(user, folder)["problems"]] == [3, 3]


def test_a_step_that_breaks_more_than_it_mends_is_undone(user, index):
    publish(index, "lib", ("1", "2019-01-01", "old = 1"), ("2", "2020-01-01", "new = 1"))
    folder = project(user, "import lib\nlib.new\ndef f(): lib.old", "lib")
    [problem] = sync(user, folder)["problems"]
    assert "lib.old" in problem["message"] and syncing.wheels(user) == ["lib-2"]


def test_what_no_table_knows_is_reported_and_never_installed(user, index):
    publish(index, "clip", ("1", "2019-01-01", ""))
    readme = "    python train.py\n    python eval.py"
    files = {"README.md": readme, "eval.py": "import leaf, tqdm", "ops/__init__.py": ""}
    folder = project(user, "import clip\nimport ops.fast", "six", **files, **{"ops/fast.pyx": ""})
    problems = sync(user, folder, code=1)["problems"]
    fixes = {(each["file"], each["severity"], each["fix"].split()[-1]) for each in problems}
    assert fixes == {
        ("train.py", "error", "git+https://github.com/openai/CLIP.git"),
        ("train.py", "error", "again."),
        ("eval.py", "warning", "leaf"),
        ("eval.py", "warning", "tqdm"),
    }
    assert syncing.wheels(user) == ["six-1.0"]
    make(folder, {"other.py": "import six"})
    assert sync(user, folder, "--entry", "other.py")["problems"] == []
    assert sync(user, folder)["entry_points"] == ["other.py"]


def test_without_inference_the_check_still_runs(user):
    folder = project(user, "import yaml", "six")
    [problem] = sync(user, folder, "--no-infer", code=1)["problems"]
    assert problem["fix"].endswith(": pyyaml") and syncing.wheels(user) == ["six-1.0"]


def test_what_needs_the_network_is_unchecked_and_a_late_name_is_no_fault(user, index):
    publish(
        index,
        "eager",
        ("1", "2019-01-01", "import socket; socket.create_connection(('127.0.0.1', 9))"),
    )
    publish(index, "late", ("1", "2019-01-01", "def init():\n    global run\n    run = 1"))
    folder = project(user, "import eager, late\nlate.init()\nlate.run", "eager", "late")
    assert "train.py:1: import eager (it needs the network)" in user("sync", folder).err


def test_what_a_package_forgets_is_added_and_what_harms_it_is_left_out(user, index):
    publish(index, "sim", ("1", "2019-01-01", "raise Exception('install the simulator first')"))
    text = "import six\ntry:\n    import sim\nexcept ImportError:\n    pass"
    publish(index, "envs", ("1", "2019-01-01", text), requires=["sim"])
    folder = project(user, "import envs", "envs")
    sync(user, folder)
    assert syncing.wheels(user) == ["envs-1", "six-1.0"]
    runs(user, folder)


def test_a_library_that_a_wheel_lacks_comes_from_conda(user, index):
    """A real library is loaded in the trial of Wav2Lip."""
    small_packages.publish(small_packages.channel_for(user), "libsndfile")
    text = "import os, sys\nif not os.path.exists(sys.prefix + '/share/libsndfile'):\n"
    publish(
        index, "sound", ("1", "2019-01-01", text + " raise OSError('sndfile library not found')")
    )
    folder = project(user, "import sound", "sound")
    assert [each["package"] for each in sync(user, folder)["inferred"]] == ["libsndfile"]
    runs(user, folder)
