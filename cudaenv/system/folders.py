"""Where cudaenv keeps its own state."""

import os
from pathlib import Path

import platformdirs

# Not root's home: hooks must work for every user who can read the environment.
SYSTEM_HOME = Path("/opt/cudaenv")


def chosen_home() -> Path | None:
    value = os.environ.get("CUDAENV_HOME")
    return Path(os.path.abspath(os.path.expanduser(value))) if value else None


def home() -> Path:
    if chosen := chosen_home():
        return chosen
    if os.getuid() == 0:
        return SYSTEM_HOME
    return platformdirs.user_data_path("cudaenv")


def downloads() -> Path:
    """For files that are not yet in a store."""
    return home() / "downloads"


def pythons() -> Path:
    """For the bare Pythons with which `sync` chooses pip's packages."""
    return home() / "pythons"


def user_config() -> Path:
    if chosen := chosen_home():
        return chosen / "config.yml"
    return platformdirs.user_config_path("cudaenv") / "config.yml"


def site_config() -> Path:
    return Path(os.environ.get("CUDAENV_SITE_CONFIG") or "/etc/cudaenv/config.yml")
