"""Where the doctor goes: one environment, all of them, or other nodes."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import registry
from cudaenv.doctor import live, real_imports
from cudaenv.doctor import nodes as node_reports
from cudaenv.doctor.examine import Report, examine
from cudaenv.doctor.facts.gather import gather
from cudaenv.doctor.findings import FindingId, error, worst_first
from cudaenv.doctor.fixes.steps import Advice
from cudaenv.doctor.nodes import NodeReport
from cudaenv.environments import lookup
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError
from cudaenv.machine import host
from cudaenv.machine.host import Host
from cudaenv.workflows import autofix, cluster, host_lists
from cudaenv.workflows.console import Console

_NODE_SECONDS, _LIVE_NODE_SECONDS = 60, 900


class DoctorRun(NamedTuple):
    machine: Host
    live: bool = False
    project: Path | None = None
    console: Console | None = None  # given where fixes are wanted
    force: bool = False  # fix a frozen environment too
    imports: bool = False

    def examine(self, environment: Environment | None) -> Report:
        def look() -> Report:
            return examine(environment, gather(environment, self.machine, self.project))

        report = look()
        if self.console:
            report = autofix.apply_fixes(report, look, self.console, self.force)
        if self.imports and environment:
            report = real_imports.added_to(report, environment)
        if self.live:
            findings = worst_first([*report.findings, *live.run(environment, report.facts)])
            report = report._replace(findings=findings, has_run=True)
        return report

    def examine_all(self) -> Iterator[Report]:
        return map(self.examine, registry.all_environments())


def as_node(name: str | None, live: bool, imports: bool) -> Iterator[str]:
    """What a node prints for the doctor that asked it."""
    yield cluster.greeting()
    doctor = DoctorRun(host.capture(), live, imports=imports)
    try:
        report = doctor.examine(lookup.locate(name) if name else None)
    except CudaenvError:
        fix = [Advice("Mount it on that node, under the same path.")]
        absent = error(
            FindingId.NODE_NO_ENVIRONMENT, f"{name} does not exist on this node", fix=fix
        )
        report = DoctorRun(doctor.machine).examine(None)._replace(findings=[absent])
    yield from cluster.lines_of(node_reports.summarise(cluster.own_name(), report))


def nodes(
    environment: Environment | None,
    live: bool,
    hosts: str | None,
    hostfile: Path | None,
    launcher: str | None,
    seconds: int | None,
    imports: bool = False,
) -> list[NodeReport]:
    arguments = ["--live"] if live else []
    if imports:
        arguments.append("--imports")
    if environment:
        arguments.append(str(environment.prefix))
    seconds = seconds or (_LIVE_NODE_SECONDS if live or imports else _NODE_SECONDS)
    if launcher is not None:
        return cluster.through(launcher, arguments, seconds)
    names = host_lists.parse(hosts) if hosts is not None else []
    names += host_lists.read(hostfile) if hostfile else []
    return cluster.over_ssh(list(dict.fromkeys(names)), arguments, seconds)
