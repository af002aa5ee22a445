"""conda's part of a sync: it solves in an empty folder, and then installs exact builds."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cudaenv.environments import conda_calls, conda_meta, conda_secrets
from cudaenv.environments.conda_calls import Conda
from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.errors import CudaenvError, InstallerError, WrongHashError
from cudaenv.installers import (
    conda_channels,
    conda_history,
    conda_messages,
    conda_python,
    conda_records,
    running,
)
from cudaenv.installers.conda_channels import Channels
from cudaenv.installers.conda_records import InChannel
from cudaenv.installers.failure import Failure, NotAsAskedError, Stage, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import CondaEntry, Resolution
from cudaenv.system import masking, offline
from cudaenv.system.console import Console

CUDA_VARIABLE = "CONDA_OVERRIDE_CUDA"
_ALWAYS = {
    "CONDA_PROTECT_FROZEN_ENVS": "false",  # the caller has judged that, since micromamba does not
    "CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY": "true",  # so that every user gets the same set
}
_FOR_EXACT_BUILDS = {
    CUDA_VARIABLE: "99",
    **dict.fromkeys(("CONDA_CHANNEL_PRIORITY", "MAMBA_CHANNEL_PRIORITY"), "disabled"),
}
_FROM_THE_SAME_LISTS = _FOR_EXACT_BUILDS | dict.fromkeys(
    ("CONDA_USE_INDEX_CACHE", "MAMBA_USE_INDEX_CACHE"), "true"
)
_STATED_HASH = re.compile(r"(?:#|sha256[=:]|md5=)['\"]?([0-9a-f]{64}|[0-9a-f]{32})\b")


@dataclass(frozen=True)
class CondaInstaller:
    """conda is looked for only when it is needed."""

    folder: Path  # where relative paths start
    console: Console

    @property
    def program(self) -> Conda:
        return Conda.find()

    def solve(self, request: PackageRequest) -> tuple[CondaEntry, ...]:
        specs = specs_of(request)
        variables = {} if request.conda_cuda is None else {CUDA_VARIABLE: request.conda_cuda}
        with self.console.working(f"Choosing the conda packages with {self.program.name}"):
            channels = Channels(request, self.program)
            records = self._solve([*channels.options(), *specs], variables)
        _check_stated_hashes(request, records)
        entries = sorted(map(conda_records.entry_of, records), key=lambda entry: entry.name)
        # conda has no way to state a limit without asking for the package.
        needed = conda_python.with_dependencies((r.name for r in request.conda), entries)
        asked = (conda_python.name_in(spec.rpartition("::")[2]) for spec in specs)
        unneeded = conda_python.with_dependencies(asked, entries) - needed
        return tuple(
            replace(e, channel=channels.label(e.channel)) for e in entries if e.name not in unneeded
        )

    def search(self, request: PackageRequest, name: str) -> list[InChannel]:
        """Each build of a Python package that the channels have."""
        program = self.program
        options = Channels(request, program).options()
        with (
            suppress(InstallerError),  # as when there is none
            program.alone_in_cache(self.console.report),
            conda_secrets.in_private_files([*options, "--json", name]) as (public, private),
        ):
            command = [program.program, "search", *public]
            said = running.run(f"{program.name} search", command, self.folder, os.environ | private)
            return list(conda_records.found_by_search(conda_calls.json_in(said), name))
        return []

    def locate(self, request: PackageRequest, locked: Resolution) -> Resolution:
        """Finds a lock's packages in this user's channels, and checks their hashes."""
        with self.console.working(f"Finding the locked packages with {self.program.name}"):
            try:
                records = self._solve(self._exactly(request, locked), _FOR_EXACT_BUILDS)
            except NotAsAskedError as error:
                self._check_cached(locked)
                unknown = {entry.channel for entry in locked.conda} - Channels(
                    request, self.program
                ).names
                more = tuple(sorted(c for c in unknown if c and not c.startswith(places.LOCAL)))
                if error.failures[0].trouble is not Trouble.NO_SOLUTION or not more:
                    raise
                locked = replace(locked, channels=more)
                records = self._solve(self._exactly(request, locked), _FOR_EXACT_BUILDS)
        found = {entry.name: entry for entry in map(conda_records.entry_of, records)}
        located = []
        for entry in locked.conda:
            there = found.pop(entry.name, entry)
            if entry.sha256 and there.sha256 != entry.sha256:
                said = [f"locked: {entry.sha256}", f"in {there.channel}: {there.sha256}"]
                raise WrongHashError(f"the file of {entry} is refused", said)
            located.append(replace(entry, depends=there.depends))
        if found and all(entry.sha256 for entry in locked.conda):
            text = f"They now also need {', '.join(found)}, which the lock does not have."
            raise NotAsAskedError(Failure(Stage.CONDA, Trouble.NO_SOLUTION, text))
        return replace(locked, conda=tuple(located))

    def plan(
        self, prefix: Path, request: PackageRequest, wanted: Resolution
    ) -> dict[str, CondaPackage | None]:
        """What `install` would make of each installed package that does not stay."""
        actions = self._dry_run(prefix, self._exactly(request, wanted), _FOR_EXACT_BUILDS)
        added = {
            link["name"]: CondaPackage(link["name"], link["version"], link["build_string"])
            for link in actions.get("LINK", [])
        }
        return {gone["name"]: added.get(gone["name"]) for gone in actions.get("UNLINK", [])}

    def download(self, request: PackageRequest, wanted: Resolution, names: Collection[str]) -> None:
        """conda checks each file against the hash that its channel states."""
        some = replace(wanted, conda=tuple(entry for entry in wanted.conda if entry.name in names))
        with (
            running.private_folder() as empty,
            self.console.working("Downloading the conda packages"),
        ):
            conda_history.begin(empty)
            words = [*self._exactly(request, some), "--no-deps", "--download-only"]
            try:
                self._run("install", empty, words, _FROM_THE_SAME_LISTS)
            except NotAsAskedError:
                self._check_cached(some)
                raise

    def _check_cached(self, wanted: Resolution) -> None:
        """Only after a failure, since a channel in a folder needs no cache."""
        caches = self.program.package_caches if offline.is_on() else []
        if caches and (missing := conda_records.not_cached(wanted.conda, caches)):
            raise offline.NotCachedError("conda's cache", missing)

    def install(self, prefix: Path, request: PackageRequest, wanted: Resolution) -> None:
        """From the lists that conda has just read, which have the hashes that were checked."""
        self._run("install", prefix, self._exactly(request, wanted), _FROM_THE_SAME_LISTS)
        names = {entry.name for entry in wanted.conda}
        lines = [r.text for r in request.conda if r.name in names]
        conda_history.restate_our_call(prefix, [t for t in lines if masking.masked(t) == t])

    def reinstall(
        self, prefix: Path, request: PackageRequest, wanted: Resolution, names: Collection[str]
    ) -> None:
        """conda takes a package that lacks files for a whole one."""
        there = [p for p in conda_meta.packages_in(prefix).values() if p.name in names]
        # libmamba cannot reinstall by name from some channels, and conda cannot by address.
        if self.program.is_libmamba:
            addresses = [conda_meta.record_of(prefix, package)["url"] for package in there]
            with running.private_folder() as folder:
                listed = running.write_lines(folder / "explicit.txt", ["@EXPLICIT", *addresses])
                self._run("install", prefix, [f"--file={listed}"], _FOR_EXACT_BUILDS)
        else:
            options = Channels(request, self.program).options(wanted.channels)
            words = ["--force-reinstall", "--no-deps", *options, *map(str, there)]
            self._run("install", prefix, words, _FOR_EXACT_BUILDS)
        conda_history.restate_our_call(prefix, [])

    def remove(self, prefix: Path, names: Collection[str]) -> None:
        """These and no others."""
        self._run("remove", prefix, ["--force", "--offline", *names], {})

    def _exactly(self, request: PackageRequest, wanted: Resolution) -> list[str]:
        channels = Channels(request, self.program)
        more = [name for name in wanted.channels if name not in channels.names]
        specs = [channels.exact_spec(entry, more) for entry in wanted.conda]
        return [*channels.options(more), *specs]

    def _solve(self, words: list[str], variables: Mapping[str, str]) -> list[conda_records.Record]:
        with running.private_folder() as empty:
            conda_history.begin(empty)
            actions = self._dry_run(empty, words, variables)
            records = conda_records.of_answer(actions, self.program.package_caches)
            if not all(record.get("sha256") for record in records):  # old channels state only MD5
                self._run("install", empty, [*words, "--download-only"], variables)
                records = conda_records.of_answer(actions, self.program.package_caches)
        if unknown := [record["name"] for record in records if not record.get("sha256")]:
            raise CudaenvError(
                f"neither the channel nor conda's cache has the SHA-256 of {', '.join(unknown)}",
                f"Run `{self.program.name} clean --packages`, and then this command again.",
            )
        return records

    def _dry_run(
        self, prefix: Path, words: list[str], variables: Mapping[str, str]
    ) -> dict[str, Any]:
        try:
            said = self._run("install", prefix, [*words, "--dry-run", "--json"], variables)
        except NotAsAskedError as error:
            failure = error.failures[0]
            if failure.trouble is Trouble.NO_SOLUTION and not (failure.packages or failure.absent):
                # mamba 2.5 and micromamba 2.3 name the packages only without --json.
                self._run("install", prefix, [*words, "--dry-run"], variables)
            raise
        return dict(conda_calls.json_in(said).get("actions", {}))

    def _run(self, verb: str, prefix: Path, words: list[str], variables: Mapping[str, str]) -> str:
        """Never `create`, which would delete an environment that is there."""
        program = self.program
        with (
            program.alone_in_cache(self.console.report),
            conda_secrets.in_private_files(words) as (public, private),
        ):
            command = [program.program, verb, "--yes", "--prefix", str(prefix), *public]
            given = {**os.environ, **_ALWAYS, **variables, **private}
            try:
                return running.run(f"{program.name} {verb}", command, self.folder, given)
            except InstallerError as error:
                said = conda_calls.reason_in(error.output) if "--json" in words else error.output
                raise NotAsAskedError(conda_messages.read(said)) from None


def specs_of(request: PackageRequest) -> list[str]:
    limits = [limit.text for limit in request.limits if limit.by_conda]
    kept = map(str, request.kept.conda if request.kept else ())
    return [*map(conda_channels.spec_of, request.conda), *limits, *kept]


def _check_stated_hashes(request: PackageRequest, records: Sequence[conda_records.Record]) -> None:
    found = {record["name"]: (record.get("md5"), record["sha256"]) for record in records}
    for requirement in request.conda:
        for stated in _STATED_HASH.findall(requirement.text):
            if stated not in found.get(requirement.name, ()):
                problem = f"the channel's file of {requirement.name} is refused"
                raise WrongHashError(problem, [str(requirement.line)])
