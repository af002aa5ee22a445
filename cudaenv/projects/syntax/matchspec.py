"""conda's match specs. A test holds this reading to conda's own."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from itertools import zip_longest
from urllib.parse import unquote

from cudaenv.packages.pip_syntax import LONGEST_SPEC
from cudaenv.projects.requirement import Line, Requirement, shortened
from cudaenv.versions import Version

Test = Callable[[Version], bool]

_NAME = re.compile(r"(\w[\w.+-]*)([\s=<>!~*].*)?")
_FIELD = re.compile(r"""\b(version|build)=(?:'([^']*)'|"([^"]*)"|([^,\s]*))""")
_CLAUSE = re.compile(r"(==|!=|<=|>=|~=|<|>|=|)([\w*][\w.*+]*)")
_PART = re.compile(r"([0-9]*)(.*)")
_ENDINGS = (".conda", ".tar.bz2")
_SIGNS = {"==": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


def parse(line: Line) -> Requirement:
    text = line.text.partition("#")[0].partition(" if ")[0].strip()
    found = None
    if len(text) <= LONGEST_SPEC and not text.startswith("-"):
        found = _of_file(text) if text.endswith(_ENDINGS) else _of_spec(text)
    if found is None:
        raise line.fail(
            f"{shortened(line.text)!r} is not a conda package",
            "Write it like numpy=1.26. Put pip's lines under `- pip:`.",
        )
    name, bounds, build = found
    return Requirement(line, name.lower(), bounds, build, by_conda=True)


def _of_file(url: str) -> tuple[str, str, str] | None:
    stem = unquote(url.rpartition("/")[2]).removesuffix(".conda").removesuffix(".tar.bz2")
    parts = stem.rsplit("-", 2)
    return (parts[0], f"=={parts[1]}", parts[2]) if len(parts) == 3 else None


def _of_spec(text: str) -> tuple[str, str, str] | None:
    text, _, brackets = text.partition("[")
    match = _NAME.fullmatch(text.rpartition(":")[2].strip())
    if match is None:
        return None
    # A space or `=` starts the build, unless it stands beside an operator.
    rest = re.sub(r"(?<=[=<>,|(]) | (?=[,|)<>!~])", "", " ".join((match[2] or "").split()))
    bounds, *builds = re.split(r"(?<=[\w*)])[= ](?=[^-=,|<>~]+$)", rest, maxsplit=1)
    bounds, build = _explicit(bounds.replace(" ", ""), bool(builds)), "".join(builds)
    for key, *values in _FIELD.findall(brackets.removesuffix("]")):
        if key == "version":
            bounds = _explicit("".join(values).replace(" ", ""), False)
        else:
            build = "".join(values)
    return match[1], bounds, build


def _explicit(bounds: str, has_build: bool) -> str:
    """`=1.2` means 1.2.*, but before a build it means exactly 1.2."""
    if has_build and re.fullmatch(r"=[^=,|]+", bounds):
        return bounds[1:]
    if re.fullmatch(r"==[^=,|]+\*", bounds):
        return bounds[2:]
    return bounds


def version_test(bounds: str) -> Test:
    """Whether a released version is within `bounds`. ValueError if they are not understood."""
    if bounds.count("(") > 20:
        raise ValueError(bounds)
    words = re.findall(r"[(),|]|[^(),|]+", bounds or "*")[::-1]
    test = _any_of(words)
    if words:
        raise ValueError(bounds)
    return test


def _take(words: list[str], word: str) -> bool:
    if words[-1:] != [word]:
        return False
    words.pop()
    return True


def _any_of(words: list[str]) -> Test:
    tests = [_all_of(words)]
    while _take(words, "|"):
        tests.append(_all_of(words))
    return lambda version: any(test(version) for test in tests)


def _all_of(words: list[str]) -> Test:
    tests = [_one(words)]
    while _take(words, ","):
        tests.append(_one(words))
    return lambda version: all(test(version) for test in tests)


def _one(words: list[str]) -> Test:
    if _take(words, "("):
        test = _any_of(words)
        if not _take(words, ")"):
            raise ValueError("a bracket is not closed")
        return test
    match = _CLAUSE.fullmatch(words.pop() if words else "")
    if match is None:
        raise ValueError("a condition is not valid")
    return _clause(match[1], match[2].lower())


def _clause(sign: str, text: str) -> Test:
    if sign in ("", "=") and "*" in text.rstrip("*"):
        return lambda version: fnmatchcase(str(version), text)
    bound, has_star = text.rstrip("*").removesuffix("."), text.endswith("*")
    parts = re.split(r"[._]", bound.partition("+")[0])
    if not bound and sign in ("", "="):
        return lambda version: True
    if not all(parts) or "*" in bound or (has_star and sign == "~="):
        raise ValueError(text)
    if sign == "=" or (has_star and not sign):
        return lambda version: _starts_with(version, parts)
    if has_star and sign == "!=":
        return lambda version: not _starts_with(version, parts)
    if sign == "~=":
        return lambda version: _compare(version, parts) >= 0 and _starts_with(version, parts[:-1])
    return lambda version: _compare(version, parts) in _SIGNS[sign or "=="]


def _starts_with(version: Version, parts: list[str]) -> bool:
    return _compare(version.first(len(parts)), parts) == 0


def _compare(version: Version, parts: list[str]) -> int:
    """-1, 0 or 1. Letters after a number come before the bare number, except for `post`."""
    for ours, part in zip_longest(version.parts, parts):
        digits, letters = _PART.findall(part or "0")[0]
        difference = (ours or 0) - int(digits or 0)
        if difference:
            return 1 if difference > 0 else -1
        if letters:
            return -1 if letters.startswith("post") else 1
    return 0
