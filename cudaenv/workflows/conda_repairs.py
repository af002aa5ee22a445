"""The safe changes to a request that conda cannot solve."""

import re

from cudaenv.catalog import conda_substitutes
from cudaenv.environments.conda_messages import CondaFailure
from cudaenv.projects.requirement import Requirement
from cudaenv.workflows.conda_request import CondaRequest
from cudaenv.workflows.install_job import InstallJob

_NAMES_ITS_FILE = re.compile(r"\b(md5|sha256|url|channel)=|\.(conda|tar\.bz2)(#|$)")
_CHOOSES_VARIANT = re.compile(r"cuda|gpu|cpu|\*")


def loosen(job: InstallJob, request: CondaRequest, failure: CondaFailure) -> bool:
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


def _drop_builds(job: InstallJob, request: CondaRequest, missing: list[Requirement]) -> bool:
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


def _channel_in(dependency: Requirement) -> str:
    """With its two colons."""
    return "".join(dependency.line.text.rpartition("::")[:2])


def _substitute(job: InstallJob, request: CondaRequest, missing: list[Requirement]) -> bool:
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


def _for_pip(dependency: Requirement) -> str:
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
