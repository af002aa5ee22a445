"""The lines of a requirements file that name an index."""

import re
from collections.abc import Sequence

from cudaenv.environments.indexes import Index, IndexUse

_INDEX_FLAG = "-f|--find-links|-i|--index-url|--extra-index-url"
_INLINE_INDEX = re.compile(rf"(?<=\S)\s+(?=(?:{_INDEX_FLAG}|--trusted-host)[ =])")
_INDEX = re.compile(rf"""({_INDEX_FLAG})[ =]*['"]?((?:(?! -)[^'"])+)['"]?$""")
_BEFORE_OPTION = re.compile(r"\s+(?=--?[a-z])")
_STARTS_WITH_INDEX = re.compile(_INDEX_FLAG)
_TRUSTED_HOST = re.compile(r"--trusted-host[ =]+(\S+)")


def without_indexes(lines: Sequence[str]) -> list[str]:
    return [part for part in parts(lines) if not _INDEX.match(part)]


def parts(lines: Sequence[str]) -> list[str]:
    """An index may stand after a package on its line, and before other options."""
    found = []
    for part in (part for line in lines for part in _INLINE_INDEX.split(line)):
        found += _BEFORE_OPTION.split(part) if _STARTS_WITH_INDEX.match(part) else [part]
    return found


def indexes_in(lines: Sequence[str]) -> list[Index]:
    options = (found.groups() for found in map(_INDEX.match, parts(lines)) if found)
    return [
        Index(
            url,
            IndexUse.MAIN if flag in ("-i", "--index-url") else IndexUse.EXTRA,
            is_flat=flag in ("-f", "--find-links"),
        )
        for flag, url in options
    ]


def trusted_hosts(lines: Sequence[str]) -> list[str]:
    return [found[1] for found in map(_TRUSTED_HOST.fullmatch, parts(lines)) if found]


def for_pip(indexes: Sequence[Index]) -> list[str]:
    """At the line of a main index, pip forgets the others."""
    return [index.line for index in sorted(indexes, key=lambda index: not index.is_main)]
