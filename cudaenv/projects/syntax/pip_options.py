"""The options that a pip or uv command gets from variables and from `pip config set`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from cudaenv.environments.uv_settings import TRUE
from cudaenv.projects.requirement import Line
from cudaenv.projects.syntax.install_commands import Argument

MAIN_INDEX, EXTRA_INDEX, FIND_LINKS = "--index-url", "--extra-index-url", "--find-links"
PRE, NO_DEPS = "--pre", "--no-deps"
_OTHER_SPELLINGS = {
    "-i": MAIN_INDEX,
    "--default-index": MAIN_INDEX,
    "--index": EXTRA_INDEX,
    "-f": FIND_LINKS,
    "--no-dependencies": NO_DEPS,
}
# uv does not read pip's variables, and pip does not read uv's.
_OF_PIP = {
    "PIP_INDEX_URL": MAIN_INDEX,
    "PIP_EXTRA_INDEX_URL": EXTRA_INDEX,
    "PIP_FIND_LINKS": FIND_LINKS,
    "PIP_PRE": PRE,
    "PIP_NO_DEPS": NO_DEPS,
}
_OF_UV = {
    "UV_DEFAULT_INDEX": MAIN_INDEX,
    "UV_INDEX_URL": MAIN_INDEX,
    "UV_INDEX": EXTRA_INDEX,
    "UV_EXTRA_INDEX_URL": EXTRA_INDEX,
    "UV_FIND_LINKS": FIND_LINKS,
    "UV_PRERELEASE": PRE,
}
_ALLOWS_PRERELEASES = "allow"
_INDEX_NAME = re.compile(r"^[\w.-]+=(?=\w+://)")  # uv takes NAME=URL
_CONFIG_SET = re.compile(
    r"\bpip[\d.]* config(?: --\w+)* set(?: --\w+)* (?:global|install)\.(\S+) (.*)"
)


def in_usual_spelling(argument: Argument) -> Argument:
    flag, value = _OTHER_SPELLINGS.get(argument.flag, argument.flag), argument.value
    if flag == "--prerelease" and value.text == _ALLOWS_PRERELEASES:
        return Argument(PRE, replace(value, text=""))
    if flag in (MAIN_INDEX, EXTRA_INDEX):
        value = replace(value, text=_INDEX_NAME.sub("", value.text))
    return Argument(flag, value)


def of_variables(variables: Mapping[str, str], is_uv: bool, place: Line) -> Iterator[Argument]:
    for name, flag in (_OF_UV if is_uv else _OF_PIP).items():
        text = variables.get(name, "")
        if flag in (PRE, NO_DEPS):
            if text.lower() in (*TRUE, _ALLOWS_PRERELEASES):
                yield Argument(flag, replace(place, text=""))
        else:
            for url in text.split("," if name == "UV_FIND_LINKS" else None):
                yield in_usual_spelling(Argument(flag, replace(place, text=url.strip())))


def set_by(words: list[Line]) -> dict[str, str]:
    """What a `pip config set` command sets, as the variable that has the same effect."""
    match = _CONFIG_SET.search(" ".join(word.text for word in words))
    return {f"PIP_{match[1].upper().replace('-', '_')}": match[2]} if match else {}
