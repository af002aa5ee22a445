"""Really imports packages, in child processes that have no network and no display."""

import logging
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from cudaenv.components import discovery
from cudaenv.machine import driver, host
from cudaenv.model import Kind
from cudaenv.packages import libraries
from cudaenv.system import config, no_network, process, templates

_log = logging.getLogger(__name__)

_SECONDS = 300
_MARK = "\n--- cudaenv: the next import ---\n"
_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY")
_WANTS_DRIVER = re.compile(r"lib(cuda|nvidia-ml)\.so(\.1)?: cannot open shared object file")
_EXCEPTION = re.compile(r"(?m)^(?:[\w.]+\.)?\w*(?:Error|Exception|Exit)\w*(?::.*)?$")
_WAY_TO_SITE = re.compile(r"(?<=\()/\S*/site-packages/")
_KEPT_OUTPUT = 60_000  # characters
_LONGEST_CAUSE = 400


class ImportOutcome(Enum):
    PASSED = "passed"
    FAILED = "failed"  # an exception, or a wrong result
    CRASHED = "crashed"  # a signal ended it
    TIMED_OUT = "timed-out"
    UNCHECKED = "unchecked"  # it needs something that the test does without


NEEDS_GPU = "it needs a GPU"
# Searched for in the exception, or in the last words of a crash.
_NEEDS = {
    "it needs the network": re.compile(
        r"Network is unreachable|[Ee]rrno[ =]101|gaierror|Name or service not known|URLError"
        r"|name resolution|ConnectionError|LocalEntryNotFoundError|couldn't connect to"
        r"|MPI_Init|ucx_init|orte_init"
    ),
    "it needs a display": re.compile(
        r"DISPLAY|(?i:(no|connect to|open|X) (an? )?(X )?display|X server)|qt\.qpa|NoSuchDisplay"
    ),
    NEEDS_GPU: re.compile(
        rf"{_WANTS_DRIVER.pattern}|Found no NVIDIA driver|No CUDA GPUs|0 active drivers|cuInit"
        r"|NO_DEVICE|no CUDA-capable device|(?i:NVML\w* ?(Shared Library|_?LibraryNotFound|driver))"
        r"|driver version is insufficient|(?i:(cannot find|requires|needs) (an?|any) .{0,20}GPU)"
    ),
}


class ImportTest(NamedTuple):
    name: str  # of its package
    label: str
    source: str
    needs: frozenset[str] = frozenset()  # if one of these packages fails, it would fail too


class ImportResult(NamedTuple):
    name: str
    label: str
    outcome: ImportOutcome
    cause: str = ""  # one line
    output: str = ""  # the end of what the child printed

    @property
    def is_failure(self) -> bool:
        return self.outcome not in (ImportOutcome.PASSED, ImportOutcome.UNCHECKED)


class _Stop(NamedTuple):
    passed: int
    code: int | None
    output: str


def source_for(modules: Iterable[str]) -> str:
    return "\n".join(f"__import__({name!a})" for name in modules)


def source_to_look_up(names: Iterable[str]) -> str:
    return f"look_up({list(names)!a})"


def lacking_in(result: ImportResult) -> list[str]:
    """Of the names that were looked up, the start of each that is not there."""
    return "".join(re.findall(r"(?m)^NameError: lacking: (.*)", result.output)[-1:]).split()


def run(
    tests: Sequence[ImportTest], python: Path, variables: Mapping[str, str], stopped: set[str]
) -> Iterator[ImportResult]:
    """In one child while they pass, so that a framework is imported once.

    `stopped` gains the packages that do not pass. A test that needs one of them has no result.
    """
    variables = {name: value for name, value in variables.items() if name not in _DISPLAYS}
    waiting = list(tests)
    with tempfile.TemporaryDirectory(prefix="cudaenv-import-") as folder:
        while waiting := _still_useful(waiting, stopped):
            try:
                stop = _child(waiting, python, variables, folder)
            except (no_network.CannotCutError, subprocess.SubprocessError):
                cause = "this system cannot take the network from a process"
                yield from (ImportResult(*t[:2], ImportOutcome.UNCHECKED, cause) for t in waiting)
                return
            yield from (ImportResult(*t[:2], ImportOutcome.PASSED) for t in waiting[: stop.passed])
            waiting = waiting[stop.passed :]
            # A failure counts only in a child of its own: an earlier import may have caused it.
            if stop.passed and (not waiting or stop.code != -signal.SIGALRM):
                continue
            if with_stub := _with_driver_stub(stop, variables, Path(folder)):
                variables = with_stub
                continue
            stopped.add(waiting[0].name)
            yield _judged(waiting.pop(0), stop, variables)


