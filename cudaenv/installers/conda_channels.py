"""The channels that conda is given, and the names by which a lock knows them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from cudaenv.environments.conda_calls import Conda
from cudaenv.environments.indexes import without_credentials
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import CondaEntry
from cudaenv.projects.requirement import Requirement
from cudaenv.projects.syntax import matchspec
from cudaenv.system import config, masking

_PUBLIC = ("conda-forge", "defaults", "pytorch", "nvidia", "bioconda")
_DEFAULTS = re.compile(r"(^|/)pkgs/(main|free|r|pro|msys2)$")
_NAME_AT_END = re.compile(r"[^/]+(/label/[^/]+)?$")
_PLATFORM = re.compile(r"/(noarch|linux-\w+)$")
_PACKAGE_FILE = re.compile(r"(.+)/[^/]+/[^/]+\.(conda|tar\.bz2)(#.*)?")


def name_of(channel: str) -> str:
    """The last part of its address, which a mirror keeps."""
    path = _PLATFORM.sub("", masking.masked(os.path.expandvars(channel)).rstrip("/"))
    if _DEFAULTS.search(path):
        return "defaults"
    found = _NAME_AT_END.search(path)
    return re.sub(r"^\W|[^\w./-]", "_", found[0] if found else "_", flags=re.ASCII)


def for_others(address: str) -> str:
    """A public channel by its name, whichever mirror it came from. Any other with no secret."""
    name = name_of(address)
    return name if name in _PUBLIC else masking.masked(without_credentials(address))


def named_by(requirement: Requirement) -> str:
    """The channel that one line names, also by the address of a package's file."""
    file = _PACKAGE_FILE.fullmatch(requirement.text)
    return file[1] if file else matchspec.channel_of(requirement.text)


def spec_of(requirement: Requirement) -> str:
    """conda does not solve for a file's address beside other lines."""
    if not _PACKAGE_FILE.fullmatch(requirement.text):
        return requirement.text
    return f"{named_by(requirement)}::{requirement.name}{requirement.bounds}={requirement.build}"


def _is_plain(channel: str) -> bool:
    """It has no secret and no variable. conda shows a token in its settings as <TOKEN>."""
    return masking.masked(channel) == channel and not re.search("[$<]", channel)


@dataclass(frozen=True)
class Channels:
    request: PackageRequest
    program: Conda

    @property
    def _users(self) -> list[str]:
        """As for conda, they come after a file's own, unless that says `nodefaults`."""
        if not self.request.uses_own_channels:
            return []
        return self.program.configured("channels", "channel")

    @property
    def _projects(self) -> list[str]:
        listed = list(self.request.channels)
        return listed if listed or self._users else [config.load().channel]

    @property
    def all(self) -> list[str]:
        return list(dict.fromkeys([*self._projects, *self._users]))

    @property
    def names(self) -> set[str]:
        of_lines = filter(None, map(named_by, self.request.conda))
        return set(map(name_of, (*self.all, *of_lines)))

    def label(self, name: str) -> str:
        """For the lock. The last part of an address that only this user knows is no public name."""
        of_project = (*self.request.channels, *filter(None, map(named_by, self.request.conda)))
        is_public = name in _PUBLIC or name in map(name_of, of_project) or name in self.all
        return name if is_public else places.LOCAL + name

    def options(self, more: Sequence[str] = ()) -> list[str]:
        private = (c for c in map(named_by, self.request.conda) if masking.masked(c) != c)
        # `conda env create` expands the variables in a channel, and `conda install` does not.
        channels = map(os.path.expandvars, dict.fromkeys([*self._projects, *more, *private]))
        words = [f"--channel={channel}" for channel in channels]
        is_alone = not self.request.uses_own_channels or not (self.request.channels or self._users)
        return [*words, "--override-channels"] if is_alone else words

    def exact_spec(self, entry: CondaEntry, more: Sequence[str] = ()) -> str:
        """Two channels may have other files under one name, version and build."""
        of_line = [named_by(r) for r in self.request.conda if r.name == entry.name]
        same = [
            c
            for c in dict.fromkeys([*self.all, *more])
            if name_of(c) == entry.channel.removeprefix(places.LOCAL)
        ]
        is_plain = len(same) == 1 and _is_plain(same[0])
        channel = next(filter(None, of_line), same[0] if is_plain else "")
        return f"{channel}::{entry}" if channel else str(entry)
