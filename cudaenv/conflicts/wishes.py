"""What an exception's message says that some code wanted and did not get."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from cudaenv.conflicts.contents import POSITIONAL, WITHOUT
from cudaenv.conflicts.tracebacks import Raised
from cudaenv.packages import import_graph

_NAME = r"[A-Za-z_]\w{0,100}"
_DOTTED = rf"{_NAME}(?:\.{_NAME}){{0,12}}"
_QUOTES = re.compile("['\"`\N{LEFT SINGLE QUOTATION MARK}-\N{RIGHT DOUBLE QUOTATION MARK}]")
_NO_MODULE = re.compile(rf"No module named ({_DOTTED})")
_NO_IMPORT = re.compile(
    rf"[Cc]annot import name ({_NAME})(?: from (?:partially initialized module )?({_DOTTED}))?"
)
_NO_ATTRIBUTE = re.compile(rf"\b[Mm]odule (?:object|({_DOTTED})) has no attribute:? ({_NAME})")
_NO_MEMBER = re.compile(rf"(?:({_DOTTED}) object|type object ({_NAME})) has no attribute ({_NAME})")
_NO_KEYWORD = re.compile(rf"({_DOTTED})\(\) got an unexpected keyword argument ({_NAME})")
_TOO_MANY = re.compile(rf"({_DOTTED})\(\) takes .{{1,40}} but (\d{{1,2}}) .{{0,70}}given")
_TOO_FEW = re.compile(rf"({_DOTTED})\(\) missing \d required .{{1,20}} arguments?: ({_NAME})")
_EXPIRED = re.compile(rf"({_DOTTED})\.({_NAME}) was removed in ")
_CALLED_CLASS = re.compile(r"\b([A-Z]\w*)\(")
# TensorFlow and Keras generate their public modules under other names.
_GENERATED = re.compile(
    r"(?:_core)?\._api\.v\d|(?<=^tensorflow)_core|(?<=^keras)\.api\b|\._tf_keras\.keras"
)
_SHORT_NAMES = {"np": "numpy"}

_PACKAGE, _NUMBER = r"\b(?P<name>[A-Za-z][\w.-]{0,60})", r"v?\d[\w.]{0,20}"
_DEMAND = re.compile(r"(?i)\b(requir|need|must|install|upgrade|expect|support)")
_BOUND = rf"(?:[<>]=?|[=!~]=) ?{_NUMBER}"
_IS_FOUND = re.compile(r" (is|was) (used|installed|found|detected)")
_INSTALLS = re.compile(rf"pip install (?:-U |--upgrade )?{_PACKAGE}")
_DOWNWARD = ("less", "lower", "older", "earlier")
_UPWARD = ("higher", "newer", "later", "above", "greater")
_VERSIONS = re.compile(
    rf"(?<!found ){_PACKAGE}(?: version)?(?: (?:must be|is required to be))?(?:"
    rf" ?\(?(?P<bounds>{_BOUND}(?:, ?{_BOUND}){{0,6}})"
    rf"| (?P<limit>{_NUMBER}),? or (?P<way>{'|'.join(_DOWNWARD + _UPWARD)})"
    rf"| to at least (?:version )?(?P<floor>{_NUMBER}))"
)


class WishKind(Enum):
    MODULE = "module"
    NAME = "name"  # in a module
    MEMBER = "member"  # of a class, whose module is not known
    CALL = "call"  # a way to call a function or a class, whose module is not known


class Wish(NamedTuple):
    kind: WishKind
    name: str  # dotted, as far as the message gives it


class VersionWish(NamedTuple):
    package: str  # as the message spells it
    bounds: str


def _plain(raised: Raised) -> str:
    return " ".join(_QUOTES.sub("", raised.message).split())


def wish_in(raised: Raised) -> Wish | None:
    message = _plain(raised)
    code = raised.frames[-1].code if raised.frames else ""
    if found := _NO_MODULE.search(message):
        # Python 2 names only the end of it.
        whole = (name for name in imported_in(code) if name.endswith(f".{found[1]}"))
        return Wish(WishKind.MODULE, found[1] if "'" in raised.message else next(whole, found[1]))
    if found := _NO_IMPORT.search(message):
        module = found[2] or next(iter(imported_in(code)), "")
        return _in_module(module, found[1])
    if found := _NO_ATTRIBUTE.search(message):
        written = re.search(rf"({_DOTTED})\.{found[2]}\b", code)
        return _in_module(found[1] or (written[1] if written else ""), found[2])
    if found := _EXPIRED.search(message):
        return _in_module(_SHORT_NAMES.get(found[1], found[1]), found[2])
    if found := _NO_MEMBER.search(message):
        return Wish(WishKind.MEMBER, f"{(found[1] or found[2]).rpartition('.')[2]}.{found[3]}")
    for form, mark in ((_NO_KEYWORD, ""), (_TOO_MANY, POSITIONAL), (_TOO_FEW, WITHOUT)):
        if found := form.search(message):
            function = re.sub(r"\.?__(init|new)__$", "", found[1])
            function = function or "".join(_CALLED_CLASS.findall(code)[:1])
            return Wish(WishKind.CALL, f"{function}.{mark}{found[2]}") if function else None
    return None


def _in_module(module: str, name: str) -> Wish | None:
    return Wish(WishKind.NAME, f"{_GENERATED.sub('', module)}.{name}") if module else None


def imported_in(code: str) -> list[str]:
    """The dotted names of one import statement. Empty for a relative one."""
    names = () if code.startswith("from .") else import_graph.names_in(code, "")
    return [name for name in names if re.fullmatch(_DOTTED, name)]


def installs_in(raised: Raised) -> list[str]:
    return [name.rstrip(".") for name in _INSTALLS.findall(_plain(raised))]


def versions_in(raised: Raised) -> Iterator[VersionWish]:
    """From a package's own check, such as "Numba needs NumPy 1.24 or less"."""
    message = _plain(raised)
    for found in _VERSIONS.finditer(message) if _DEMAND.search(message) else ():
        if _IS_FOUND.match(message, found.end()):
            continue
        if found["bounds"]:
            bounds = found["bounds"]
        elif found["way"] in _DOWNWARD:
            bounds = f"<={found['limit']}{'.99' if found['limit'].count('.') == 1 else ''}"
        else:
            bounds = f">={found['limit'] or found['floor']}"
        yield VersionWish(found["name"], re.sub(r" |(?<=[<>=])v| v|\.$", "", bounds))
