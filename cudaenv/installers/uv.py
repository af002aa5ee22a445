"""uv chooses pip's packages as of a date, and installs them by their hashes."""

import json
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

from packaging.pylock import Package

from cudaenv.environments.indexes import Index, IndexUse, expanded, without_credentials
from cudaenv.installers import entries, pylock, running, torch_index, uv_messages
from cudaenv.installers.base import Solution
from cudaenv.installers.failure import NotAsAskedError
from cudaenv.installers.pip_tools import PipTools, UvCall
from cudaenv.installers.request import BUILD_TOOLS, OLDEST_PYTHON_FOR_UV, PackageRequest
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import DEFAULT_INDEX, Built, PipEntry, Resolution
from cudaenv.projects.requirement import Requirement
from cudaenv.versions import Version

# Before this day there is no setuptools that uv can build with. Soon after it, setuptools
# dropped 2to3, which older packages use.
_OLDEST_BUILD_TOOLS = date(2021, 9, 1)


@dataclass(frozen=True)
class Uv:
    tools: PipTools

    def solve(self, request: PackageRequest, given: Mapping[str, str]) -> Solution:
        together = [r for r in request.pip if r.with_dependencies]
        together += [b.requirement for b in request.builds if b.is_solved_with_the_rest]
        apart = [b.name for b in request.builds if not b.is_solved_with_the_rest]
        apart += [r.name for r in request.pip if not r.with_dependencies]
        lines = [*request.other_lines, *(request.at_kept_commit(r).text for r in together)]
        # First, since a solve may build a package that another index has under that name.
        self.tools.check_access(request, (requirement.name for requirement in request.all_pip))
        self._check_stated_hashes(request, together)
        with running.private_folder() as folder:
            # Only the real package's metadata says what one of its extras requires.
            fixed = {r.name: given[r.name] for r in together if r.extras and r.name in given}
            stand_ins = entries.stand_ins(
                {n: v for n, v in given.items() if n not in fixed}, folder
            )
            constraints = [f"{name} @ {path.as_uri()}" for name, path in stand_ins.items()]
            constraints += [f"{name}=={version}" for name, version in fixed.items()]
            files = {
                "--constraints": [*constraints, *_constraints(request)],
                "--overrides": [override.text for override in request.overrides],
                "--excludes": [*apart, *sorted(request.left_out)],
            }
            call = UvCall(
                "compile", lines, _date_options(request), files, _metadata(request.corrected)
            )
            packages, said = self._compile(call, request)
            found = self._entries([p for p in packages if p.name not in given], call, request)
        self.tools.check_access(request, (entry.name for entry in found if entry.index))
        alone = self.solve_alone(request, [r for r in request.pip if not r.with_dependencies])
        return Solution((*found, *alone), uv_messages.undated(said))

    def solve_alone(self, request: PackageRequest, wanted: Sequence[Requirement]) -> list[PipEntry]:
        """Without their dependencies, and without running their code. Each must have a name."""
        if not wanted:
            return []
        python = request.python or OLDEST_PYTHON_FOR_UV
        words = [*_date_options(request), *_for_python(python)]
        words += ["--no-binary=:all:"] if python.below(OLDEST_PYTHON_FOR_UV) else []
        unversioned = {r.name for r in wanted if r.from_source}
        # uv would build these to learn their version.
        settings = _metadata(dict.fromkeys(((name, "0") for name in unversioned), ()))
        lines = [*entries.options_of(request), *(request.at_kept_commit(r).text for r in wanted)]
        overrides = [override.text for override in request.overrides]
        files = {"--constraints": _constraints(request), "--overrides": overrides}
        call = UvCall("compile", lines, words, files, settings, sys.executable)
        found = self._entries(self._compile(call, request)[0], call, request)
        return [replace(e, version="") if e.name in unversioned else e for e in found]

    def look_up(
        self, request: PackageRequest, text: str, python: Version, *words: str
    ) -> Package | None:
        """The release that one line gives, whatever the date."""
        lines = [*entries.options_of(request), text]
        call = UvCall("compile", lines, [*_for_python(python), *words], python=sys.executable)
        with suppress(NotAsAskedError):
            return next(iter(self._compile(call, replace(request, kept=None))[0]), None)
        return None

    def preview(
        self, request: PackageRequest, wanted: Sequence[Requirement], floors: Mapping[str, str]
    ) -> dict[str, str]:
        """What these lines alone would give. Those with a floor get their lowest release."""
        preferred = tuple(PipEntry(name, version) for name, version in floors.items())
        kept = Resolution(None, None, "", "", pip=preferred)  # so a yanked one counts too
        lines = [*entries.options_of(request), *(line.text for line in wanted)]
        words = [*_date_options(request), *(["--resolution=lowest-direct"] if floors else [])]
        apart = [build.name for build in request.builds if not build.is_solved_with_the_rest]
        files = {"--excludes": [*apart, *sorted(request.left_out)]}
        call = UvCall("compile", lines, words, files, _metadata(request.corrected))
        packages, _ = self._compile(call, replace(request, kept=kept))
        return {package.name: str(package.version) for package in packages if package.version}

    def fetch(self, request: PackageRequest, wanted: Sequence[PipEntry]) -> None:
        """Nothing is built, since a build must see the finished environment."""
        try:
            self._fetch(request, wanted)
        except NotAsAskedError as error:
            if not error.failures[0].uncached:
                raise
            # uv names only the first.
            missing = [f"{e.name}=={e.version}" for e in wanted if not self._is_cached(request, e)]
            raise NotAsAskedError(replace(error.failures[0], uncached=tuple(missing))) from None

    def _is_cached(self, request: PackageRequest, entry: PipEntry) -> bool:
        with suppress(NotAsAskedError):
            self._fetch(request, [entry])
            return True
        return False

    def _fetch(self, request: PackageRequest, wanted: Sequence[PipEntry]) -> None:
        hashed = [entry for entry in wanted if entry.sha256]
        if wheels := [entry for entry in hashed if entry.built is Built.ALREADY]:
            with running.private_folder() as folder:
                self._install(
                    request, wheels, ["--no-deps", f"--target={folder}", "--link-mode=symlink"]
                )
        for entry in (entry for entry in hashed if entry.built is not Built.ALREADY):
            try:
                with running.private_folder() as folder:
                    # uv checks an archive's hash before it reads what the package requires.
                    self._install(request, [entry], ["--dry-run", f"--target={folder}"])
            except NotAsAskedError as error:
                if entry.name in error.failures[0].uncached:
                    raise

    def install(
        self, request: PackageRequest, wanted: Sequence[PipEntry], again: Collection[str]
    ) -> None:
        self._install(request, wanted, ["--no-deps", *(f"--reinstall-package={n}" for n in again)])

    def install_line(self, request: PackageRequest, line: str, tools: Iterable[str]) -> None:
        self.tools.check_access(request, tools)
        lines = [*entries.options_of(request), line]
        words = ["--no-deps", "--reinstall", *_date_options(request)]
        self.tools.uv(UvCall("install", lines, words), _indexes(request))

    def remove(self, names: Collection[str]) -> None:
        self.tools.uninstall_with_uv(names)

    def _install(
        self, request: PackageRequest, wanted: Sequence[PipEntry], words: list[str]
    ) -> None:
        self.tools.check_access(request, (e.name for e in wanted if not e.sha256 and not e.address))
        # With `==`, 1.12.1 would also be met by 1.12.1+cu113.
        pins = (
            entries.exactly(entry, request, "===" if entry.sha256 else "==") for entry in wanted
        )
        lines = [*entries.options_of(request), *map(entries.with_hashes, pins)]
        # The date holds only for the tools of a build.
        dated = _date_options(replace(request, any_day=frozenset(entry.name for entry in wanted)))
        self.tools.uv(UvCall("install", lines, [*words, *dated]), _indexes_of(wanted, request))

    def _check_stated_hashes(self, request: PackageRequest, wanted: list[Requirement]) -> None:
        """A solve does not look at hashes, and runs the code of a source archive."""
        hashed = [entries.with_hashes(c) for c in request.constraints if c.hashes]
        if hashed or any(map(entries.has_hash, wanted)):
            lines = [*entries.options_of(request), *map(entries.with_hashes, wanted)]
            with running.private_folder() as folder, suppress(NotAsAskedError):
                words = ["--dry-run", f"--target={folder}", *_date_options(request)]
                call = UvCall("install", lines, words, {"--constraints": hashed})
                self.tools.uv(call, _indexes(request))

    def _compile(self, call: UvCall, request: PackageRequest) -> tuple[Sequence[Package], str]:
        with running.private_folder() as folder:
            path = folder / pylock.NAME
            running.write_lines(path, pylock.preferring(request.kept.pip if request.kept else ()))
            words = [*call.words, f"--output-file={path}", "--no-header"]
            said = self.tools.uv(replace(call, words=words), _indexes(request))
            return pylock.read(path), said

    def _entries(
        self, packages: Sequence[Package], call: UvCall, request: PackageRequest
    ) -> list[PipEntry]:
        """A pylock.toml does not say which index a package is from, so uv is asked again."""
        found = [pylock.entry_of(package, request) for package in packages]
        pins = [f"{entry.name}==={entry.version}" for entry in found if entry.index]
        if not request.indexes or not pins:
            return found
        words = [*call.words, "--emit-index-annotation", "--no-header"]
        words += [] if "--no-deps" in words else ["--no-deps"]
        again = UvCall(
            "compile", [*entries.options_of(request), *pins], words, {}, call.settings, call.python
        )
        urls = uv_messages.indexes_of_pins(self.tools.uv(again, _indexes(request)) + "\n")
        labels = {
            self._as_uv_says(index): places.label_of_index(index) for index in request.indexes
        }
        return [
            replace(entry, index=labels.get(urls.get(entry.name, "").rstrip("/"), DEFAULT_INDEX))
            if entry.index
            else entry
            for entry in found
        ]

    def _as_uv_says(self, index: Index) -> str:
        return without_credentials(expanded(self.tools.address_of(index))).rstrip("/")


