"""pip's part of a sync: first what needs no compiler, then what is built against it."""

import logging
import os
import re
import shlex
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial

from cudaenv.catalog import known_limits
from cudaenv.environments import index_files
from cudaenv.environments.pip_calls import OLDEST_PYTHON_FOR_UV, PipInstaller, PipRequest
from cudaenv.errors import CudaenvError, InstallerError
from cudaenv.names import normalised
from cudaenv.packages import pip_syntax
from cudaenv.packages.frameworks import registry
from cudaenv.projects import python_package
from cudaenv.projects.lock.locked_packages import LockedPackages
from cudaenv.projects.source_packages import SourcePackage
from cudaenv.workflows import checkouts, half_installed, install_job, package_list, sync_record
from cudaenv.workflows.install_job import InstallJob
from cudaenv.workflows.pip_stages import stages_of
from cudaenv.workflows.uv_attempts import UvAttempts, UvCannotError

_log = logging.getLogger(__name__)

_SERVER_OPTION = re.compile(r"-[if]|--(.*index|find-links|trusted-host)")


def install(
    job: InstallJob, from_conda: list[str], bind_compiler: Callable[[], None]
) -> date | None:
    """Returns the date, which may have moved. `from_conda` are lines that conda could not serve."""
    project, prefix = job.project, job.environment.prefix
    stages, day = stages_of(project, job.locked), job.plan.date.day
    request = _request(job, [*stages.first, *from_conda])
    if not request.lines and not stages.builds:
        return day
    installer, before = _installer(job), package_list.versions(prefix)
    stages = stages._replace(
        builds=[checkouts.reused(job, installer.sources, p) for p in stages.builds]
    )
    builds = [*_install_lines(job, installer, request), *stages.builds]
    sync_record.note_sources(project, job.environment, project.pip.own_indexes)
    if not builds:
        return request.day or day
    if any(package.compiles_cuda for package in builds):
        bind_compiler()
    installed = package_list.versions(prefix)
    frameworks = (name for name in before if registry.for_requirement(name))
    is_stale = any(installed.get(name) != before[name] for name in frameworks)
    for package in builds:
        _build(job, installer, request, package, is_stale)
        if checkouts.is_made_for(package):
            sync_record.note_sources(project, job.environment, {package.name: package.line.text})
    # Also of those that an earlier sync built, since it may have stopped right after.
    listed = {package.name for package in builds if package.is_listed}
    own = {package.name for package in builds} - listed
    needed = [
        f"{name}=={version}"  # with its name alone, uv could take an index's package in its place
        for name, version in package_list.versions(prefix).items()
        if name in listed or name not in (*installed, *own)
    ]
    if needed and not job.locked:
        _log.debug("installing what these require: %s", needed)
        request.lines, request.left_out = [*request.lines, *needed], set()
        request.reinstall = set()
        for package in _install_lines(job, installer, request):
            _build(job, installer, request, package, is_stale)
    return request.day or day


def changes(job: InstallJob, from_conda: list[str]) -> list[str]:
    """What `install` would do to the packages that are there."""
    prefix, installer = job.environment.prefix, _installer(job)
    stages, installed = stages_of(job.project, job.locked), package_list.versions(prefix)
    request = _request(job, [*stages.first, *from_conda])
    found = [
        f"{package.name} {installed[package.name]} -> built from {package.line}"
        for package in stages.builds
        if package.name in installed
        if not (package.folder and package_list.is_installed_from(prefix, package.folder))
    ]
    if not _names_packages(request):
        return found
    if why := _why_not_uv(job, installer):
        return [*found, f"unknown: {why}, and pip cannot say beforehand what it will change"]
    try:
        planned = UvAttempts(job, installer, request, lambda names: None).plan()
    except UvCannotError:
        return [*found, "unknown: uv cannot do this, and pip cannot say what it will change"]
    return [*found, *planned.changes().values()]


def put_back(job: InstallJob, pins: Sequence[str]) -> None:
    """In the same way as they were installed, so that each comes from its own index."""
    earlier = sync_record.read(job.project, job.environment).safeguards
    if not set(earlier) <= set(sync_record.safeguards_of(job.project)):
        raise CudaenvError("an index or a hash that they were installed with is no longer stated")
    job = job._replace(locked=LockedPackages(None, None, "", "", pip=tuple(pins)))
    options = _options(PipRequest(stages_of(job.project, None).first))
    lines = [line for line in options if _SERVER_OPTION.match(line)]
    installer, request = _installer(job), PipRequest([*lines, *pins], with_dependencies=False)
    for package in _install_lines(job, installer, request):
        _build(job, installer, request, package, is_stale=False)


def _installer(job: InstallJob) -> PipInstaller:
    pip = job.project.pip
    lines = [
        line.text for line in (*pip.indexes, *(d.line for d in pip.dependencies)) if not line.index
    ]
    return PipInstaller(job.environment, job.project.pip_folder, pip.declared, lines)


