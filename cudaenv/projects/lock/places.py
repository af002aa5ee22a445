"""Addresses and indexes as a lock names them: with no secret, and no path of this machine."""

import posixpath
import re

from cudaenv.environments.indexes import Index, without_credentials
from cudaenv.projects.syntax import addresses
from cudaenv.system import masking
from cudaenv.system.digests import digest_of

LOCAL = "local:"  # the rest is the last part of a path, or of an address that has a secret
_REMOTE = re.compile(r"(\w+\+)?(https?|ssh|git)://([^\s$]|\$\{\w+\})+", re.ASCII)


def label(address: str) -> str:
    """It keeps the variables and the revision as the project's line has them."""
    plain = re.split("[?#]", without_credentials(address))[0].rstrip("/")
    folder = addresses.subdirectory_in(address)
    inner = folder and f"#subdirectory={folder}"
    if _REMOTE.fullmatch(plain) and masking.masked(plain) == plain:
        return plain + inner
    repository, revision = addresses.at_revision(plain, ""), addresses.revision_in(plain)
    text = posixpath.basename(repository)
    if plain.startswith("git+"):  # two may have one name, and each has its own commits
        text += f"-{digest_of(masking.masked(repository))[:6]}"
    text += (revision and f"@{revision}") + inner
    return LOCAL + re.sub(r"[^\w.+@=#-]", "_", text, flags=re.ASCII)


def label_of_index(index: Index) -> str:
    plain = without_credentials(index.url).partition("?")[0].rstrip("/")
    return masking.masked(plain) if _REMOTE.fullmatch(plain) else label(plain)


def is_label(text: str) -> bool:
    """A label reaches uv and pip, so it cannot be an option, a path or a second line."""
    return bool(_REMOTE.fullmatch(text) or re.fullmatch(rf"{LOCAL}[\w.+@=#-]*", text, re.ASCII))
