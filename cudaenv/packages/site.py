"""An environment's Python packages, from their files. Its Python is never run."""

import glob
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from packaging.specifiers import SpecifierSet

from cudaenv.model import Problem
from cudaenv.names import normalised
from cudaenv.packages import pip_syntax
from cudaenv.system import files
from cudaenv.versions import Version

_INFO = re.compile(r"(.+?)-(\d[^-]*?)(-py[\d.]+)?\.(dist|egg)-info")
_OBJECT = re.compile(r"\.so(\.\d[\d.]*)?$")
_IN_RECORD = re.compile(rb"\.so(?:\.[\d.]+)?(?=,)")
# The standard parser of this format takes a millisecond for each of hundreds of packages.
_REQUIRES = re.compile(r"\n(?i:Requires-Dist): *(([\w.-]+).*(?:\n[ \t].*)*)")
_EXTRA = re.compile(r"""\bextra *== *['"]([^'"]+)|['"]([^'"]+)['"] *== *extra\b""")
_FOR_EXTRA = re.compile(r'extra == "[^"]*"|"[^"]*" == extra')
_LOWER_BOUNDS = (">", ">=", "==", "===", "~=")
_NOT_CODE = {"__pycache__", "include", "tests", "build", "node_modules", "third_party"}
_MOST_FOLDERS = 2000
_DENIED = "you may not read this folder (permission denied)"


class Requirement(NamedTuple):
    """A `Requires-Dist`. A large environment has thousands, so each is parsed only on demand."""

    name: str
    text: str

    @property
    def extra(self) -> str:
        """Empty if it always holds."""
        found = _EXTRA.search(self.text)
        return (found[1] or found[2]) if found else ""

    def bounds(self, python: str = "") -> SpecifierSet | None:
        """None if it is for another platform or Python, or breaks today's rules of syntax."""
        parsed = pip_syntax.parsed(self.text)
        if parsed is None:
            return None
        if parsed.marker:
            marker = _FOR_EXTRA.sub('os_name != ""', str(parsed.marker))
            with suppress(ValueError):
                if not pip_syntax.is_for_this_platform(marker):
                    return None
                if python and not pip_syntax.holds_for(marker, python):
                    return None
        return parsed.specifier

    @property
    def floor(self) -> Version | None:
        lower = [s.version for s in self.bounds() or () if s.operator in _LOWER_BOUNDS]
        return max(filter(None, map(Version.find, lower)), default=None)


def requirements_in(metadata: str) -> list[Requirement]:
    found = _REQUIRES.findall(metadata.partition("\n\n")[0])
    return [Requirement(normalised(name), " ".join(text.split())) for text, name in found]


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    info: Path

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}".strip()

    @cached_property
    def requirements(self) -> list[Requirement]:
        return requirements_in(files.text_of(self.info / "METADATA", 1 << 17))

    @property
    def installer(self) -> str:
        return files.text_of(self.info / "INSTALLER", 64).strip()

    @cached_property
    def required_names(self) -> list[str]:
        """Without those of its extras."""
        return [r.name for r in self.requirements if not r.extra]

    def floor_of(self, pattern: str) -> Version | None:
        named = (r for r in self.requirements if re.fullmatch(pattern, r.name))
        return next((r.floor for r in named if r.bounds() is not None), None)

    @cached_property
    def import_names(self) -> list[str]:
        """Its packages at the top of site-packages, and last its modules there."""
        record = files.text_of(self.info / "RECORD")
        packages = re.findall(r"(?m)^(\w+)/__init__\.py,", record)
        modules = re.findall(r"(?m)^(\w+)\.(?:py|(?:[\w-]+\.)?so),", record)
        names = [n for n in packages + modules if not n.startswith("__") and n not in _NOT_CODE]
        # An editable install lists only its own loader.
        names = names or files.text_of(self.info / "top_level.txt").split()
        return list(dict.fromkeys(filter(str.isidentifier, names)))


