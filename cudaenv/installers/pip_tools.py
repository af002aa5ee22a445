"""Starts pip and uv for one Python, with the user's settings and the right indexes."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uv import find_uv_bin

from cudaenv.catalog import nvidia
from cudaenv.environments import activation, caches, index_lines, uv_settings
from cudaenv.environments.base import Environment
from cudaenv.environments.indexes import Index, IndexUse, expanded
from cudaenv.errors import CudaenvError, InstallerError
from cudaenv.installers import (
    index_access,
    index_files,
    index_order,
    pip_settings,
    running,
    torch_index,
    uv_messages,
)
from cudaenv.installers.failure import NotAsAskedError
from cudaenv.installers.index_access import IndexAccess
from cudaenv.installers.pip_settings import PipSettings
from cudaenv.installers.request import PackageRequest
from cudaenv.store.sources.nvidia.mirror import Mirror
from cudaenv.system import config, masking, offline, process

# With any of these, pip or uv would install or uninstall outside the environment.
REDIRECTING = (
    *("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON"),
    *("UV_WORKING_DIR", "UV_PROJECT", "UV_CONFIG_FILE", "UV_PROJECT_ENVIRONMENT"),
)
_ASK_SECONDS = 60
_STRATEGIES = (IndexUse.FIRST, IndexUse.PREFERRED, IndexUse.EXTRA)
_NO_PIP_CONFIG = re.compile(r'No module named pip$|unknown command "config"')  # it came with pip 10


@dataclass(frozen=True)
class UvCall:
    verb: str
    lines: Sequence[str]  # of a requirements file
    words: Sequence[str] = ()
    files: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the lines for each option
    settings: str = ""  # more tables for its uv.toml
    python: str = ""  # if not the environment's


@dataclass(frozen=True)
class PipTools:
    """Each call runs in the activated environment, so a package that compiles sees the binding."""

    environment: Environment
    folder: Path  # where relative paths start
    variables: Mapping[str, str]  # the project's
    settings: PipSettings
    skipped: frozenset[str] = frozenset()  # the addresses of indexes that are down
    access: IndexAccess = field(default_factory=IndexAccess)
    for_builds: Mapping[str, str] = field(default_factory=dict)  # variables that are set last

    @classmethod
    def of(cls, environment: Environment, folder: Path, variables: Mapping[str, str]) -> "PipTools":
        """pip itself is asked for its settings, since only it knows all the places of those."""
        python = environment.python
        listing = [str(python), "-Bm", "pip", "config", "list"]
        command = _activated(environment, variables, listing, {})
        # Not in the project's folder, where Python would find the project's own pip.py.
        said = process.run(
            command, _ASK_SECONDS, variables=activation.inherited(), folder=Path("/")
        )
        if said.code != 0 and not _NO_PIP_CONFIG.search(said.err.strip()):
            raise CudaenvError(
                f"pip cannot read its settings, so its indexes are unknown: {said.last_words}",
                f"Fix that, until this works: {python} -m pip config list",
            )
        settings = pip_settings.parse(said.out)
        masking.note_indexes([settings.main_index, *settings.lines])
        return cls(environment, folder, variables, settings)

    @property
    def sources(self) -> Path:
        """Where pip keeps editable checkouts."""
        return self.folder / (self.settings.sources or "src")

    def with_users(self, indexes: Sequence[Index]) -> list[Index]:
        """The project's indexes and the user's, as an installer is given them."""
        found = index_order.of(indexes, self.settings)
        if torch_index.is_switched_off():
            found = [index for index in found if not torch_index.is_named_in(index.url)]
        mirrored = (index._replace(url=self.address_of(index)) for index in found)
        return [index for index in mirrored if index.url not in self.skipped]

    def address_of(self, index: Index) -> str:
        """An installer gets its lines in another folder, so a path becomes a URL."""
        if "://" in expanded(index.url):
            return _on_nvidias_mirror(torch_index.on_mirror(index.url))
        path = os.path.expanduser(expanded(index.url).removeprefix("file:"))
        return Path(os.path.abspath(self.folder / path)).as_uri()

    def check_access(self, request: PackageRequest, names: Iterable[str]) -> None:
        """With only one index, the installer itself fails."""
        indexes, lines = self.with_users(request.indexes), request.other_lines
        asks_none = offline.is_on() or "--no-index" in (*lines, *self.settings.options)
        if asks_none or all(i.is_main for i in indexes):
            return
        self.access.trusted_hosts.update(index_lines.trusted_hosts(lines))
        wanted = set(names) - {""}
        for index in indexes:
            refused = self.access.refusal_of(index, wanted, self.settings)
            # uv has logins that we cannot read, such as those of a keyring.
            if refused and self._is_refused(index, refused.name):
                raise index_access.refusal(index.url, f"HTTP {refused.status}")

    def _is_refused(self, index: Index, name: str) -> bool:
        only = [index.line, "--no-index"] if index.is_flat else [f"-i {index.with_login}"]
        words = ["--no-deps", "--no-build", "--no-config", "--index-strategy=first-index"]
        words += [f"--allow-insecure-host={host}" for host in self.access.trusted_hosts]
        with running.private_folder() as folder:
            listed = running.write_lines(folder / "requirements.txt", [*only, name])
            try:
                self._run_uv(
                    ["compile", listed, "--python", sys.executable, *words], self.settings.options
                )
            except InstallerError as error:
                return bool(uv_messages.refusal(error.output))
        return False

    def pip(self, words: Sequence[str], files: Mapping[str, Sequence[str]]) -> str:
        """`files` has the lines for each option such as `-r`."""
        with running.private_folder() as folder:
            command = [str(self.environment.python), "-m", "pip", *words, *_written(files, folder)]
            variables = self._away_from_torch_index()
            if not self.settings.has_cache_folder and (cache := caches.pip_in_scratch()):
                variables[caches.PIP_VARIABLE] = str(cache)
            if offline.is_on():  # pip reads its cache only after it has asked the index
                variables["PIP_NO_INDEX"] = "1"
            return self._run(f"pip {words[0]}", command, variables)

    def _away_from_torch_index(self) -> dict[str, str]:
        """pip reads the user's settings itself. These variables win over them."""
        users = index_order.of([], self.settings)
        if not config.load().torch_mirror or not any(torch_index.is_named_in(i.url) for i in users):
            return {}
        if torch_index.is_switched_off() and torch_index.is_named_in(self.settings.main_index):
            problem = "pip's index-url is PyTorch's index, and torch-mirror is none"
            raise CudaenvError(problem, "Remove one of these two settings.")
        variables = {"PIP_EXTRA_INDEX_URL": " ", "PIP_FIND_LINKS": " "}
        for index in self.with_users([]):
            name = f"PIP{index.flag[1:].upper().replace('-', '_')}"
            variables[name] = index.url if index.is_main else f"{variables[name]} {index.url}"
        return variables

    def uv(self, call: UvCall, projects: Sequence[Index]) -> str:
        """With the project's indexes that are given here, and the user's."""
        indexes = self.with_users(projects)
        uses = {index.use for index in indexes}
        strategy = next((use for use in _STRATEGIES if use in uses), IndexUse.EXTRA)
        in_order = [
            i for i in indexes if i.use in _STRATEGIES and (i.is_exclusive or not i.is_flat)
        ]
        listed = [index.line for index in indexes if not index.package and index not in in_order]
        listed += index_lines.without_indexes([*self.settings.lines, *call.lines])
        inputs = {"requirements.txt": list(map(torch_index.on_mirror, listed))}
        if tied := index_files.project(call.lines, indexes, self.folder):
            inputs["pyproject.toml"] = [tied]
        words = [call.verb, "--python", call.python or str(self.environment.python), *call.words]
        words += [f"--allow-insecure-host={host}" for host in index_lines.trusted_hosts(call.lines)]
        words += ["--prerelease=allow"] if "--pre" in call.lines else []
        with running.private_folder() as folder:
            # In place of uv's own files, which could send it elsewhere or make it remove packages.
            settings = [index_files.settings(in_order, self.folder), call.settings]
            words += ["--config-file", running.write_lines(folder / uv_settings.NAME, settings)]
            for name, content in inputs.items():
                words += [] if call.verb == "compile" else ["--requirements"]
                words.append(running.write_lines(folder / name, content))
            words += [*_written(call.files, folder), f"--index-strategy={strategy.value}"]
            try:
                return self._run_uv(words, self.settings.options)
            except InstallerError as error:
                failure = uv_messages.read(error.output)
                if status := uv_messages.refusal(error.output):
                    raise index_access.refusal(failure.unreachable, status) from None
                raise NotAsAskedError(failure) from None

    def uninstall_with_uv(self, names: Iterable[str]) -> None:
        self._run_uv(["uninstall", "--python", str(self.environment.python), "--no-config", *names])

    def _run_uv(self, words: list[str], options: Sequence[str] = ()) -> str:
        command = [find_uv_bin(), "pip", *words, "--no-python-downloads", "--color=never", *options]
        bundle = os.environ.get("REQUESTS_CA_BUNDLE")
        variables = ({"SSL_CERT_FILE": bundle} if bundle else {}) | self.settings.variables
        return self._run(f"uv pip {words[0]}", command, variables)

    def _run(self, label: str, command: list[str], variables: Mapping[str, str]) -> str:
        activated = _activated(self.environment, self.variables, command, self.for_builds)
        return running.run(label, activated, self.folder, activation.inherited() | dict(variables))


def _on_nvidias_mirror(url: str) -> str:
    if not url.startswith(nvidia.WHEELS):
        return url
    return Mirror.from_setting(config.load().nvidia_mirror).locate(url)


def _written(files: Mapping[str, Sequence[str]], folder: Path) -> list[str]:
    words = []
    for option, lines in files.items():
        if lines:
            path = folder / f"{option.strip('-')}.txt"
            words += [option, running.write_lines(path, map(torch_index.on_mirror, lines))]
    return words


def _activated(
    environment: Environment,
    variables: Mapping[str, str],
    command: list[str],
    last: Mapping[str, str],
) -> list[str]:
    steps = list(environment.activation_steps(activation.inherited()))
    steps += [("export", f"{name}={value}") for name, value in variables.items()]
    steps += [("unset", name) for name in (*REDIRECTING, *uv_settings.VARIABLES)]
    ours = {"PYTHONNOUSERSITE": "1", "PIP_USER": "0", **last}
    steps += [("export", f"{name}={value}") for name, value in ours.items()]
    return activation.command_line(steps, command)
