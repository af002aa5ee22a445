"""Reads a project's cudaenv.lock, and follows it in a second home."""

import shutil

import yaml

from tests.support.machine import Machine
from tests.support.syncing import prepared


def text(folder):
    return (folder / "cudaenv.lock").read_text()


def packages(folder):
    lock = yaml.safe_load(text(folder))
    assert lock["format"] == 3
    return lock["packages"]


def entries(folder, installer):
    """By name. The installer is conda or pip."""
    listed = packages(folder).get(installer, [])
    by_name = {entry["name"]: entry for entry in listed}
    assert len(by_name) == len(listed), listed
    return by_name


def wheels(folder):
    """In the form in which `syncing.wheels` gives those that are installed."""
    listed = entries(folder, "pip").values()
    return sorted(f"{entry['name'].replace('-', '_')}-{entry['version']}" for entry in listed)


def colleague(user, index):
    """A second home with empty caches, and a copy of the user's channel at another address."""
    other = prepared(Machine(user.root / "colleague"), index)
    shutil.rmtree(other.root / "channel")
    shutil.copytree(user.root / "channel", other.root / "channel", symlinks=True)
    return other


def pull(other, folder):
    skipped = shutil.ignore_patterns(".git", ".venv", "src")
    return shutil.copytree(folder, other.home / folder.name, ignore=skipped, dirs_exist_ok=True)


def follow(other, folder):
    """`sync --locked` in that home's own copy of the project."""
    clone = pull(other, folder)
    other("sync", clone, "--locked")
    assert text(clone) == text(folder)
    return other
