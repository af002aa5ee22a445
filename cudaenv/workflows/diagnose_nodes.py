"""The doctor on other nodes: the side that asks, and the side that answers."""

from collections.abc import Iterator
from pathlib import Path

from cudaenv.doctor import nodes as node_reports
from cudaenv.doctor.findings import FindingId, error
from cudaenv.doctor.fixes.steps import Advice
from cudaenv.doctor.nodes import NodeReport
from cudaenv.environments import lookup
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError
from cudaenv.machine import host
from cudaenv.workflows import cluster, host_lists
from cudaenv.workflows.diagnose import DoctorRun

_NODE_SECONDS, _LIVE_NODE_SECONDS = 60, 900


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
