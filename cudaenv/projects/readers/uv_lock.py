"""uv.lock: the exact version of each package. The pyproject.toml says which ones are needed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from cudaenv.names import normalised
from cudaenv.projects.contents import FileContents, StatedDay
from cudaenv.projects.readers import lock_reader
from cudaenv.projects.readers.lock_reader import LockedPackage, LockReader, Section
from cudaenv.projects.requirement import Line
from cudaenv.projects.syntax import addresses, pip_lines
from cudaenv.projects.syntax.toml_lines import TomlFile

_FORMAT = 1
_WHEEL_LINE = re.compile(r"(?m)^ +\{ url = .*\},$")
_SHA256 = re.compile(r'hash = "sha256:([0-9a-f]{64})"')
_UPLOAD = re.compile(r'upload[-_]time = "(\d{4}-\d\d-\d\d)')


class UvLockReader(LockReader):
    label = "uv's lock"
    usual_names = r"uv\.lock"

    def recognises(self, path: Path, text: str) -> bool:
        return re.search(r"(?m)^version = \d+\s*$", text[:1000]) is not None

    def read(self, path: Path, text: str) -> FileContents:
        # The lists of wheels are most of the file, and are slow to parse.
        toml = TomlFile(path, _WHEEL_LINE.sub("", text))
        if toml.root.get("version") != _FORMAT:
            problem = f"it has no line `version = {_FORMAT}`, so cudaenv cannot read it"
            hint = "Run `uv lock` to write it again. If that does not help, upgrade cudaenv."
            raise toml.line("", "version").fail(problem, hint)
        found = FileContents(locked_on=_newest_upload(path, text))
        sections = lock_reader.sections(path, text, "package")
        tables = list(zip(toml.tables("package"), sections, strict=False))
        found.lock = lock_reader.other_lock(path, [_package(*table) for table in tables])
        by_name: dict[str, list[tuple[int, dict[str, Any]]]] = {}
        for package, section in tables:
            source = package.get("source")
            if "version" in package and isinstance(source, dict) and "registry" in source:
                entry = (section.place.number, package)
                by_name.setdefault(str(package.get("name")), []).append(entry)
            elif isinstance(source, dict) and source.keys() & {"git", "url", "path"}:
                found.pip.locked_sources.append(f"{package.get('version')} {source}")
        for name, entries in by_name.items():
            found.pip.add_locked(_pins(path, name, entries))
        return found


def _package(table: dict[str, Any], section: Section) -> LockedPackage:
    source, markers = table.get("source"), table.get("resolution-markers")
    return LockedPackage(
        section.place,
        normalised(str(table.get("name"))),
        str(table.get("version", "")),
        " or ".join(map(str, markers)) if isinstance(markers, list) else "",
        tuple(_SHA256.findall(section.text)),
        _address(source) if isinstance(source, dict) else "",
    )


def _address(source: dict[str, Any]) -> str:
    """uv writes a repository as URL?branch=main&subdirectory=a#COMMIT."""
    if "git" not in source:
        return addresses.of_source(source)
    url, _, commit = str(source["git"]).partition("#")
    url, _, query = url.partition("?")
    return addresses.of_source(
        dict(parse_qsl(query)) | {"git": url} | ({"rev": commit} if commit else {})
    )


def _newest_upload(path: Path, text: str) -> StatedDay | None:
    if newest := max(_UPLOAD.finditer(text), key=lambda match: match[1], default=None):
        with suppress(ValueError):
            line = Line(path, text.count("\n", 0, newest.start()) + 1, f"uploaded on {newest[1]}")
            return StatedDay(line, date.fromisoformat(newest[1]))
    return None


def _pins(path: Path, name: str, entries: list[tuple[int, dict[str, Any]]]) -> Iterator[Line]:
    """The build, such as +cu128, is left to the index that the chosen extras name."""
    conditions: dict[str, set[str]] = {}
    numbers: dict[str, int] = {}
    for number, package in entries:
        version = str(package["version"]).partition("+")[0]
        markers = package.get("resolution-markers")
        markers = markers if isinstance(markers, list) and markers else [""]
        numbers.setdefault(version, number)
        conditions.setdefault(version, set()).update(map(str, markers))
    if len(conditions) > 1:
        conditions = {v: set(filter(pip_lines.may_hold, ms)) for v, ms in conditions.items()}
        conditions = {version: markers for version, markers in conditions.items() if markers}
    every = [marker for markers in conditions.values() for marker in markers]
    depends_on_extras = len(set(every)) < len(every) or any("extra" in m or not m for m in every)
    for version, markers in conditions.items():
        if len(conditions) == 1:
            yield Line(path, numbers[version], f"{name}=={version}")
        elif not depends_on_extras:
            marker = " or ".join(f"({marker})" for marker in sorted(markers))
            yield Line(path, numbers[version], f"{name}=={version} ; {marker}")
