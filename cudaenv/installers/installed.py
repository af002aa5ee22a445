"""The packages that an environment has, from its files."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from cudaenv.environments import conda_meta
from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.installers.request import FromConda
from cudaenv.names import normalised
from cudaenv.packages import site
from cudaenv.packages.site import Site
from cudaenv.projects.syntax import addresses
from cudaenv.system import files
from cudaenv.versions import Version

_INFO_IN_RECORD = re.compile(r'site-packages/([^/"]+-info)[/"]')


@dataclass(frozen=True)
class PipPackage:
    name: str
    version: str
    info: Path = Path()  # its metadata
    stamp: int = 0  # another install of the same version has another
    url: str = ""  # empty if it came from an index
    commit: str = ""
    is_editable: bool = False

    @property
    def folder(self) -> Path | None:
        if not self.url.startswith("file://") or self.commit:
            return None
        return Path(unquote(self.url.removeprefix("file://"), errors="surrogateescape"))

    def is_from(self, place: Path | str) -> bool:
        """From a folder, or from the address of a line, in any revision."""
        if isinstance(place, str):
            return bool(self.url and place) and addresses.bare(self.url) == addresses.bare(place)
        return self.folder is not None and os.path.realpath(self.folder) == os.path.realpath(place)


@dataclass(frozen=True)
class Installed:
    conda: Mapping[str, CondaPackage] = field(default_factory=dict)
    pip: Mapping[str, PipPackage] = field(default_factory=dict)  # those that conda does not list
    # The metadata in site-packages of each conda package, by name=version=build.
    infos: Mapping[str, Sequence[str]] = field(default_factory=dict)
    removed_by_pip: frozenset[str] = frozenset()  # by pip's names, those whose metadata is gone
    site: Path = Path()
    depends: Mapping[str, Sequence[str]] = field(default_factory=dict)  # see `State.snapshot`

    @property
    def python(self) -> Version | None:
        return Version.find(self.conda["python"].version) if "python" in self.conda else None

    @cached_property
    def of_conda(self) -> dict[str, FromConda]:
        """By pip's name, the conda package that has it, and the version."""
        parts = (
            (package.partition("=")[0], *info.rpartition(".")[0].split("-"), "")
            for package, infos in self.infos.items()
            for info in infos
        )
        return {normalised(name): FromConda(owner, version) for owner, name, version, *_ in parts}


def read(prefix: Path, known_infos: Mapping[str, Sequence[str]] | None = None) -> Installed:
    """`known_infos` are from an earlier reading. They tell what pip has removed since."""
    conda, found = conda_meta.packages_in(prefix), site.find_in(prefix)
    if found is None:
        return Installed(conda)
    present, known = set(found.names), known_infos or {}
    infos = {
        str(package): known[str(package)]
        if str(package) in known
        else _infos_of(prefix, package, present)
        for package in conda.values()
    }
    listed = {info for names in infos.values() for info in names}
    # Old conda packages say in INSTALLER that pip did it, so only conda's records tell.
    pip = {n: _package(n, d.version, d.info) for n, d in found.by_name.items()}
    pip = {name: package for name, package in pip.items() if package.info.name not in listed}
    pip |= {package.name: package for package in _developed(found)}
    gone = (normalised(info.partition("-")[0]) for info in listed - present)
    return Installed(conda, pip, infos, frozenset(gone), found.path)


def _infos_of(prefix: Path, package: CondaPackage, present: set[str]) -> list[str]:
    record = files.text_of(prefix / f"conda-meta/{'-'.join(package)}.json")
    return sorted(present.intersection(_INFO_IN_RECORD.findall(record)))


def _package(name: str, version: str, info: Path) -> PipPackage:
    stamp = info.lstat().st_mtime_ns
    try:
        origin = json.loads(files.text_of(info / "direct_url.json"))
        commit = origin.get("vcs_info", {}).get("commit_id", "")
        is_editable = bool(origin.get("dir_info", {}).get("editable"))
        return PipPackage(name, version, info, stamp, str(origin["url"]), commit, is_editable)
    except (ValueError, KeyError, TypeError, AttributeError):
        return PipPackage(name, version, info, stamp)


def _developed(found: Site) -> Iterator[PipPackage]:
    """An older pip leaves an editable package's metadata in its own folder."""
    for link in found.glob("*.egg-link"):
        lines, name = files.text_of(link).splitlines() or [""], normalised(link.stem)
        infos = (i for i in Path(lines[0]).glob("*.egg-info") if normalised(i.stem) == name)
        info = next(infos, link)
        version = "".join(re.findall(r"(?m)^Version: *(\S+)", files.text_of(info / "PKG-INFO"))[:1])
        url = Path(os.path.abspath(Path(*lines[:2]))).as_uri()
        yield PipPackage(name, version, info, link.lstat().st_mtime_ns, url, is_editable=True)
