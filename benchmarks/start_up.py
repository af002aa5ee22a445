"""Where a short command's time goes: Python, its libraries, our own imports, and the work."""

import itertools
import re
import sys
from collections.abc import Iterator

from benchmarks import pairs
from benchmarks.measure import Job, side_by_side
from tests.support.machine import CUDAENV, Machine

_ROUNDS = 15


def _imported_by(machine: Machine, arguments: list[str]) -> list[str]:
    said = machine.call([sys.executable, "-v", CUDAENV, *arguments]).err
    return re.findall(r"(?m)^import '([\w.]+)'", said)


def _importing(machine: Machine, modules: list[str]) -> Job:
    code = "; ".join(f"import {name}" for name in modules)
    return Job([sys.executable, "-c", code], machine.env())


def _row(machine: Machine, label: str, whole: Job) -> str:
    modules = _imported_by(machine, list(map(str, whole.command[1:])))
    libraries = [name for name in modules if not name.startswith("cudaenv")]
    typer = [name for name in libraries if name == "typer"]
    jobs = [_importing(machine, names) for names in ([], typer, libraries, modules)]
    totals = [timing.median * 1000 for timing in side_by_side([*jobs, whole], _ROUNDS)]
    parts = [later - earlier for earlier, later in itertools.pairwise([0, *totals])]
    return f"| {label} | " + " | ".join(f"{max(ms, 0):.0f}" for ms in (*parts, totals[-1])) + " |"


def rows(machine: Machine) -> Iterator[str]:
    yield "| Command | Python | typer | Other libraries | Our imports | The work | In all |"
    yield "|---|---|---|---|---|---|---|"
    prefix = pairs.bound_environment(machine)
    yield _row(machine, "`run`", Job([CUDAENV, "run", "e", "--", "true"], machine.env()))
    yield _row(machine, "`bind`", pairs.bind_to_a_new_view(machine))
    yield _row(machine, "`doctor`", Job([CUDAENV, "doctor", "e"], machine.env()))
    yield _row(machine, "`status --all`", pairs.status_of_100(machine, prefix))
