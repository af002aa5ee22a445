"""What uv says only in prose."""

import re
from collections.abc import Iterator

from cudaenv.installers.failure import Failure, Stage, Trouble
from cudaenv.names import normalised
from cudaenv.projects.requirement import Requirement, added

_NAME = r"[A-Za-z0-9][\w.-]*"
_CHANGE = re.compile(rf"(?m)^ ([-+]) ({_NAME})(?:==(\S+))?")
_INDEX_OF_PIN = re.compile(rf"(?m)^({_NAME})==.*\n(?: +#.*\n)*? +# from (\S+)")
_UNDATED = re.compile(r"`([\w.-]+?)-\d[^`]*` is missing an upload date")
_FILTERED = re.compile(rf"(?m)`({_NAME})` was filtered by `exclude-newer[^`]*`(.*)")
_NOT_BUILT = re.compile(rf"Failed to (?:download and )?build `({_NAME})(?:==([^`]+)| @)")
_UNNAMED_NOT_BUILT = re.compile(r"^error: (The build backend returned|Failed to build `)")
_WRONG_PYTHON = re.compile(
    rf"({_NAME})(?:\[\S*\])?([<>=!~]\S*)? (?:has|have) no wheels with a matching Python"
    rf"|({_NAME})(?:\[\S*\])?([<>=!~]\S*)? (?:depends? on|requires?) Python ?[<>=!~]"
)
_ABSENT = re.compile(
    rf"({_NAME}) was not found in the|there is no version of ({_NAME})(?:\[\S*\])?=="
)
_UNCACHED = re.compile(
    rf"({_NAME})(?:\[\S*\])?(?:[<>=!~]\S*)? (?:was not found in the cache|needs? to be downloaded)"
    rf"|Failed to download (?:and build )?`({_NAME})[^`]*`"
    r"(?s:.*)Network connectivity is disabled"
)
_YANKED = re.compile(rf"({_NAME})(?:[<>=!~]\S*)? (?:was|were) yanked")
_INVALID = re.compile(rf"({_NAME})(?:\[\S*\])?[<>=!~]\S* (?:has|have) invalid metadata")
_DEPENDS = re.compile(
    rf"depends? on ({_NAME})(?:\[\S*\]|\{{[^}}]*\}})?([<>=!~][<>=!~\w.,*+]*[\w*])"
)
_ADDRESS = re.compile(r"Failed to (?:fetch|read `--find-links` \w+): `?([^\s`]+)")
# pip accepts or can do these, so it may succeed where uv found no solution.
_STRICTER_THAN_PIP = re.compile(r"invalid|inconsistent|pre-release", re.IGNORECASE)
_REFUSAL = re.compile(r"\b40[137] (?:Unauthorized|Forbidden|Proxy Authentication Required)")
_REFUSING_INDEX = re.compile(r"An index URL \((\S+)\)")


def changes(output: str) -> dict[str, tuple[str | None, str | None]]:
    """Of a dry run: each package's version before and after. None where it is not installed."""
    signs = {(sign, name): version for sign, name, version in _CHANGE.findall(output)}
    return {name: (signs.get(("-", name)), signs.get(("+", name))) for _, name in signs}


def indexes_of_pins(output: str) -> dict[str, str]:
    return dict(_INDEX_OF_PIN.findall(output))


def undated(output: str) -> frozenset[str]:
    return frozenset(map(normalised, _UNDATED.findall(output)))


def refusal(output: str) -> str:
    """The status with which a server denied access. What a build's own downloads met is not."""
    found = _REFUSAL.search(output.partition("The build backend returned an error")[0])
    return found[0] if found else ""


def mentions(failure: Failure, name: str) -> bool:
    return re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w/-])", failure.text) is not None


def read(output: str) -> Failure:
    start = re.search(r"(?m)^error: ", output)
    said = output[start.start() if start else 0 :]
    reason = said.partition("\nhint: ")[0].strip()  # its hints name options that sync lacks
    trouble, package, bounds = Trouble.OTHER, "", ""
    if built := _NOT_BUILT.search(reason):
        trouble, package, bounds = Trouble.NOT_BUILT, built[1], f"=={built[2]}" if built[2] else ""
    elif _UNNAMED_NOT_BUILT.match(reason):
        trouble = Trouble.NOT_BUILT
    elif "No solution found" in reason:
        trouble = Trouble.OTHER if _STRICTER_THAN_PIP.search(said) else Trouble.NO_SOLUTION
        if wrong := _WRONG_PYTHON.search(reason):
            package, bounds = wrong[1] or wrong[3], (wrong[2] or wrong[4] or "").rstrip(",")
    filtered = _FILTERED.findall(output)
    address = _ADDRESS.search(reason) or _REFUSING_INDEX.search(output)
    return Failure(
        Stage.UV,
        trouble,
        reason,
        (package,) if package else (),
        bounds,
        absent=tuple(one or other for one, other in _ABSENT.findall(reason)),
        too_new=tuple(name for name, rest in filtered if "published at" in rest),
        invalid=tuple(_INVALID.findall(reason)),
        yanked=tuple(dict.fromkeys(_YANKED.findall(reason))),
        undated=tuple(name for name, rest in filtered if "published at" not in rest),
        uncached=tuple(one or other for one, other in _UNCACHED.findall(reason)),
        wanted=tuple(_required(reason)),
        unreachable=address[1] if address else "",
        is_distrusted="invalid peer certificate" in reason,
    )


def _required(reason: str) -> Iterator[Requirement]:
    for name, bounds in dict.fromkeys(_DEPENDS.findall(reason)):
        if name != "Python":
            yield added(name, bounds, "another package requires it")
