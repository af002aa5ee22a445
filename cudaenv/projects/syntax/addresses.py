"""The address by which pip gets a package from a repository or an archive."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from cudaenv.environments.indexes import expanded, without_credentials

_SHORT_FORM_FOR_SSH = re.compile(r"^([^/:]+):(?!//)/?")  # as in git@host:x.git, which pip refuses
_REVISION = re.compile(r"^((?:git\+\w+|git)://(?:[^/@\s]*@)?[^@#\s]+)(?:@([^#\s]+))?")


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


def subdirectory_in(address: str) -> str:
    return "".join(re.findall(r"[#&]subdirectory=([^&\s]+)", address)[:1])


def revision_in(address: str) -> str:
    """The branch, tag or commit. Empty if it names none."""
    found = _REVISION.match(address)
    return (found and found[2]) or ""


def at_revision(address: str, revision: str) -> str:
    """With an empty revision, the repository alone."""
    return _REVISION.sub(lambda found: found[1] + (revision and f"@{revision}"), address)


def bare(address: str) -> str:
    """For comparing a line with what an installer says: no login, revision, query or fragment."""
    plain = at_revision(without_credentials(expanded(address)), "").removeprefix("git+")
    return unquote(re.split("[?#]", plain)[0]).strip().rstrip("/").removesuffix(".git")


def name_in(address: str) -> str:
    """A guess, for a package whose name only its build would tell."""
    path = subdirectory_in(address) or re.split("[?#]", at_revision(address, ""))[0]
    last = posixpath.basename(re.split("/archive/", path)[0].rstrip("/"))
    stem = re.sub(r"(-\d[\w.]*?)?\.(git|zip|tar\.\w+|tgz)$", "", last)
    return re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-") or "unnamed"
