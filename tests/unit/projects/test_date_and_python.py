"""The date whose packages a project gets, and its Python."""
# ruff: noqa: E501 (one case a line)

from datetime import date, timedelta

import pytest

from cudaenv.errors import CudaenvError
from cudaenv.projects.infer import project_python
from tests.support.projects import commit, cuda_of, git, plan_of


def day_of(plan):
    return plan.date.day and str(plan.date.day)


def test_the_date_is_that_of_the_package_lines(tmp_path):
    commit(tmp_path, "2020-03-01", {"requirements.txt": "six\n"})
    commit(tmp_path, "2021-02-16", {"requirements.txt": "six\ntensorflow>=2.3\n"})
    later = {"README.md": "new", "requirements.txt": "# new\nsix\r\ntensorflow>=2.3\r\n"}
    plan = plan_of(commit(tmp_path, "2025-05-05", later))
    assert day_of(plan) == "2021-02-16" and "requirements.txt:3" in plan.date.reason
    assert cuda_of(plan) == ("11.0", "8", False) and str(plan.python.version) == "3.8"
    assert str(plan.cuda.claims[0].release) == "2.4.1"
    assert day_of(plan_of(tmp_path, {"requirements.txt": "rich\ntensorflow>=2.3"})) == "2021-02-16"
    assert cuda_of(plan_of(tmp_path, as_of="today"))[0] is None


def test_the_date_is_never_before_a_release_that_a_line_needs(tmp_path):
    commit(tmp_path, "2019-01-01", {"requirements.txt": "six\n"})
    assert day_of(plan_of(tmp_path, {"requirements.txt": "six\ntorch==1.11.0"})) == "2022-04-09"
    assert day_of(plan_of(tmp_path, {"requirements.txt": "six\ntorch>=1.11"})) == "2022-04-09"
    assert day_of(plan_of(tmp_path, {"requirements.txt": "six\ntorch==9.0"})) is None


@pytest.mark.parametrize(
    ("lines", "day"),
    [
        ("tensorflow-gpu==1.14.0\nnumpy", "2019-07-19"),
        ("torch==1.7.1+cu110\nnumpy==1.16.4", "2021-01-09"),
        ("tensorflow<2", "2021-02-05"),
        ("tensorflow>=1.11\nnumpy<2", None),
        ("numpy==1.16.4\ntorch>=9", None),
    ],
)
@pytest.mark.parametrize("how", ["archive", "shallow clone"])
def test_with_no_history_the_pins_are_the_evidence(tmp_path, how, lines, day):
    commit(tmp_path / "origin", "2024-01-01", {"requirements.txt": lines})
    if how == "shallow clone":
        commit(tmp_path / "origin", "2025-01-01", {"README.md": "new"})
        git(tmp_path, "clone", "--depth=1", f"file://{tmp_path}/origin", "copy")
    assert day_of(plan_of(tmp_path / "copy", {"requirements.txt": lines})) == day


def test_a_partial_clone_is_dated_with_no_download(tmp_path):
    origin = commit(tmp_path / "origin", "2019-01-01", {"requirements.txt": "six\n"})
    commit(origin, "2020-02-02", {"requirements.txt": "six\nrich\n"})
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", f"file://{origin}", "copy")
    packs = sorted((tmp_path / "copy/.git/objects/pack").iterdir())
    assert day_of(plan_of(tmp_path / "copy")) == "2020-02-02"
    assert sorted((tmp_path / "copy/.git/objects/pack").iterdir()) == packs


def test_a_repositorys_settings_start_no_program(tmp_path):
    commit(
        tmp_path, "2020-02-02", {"requirements.txt": "six", ".gitattributes": "* diff=x filter=x"}
    )
    for key in ("diff.x.textconv", "filter.x.clean", "core.fsmonitor", "core.pager"):
        git(tmp_path, "config", key, f"touch {tmp_path}/ran; cat")
    assert day_of(plan_of(tmp_path)) == "2020-02-02" and not (tmp_path / "ran").exists()


def test_an_absent_file_of_revisions_to_ignore_does_not_change_the_date(tmp_path):
    commit(tmp_path, "2020-02-02", {"requirements.txt": "six\n"})
    commit(tmp_path, "2025-02-02", {"requirements.txt": "# why\nsix\n"})
    git(tmp_path, "config", "blame.ignoreRevsFile", ".git-blame-ignore-revs")
    plan = plan_of(tmp_path)
    assert day_of(plan) == "2020-02-02" and "was last changed on that day" in plan.date.reason


@pytest.mark.parametrize(("line", "day"), [("six", None), ("torch==1.11.0", "2022-04-09")])
def test_where_git_refuses_the_repository_its_reason_is_given(tmp_path, monkeypatch, line, day):
    commit(tmp_path, "2023-02-02", {"requirements.txt": line})
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    plan = plan_of(tmp_path)
    assert day_of(plan) == day and "no git history" not in plan.date.reason
    assert "git cannot read the project's history (" in plan.date.reason
    assert f"'{tmp_path}'" in plan.date.reason
    (tmp_path / "settings").write_text(f"[safe]\ndirectory = {tmp_path}\n")
    assert day_of(plan_of(tmp_path)) == "2023-02-02"


def test_where_git_cannot_date_each_line_its_reason_is_given(tmp_path):
    commit(tmp_path, "2020-02-02", {"requirements.txt": "six\n"})
    git(tmp_path, "config", "blame.date", "nonsense")
    plan = plan_of(tmp_path)
    assert day_of(plan) == "2020-02-02" and "nonsense" in plan.date.reason


