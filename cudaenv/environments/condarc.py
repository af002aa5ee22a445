"""Reads a list of folders wherever conda and mamba do. `run` imports this, so it stays light."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

Setting = tuple[tuple[str, ...], tuple[str, ...]]  # its variables, and its keys
ENVIRONMENTS = ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS", "MAMBA_ENVS_DIRS"), ("envs_dirs", "envs_path")
PACKAGE_CACHES = ("CONDA_PKGS_DIRS", "MAMBA_PKGS_DIRS"), ("pkgs_dirs",)
_CONDA_NAMES = (".condarc", "condarc", "condarc.d")
_MAMBA_NAMES = (".mambarc", "mambarc", "mambarc.d")


def _search_path(root: Path, is_mamba: bool) -> list[str]:
    """conda's SEARCH_PATH, with mamba's additions for mamba. A later place wins."""
    home, config_home = os.path.expanduser("~"), os.environ.get("XDG_CONFIG_HOME")
    places: list[str] = []

    def add_folders(folders: list[str | None], names: tuple[str, ...]) -> None:
        places.extend(f"{folder}/{name}" for folder in folders if folder for name in names)

    names = (*_CONDA_NAMES, ".mambarc") if is_mamba else _CONDA_NAMES
    add_folders(["/etc/conda", "/var/lib/conda", str(root)], names)
    user_folders = [config_home and f"{config_home}/conda", f"{home}/.config/conda"]
    add_folders([*user_folders, f"{home}/.conda"], _CONDA_NAMES)
    places.append(f"{home}/.condarc")
    if is_mamba:
        add_folders([f"{config_home or f'{home}/.config'}/mamba", f"{home}/.mamba"], _MAMBA_NAMES)
        places.append(f"{home}/.mambarc")
    add_folders([os.environ.get("CONDA_PREFIX")], names)
    for variable in ("CONDARC", "MAMBARC") if is_mamba else ("CONDARC",):
        places.append(os.path.expanduser(os.environ.get(variable, "")))
    return places


def _files_at(place: str) -> list[str]:
    if os.path.isfile(place):
        return [place]
    try:
        names = sorted(os.listdir(place))
    except OSError:
        return []
    paths = (f"{place}/{name}" for name in names if name.endswith((".yml", ".yaml")))
    return list(filter(os.path.isfile, paths))


def _listed_in(file: str, keys: tuple[str, ...]) -> Iterator[str]:
    try:
        data = Path(file).read_bytes()
    except OSError:
        return
    if not any(key.encode() in data for key in keys):
        return
    import yaml

    with suppress(yaml.YAMLError):  # conda reports a bad file itself
        settings = yaml.load(data, yaml.BaseLoader)
        for key in keys:
            if isinstance(settings, dict) and isinstance(settings.get(key), list):
                yield from (os.path.expandvars(str(folder)) for folder in settings[key])


def folders_of(setting: Setting, root: Path, is_mamba: bool) -> list[str]:
    """The configured folders, the one that conda tries first at the front."""
    (variables, keys), folders = setting, []
    for variable in variables:
        folders += os.environ.get(variable, "").replace(",", ":").split(":")
    files = [file for place in _search_path(root, is_mamba) for file in _files_at(place)]
    for file in reversed(files):
        folders += _listed_in(file, keys)
    return list(filter(None, folders))
