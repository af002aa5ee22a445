"""The packages that have libraries which are not CUDA's."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cudaenv.catalog._data import table
from cudaenv.versions import Version


class LibraryPackage(NamedTuple):
    """One of the two is empty."""

    conda: str
    pip: str


class PlainBuild(NamedTuple):
    package: str
    instead: str  # the same release, for which the system needs no such library


def package_with(soname: str) -> LibraryPackage | None:
    number = Version.find(soname.partition(".so")[2])
    for row in table("system_libraries"):
        if re.match(row["library"], soname):
            major = number.major - int(row["offset"] or 0) if number else "*"
            conda = row["conda"].format(major=major)
            return LibraryPackage(conda, row["pip"])
    return None


def package_with_program(message: str) -> str:
    """conda's, for a message that a program is missing. Empty for any other."""
    missing = "not (be )?found|not installed|is required|No such file"
    for row in table("programs") if re.search(missing, message) else ():
        if re.search(rf"(?i)(?<![\w/.-])({row['program']})(?![\w/-]|\.\w)", message):
            return row["conda"]
    return ""


def builds_without(soname: str) -> list[PlainBuild]:
    rows = (row for row in table("plain_builds") if re.match(row["library"], soname))
    return [PlainBuild(row["package"], row["instead"]) for row in rows]


def first_gcc_with(symbol_versions: Iterable[str]) -> Version | None:
    wanted = set(symbol_versions)
    rows = (row for row in table("libstdcxx") if row["version"] in wanted)
    return max((Version.from_text(row["gcc"]) for row in rows), default=None)
