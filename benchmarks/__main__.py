"""Prints the tables of docs/performance.md and the README, and writes them there.

Given the names of groups, it runs only those and writes nothing.
"""

import compileall
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import downloads, measure, pairs, reading_code, scale, start_up
from benchmarks.measure import Pair
from benchmarks.start_hook import start_hook
from tests.support import material
from tests.support.machine import REPOSITORY, Machine

GROUPS = {
    group.__name__: group
    for group in (
        pairs.activation,
        start_hook,
        pairs.syncing,
        pairs.porting,
        pairs.frameworks,
        pairs.importing,
        pairs.unpacking,
        downloads.downloading,
        pairs.reading_elf,
    )
}
# The README's rows, by their peers.
HEADLINES = {
    "Lmod's load and unload": "The hooks, on and off",
    "`conda run`": "`cudaenv run`",
    "`import torch`": "`cudaenv doctor` on PyTorch",
}


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.{0 if seconds > 0.01 else 2}f}"


def _measured(pair: Pair, root: Path) -> tuple[str, float]:
    """The pair's row, and its ratio."""
    ours, peer = measure.side_by_side(pair.jobs, pair.rounds, pair.warm_up)
    ratios = [a / pair.repeats / b for a, b in zip(ours.seconds, peer.seconds, strict=True)]
    ratio = statistics.median(ratios)
    cold = calls = "-"
    if pair.repeats == 1 and pair.warm_up:
        our_cold, peer_cold = map(measure.cold, pair.jobs)
        if our_cold and peer_cold:
            cold = f"{our_cold / peer_cold:.2f}"
        calls = " / ".join(str(job.file_calls(root / "trace")) for job in pair.jobs)
    cells = [
        pair.ours,
        pair.peer,
        f"{_ms(ours.median / pair.repeats)} / {_ms(peer.median)}",
        f"**{ratio:.3g}**",
        f"{min(ratios):.2g} to {max(ratios):.2g}",
        f"{pair.goal:.3g} (missed)" if ratio > pair.goal else f"{pair.goal:.3g}",
        cold,
        calls,
        f"{ours.memory:.0f}",
    ]
    return f"| {' | '.join(cells)} |", ratio


def _lines(root: Path, asked: list[str], ratio_by_peer: dict[str, float]) -> Iterator[str]:
    yield "| Ours | Peer | ms | Ratio | Spread | Goal | Cold ratio | File calls | Our MB |"
    yield "|---|---|---|---|---|---|---|---|---|"
    for name in (name for name in GROUPS if name in asked):
        machine = Machine(root / name)
        machine.use_conda()
        for pair in GROUPS[name](machine):
            row, ratio_by_peer[pair.peer] = _measured(pair, root)
            yield row
    if "start_up" in asked:
        yield "\nWhere the time goes, in ms:\n"
        yield from start_up.rows(Machine(root / "start_up"))
    if "reading_code" in asked:
        yield "\nReading a project's code, beside parsing the same files:\n"
        yield from reading_code.rows(Machine(root / "reading_code"))
    if "scale" in asked:
        yield f"\n{scale.large_archive(Machine(root / 'large'))}\n"
        yield "| Command | Usual | Ten times | Growth | File calls | At ten times | Memory |"
        yield "|---|---|---|---|---|---|---|"
        yield from scale.rows(root / "scale")


def _headlines(ratio_by_peer: dict[str, float]) -> list[str]:
    rows = (
        f"| {ours} | {peer} | 1/{1 / ratio_by_peer[peer]:.0f} |" for peer, ours in HEADLINES.items()
    )
    return ["| Ours | Peer | Share of its time |", "|---|---|---|", *rows]


def _write(page: Path, lines: list[str]) -> None:
    between = r"(?s)(?<=<!-- make bench -->\n).*(?=\n<!-- end -->)"
    page.write_text(re.sub(between, lambda _: "\n".join(lines), page.read_text()))


def main() -> None:
    compileall.compile_dir(REPOSITORY / "cudaenv", quiet=1)  # as pip does when it installs
    asked = sys.argv[1:] or [*GROUPS, "start_up", "reading_code", "scale"]
    lines: list[str] = []
    ratio_by_peer: dict[str, float] = {}
    with tempfile.TemporaryDirectory(dir=material.CACHE) as root:
        for line in _lines(Path(root), asked, ratio_by_peer):
            print(line, flush=True)
            lines.append(line)
    if not sys.argv[1:]:
        _write(REPOSITORY / "docs/performance.md", lines)
        _write(REPOSITORY / "README.md", _headlines(ratio_by_peer))


main()