def _request(job: InstallJob, lines: list[str]) -> PipRequest:
    pip = job.project.pip
    request = PipRequest(lines, day=job.plan.date.day)
    # An installed package does not say which index it came from.
    record = sync_record.read(job.project, job.environment)
    request.reinstall = {
        name
        for name, url in pip.own_indexes.items()
        if not sync_record.has_source(record, name, url)
    }
    # uv drops the hashes of a constraints file that another file includes.
    request.constraints = [d.line.text for d in pip.constraints if "--hash" in d.line.text]
    if job.locked:
        request.any_day = {package_list.split(pin)[0] for pin in job.locked.pip}
        request.with_dependencies = False
        return request
    request.constraints += pip.locked_lines
    request.overrides += pip.override_lines
    if job.has_new_date:
        pins = package_list.pip_pins(job.environment.prefix)
        request.reinstall |= {package_list.split(pin)[0] for pin in pins if "==" in pin}
    return request


def _names_packages(request: PipRequest) -> bool:
    return _options(request) != request.lines


def _why_not_uv(job: InstallJob, installer: PipInstaller) -> str:
    python = package_list.python_version(job.environment.prefix)
    if python and python.below(OLDEST_PYTHON_FOR_UV):
        return f"uv does not install into Python {python.series}"
    settings = installer.settings.only_for_pip
    return f"uv does not have pip's setting {settings[0]}" if settings else ""


def _install_lines(
    job: InstallJob, installer: PipInstaller, request: PipRequest
) -> list[SourcePackage]:
    """Returns the packages that uv has left for pip to build."""
    if not _names_packages(request):
        return []
    if why := _why_not_uv(job, installer):
        _install_with_pip(job, installer, request, why)
        return []

    mark = partial(sync_record.add_pending, job.project, job.environment)
    attempts = UvAttempts(job, installer, request, mark)
    try:
        attempts.install()
    except UvCannotError as error:
        half_installed.discard(job.project, job.environment, job.console)
        cause = [line.strip() for line in error.output.splitlines()[:2]]
        _install_with_pip(job, installer, request, " ".join(["uv stopped with this", *cause]))
        attempts.builds_for_pip.clear()
    main = job.project.pip.entries or [d.line for d in job.project.conda]
    return [
        SourcePackage((job.lines_for([name]) or main)[0], text, name, None, False, True)
        for name, text in attempts.builds_for_pip.items()
    ]


def _install_with_pip(
    job: InstallJob, installer: PipInstaller, request: PipRequest, why: str
) -> None:
    """pip cannot choose by date, so the catalog's dates and limits stand in."""
    prefix, console = job.environment.prefix, job.console
    if own := next((index for index in installer.declared if index.is_exclusive), None):
        raise CudaenvError(
            f"only uv can take {own.package or 'packages'} from {own.url} alone, but {why}",
            "pip could install other code of the same name, so it is not used in uv's place.",
        )
    installer.check_access(request.lines)
    dated = f", and {request.day} holds only for common packages" if request.day else ""
    console.report(f"{why}\nSo pip is used{'' if job.locked else dated}.")
    before = package_list.versions(prefix)
    free = [d for d in job.project.pip.dependencies if d.name not in before or job.has_new_date]
    limits = [] if job.locked else list(install_job.limits_at(free, request.day).values())
    limits += [f"{name}=={version}" for name, version in before.items() if name in job.kept]
    options = [] if request.with_dependencies else ["--no-deps"]
    try:
        with console.working("Installing packages with pip"):
            installer.install_with_pip(request.lines, [*request.constraints, *limits], *options)
        wanted = {
            broken.limit.dependency: broken.limit.requirement
            for broken in known_limits.broken_by(
                {} if job.locked else package_list.versions(prefix)
            )
            if job.may_downgrade(broken, before.get(broken.limit.dependency) == broken.found)
        }
        if wanted:
            installer.install_with_pip([*_options(request), *wanted.values()], [])
    except InstallerError as error:
        raise _pip_failure(job, error) from None


def _options(request: PipRequest) -> list[str]:
    return [line for line in request.lines if line.startswith("-") and not line.startswith("-r")]


def _pip_failure(job: InstallJob, error: InstallerError) -> CudaenvError:
    said = install_job.end_of(error.output)
    errors = " ".join(line for line in said if re.search(r"(?i)error|no matching|failed", line))
    words = {word.lower().replace("_", "-") for word in re.findall(r"[\w-]+", errors)}
    advice = ["Fix that, and run the command again."]
    return job.failure("pip install failed", said, job.lines_for(words), advice)


