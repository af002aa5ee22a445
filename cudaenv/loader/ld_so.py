"""glibc's dynamic loader, as a model: which file each name opens, and whether that works."""

import copy
import errno
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cudaenv.errors import ElfError
from cudaenv.loader import elf, ldcache, symbols
from cudaenv.loader.elf import Elf, ForeignElfError
from cudaenv.loader.symbols import Symbol

BY_PATH, PRELOAD = "full path", "LD_PRELOAD"
RPATH, LIBRARY_PATH, RUNPATH = "RPATH", "LD_LIBRARY_PATH", "RUNPATH"
CACHE, DEFAULT = "ld.so.cache", "default folders"
_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")


class Place(NamedTuple):
    path: str
    rule: str
    owner: str = ""  # whose RPATH or RUNPATH


@dataclass(frozen=True, eq=False)
class Loaded:
    elf: Elf
    place: Place
    parent: "Loaded | None"  # the object whose DT_NEEDED brought it in
    needed: "list[Loaded]" = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.place.path

    @property
    def is_from_variable(self) -> bool:
        return self.place.rule in (LIBRARY_PATH, PRELOAD)


class Lookup(NamedTuple):
    name: str
    wanted_by: Loaded | None
    found: Loaded | None = None
    reused: bool = False
    # Files of that name that could not be used, each with the reason.
    rejected: tuple[tuple[str, str], ...] = ()


class Mismatch(NamedTuple):
    """Symbols or symbol versions that `user` asks for and does not get."""

    user: Loaded
    provider: Loaded | None
    names: tuple[str, ...]
    are_versions: bool = False


@dataclass
class Opened:
    lookups: list[Lookup] = field(default_factory=list)
    mismatches: list[Mismatch] = field(default_factory=list)
    ok: bool = True


class FileCache:
    """What has been read from disk, shared by all simulated processes of one command."""

    def __init__(self) -> None:
        self._read: dict[str, Elf | Exception | None] = {}
        self._folders: dict[str, bool] = {}
        self._searches: dict[tuple[str, str, str], list[str]] = {}
        self._undefined: dict[str, list[Symbol]] = {}
        self.identity: dict[str, tuple[int, int]] = {}

    def read(self, path: str) -> Elf | Exception | None:
        """None if there is no such file."""
        if path not in self._read:
            try:
                status = os.lstat(path)
            except OSError as error:
                self._read[path] = None if error.errno != errno.EACCES else error
                return self._read[path]
            try:
                self._read[path] = elf.read(path)
                status = os.stat(path)
                self.identity[path] = status.st_dev, status.st_ino
            except (ElfError, OSError) as error:
                self._read[path] = error.with_traceback(None)
        return self._read[path]

    def folders(self, text: str, separators: str, origin: str) -> list[str]:
        """The folders of a search path that exist. An empty entry is the current folder."""
        key = text, separators, origin
        if key not in self._searches:
            entries = dict.fromkeys(re.split(f"[{separators}]", text))
            expanded = dict.fromkeys(
                expand(entry, origin).rstrip("/") or entry or "." for entry in entries
            )
            for folder in expanded:
                if folder not in self._folders:
                    self._folders[folder] = os.path.isdir(folder)
            self._searches[key] = [folder for folder in expanded if self._folders[folder]]
        return self._searches[key]

    def undefined(self, library: Elf) -> list[Symbol]:
        if library.path not in self._undefined:
            self._undefined[library.path] = symbols.undefined(library)
        return self._undefined[library.path]


def expand(entry: str, origin: str) -> str:
    return _ORIGIN.sub(lambda _: origin, entry) if "$" in entry else entry


