"""The markers in a lock, which may name a platform, a Python, extras and dependency groups."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from packaging.markers import Marker

from cudaenv.names import normalised
from cudaenv.packages.pip_syntax import PYTHONS
from cudaenv.projects.syntax import pip_lines

_VALUE = r"""(?:"[^"]*"|'[^']*'|\w+)"""
_TOKEN = re.compile(rf"[()]|\b(?:and|or)\b|{_VALUE} (?:not in|in|[<>=!~]+) {_VALUE}")
_CHOICE = re.compile(r'"([^"]*)" (not in|in) (extras|dependency_groups)')
_NAMES_A_CHOICE = re.compile(r"^extra | (extras?|dependency_groups)$")
_NAMES_PYTHON = re.compile(r"python_(full_)?version")


class Chosen(NamedTuple):
    extras: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()


@lru_cache(maxsize=1024)
def on_this_platform(marker: str, chosen: Chosen | None = None) -> str | None:
    """What the marker still asks of Python here. Empty if it always holds, and None if never.

    Without `chosen`, any extra or group may be chosen. ValueError if the marker is not valid.
    """
    if not marker:
        return ""

    def decide(comparison: str) -> str | None:
        if chosen and (choice := _CHOICE.fullmatch(comparison)):
            names = chosen.extras if choice[3] == "extras" else chosen.groups
            return "" if (normalised(choice[1]) in names) == (choice[2] == "in") else None
        if _NAMES_A_CHOICE.search(comparison):
            return ""
        if _NAMES_PYTHON.search(comparison):
            return comparison
        return "" if pip_lines.may_hold(comparison) else None

    rest = _reduced(iter(_TOKEN.findall(str(Marker(marker)))), decide)
    return rest if rest is None or pythons_of(rest) else None


def _reduced(tokens: Iterator[str], decide: Callable[[str], str | None]) -> str | None:
    """Reads up to the closing bracket, and leaves out the comparisons that are decided."""
    alternatives: list[list[str | None]] = [[]]
    for token in tokens:
        if token == ")":
            break
        if token == "or":
            alternatives.append([])
        elif token == "(":
            inner = _reduced(tokens, decide)
            alternatives[-1].append(f"({inner})" if inner and " or " in inner else inner)
        elif token != "and":
            alternatives[-1].append(decide(token))
    return any_of([" and ".join(filter(None, each)) for each in alternatives if None not in each])


def any_of(markers: list[str]) -> str | None:
    if not markers:
        return None
    return " or ".join(dict.fromkeys(markers)) if all(markers) else ""


@lru_cache(maxsize=1024)
def pythons_of(marker: str) -> frozenset[str]:
    """Of the first and a late release of each Python, those for which the marker holds."""
    test = Marker(marker) if marker else None
    return frozenset(
        full
        for series in PYTHONS
        for full in (f"{series}.0", f"{series}.99")
        if not test or test.evaluate({"python_version": series, "python_full_version": full})
    )