def _still_useful(tests: Sequence[ImportTest], stopped: set[str]) -> list[ImportTest]:
    for test in tests:
        stopped.update([test.name] if test.needs & stopped else [])
    return [test for test in tests if test.name not in stopped]


def _child(
    tests: Sequence[ImportTest], python: Path, variables: Mapping[str, str], parent: str
) -> _Stop:
    seconds, script = driver.time_limit(_SECONDS), templates.path("live/import_test.py")
    command: list[str | Path] = [python, script, _MARK, str(seconds), *(t.source for t in tests)]
    # An empty folder: nothing of the user's is imported from it, or written to it.
    folder = Path(tempfile.mkdtemp(dir=parent))
    limit = seconds * (len(tests) + 1)
    done = process.run(
        command, limit, variables=variables, folder=folder, first=no_network.cutter()
    )
    *before, last = done.err.split(_MARK)
    return _Stop(max(len(before) - 1, 0), done.code, (last.strip() or done.out)[-_KEPT_OUTPUT:])


def _with_driver_stub(
    stop: _Stop, variables: Mapping[str, str], folder: Path
) -> dict[str, str] | None:
    """A newer toolkit's will do, since the driver keeps its old functions."""
    link = folder / libraries.DRIVER
    if not _WANTS_DRIVER.search(stop.output) or host.driver_version() or link.is_symlink():
        return None
    toolkits = discovery.discover(config.load(), [Kind.CUDA]).components
    roots = [Path(home)] if (home := variables.get("CUDA_HOME")) else []
    roots += [toolkit.path for toolkit in sorted(toolkits, key=lambda c: c.version, reverse=True)]
    patterns = ("lib*/stubs/libcuda.so", "targets/*/lib/stubs/libcuda.so")
    stubs = (path for root in roots for pattern in patterns for path in root.glob(pattern))
    stub = next(filter(os.path.isfile, stubs), None)
    if stub is None:
        return None
    _log.debug("there is no driver, so the imports go on with %s", stub)
    link.symlink_to(stub)
    search = ":".join(filter(None, [variables.get("LD_LIBRARY_PATH"), str(folder)]))
    return {**variables, "LD_LIBRARY_PATH": search}


def _judged(test: ImportTest, stop: _Stop, variables: Mapping[str, str]) -> ImportResult:
    def result(outcome: ImportOutcome, cause: str) -> ImportResult:
        return ImportResult(test.name, test.label, outcome, cause[:_LONGEST_CAUSE], stop.output)

    if stop.code in (None, -signal.SIGALRM):
        cause = f"it did not finish in {driver.time_limit(_SECONDS):g} seconds"
        return result(ImportOutcome.TIMED_OUT, cause)
    # An exception whose text is another traceback, as TensorFlow's is, has its cause inside.
    raised = [line for line in _EXCEPTION.findall(stop.output) if "Traceback (most" not in line]
    lines = stop.output.strip().splitlines()
    said = "\n".join(raised or lines[-20:])
    # Where a GPU can be seen, a driver that is not found or does not start is a real fault.
    sees_gpu = host.driver_version() and variables.get("CUDA_VISIBLE_DEVICES") != ""
    for need, signs in _NEEDS.items():
        if signs.search(said) and not (need == NEEDS_GPU and sees_gpu):
            return result(ImportOutcome.UNCHECKED, need)
    if stop.code and stop.code < 0:
        return result(ImportOutcome.CRASHED, f"Python crashed: {signal.strsignal(-stop.code)}")
    last = (raised or lines or [f"exit status {stop.code}"])[-1]
    return result(ImportOutcome.FAILED, _WAY_TO_SITE.sub("", last))