@dataclass
class Site:
    path: Path
    problems: list[Problem] = field(default_factory=list)

    @property
    def python(self) -> str:
        """Such as 3.11."""
        return self.path.parent.name.removeprefix("python").removesuffix("t")

    @cached_property
    def names(self) -> list[str]:
        if not os.access(self.path, os.R_OK | os.X_OK):
            self.problems.append(Problem(self.path, _DENIED))
        return files.names_in(self.path)

    @cached_property
    def distributions(self) -> list[Distribution]:
        found = []
        for name in self.names:
            if match := _INFO.fullmatch(name):
                found.append(Distribution(normalised(match[1]), match[2], self.path / name))
            elif name.endswith(".dist-info") and not name.startswith("~"):
                self.problems.append(
                    Problem(self.path / name, "the name of this folder has no version in it")
                )
        return found

    @cached_property
    def by_name(self) -> dict[str, Distribution]:
        """Of several with one name, the one that was installed last."""
        found: dict[str, Distribution] = {}
        for each in self.distributions:
            found[each.name] = (
                _installed_last(found[each.name], each) if each.name in found else each
            )
        return found

    def find(self, pattern: str) -> Distribution | None:
        """Of several whose names match, the one that was installed last."""
        matches = [each for name, each in self.by_name.items() if re.fullmatch(pattern, name)]
        return _installed_last(*matches) if matches else None

    def glob(self, *patterns: str) -> list[Path]:
        root = glob.escape(str(self.path))
        return [Path(path) for p in patterns for path in sorted(glob.glob(f"{root}/{p}"))]

    @cached_property
    def wheel_libraries(self) -> dict[str, str]:
        """The path of each library in NVIDIA's wheels, by name."""
        paths = self.glob("nvidia/*/lib/*.so*", "cusparselt/lib/*.so*", "cutensor/lib/*.so*")
        return {path.name: str(path) for path in paths}

    def objects(self, skip: re.Pattern[str]) -> Iterator[tuple[Distribution, list[str]]]:
        """The shared objects of each package but those whose name or folder matches `skip`."""
        claimed, skipped = set(), []
        for distribution in self.distributions:
            if skip.fullmatch(distribution.name):
                skipped.append(distribution)
                continue
            try:
                record = files.read_bytes(distribution.info / "RECORD")
            except OSError:
                continue  # its folders are walked below
            claimed |= set(map(os.fsdecode, re.findall(rb"\n([^/,\n]+)", b"\n" + record)))
            ends = (match.end() for match in _IN_RECORD.finditer(record))
            listed = [os.fsdecode(record[record.rfind(b"\n", 0, end) + 1 : end]) for end in ends]
            paths = [f"{self.path}/{name}" for name in listed]
            if b"__editable__" in record and (source := editable_source(distribution)):
                paths += self.walk(source)
            yield distribution, paths
        for name in self.names:
            short = normalised(re.split(r"[.-]", name)[0])
            if name in claimed or name.endswith(("-info", ".py", ".pth")) or skip.fullmatch(short):
                continue
            path = self.path / name
            if name.endswith(".egg-link"):
                short = normalised(name.removesuffix(".egg-link"))
                path = Path(files.text_of(path).partition("\n")[0] or path)
            paths = self.walk(path)
            # A framework's wheel may have more folders than its own, as torch has functorch.
            records = (files.text_of(each.info / "RECORD") for each in skipped)
            if not paths or not any(f"\n{name}/" in f"\n{record}" for record in records):
                yield self.by_name.get(short) or Distribution(short, "", path), paths

    def walk(self, top: Path) -> list[str]:
        if _OBJECT.search(top.name):
            return [str(top)]

        def note(error: OSError) -> None:
            if isinstance(error, PermissionError):
                self.problems.append(Problem(Path(error.filename), _DENIED))

        found = []
        # A source checkout may hold a data set.
        for _, (folder, folders, names) in zip(
            range(_MOST_FOLDERS), os.walk(top, onerror=note), strict=False
        ):
            folders[:] = sorted(n for n in folders if n not in _NOT_CODE and n[0] != ".")
            found += [f"{folder}/{name}" for name in sorted(names) if _OBJECT.search(name)]
        return found


def _installed_last(*distributions: Distribution) -> Distribution:
    """Its files are the ones on disk. Unlike ctime, mtime outlasts a `chmod` and a `cp -a`."""
    return max(distributions, key=lambda each: each.info.lstat().st_mtime_ns)


def editable_source(distribution: Distribution) -> Path | None:
    try:
        url = json.loads(files.text_of(distribution.info / "direct_url.json"))["url"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    if isinstance(url, str) and url.startswith("file://"):
        return Path(unquote(url.removeprefix("file://"), errors="surrogateescape"))
    return None


def find_in(prefix: Path) -> Site | None:
    """The site-packages of the environment's own Python."""
    real = Path(os.path.realpath(prefix / "bin/python")).name
    names = [
        name for name in files.names_in(prefix / "lib") if re.fullmatch(r"python[\d.]+t?", name)
    ]
    folders = [prefix / "lib" / name / "site-packages" for name in sorted(names, key=real.__ne__)]
    folder = next(filter(os.path.isdir, folders), None)
    return Site(Path(os.path.realpath(folder))) if folder else None
