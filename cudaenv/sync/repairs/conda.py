"""Where conda finds no solution, or one that does not fit pip's lines or the GPU."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from cudaenv.catalog import conda_substitutes, import_names
from cudaenv.installers import conda_channels
from cudaenv.installers.conda_records import InChannel
from cudaenv.installers.failure import Failure
from cudaenv.installers.request import PackageRequest, key_of, missing_for_pip
from cudaenv.projects import ranges
from cudaenv.projects.requirement import Line, Requirement, added
from cudaenv.projects.syntax import matchspec, pip_lines
from cudaenv.sync.repairs import dates, pythons
from cudaenv.sync.repairs.base import LookUp, Repaired
from cudaenv.versions import Version

_NAMES_ITS_FILE = re.compile(r"\b(md5|sha256|url|channel)=|\.(conda|tar\.bz2)(#|$)")
_CHOOSES_VARIANT = re.compile(r"cuda|cu\d|gpu|cpu|rocm|\*")
_GPU_BUILDS = ("*cuda*", "*gpu*", "*cu1*")
# If pip puts an older setuptools over a later one, a .pth file stays, and fails at each start.
_SAFE_TO_REPLACE = {"setuptools": "<49.2"}
_FOR_BUILD = "to be built"  # ends the reason of a package that conda installs in pip's place


def give_up_kept_versions(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """First those that conda names. Each try takes seconds, so then all."""
    if request.kept is None or not request.kept.conda:
        return None
    fewer = request.without_kept(*failure.absent, *failure.packages)
    if fewer.kept != request.kept and "kept versions" not in request.settled:
        # pip's versions have no part in this.
        kept = fewer.kept and replace(fewer.kept, pip=request.kept.pip)
        return Repaired(replace(request, kept=kept, settled=request.settled | {"kept versions"}))
    return Repaired(replace(request, kept=replace(request.kept, conda=())))


def give_up_limits(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """Those that conda names, or else all. None is at fault if a line's package is absent."""
    limits = [limit for limit in request.limits if limit.by_conda]
    named = [limit for limit in limits if limit.name in (*failure.absent, *failure.packages)]
    gone = named or ([] if failure.absent else limits)
    return Repaired(request.without_limits(gone)) if gone else None


