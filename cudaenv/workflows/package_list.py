"""The packages that an environment has, in the form of a lock, and how the two differ."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from cudaenv.environments import conda_meta
from cudaenv.environments.base import Environment
from cudaenv.environments.indexes import VARIABLE, without_credentials
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.packages import site
from cudaenv.packages.site import Distribution
from cudaenv.projects.lock.locked_packages import CONDA_PIN, PIP_PIN, LockedPackages
from cudaenv.projects.project import Project
from cudaenv.system import files, masking
from cudaenv.versions import Version
from cudaenv.workflows import sync_record

_INFO_IN_RECORD = re.compile(r'site-packages/([^/"]+-info)[/"]')
# Without its query, fragment and revision.
_ADDRESS_IN_LINE = re.compile(r"(?:[\w+]+://[^/\s]*|\$\{\w+\})[^?#@\s'\"]*")
_COMMIT_AND_FOLDER = re.compile(r"(@\w+)?(#subdirectory=.*)?$")


class PackageDifference(NamedTuple):
    name: str
    locked: str
    installed: str  # empty if it is not

    @property
    def is_downgrade(self) -> bool:
        return is_older(self.locked, self.installed)

    def __str__(self) -> str:
        return f"{self.name}: locked {self.locked}, installed {self.installed or 'none'}"


def is_older(one: str, other: str) -> bool:
    first, second = (Version.find(text) if text[:1].isdecimal() else None for text in (one, other))
    return bool(first and second and first.below(second))


def distributions(prefix: Path) -> dict[str, Distribution]:
    found = site.find_in(prefix)
    # Of two with one name, the later has its files on the disk.
    listed = sorted(found.distributions, key=lambda d: d.info.lstat().st_ctime_ns) if found else []
    return {distribution.name: distribution for distribution in listed}


def versions(prefix: Path) -> dict[str, str]:
    return {name: distribution.version for name, distribution in distributions(prefix).items()}


def metadata_of_conda(prefix: Path) -> set[str]:
    """The names of the folders in site-packages that describe conda's packages."""
    records = (files.text_of(path) for path in (prefix / "conda-meta").glob("*.json"))
    return {name for record in records for name in _INFO_IN_RECORD.findall(record)}


def is_installed_from(prefix: Path, folder: Path) -> bool:
    """As an editable package."""
    found = site.find_in(prefix)
    if found is None:
        return False
    places = [site.editable_source(distribution) for distribution in found.distributions]
    links = (files.text_of(link).splitlines() for link in found.glob("*.egg-link"))
    places += [Path(*lines[:2]) for lines in links if lines]
    return os.path.realpath(folder) in map(os.path.realpath, filter(None, places))


def installed_by_pip(prefix: Path) -> dict[str, Distribution]:
    """Those that no conda package lists. Old conda packages say in INSTALLER that pip did it."""
    of_conda = metadata_of_conda(prefix)
    return {name: d for name, d in distributions(prefix).items() if d.info.name not in of_conda}


def python_version(prefix: Path) -> Version | None:
    python = conda_meta.packages_in(prefix).get("python")
    return Version.find(python.version) if python else None


def _pin(distribution: Distribution) -> str:
    """Empty for a package from a folder or a file on this machine."""
    text = files.text_of(distribution.info / "direct_url.json")
    if not text:
        return f"{distribution.name}=={distribution.version}"
    try:
        origin = json.loads(text)
        address = without_credentials(origin["url"]).partition("?")[0]
        if "vcs_info" in origin:
            address = f"{origin['vcs_info']['vcs']}+{address}@{origin['vcs_info']['commit_id']}"
        if "subdirectory" in origin:
            address += f"#subdirectory={origin['subdirectory']}"
    except (ValueError, KeyError, TypeError):
        return ""
    return f"{distribution.name} @ {address}"


def pip_pins(prefix: Path) -> tuple[str, ...]:
    pins = (_pin(d) for _, d in sorted(installed_by_pip(prefix).items()))
    return tuple(filter(PIP_PIN.fullmatch, pins))


def conda_pins(prefix: Path) -> tuple[str, ...]:
    return tuple(filter(CONDA_PIN.fullmatch, map(str, conda_meta.packages_in(prefix).values())))


def to_lock(project: Project, environment: Environment) -> LockedPackages | None:
    if not project.lists_packages and not project.source_packages:
        return None
    record, prefix = sync_record.read(project, environment), environment.prefix
    locked = LockedPackages(record.day, None, os.uname().machine, project.portable_digest)
    if isinstance(environment, VirtualEnvironment):
        return locked  # uv.lock has the rest
    return locked._replace(
        python=python_version(prefix),
        channels=record.channels,
        conda=conda_pins(prefix),
        pip=tuple(
            filter(_is_fit_for_lock, (_as_written(pin, project) for pin in pip_pins(prefix)))
        ),
    )


def _as_written(pin: str, project: Project) -> str:
    """With the variables of the project's line in its address, and not their values."""
    name, address = split(pin)
    own_lines = [d.line.text for d in project.pip.dependencies if d.name == name]
    for line in own_lines or project.lines_with_addresses:
        found = _ADDRESS_IN_LINE.search(without_credentials(line))
        if " @ " not in pin or found is None or not VARIABLE.search(found[0]):
            continue
        written = found[0] + "".join(_COMMIT_AND_FOLDER.findall(address)[0])
        if own_lines or _fits(written, address):
            return f"{name} @ {written}"
    return pin


def _is_fit_for_lock(pin: str) -> bool:
    """Any other is left to the project's own line."""
    return masking.masked(pin) == pin and PIP_PIN.fullmatch(pin) is not None


def _fits(written: str, actual: str) -> bool:
    """Each variable may have any value."""
    pattern = ".*".join(map(re.escape, VARIABLE.split(written)[::2]))
    return (
        re.fullmatch(pattern, actual) is not None
        or re.fullmatch(pattern, unquote(actual)) is not None
    )


def split(pin: str) -> tuple[str, str]:
    """The name, and the version or address."""
    name, rest = re.split(r"==?| @ ", pin, maxsplit=1)
    return name, rest


def conda_differences(pins: Sequence[str], prefix: Path) -> Iterator[PackageDifference]:
    installed = dict(map(split, conda_pins(prefix)))
    for name, locked in map(split, pins):
        if installed.get(name) != locked:
            yield PackageDifference(name, locked, installed.get(name, ""))


def pip_differences(pins: Sequence[str], prefix: Path) -> Iterator[PackageDifference]:
    installed = distributions(prefix)
    for pin in pins:
        name, locked = split(pin)
        found = installed.get(name)
        # An old pip does not record the address that a package came from.
        is_unknown = found and " @ " in pin and " @ " not in _pin(found)
        if found is None or not (is_unknown or _fits(pin, _pin(found))):
            yield PackageDifference(name, locked, found.version if found else "")


def differences(locked: LockedPackages, prefix: Path) -> list[PackageDifference]:
    return [*conda_differences(locked.conda, prefix), *pip_differences(locked.pip, prefix)]


def not_in_lock(locked: LockedPackages, prefix: Path) -> list[str]:
    names = {split(pin)[0] for pin in (*locked.conda, *locked.pip)}
    installed = (split(pin)[0] for pin in (*conda_pins(prefix), *pip_pins(prefix)))
    return [name for name in installed if name not in names]
