"""The address by which pip gets a package from a repository or an archive."""

import re
from collections.abc import Mapping
from typing import Any

_SHORT_FORM_FOR_SSH = re.compile(r"^([^/:]+):(?!//)/?")  # as in git@host:x.git, which pip refuses
_REVISION = re.compile(r"git\+\w+://[^/\s]*/[^@#\s]*@([^#\s]+)")


def of_source(source: Mapping[str, Any]) -> str:
    """From a table with the keys of uv's and Poetry's sources. Empty without `git` or `url`."""
    url = str(source.get("url", ""))
    if "git" in source:
        url = "git+" + _SHORT_FORM_FOR_SSH.sub(
            r"ssh://\1/", str(source["git"]).removeprefix("git+")
        )
        url += next((f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source), "")
    if url and source.get("subdirectory"):
        url += f"#subdirectory={source['subdirectory']}"
    return url


def revision_in(text: str) -> str:
    """The branch, tag or commit that a line for pip names. Empty if it names none."""
    match = _REVISION.search(text)
    return match[1] if match else ""
