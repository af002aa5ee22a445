"""Hides secrets in text. Standard output and error pass everything through `masked`.

Text that is cut short is masked first, since half an address cannot be recognised.
"""

import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

MASK = "***"
PRIVATE_NAME = re.compile(
    r"(TOKEN|SECRET|PASSW(OR)?D|KEY|AUTH|CREDENTIAL)S?($|_)|(^|_)(PASS|PAT)($|_)"
)
_INSTALLER_SETTING = re.compile(r"(PIP|UV|POETRY|CONDA|MAMBA|CUDAENV)_")
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")
_SHORTEST_ALONE = 8  # a shorter value could be any word, so it is hidden only in an address
_SHORTEST_IN_ADDRESS = 3
# A proxy's address may have no scheme. After "url: ", pip prints a path with no host.
_ADDRESS = re.compile(r"(?:://|(?<=url: )/|(?<=_(?:proxy|PROXY)=))\S+")
_TOKEN_IN_PATH = re.compile(
    r"(?<=/)(?=[\w-]*\d)(?:[\w-]*?[A-Za-z0-9]{16}[\w-]*|[0-9a-f-]{36})(?=/)"
)
# In each, what follows the first group is private. A variable that is not expanded is no secret.
_PRIVATE_IN_ADDRESS = (
    re.compile(r"(://)(?!git@|(?:\$\{\w+\}:?)+@)[^/]{1,2000}(?=@)"),  # a user and a password
    re.compile(r"(://)[^/:@\[$]{1,200}:(?!\d+/)[^@]{1,2000}(?=@)"),  # a password with a slash
    re.compile(r"(^)[^/:@]+:[^/@]+(?=@)"),  # those of a proxy
    re.compile(r"(/t/)(?!\$\{)[\w-]+"),  # conda's token
    # A query may be a signature.
    re.compile(r"([?&](?!egg=|subdirectory=)[\w.%-]{1,200}=)(?!\$\{\w+\})[^&#'\"`\\)>]+"),
    re.compile(r"(\?)[\w.%~-]+(?![\w.%~=-])"),
)

# What to show in place of each value that is known to be secret.
_in_addresses: dict[str, str] = {}
_anywhere: dict[str, str] = {}


def masked(text: str) -> str:
    return _ADDRESS.sub(lambda match: _masked_address(match[0]), _replaced(text, _anywhere))


def _masked_address(address: str) -> str:
    if address.startswith(":///"):
        return address  # a path on this machine
    for pattern in _PRIVATE_IN_ADDRESS:
        address = pattern.sub(rf"\1{MASK}", address)
    return _replaced(address, _in_addresses)


def _replaced(text: str, secrets: dict[str, str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, secrets[secret])
    return text


def note_variables(lines: Iterable[str]) -> None:
    """Hides the variables that the addresses in a project's lines name, and all private ones.

    A build may print any of them.
    """
    named = {name for line in lines for name in _VARIABLE.findall(line)}
    for name, value in os.environ.items():
        is_private = PRIVATE_NAME.search(name) is not None
        if (is_private or name in named) and not value.startswith(("/", "~")):
            is_long = len(value) >= _SHORTEST_ALONE * (1 if is_private else 2)
            if is_long or name in named:
                _note(value, f"${{{name}}}", is_long)


def note_indexes(lines: Iterable[str]) -> None:
    """Some servers take a token as a folder in the address of an index or a channel."""
    for address in (found for line in lines for found in re.findall(r"https?:/(/\S+)", line)):
        for token in _TOKEN_IN_PATH.findall(address):
            _note(token, MASK, is_anywhere=False)


def note_settings() -> None:
    note_indexes(value for name, value in os.environ.items() if _INSTALLER_SETTING.match(name))


def _note(secret: str, shown: str, is_anywhere: bool) -> None:
    if len(secret) >= _SHORTEST_IN_ADDRESS:
        forms = (secret, quote(os.fsencode(secret), safe=""), json.dumps(secret)[1:-1])
        (_anywhere if is_anywhere else _in_addresses).update(dict.fromkeys(forms, shown))
