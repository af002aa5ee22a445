"""Calls conda, mamba or micromamba."""

from __future__ import annotations

import json
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cudaenv.environments import conda_secrets
from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.environments.conda_places import conda_program
from cudaenv.errors import CondaError, CudaenvError, CutShortError, InstallerError, UsageError
from cudaenv.system import files, masking, process

_log = logging.getLogger(__name__)

_ASK_SECONDS = 60
_INSTALL_SECONDS = 7200
_ROLLBACK_SECONDS = 1800
_CLEAN_UP_SECONDS = 3
_SHOWN_HASH_LINES = 10
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_DISK_FULL = re.compile(r"(?m)^.*(No space left on device|Disk quota exceeded).*")
_WRONG_HASH = re.compile(r"(?m)^.*(Hash mismatch for|DO NOT MATCH THE HASHES)")
_WAITING = "Waiting for another cudaenv, which is using conda's package cache"


class CondaPlan(NamedTuple):
    removed: dict[str, CondaPackage]  # also those that another release or build replaces
    added: dict[str, CondaPackage]

    def changes(self) -> dict[str, str]:
        """What becomes of each installed package that does not stay as it is."""
        return {n: f"{was} -> {self.added.get(n, 'removed')}" for n, was in self.removed.items()}


class _RefusedError(CondaError):
    """It answered in time, with an error."""


