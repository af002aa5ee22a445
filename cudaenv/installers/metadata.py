"""What installed packages require."""

import csv
import importlib.metadata
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudaenv.environments import conda_meta
from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.installers import conda_python
from cudaenv.installers.installed import Installed, PipPackage
from cudaenv.names import normalised
from cudaenv.packages import pip_syntax
from cudaenv.projects.lock.resolution import CondaEntry
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import pip_lines
from cudaenv.system import files
from cudaenv.versions import Version


def required_by(
    package: PipPackage, python: Version, extras: Collection[str] = ()
) -> Iterator[Requirement]:
    facts = {"python_version": str(python.series), "python_full_version": str(python)}
    for text in importlib.metadata.PathDistribution(package.info).requires or ():
        with suppress(ValueError, KeyError):  # what breaks today's rules of syntax
            parsed = pip_syntax.parsed(text)
            if parsed is None:
                continue
            marker, parsed.marker = parsed.marker, None
            if marker is None or any(marker.evaluate(facts | {"extra": e}) for e in ("", *extras)):
                found = pip_lines.requirement_in(Line.in_no_file(str(parsed)))
                yield from [replace(found, reason=f"{package.name} requires it")] if found else []


def pip_needed_by(names: Iterable[str], installed: Installed, python: Version) -> set[str]:
    """These, and all that they require."""
    found = [(normalised(name), frozenset[str]()) for name in names]
    for name, extras in found:  # the list grows as it is read
        if name in installed.pip:
            required = required_by(installed.pip[name], python, extras)
            found += {(r.name, frozenset(r.extras)) for r in required} - set(found)
    return {name for name, _ in found}


def pip_required_by_conda(names: Iterable[str], installed: Installed) -> Iterator[str]:
    """The Python packages that these conda packages require, by pip's names."""
    for name in names if installed.python else ():
        for info in installed.infos.get(str(installed.conda[name]), ()):
            package = PipPackage(name, "", installed.site / info)
            yield from (r.name for r in required_by(package, installed.python or Version(())))


def listed_by(info: Path) -> list[str]:
    """As text, since a framework has so many files that making a Path of each takes long."""
    rows = csv.reader(files.text_of(info / "RECORD").replace("\0", "").splitlines())
    folder = str(info.parent)
    return [os.path.normpath(os.path.join(folder, row[0])) for row in rows if row]


def files_of(infos: Iterable[Path]) -> set[Path]:
    return {Path(path) for info in infos for path in listed_by(info)}


def top_names(
    pip: Collection[str], conda: Iterable[str], installed: Installed, prefix: Path
) -> set[str]:
    """What these packages have at the top of site-packages."""
    infos = [installed.pip[name].info for name in pip]
    links = (link for link in installed.site.glob("*.egg-link") if normalised(link.stem) in pip)
    paths = {*infos, *files_of(infos), *links}
    for info in infos:  # what an old pip has installed from sources
        lines = files.text_of(info / "installed-files.txt").splitlines()
        paths.update(Path(os.path.normpath(info / line)) for line in lines)
    root = Path(os.path.realpath(prefix))
    for name in conda:
        record = conda_meta.record_of(prefix, installed.conda[name])
        paths.update(root / file for file in record.get("files", ()))
    inside = (path for path in paths if installed.site in path.parents)
    return {path.relative_to(installed.site).parts[0] for path in inside}


def sharing_files(names: Iterable[str], others: Iterable[str], installed: Installed) -> set[str]:
    """Those of the others that would lose a file if these were removed."""
    listed = files_of(installed.pip[name].info for name in names if name in installed.pip)
    there = (installed.pip[name] for name in others if listed and name in installed.pip)
    return {package.name for package in there if not listed.isdisjoint(files_of([package.info]))}


def conda_needed_by(
    names: Collection[str], among: Iterable[CondaPackage], prefix: Path
) -> set[str]:
    """These, and all that they require."""
    entries = [
        CondaEntry(*package, depends=conda_meta.record_of(prefix, package).get("depends") or ())
        for package in among
    ]
    return conda_python.with_dependencies(names, entries)
