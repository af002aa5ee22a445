"""The variables that an environment sets as it is activated."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cudaenv.errors import CudaenvError
from cudaenv.system import files

_NAME = "conda-meta/state"


def names_in(prefix: Path) -> list[str]:
    with suppress(ValueError, TypeError, KeyError):
        return sorted(json.loads(files.text_of(prefix / _NAME))["env_vars"])
    return []


def add(variables: Mapping[str, str], prefix: Path) -> None:
    """Where `conda env config vars set` keeps them. micromamba has that command only from 2.5."""
    if not variables:
        return
    path = prefix / _NAME
    try:
        state = json.loads(files.read_bytes(path) or b"{}") if os.path.lexists(path) else {}
        state["env_vars"] = state.get("env_vars", {}) | dict(variables)
    except (ValueError, TypeError, AttributeError):
        raise CudaenvError(
            f"{path} is damaged, so the project's variables cannot be added to it",
            "Fix that JSON file or remove it, and run the command again.",
        ) from None
    files.write(path, json.dumps(state, indent=4))
