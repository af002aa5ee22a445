"""Calls uv and pip on an environment."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

from cudaenv.environments import (
    activation,
    conda_calls,
    index_files,
    index_order,
    pip_settings,
    uv_messages,
    uv_settings,
)
from cudaenv.environments.base import Environment
from cudaenv.environments.index_access import IndexAccess
from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.environments.pip_settings import PipSettings
from cudaenv.environments.uv_messages import UvPlan
from cudaenv.errors import CudaenvError, InstallerError
from cudaenv.system import masking, process
from cudaenv.versions import Version

OLDEST_PYTHON_FOR_UV = Version((3, 6))
# With any of these, pip or uv would install or uninstall outside the environment.
REDIRECTING = (
    *("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON"),
    *("UV_WORKING_DIR", "UV_PROJECT", "UV_CONFIG_FILE", "UV_PROJECT_ENVIRONMENT"),
)
_ASK_SECONDS = 60
# Before this day there is no setuptools that uv can build with. Soon after it, setuptools
# dropped 2to3, which older packages use.
_OLDEST_BUILD_TOOLS = date(2021, 9, 1)
_BUILD_TOOLS = ("setuptools", "wheel")
_LOOK_UP = ("--no-deps", "--no-header")
_STRATEGIES = (IndexUse.FIRST, IndexUse.PREFERRED, IndexUse.EXTRA)
_TRUSTED_HOST = re.compile(r"--trusted-host[ =]+(\S+)")
_NO_PIP_CONFIG = re.compile(r'No module named pip$|unknown command "config"')  # it came with pip 10
_UPLOAD_DAY = re.compile(r"upload-time = (\d{4}-\d\d-\d\d)")


@dataclass
class PipRequest:
    lines: list[str]  # of a requirements file
    constraints: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    day: date | None = None  # no later upload is taken
    any_day: set[str] = field(default_factory=set)  # packages for which the day does not hold
    left_out: set[str] = field(default_factory=set)
    reinstall: set[str] = field(default_factory=set)
    with_dependencies: bool = True


def uv_program() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


@contextmanager
def file_of(lines: Sequence[str], name: str = "requirements.txt") -> Iterator[str]:
    """In a folder that only this user can open, since a line may have a password."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="cudaenv-") as folder:
        Path(folder, name).write_text("\n".join(lines) + "\n", "utf-8", "surrogateescape")
        yield f"{folder}/{name}"


