"""pip, for Python 2.7 and 3.5, for what uv cannot do, and for builds in the environment."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from cudaenv.environments import index_lines
from cudaenv.environments.indexes import Index
from cudaenv.errors import CudaenvError, InstallerError
from cudaenv.installers import entries, running
from cudaenv.installers.base import Solution
from cudaenv.installers.failure import Failure, NotAsAskedError, Stage, Trouble
from cudaenv.installers.pip_tools import PipTools
from cudaenv.installers.request import OLDEST_PYTHON_FOR_UV, PackageRequest
from cudaenv.names import normalised
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import DEFAULT_INDEX, Built, PipEntry
from cudaenv.projects.requirement import Requirement
from cudaenv.system import files, offline

_FILE = re.compile(r"(.+?)-(\d[^-]*?(?:-\d+(?=\.[zt]))?)(?:-.*\.whl|\.zip|\.tgz|\.tar\.\w+)")
_ABSENT = re.compile(r"No matching distribution found for ([\w.-]+)")
_NO_SOLUTION = re.compile(r"No matching distribution|ResolutionImpossible|Double requirement")
_BUILD_FAILED = re.compile(r"egg_info|metadata-generation-failed|subprocess-exited-with-error")
_NOT_BUILT = re.compile(r"(?:Failed building wheel|setup\.py install) for ([\w.-]+)(?!.*done)")
_SOURCES = re.compile(r"(?:Downloading|Using cached) (?:\S*/)?(\S+\.(?:zip|tgz|tar\.\w+))")


@dataclass(frozen=True)
class Pip:
    tools: PipTools

    def solve(self, request: PackageRequest, given: Mapping[str, str]) -> Solution:
        """Only its newer releases can say what they would install, so it downloads the files."""
        _refuse_own_indexes(request)
        self.tools.check_access(request, (requirement.name for requirement in request.all_pip))
        constraints = list(map(entries.with_hashes, request.pip_limits))
        is_hashed = any(r.hashes for r in (*request.pip, *request.constraints))
        replaced = {override.name: override for override in request.overrides}
        wanted = [replaced.get(r.name, r) for r in request.pip if r.name not in given or r.extras]
        with running.private_folder() as folder, running.private_folder() as links:
            # Where any line has a hash, pip takes no file that has none.
            entries.stand_ins({} if is_hashed else given, links)
            constraints += [] if is_hashed else [f"{n}=={version}" for n, version in given.items()]
            for words in ([], ["--no-deps"]):
                lines = [
                    entries.with_hashes(r) for r in wanted if r.with_dependencies != bool(words)
                ]
                if listed := [*(() if words else request.other_lines), *lines]:
                    words += [f"--dest={folder}", f"--find-links={links}"]
                    # The last releases for an old Python often have no wheel for it.
                    is_old = request.python and request.python.below(OLDEST_PYTHON_FOR_UV)
                    words += ["--prefer-binary"] if is_old else []
                    self._download(request, words, listed, constraints)
            found = [_entry_of(path, request, wanted) for path in sorted(folder.iterdir())]
        apart = {*given, *request.left_out, *(build.name for build in request.builds)}
        return Solution(tuple({e.name: e for e in found if e.name not in apart}.values()))

    def _download(
        self, request: PackageRequest, words: list[str], lines: list[str], constraints: list[str]
    ) -> None:
        """pip has no way to prefer a version. So all are kept, or else none."""
        stated = {requirement.name for requirement in request.pip if requirement.is_exact}
        kept = request.kept.pip if request.kept else ()
        if pins := [f"{e.name}=={e.version}" for e in kept if e.name not in stated and e.version]:
            with suppress(NotAsAskedError):
                self.run(["download", *words], lines, request.indexes, [*constraints, *pins])
                return
        self.run(["download", *words], lines, request.indexes, constraints)

    def fetch(self, request: PackageRequest, wanted: Sequence[PipEntry]) -> None:
        if hashed := [entry for entry in wanted if entry.sha256]:
            try:
                with running.private_folder() as folder:
                    self._exactly(request, hashed, ["download", f"--dest={folder}"])
            except NotAsAskedError as error:
                if offline.is_on() and error.failures[0].absent:
                    raise

    def install(
        self, request: PackageRequest, wanted: Sequence[PipEntry], again: Collection[str]
    ) -> None:
        for has_hash in (True, False):  # pip takes hashes for all lines or for none
            if group := [entry for entry in wanted if bool(entry.sha256) is has_hash]:
                self._exactly(request, group, ["install", "--force-reinstall"])

    def _exactly(self, request: PackageRequest, wanted: list[PipEntry], words: list[str]) -> None:
        lines = [entries.with_hashes(entries.exactly(entry, request)) for entry in wanted]
        indexes = self.indexes_for(request, wanted)
        self.run([*words, "--no-deps"], [*entries.options_of(request), *lines], indexes)

    def indexes_for(self, request: PackageRequest, wanted: Sequence[PipEntry]) -> Sequence[Index]:
        """pip takes the best release of all indexes, but no file that has another hash."""
        indexes = self.tools.with_users(request.indexes)
        if all(entry.sha256 or entry.address for entry in wanted):
            return [
                i for i in indexes if any(i.serves(entry.name) for entry in wanted) or i.is_main
            ]
        _refuse_own_indexes(request)
        self.tools.check_access(request, (entry.name for entry in wanted))
        return indexes

    def remove(self, names: Collection[str]) -> None:
        self.tools.pip(["uninstall", "--yes", *names], {})

    def run(
        self,
        words: list[str],
        lines: Sequence[str],
        indexes: Sequence[Index],
        constraints: Sequence[str] = (),
    ) -> None:
        listed = [*index_lines.for_pip(indexes), *index_lines.without_indexes(lines)]
        try:
            self.tools.pip(words, {"-r": listed, "-c": constraints})
        except InstallerError as error:
            raise NotAsAskedError(read_failure(error.output)) from None


def _refuse_own_indexes(request: PackageRequest) -> None:
    if own := next((index for index in request.indexes if index.is_exclusive), None):
        raise CudaenvError(
            f"only uv can take {own.package or 'packages'} from {own.url} alone, "
            f"but {request.why_not_uv}",
            "pip could install other code of the same name, so it is not used in uv's place.",
        )


def _entry_of(path: Path, request: PackageRequest, wanted: Sequence[Requirement]) -> PipEntry:
    found = _FILE.fullmatch(unquote(path.name))
    if found is None:
        raise CudaenvError(f"pip has chosen {path.name}, whose name does not tell its version")
    name, built = (
        normalised(found[1]),
        Built.ALREADY if path.suffix == ".whl" else Built.IN_ISOLATION,
    )
    line = next((r for r in wanted if r.name == name and r.address), None)
    # pip does not say which index a file is from.
    index = "" if line or request.indexes else DEFAULT_INDEX
    address = places.label(line.address) if line else ""
    version = found[2].replace("-", ".post")  # as its build will spell it
    entry = PipEntry(name, version, index, address, sha256=(files.sha256_of(path),), built=built)
    return entries.trusted(entry, request)


def read_failure(output: str) -> Failure:
    if _NO_SOLUTION.search(output):
        absent = tuple(map(normalised, _ABSENT.findall(output)))
        return Failure(Stage.PIP, Trouble.NO_SOLUTION, output, absent=absent)
    if named := _NOT_BUILT.search(output):
        return Failure(Stage.PIP, Trouble.NOT_BUILT, output, (normalised(named[1]),))
    last = _FILE.fullmatch("".join(_SOURCES.findall(output)[-1:]))
    if last and _BUILD_FAILED.search(output):
        return Failure(Stage.PIP, Trouble.NOT_BUILT, output, (normalised(last[1]),), f"=={last[2]}")
    return Failure(Stage.PIP, Trouble.OTHER, output)
