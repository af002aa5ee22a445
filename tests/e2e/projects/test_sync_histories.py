"""Whatever was edited or installed before, the lock follows the project's lines alone."""

import random

import pytest

from tests.support import locks, material
from tests.support.syncing import by_hand, project, wheels

GRAPH = {
    "app": ["model", "plots"],
    "model": ["arrays"],
    "plots": ["arrays", "fonts"],
    "arrays": [],
    "fonts": [],
    "notes": ["fonts"],
    "shell": [],
}
VERSIONS = ["1.0", "2.0", "3.0"]
STEPS = ["add", "remove", "remove", "pin", "install", "install", "uninstall", "sync", "sync"]
QUICK = [2, 12, 17]  # each has every kind of step, and a package that leaves the lock
SEEDS = [*QUICK, *(material.slow(n) for n in range(100) if n not in QUICK)]


@pytest.fixture
def index(index):
    for name, requires in GRAPH.items():
        for version in VERSIONS:
            index.add(name, version, "2020-01-01", requires=requires)
    return index


def closure(names):
    return {found for name in names for found in (name, *closure(GRAPH[name]))}


def versions(listed):
    return dict(name.split("-") for name in listed)


class History:
    def __init__(self, user, seed):
        self.user, self.random = user, random.Random(seed)
        self.pins = dict.fromkeys(self.random.sample(list(GRAPH), 3))  # the lines, by name
        self.allowed = {}  # for each package that the lock must have, the versions it may have
        self.own = {}  # installed by hand, and not needed by any sync since
        self.touched = set()  # ever installed by hand

    def add(self):
        self.pins.setdefault(self.random.choice(list(GRAPH)))

    def remove(self):
        if self.pins:
            del self.pins[self.random.choice(list(self.pins))]

    def pin(self):
        self.pins[self.random.choice(list(GRAPH))] = self.random.choice(VERSIONS)

    def install(self):
        name, version = self.random.choice(list(GRAPH)), self.random.choice(VERSIONS)
        by_hand(self.user, self.user.envs / "paper", "install", "--no-deps", f"{name}=={version}")
        self.touched.add(name)
        self.own.pop(name, None)
        if version not in self.allowed.get(name, ()):  # or else nobody can tell whose it is
            self.own[name] = version

    def uninstall(self):
        name = self.random.choice(sorted({*self.allowed, *self.own}) or list(GRAPH))
        by_hand(self.user, self.user.envs / "paper", "uninstall", name)
        self.own.pop(name, None)

    def sync(self):
        lines = [f"{name}=={pin}" if pin else name for name, pin in self.pins.items()]
        self.folder = project(self.user, *lines)
        self.user("sync", self.folder)
        self.allowed = {name: self._allowed_for(name) for name in closure(self.pins)}
        self.own = {name: v for name, v in self.own.items() if name not in self.allowed}
        assert set(self.allowed) <= set(versions(wheels(self.user)))

    def _allowed_for(self, name):
        """Its pin. With none, the newest version or the one that was locked before."""
        pin = self.pins.get(name)
        return {pin} if pin else {VERSIONS[-1], *self.allowed.get(name, ())}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.sampled
def test_after_any_history_the_lock_has_what_the_lines_need(user, index, seed):
    user.variables["UV_DEFAULT_INDEX"] = index.url
    history = History(user, seed)
    for step in ["sync", *history.random.choices(STEPS, k=10), "sync"]:
        getattr(history, step)()
        print(step, history.pins, wheels(user))  # shown if it fails
    folder, needed = history.folder, set(history.allowed)
    lock = locks.text(folder)
    user("sync", folder, "--locked")
    assert locks.text(folder) == lock
    here = versions(wheels(user))
    there = versions(wheels(locks.follow(locks.colleague(user, index), folder)))
    assert set(there) == needed
    assert all(version in history.allowed[name] for name, version in there.items())
    assert (there | history.own).items() <= here.items()
    assert set(here) <= needed | closure(history.touched)
    assert versions(locks.wheels(folder)) == there
