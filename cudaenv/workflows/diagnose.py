"""One run of the doctor on this machine, for one environment or for all."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import registry
from cudaenv.doctor import live, real_imports
from cudaenv.doctor.examine import Report, examine
from cudaenv.doctor.facts.gather import gather
from cudaenv.doctor.findings import worst_first
from cudaenv.environments.base import Environment
from cudaenv.machine.host import Host
from cudaenv.workflows import autofix
from cudaenv.workflows.console import Console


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
