"""The site's and the user's config.yml."""

import getpass
import logging
import os
import string
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from cudaenv.errors import UsageError
from cudaenv.system import folders, masking, yamlfile

_log = logging.getLogger(__name__)

FORMAT = 1
MIRROR_VARIABLE = "CUDAENV_NVIDIA_MIRROR"
TORCH_MIRROR_VARIABLE = "CUDAENV_TORCH_MIRROR"
LICENCE_VARIABLE = "CUDAENV_ACCEPT_EULA"
SCRATCH_VARIABLE = "CUDAENV_SCRATCH"
UNREACHABLE = "none"  # in place of a mirror's URL
_KEYS = (
    "search",
    "stores",
    "channel",
    "nvidia-mirror",
    "torch-mirror",
    "accept-eula",
    "scratch",
    "format",
)


@dataclass(frozen=True)
class Config:
    search: tuple[Path, ...]
    stores: tuple[Path, ...]  # shared ones, the site's first
    site_store: Path | None
    channel: str
    nvidia_mirror: str = field(default="", repr=False)  # it may hold a password
    accepts_eula: bool = False
    # Empty, UNREACHABLE, or a URL with no slash at its end.
    torch_mirror: str = field(default="", repr=False)
    scratch: Path | None = None  # cudaenv's own folder in the one that the setting names

    @property
    def downloads(self) -> Path:
        """For files that are not yet in a store."""
        return (self.scratch or folders.home()) / "downloads"

    @property
    def pythons(self) -> Path:
        """For the bare Pythons with which `sync` chooses pip's packages."""
        return (self.scratch or folders.home()) / "pythons"


def _folders(node: yamlfile.Node | None) -> list[Path]:
    items = node.items() if node else []
    return [item.path.parent / os.path.expanduser(item.text().strip()) for item in items]


def _read(path: Path) -> dict[str, yamlfile.Node]:
    if not os.path.exists(path):
        return {}
    _log.debug("reading settings from %s", path)
    root = yamlfile.load(path)
    if root.get("format").value:
        root["format"].check_format(FORMAT)
    return root.settings(_KEYS)


def _mirror(node: yamlfile.Node | None) -> str:
    if text := os.environ.get(MIRROR_VARIABLE, "").strip():
        return text
    text = node.text().strip() if node else ""
    if node and text and ":" not in text:  # a folder, which may be relative to the file
        return str(node.path.parent / os.path.expanduser(text))
    return text


def _torch_mirror(node: yamlfile.Node | None) -> str:
    from_variable = os.environ.get(TORCH_MIRROR_VARIABLE, "").strip()
    text = from_variable or (node.text().strip() if node else "")
    if text.lower() in ("", UNREACHABLE):
        return text.lower()
    if _is_base_url(text):
        masking.note_indexes([text])
        return text.rstrip("/")
    # The value is not quoted: in a malformed URL, a password cannot be told from the rest.
    problem = "is neither `none` nor a URL that can be used"
    hint = (
        "Give a URL that starts with https:// or http:// and has no space, ? or #. "
        "Or give `none`, if this machine cannot reach PyTorch's index."
    )
    if node and not from_variable:
        raise node.fail(f"torch-mirror {problem}", hint)
    raise UsageError(f"{TORCH_MIRROR_VARIABLE} {problem}", hint)


def _is_base_url(text: str) -> bool:
    """Whether it is an http(s) address to which a path can be added."""
    try:
        parts = urlsplit(text)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    is_plain = text.isprintable() and not set(text) & set(" ?#")
    return parts.scheme in ("http", "https") and has_host and is_plain


def _accepts_eula(node: yamlfile.Node | None) -> bool:
    if text := os.environ.get(LICENCE_VARIABLE, "").strip():
        return text.lower() in ("1", "true", "yes")
    return bool(node and node.value and (node.text() == "1" or node.boolean()))


def _scratch(node: yamlfile.Node | None) -> Path | None:
    from_variable = os.environ.get(SCRATCH_VARIABLE, "").strip()
    text = from_variable or (node.text().strip() if node else "")
    known = dict(os.environ)
    if "USER" in text:  # cron does not set it, and in a container the user may have no name
        with suppress(KeyError, OSError):
            known.setdefault("USER", getpass.getuser())
    path = os.path.expanduser(string.Template(text).safe_substitute(known))
    if not text or (os.path.isabs(path) and "$" not in path and not os.path.isfile(path)):
        return Path(os.path.normpath(path), "cudaenv") if text else None
    problem = (
        "has a variable that is not set" if "$" in path else "is not the full path of a folder"
    )
    hint = "Give a path such as /scratch/$USER."
    if node and not from_variable:
        raise node.fail(f"scratch: {text} {problem}", hint)
    raise UsageError(f"{SCRATCH_VARIABLE}={text} {problem}", hint)


def load() -> Config:
    site, user = _read(folders.site_config()), _read(folders.user_config())
    site_stores = _folders(site.get("stores"))
    channel = user.get("channel") or site.get("channel")
    if channel and channel.text().startswith("-"):
        raise channel.fail(f"{channel.text()!r} is not a channel", "Give a name or a URL.")
    return Config(
        search=(*_folders(user.get("search")), *_folders(site.get("search"))),
        stores=(*site_stores, *_folders(user.get("stores"))),
        site_store=site_stores[0] if site_stores else None,
        channel=(channel.text() if channel else "") or "conda-forge",
        nvidia_mirror=_mirror(user.get("nvidia-mirror") or site.get("nvidia-mirror")),
        accepts_eula=_accepts_eula(user.get("accept-eula") or site.get("accept-eula")),
        torch_mirror=_torch_mirror(user.get("torch-mirror") or site.get("torch-mirror")),
        scratch=_scratch(user.get("scratch") or site.get("scratch")),
    )
