"""The indexes and the cache in uv's own settings. The rest could make uv write elsewhere."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.errors import FormatError
from cudaenv.system import textfile, tomlfile

NAME = "uv.toml"
TRUE = ("1", "true", "yes", "on")  # for pip too
_EXTRA_VARIABLES = ("UV_INDEX", "UV_EXTRA_INDEX_URL")
_MAIN_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL")
# They are read here, since in uv they would win over the indexes that a project names.
VARIABLES = (*_EXTRA_VARIABLES, *_MAIN_VARIABLES)


def use_of_extras(settings: Mapping[str, Any]) -> IndexUse:
    asked = os.environ.get("UV_INDEX_STRATEGY") or settings.get("index-strategy")
    looser = (use for use in (IndexUse.PREFERRED, IndexUse.EXTRA) if use.value == asked)
    return next(looser, IndexUse.FIRST)


def index_of(table: Mapping[str, Any], use: IndexUse, folder: Path) -> Index:
    """From one `[[index]]`, in a file of this folder."""
    url = str(table["url"])
    return Index(
        url if ":" in url or url.startswith("$") else os.path.normpath(folder / url),
        IndexUse.MAIN if table.get("default") else use,
        str(table.get("name", "")),
        table.get("format") == "flat",
    )


def in_file(path: Path) -> list[Index]:
    if not os.path.isfile(path):
        return []
    top = tomlfile.parse(path, textfile.read(path))
    try:
        settings = top | top.get("pip", {})
        use = use_of_extras(settings)
        tables = [table for table in top.get("index", []) if not table.get("explicit")]
        tables += [{"url": url} for url in _listed(settings, "extra-index-url")]
        if url := settings.get("index-url"):
            tables.append({"url": url, "default": True})
        found = [index_of(table, use, path.parent) for table in tables]
        pages = ({"url": url, "format": "flat"} for url in _listed(settings, "find-links"))
        return found + [index_of(page, IndexUse.EXTRA, path.parent) for page in pages]
    except (TypeError, KeyError, AttributeError):
        raise FormatError(
            f"{path} names an index in a form that uv does not take",
            'Write it as [[index]], with url = "https://..." on the next line.',
        ) from None


def _listed(settings: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(values := settings.get(key, []), list):
        raise TypeError(key)
    return values


def _users_files() -> list[Path]:
    if os.environ.get("UV_NO_CONFIG", "").lower() in TRUE:
        return []
    if named := os.environ.get("UV_CONFIG_FILE"):
        return [Path(named).absolute()]
    own = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    shared = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    of_site = list(filter(os.path.isfile, (Path(folder, "uv", NAME) for folder in shared)))
    return [Path(own, "uv", NAME), *of_site[:1]]


def in_users_files() -> list[Index]:
    return [index for path in _users_files() for index in in_file(path)]


def users_cache() -> Path | None:
    for path in filter(os.path.isfile, _users_files()):
        if stated := tomlfile.parse(path, textfile.read(path)).get("cache-dir"):
            return path.parent / os.path.expanduser(str(stated))
    return None


def in_variables() -> list[Index]:
    found = []
    for variable in VARIABLES:
        use = IndexUse.MAIN if variable in _MAIN_VARIABLES else use_of_extras({})
        for name, url in re.findall(r"(?:([\w.-]+)=)?(\S+)", os.environ.get(variable, "")):
            found.append(Index(url, use, name))
    return found
