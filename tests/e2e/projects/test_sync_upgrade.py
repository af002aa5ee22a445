"""`sync --upgrade`, with the real uv and conda."""

import pytest

from tests.support import small_packages
from tests.support.machine import snapshot
from tests.support.standins import write
from tests.support.syncing import project, wheels

DAY = "2020-01-01"


def test_one_package_passes_the_date_and_the_lock_keeps_it(user, index):
    index.add("six", "2.0", "2024-01-01")
    folder = project(user, "leaf", "six", day=DAY)
    user("sync", folder)
    changes = user("sync", folder, "--upgrade", "Leaf", "--json").json["changes"]
    assert [(c["package"], c["from"], c["to"]) for c in changes] == [("leaf", "1.0", "3.0")]
    index.add("leaf", "4.0", "2026-01-01")
    project(user, "leaf", "six", "branch", day="2020-02-01")
    user("sync", folder)
    assert wheels(user) == ["branch-1.0", "leaf-3.0", "six-1.0"]
    user("sync", folder, "--as-of", "2022-01-01")
    assert "leaf-2.0" in wheels(user)


def test_what_it_requires_moves_only_if_it_must_and_what_requires_it_stays(user, index):
    index.add("six", "2.0", "2024-01-01"), index.add("new", "1.0", "2024-01-01")
    index.add("branch", "2.0", "2024-01-01", requires=["leaf>=2,<3", "six", "new"])
    index.add("branch", "3.0", "2025-01-01", requires=["leaf>=3"])
    index.add("tree", "1.0", "2019-01-01", requires=["branch<3"])
    index.add("tree", "2.0", "2025-01-01", requires=["branch"])
    index.add("branch", "2.5", "2024-06-01", requires=["leaf>=2,<3", "six"])
    folder = project(user, "leaf", "six", "tree", day=DAY)
    user("sync", folder, "--upgrade", "branch")
    assert wheels(user) == ["branch-2.5", "leaf-2.0", "six-1.0", "tree-1.0"]
    said = user("sync", folder, "--upgrade", "branch").err
    assert "branch 2.5 is the newest that fits" in said and "tree requires branch<3" in said
    user("sync", folder, "--upgrade", "branch", "--upgrade", "tree")
    assert wheels(user) == ["branch-3.0", "leaf-3.0", "six-1.0", "tree-2.0"]


def test_a_conda_package(machine):
    channel = small_packages.channel_for(machine)
    for name in ("base", "needed", "other"):
        small_packages.publish(channel, name, "1")
    small_packages.publish(channel, "app", "1", depends=["base", "needed"])
    folder = small_packages.project(machine, "app, other")
    machine("sync", folder)
    for name in ("base", "needed", "other"):
        small_packages.publish(channel, name, "2")
    small_packages.publish(channel, "app", "2", depends=["base", "needed"])
    machine("sync", folder, "--upgrade", "app")
    assert small_packages.installed(machine.envs / "paper") == [
        "app-2-0",
        "base-1-0",
        "needed-1-0",
        "other-1-0",
    ]
    small_packages.publish(channel, "app", "3", depends=["base", "needed >=2"])
    machine("sync", folder, "--upgrade", "app")
    assert small_packages.installed(machine.envs / "paper") == [
        "app-3-0",
        "base-1-0",
        "needed-2-0",
        "other-1-0",
    ]


def test_an_unknown_name_gets_the_near_ones_and_changes_nothing(user):
    folder = project(user, "branch", day=DAY)
    user("sync", folder)
    before = snapshot(folder), snapshot(user.envs)
    assert "Did you mean leaf" in user.fails("sync", folder, "--upgrade", "laef")
    assert (snapshot(folder), snapshot(user.envs)) == before


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("leaf", 1, "pinned by requirements.txt:2: leaf==1.0"),
        ("six", 1, "pinned by constraints.txt:1: six==1.0"),
        ("python", 2, "--python V"),
        ("leaf==2", 2, "Give the name alone"),
        ("branch --locked", 2, "--locked"),
    ],
)
def test_what_cannot_be_upgraded_is_refused_at_once(machine, words, code, said):
    write(machine.home / "constraints.txt", "six==1.0")
    write(machine.home / "requirements.txt", "branch\nleaf==1.0\nsix\n-c constraints.txt")
    assert said in machine.fails("sync", "--upgrade", *words.split(), code=code)
