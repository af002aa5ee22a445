"""The package to install for a module. It is never guessed: anyone may take a name in an index."""

import re
from functools import cache
from typing import NamedTuple

from cudaenv.catalog._data import table

_MOST_PARTS = 3  # of a module's name in the tables


class ModulePackage(NamedTuple):
    module: str
    package: str
    others: str = ""  # a pattern for the other packages that have the module
    needs: str = ""  # a module whose package its metadata does not ask for

    def is_given_by(self, package: str) -> bool:
        return package == self.package or bool(self.others and re.fullmatch(self.others, package))


class OutsideModule(NamedTuple):
    """One that the default index does not have. One of the two is empty."""

    line: str
    advice: str


class MeantName(NamedTuple):
    package: str  # empty if the line is left out
    keeps_versions: bool


@cache
def all_modules() -> dict[str, ModulePackage]:
    return {
        module: ModulePackage(
            module,
            row["package"] or module.replace("_", "-").lower(),
            row["others"],
            row["needs"],
        )
        for row in table("import_names")
        for module in row["modules"].split()
    }


@cache
def _by_package() -> dict[str, ModulePackage]:
    return {row.package: row for row in all_modules().values()}


def _starts_of(dotted: str) -> list[str]:
    parts = dotted.split(".")[:_MOST_PARTS]
    return [".".join(parts[:count]) for count in range(len(parts), 0, -1)]


def of_module(dotted: str) -> ModulePackage | None:
    return next(filter(None, map(all_modules().get, _starts_of(dotted))), None)


def of_package(package: str) -> ModulePackage | None:
    """By its own name, or by that of another package that has the module."""
    others = (row for row in _by_package().values() if row.is_given_by(package))
    return _by_package().get(package) or next(others, None)


def package_with(dotted: str) -> str | None:
    row = of_module(dotted)
    return row.package if row else None


def is_listed(package: str) -> bool:
    return package in _by_package()


def outside(dotted: str) -> OutsideModule | None:
    starts = set(_starts_of(dotted))
    rows = (row for row in table("outside_modules") if starts & set(row["modules"].split()))
    return next((OutsideModule(row["line"], row["advice"]) for row in rows), None)


def meant_by(name: str) -> MeantName | None:
    """For a name in a requirements file that pip cannot install."""
    for row in table("meant_names"):
        if match := re.fullmatch(row["pattern"], name):
            return MeantName(match.expand(row["meant"]).strip("-"), bool(row["versions"]))
    return None
