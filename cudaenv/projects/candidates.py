"""Finds the files that may describe a project's environment, and ranks them."""

import os
import re
from enum import IntEnum, auto
from pathlib import Path
from typing import NamedTuple

from cudaenv.projects.readers import registry
from cudaenv.projects.readers.base import Role
from cudaenv.system import files

_MOST_FOLDERS = 200
_USUAL_FOLDER = re.compile(
    r"(?i)(conda[-_]?)?env(ironment)?s?|\.?conda|req(uirement)?s|docker\w*|\.devcontainer"
    r"|containers?|setup|install\w*"
)
_UNRELATED_FOLDER = re.compile(
    r"(?i)\..*|docs?|tests?|examples?|demos?|benchmarks?|third[-_]?party|submodules|extern(al)?"
    r"|vendor|ci|binder|notebooks?|tutorials?|web\w*|site"
)
_PLAIN_NAMES = ("environment.yml", "environment.yaml", "requirements.txt")
_PLAIN_STEMS = (
    "environment",
    "conda",
    "env",
    "requirements",
    "base",
    "main",
    "runtime",
    "dockerfile",
    "pylock",
)
_PLAIN_SUFFIXES = ("", ".txt", ".yml", ".yaml", ".toml")
_SIDE_PURPOSE = re.compile(
    r"cpu|mac|osx|(?<!s)win|rocm|dev|doc(?!ker)|test|lint|extra|optional|demo|colab|jetson|arm64|aarch"
    r"|(?<![a-z])(ci|mps|xpu|tpu|npu|amd|build|backend|frontend|web|serve|server)(?![a-z])"
)


class _Tier(IntEnum):
    ENVIRONMENT = auto()
    LOCKED_PACKAGE = auto()
    REQUIREMENTS = auto()
    ENVIRONMENT_IN_FOLDER = auto()
    PACKAGE = auto()
    REQUIREMENTS_IN_FOLDER = auto()
    COMPLETE_LOCK = auto()
    IMAGE = auto()


class Candidate(NamedTuple):
    path: Path
    role: Role  # as its name suggests


def in_project(folder: Path) -> list[Candidate]:
    """The most likely one comes first."""
    found = in_folder(folder)
    for name in files.names_in(folder):
        if _USUAL_FOLDER.fullmatch(name) and not _is_environment(folder / name):
            found += [
                c for c in in_folder(folder / name) if c.role not in (Role.PACKAGE, Role.LOCK)
            ]
            found += [c for c in _by_place_alone(folder / name) if c not in found]
    if not any(c.path.parent == folder and c.role is not Role.IMAGE for c in found):
        inner = in_other_folders(folder)
        if len({candidate.path.parent for candidate in inner}) == 1:
            found += inner
    # A requirements.in is the source of a requirements.txt, which has the exact versions.
    if any(candidate.path.suffix == ".txt" for candidate in found):
        found = [candidate for candidate in found if candidate.path.suffix.lower() != ".in"]
    return sorted(found, key=lambda candidate: _rank(candidate, folder))


def in_folder(folder: Path) -> list[Candidate]:
    found = []
    for path in (folder / name for name in files.names_in(folder)):
        if (reader := registry.usual_reader(path)) and os.path.isfile(path):
            found.append(Candidate(path, reader.role))
    return found


def in_other_folders(folder: Path) -> list[Candidate]:
    """A project may keep all of its code in one folder, or hold several projects."""
    found = []
    for name in files.names_in(folder)[:_MOST_FOLDERS]:
        if not _UNRELATED_FOLDER.fullmatch(name) and not _USUAL_FOLDER.fullmatch(name):
            paths = [folder / name / plain for plain in _PLAIN_NAMES]
            found += [
                Candidate(path, _role_by_suffix(path)) for path in paths if os.path.isfile(path)
            ]
    return found


def serves_project_above(folder: Path) -> bool:
    """Whether its name says that a package file in it makes no project of its own."""
    is_aside = re.fullmatch(r"(?i)docs?|tests?|ci|binder", folder.name)
    return bool(is_aside or _USUAL_FOLDER.fullmatch(folder.name))


def _by_place_alone(folder: Path) -> list[Candidate]:
    """In env/ or requirements/, a file may have any name."""
    suffixes: tuple[str, ...] = ()
    if folder.name.lower().startswith("req"):
        suffixes = (".txt",)
    elif re.search("env|conda", folder.name.lower()):
        suffixes = (".yml", ".yaml")
    paths = [folder / name for name in files.names_in(folder) if name.endswith(suffixes)]
    return [Candidate(path, _role_by_suffix(path)) for path in paths[:50] if os.path.isfile(path)]


def _role_by_suffix(path: Path) -> Role:
    return Role.REQUIREMENTS if path.suffix == ".txt" else Role.ENVIRONMENT


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ("conda-meta", "pyvenv.cfg"))


def has_side_purpose(path: Path) -> bool:
    """Whether its name says that it is for another platform, or for one task."""
    return _SIDE_PURPOSE.search(path.name.lower()) is not None


def is_named_for_gpu(path: Path) -> bool:
    return re.search(r"gpu|cuda|cu\d", path.name.lower()) is not None


def _tier(candidate: Candidate, folder: Path) -> _Tier:
    is_at_top = candidate.path.parent == folder
    if candidate.role is Role.ENVIRONMENT:
        return _Tier.ENVIRONMENT if is_at_top else _Tier.ENVIRONMENT_IN_FOLDER
    if candidate.role is Role.REQUIREMENTS:
        return _Tier.REQUIREMENTS if is_at_top else _Tier.REQUIREMENTS_IN_FOLDER
    if candidate.role is Role.LOCK:
        return _Tier.LOCKED_PACKAGE
    if candidate.role is Role.COMPLETE_LOCK:
        return _Tier.COMPLETE_LOCK
    return _Tier.PACKAGE if candidate.role is Role.PACKAGE else _Tier.IMAGE


def _rank(candidate: Candidate, folder: Path) -> tuple[object, ...]:
    path, name = candidate.path, candidate.path.name.lower()
    is_plain = path.stem.lower() in _PLAIN_STEMS and path.suffix.lower() in _PLAIN_SUFFIXES
    return (
        has_side_purpose(path),
        _tier(candidate, folder),
        not is_named_for_gpu(path),
        path.stem.lower() != "environment",
        not is_plain,
        path.parent != folder,
        name,
    )