def test_a_lock_of_the_first_release_keeps_todays_packages(tmp_path):
    lock = "format: 1\nbuild-only: false\nprepend-bin: false\ncomponents: {}\n"
    commit(tmp_path, "2020-02-02", {"requirements.txt": "six", "cudaenv.lock": lock})
    assert day_of(plan_of(tmp_path)) is None
    assert day_of(plan_of(tmp_path, as_of="2021-01-01")) == "2021-01-01"


@pytest.mark.parametrize("text", ["2021-02-06", "2021/2/6", "20210206", " 2021-02-06T10:00:00Z"])
def test_an_option_wins_over_the_settings_and_those_over_the_files(tmp_path, text):
    files = {"environment.yml": "dependencies: [python=3.7]"}
    plan = plan_of(tmp_path, files | {"cudaenv.yml": "As_Of: 2020-01-02\npython: 3.10"})
    assert (day_of(plan), plan.python.spec) == ("2020-01-02", "python=3.10")
    plan = plan_of(tmp_path, as_of=text, python="3.8.5")
    assert (day_of(plan), plan.python.spec) == ("2021-02-06", "python=3.8.5")


@pytest.mark.parametrize(
    ("key", "text", "said"),
    [
        ("as_of", str(date.today() + timedelta(days=2)), "is in the future"),
        ("as_of", "2022-03-09", "came out on 2022-03-10"),
        ("as_of", "01/02/2023", "is not a date"),
        ("as_of", "2023-02-30", "is not a date"),
        ("python", "3.1", "is not a version of Python"),
        ("python", "3.9 --offline", "is not a version of Python"),
        ("gpu", "RTX 9", "is not a GPU"),
    ],
)
def test_a_wrong_value_is_refused_with_the_reason(tmp_path, key, text, said):
    with pytest.raises(CudaenvError, match=said) as caught:
        plan_of(tmp_path, {"requirements.txt": "torch==1.11.0"}, **{key: text})
    assert caught.value.exit_code == 2 and caught.value.hint
    with pytest.raises(CudaenvError, match=rf"cudaenv\.yml:1: .*{said}"):
        plan_of(tmp_path, {"cudaenv.yml": f"{key}: {text}"})


def test_releases_that_the_date_chose_are_never_refused_as_a_conflict(tmp_path):
    plan = plan_of(tmp_path, {"requirements.txt": "torch\ntensorflow"}, as_of="2023-11-01")
    assert cuda_of(plan) == ("11.8", "8", False)


@pytest.mark.parametrize(
    ("files", "as_of", "python"),
    [
        ({"requirements.txt": "six"}, "2017-03-01", "3.6"),
        ({"requirements.txt": "six"}, "2021-09-01", "3.8"),
        ({"requirements.txt": "tensorflow-gpu==1.4.0"}, "2025-01-01", "3.6"),
        ({"requirements.txt": "tensorflow-gpu>=1.3"}, "2026-01-01", "3.10"),
        ({"requirements.txt": "torch\nnumpy==1.19.5"}, "2024-01-01", "3.9"),
        ({"requirements.txt": "tensorflow==2.4.0\nnumpy==2.0.0"}, "2025-01-01", "3.8"),
        ({"requirements.txt": "paddlepaddle-gpu==2.4.2"}, "2025-01-01", "3.10"),
        ({"requirements.txt": "six", ".python-version": "3.9.1\n"}, "2025-01-01", "3.9"),
        ({"environment.yml": "dependencies: [python>=3.8, pytorch=1.9.1]"}, "2025-01-01", "3.9"),
        ({"environment.yml": "dependencies: [python=3]"}, "2020-01-01", "3.7"),
        ({"environment.yml": "dependencies: [cmake]"}, "2020-01-01", None),
        ({"setup.cfg": "[metadata]\nname = a\n[options]\npython_requires = >=3.11.4"}, "2023-07-01", "3.11"),
    ],
)  # fmt: skip
def test_the_python(tmp_path, files, as_of, python):
    found = plan_of(tmp_path, files, as_of=as_of).python
    assert (found and str(found.version)) == python


@pytest.mark.parametrize(("python", "cuda"), [("3.7", "10.1"), ("3.10", "11.8")])
def test_markers_hold_for_the_chosen_python(tmp_path, python, cuda):
    lines = "tensorflow==2.3.0; python_version<'3.8'\ntensorflow==2.13.0; python_version>='3.8'"
    assert cuda_of(plan_of(tmp_path, {"requirements.txt": lines}, python=python))[0] == cuda


@pytest.mark.parametrize(
    ("python", "said"),
    [
        ("3.7", []),
        ("3.6", ["Python 3.6 does not meet pyproject.toml:2: requires-python >=3.7"]),
        ("3.8", ["tensorflow 1.15.5 has no wheels for Python 3.8"]),
        ("3.12", ["Python 3.12 is newer than 2021-02-05, so many packages will not work with it"]),
    ],
)  # fmt: skip
def test_a_named_python_that_may_not_work(tmp_path, python, said):
    text = '[project]\nrequires-python = ">=3.7"\ndependencies = ["tensorflow==1.15.5"]'
    plan = plan_of(tmp_path, {"pyproject.toml": text}, python=python)
    assert list(project_python.objections(plan.project, plan.python, plan.date.day)) == said
