"""pylock.toml, the standard lock. It is complete, so it can also be the list of packages."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from packaging.pylock import (
    Package,
    PackageArchive,
    PackageSdist,
    PackageWheel,
    Pylock,
    PylockValidationError,
)

from cudaenv.catalog import framework_wheels
from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.names import normalised
from cudaenv.projects.contents import FileContents, StatedDay
from cudaenv.projects.readers import lock_reader
from cudaenv.projects.readers.base import Role
from cudaenv.projects.readers.lock_reader import LockedPackage, LockReader, OtherPlatformError
from cudaenv.projects.requirement import Line, Requirement, shortened
from cudaenv.projects.syntax import addresses, pip_lines
from cudaenv.projects.syntax.lock_markers import Chosen
from cudaenv.projects.syntax.toml_lines import TomlFile

_FORMATS = re.compile(r"1(\.\d+)*")
_DEFAULT_INDEX = re.compile(r"https?://pypi\.(python\.)?org/simple/?")
_WHEEL_FOR_LINUX = re.compile(r"-(any|[^-]*linux[^-]*)\.whl$")
_WHEEL_FOR_ONE_PYTHON = re.compile(r"-cp3(\d+)-cp3\1\w*-[^-]*\.whl$")
_MOST_EXTRAS = 200


class _Entry(NamedTuple):
    package: Package
    locked: LockedPackage
    local_path: str  # pip's line for a folder or a file on this machine


class PylockReader(LockReader):
    label = "a pylock.toml"
    role = Role.COMPLETE_LOCK
    usual_names = r"pylock(\.[^.]+)?\.toml"

    def recognises(self, path: Path, text: str) -> bool:
        starts = ("lock-version", "created-by", r"\[\[packages\]\]")
        signs = [re.search(rf"(?m)^[ \t]*{start}( *=|\s*$)", text) for start in starts]
        # A damaged one under its usual name gets this reader's error, and is not passed over.
        return any(signs) if re.fullmatch(self.usual_names, path.name) else all(signs[:2])

    def read(self, path: Path, text: str) -> FileContents:
        toml = TomlFile(path, text)
        lock = _validated(toml, text)
        sections = lock_reader.sections(path, text, "packages")
        entries = [_entry(p, s.place) for p, s in zip(lock.packages, sections, strict=False)]
        _check_platform(toml, lock, entries)
        found = lock_reader.contents_of(path, [e.locked for e in entries if not e.local_path])
        found.locked_on = _newest_upload(entries)
        found.python_used = _python_of_wheels(entries)
        if limit := lock.requires_python:
            line = toml.line(f"requires-python {limit}", "requires-python")
            found.python_limits.append(Requirement(line, "python", str(limit)))
        _list_packages(found, lock, entries)
        return found


def _validated(toml: TomlFile, text: str) -> Pylock:
    # This comes first, since a newer format may differ in any other way too.
    stated = toml.get(str, "lock-version")
    if stated and not _FORMATS.fullmatch(stated):
        problem = f"its lock-version is {shortened(stated)!r}, and cudaenv reads only 1.x"
        raise toml.line("", "lock-version").fail(problem, "Upgrade cudaenv.")
    try:
        # A later 1.x only adds keys. The library would log a warning for it.
        lock = Pylock.from_dict(toml.root | ({"lock-version": "1.0"} if stated else {}))
    except PylockValidationError as error:
        context, place = error.context or "", toml.line("")
        if number := re.match(r"packages\[(\d+)", context):
            sections = lock_reader.sections(toml.path, text, "packages")
            place = next(islice(sections, int(number[1]), None)).place
        cause = shortened(error.message.partition("\n")[0])
        raise place.fail(
            f"this lock is not valid at `{context}`: {cause}", lock_reader.WRITE_IT_AGAIN
        ) from None
    if len([*(lock.extras or ()), *(lock.dependency_groups or ())]) > _MOST_EXTRAS:
        problem = f"it has more than {_MOST_EXTRAS} extras and groups"
        raise toml.line("").fail(problem, "Check that it is the right file.")
    return lock


def _files(package: Package) -> list[PackageWheel | PackageSdist | PackageArchive]:
    return [file for file in (*(package.wheels or ()), package.sdist, package.archive) if file]


def _file_name(file: PackageWheel | PackageSdist | PackageArchive) -> str:
    place = getattr(file, "name", None) or file.path or unquote(file.url or "")
    return re.split(r"[?#]", place)[0].rpartition("/")[2]


def _entry(package: Package, place: Line) -> _Entry:
    files = _files(package)
    hashes = tuple(file.hashes["sha256"].lower() for file in files if "sha256" in file.hashes)
    # An index's package may leave its version to the names of its files.
    in_name = (
        re.search(r"-(\d[^-]*?)(-|\.tar\.gz$|\.zip$)", _file_name(files[0])) if files else None
    )
    version = str(package.version or (in_name[1] if in_name else ""))
    locked = LockedPackage(place, package.name, version, str(package.marker or ""), hashes)
    if folder := package.directory:
        path = posixpath.normpath(posixpath.join(folder.path, folder.subdirectory or ""))
        line = pip_lines.from_place(package.name, "", {"path": path}, bool(folder.editable))
        return _Entry(package, locked, line)
    if vcs := package.vcs:
        url = vcs.url or Path(os.path.abspath(place.path.parent / (vcs.path or ""))).as_uri()
        source = {"git": url} if vcs.type == "git" else {"url": f"{vcs.type}+{url}@{vcs.commit_id}"}
        address = addresses.of_source(
            {**source, "rev": vcs.commit_id, "subdirectory": vcs.subdirectory}
        )
        revision = vcs.requested_revision or ""
        return _Entry(package, locked._replace(address=address, revision=revision), "")
    # The default index has no local files, and no builds such as +cu118.
    is_elsewhere = not files[0].url or ("+" in version and not _own_index(package))
    if not package.archive and not (len(files) == 1 and is_elsewhere):
        return _Entry(package, locked, "")
    if not files[0].url:
        return _Entry(package, locked, pip_lines.from_place("", "", {"path": files[0].path}, False))
    inner = package.archive and package.archive.subdirectory
    address = addresses.of_source({"url": files[0].url, "subdirectory": inner})
    return _Entry(package, locked._replace(address=address), "")


def _own_index(package: Package) -> str:
    """Empty for the default index, so that the user's mirror of it still serves."""
    if package.is_direct or _DEFAULT_INDEX.fullmatch(package.index or ""):
        return ""
    return package.index or framework_wheels.index_of_tagged(package.name, str(package.version))


