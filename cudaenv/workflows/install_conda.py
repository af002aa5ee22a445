"""conda's part of a sync. Where a solve fails, the safe changes are tried."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TypeVar

from cudaenv.catalog import conda_substitutes, cuda, known_limits, packages
from cudaenv.environments import conda_history, conda_messages, conda_meta, pip_calls
from cudaenv.environments.conda_calls import Conda, CondaPlan
from cudaenv.environments.conda_messages import CondaFailure
from cudaenv.environments.conda_meta import CondaPackage
from cudaenv.errors import CudaenvError, InstallerError
from cudaenv.machine import host
from cudaenv.projects import ranges
from cudaenv.projects.dependencies import Dependency
from cudaenv.projects.project import Project
from cudaenv.versions import Version
from cudaenv.workflows import conda_channels, install_job, package_list
from cudaenv.workflows.install_job import InstallJob

_Result = TypeVar("_Result")

_OVERRIDE = "CONDA_OVERRIDE_CUDA"
_TRUST_CERTIFICATE = (
    "The server's certificate is not trusted. Behind a proxy, name the file with your site's "
    "certificates in ~/.condarc, as in: ssl_verify: /etc/ssl/certs/ca-certificates.crt"
)
_ANY_DRIVER = {_OVERRIDE: "99"}  # for builds that were chosen already
_NAMES_ITS_FILE = re.compile(r"\b(md5|sha256|url|channel)=|\.(conda|tar\.bz2)(#|$)")
_CHOOSES_VARIANT = re.compile(r"cuda|gpu|cpu|\*")
# pip builds with the environment's setuptools. These releases removed what older projects use.
_SETUPTOOLS_BEFORE = {date(2024, 5, 21): "setuptools<70", date(2025, 4, 27): "setuptools<80"}
# If pip puts an older one over conda's, a .pth file stays, and fails at each start of Python.
_SETUPTOOLS_WITH_PTH = Version((49, 2))


@dataclass
class _CondaRequest:
    specs: dict[Dependency, str]  # the project's lines, as they are asked for
    added: list[str]
    limits: list[str]  # by date; they are given up where the channels have no such release
    for_pip: list[str] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return [*self.specs.values(), *self.added, *self.limits]


def install(job: InstallJob) -> tuple[list[str], list[str]]:
    """Returns the channels, and lines for pip in place of packages that conda lacks."""
    project, prefix = job.project, job.environment.prefix
    if job.locked:
        if any(package_list.conda_differences(job.locked.conda, prefix)):
            install_exactly(job, job.locked.conda, job.locked.channels)
        return list(job.locked.channels), []
    if not project.conda and not uses_pip(project):
        return [], []
    program, before = Conda.find(), conda_meta.packages_in(prefix)
    request = _request(job, program, before)
    if not request.specs and not request.added:
        return [], []
    options, variables = conda_channels.options(project, program), _cuda_override(job)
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
        program, variables = Conda.find(), _ANY_DRIVER
        request = _CondaRequest({}, list(job.locked.conda), [])
    elif project.conda or uses_pip(project):
        program, variables = Conda.find(), _cuda_override(job)
        request = _request(job, program, conda_meta.packages_in(prefix))
    else:
        return CondaPlan({}, {}), []
    options = conda_channels.options(project, program, job.locked.channels if job.locked else ())

    def solve(specs: list[str]) -> CondaPlan:
        if not specs:
            return CondaPlan({}, {})
        return program.plan(prefix, [*options, *specs], _folder_of(project), variables)

    return _loosening(job, program, request, solve), request.for_pip


def _loosening(
    job: InstallJob, program: Conda, request: _CondaRequest, call: Callable[[list[str]], _Result]
) -> _Result:
    while True:
        try:
            return call(request.words)
        except InstallerError as error:
            failure = conda_messages.read(error.output)
            if not failure.is_solve or not _loosen(job, request, failure):
                raise _explained(job, program, failure) from None


def uses_pip(project: Project) -> bool:
    return bool(project.pip.lines or project.source_packages)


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


def _request(job: InstallJob, program: Conda, installed: Collection[str]) -> _CondaRequest:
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
    return _CondaRequest(specs, added, limits)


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


def _cuda_override(job: InstallJob) -> dict[str, str]:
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


def _loosen(job: InstallJob, request: _CondaRequest, failure: CondaFailure) -> bool:
    """Makes the next safe change to the request. False if none is left."""
    named = {*failure.missing, *failure.conflicting}
    if request.limits:
        kept = [spec for spec in request.limits if spec.partition("<")[0] not in named]
        limited = {spec.partition("<")[0] for spec in request.limits}
        if kept != request.limits or not set(failure.missing) - limited:
            request.limits = kept if kept != request.limits else []
            return True
    missing = [d for d in request.specs if d.name in failure.missing]
    # The channels have this version, but no build of it for this Python, or not what it requires.
    others = [d for d in request.specs if d.name in failure.conflicting and d.name != "python"]
    if not missing and ("python" in failure.conflicting or len(others) == 1):
        missing = others
    return _drop_builds(job, request, missing) or _substitute(job, request, missing)


def _drop_builds(job: InstallJob, request: _CondaRequest, missing: list[Dependency]) -> bool:
    """An export's builds belong to one channel, so they are all dropped together."""
    built = [
        d
        for d, text in request.specs.items()
        if d.build and text == d.line.text and not _CHOOSES_VARIANT.search(d.build)
        if not _NAMES_ITS_FILE.search(text)
    ]
    if not set(built) & set(missing):
        return False
    job.console.report(
        f"The channels do not have the build in {next(d for d in missing if d in built).line}\n"
        "Trying the same versions, with any build."
    )
    request.specs |= {d: f"{_channel_in(d)}{d.name} {d.bounds}" for d in built}
    return True


