"""Says what a file is when no reader recognises it, and what to do then."""

import re
from pathlib import Path

from cudaenv.errors import FormatError
from cudaenv.projects.requirement import shortened
from cudaenv.projects.syntax import pip_lines
from cudaenv.projects.syntax.yaml_lines import top_keys

_LIST_THEM = (
    "List the packages in an environment.yml or a requirements.txt. "
    "Or create the environment yourself, and run `cudaenv bind` on it."
)
_INSTALL_IT = "Create the environment with `{}`. Then run `cudaenv bind NAME`."
_FROM_EXPLICIT = _INSTALL_IT.format("conda create --name NAME --file FILE")
_FROM_LOCK = _INSTALL_IT.format("conda-lock install --name NAME FILE")
# A line that shows another format, what that format is, and the next step.
_SIGNS = (
    (r"@EXPLICIT$", "an explicit list of conda packages", _FROM_EXPLICIT),
    (r"\[(\[source\]|packages|dev-packages)\]$", "a Pipfile", _LIST_THEM),
    (r"\[\[?[\w.:\" -]+\]\]?$", "a TOML or INI file that defines no package", _LIST_THEM),
    (r"import \w|from [\w.]+ import ", "Python code that defines no package", _LIST_THEM),
    (r"<[!?a-zA-Z]", "a web page or XML", "Download the file itself, not the page that shows it."),
)


class UnknownFormatError(FormatError):
    """No reader recognises the file."""

    def __init__(self, path: Path, what: str, hint: str = _LIST_THEM) -> None:
        super().__init__(f"{path} is {what}, which cudaenv does not read", hint)
        self.what = what


def refuse_binary(path: Path, text: str) -> None:
    if "\0" in text or text.count("\ufffd") > max(len(text) // 4, 8):
        hint = "Check that it is the right file. If it is text, save it as UTF-8."
        raise UnknownFormatError(path, "binary data", hint)


def known_other(path: Path, text: str) -> UnknownFormatError | None:
    """For a file that clearly has another format, although some lines may look like pip's."""
    if {"metadata", "package"} <= set(top_keys(text)):
        return UnknownFormatError(path, "a conda-lock file", _FROM_LOCK)
    lines = pip_lines.sample(path, text)
    for sign, what, hint in _SIGNS:
        if any(re.match(sign, line.text) for line in lines):
            return UnknownFormatError(path, what, hint)
    return None


def refusal(path: Path, text: str) -> UnknownFormatError:
    if known := known_other(path, text):
        return known
    if top_keys(text):
        return UnknownFormatError(path, "YAML or JSON with no `dependencies:` list")
    for line in pip_lines.sample(path, text):
        if line.text not in ("---", "...") and not pip_lines.looks_like_one(line.text):
            evidence = f"Line {line.number} is not a pip requirement: {shortened(line.text)!r}"
            return UnknownFormatError(
                path, "text of an unknown format", f"{evidence}\n{_LIST_THEM}"
            )
    return UnknownFormatError(path, "an empty file")
