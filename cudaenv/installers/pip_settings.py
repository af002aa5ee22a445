"""pip's settings, from pip.conf and the PIP_ variables, as uv takes them. uv reads neither."""

import ast
import os
import re
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from cudaenv.environments.uv_settings import TRUE
from cudaenv.errors import CudaenvError
from cudaenv.system.http.options import Connection

_SETTING = re.compile(r"(?m)^(global|install|:env:)\.([\w-]+)=(['\"].*['\"])$")
_PRECEDENCE = ("global", "install", ":env:")
_REDIRECTING = ("target", "prefix", "root", "python")
_SOURCES = ("src", "source", "source-dir", "source-directory")
_LISTS = ("extra-index-url", "find-links", "constraint", "no-binary", "only-binary")
_VARIABLES = {
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "timeout": "UV_HTTP_TIMEOUT",
    "default-timeout": "UV_HTTP_TIMEOUT",
    "retries": "UV_HTTP_RETRIES",
    "trusted-host": "UV_INSECURE_HOST",
}
_FLAGS = {"no-index": "--no-index", "pre": "--prerelease=allow", "no-cache-dir": "--no-cache"}
# These change what is installed, and only pip follows them.
_ONLY_FOR_PIP = re.compile(
    r"requirement|editable|no-deps|no-dependencies|require-hashes|no-build-isolation|upgrade"
    r"|use-deprecated|ignore-.*|(global|install|build)-option|config-settings|uploaded-prior-to"
)


class PipSettings(NamedTuple):
    main_index: str  # empty for the usual one
    lines: list[str]  # for a requirements file, since an address may have a password
    options: list[str]
    variables: dict[str, str]
    only_for_pip: list[str]
    sources: str  # the folder for editable checkouts; empty for the usual one
    has_cache_folder: bool = False

    def connection(self, url: str, trusted_hosts: Collection[str] = ()) -> Connection:
        given, address = self.variables, urlsplit(url)
        trusted = {*given.get("UV_INSECURE_HOST", "").split(), *trusted_hosts}
        return Connection(
            authorities=given.get("SSL_CERT_FILE", ""),
            own_certificate=given.get("SSL_CLIENT_CERT", ""),
            proxy=given.get("ALL_PROXY", ""),
            is_verified=not {address.hostname, address.netloc.rpartition("@")[2]} & trusted,
        )


def parse(listing: str) -> PipSettings:
    """`listing` is the output of `pip config list`."""
    found = sorted(_SETTING.findall(listing), key=lambda row: _PRECEDENCE.index(row[0]))
    values = {name: str(ast.literal_eval(text)).strip() for _, name, text in found}
    values = {name: text for name, text in values.items() if text}
    for name in _REDIRECTING:
        if name in values:
            raise CudaenvError(
                f"pip is configured to install outside the environment: {name}={values[name]}",
                "Remove that setting. `pip config debug` shows the file that has it.",
            )
    words = [(name, word) for name in _LISTS for word in values.get(name, "").split()]
    options = [flag for name, flag in _FLAGS.items() if values.get(name, "").lower() in TRUE]
    if values.get("keyring-provider") in ("subprocess", "import"):
        options.append("--keyring-provider=subprocess")
    variables = {_VARIABLES[n]: " ".join(values[n].split()) for n in _VARIABLES if n in values}
    if "UV_HTTP_TIMEOUT" in variables:  # uv takes whole seconds
        variables["UV_HTTP_TIMEOUT"] = variables["UV_HTTP_TIMEOUT"].partition(".")[0]
    if "proxy" in values:  # it wins over the variables, as it does for pip
        variables |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), values["proxy"])
    return PipSettings(
        values.get("index-url", ""),
        [
            f"--{name} {os.path.expanduser(word)}"
            for name, word in words
            if name == "constraint" or not _is_absent_folder(word)
        ],
        options,
        variables,
        sorted(filter(_ONLY_FOR_PIP.fullmatch, values)),
        next((os.path.expanduser(values[name]) for name in _SOURCES if name in values), ""),
        "cache-dir" in values,
    )


def _is_absent_folder(place: str) -> bool:
    """pip skips one, and uv would stop."""
    path = unquote(place.removeprefix("file://")) if place.startswith("file://") else place
    return path.startswith(("/", "~")) and not os.path.exists(os.path.expanduser(path))
