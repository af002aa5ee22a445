"""The doctor's reports. `of_all` and `of_nodes` return the exit code."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from cudaenv.cli import output, render
from cudaenv.doctor import coverage, findings_json
from cudaenv.doctor.coverage import Gap
from cudaenv.doctor.examine import Report
from cudaenv.doctor.findings import Finding, FindingId, Severity
from cudaenv.environments.base import Environment
from cudaenv.listing import first_of
from cudaenv.machine.host import Host

if TYPE_CHECKING:
    from cudaenv.doctor.nodes import NodeReport

_MOST_IMPORTED = 6
_GAPS = {
    Gap.ENVIRONMENT: "any environment (name one)",
    Gap.IMPORTS: "imports (--imports)",
    Gap.GPU_FIT: "the GPU (--gpu)",
    Gap.DRIVER_FIT: "the driver (--driver)",
    Gap.GPU_RUN: "a run (--live)",
}


def _host_json(host: Host) -> dict[str, Any]:
    return {
        "described": host.described,
        "driver": host.driver and str(host.driver),
        "gpus": [
            {"name": g.name, "capability": g.capability and str(g.capability)} for g in host.gpus
        ],
        "distribution": host.distribution,
        "glibc": host.glibc and str(host.glibc),
        "secure_boot": host.secure_boot,
        "wsl": host.wsl,
        "container": host.container,
    }


def as_json(report: Report) -> dict[str, Any]:
    environment = report.environment
    return {
        "environment": environment and str(environment.prefix),
        "findings": list(map(findings_json.as_json, report.findings)),
        "checks_passed": report.passed,
        "not_examined": [gap.value for gap in coverage.gaps(report)],
        "host": _host_json(report.facts.host),
    }


def contents(report: Report) -> list[str]:
    """An environment's frameworks and its binding."""
    parts = [package.label for package in report.facts.packages.gpu_packages if package.framework]
    if binding := report.facts.state.binding:
        parts.append(f"bound to {binding.summary}{render.mode(binding)}")
    return parts


def _heading(report: Report) -> str:
    facts = report.facts
    machine = [f"driver {facts.host.driver}"] if facts.host.driver else []
    machine += dict.fromkeys(gpu.name for gpu in facts.host.gpus)
    if facts.environment is None:
        name, parts = "this machine", [facts.host.distribution, *machine]
        nvcc = facts.compilers.nvcc
        if nvcc and nvcc.owner:
            parts.append(f"nvcc from {nvcc.owner.label}")
    else:
        name, parts = facts.environment.name, contents(report)
        if not facts.state.binding and not facts.state.damage:
            parts.append("not bound")
        parts += machine
    return f"{output.styled(name, 'bold')}  {output.wrapped(', '.join(filter(None, parts)), 2)}"


def _is_in_summary(item: Finding) -> bool:
    is_login_node = item.id is FindingId.NO_DRIVER and item.severity is Severity.INFO
    return is_login_node or item.id is FindingId.IMPORT_PASSED


def show_findings(report: Report) -> None:
    """For the end of another command: only what there is to act on."""
    shown = [item for item in report.findings if item.severity is not Severity.INFO or item.steps]
    shown = [item for item in shown if not _is_in_summary(item)]
    for item in shown:
        render.finding(item)
    if shown:
        print()


def show(report: Report) -> None:
    print(_heading(report))
    ending = [f"{output.counted(report.passed, 'check')} passed"]
    if any(item.id is FindingId.NO_DRIVER for item in filter(_is_in_summary, report.findings)):
        ending.append("no NVIDIA driver here")
    summary = ", ".join(ending)
    if report.imported:
        summary += f"; imported: {', '.join(first_of(report.imported, _MOST_IMPORTED))}"
    shown = [item for item in report.findings if not _is_in_summary(item)]
    render.findings(shown, summary)
    gaps = [_GAPS[gap] for gap in coverage.gaps(report)]
    gaps[:0] = [] if report.imported is None else ["your own code"]
    if gaps:
        print(output.styled(f"not examined: {', '.join(gaps)}", "dim"))
    if report.has_errors and any(item.steps for item in shown):
        print(_next_step(report))


def _next_step(report: Report) -> str:
    from cudaenv.binding import commands
    from cudaenv.workflows import autofix

    errors = [item for item in report.findings if item.severity is Severity.ERROR]
    is_here = not report.facts.host.described
    if report.environment and is_here and autofix.next_fix(errors[:1], []):
        return f"To apply the fix: {commands.on('doctor', report.environment, '--fix')}"
    return "Run the fix of the first error, and then this command again."


def with_guide(report: Report, json: bool) -> None:
    """The report, and what to install for the GPUs that were described."""
    from cudaenv.cli import guide_report
    from cudaenv.doctor import gpu_guide

    guide = gpu_guide.for_machine(report.facts)
    if json:
        output.document(as_json(report) | {"fits": guide and guide_report.as_json(guide)})
    else:
        show(report)
        guide_report.show(guide, report.facts.host)


def of_all(reports: Iterable[Report], json: bool) -> int:
    documents: list[dict[str, Any]] = []
    failed = said_no_driver = False
    for report in reports:
        failed |= report.has_errors
        if not json:
            if documents:
                print()
            others = [f for f in report.findings if f.id is not FindingId.NO_DRIVER]
            # That the machine has no driver needs saying only once.
            show(report._replace(findings=others) if said_no_driver else report)
            said_no_driver |= len(others) < len(report.findings)
        documents.append(as_json(report))
    if json:
        output.document({"environments": documents})
    elif not documents:
        print("No conda environment or venv was found.")
    return int(failed)


def of_nodes(environment: Environment | None, found: Sequence["NodeReport"], json: bool) -> int:
    from cudaenv.doctor import nodes

    merged, groups = nodes.merge(found), nodes.groups(found)
    if json:
        output.document(
            {
                "environment": environment and str(environment.prefix),
                "findings": list(map(findings_json.as_json, merged)),
                "nodes": [{"names": names, "facts": facts} for names, facts in groups],
            }
        )
    else:
        name = output.styled(environment.name if environment else "the host", "bold")
        print(f"{name}  on {output.counted(len(found), 'node')}")
        rows = [
            [nodes.folded(names), ", ".join(map(" ".join, facts.items())) or "no report"]
            for names, facts in groups
        ]
        output.table(rows, "  ")
        render.findings(merged, f"{sum(bool(node.facts) for node in found)} answered")
    return int(any(item.severity is Severity.ERROR for item in merged))
