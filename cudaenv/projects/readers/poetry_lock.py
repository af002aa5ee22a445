"""poetry.lock: the exact version of each package. The pyproject.toml says which ones are needed."""

import re
from pathlib import Path
from typing import Any

from cudaenv.names import normalised
from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers import lock_reader
from cudaenv.projects.readers.lock_reader import LockedPackage, LockReader
from cudaenv.projects.requirement import Line, shortened
from cudaenv.projects.syntax import addresses
from cudaenv.projects.syntax.toml_lines import TomlFile

_FORMATS = re.compile(r"[12](\.\d+)*")
_LOCAL_SOURCES = ("directory", "file")
_WRITE_IT_AGAIN = "Run `poetry lock` to write it again."


class PoetryLockReader(LockReader):
    label = "Poetry's lock"
    usual_names = r"poetry\.lock"

    def recognises(self, path: Path, text: str) -> bool:
        return re.search(r"""(?m)^[ \t]*python-versions *= *["']""", text) is not None

    def read(self, path: Path, text: str) -> FileContents:
        toml = TomlFile(path, text)
        _check_format(toml)
        packages = []
        sections = lock_reader.sections(path, text, "package")
        for table, section in zip(toml.tables("package"), sections, strict=False):
            try:
                if table.get("source", {}).get("type") not in _LOCAL_SOURCES:
                    packages.append(_package(section.place, table, toml.root["metadata"]))
            except KeyError as error:
                problem = f"this package has no `{error.args[0]}`"
                raise section.place.fail(problem, _WRITE_IT_AGAIN) from None
            except (TypeError, AttributeError):
                problem = "this package has a value of the wrong type"
                raise section.place.fail(problem, _WRITE_IT_AGAIN) from None
        return lock_reader.contents_of(path, packages)


def _check_format(toml: TomlFile) -> None:
    if not toml.get(dict, "metadata"):  # Poetry writes it last
        problem = "it has no [metadata] table, so it is not complete"
        raise toml.line("").fail(problem, _WRITE_IT_AGAIN)
    stated = toml.get(str, "metadata", "lock-version") or "1.0"
    if not _FORMATS.fullmatch(stated):
        problem = f"its lock-version is {shortened(stated)!r}, and cudaenv reads only 1.x and 2.x"
        raise toml.line("", "metadata", "lock-version").fail(problem, "Upgrade cudaenv.")


def _package(place: Line, table: dict[str, Any], metadata: dict[str, Any]) -> LockedPackage:
    source = table.get("source", {})
    return LockedPackage(
        place,
        normalised(table["name"]),
        table["version"].strip(),
        _marker(table),
        _hashes(table, metadata),
        _address(source),
        # Before Poetry 1.1, `reference` is the commit and not what the project asked for.
        str(source.get("reference", "")) if "resolved_reference" in source else "",
    )


def _marker(table: dict[str, Any]) -> str:
    """Only the formats 1.0 and 2.1 have markers. In 2.1 each group may have its own."""
    stated = table.get("markers", table.get("marker", ""))
    if isinstance(stated, str):
        return stated
    markers = [stated.get(group, "") for group in table.get("groups", stated)]
    return " or ".join(f"({marker})" for marker in markers) if all(markers) else ""


def _hashes(table: dict[str, Any], metadata: dict[str, Any]) -> tuple[str, ...]:
    """Format 1 lists them at the end, by name alone. Its oldest form has no file names."""
    name = table["name"]
    if "files" not in table and "hashes" in metadata:
        return tuple(text for text in metadata["hashes"].get(name, []) if len(text) == 64)
    files = table.get("files")
    if files is None:
        listed = metadata.get("files", {})
        files = listed.get(name) or listed.get(normalised(name), [])
        version = re.compile(rf"-{re.escape(table['version'])}(-|\.[a-z])")
        files = [file for file in files if version.search(file["file"])] or files
    hashes = (file.get("hash", "").partition(":") for file in files)
    return tuple(digest.lower() for kind, _, digest in hashes if kind == "sha256")


def _address(source: dict[str, Any]) -> str:
    if source.get("type") == "git":
        commit = source.get("resolved_reference") or source["reference"]
        return addresses.of_source(source | {"git": source["url"], "rev": commit})
    return addresses.of_source(source) if source.get("type") == "url" else ""