@dataclass(frozen=True)
class Conda:
    program: str

    @classmethod
    def find(cls) -> Conda:
        if program := conda_program():
            return _called(program)
        if asked := os.environ.get("CUDAENV_CONDA"):
            raise CudaenvError(
                f"CUDAENV_CONDA is {asked}, which is not a program that you can run",
                "Set it to your conda, mamba or micromamba, or unset it.",
            )
        raise CudaenvError(
            "no conda, mamba or micromamba was found",
            "Install one (Miniforge needs no root), or set CUDAENV_CONDA to its path.",
        )

    @property
    def name(self) -> str:
        return os.path.basename(self.program)

    def environments(self) -> list[Path]:
        return [Path(prefix) for prefix in self._ask("env", "list").get("envs", [])]

    @cached_property
    def _places(self) -> dict[str, Any]:
        """conda's `info` is slower than its `config`. libmamba has no such `config` option."""
        if "mamba" in self.name:
            return self._ask("info")
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:
            # Any question takes a second. A failure of this one shows when its answer is needed.
            pool.submit(lambda: self._settings_by_file)
            try:
                return self._ask("config", "--show", "envs_dirs", "pkgs_dirs")
            except _RefusedError:  # a micromamba may be called conda
                return self._ask("info")

    @cached_property
    def _settings_by_file(self) -> dict[str, Any]:
        return self._ask("config", "--show-sources")

    @property
    def is_libmamba(self) -> bool:
        """True for micromamba and mamba 2, whatever the program is called."""
        return "envs directories" in self._places

    def envs_folders(self) -> list[Path]:
        """Where this conda looks for a name, in order."""
        folders = self._places.get("envs directories") or self._places.get("envs_dirs")
        if not folders:
            raise CondaError(
                f"{self.name} did not say where it keeps environments",
                f"Check that `{self.name} info` names them, or give the place with --prefix PATH.",
            )
        return list(map(Path, folders))

    @cached_property
    def _configuration(self) -> list[Any]:
        if self.is_libmamba:
            return [self._ask("config", "list")]
        return list(self._settings_by_file.values())

    def configured(self, *names: str) -> list[str]:
        """The entries that the user or the site gave a list setting. Defaults do not count."""
        sources = [source for source in self._configuration if isinstance(source, dict)]
        found = [entry for source in sources for name in names for entry in source.get(name) or ()]
        masking.note_indexes(map(str, found))
        return found

    def _ask(self, *arguments: str) -> dict[str, Any]:
        seconds = time_limit(_ASK_SECONDS)
        outcome = process.run([self.program, *arguments, "--json"], seconds)
        if outcome.code is None:
            raise _no_answer(f"{self.name} {arguments[0]}", seconds)
        answer = json_in(outcome.out)
        if outcome.code != 0:
            raise _RefusedError(
                f"`{self.name} {' '.join(arguments)}` failed: "
                f"{answer.get('message') or outcome.last_words}",
                "Fix that, and run the command again.",
            )
        return answer

    def create_empty(self, prefix: Path) -> None:
        """For libmamba, which puts an environment on its list only in `create`.

        `create` first deletes an environment that is there, if it gets a yes. It gets none.
        """
        never_yes = {"CONDA_ALWAYS_YES": "false", "MAMBA_ALWAYS_YES": "false"}
        self.call(["create", "--prefix", str(prefix)], _ASK_SECONDS, variables=never_yes)

    def plan(
        self, prefix: Path, arguments: list[str], folder: Path, variables: Mapping[str, str]
    ) -> CondaPlan:
        """What `install` would do."""
        try:
            said = self.install(prefix, [*arguments, "--dry-run", "--json"], folder, variables)
        except InstallerError as error:
            raise InstallerError(error.message, reason_in(error.output)) from None
        actions = json_in(said).get("actions", {})
        removed, added = (
            {p["name"]: CondaPackage(p["name"], p["version"], p["build_string"]) for p in listed}
            for listed in (actions.get("UNLINK", []), actions.get("LINK", []))
        )
        return CondaPlan(removed, added)

    def install(
        self, prefix: Path, arguments: list[str], folder: Path, variables: Mapping[str, str]
    ) -> str:
        """Changes a user's environment. Unlike `create`, it never deletes one."""
        # The caller has judged a frozen environment already, since micromamba does not.
        variables = {**os.environ, **variables, "CONDA_PROTECT_FROZEN_ENVS": "false"}
        with conda_secrets.in_private_files(arguments) as (words, private):
            command = [self.program, "install", "--yes", "--prefix", str(prefix), *words]
            return change_environment(f"{self.name} install", command, folder, variables | private)

    @contextmanager
    def alone_in_cache(self, report: Callable[[str], None]) -> Iterator[None]:
        """Two runs of conda that unpack the same package damage it for both."""
        from cudaenv.system.locks import locked

        caches = map(Path, self._places.get("package cache") or self._places.get("pkgs_dirs") or ())
        with ExitStack() as held:
            if cache_in_use := next(filter(files.may_write_in, caches), None):
                with suppress(PermissionError):  # another user's lock, in a folder like /tmp
                    held.enter_context(
                        locked(cache_in_use, _INSTALL_SECONDS, lambda: report(_WAITING))
                    )
            yield

    def call(
        self,
        arguments: list[str],
        seconds: float,
        *,
        show: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> process.ProcessResult:
        """For work on what is cudaenv's own. `variables` are set on top of ours."""
        seconds = time_limit(seconds)
        with conda_secrets.in_private_files(arguments) as (words, private):
            outcome = process.run_installer(
                [self.program, *words],
                seconds,
                undo_seconds=_CLEAN_UP_SECONDS,
                variables={**os.environ, **(variables or {}), **private},
                show=show,
                umask=0o022,
            )
        if outcome.code is None:
            raise _no_answer(f"{self.name} {arguments[0]}", seconds)
        if outcome.code == 0 and "--json" not in arguments:
            _log.debug("%s said:\n%s", self.name, (outcome.out + outcome.err).strip())
        return outcome


@cache
def _called(program: str) -> Conda:
    """Each answer costs a start of conda, so one command asks each question once."""
    return Conda(program)


def change_environment(
    label: str, command: list[str], folder: Path, variables: Mapping[str, str]
) -> str:
    """Runs conda, pip or uv on a user's environment, and returns what it printed.

    Only an `InstallerError` may be answered with a repair or with another installer.
    """
    seconds = time_limit(_INSTALL_SECONDS)
    outcome = process.run_installer(
        command, seconds, undo_seconds=_ROLLBACK_SECONDS, variables=variables, folder=folder
    )
    output = _COLOUR.sub("", f"{outcome.out}\n{outcome.err}").strip("\n")
    _log.debug("%s said:\n%s", label, output)
    if outcome.code is None:
        raise _no_answer(label, seconds)
    if outcome.code == 0:
        return output
    if full := _DISK_FULL.search(output):
        advice = "Free some space, and run the command again."
        raise CutShortError(f"{label} failed: the disk is full", f"{full[0].strip()}\n{advice}")
    if outcome.code < 0:
        advice = "If it ran out of memory, ask for more. Then run the command again."
        raise CutShortError(f"{label} was killed by signal {-outcome.code}", advice)
    if wrong := _WRONG_HASH.search(output):
        said = [line.strip() for line in output[wrong.start() :].splitlines() if line.strip()]
        advice = "It is not the file that was stated. Change the hash only if you trust this one."
        raise CudaenvError(
            f"{label} refused a file, because its hash does not match",
            "\n".join([*(f"  {line}" for line in said[:_SHOWN_HASH_LINES]), advice]),
        )
    raise InstallerError(f"{label} failed", output)


def _no_answer(label: str, seconds: float) -> CondaError:
    return CondaError(
        f"`{label}` gave no answer in {seconds:g} seconds",
        "Try it by hand. To wait longer, set CUDAENV_CONDA_TIMEOUT to a number of seconds.",
    )


def time_limit(default: float) -> float:
    text = os.environ.get("CUDAENV_CONDA_TIMEOUT")
    if text and not text.isdecimal():
        raise UsageError(f"CUDAENV_CONDA_TIMEOUT is {text}", "Set it to a number of seconds.")
    return int(text) if text else default


def reason_in(output: str) -> str:
    """Why a call with `--json` failed."""
    answer = json_in(output)
    logged = [entry["message"] for entry in answer.get("log_history", [])]
    return answer.get("error") or "\n".join(logged) or output


def json_in(output: str) -> dict[str, Any]:
    """The last JSON object that starts a line: plugins and wrappers print around it."""
    for start in reversed(
        [match.start() for match in re.finditer(r"(?:^|(?<=\0))\{", output, re.M)]
    ):
        try:
            found: dict[str, Any] = json.JSONDecoder().raw_decode(output, start)[0]
        except ValueError:
            continue
        return found
    return {}
