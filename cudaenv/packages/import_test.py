"""Really imports a package, in a child process. No GPU is needed, and none is used."""

import logging
import os
import re
import signal
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from cudaenv.components import discovery
from cudaenv.machine import driver, host
from cudaenv.model import Kind
from cudaenv.packages import libraries
from cudaenv.packages.frameworks import registry
from cudaenv.packages.package import Package
from cudaenv.system import config, process, templates
from cudaenv.system.process import ProcessResult

_log = logging.getLogger(__name__)

_SECONDS = 300
_WANTS_DRIVER = re.compile(r"lib(cuda|nvidia-ml)\.so(\.1)?: cannot open shared object file")
_EXCEPTION = re.compile(r"(?m)^(?:[\w.]+\.)?\w*(?:Error|Exception|Exit)\w*(?::.*)?$")
_KEPT_OUTPUT = 8000  # characters
_LONGEST_CAUSE = 400


class ImportOutcome(Enum):
    PASSED = "passed"
    FAILED = "failed"  # an exception, or a wrong result
    CRASHED = "crashed"  # a signal ended it
    TIMED_OUT = "timed-out"
    NEEDS_DRIVER = "needs-driver"  # so nothing is known: there is no driver here, and no stub


class ImportResult(NamedTuple):
    label: str
    outcome: ImportOutcome
    cause: str = ""  # one line
    output: str = ""  # the end of what the child printed

    @property
    def is_failure(self) -> bool:
        return self.outcome not in (ImportOutcome.PASSED, ImportOutcome.NEEDS_DRIVER)


def of_frameworks(
    packages: Iterable[Package], python: Path, variables: Mapping[str, str]
) -> Iterator[ImportResult]:
    """One small operation of each framework. `variables` are those of the activated environment."""
    for package in packages:
        if framework := registry.framework_of(package):
            without_gpu = {**variables, "CUDA_VISIBLE_DEVICES": ""}
            yield run(package.label, framework.import_test, python, without_gpu)


def of_modules(
    label: str, modules: Iterable[str], python: Path, variables: Mapping[str, str]
) -> ImportResult:
    """Imports them in this order, so an extension's framework comes first."""
    source = "\n".join(f"__import__({name!a})" for name in modules)
    return run(label, source, python, variables)


def run(label: str, source: str, python: Path, variables: Mapping[str, str]) -> ImportResult:
    # An empty folder: nothing of the user's is imported from it, or written to it.
    with tempfile.TemporaryDirectory(prefix="cudaenv-import-") as name:
        folder = Path(name)
        result = _child(source, python, variables, folder)
        if _lacks_driver(result) and (stub := _driver_stub(variables)):
            _log.debug("there is no driver, so %s is imported with %s", label, stub)
            (folder / libraries.DRIVER).symlink_to(stub)
            search = ":".join(filter(None, [variables.get("LD_LIBRARY_PATH"), name]))
            result = _child(source, python, {**variables, "LD_LIBRARY_PATH": search}, folder)
    return _judged(label, result)


def _child(source: str, python: Path, variables: Mapping[str, str], folder: Path) -> ProcessResult:
    command: list[str | Path] = [python, templates.path("live/import_test.py"), source]
    seconds = driver.time_limit(_SECONDS)
    return process.run(command, seconds, variables=variables, folder=folder)


def _lacks_driver(result: ProcessResult) -> bool:
    """Where there is a driver, a library of it that is not found is a real fault."""
    return bool(result.code and _WANTS_DRIVER.search(result.err)) and not host.driver_version()


def _driver_stub(variables: Mapping[str, str]) -> Path | None:
    """A newer toolkit's will do, since the driver keeps its old functions."""
    toolkits = discovery.discover(config.load(), [Kind.CUDA]).components
    roots = [Path(home)] if (home := variables.get("CUDA_HOME")) else []
    roots += [toolkit.path for toolkit in sorted(toolkits, key=lambda c: c.version, reverse=True)]
    patterns = ("lib*/stubs/libcuda.so", "targets/*/lib/stubs/libcuda.so")
    stubs = (path for root in roots for pattern in patterns for path in root.glob(pattern))
    return next(filter(os.path.isfile, stubs), None)


def _judged(label: str, result: ProcessResult) -> ImportResult:
    output = (result.err.strip() or result.out.strip())[-_KEPT_OUTPUT:]
    if result.code == 0:
        return ImportResult(label, ImportOutcome.PASSED, "", output)
    if result.code is None:
        cause = f"it did not finish in {driver.time_limit(_SECONDS):g} seconds"
        return ImportResult(label, ImportOutcome.TIMED_OUT, cause, output)
    if result.code < 0:
        cause = f"Python crashed: {signal.strsignal(-result.code)}"
        return ImportResult(label, ImportOutcome.CRASHED, cause, output)
    # An exception whose text is another traceback, as TensorFlow's is, has its cause inside.
    raised = [line for line in _EXCEPTION.findall(output) if "Traceback (most" not in line]
    cause = (raised[-1] if raised else result.last_words)[:_LONGEST_CAUSE]
    outcome = ImportOutcome.NEEDS_DRIVER if _lacks_driver(result) else ImportOutcome.FAILED
    return ImportResult(label, outcome, cause, output)
