"""conda's match specs. A test holds this reading to conda's own.

rattler compares the versions. The parts of a spec are split here, since rattler splits some
specs in another way than conda does, such as `a==1.*=h0` and the address of a file.
"""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote

from cudaenv.packages.pip_syntax import LONGEST_SPEC
from cudaenv.projects.requirement import Line, Requirement, shortened

_NAME = re.compile(r"(\w[\w.+-]*)([\s=<>!~*].*)?")
_FIELD = re.compile(r"""\b(version|build|channel)=(?:'([^']*)'|"([^"]*)"|([^,\s]*))""")
_ENDINGS = (".conda", ".tar.bz2")
_INNER_STAR = re.compile(r"=?([\w.*+!]*\*\.?\w[\w.*+]*)")
_STAR_AFTER_GREATER = re.compile(r"(>[\w.+!]+?)\.?\*")
_MOST_BRACKETS = 20


def parse(line: Line) -> Requirement:
    text = _without_remarks(line.text)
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


def bounds_for_pip(line: Requirement) -> str | None:
    """None if pip cannot say this range."""
    clauses = []
    for clause in filter(None, line.bounds.strip("*").split(",")):
        match = re.fullmatch(r"(==|!=|<=|>=|~=|<|>|=|)(\d[\w.]*?)\.?\*?", clause)
        if match is None:
            return None
        is_series = match[1] == "=" or (not match[1] and line.bounds.endswith("*"))
        clauses.append(f"=={match[2]}.*" if is_series else f"{match[1] or '=='}{match[2]}")
    return ",".join(clauses)


def channel_of(text: str) -> str:
    """The channel that a spec names, as it is typed. Empty if it names none."""
    spec, fields = _split_fields(_without_remarks(text))
    return fields.get("channel") or spec.rpartition("::")[0].strip()


def _without_remarks(text: str) -> str:
    return text.partition("#")[0].partition(" if ")[0].strip()


def _split_fields(text: str) -> tuple[str, dict[str, str]]:
    """The text before the square brackets, and the values in them, which win over that text."""
    spec, _, brackets = text.partition("[")
    found = _FIELD.findall(brackets.removesuffix("]"))
    return spec, {key: "".join(values) for key, *values in found}


def _of_file(url: str) -> tuple[str, str, str] | None:
    stem = unquote(url.rpartition("/")[2]).removesuffix(".conda").removesuffix(".tar.bz2")
    parts = stem.rsplit("-", 2)
    return (parts[0], f"=={parts[1]}", parts[2]) if len(parts) == 3 else None


def _of_spec(text: str) -> tuple[str, str, str] | None:
    text, fields = _split_fields(text)
    match = _NAME.fullmatch(text.rpartition(":")[2].strip())
    if match is None:
        return None
    # A space or `=` starts the build, unless it stands beside an operator.
    rest = re.sub(r"(?<=[=<>,|(]) | (?=[,|)<>!~])", "", " ".join((match[2] or "").split()))
    bounds, *builds = re.split(r"(?<=[\w*)])[= ](?=[^-=,|<>~]+$)", rest, maxsplit=1)
    bounds, build = _explicit(bounds.replace(" ", ""), bool(builds)), "".join(builds)
    if "version" in fields:
        bounds = _explicit(fields["version"].replace(" ", ""), False)
    return match[1], bounds, fields.get("build", build)


def _explicit(bounds: str, has_build: bool) -> str:
    """`=1.2` means 1.2.*, but before a build it means exactly 1.2."""
    if has_build and re.fullmatch(r"=[^=,|]+", bounds):
        return bounds[1:]
    if re.fullmatch(r"==[^=,|]+\*", bounds):
        return bounds[2:]
    return bounds


@lru_cache(maxsize=256)
def version_test(bounds: str) -> Callable[[str], bool]:
    """Whether a version is within `bounds`. ValueError for either if it is not understood."""
    if bounds in ("", "*", "=*"):
        return lambda version: True
    if pattern := _INNER_STAR.fullmatch(bounds):  # such as 11.*.1, which rattler refuses
        return lambda version: fnmatchcase(version, pattern[1])
    if bounds.count("(") > _MOST_BRACKETS:
        raise ValueError(bounds)
    # Its import is slow, and only a project with versions for conda needs it.
    from rattler import Version, VersionSpec
    from rattler.exceptions import InvalidVersionError, InvalidVersionSpecError

    try:
        # For conda `>1.*` is `>1`, and for rattler it is `>=1`.
        spec = VersionSpec(_STAR_AFTER_GREATER.sub(r"\1", bounds))
    except InvalidVersionSpecError:
        raise ValueError(bounds) from None

    def allows(version: str) -> bool:
        try:
            return spec.matches(Version(version))
        except InvalidVersionError:
            raise ValueError(version) from None

    return allows
