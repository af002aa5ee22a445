"""Where cudaenv keeps its own state. `run` imports this, so it stays light."""

import os
from pathlib import Path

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
    # As platformdirs has it, whose import would add half to the time of `run`.
    data = os.environ.get("XDG_DATA_HOME", "").strip() or os.path.expanduser("~/.local/share")
    return Path(data, "cudaenv")


def environments() -> Path:
    """For a record of each environment that this user has bound or synced."""
    return home() / "environments"


def user_config() -> Path:
    if chosen := chosen_home():
        return chosen / "config.yml"
    import platformdirs

    return platformdirs.user_config_path("cudaenv") / "config.yml"


def site_config() -> Path:
    return Path(os.environ.get("CUDAENV_SITE_CONFIG") or "/etc/cudaenv/config.yml")
