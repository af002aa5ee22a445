"""What the words of a pip or conda command ask for."""

import re
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from cudaenv.projects.requirement import Line

_MOST_WRAPPERS = 5  # such as sudo, and python -m
_PYTHON = re.compile(r"python[\d.]*")
_PIP_WITH_VALUE = re.compile(
    r"-[rcefitC]|--(requirement|constraint|editable|find-links|(extra-)?index(-url)?|target|prefix"
    r"|root|trusted-host|(default-)?timeout|retries|proxy|cache-dir|(global|install|build)-option"
    r"|config-settings?|(no|only)-binary|upgrade-strategy|use-(feature|deprecated)|progress-bar"
    r"|root-user-action|python|src|index-strategy|torch-backend|default-index|prerelease)"
)
_CONDA_WITH_VALUE = re.compile(r"-[cnpf]|--(channel|name|prefix|file|solver|root-prefix|cwd)")


class Installer(Enum):
    PIP = auto()
    CONDA = auto()
    CONDA_ENV = auto()  # `conda env create`


class Argument(NamedTuple):
    flag: str  # empty for a package
    value: Line


class InstallCommand(NamedTuple):
    installer: Installer
    arguments: list[Argument]
    is_uv: bool = False
    variables: tuple[tuple[str, str], ...] = ()  # those that `env` or `sudo` sets for it


def parse(words: list[Line], depth: int = 0) -> InstallCommand | None:
    """`words` are expanded already. None for any other command."""
    if depth > _MOST_WRAPPERS:
        return None
    texts = [word.text for word in words]
    program, rest = texts[0].rpartition("/")[2] if texts else "", texts[1:]
    this_folder = InstallCommand(
        Installer.PIP, [Argument("", replace(w, text=".")) for w in words[:1]]
    )
    if program in ("sudo", "env", "time") or (program == "uv" and rest[:1] == ["pip"]):
        starts = (i for i, text in enumerate(rest, 1) if "=" not in text and text[:1] != "-")
        start = next(starts, len(words))
        inner = parse(words[start:], depth + 1)
        pairs = [text.partition("=")[::2] for text in texts[1:start] if "=" in text]
        return inner and inner._replace(
            is_uv=inner.is_uv or program == "uv", variables=(*pairs, *inner.variables)
        )
    if _PYTHON.fullmatch(program) and "-m" in rest[:2]:
        return parse(words[texts.index("-m") + 1 :], depth + 1)
    if _PYTHON.fullmatch(program) and rest[:1] == ["setup.py"]:
        return this_folder if {"install", "develop"} & set(rest) else None
    if (program, rest[:1]) in (("uv", ["sync"]), ("poetry", ["install"])):
        return this_folder._replace(is_uv=program == "uv")
    if re.fullmatch(r"pip[\d.]*", program) and "install" in rest:
        after = words[texts.index("install") + 1 :]
        return InstallCommand(Installer.PIP, list(_arguments(after, _PIP_WITH_VALUE)))
    if program in ("conda", "mamba", "micromamba"):
        return _conda(words, texts, depth)
    return None


def _conda(words: list[Line], texts: list[str], depth: int) -> InstallCommand | None:
    if texts[1:2] == ["run"]:
        starts = (i for i, text in enumerate(texts) if re.fullmatch(r"(pip|python)[\d.]*", text))
        return parse(words[next(starts, len(words)) :], depth + 1)
    if texts[1:2] == ["env"] and texts[2:3] in (["create"], ["update"]):
        return InstallCommand(Installer.CONDA_ENV, list(_arguments(words[3:], _CONDA_WITH_VALUE)))
    if texts[1:2] in (["install"], ["create"]):
        return InstallCommand(Installer.CONDA, list(_arguments(words[2:], _CONDA_WITH_VALUE)))
    return None


def _arguments(words: list[Line], with_value: re.Pattern[str]) -> Iterator[Argument]:
    remaining = iter(words)
    for word in remaining:
        flag, has_value, value = word.text.partition("=")
        if re.fullmatch(r"-[Uqv]+[re]", flag):  # such as -Ur
            flag = f"-{flag[-1]}"
        if not flag.startswith("-"):
            yield Argument("", word)
        elif has_value or not with_value.fullmatch(flag):
            yield Argument(flag, replace(word, text=value))
        elif following := next(remaining, None):
            yield Argument(flag, following)
