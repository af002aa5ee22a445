"""Makes an environment's packages match a project's files. It never asks to remove one."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cudaenv.catalog import conda_substitutes
from cudaenv.environments import conda_meta, unfinished
from cudaenv.errors import CudaenvError, CutShortError
from cudaenv.packages import site
from cudaenv.packages.site import Site
from cudaenv.projects.infer.project_python import ProjectPython
from cudaenv.projects.project import Project
from cudaenv.system import files
from cudaenv.workflows import (
    half_installed,
    install_conda,
    install_pip,
    package_list,
    project_environment,
    sync_record,
)
from cudaenv.workflows.install_job import InstallJob, OtherPythonError

_MOST_PYTHONS = 3
_UNFINISHED = "The environment is unfinished until a sync succeeds. The lock is unchanged."


def install(
    job: InstallJob, before_pip: Callable[[], None], bind_compiler: Callable[[], None]
) -> None:
    """If it fails in an environment that was in use, the earlier versions are put back."""
    prefix = job.environment.prefix
    conda_pins = () if job.is_new else package_list.conda_pins(prefix)
    pip_pins = () if job.is_new else package_list.pip_pins(prefix)
    was_unfinished = unfinished.mark_of(job.environment).exists()
    try:
        for attempt in range(1, _MOST_PYTHONS + 1):
            try:
                _install(job, before_pip, bind_compiler)
                return
            except OtherPythonError as error:
                job.console.report(f"Changing the Python: {error.message}")
                python = ProjectPython(error.python, f"python={error.python}", error.message)
                plan = replace(job.plan, python=python)
                job = job._replace(plan=plan, may_change_python=attempt + 1 < _MOST_PYTHONS)
    except CudaenvError as error:
        if not job.is_new:
            may_be_whole = not was_unfinished and not isinstance(error, CutShortError)
            error.hint = (
                f"{error.hint}\n{_restore(job, conda_pins, pip_pins, may_be_whole)}".strip()
            )
        raise


def changes(job: InstallJob) -> list[str]:
    """What `install` would do to the packages that are there. It changes nothing."""
    planned, for_pip = install_conda.plan(job)
    found, of_pip = (
        list(planned.changes().values()),
        package_list.installed_by_pip(job.environment.prefix),
    )
    found += [
        f"{of_pip[name].label} (pip) -> {package}"
        for package in planned.added.values()
        if (name := conda_substitutes.of_package(package.name).pip_name or package.name) in of_pip
    ]
    old, new = (listed.get("python") for listed in planned)
    if old and new and old.version.split(".")[:2] != new.version.split(".")[:2]:
        return [*found, *(f"{d.label} (pip) would no longer import" for d in of_pip.values())]
    return (
        [*found, *install_pip.changes(job, for_pip)] if job.environment.python.exists() else found
    )


def _install(
    job: InstallJob, before_pip: Callable[[], None], bind_compiler: Callable[[], None]
) -> None:
    earlier_site = site.find_in(job.environment.prefix)
    channels, for_pip = _with_conda(job)
    _tell_of_packages_left_in(job, earlier_site)
    half_installed.discard(job.project, job.environment, job.console)
    _set_variables(job.project, job.environment.prefix)
    before_pip()
    day = install_pip.install(job, for_pip, bind_compiler)
    earlier = sync_record.read(job.project, job.environment).channels
    sync_record.update(job.project, job.environment, day=day, channels=tuple(channels) or earlier)


def _tell_of_packages_left_in(job: InstallJob, earlier: Site | None) -> None:
    now = site.find_in(job.environment.prefix)
    if earlier and now and earlier.path != now.path and earlier.distributions and not job.is_new:
        job.console.report(
            f"Python {now.python} does not see the pip packages of Python {earlier.python}: "
            f"{', '.join(earlier.by_name)}\nThey stay in {earlier.path}, until you delete that."
        )


def _with_conda(job: InstallJob) -> tuple[list[str], list[str]]:
    """The start is recorded first, so that the next sync can repair what a kill leaves."""
    project, environment, prefix = job.project, job.environment, job.environment.prefix
    known = sync_record.read(project, environment).incomplete_before
    was_interrupted = known is not None
    project_environment.add_history(environment)
    if known is None:
        known = tuple(package.name for package in conda_meta.incomplete_packages(prefix))
    sync_record.begin_changes(project, environment, incomplete_before=known)
    try:
        result = install_conda.install(job)
    except BaseException:
        if not install_conda.damaged_packages(prefix, known):  # conda rolled back
            sync_record.update(project, environment, incomplete_before=None)
        raise
    if was_interrupted:
        install_conda.repair(job, known)
    sync_record.update(project, environment, incomplete_before=None)
    return result


def _restore(
    job: InstallJob, conda_pins: tuple[str, ...], pip_pins: tuple[str, ...], may_be_whole: bool
) -> str:
    """Says how the environment is left."""
    project, environment, prefix = job.project, job.environment, job.environment.prefix
    job = job._replace(kept=frozenset())
    try:
        if any(package_list.conda_differences(conda_pins, prefix)):
            job.console.report("Putting back the earlier conda packages")
            install_conda.install_exactly(job, conda_pins)
        half_installed.discard(project, environment, job.console)
        if changed := {d.name for d in package_list.pip_differences(pip_pins, prefix)}:
            job.console.report("Putting back the earlier pip packages")
            install_pip.put_back(job, [p for p in pip_pins if package_list.split(p)[0] in changed])
    except (CudaenvError, OSError) as error:
        return f"Some earlier packages could not be put back: {error}\n{_UNFINISHED}"
    if not may_be_whole or sync_record.read(project, environment).incomplete_before is not None:
        return _UNFINISHED
    sync_record.end_changes(project, environment)
    return "The environment has its earlier versions, and the lock is unchanged."


def _set_variables(project: Project, prefix: Path) -> None:
    """Where `conda env config vars set` keeps them. micromamba has that command only from 2.5."""
    if not project.variables:
        return
    path = prefix / "conda-meta/state"
    try:
        state = json.loads(files.read_bytes(path) or b"{}") if os.path.lexists(path) else {}
        state["env_vars"] = state.get("env_vars", {}) | project.variables
    except (ValueError, TypeError, AttributeError):
        raise CudaenvError(
            f"{path} is damaged, so the project's variables cannot be added to it",
            "Fix that JSON file or remove it, and run the command again.",
        ) from None
    files.write(path, json.dumps(state, indent=4))
