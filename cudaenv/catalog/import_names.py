"""The package to install for a module. It is never guessed: anyone may take a name in an index."""

from functools import cache

from cudaenv.catalog._data import table


@cache
def _packages() -> dict[str, str]:
    return {
        module: row["package"] or module.replace("_", "-").lower()
        for row in table("import_names")
        for module in row["modules"].split()
    }


def package_with(dotted: str) -> str | None:
    parts = dotted.split(".")
    return _packages().get(".".join(parts[:2])) or _packages().get(parts[0])


def is_listed(package: str) -> bool:
    return package in _packages().values()
