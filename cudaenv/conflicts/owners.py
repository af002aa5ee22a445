"""Which installed package a module or a frame belongs to."""

import re
import sys
from functools import cached_property
from typing import NamedTuple

from cudaenv.catalog import import_names
from cudaenv.conflicts.contents import Contents
from cudaenv.conflicts.tracebacks import Frame
from cudaenv.names import normalised
from cudaenv.packages.site import Distribution, Site
from cudaenv.system import files

PYTHON = "python"
_IN_SITE = re.compile(r".*/(?:site|dist)-packages/(?:[^/]+\.egg/)?([\w/]+?)(?:/__init__)?\.pyx?")
_IN_PYTHON = re.compile(r"<frozen |.*/lib(64)?/python[\d.]+t?/(?!(site|dist)-packages/)")


class Party(NamedTuple):
    """One side of a fault. The user's own code has no name."""

    name: str = ""  # pip's, or else the top module's
    version: str = ""  # empty if it is not installed, or there is no environment to look in
    distribution: Distribution | None = None
    is_known: bool = False  # as the name of a package, so it may be asked for and installed

    @property
    def label(self) -> str:
        return f"{'Python' if self.name == PYTHON else self.name} {self.version}".strip()


def module_of(frame: Frame) -> str:
    """Empty outside site-packages."""
    found = _IN_SITE.fullmatch(frame.path.replace("\\", "/"))
    return found[1].replace("/", ".") if found else ""


def _party(distribution: Distribution) -> Party:
    return Party(distribution.name, distribution.version, distribution, is_known=True)


class Owners:
    def __init__(self, site: Site | None) -> None:
        """With no site, only the catalog's names are known, and no version."""
        self.site = site
        self.by_name = site.by_name if site else {}
        self.versions = {name: each.version for name, each in self.by_name.items()}
        self.python = Party(PYTHON, site.python if site else "")
        self._contents: dict[str, Contents] = {}

    def named(self, name: str) -> Party:
        """By the name of a package or of its module, as a message may spell it."""
        if found := self.by_name.get(normalised(name)):
            return _party(found)
        if import_names.is_listed(normalised(name)) and name.lower() not in self._by_top:
            return Party(normalised(name), is_known=True)
        return self.of_module(name if name in self._by_top else name.lower())

    def of_module(self, dotted: str) -> Party:
        parts = dotted.split(".")
        sharing = self._by_top.get(parts[0], [])
        # Several packages may have files in one folder, as under `google`.
        for count in range(len(parts), 1, -1) if sharing[1:] else ():
            start = re.compile(rf"(?m)^{re.escape('/'.join(parts[:count]))}[/.]")
            if owning := [d for d in sharing if start.search(files.text_of(d.info / "RECORD"))]:
                sharing = owning
                break
        listed = import_names.package_with(dotted)
        if sharing:
            return _party(max(sharing, key=lambda d: d.name in (listed, normalised(parts[0]))))
        if parts[0] in sys.stdlib_module_names:
            return self.python
        if (name := listed or normalised(parts[0])) in self.by_name:  # with no list of files
            return _party(self.by_name[name])
        return Party(listed or parts[0], is_known=bool(listed))

    def of_frame(self, frame: Frame) -> Party:
        if module := module_of(frame):
            return self.of_module(module)
        return self.python if _IN_PYTHON.match(frame.path) else Party()

    def contents(self, party: Party) -> Contents:
        """Empty for a package that is not installed."""
        if not (self.site and party.distribution):
            return Contents((), str)
        if party.name not in self._contents:
            tops = [top for top, found in self._by_top.items() if party.distribution in found]
            tops = tops or [party.name.replace("-", "_")]
            self._contents[party.name] = Contents.on_disk(self.site.path, tops)
        return self._contents[party.name]

    @cached_property
    def _by_top(self) -> dict[str, list[Distribution]]:
        found: dict[str, list[Distribution]] = {}
        for each in self.by_name.values():
            listed = re.findall(r"(?m)^(\w+)/.*\.py,", files.text_of(each.info / "RECORD"))
            for top in {*each.import_names, *listed}:
                found.setdefault(top, []).append(each)
        return found
