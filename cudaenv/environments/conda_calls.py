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
from typing import Any

from cudaenv.environments import caches, conda_secrets
from cudaenv.environments.conda_places import conda_program
from cudaenv.errors import CondaError, CudaenvError, UsageError
from cudaenv.system import files, masking, offline, process
from cudaenv.system.locks import locked

_log = logging.getLogger(__name__)

_ASK_SECONDS = 60
INSTALL_SECONDS = 7200
_CLEAN_UP_SECONDS = 3
_WAITING = "Waiting for another cudaenv, which is using conda's package cache"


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
        try:
            return self._ask("config", "--show", "envs_dirs", "pkgs_dirs")
        except _RefusedError:  # a micromamba may be called conda
            return self._ask("info")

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
        return list(self._ask("config", "--show-sources").values())

    def configured(self, *names: str) -> list[str]:
        """The entries that the user or the site gave a list setting. Defaults do not count."""
        sources = [source for source in self._configuration if isinstance(source, dict)]
        found = [entry for source in sources for name in names for entry in source.get(name) or ()]
        masking.note_indexes(map(str, found))
        return found

    def _ask(self, *arguments: str) -> dict[str, Any]:
        seconds = time_limit(_ASK_SECONDS)
        outcome = process.run(
            [self.program, *arguments, "--json"], seconds, variables=for_installer(os.environ)
        )
        if outcome.code is None:
            raise no_answer(f"{self.name} {arguments[0]}", seconds)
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

    @property
    def package_caches(self) -> list[Path]:
        return list(
            map(Path, self._places.get("package cache") or self._places.get("pkgs_dirs") or ())
        )

    @contextmanager
    def alone_in_cache(self, report: Callable[[str], None]) -> Iterator[None]:
        """Two runs of conda that unpack the same package damage it for both.

        mamba also rewrites its copy of a channel's list in place, as another reads hashes from it.
        """
        with ExitStack() as held:
            if cache_in_use := next(filter(files.may_write_in, self.package_caches), None):
                with suppress(PermissionError):  # another user's lock, in a folder like /tmp
                    held.enter_context(
                        locked(cache_in_use, INSTALL_SECONDS, lambda: report(_WAITING))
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
                variables=for_installer({**os.environ, **(variables or {}), **private}),
                show=show,
                umask=0o022,
            )
        if outcome.code is None:
            raise no_answer(f"{self.name} {arguments[0]}", seconds)
        if outcome.code == 0 and "--json" not in arguments:
            _log.debug("%s said:\n%s", self.name, (outcome.out + outcome.err).strip())
        return outcome


@cache
def _called(program: str) -> Conda:
    """Each answer costs a start of conda, so one command asks each question once."""
    return Conda(program)


def for_installer(variables: Mapping[str, str]) -> dict[str, str]:
    return {**variables, **caches.variables(), **offline.variables()}


def no_answer(label: str, seconds: float) -> CondaError:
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