def _reason(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    reasons = {
        errno.ENOENT: "it is a broken symbolic link",
        errno.ELOOP: "it is a loop of symbolic links",
        errno.EACCES: "you may not read it (permission denied)",
    }
    return reasons.get(error.errno or 0, f"it cannot be read ({error.strerror})")


class Process:
    """A program and the libraries that it has loaded so far.

    `supplied` names libraries to take as present elsewhere, such as an absent driver's.
    `checks` says which of an object's undefined symbols to look for.
    """

    def __init__(
        self,
        files: FileCache,
        program: str | None,
        variables: Mapping[str, str],
        supplied: Callable[[str], bool] = lambda _: False,
        checks: Callable[[Loaded], Callable[[Symbol], bool] | None] = lambda _: lambda _: True,
    ) -> None:
        self.files, self.supplied, self.checks = files, supplied, checks
        self.by_name: dict[str, Loaded] = {}
        self.by_identity: dict[tuple[int, int], Loaded] = {}
        self.global_scope: list[Loaded] = []
        real = os.path.realpath(program) if program else None
        main = files.read(real) if real else None
        self.main = Loaded(main, Place(main.path, BY_PATH), None) if isinstance(main, Elf) else None
        text = variables.get("LD_LIBRARY_PATH")
        self.library_path = files.folders(text, ":;", os.path.dirname(real or "")) if text else []
        self.start = Opened()
        roots = [self.main] if self.main else []
        for name in filter(None, re.split("[ :]", variables.get("LD_PRELOAD", ""))):
            lookup = self._find(name, self.main, self.main, PRELOAD)
            if lookup.found and lookup.found not in roots:  # a bad one is ignored, with a warning
                roots.append(lookup.found)
        self.global_scope = self._link(roots, set(), self.start)

    def fork(self) -> "Process":
        child = copy.copy(self)
        child.by_name, child.by_identity = dict(self.by_name), dict(self.by_identity)
        child.global_scope = list(self.global_scope)
        return child

    def absorb(self, other: "Process") -> None:
        """Takes in what another process has loaded, as if that were loaded next."""
        self.by_name = other.by_name | self.by_name
        self.by_identity = other.by_identity | self.by_identity
        self.global_scope += [item for item in other.global_scope if item not in self.global_scope]

    @property
    def loaded(self) -> list[Loaded]:
        return list(self.by_identity.values())

    def open(self, name: str, caller: Loaded | None = None, is_global: bool = False) -> Opened:
        """dlopen with RTLD_NOW. A failure undoes it, but every fault is reported, not the first."""
        before = self.fork()
        # What dlopen loads does not inherit its caller's RPATH.
        lookup = self._find(name, caller or self.main, None)
        opened = Opened([lookup], ok=lookup.found is not None)
        scope = self._link([lookup.found], set(before.loaded), opened) if lookup.found else []
        if not opened.ok:
            self.by_name, self.by_identity = before.by_name, before.by_identity
        elif is_global:
            self.global_scope += [item for item in scope if item not in self.global_scope]
        return opened

    def places(self, name: str, wanted_by: Loaded | None) -> Iterator[Place]:
        """Where a bare name is looked for, in order."""

        def within(owner: Loaded, text: str | None, rule: str) -> Iterator[Place]:
            if not text:
                return
            for folder in self.files.folders(text, ":", os.path.dirname(owner.path)):
                yield Place(f"{folder}/{name}", rule, owner.path)

        if wanted_by is None or wanted_by.elf.runpath is None:
            chain, link = [], wanted_by
            while link:
                chain.append(link)
                link = link.parent
            for owner in dict.fromkeys([*chain, *filter(None, [self.main])]):
                yield from within(owner, owner.elf.rpath, RPATH)
        yield from (Place(f"{folder}/{name}", LIBRARY_PATH) for folder in self.library_path)
        if wanted_by:
            yield from within(wanted_by, wanted_by.elf.runpath, RUNPATH)
        defaults = ldcache.default_folders()
        no_defaults = wanted_by is not None and wanted_by.elf.no_default_folders
        cached = ldcache.system_cache().get(name)
        if cached and not (no_defaults and cached.startswith(defaults)):
            yield Place(cached, CACHE)
        yield from (Place(f"{folder}/{name}", DEFAULT) for folder in defaults if not no_defaults)

    def _find(
        self, name: str, wanted_by: Loaded | None, parent: Loaded | None, rule: str = ""
    ) -> Lookup:
        if name in self.by_name:
            return Lookup(name, wanted_by, self.by_name[name], reused=True)
        origin = os.path.dirname(wanted_by.path) if wanted_by else ""
        direct = [Place(expand(name, origin), BY_PATH)]
        rejected: list[tuple[str, str]] = []
        given_up = None
        for place in direct if "/" in name else self.places(name, wanted_by):
            result = self.files.read(place.path) if (place.rule, place.owner) != given_up else None
            if isinstance(result, Elf):
                identity = self.files.identity[place.path]
                reused = identity in self.by_identity
                found = Loaded(result, Place(place.path, rule) if rule else place, parent)
                found = self.by_identity.setdefault(identity, found)
                self.by_name[name] = found
                self.by_name.setdefault(result.soname or name, found)
                return Lookup(name, wanted_by, found, reused, tuple(rejected))
            if result is None:
                continue
            rejected.append((place.path, _reason(result)))
            code = result.errno if isinstance(result, OSError) else None
            if code == errno.ELOOP:  # this ends one search path, but not the search
                given_up = place.rule, place.owner
            elif code not in (errno.ENOENT, errno.EACCES) and not isinstance(
                result, ForeignElfError
            ):
                break
        return Lookup(name, wanted_by, rejected=tuple(dict.fromkeys(rejected)))

    def _link(self, roots: list[Loaded], old: set[Loaded], opened: Opened) -> list[Loaded]:
        """Loads dependencies breadth first, checks the new objects, and gives their scope."""
        scope = list(roots)
        for user in scope:
            to_find = () if user in old else user.elf.needed
            for name in to_find:
                lookup = self._find(name, user, user)
                opened.lookups.append(lookup)
                if lookup.found:
                    user.needed.append(lookup.found)
                elif not self.supplied(name):
                    opened.ok = False
            scope += [item for item in dict.fromkeys(user.needed) if item not in scope]
        complete = opened.ok
        for user in (item for item in scope if item not in old):
            mismatches = self._missing_versions(user)
            if complete and not mismatches:
                mismatches = self._missing_symbols(user, scope)
            opened.mismatches += mismatches
        opened.ok = complete and not opened.mismatches
        return scope

    def _missing_versions(self, user: Loaded) -> list[Mismatch]:
        missing: dict[Loaded, list[str]] = {}
        for need in user.elf.version_needs.values():
            provider = self.by_name.get(need.library)
            # A library with no versions at all only draws a warning.
            defined = provider.elf.versions.values() if provider else ()
            if provider and defined and not need.weak and need.name not in defined:
                missing.setdefault(provider, []).append(need.name)
        return [Mismatch(user, p, tuple(names), True) for p, names in missing.items()]

    def _missing_symbols(self, user: Loaded, scope: list[Loaded]) -> list[Mismatch]:
        wanted = self.checks(user)
        if wanted is None:
            return []
        groups: dict[Loaded | None, list[Symbol]] = {}
        for symbol in filter(wanted, self.files.undefined(user.elf)):
            named = self.by_name.get(symbol[1].library) if symbol[1] else None
            groups.setdefault(named, []).append(symbol)
        mismatches = []
        for provider, left in groups.items():
            # Any object in scope may define it, but the one that is named nearly always does.
            likely = [provider, self.main, *user.needed]
            for candidate in dict.fromkeys([*likely, *scope, *self.global_scope]):
                if candidate and left:
                    left = symbols.not_in(candidate.elf, left)
            if left:
                mismatches.append(Mismatch(user, provider, tuple(name for name, _ in left)))
        return mismatches
