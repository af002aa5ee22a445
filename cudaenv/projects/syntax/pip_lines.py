"""pip's requirements, with their includes and constraints followed. Nothing is expanded or run."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from cudaenv.environments import index_lines
from cudaenv.environments.indexes import Index
from cudaenv.names import normalised
from cudaenv.packages.pip_syntax import LONGEST_SPEC, is_for_this_platform, parsed
from cudaenv.projects.requirement import Line, Requirement, Unknown, refuse_template, shortened
from cudaenv.projects.syntax import addresses
from cudaenv.system import textfile

MOST_FILES = 50
NO_DEPENDENCIES = " --no-deps"  # ends a line that a Dockerfile installs with that option
_SAMPLED_LINES = 200
_OPTION = re.compile(r"(--[\w-]+|-\w)[= ]*(.*)")
_INCLUDES = ("-r", "--requirement")
_CONSTRAINTS = ("-c", "--constraint")
_EDITABLE = ("-e", "--editable")
_INDEXES = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
_OTHER_OPTIONS = re.compile(
    r"--(no-index|(no|only|prefer)-binary|require-hashes|pre|trusted-host|use-feature"
    r"|(all-releases|only-final))"
)
_INLINE_OPTION = re.compile(r"\s-[-\w]")
_COMMENT = re.compile(r"(^|\s)#.*")
_WHEEL = re.compile(r"([\w.]+)-(\d[^-+]*)(?:\+([^-]+))?-[^/]*\.whl\b")
_PLACE = re.compile(r"[\w+]+://|file:|[.~/]|[\w.-]+/|\S+\.(whl|zip|tar\.gz)$")
_ARCHIVE = re.compile(r"[\w.+-]+\.(whl|zip|tar\.gz)")
_EXTRAS = re.compile(r"(?s)^(.*?)(\[[\w., -]*\])?$")
_HASH = re.compile(r"\s--hash[= ]+(\w+:[0-9a-fA-F]+)")
_EGG = re.compile(r"[#&]egg=([\w.-]+)")


@dataclass
class PipLines:
    entries: list[Line] = field(default_factory=list)  # for pip, with the includes in place
    dependencies: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    constraint_entries: list[Line] = field(default_factory=list)  # pip reads these files itself
    locked_lines: list[str] = field(default_factory=list)  # constraints in no file of pip's format
    override_lines: list[str] = field(default_factory=list)  # uv's: they replace other limits
    indexes: list[Line] = field(default_factory=list)
    declared: list[Index] = field(default_factory=list)  # the indexes of uv's and Poetry's files
    locked_sources: list[str] = field(default_factory=list)  # a lock's commits and addresses
    unknown: list[Unknown] = field(default_factory=list)
    included: int = 0
    included_bytes: int = 0

    @property
    def lines(self) -> list[str]:
        return [entry.text for entry in self.entries]

    @property
    def constraint_lines(self) -> list[str]:
        return [entry.text for entry in self.constraint_entries]

    @property
    def all_indexes(self) -> list[Index]:
        of_pip = [line.text for line in self.indexes if not line.index]
        return [*self.declared, *index_lines.indexes_in(of_pip)]

    @property
    def own_indexes(self) -> dict[str, str]:
        """The address of the index of each package that is tied to one."""
        return {index.package: index.url for index in reversed(self.declared) if index.package}

    @property
    def hashed(self) -> list[Requirement]:
        return [d for d in (*self.dependencies, *self.constraints) if d.hashes]

    def add_locked(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self.locked_lines.append(line.text)
            self._add(line, self.constraints)

    def declare(self, indexes: Iterable[Index | None]) -> None:
        self.declared = list(dict.fromkeys([*self.declared, *filter(None, indexes)]))

    def install_later(self, lines: Iterable[Line]) -> None:
        """As a second `pip install` does: a new version replaces the earlier one."""
        later = PipLines(included=self.included, included_bytes=self.included_bytes)
        later.add_lines(lines, ())
        self.included, self.included_bytes = later.included, later.included_bytes
        versioned = {d.name for d in later.dependencies if d.bounds or d.from_source}
        replaced = {d.line for d in self.dependencies if d.name in versioned}
        self.entries = [entry for entry in self.entries if entry not in replaced]
        self.dependencies = [d for d in self.dependencies if d.line not in replaced]
        names, texts = {d.name for d in self.dependencies}, set(self.lines)
        present = {d.line for d in later.dependencies if d.name in names}
        self.add_lines([e for e in later.entries if e not in present and e.text not in texts], ())

    def add_lines(self, lines: Iterable[Line], chain: tuple[str, ...]) -> None:
        """`chain` has the real path of each file that is being read."""
        self._add_lines(lines, chain, self.entries, self.dependencies)

    def _add_lines(
        self,
        lines: Iterable[Line],
        chain: tuple[str, ...],
        entries: list[Line],
        packages: list[Requirement],
    ) -> None:
        for line in lines:
            option = _OPTION.fullmatch(line.text)
            flag, value = option.groups() if option else ("", "")
            if flag in (*_INCLUDES, *_CONSTRAINTS) and "://" not in value.removeprefix("file://"):
                self._follow(line, flag, value, chain, entries)
                continue
            entries.append(line)
            if flag in _INDEXES or index_lines.indexes_in([line.text]):
                self.indexes.append(line)
                if line.index:
                    self.declare([line.index])
            if flag in (*_INCLUDES, *_CONSTRAINTS):
                self.unknown.append(Unknown(line, "cudaenv does not download this file"))
            elif not option or flag in _EDITABLE:
                self._add(line, packages)
            elif flag not in _INDEXES and not _OTHER_OPTIONS.fullmatch(flag):
                self.unknown.append(Unknown(line, "cudaenv does not know this option"))

    def _add(self, line: Line, packages: list[Requirement]) -> None:
        try:
            found = requirement_in(line)
        except ValueError:
            self.unknown.append(Unknown(line, "this is not a valid pip requirement"))
            return
        if found and found.name:
            packages.append(found)

    def _follow(
        self, line: Line, flag: str, value: str, chain: tuple[str, ...], entries: list[Line]
    ) -> None:
        name = value.strip("'\"")
        if name.startswith("file://"):
            name = unquote(name.removeprefix("file://"))
        path = line.path.parent / name.removeprefix("file:")
        chain = (*chain, self._checked(line, path, chain))
        lines = lines_of(path, textfile.read(path))
        if flag in _INCLUDES:
            # As for pip, these are requirements even where a constraints file includes them.
            self._add_lines(lines, chain, entries, self.dependencies)
        else:
            entries.append(replace(line, text=f"-c {shlex.quote(os.path.abspath(path))}"))
            self._add_lines(lines, chain, self.constraint_entries, self.constraints)

    def _checked(self, line: Line, path: Path, chain: tuple[str, ...]) -> str:
        if "\0" in str(path) or not os.path.isfile(path):
            raise line.fail(f"there is no file {shortened(str(path))}", "Check the name.")
        real = os.path.realpath(path)
        self.included += 1
        self.included_bytes += os.path.getsize(path)
        if real in chain:
            raise line.fail(f"{path.name} includes itself", "Remove this line.")
        if self.included > MOST_FILES:
            raise line.fail(
                f"more than {MOST_FILES} files are included", "Merge some of the files."
            )
        if self.included_bytes > textfile.LARGEST_FILE:
            problem = "the included files are larger than 1 MiB together"
            raise line.fail(problem, "Check that they are the right files.")
        return real


def lines_of(path: Path, content: str) -> Iterator[Line]:
    """Without comments, and with continued lines joined."""
    held: list[str] = []
    for number, text in enumerate([*content.splitlines(), ""], 1):
        text = (_COMMENT.sub("", text) if "#" in text else text).strip()
        if text.endswith("\\"):
            held.append(text.removesuffix("\\").strip())
            continue
        if joined := " ".join([*held, text]).strip():
            yield Line(path, number - len(held), joined)
        held = []


def sample(path: Path, content: str) -> list[Line]:
    """Enough lines to tell the format."""
    return list(islice(lines_of(path, content), _SAMPLED_LINES))


def option(flag: str, value: str) -> str:
    """Text from another format must not add a line to pip's."""
    return " ".join([flag, *value.split()])


