"""The Python packages that conda installs, under the names that pip knows them by."""

import re
from collections.abc import Iterable, Sequence

from packaging.version import InvalidVersion, Version

from cudaenv.catalog import conda_substitutes
from cudaenv.installers.request import FromConda, PackageRequest
from cudaenv.names import normalised
from cudaenv.projects.lock.resolution import CondaEntry


def name_in(spec: str) -> str:
    return re.split(r"[^\w.+-]", spec, maxsplit=1)[0]


def with_dependencies(names: Iterable[str], entries: Sequence[CondaEntry]) -> set[str]:
    """conda makes Python depend on pip, and its records do not say so."""
    depends = {entry.name: list(map(name_in, entry.depends or ())) for entry in entries}
    depends.get("python", []).append("pip")
    found = [name for name in dict.fromkeys(names) if name in depends]
    for name in found:  # the list grows as it is read
        found += [other for other in depends[name] if other in depends and other not in found]
    return set(found)


def by_pip_name(entries: Sequence[CondaEntry]) -> dict[str, CondaEntry]:
    """A guess, since only a package's files tell. `PackageRequest.of_conda` has what they told."""
    found = {}
    for entry in sorted(entries, key=lambda entry: entry.name, reverse=True):
        if "python" in map(name_in, entry.depends or ()) and not entry.name.startswith("_"):
            name = entry.name.removesuffix("-base")
            found[normalised(conda_substitutes.of_package(name).pip_name or name)] = entry
    return found


def given(entries: Sequence[CondaEntry], request: PackageRequest) -> dict[str, FromConda]:
    """By pip's name, what pip must take as it is."""
    guessed = {name: FromConda(e.name, e.version) for name, e in by_pip_name(entries).items()}
    names = {entry.name for entry in entries}
    seen = {name: pair for name, pair in request.of_conda.items() if pair.package in names}
    return {
        name: pair
        for name, pair in (guessed | seen).items()
        if name not in request.replacing_conda and _is_version(pair.version)
    }


def _is_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True
