"""`sync --dry-run` on a large project, beside parsing the files that it reaches."""

import ast
import statistics
import sys
import sysconfig
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.measure import Job, side_by_side
from tests.support.machine import CUDAENV, Machine
from tests.support.standins import write

GOAL = 3
SIZES = (500, 5000)
IN_A_PACKAGE = 50
PARSE = """
import ast, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    ast.parse(path.read_bytes())
"""


def _texts() -> list[str]:
    """Real code of the size of a research project's files: the standard library's small modules."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    trees = (ast.parse(path.read_bytes()) for path in paths if 2000 < path.stat().st_size < 25_000)
    return list(map(ast.unparse, trees))


def _project(folder: Path, size: int) -> Path:
    """Its one script reaches every file."""
    texts, packages = cycle(_texts()), [f"part{n}" for n in range(size // IN_A_PACKAGE)]
    for package in packages:
        names = [f"m{n}" for n in range(IN_A_PACKAGE - 1)]
        write(folder / package / "__init__.py", f"from . import {', '.join(names)}\n")
        for name in names:
            write(
                folder / package / f"{name}.py", f"{next(texts)}\nimport numpy as np\nnp.zeros(1)\n"
            )
    write(folder / "train.py", f"import {', '.join(packages)}\n")
    return write(folder / "requirements.txt", "tqdm\n").parent


def rows(machine: Machine) -> Iterator[str]:
    yield "| Files | `sync --dry-run` | `ast.parse` | Ratio | Goal | Our MB |"
    yield "|---|---|---|---|---|---|"
    for size in SIZES:
        folder = _project(machine.home / str(size), size)
        commands = [CUDAENV, "sync", "--dry-run", folder], [sys.executable, "-c", PARSE, folder]
        ours, peer = side_by_side([Job(command, machine.env()) for command in commands], 3)
        ratio = statistics.median(a / b for a, b in zip(ours.seconds, peer.seconds, strict=True))
        goal = f"{GOAL} (missed)" if ratio > GOAL else GOAL
        times = f"{ours.median:.1f} s | {peer.median:.1f} s"
        yield f"| {size} | {times} | **{ratio:.2f}** | {goal} | {ours.memory:.0f} |"