def one_line(line: Line) -> Line:
    return replace(line, text=" ".join(line.text.split()))


def extra_index(url: str) -> str:
    return option("--extra-index-url", url)


def is_index(line: Line) -> bool:
    found = _OPTION.fullmatch(line.text)
    return found is not None and found[1] in _INDEXES


def is_place(text: str) -> bool:
    """Whether it is a path or a URL, and not a package's name."""
    return _PLACE.match(text) is not None


def local_path(path: str) -> str:
    return path if path.startswith((".", "/")) else f"./{path}"


def from_place(name: str, extras: str, source: dict[str, Any], is_editable: bool) -> str:
    """The line for a `git`, `url` or `path` source of uv or Poetry. Empty for any other."""
    if "path" in source:
        return option("-e" if is_editable else "", local_path(str(source["path"])) + extras).strip()
    url = addresses.of_source(source)
    return option(f"{name}{extras} @", url) if url else ""


def may_hold(marker: str) -> bool:
    """Whether a marker holds on this platform for some Python. One that is not valid may."""
    try:
        return not marker or is_for_this_platform(marker)
    except ValueError:
        return True


def looks_like_one(text: str) -> bool:
    """Whether a line could stand in a requirements file, though it may have a mistake."""
    package = r"[A-Za-z0-9][\w.-]*\s*(\[[^\]]*\]\s*)?($|[;@(]|-[-\w]|[=<>!~]+\s*(v?\d|[${]))"
    start = text[:LONGEST_SPEC]
    return bool(_OPTION.match(start) or _PLACE.match(start) or re.match(package, start))


