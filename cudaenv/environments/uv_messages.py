"""What uv says of a plan, and of a failure."""

import re
from enum import Enum
from typing import NamedTuple

from cudaenv.names import normalised

_NAME = r"[A-Za-z0-9][\w.-]*"
_ADDED = re.compile(rf"(?m)^ \+ ({_NAME})(?:==(\S+))?")
_REMOVED = re.compile(rf"(?m)^ - ({_NAME})(?:==(\S+))?")
_UNDATED = re.compile(r"`([\w.-]+?)-\d[^`]*` is missing an upload date")
_FILTERED = re.compile(rf"(?m)`({_NAME})` was filtered by `exclude-newer[^`]*`(.*)")
_NOT_BUILT = re.compile(rf"Failed to (?:download and )?build `({_NAME})(?:==([^`]+)| @)")
_WRONG_PYTHON = re.compile(
    rf"({_NAME})(?:\[\S*\])?([<>=!~]\S*)? (?:has|have) no wheels with a matching Python"
    rf"|({_NAME})(?:\[\S*\])?([<>=!~]\S*)? depends? on Python[<>=!~]"
)
_ABSENT = re.compile(
    rf"({_NAME}) was not found in the|there is no version of ({_NAME})(?:\[\S*\])?=="
)
_ADDRESS = re.compile(r"Failed to (?:fetch|read `--find-links` \w+): `?([^\s`]+)")
# pip accepts or can do these, so it may succeed where uv found no solution.
_STRICTER_THAN_PIP = re.compile(r"invalid|inconsistent|pre-release", re.IGNORECASE)
_REFUSAL = re.compile(r"\b40[137] (?:Unauthorized|Forbidden|Proxy Authentication Required)")
_REFUSING_INDEX = re.compile(r"An index URL \((\S+)\)")
_CERTIFICATE = re.compile(r"invalid peer certificate.*")


class UvPlan(NamedTuple):
    added: dict[str, str]  # the version is empty for a folder or an address
    undated: set[str]  # some of their files were skipped, since the index gives no upload time
    removed: dict[str, str]  # also those that are replaced

    def changes(self) -> dict[str, str]:
        """What becomes of each installed package that does not stay as it is."""
        return {
            name: f"{name} {version} -> {self.added.get(name, 'removed') or 'another source'}"
            for name, version in self.removed.items()
        }


class UvTrouble(Enum):
    NO_SOLUTION = "no solution"
    BUILD = "build"
    OTHER = "other"


class UvFailure(NamedTuple):
    trouble: UvTrouble
    reason: str  # uv's own words, without its hints, which name options that sync does not have
    too_new: list[str]  # the date has hidden the releases that would do
    undated: list[str]
    absent: list[str]  # no index has the name, or the pinned version
    package: str  # the one that was not built, or is not for this Python
    bounds: str  # its versions, such as ==1.2
    unreachable: str  # an address
    refusal: str  # the status with which a server denied access
    distrust: str  # what is wrong with a server's certificate

    def mentions(self, name: str) -> bool:
        return re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w/-])", self.reason) is not None


def read_plan(output: str) -> UvPlan:
    undated = set(map(normalised, _UNDATED.findall(output)))
    return UvPlan(dict(_ADDED.findall(output)), undated, dict(_REMOVED.findall(output)))


def read_failure(output: str) -> UvFailure:
    start = re.search(r"(?m)^error: ", output)
    reason = output[start.start() if start else 0 :].partition("\nhint: ")[0].strip()
    filtered = _FILTERED.findall(output)
    trouble, package, bounds = UvTrouble.OTHER, "", ""
    if built := _NOT_BUILT.search(reason):
        trouble, package, bounds = UvTrouble.BUILD, built[1], f"=={built[2]}" if built[2] else ""
    elif "No solution found" in reason:
        if not _STRICTER_THAN_PIP.search(output[start.start() if start else 0 :]):
            trouble = UvTrouble.NO_SOLUTION
        if wrong := _WRONG_PYTHON.search(reason):
            package, bounds = wrong[1] or wrong[3], (wrong[2] or wrong[4] or "").rstrip(",")
    address = _ADDRESS.search(reason) or _REFUSING_INDEX.search(output)
    # A build prints what its own downloads met.
    refusal = _REFUSAL.search(output.partition("The build backend returned an error")[0])
    return UvFailure(
        trouble,
        reason,
        [name for name, rest in filtered if "published at" in rest],
        [name for name, rest in filtered if "published at" not in rest],
        [one or other for one, other in _ABSENT.findall(reason)],
        package,
        bounds,
        address[1] if address else "",
        refusal[0] if refusal else "",
        "".join(_CERTIFICATE.findall(reason)[:1]),
    )
