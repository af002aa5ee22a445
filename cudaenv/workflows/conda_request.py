"""What conda is asked for: the project's lines, its Python and the limits of its date."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date

from cudaenv.catalog import cuda, packages
from cudaenv.environments.conda_calls import Conda
from cudaenv.machine import host
from cudaenv.projects import ranges
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Requirement
from cudaenv.versions import Version
from cudaenv.workflows import install_job, package_list
from cudaenv.workflows.install_job import InstallJob

_OVERRIDE = "CONDA_OVERRIDE_CUDA"
ANY_DRIVER = {_OVERRIDE: "99"}  # for builds that were chosen already
# pip builds with the environment's setuptools. These releases removed what older projects use.
_SETUPTOOLS_BEFORE = {date(2024, 5, 21): "setuptools<70", date(2025, 4, 27): "setuptools<80"}
# If pip puts an older one over conda's, a .pth file stays, and fails at each start of Python.
_SETUPTOOLS_WITH_PTH = Version((49, 2))


@dataclass
class CondaRequest:
    specs: dict[Requirement, str]  # the project's lines, as they are asked for
    added: list[str]
    limits: list[str]  # by date; they are given up where the channels have no such release
    for_pip: list[str] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return [*self.specs.values(), *self.added, *self.limits]


def uses_pip(project: Project) -> bool:
    return bool(project.pip.lines or project.source_packages)


def of(job: InstallJob, program: Conda, installed: Collection[str]) -> CondaRequest:
    project, python = job.project, job.plan.python
    specs, added = {d: d.line.text for d in project.conda}, []
    if python and (python.is_explicit or job.is_new or "python" not in installed):
        stated = [d for d in specs if d.name == "python"]
        specs = {d: text for d, text in specs.items() if d not in stated}
        if stated and stated[0].line.text == python.spec:
            specs[stated[0]] = python.spec
        else:
            added.append(python.spec)
    elif python:
        _tell_of_kept_python(job, python.version.series)
    present = {d.name for d in project.conda} | set(installed) | ({"python"} if python else set())
    if uses_pip(project):
        added += [name for name in ("python", "pip") if name not in present]
    if (specs or added) and not installed:
        defaults = program.configured("create_default_packages")
        added += [spec for spec in defaults if re.split(r"[^\w.-]", spec)[0] not in present]
    day = job.plan.date.day
    free = [d for d in project.conda if job.is_new or job.has_new_date or d.name not in installed]
    limits = list(install_job.limits_at(free, day).values())
    if job.is_new and uses_pip(project):
        limits += _setuptools_limit(job)
    return CondaRequest(specs, added, limits)


def _setuptools_limit(job: InstallJob) -> list[str]:
    for d in (d for d in job.project.pip.dependencies if d.name == "setuptools"):
        named = Version.find(d.bounds)
        if named and named < _SETUPTOOLS_WITH_PTH and not ranges.allows(d, "9999"):
            return [f"setuptools<{_SETUPTOOLS_WITH_PTH}"]
    day = job.plan.date.day
    if day is None or job.lines_for(["setuptools"]):
        return []
    return [spec for since, spec in _SETUPTOOLS_BEFORE.items() if day < since][:1]


def _tell_of_kept_python(job: InstallJob, chosen: Version) -> None:
    kept = package_list.python_version(job.environment.prefix)
    if kept and kept.series != chosen:
        job.console.report(
            f"The environment keeps its Python {kept.series}. To change it, add --python {chosen}"
        )


def cuda_override(job: InstallJob) -> dict[str, str]:
    """With no driver to go by, conda refuses GPU builds, or takes CPU builds in silence."""
    if _OVERRIDE in os.environ or host.driver_version():
        return {}
    listed, wanted = job.project.conda, job.plan.cuda.cuda
    has_gpu_builds = any(
        "cpu" not in d.build and ("cuda" in d.build or packages.has_gpu_builds(d.name))
        for d in listed
    )
    if not has_gpu_builds or any(d.name == "cpuonly" for d in listed):
        return {}
    releases = cuda.matching(wanted) if wanted else list(cuda.releases())
    version = releases[-1].version.series if releases else wanted
    why = "as the project asks" if wanted else "the newest, since the project names none"
    job.console.report(
        f"This machine has no NVIDIA driver, so conda is told to solve for CUDA {version}, {why}.\n"
        f"For another version, set {_OVERRIDE}. For CPU builds, set it to an empty value."
    )
    return {_OVERRIDE: str(version)}
