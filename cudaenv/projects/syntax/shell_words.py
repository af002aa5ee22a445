"""Splits shell text into commands, and fills in known variables. Nothing is run."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cudaenv.projects.requirement import Line

_LONGEST_VALUE = 10_000
_TOKEN = re.compile(
    r"""(?P<space>[ \t]+|\\\n|\#[^\n]*)
    |(?P<redirect>\d?[<>]+&?|&>)
    |(?P<end>&&|\|\||[;|&()\n])
    |(?P<word>(?:\$\((?:[^()]|\([^()]*\))*\)|\$\{[^{}]*\}|`[^`]*`|"(?:\\.|[^"\\])*"
        |\$'(?:\\.|[^'\\])*'|'[^']*'|\\[^\n]|[^\s;&|()<>"'\\])+)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?:(:?-|//?|%%?)([^{}]*))?\})")
_OPENS, _CLOSES = ("if", "case", "for", "while"), ("fi", "esac", "done")


class ShellCommand(NamedTuple):
    words: list[Line]  # as they are written, each at its own line
    is_conditional: bool


def commands(script: Line) -> Iterator[ShellCommand]:
    """A command after `||` is a fallback, and is left out."""
    words: list[Line] = []
    number, depth, is_fallback, is_target = script.number, 0, False, False
    for token in _TOKEN.finditer(script.text + "\n"):
        if token["other"] and token[0] in "\"'":
            line = Line(script.path, number, "")
            raise line.fail("a quote that opens here is not closed", "Add the closing quote.")
        if token["word"] and not is_target:
            depth += not words and token[0] in _OPENS
            depth -= not words and token[0] in _CLOSES
            if words or token[0] not in ("then", "else", "do", "{", "}", *_CLOSES):
                words.append(Line(script.path, number, token[0]))
        elif token["end"] and words:
            if not is_fallback:
                yield ShellCommand(words, depth > 0)
            words, is_fallback = [], token[0] == "||"
        if not token["space"]:
            is_target = bool(token["redirect"])
        number += token[0].count("\n")


def expanded(word: Line, variables: Mapping[str, str]) -> list[Line]:
    """Without its quotes. A variable that is not known keeps its `$`."""
    text = word.text.replace("\\\n", "")
    if not text.startswith("'"):
        text = _VARIABLE.sub(lambda match: _value(match, variables), text)[:_LONGEST_VALUE]
    try:
        texts = [text] if "$(" in text or "`" in text else shlex.split(text)
    except ValueError:
        texts = [text]
    return [Line(word.path, word.number, text) for text in texts]


def _value(match: re.Match[str], variables: Mapping[str, str]) -> str:
    value, sign, argument = variables.get(match[1] or match[2]), match[3], match[4]
    if sign in ("-", ":-"):
        return value or argument
    if value is None:
        return match[0]
    if sign in ("/", "//"):
        old, _, new = argument.partition("/")
        return value.replace(old.lstrip("\\"), new[:100], -1 if sign == "//" else 1)
    if sign and argument == ".*":
        return value.rsplit(".", 1 if sign == "%" else -1)[0]
    return match[0] if sign else value
