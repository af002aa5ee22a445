"""Where conda and its environments are, from files alone. `run` imports this, so it stays light."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudaenv.environments import condarc

_CONDA_NAMES = ("conda", "mamba", "micromamba")
_USUAL_ROOTS = ("~/micromamba", "~/.local/share/mamba", "~/miniforge3", "~/miniconda3",
                "~/anaconda3", "/opt/conda")  # fmt: skip


def is_prefix(path: Path) -> bool:
    return os.path.isdir(path / "conda-meta")


def conda_program() -> str | None:
    """The conda, mamba or micromamba that the user asked for, or that the shell uses."""
    folders = os.get_exec_path()
    asked = os.environ.get("CUDAENV_CONDA")
    if asked:
        candidates = [asked] if "/" in asked else [f"{folder}/{asked}" for folder in folders]
    else:
        candidates = [os.environ.get("CONDA_EXE", ""), os.environ.get("MAMBA_EXE", "")]
        candidates += [f"{folder}/{name}" for folder in folders for name in _CONDA_NAMES]
    return next((c for c in candidates if os.path.isfile(c) and os.access(c, os.X_OK)), None)


def command_name() -> str:
    """What the user types to call it."""
    name = os.path.basename(conda_program() or "")
    return name if name in ("mamba", "micromamba") else "conda"


def _home(path: str) -> Path:
    return Path(os.path.expanduser(path))


def roots() -> Iterator[Path]:
    """The base environments, the one in use first."""
    program = conda_program()
    if program and os.path.basename(program) != "micromamba":
        root = Path(os.path.realpath(program)).parent.parent
        if is_prefix(root):
            yield root
    for variable in ("CONDA_ROOT_PREFIX", "MAMBA_ROOT_PREFIX", "CONDA_ROOT"):
        if os.environ.get(variable):
            yield _home(os.environ[variable])
    yield from map(_home, _USUAL_ROOTS)


def _is_mamba() -> bool:
    return "mamba" in os.path.basename(conda_program() or "")


def configured(setting: condarc.Setting) -> list[str]:
    return condarc.folders_of(setting, next(roots()), _is_mamba())


def envs_folders(bases: Sequence[Path] = ()) -> list[Path]:
    """The folders that hold named environments, in the order that conda tries them."""
    bases, is_mamba = bases or list(roots()), _is_mamba()
    folders = list(map(_home, condarc.folders_of(condarc.ENVIRONMENTS, bases[0], is_mamba)))
    usual = [bases[0] / "envs", _home("~/.conda/envs")]
    if not is_mamba and os.path.exists(bases[0]) and not os.access(bases[0], os.W_OK):
        usual.reverse()  # under a site's conda, the user's own come first
    return list(dict.fromkeys([*folders, *usual, *(root / "envs" for root in bases)]))


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def recorded() -> list[Path]:
    lines = _read(_home("~/.conda/environments.txt")).splitlines()
    return [Path(line) for line in lines if line.startswith("/")]


def by_name(name: str) -> Path | None:
    candidates = roots() if name == "base" else (folder / name for folder in envs_folders())
    return next(filter(is_prefix, candidates), None)