def _check_platform(toml: TomlFile, lock: Pylock, entries: list[_Entry]) -> None:
    hint = "Write the lock again on this machine, or for all platforms."
    if lock.environments and not any(pip_lines.may_hold(str(m)) for m in lock.environments):
        number = toml.line("", "environments").number
        raise OtherPlatformError(f"{toml.path}:{number}: this lock is for another platform", hint)
    for package, locked, _ in entries:
        is_only_wheels = package.wheels and not package.sdist and not package.marker
        if is_only_wheels and not any(_WHEEL_FOR_LINUX.search(n) for n in _wheel_names(package)):
            problem = f"this lock has no file of {package.name} for Linux"
            raise OtherPlatformError(f"{toml.path}:{locked.place.number}: {problem}", hint)


def _wheel_names(package: Package) -> Iterable[str]:
    return map(_file_name, package.wheels or ())


def _python_of_wheels(entries: list[_Entry]) -> Requirement | None:
    """`pip lock` records the wheels for its own Python, and does not say which Python that is."""
    for package, locked, _ in entries:
        if package.wheels and not package.sdist and not package.marker:
            tags = map(_WHEEL_FOR_ONE_PYTHON.search, _wheel_names(package))
            minors = {tag and tag[1] for tag in tags}
            if len(minors) == 1 and (minor := minors.pop()):
                line = locked.line(f"{package.name} has wheels only for Python 3.{minor}")
                return Requirement(line, "python", f"==3.{minor}.*")
    return None


def _newest_upload(entries: list[_Entry]) -> StatedDay | None:
    uploads = (
        (file.upload_time.date(), entry.locked)
        for entry in entries
        for file in _files(entry.package)
        if file.upload_time
    )
    day, locked = max(uploads, key=lambda upload: upload[0], default=(date.min, None))
    return StatedDay(locked.line(f"uploaded on {day}"), day) if locked else None


def _list_packages(found: FileContents, lock: Pylock, entries: list[_Entry]) -> None:
    usual = Chosen(groups=frozenset(map(normalised, lock.default_groups or ())))
    lines = _lines(entries, usual)
    found.pip.add_lines(lines, ())
    groups = list(map(normalised, lock.dependency_groups or ()))
    choices = {name: usual._replace(groups=usual.groups | {name}) for name in groups}
    choices |= {name: usual._replace(extras=frozenset([name])) for name in lock.extras or ()}
    listed = set(lines)
    for name, chosen in choices.items():
        found.extras[name] = [line for line in _lines(entries, chosen) if line not in listed]
    found.groups = set(groups) - set(lock.extras or ())


def _lines(entries: list[_Entry], chosen: Chosen) -> list[Line]:
    lines = []
    for package, locked, local_path in entries:
        marker = locked.condition(chosen)
        if marker is None:
            continue
        if local_path:
            lines.append(locked.line(local_path))
        elif locked.address:
            lines.append(locked.line(f"{locked.name} @ {locked.address}", marker))
        else:
            if url := _own_index(package):
                index = Index(url, IndexUse.ONE_PACKAGE, package=locked.name)
                lines.append(replace(locked.line(pip_lines.extra_index(url)), index=index))
            lines.append(locked.line(f"{locked.name}=={locked.version}", marker))
    return lines