def _channel_in(dependency: Dependency) -> str:
    """With its two colons."""
    return "".join(dependency.line.text.rpartition("::")[:2])


def _substitute(job: InstallJob, request: _CondaRequest, missing: list[Dependency]) -> bool:
    substitutes = {d: conda_substitutes.of_package(d.name) for d in request.specs}
    groups = {substitutes[d].group for d in missing if substitutes[d].pip_name} - {""}
    moving = [d for d in request.specs if d in missing or substitutes[d].group in groups]
    lines = {d: _for_pip(d) for d in moving}
    if not moving or not all(lines[d] or substitutes[d].may_be_left_out for d in moving):
        return False
    if any(_channel_in(d) or _NAMES_ITS_FILE.search(d.line.text) for d in moving):
        return False
    for d in moving:
        del request.specs[d]
        how = f"pip installs {lines[d]} in its place" if lines[d] else "the line is left out"
        why = (
            "conda cannot install this"
            if d in missing
            else "it is built together with such a package"
        )
        job.console.report(f"{d.line}: {why}, so {how}")
    request.for_pip += filter(None, lines.values())
    moved = {d.name for d in moving}
    request.limits = [spec for spec in request.limits if spec.partition("<")[0] not in moved]
    if (request.for_pip or "pip" in moved) and "pip" not in request.added:
        request.added.append("pip")
    return True


def _for_pip(dependency: Dependency) -> str:
    """Empty if pip is not known to have the package, or cannot say this range."""
    name = conda_substitutes.of_package(dependency.name).pip_name
    clauses = []
    for clause in filter(None, dependency.bounds.strip("*").split(",")):
        match = re.fullmatch(r"(==|!=|<=|>=|~=|<|>|=|)(\d[\w.]*?)\.?\*?", clause)
        if match is None:
            return ""
        is_series = match[1] == "=" or (not match[1] and dependency.bounds.endswith("*"))
        clauses.append(f"=={match[2]}.*" if is_series else f"{match[1] or '=='}{match[2]}")
    return name and name + ",".join(clauses)


def _explained(job: InstallJob, program: Conda, failure: CondaFailure) -> CudaenvError:
    if not failure.is_solve:
        causes = [line for line in job.project.channels if f"/{line.text}/" in failure.reason]
        advice = ["Fix that, and run the command again."]
        if failure.distrusts_certificate:
            causes, advice = [], [_TRUST_CERTIFICATE]
        elif causes:
            advice = ["If this channel cannot be reached from here, remove its line."]
        said = install_job.end_of(failure.reason)
        return job.failure(f"{program.name} install failed", said, causes, advice)
    names = failure.missing or failure.conflicting
    causes = [d.line for d in job.project.conda if d.name in names]
    message = f"{program.name} found no set of packages that fits all the lines"
    if failure.missing:
        message = (
            f"conda's channels do not have {', '.join(failure.missing[:5])} as it is asked for"
        )
    said = install_job.start_of(failure.reason)
    return job.unsolvable(message, said, causes, _advice(job, program, failure))


def _advice(job: InstallJob, program: Conda, failure: CondaFailure) -> Iterator[str]:
    channels = conda_channels.names(job.project, program)
    if not failure.missing:
        yield "Loosen or remove the version in one of these lines."
        if "python" in failure.conflicting and not job.locked:
            yield "If it is the Python that does not fit, choose another with --python VERSION."
        return
    for name in failure.missing[:5]:
        substitute = conda_substitutes.of_package(name)
        if substitute.channel and substitute.channel not in channels:
            yield f"{name} is also in the channel {substitute.channel}: add that under `channels:`."
        elif substitute.pip_name and not job.locked:
            yield f"pip has {name} as {substitute.pip_name}: move the line under `- pip:`."
    if "conda-forge" not in channels:
        yield "conda-forge has most packages: add it under `channels:`."
    if not job.locked:
        yield "Check the name and the version. If pip has the package, move it under `- pip:`."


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
            raise _explained(job, program, failure) from None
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
            _call(job, program, [*options, *pins], _ANY_DRIVER)
    except InstallerError as error:
        raise _explained(job, program, conda_messages.read(error.output)) from None


def add(job: InstallJob, spec: str) -> bool:
    """False if the channels have no such package that fits the installed ones."""
    program, pins = Conda.find(), package_list.conda_pins(job.environment.prefix)
    kept = [pin for pin in pins if job.lines_for([package_list.split(pin)[0]]) or "python=" in pin]
    try:
        _call(
            job, program, [*conda_channels.options(job.project, program), *kept, spec], _ANY_DRIVER
        )
    except InstallerError as error:
        failure = conda_messages.read(error.output)
        if not failure.is_solve:
            raise _explained(job, program, failure) from None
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
        _call(job, program, [*options, *specs], _ANY_DRIVER)