def _metadata(requirements: Mapping[tuple[str, str], Sequence[str]]) -> str:
    """Settings that say what a release requires, so that uv does not ask its files."""
    return "".join(
        f"[[dependency-metadata]]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\n"
        f"requires-dist = {json.dumps(list(lines))}\n"
        for (name, version), lines in requirements.items()
    )


def _constraints(request: PackageRequest) -> list[str]:
    return [limit.text for limit in request.pip_limits]


def _for_python(python: Version) -> list[str]:
    return ["--no-deps", f"--python-version={max(python, OLDEST_PYTHON_FOR_UV)}"]


def _indexes(request: PackageRequest) -> list[Index]:
    """An index of PyTorch's shape is no main one: the date would hide its copies of others."""
    found = list(request.build_indexes)
    for index in request.indexes:
        shape = None if index.package else torch_index.shape_of(index)
        if shape is None or shape.flavour:
            found.append(index._replace(use=IndexUse.EXTRA) if shape and index.is_main else index)
    return found


def _indexes_of(wanted: Sequence[PipEntry], request: PackageRequest) -> list[Index]:
    """Each package is tied to the index that it was chosen from, and pip's extra ones are gone."""
    usual = _indexes(request)
    if not all(entry.index or entry.address for entry in wanted):
        return [*(index for index in request.indexes if index not in usual), *usual]
    by_label = {places.label_of_index(index): index for index in request.indexes}
    ties = [
        by_label[entry.index]._replace(use=IndexUse.ONE_PACKAGE, package=entry.name)
        for entry in wanted
        if entry.index in by_label
    ]
    return [*ties, *(index for index in usual if index.use is not IndexUse.EXTRA)]


def _date_options(request: PackageRequest) -> list[str]:
    if request.day is None or not request.has_upload_times:
        return []
    usual = request.day_of_unnamed or request.day
    named = [r.name for r in request.all_pip if r.name and usual != request.day]
    dates = dict.fromkeys(named, request.day)
    dates |= dict.fromkeys(BUILD_TOOLS, max(usual, _OLDEST_BUILD_TOOLS))
    dates |= {name: max(day, dates.get(name, day)) for name, day in request.later.items()}
    days = {name: end_of(day) for name, day in dates.items()}
    days |= dict.fromkeys(sorted(request.any_day), "false")
    exceptions = [f"--exclude-newer-package={name}={day}" for name, day in days.items()]
    return [f"--exclude-newer={end_of(usual)}", *exceptions]


def end_of(day: date) -> str:
    return f"{day}T23:59:59Z"