def leave_to_pip_after_all(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    tried = [line for line in request.conda if line.reason.endswith(_FOR_BUILD)]
    if not tried:
        return None
    others = tuple(line for line in request.requirements if line not in tried)
    settled = request.settled | set(map(key_of, tried))
    reason = f"conda cannot install {tried[0].name} beside the rest"
    return Repaired(replace(request, requirements=others, settled=settled), reason)


def _at_fault(failure: Failure, request: PackageRequest) -> list[Requirement]:
    lines = [line for line in request.conda if not line.reason]
    absent = [line for line in lines if line.name in failure.absent]
    # The channels have this version, but no build of it for this Python, or not what it requires.
    others = [line for line in lines if line.name in failure.packages and line.name != "python"]
    return absent or (others if "python" in failure.packages or len(others) == 1 else [])


def drop_builds(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """An export's builds belong to one channel, so they are all dropped together."""
    built = [
        line
        for line in request.conda
        if line.build
        and not _CHOOSES_VARIANT.search(line.build)
        and not _NAMES_ITS_FILE.search(line.text)
    ]
    gone = [line for line in _at_fault(failure, request) if line in built]
    if not gone:
        return None
    lines = (_in_any_build(line) if line in built else line for line in request.requirements)
    reason = (
        f"The channels do not have the build in {gone[0].line}\n"
        "Trying the same versions, with any build."
    )
    return Repaired(replace(request, requirements=tuple(lines)), reason)


def _in_any_build(line: Requirement) -> Requirement:
    channel = conda_channels.named_by(line)
    text = f"{channel}{channel and '::'}{line.name} {line.bounds}"
    return replace(line, line=replace(line.line, text=text), build="")


def substitute(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """pip installs it, with the packages that are built together with it."""
    faulty = _at_fault(failure, request)
    known = {line: conda_substitutes.of_package(line.name) for line in request.conda}
    groups = {known[line].group for line in faulty if known[line].pip_name} - {""}
    moving = {
        line: for_pip(line) for line in known if line in faulty or known[line].group in groups
    }
    if not moving or not all(new or known[line].may_be_left_out for line, new in moving.items()):
        return None
    if any(conda_channels.named_by(line) or _chooses_gpu(line, faulty) for line in moving):
        return None
    reasons = []
    for line, new in moving.items():
        why = (
            "conda cannot install this"
            if line in faulty
            else "it is built together with such a package"
        )
        how = f"pip installs {new.text} in its place" if new else "the line is left out"
        reasons.append(f"{line.line}: {why}, so {how}")
    of_pip, moved = list(filter(None, moving.values())), {line.name for line in moving}
    lines = [line for line in request.requirements if line not in moving]
    if of_pip or "pip" in moved:
        lines += missing_for_pip(lines)
    request = request.without_limits(limit for limit in request.limits if limit.name in moved)
    request = replace(request.without_kept(*moved), requirements=(*lines, *of_pip))
    limits = dates.limits_at(of_pip, request.day) if request.why_not_uv else ()
    return Repaired(request.limited(limits), "\n".join(reasons))


def _chooses_gpu(line: Requirement, faulty: list[Requirement]) -> bool:
    """pip's package may be for another CUDA than the build string asks for."""
    return bool(
        _NAMES_ITS_FILE.search(line.text) or (line in faulty and re.search(r"cu\d", line.build))
    )


def for_pip(line: Requirement) -> Requirement | None:
    """None if pip is not known to have the package, or cannot say this range."""
    name = conda_substitutes.of_package(line.name).pip_name
    bounds = matchspec.bounds_for_pip(line)
    if not name or bounds is None:
        return None
    try:
        found = pip_lines.requirement_in(Line.in_no_file(name + bounds))
    except ValueError:
        return None
    return replace(found, line=line.line) if found else None


def take_deleted_release(
    failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    """conda-forge keeps releases that pip's index has deleted."""
    for name in filter(import_names.is_listed, (*failure.absent, *failure.too_new)):
        key = f"deleted {name}"
        if key in request.settled or not (
            failure.python and dates.is_deleted(name, failure.python, request, look_up)
        ):
            continue
        found = _of_the_time(look_up.in_conda(name), name, request, failure.python)
        if found is None:
            continue
        reason = f"the index no longer has the releases of {request.stated(name)[0].line}"
        request = request.requiring(added(name, f"={found.version}", reason, by_conda=True))
        request = replace(request, settled=request.settled | {key})
        reasons = [f"Taking conda's {name} {found.version}: {reason}"]
        if request.day and found.day > request.day and not request.is_day_given:
            request = replace(request, day=found.day)
            reasons.append(f"So the date moves to {found.day}, when that came out.")
        if found.python != failure.python:
            why = f"conda has {name} {found.version} for Python {found.python}"
            request, said = pythons.changed(request, found.python, why, failure.python)
            reasons.append(said)
        return Repaired(request, "\n".join(reasons))
    return None


def _of_the_time(
    builds: Sequence[InChannel], name: str, request: PackageRequest, python: Version | None
) -> InChannel | None:
    """The one that is nearest to the date."""
    day = request.day or date.today()
    pythons = request.pythons if request.may_change_python else (python,)
    fitting = [
        build
        for build in builds
        if build.python in pythons
        and all(ranges.allows(r, build.version) for r in request.stated(name))
        and (not request.day or build.day - day < dates.ANOTHER_TIME)
    ]
    own = [build for build in fitting if build.python == python] or fitting
    return min(own, key=lambda build: abs(build.day - day), default=None)


def take_gpu_build(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    """conda takes the newest release, even where only an older one has a build for the GPU."""
    name = failure.packages[0]
    for build in _GPU_BUILDS:
        limit = added(name, f"=*={build}", "the project asks for CUDA", by_conda=True)
        if key_of(limit) not in request.settled:
            return Repaired(request.without_kept(name).limited([limit]))
    return Repaired(request, f"No GPU build of {name} fits, so conda installs {failure.text}")


def fit_conda_to_pip(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """conda is asked for a version that pip's packages accept.

    If it has none, pip's takes its place, as with `conda env create`. conda's other packages must
    then accept that one, which `objections` sees to.
    """
    for wanted in (wanted for wanted in failure.wanted if wanted.name in failure.of_conda):
        there = failure.of_conda[wanted.name]
        limit = added(
            there.package, wanted.bounds.replace("===", "=="), wanted.origin, by_conda=True
        )
        is_plain = wanted.bounds and not wanted.address and "+" not in wanted.bounds
        if is_plain and key_of(limit) not in request.settled and limit not in request.limits:
            again = request.settled - {failure.key}
            return Repaired(
                replace(request.without_kept(there.package).limited([limit]), settled=again)
            )
        is_pinned = any(line.bounds for line in request.conda if line.name == there.package)
        if not wanted.reason or not is_pinned:
            request = replace(request, replacing_conda=request.replacing_conda | {wanted.name})
            bounds = _SAFE_TO_REPLACE.get(there.package)
            if bounds and not ranges.allows(wanted, bounds[1:]) and ranges.has_ceiling(wanted):
                request = request.limited([added(there.package, bounds, "pip replaces it", True)])
            return Repaired(request, f"conda cannot install {wanted.text}, so pip does")
    return None


def take_condas_as_given(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    """Its files have shown that a conda package has one of pip's under another name."""
    seen = {name: failure.of_conda[name] for name in failure.packages}
    return Repaired(replace(request, of_conda={**request.of_conda, **seen}))