def requirement_in(line: Line) -> Requirement | None:
    """None for an option, and for another platform's line. ValueError if it is not valid."""
    option = _OPTION.fullmatch(line.text)
    if option and option[1] not in _EDITABLE:
        return None
    text = _INLINE_OPTION.split(option[2] if option else line.text, maxsplit=1)[0]
    refuse_template(line, text)
    found = _requirement(text)
    return found and replace(
        found,
        line=line,
        is_editable=option is not None,
        hashes=tuple(_HASH.findall(line.text)),
        with_dependencies=not line.text.endswith(NO_DEPENDENCIES),
    )


@lru_cache(maxsize=1024)
def _requirement(text: str) -> Requirement | None:
    if len(text) > LONGEST_SPEC:
        raise ValueError("too long")
    line, (place, _, marker) = Line.in_no_file(text), text.partition(";")
    wheel = _WHEEL.match(unquote(place).rpartition("/")[2].strip()) if ".whl" in place else None
    named = None if _ARCHIVE.fullmatch(place.strip()) else parsed(text)
    if named is None and not wheel and not _PLACE.match(text):
        raise ValueError("neither a requirement nor a place")
    if named:
        marker = str(named.marker or "")
    elif not re.search(r"\s;|;\s", text):
        place, marker = text, ""  # the semicolon is part of a URL
    if marker and not is_for_this_platform(marker):
        return None
    marker = marker.strip() if re.search("python_(full_)?version", marker) else ""
    address, extras = (named.url or "", named.extras) if named else _without_extras(place)
    found = Requirement(
        line, "", extras=tuple(sorted(map(normalised, extras))), marker=marker, address=address
    )
    if wheel:
        return replace(
            found, name=normalised(wheel[1]), bounds=f"=={wheel[2]}", build=wheel[3] or ""
        )
    if named is None:
        egg = _EGG.search(text)
        return replace(found, name=normalised(egg[1]) if egg else "", from_source=True)
    bounds = str(named.specifier)
    local = bounds.partition("==")[2].partition(",")[0].partition("+")[2]
    name = normalised(named.name)
    return replace(found, name=name, bounds=bounds, build=local, from_source=bool(address))


def _without_extras(place: str) -> tuple[str, set[str]]:
    address, extras = _EXTRAS.findall(place.strip().strip("'\""))[0]
    return address, set(re.findall(r"[\w.-]+", extras))
