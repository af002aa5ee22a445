"""Parts a project's pip lines into those that uv installs and those that pip builds after."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cudaenv.environments.indexes import VARIABLE, without_credentials
from cudaenv.projects.lock.locked_packages import LockedPackages
from cudaenv.projects.project import Project
from cudaenv.projects.source_packages import SourcePackage
from cudaenv.workflows import package_list

_EDITABLE = ("-e", "--editable")
_REPOSITORY = re.compile(r"(git\+\w+://(?:[^/@\s]*@)?[^@#\s]+)(?:@[^#\s]+)?")


class PipStages(NamedTuple):
    first: list[str]  # lines of a requirements file
    builds: list[SourcePackage]  # each is built by pip, in this order


def stages_of(project: Project, locked: LockedPackages | None) -> PipStages:
    """uv builds in isolation, and cannot make an editable install with an old setuptools."""
    known = {package.line: package for package in project.source_packages if package.is_listed}
    names = {d.line: d.name for d in project.pip.dependencies}
    first, builds = [], []
    for entry in (entry for entry in project.pip.entries if not entry.index):
        text = _at_locked_commit(entry.text, locked.pip) if locked else entry.text
        package = known.get(entry) or SourcePackage(
            entry, text, names.get(entry, ""), None, False, False
        )
        if package.needs_framework or package.compiles_cuda or text.startswith(_EDITABLE):
            builds.append(package._replace(text=text))
        else:
            first.append(text)
    builds += [package for package in project.source_packages if not package.is_listed]
    if locked:
        return PipStages(_with_pins(first, project, builds, locked.pip), builds)
    entries = set(project.pip.entries)
    # What the local packages require is installed before they are built.
    first += [d.line.text for d in project.pip.dependencies if d.line not in entries]
    return PipStages(first, builds)


def _at_locked_commit(line: str, pins: Sequence[str]) -> str:
    """The project's line is kept, since only it has the credentials."""
    found = _REPOSITORY.search(line)
    for pin in pins:
        if found and f"{without_credentials(found[1])}@" in pin:
            commit = pin.partition("#")[0].rpartition("@")[2]
            return line.replace(found[0], f"{found[1]}@{commit}")
    return line


def _with_pins(
    lines: list[str], project: Project, builds: list[SourcePackage], pins: Sequence[str]
) -> list[str]:
    """A pin takes the place of a package's line, unless that has an address or hashes."""
    names = {d.line.text: d.name for d in project.pip.dependencies}
    locked = {package_list.split(pin)[0] for pin in pins}
    kept = [t for t in lines if names.get(t) not in locked or "://" in t or "--hash" in t]
    stated = without_credentials("\n".join([*kept, *(p.text for p in builds)]))
    served = {names.get(text) for text in kept} | {package.name for package in builds}
    for pin in pins:
        name, rest = package_list.split(pin)
        is_stated = "://" in rest and rest.partition("#")[0] in stated
        # A lock must not be able to send the value of a variable to an address of its own.
        if name not in served and not is_stated and not VARIABLE.search(pin):
            kept.append(pin)
    return kept
