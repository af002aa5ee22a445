"""Calls that a release has changed, and that fail or give other results since."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from packaging.requirements import Requirement

from cudaenv.catalog._data import table


class ChangedCall(NamedTuple):
    package: str
    release: str  # the first with the change
    function: str  # a pattern for the last part of its name; empty if all code is affected
    having: str
    lacking: str
    effect: str
    change: str
    instead: str
    beside: str  # a requirement that must be met too; empty if there is none

    @property
    def fails(self) -> bool:
        return self.effect == "fails"

    def is_beside(self, versions: Mapping[str, str]) -> bool:
        if not self.beside:
            return True
        other = Requirement(self.beside)
        return other.name in versions and other.specifier.contains(versions[other.name], True)

    def holds_for(self, call: str) -> bool:
        """`call` is the text of a call of its function."""
        is_ruled_out = self.lacking and re.search(self.lacking, call)
        return bool(re.search(self.having, call)) and not is_ruled_out


@cache
def all_calls() -> tuple[ChangedCall, ...]:
    return tuple(ChangedCall(**row) for row in table("changed_calls"))


@cache
def of_function(name: str) -> tuple[ChangedCall, ...]:
    return tuple(row for row in all_calls() if re.fullmatch(row.function, name))
