"""The caches of conda, uv and pip: where they are, and how `scratch` moves them."""

import os
from pathlib import Path

from cudaenv.environments import conda_places, condarc, uv_settings
from cudaenv.system import config

CONDA_VARIABLE, UV_VARIABLE, PIP_VARIABLE = "CONDA_PKGS_DIRS", "UV_CACHE_DIR", "PIP_CACHE_DIR"


def variables() -> dict[str, str]:
    """For the installers. The user's own setting for one of them wins over `scratch`."""
    found = {}
    if scratch := config.load().scratch:
        found = {UV_VARIABLE: scratch / "uv", "UV_PYTHON_INSTALL_DIR": scratch / "uv-pythons"}
        if not conda_places.configured(condarc.PACKAGE_CACHES):
            found[CONDA_VARIABLE] = scratch / "pkgs"
    if stated := uv_settings.users_cache():  # uv gets our settings in place of that file
        found[UV_VARIABLE] = stated
    return {name: str(path) for name, path in found.items() if not os.environ.get(name)}


def pip_in_scratch() -> Path | None:
    """For a pip that has no setting of its own."""
    scratch = config.load().scratch
    return scratch and scratch / "pip"


def folder_for_environments() -> Path | None:
    """None where conda's own rule holds."""
    scratch = config.load().scratch
    return (
        scratch / "envs" if scratch and not conda_places.configured(condarc.ENVIRONMENTS) else None
    )
