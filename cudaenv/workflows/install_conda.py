"""conda's part of a sync: each call that changes the environment, or says what would change."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

from cudaenv.catalog import known_limits
from cudaenv.environments import conda_history, conda_messages, conda_meta, pip_calls
from cudaenv.environments.conda_calls import Conda, CondaPlan
from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.errors import CudaenvError, InstallerError
from cudaenv.projects.project import Project
from cudaenv.workflows import (
    conda_channels,
    conda_failures,
    conda_repairs,
    conda_request,
    package_list,
)
from cudaenv.workflows.conda_request import CondaRequest
from cudaenv.workflows.install_job import InstallJob

_Result = TypeVar("_Result")


def install(job: InstallJob) -> tuple[list[str], list[str]]:
    """Returns the channels, and lines for pip in place of packages that conda lacks."""
    project, prefix = job.project, job.environment.prefix
    if job.locked:
        if any(package_list.conda_differences(job.locked.conda, prefix)):
            install_exactly(job, job.locked.conda, job.locked.channels)
        return list(job.locked.channels), []
    if not project.conda and not conda_request.uses_pip(project):
        return [], []
    program, before = Conda.find(), conda_meta.packages_in(prefix)
    request = conda_request.of(job, program, before)
    if not request.specs and not request.added:
        return [], []
    options, variables = conda_channels.options(project, program), conda_request.cuda_override(job)
    with job.console.working(f"Installing packages with {program.name}"):
        _loosening(
            job, program, request, lambda specs: _call(job, program, [*options, *specs], variables)
        )
        _keep_known_limits(job, program, [*options, *request.words], variables, before)
    _report_changes(job, before)
    return conda_channels.names(project, program), request.for_pip


def plan(job: InstallJob) -> tuple[CondaPlan, list[str]]:
    """What `install` would do, and the lines that it would leave to pip."""
    project, prefix = job.project, job.environment.prefix
    if job.locked:
        if not any(package_list.conda_differences(job.locked.conda, prefix)):
            return CondaPlan({}, {}), []
        program, variables = Conda.find(), conda_request.ANY_DRIVER
        request = CondaRequest({}, list(job.locked.conda), [])
    elif project.conda or conda_request.uses_pip(project):
        program, variables = Conda.find(), conda_request.cuda_override(job)
        request = conda_request.of(job, program, conda_meta.packages_in(prefix))
    else:
        return CondaPlan({}, {}), []
    options = conda_channels.options(project, program, job.locked.channels if job.locked else ())

    def solve(specs: list[str]) -> CondaPlan:
        if not specs:
            return CondaPlan({}, {})
        return program.plan(prefix, [*options, *specs], _folder_of(project), variables)

    return _loosening(job, program, request, solve), request.for_pip


def _loosening(
    job: InstallJob, program: Conda, request: CondaRequest, call: Callable[[list[str]], _Result]
) -> _Result:
    while True:
        try:
            return call(request.words)
        except InstallerError as error:
            failure = conda_messages.read(error.output)
            if not failure.is_solve or not conda_repairs.loosen(job, request, failure):
                raise conda_failures.explained(job, program, failure) from None


def _folder_of(project: Project) -> Path:
    """As for conda, relative paths start at the file that has them."""
    return project.file.parent if project.file else project.folder


def _call(job: InstallJob, program: Conda, arguments: list[str], variables: dict[str, str]) -> None:
    prefix, folder = job.environment.prefix, _folder_of(job.project)
    # Where conda refuses a conflict, mamba removes the package that the user had asked for.
    by_hand = conda_history.named_by_hand(prefix) if program.is_libmamba else set()
    if job.kept or by_hand & set(conda_meta.packages_in(prefix)):
        planned = program.plan(prefix, arguments, folder, variables)
        job.check_only_adds(planned.changes())
        if lost := sorted(by_hand & set(planned.removed) - set(planned.added)):
            _ask_before_removing(job, program, lost)
    with program.alone_in_cache(job.console.report):
        program.install(prefix, arguments, folder, variables)


def _ask_before_removing(job: InstallJob, program: Conda, names: list[str]) -> None:
    problem = f"{program.name} would remove {', '.join(names)}, which you installed"
    if not job.console.confirm(f"To fit the project's lines, {problem}. Go on?"):
        raise CudaenvError(
            problem, "It conflicts with the project's lines. To allow that, add --yes."
        )


def _keep_known_limits(
    job: InstallJob,
    program: Conda,
    arguments: list[str],
    variables: dict[str, str],
    before: dict[str, CondaPackage],
) -> None:
    """Which releases conda takes for an open range is known only after its solve."""
    prefix = job.environment.prefix
    now = {name: package.version for name, package in conda_meta.packages_in(prefix).items()}
    limits = [
        broken.limit.requirement
        for broken in known_limits.broken_by(package_list.versions(prefix) | now, by_conda=True)
        if broken.limit.dependency in now
        and job.may_downgrade(broken, was_there=broken.limit.dependency in before)
    ]
    try:
        if limits:
            _call(job, program, [*arguments, *limits], variables)
    except InstallerError as error:
        failure = conda_messages.read(error.output)
        if not failure.is_solve:
            raise conda_failures.explained(job, program, failure) from None
        job.console.report(f"{program.name} cannot install {' '.join(limits)} beside the rest")


def _report_changes(job: InstallJob, before: dict[str, CondaPackage]) -> None:
    after = conda_meta.packages_in(job.environment.prefix)
    for name, package in before.items():
        if after.get(name) != package and not job.is_new:
            job.console.report(f"  {package} -> {after.get(name) or 'removed'}")


def install_exactly(job: InstallJob, pins: Sequence[str], channels: Sequence[str] = ()) -> None:
    program = Conda.find()
    options = conda_channels.options(job.project, program, channels)
    try:
        with job.console.working(f"Installing the exact packages with {program.name}"):
            _call(job, program, [*options, *pins], conda_request.ANY_DRIVER)
    except InstallerError as error:
        raise conda_failures.explained(job, program, conda_messages.read(error.output)) from None


def add(job: InstallJob, spec: str) -> bool:
    """False if the channels have no such package that fits the installed ones."""
    program, pins = Conda.find(), package_list.conda_pins(job.environment.prefix)
    kept = [pin for pin in pins if job.lines_for([package_list.split(pin)[0]]) or "python=" in pin]
    options = conda_channels.options(job.project, program)
    try:
        _call(job, program, [*options, *kept, spec], conda_request.ANY_DRIVER)
    except InstallerError as error:
        failure = conda_messages.read(error.output)
        if not failure.is_solve:
            raise conda_failures.explained(job, program, failure) from None
        return False
    return True


def damaged_packages(prefix: Path, known: Collection[str]) -> list[CondaPackage]:
    """`known` packages lacked files before: pip has replaced them, or the user meant it."""
    return [p for p in conda_meta.incomplete_packages(prefix) if p.name not in known]


def repair(job: InstallJob, known: Collection[str]) -> None:
    """After a kill, conda takes a package that it had half removed for a whole one."""
    prefix = job.environment.prefix
    damaged = damaged_packages(prefix, known)
    if not damaged:
        return
    program, specs = Conda.find(), list(map(str, damaged))
    job.console.report(f"The last sync was interrupted. Installing again: {' '.join(specs)}")
    # libmamba cannot reinstall by name from some channels, and conda cannot by address.
    if program.is_libmamba:
        addresses = [conda_meta.record_of(prefix, package)["url"] for package in damaged]
        with pip_calls.file_of(["@EXPLICIT", *addresses]) as name:
            _call(job, program, ["--file", name], {})
    else:
        options = ["--force-reinstall", "--no-deps", *conda_channels.options(job.project, program)]
        _call(job, program, [*options, *specs], conda_request.ANY_DRIVER)