@dataclass
class PipInstaller:
    """Each call runs in the activated environment, so a package that compiles sees the binding."""

    environment: Environment
    folder: Path  # where relative paths start
    declared: Sequence[Index] = ()  # by the project
    index_lines: Sequence[str] = ()  # the project's others, also those in its constraints
    skipped_indexes: list[str] = field(default_factory=list)  # addresses that uv is not given

    @cached_property
    def settings(self) -> PipSettings:
        """pip itself is asked, since only it knows all the places that it reads."""
        command = self._activated(
            [str(self.environment.python), "-Bm", "pip", "config", "list"], {}
        )
        # Not in the project's folder, where Python would find the project's own pip.py.
        listing = process.run(
            command, _ASK_SECONDS, variables=activation.inherited(), folder=Path("/")
        )
        if listing.code != 0 and not _NO_PIP_CONFIG.search(listing.err.strip()):
            raise CudaenvError(
                f"pip cannot read its settings, so its indexes are unknown: {listing.last_words}",
                f"Fix that, until this works: {self.environment.python} -m pip config list",
            )
        settings = pip_settings.parse(listing.out)
        masking.note_indexes([settings.main_index, *settings.lines])
        return settings

    @property
    def sources(self) -> Path:
        """Where pip keeps editable checkouts."""
        return self.folder / (self.settings.sources or "src")

    @cached_property
    def indexes(self) -> list[Index]:
        return index_order.of(self.declared, self.index_lines, self.settings)

    def check_access(self, lines: Sequence[str], more: Iterable[str] = ()) -> None:
        """For the packages of the lines, and `more`. With one index, the installer itself fails."""
        if "--no-index" in (*lines, *self.settings.options):
            return
        if not all(index.is_main for index in self.indexes):
            trusted = (
                host[1] for host in map(_TRUSTED_HOST.fullmatch, index_order.parts(lines)) if host
            )
            self._access.trusted_hosts.update(trusted)
            names = {*map(index_files.name_in, lines), *more} - {""}
            for index in self.indexes:
                self._access.check(index, names)

    @cached_property
    def _access(self) -> IndexAccess:
        return IndexAccess(self.settings, self._is_refused)

    def _is_refused(self, index: Index, name: str) -> bool:
        only = [index.line, "--no-index"] if index.is_flat else [f"-i {index.with_login}"]
        trusted = [f"--allow-insecure-host={host}" for host in self._access.trusted_hosts]
        with file_of([*only, name]) as listed:
            words = ["compile", listed, "--no-deps", "--no-build", "--python", sys.executable]
            try:
                self._run_uv([*words, *trusted, "--no-config", "--index-strategy=first-index"])
            except InstallerError as error:
                return bool(uv_messages.read_failure(error.output).refusal)
        return False

    def plan(self, request: PipRequest) -> UvPlan:
        return uv_messages.read_plan(self._uv_install(request, "--dry-run"))

    def install(self, request: PipRequest, planned: UvPlan) -> None:
        """From uv's cache alone, if that will do: many mirrors would send each list again."""
        with suppress(InstallerError):  # uv changes nothing until it has every file
            # Offline, uv may pass over an index that forbids caching, and choose otherwise.
            cached = uv_messages.read_plan(self._uv_install(request, "--dry-run", "--offline"))
            if cached.added == planned.added:
                self._uv_install(request, "--offline")
                return
        self._uv_install(request)

    def install_with_pip(
        self, lines: Sequence[str], constraints: Sequence[str], *options: str
    ) -> None:
        declared = index_order.lines_for_pip(
            [index for index in self.declared if not index.is_exclusive]
        )
        # The caller has made sure that a checkout which is in the way has no work in it.
        words = ["install", f"--src={self.sources}", "--exists-action=b", *options]
        with file_of([*declared, *lines]) as listed, file_of(constraints) as limits:
            words += ["-r", listed, *(["-c", limits] if constraints else [])]
            self._run("pip install", [*self._pip, *words], {})

    @property
    def lines_for_all_indexes(self) -> list[str]:
        return index_order.lines_for_pip(self.indexes)

    def lines_by_hash(self, lines: Sequence[str]) -> list[str]:
        """For pip: one package's lines as uv resolves them, with the hashes of that index's files.

        pip takes the best release of all indexes, but no file that has another hash.
        """
        listing = self._uv("compile", lines, *_LOOK_UP, "--generate-hashes", "--no-annotate")
        pinned = re.findall(r"(?m)^[\w.-]+==.*", listing.replace("\\\n", ""))
        return [*self.lines_for_all_indexes, *(" ".join(pin.split()) for pin in pinned)]

    def first_day(self, lines: Sequence[str]) -> date | None:
        """When the lowest release that one package's lines allow was uploaded."""
        listing = self._look_up(lines, "--resolution=lowest-direct", "--format=pylock.toml")
        return min(map(date.fromisoformat, _UPLOAD_DAY.findall(listing or "")), default=None)

    def release_at(self, lines: Sequence[str], day: date) -> list[str]:
        """The pin that one package's lines give on that day. Empty if there is none."""
        listing = self._look_up(lines, f"--exclude-newer={_end_of(day)}", "--no-annotate")
        return re.findall(r"(?m)^[\w.-]+==\S+$", listing or "")

    def exists_for(self, lines: Sequence[str], python: Version, as_wheel: bool) -> bool:
        only_wheels = ["--only-binary=:all:"] if as_wheel else []
        return self._look_up(lines, f"--python-version={python}", *only_wheels) is not None

    def _look_up(self, lines: Sequence[str], *options: str) -> str | None:
        try:
            return self._uv("compile", lines, *_LOOK_UP, *options)
        except InstallerError:
            return None

    def _uv_install(self, request: PipRequest, *options: str) -> str:
        words = [*options, *_date_options(request)]
        words += [f"--reinstall-package={name}" for name in sorted(request.reinstall)]
        if not request.with_dependencies:
            words.append("--no-deps")
        lists = {
            "--constraints": request.constraints,
            "--overrides": request.overrides,
            "--excludes": sorted(request.left_out),
        }
        with ExitStack() as stack:
            for option, lines in lists.items():
                if lines:
                    words += [option, stack.enter_context(file_of(lines))]
            return self._uv("install", request.lines, *words)

    def _uv(self, verb: str, lines: Sequence[str], *options: str) -> str:
        indexes = [index for index in self.indexes if index.url not in self.skipped_indexes]
        uses = {index.use for index in indexes}
        strategy = next((use for use in _STRATEGIES if use in uses), IndexUse.EXTRA)
        in_order = [
            i for i in indexes if i.use in _STRATEGIES and (i.is_exclusive or not i.is_flat)
        ]
        listed = [index.line for index in indexes if not index.package and index not in in_order]
        listed += index_order.without_indexes([*self.settings.lines, *lines])
        inputs = {"requirements.txt": listed}
        if tied := index_files.project(lines, indexes, self.folder):
            inputs["pyproject.toml"] = [tied]
        words = [verb, "--python", str(self.environment.python), *options, *_options_in(lines)]
        with ExitStack() as stack:
            # In place of uv's own files, which could send it elsewhere or make it remove packages.
            settings = [index_files.settings(in_order, self.folder)]
            words += ["--config-file", stack.enter_context(file_of(settings, uv_settings.NAME))]
            for name, content in inputs.items():
                words += ["--requirements"] if verb == "install" else []
                words.append(stack.enter_context(file_of(content, name)))
            return self._run_uv([*words, f"--index-strategy={strategy.value}"])

    def _run_uv(self, words: list[str]) -> str:
        command = [uv_program(), "pip", *words, "--no-python-downloads", "--color=never"]
        bundle = activation.inherited().get("REQUESTS_CA_BUNDLE")
        variables = ({"SSL_CERT_FILE": bundle} if bundle else {}) | self.settings.variables
        return self._run(f"uv pip {words[0]}", [*command, *self.settings.options], variables)

    @property
    def _pip(self) -> list[str]:
        return [str(self.environment.python), "-m", "pip"]

    def _run(self, label: str, command: list[str], variables: Mapping[str, str]) -> str:
        given = activation.inherited() | dict(variables)
        activated = self._activated(command, given)
        return conda_calls.change_environment(label, activated, self.folder, given)

    def _activated(self, command: list[str], variables: Mapping[str, str]) -> list[str]:
        steps = list(self.environment.activation_steps(variables or activation.inherited()))
        steps += [("unset", name) for name in (*REDIRECTING, *uv_settings.VARIABLES)]
        steps += [("export", "PYTHONNOUSERSITE=1"), ("export", "PIP_USER=0")]
        return activation.command_line(steps, command)


def _date_options(request: PipRequest) -> list[str]:
    if request.day is None:
        return []
    days = dict.fromkeys(_BUILD_TOOLS, _end_of(max(request.day, _OLDEST_BUILD_TOOLS)))
    days |= dict.fromkeys(sorted(request.any_day), "false")
    exceptions = [f"--exclude-newer-package={name}={day}" for name, day in days.items()]
    return [f"--exclude-newer={_end_of(request.day)}", *exceptions]


def _end_of(day: date) -> str:
    return f"{day}T23:59:59Z"


def _options_in(lines: Sequence[str]) -> Iterator[str]:
    """uv takes these only on its command line."""
    for line in index_order.parts(lines):
        if line == "--pre":
            yield "--prerelease=allow"
        elif host := _TRUSTED_HOST.fullmatch(line):
            yield f"--allow-insecure-host={host[1]}"
