"""Which indexes uv asks, and in what order: the project's, and those of the user's settings."""

import re
from collections.abc import Sequence

from cudaenv.environments import uv_settings
from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.installers.pip_settings import PipSettings
from cudaenv.system import masking

_INDEX_FLAG = "-f|--find-links|-i|--index-url|--extra-index-url"
_INLINE_INDEX = re.compile(rf"(?<=\S)\s+(?=(?:{_INDEX_FLAG}|--trusted-host)[ =])")
_INDEX = re.compile(rf"""({_INDEX_FLAG})[ =]*['"]?((?:(?! -)[^'"])+)['"]?$""")
_TRUSTED_HOST = re.compile(r"--trusted-host[ =]+(\S+)")


def of(projects: Sequence[Index], settings: PipSettings) -> list[Index]:
    """The public one is left out, if nothing names it."""
    in_files = uv_settings.in_users_files()
    masking.note_indexes(index.url for index in in_files)
    of_pip = indexes_in(settings.lines)
    of_pip += [Index(settings.main_index, IndexUse.MAIN)] if settings.main_index else []
    users = [*uv_settings.in_variables(), *of_pip, *in_files]
    if any(not index.is_exclusive for index in projects):
        # A mirror that came first would have every name, and hide the project's indexes.
        users = [i._replace(use=IndexUse.EXTRA) if i.is_exclusive else i for i in users]
    # As for pip, the last main index that a project names holds.
    mains = [index for index in (*reversed(projects), *users) if index.is_main]
    others = [index for index in (*projects, *users) if not index.is_main]
    return [*sorted(others, key=lambda index: not index.is_exclusive), *mains[:1]]


def without_indexes(lines: Sequence[str]) -> list[str]:
    return [part for part in parts(lines) if not _INDEX.match(part)]


def parts(lines: Sequence[str]) -> list[str]:
    """An index may stand after a package, on its line."""
    return [part for line in lines for part in _INLINE_INDEX.split(line)]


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


def lines_for_pip(indexes: Sequence[Index]) -> list[str]:
    """At the line of a main index, pip forgets the others."""
    return [index.line for index in sorted(indexes, key=lambda index: not index.is_main)]
