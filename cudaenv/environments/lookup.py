"""Finds environments of every type. `run` imports this, so it stays light."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cudaenv.environments.base import Environment
from cudaenv.environments.conda_places import command_name, conda_program
from cudaenv.environments.registry import TYPES
from cudaenv.environments.venv import prefix_of_project
from cudaenv.errors import CudaenvError, FormatError, UsageError, did_you_mean
from cudaenv.system import files, folders, records


def at(path: Path) -> Environment | None:
    return next((type_(path) for type_ in TYPES if type_.recognises(path)), None)


def _by_name(name: str) -> Environment | None:
    for type_ in TYPES:
        if prefix := type_.prefix_named(name):
            return type_(prefix)
    return None


def named(name: str) -> Environment | None:
    """For a name from a project's file, which can mean neither a path nor `base`."""
    return None if name in ("", "base", ".", "..") or "/" in name else _by_name(name)


def names(environments: Sequence[Environment]) -> list[str]:
    """As `name` of each, with the search for names done once."""
    found: dict[Environment, str] = {}
    for type_ in TYPES:
        if own := [environment for environment in environments if isinstance(environment, type_)]:
            found.update(zip(own, type_.names(own), strict=True))
    return [found[environment] for environment in environments]


def known(more: Sequence[Path] = ()) -> list[Environment]:
    """Every environment that this user's files name, once each."""
    listed = [prefix for type_ in TYPES for prefix in type_.listed()]
    found: dict[tuple[int, int], Environment] = {}
    for environment in filter(None, map(at, dict.fromkeys([*listed, *more]))):
        try:
            status = environment.prefix.stat()
        except OSError:
            continue  # it was deleted just now
        found.setdefault((status.st_dev, status.st_ino), environment)
    return list(found.values())


def remembered_or_known() -> list[Environment]:
    """Also those that only cudaenv's own records name."""
    prefixes = []
    for name in files.names_in(folders.environments()):
        with suppress(FormatError):
            path = folders.environments() / name
            if name.endswith(".json") and (record := records.read(path, environment=str)):
                prefixes.append(Path(record["environment"]))
    return known(prefixes)


def is_name(word: str, environments: Sequence[Environment]) -> bool:
    """Whether it is the path of an environment, or the name of one of these."""
    is_path = bool(word) and at(Path(os.path.expanduser(word))) is not None
    return is_path or word in ("base", *(each.prefix.name for each in environments))


def active() -> Environment | None:
    """The innermost active environment: the one whose Python runs. `base` counts as none."""
    found = []
    for type_ in TYPES:
        prefix = type_.active_prefix()
        if prefix and type_.recognises(prefix) and not type_(prefix).is_base:
            found.append(type_(prefix))
    path = os.environ.get("PATH", "").split(":")

    def place_on_path(environment: Environment) -> int:
        folder = str(environment.python.parent)
        return path.index(folder) if folder in path else len(path)

    return min(found, key=place_on_path, default=None)


def in_project() -> Environment | None:
    """The `.venv` of the project that the current folder is in."""
    prefix = prefix_of_project()
    return at(prefix) if prefix else None


def locate(name: str) -> Environment:
    """The environment that a name or a path means."""
    if not name:
        raise UsageError("the environment's name is empty", "Give a name or a path.")
    if "/" in name or name in (".", ".."):
        as_path = Path(os.path.abspath(os.path.expanduser(name)))
        if environment := at(as_path):
            return environment
        raise CudaenvError(
            f"{as_path} is not a conda environment or a venv: "
            "it has no conda-meta folder and no pyvenv.cfg that you can read",
            "`cudaenv status --all` lists the environments.",
        )
    environment = _by_name(name)
    if environment is None and os.path.isdir(name):  # the current folder may be deleted
        environment = at(Path(os.path.abspath(name)))
    return environment or _search(name)


def _search(name: str) -> Environment:
    environments = remembered_or_known()
    no_conda = conda_program() is None
    if not no_conda and all(e.prefix.name != name for e in environments):
        from cudaenv.environments.conda_calls import Conda

        environments = known(Conda.find().environments())
    matches = [e for e in environments if e.prefix.name == name]
    if len(matches) == 1:
        return matches[0]
    if matches:
        paths = "".join(f"\n  {e.prefix}" for e in matches)
        raise CudaenvError(f"several environments are called {name}", f"Give its path:{paths}")
    choices = ["base" if e.is_base else e.prefix.name for e in environments]
    near = did_you_mean(name, choices)
    if no_conda:
        raise CudaenvError(
            f"there is no environment called {name}, and no conda, mamba or micromamba was found",
            f"{near}Give its path, or set CUDAENV_CONDA to your conda.\n"
            "If you have no conda, install Miniforge, which needs no root.\n"
            f"Then create it: {_to_create(name)}",
        )
    others = (
        f"{near}`cudaenv status --all` lists the environments.\n"
        if environments[1:] or near
        else ""
    )
    raise CudaenvError(
        f"there is no environment called {name}", f"{others}To create it: {_to_create(name)}"
    )


def _to_create(name: str) -> str:
    import shlex

    return shlex.join([command_name(), "create", "-n", name, "-c", "conda-forge", "python"])
