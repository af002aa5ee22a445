"""The project that the current folder is in, and the environment that a command means.

`run` imports this, so it stays light.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudaenv.environments import lookup, project_link
from cudaenv.environments.base import Environment
from cudaenv.environments.project_link import ProjectLink
from cudaenv.errors import UsageError

OWN_FILES = ("cudaenv.lock", "cudaenv.yml", "cudaenv.yaml")
_ENVIRONMENT_FILES = ("environment.yml", "environment.yaml")
PACKAGE_FILES = (*_ENVIRONMENT_FILES, "requirements.txt", "pyproject.toml", "setup.py")


def links(known: Sequence[Environment] = ()) -> Iterator[ProjectLink]:
    """`known` are all environments, for a caller that has listed them already."""
    return filter(None, map(project_link.of, known or lookup.remembered_or_known()))


def last_synced(folder: Path) -> Environment | None:
    own = (link for link in links() if link.folder == folder)
    link = max(own, key=lambda link: link.time, default=None)
    return link.environment if link else None


def _has(folder: Path, names: tuple[str, ...]) -> list[Path]:
    return [folder / name for name in names if os.path.exists(folder / name)]


def _is_top(folder: Path) -> bool:
    """A submodule's .git is a file, and a submodule is a part of the project."""
    return bool(_has(folder, OWN_FILES)) or os.path.isdir(folder / ".git")


def _upwards() -> Iterator[Path]:
    """From the current folder to the top of its project or repository."""
    try:
        here = Path.cwd()
    except OSError:
        return  # it was deleted
    for folder in (here, *here.parents):
        yield folder
        if _is_top(folder):
            return


def _is_trusted(link: ProjectLink) -> bool:
    """In a shared folder anyone could claim this project, and `run` would execute their hooks."""
    return link.environment.prefix.stat().st_uid in (os.geteuid(), 0, link.folder.stat().st_uid)


def _synced(folders: list[Path], known: Sequence[Environment] = ()) -> ProjectLink | None:
    """Of the nearest of these folders that has been synced."""
    found = (link for link in links(known) if link.folder in folders and _is_trusted(link))
    return min(found, key=lambda link: (folders.index(link.folder), -link.time), default=None)


def _inner_project(
    folders: list[Path], link: ProjectLink | None, names: tuple[str, ...]
) -> Path | None:
    """The nearest folder with such a file, but for the files that the synced project reads."""
    read = {link.folder / name for name in link.fingerprints} if link else set()
    below = folders[: folders.index(link.folder)] if link else folders
    return next((folder for folder in below if set(_has(folder, names)) - read), None)


def _here(known: Sequence[Environment]) -> tuple[Environment | None, Path | None]:
    """The project's environment and its folder. That of a plain `.venv` is not known."""
    folders, venv = list(_upwards()), lookup.in_project()
    link = _synced(folders, known)
    inner = _inner_project(folders, link, (*OWN_FILES, *_ENVIRONMENT_FILES))
    if link and not inner and (venv is None or link.folder.is_relative_to(venv.prefix.parent)):
        return link.environment, link.folder
    if venv or inner is None:
        return venv, None
    from cudaenv.workflows import project_lookup

    named = project_lookup.named_in(inner)
    return named, inner if named else None


def folder() -> Path:
    """For a command that was given none. A folder with a package file of its own is a project."""
    from cudaenv.projects import candidates

    folders = list(_upwards()) or [Path.cwd()]
    link, top = _synced(folders), folders[-1]
    outer = link.folder if link else top if _is_top(top) else folders[0]
    folders = folders[: folders.index(outer) + 1]
    is_project = link is not None or bool(_has(outer, OWN_FILES))
    possible = [f for f in folders if f == outer or not candidates.serves_project_above(f)]
    inner = _inner_project(possible if is_project else folders, link, PACKAGE_FILES)
    return inner or (outer if is_project else folders[0])


def meant(
    name: str | None, known: Sequence[Environment] = ()
) -> tuple[Environment | None, Path | None]:
    """The named environment, else the active one, else that of the project here."""
    if name is not None:
        return lookup.locate(name), None
    return (active, None) if (active := lookup.active()) else _here(known)


def required(name: str | None) -> Environment:
    if environment := meant(name)[0]:
        return environment
    raise none_meant()


def is_in_one() -> bool:
    return any(_has(each, (*OWN_FILES, *PACKAGE_FILES)) for each in _upwards())


def none_meant() -> UsageError:
    hint = "Name one, or activate it first. The base environment must be named."
    if is_in_one():
        hint = "To make this project's environment, run: cudaenv sync"
    return UsageError("no environment was named, and none is active", hint)