def _build(
    job: InstallJob,
    installer: PipInstaller,
    request: PipRequest,
    package: SourcePackage,
    is_stale: bool,
) -> None:
    """`is_stale`: the framework has changed, so an earlier build of it no longer fits."""
    prefix, label = job.environment.prefix, package.name or package.text
    is_rebuilt = is_stale and package.needs_framework
    is_in_place = package.folder and package_list.is_installed_from(prefix, package.folder)
    if checkouts.is_made_for(package) and is_in_place and not is_rebuilt:
        return
    options = ["--no-deps", *(["--force-reinstall"] if is_rebuilt else [])]
    if package.needs_framework or package.compiles_cuda:
        options.append("--no-cache-dir")  # a cached wheel may be for another framework or GPU
    verb = "Compiling" if package.compiles_cuda else "Installing"
    try:
        lines, pins = _lines_to_build(job, installer, request, package)
        is_built = False
        if not package.needs_framework:
            with job.console.working(f"{verb} {label}"):
                is_built = _builds_in_isolation(job, installer, package, lines, pins, options)
        if not is_built:
            _install_build_tools(job, installer, request, package)
            with job.console.working(f"{verb} {label} in the environment"):
                installer.install_with_pip(lines, pins, *options, *_without_isolation(job))
    except InstallerError as error:
        _build_failed(job, package, install_job.end_of(error.output))


def _build_failed(job: InstallJob, package: SourcePackage, said: list[str]) -> None:
    """The project's own package is not needed by a user who has named another file."""
    project, advice = job.project, ["Fix the error above, and run the command again."]
    is_own = not package.is_listed and not package.compiles_cuda
    if is_own and project.file and project.file.name not in python_package.FILES:
        if project.is_file_named:
            job.console.report(
                f"The project's own package could not be installed: {''.join(said[-1:])}\n"
                "Its code can still be run from its folder. --verbose shows the whole error."
            )
            return
        name = shlex.quote(os.path.relpath(project.file, project.folder))
        advice.append(f"To do without it, and run the code from its folder, add --file {name}")
    label = package.name or package.text
    raise job.failure(f"{label} could not be built", said, [package.line], advice) from None


def _lines_to_build(
    job: InstallJob, installer: PipInstaller, request: PipRequest, package: SourcePackage
) -> tuple[list[str], list[str]]:
    """The lines for pip, and its constraints."""
    options = [line for line in _options(request) if not line.startswith("-c")]
    if not index_files.name_in(package.text):
        return [*options, package.text], []
    installer.check_access(options, [package.name])
    if job.locked:
        pins = [pin for pin in job.locked.pip if pin.startswith(f"{package.name}==")]
    else:
        pins = _release_at_date(installer, request, package)
    lines = [*options, *(job.project.pip.hashed_lines(package.name)[:1] or [package.text])]
    if not any(i.is_exclusive and i.serves(package.name) for i in installer.indexes):
        return lines, pins
    if any("--hash" in line for line in lines):
        return [*lines, *installer.lines_for_all_indexes], pins
    return [*options, *installer.lines_by_hash([*lines, *pins])], []


def _release_at_date(
    installer: PipInstaller, request: PipRequest, package: SourcePackage
) -> list[str]:
    """pip would take today's release."""
    locked = [line for line in request.constraints if line.startswith(f"{package.name}==")]
    if locked or request.day is None:
        return locked
    return installer.release_at([*_options(request), package.text], request.day)


def _builds_in_isolation(
    job: InstallJob,
    installer: PipInstaller,
    package: SourcePackage,
    lines: list[str],
    pins: list[str],
    options: list[str],
) -> bool:
    # pip would take a private build tool's namesake from the public index.
    needs_uv = any(index.is_exclusive for index in installer.indexes)
    is_fetched_by_pip = checkouts.is_made_for(package) and not package.folder
    try:
        if needs_uv and not is_fetched_by_pip and not _why_not_uv(job, installer):
            installer.check_access([*lines, *package.build_requires])
            request = PipRequest(lines, pins, with_dependencies=False)
            installer.install(request, installer.plan(request))
        else:
            installer.install_with_pip(lines, pins, *options)
    except InstallerError:
        return False
    return True


def _without_isolation(job: InstallJob) -> list[str]:
    """Before 10, pip has no isolation and no such option."""
    pip = package_list.versions(job.environment.prefix).get("pip", "")
    return [] if package_list.is_older(pip, "10") else ["--no-build-isolation"]


def _install_build_tools(
    job: InstallJob, installer: PipInstaller, request: PipRequest, package: SourcePackage
) -> None:
    """Those that are installed are left as they are: the framework is among them."""
    if job.locked:
        return
    installed = package_list.versions(job.environment.prefix)
    stated = [*package.build_requires, "setuptools", "wheel"]
    missing = [
        text
        for text in stated
        if (parsed := pip_syntax.parsed(text)) and normalised(parsed.name) not in installed
    ]
    if missing:
        tools = PipRequest([*_options(request), *missing], request.constraints, day=request.day)
        _install_lines(job, installer, tools)
