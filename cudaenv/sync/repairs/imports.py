"""Where the project's own imports fail, or a package that was added for them does not fit."""

from dataclasses import replace

from cudaenv.installers import uv_messages
from cudaenv.installers.failure import Failure, Stage
from cudaenv.installers.request import PackageRequest
from cudaenv.projects import ranges
from cudaenv.projects.infer import project_date, project_python
from cudaenv.sync.gpus import pins
from cudaenv.sync.repairs import dates, pythons
from cudaenv.sync.repairs.base import LookUp, Repaired
from cudaenv.versions import Version


def _noted(failure: Failure, request: PackageRequest) -> PackageRequest:
    return replace(request, for_imports=(*request.for_imports, *failure.wanted))


def add_package(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    request = _noted(failure, request.requiring(*failure.wanted))
    return Repaired(request, f"Adding {failure.wanted[0].text}: {failure.text}")


def take_other_release(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    """cudaenv's earlier limits on these packages give way."""
    names = {limit.name for limit in failure.wanted}
    reason = f"Taking {', '.join(limit.text for limit in failure.wanted)}: {failure.text}"
    earlier = [
        old for old in request.limits if old.name in names and _is_opposed(old.bounds, failure)
    ]
    request = _without_pins(failure, request.without_limits(earlier).without_kept(*names))
    request = _noted(failure, request.limited(failure.wanted))
    if failure.day and request.day and failure.day > request.day and not request.is_day_given:
        day = min(failure.day + project_date.AFTER_A_RELEASE, project_date.today())
        return Repaired(replace(request, day=day), f"{reason}\nSo the date moves to {day}.")
    later = {limit.name for limit in failure.wanted if limit.is_exact}
    return Repaired(replace(request, any_day=request.any_day | later), reason)


def _without_pins(failure: Failure, request: PackageRequest) -> PackageRequest:
    """Only --port finds a release that a line rules out."""
    for limit in failure.wanted if request.moves and request.gpu.may_port else ():
        release = str(Version.find(limit.bounds))
        lines = (line for line in pins.lines_of(request) if line.name == limit.name)
        if against := [line for line in lines if not ranges.allows(line, release)]:
            request = pins.set_free(request, against, "an import fails with it")
    return request


def _is_opposed(bounds: str, failure: Failure) -> bool:
    return not (bounds.startswith("<") and failure.wanted[0].bounds.startswith("<"))


def take_other_python(
    failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    wanted = failure.wanted[0]
    for python in pythons.by_distance(request, failure.python):
        if wanted.name == "python" and project_python.allows(wanted, python):
            return pythons.changed(request, python, failure.text, failure.python)
        exact = wanted.text.replace("<=", "==")
        if wanted.name != "python" and look_up.exists(exact, python, as_wheel=True):
            moved = take_other_release(failure, request, look_up)
            changed = pythons.changed(
                moved.request, python, f"{exact} needs Python {python}", failure.python
            )
            return Repaired(changed.request, f"{moved.reason}\n{changed.reason}")
    return None


def leave_out_dependency(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    name = failure.packages[0]
    request = replace(_noted(failure, request), left_out=request.left_out | {name})
    return Repaired(request, f"Leaving out {name}, which no line asks for: {failure.text}")


def allow_later_dependencies(
    failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    """A release from after the date may need others that are."""
    later = (limit for limit in request.for_imports if limit.is_exact and limit in request.limits)
    if not any(uv_messages.mentions(failure, limit.name) for limit in later):
        return None
    return dates.ignore_date_for_some(failure, request, look_up)


def leave_out_inferred(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """One that no entry point needs. If it is needed after all, the check of the imports tells."""
    by_conda = failure.stage is Stage.CONDA
    lines = request.conda if by_conda else request.all_pip
    optional = [line for line in lines if request.inferred.get(line.name) is False]
    named = [line for line in optional if line.name in (*failure.absent, *failure.packages)]
    named = named or [line for line in optional if uv_messages.mentions(failure, line.name)]
    if not named:
        return None
    reason = (
        f"Leaving out {named[0].name}, which cannot be installed beside the rest ({named[0].line})"
    )
    return Repaired(request.without(named[0].name), reason)


def leave_to_other_package(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    name, other = failure.packages
    return Repaired(request.without(name), f"Leaving out {name}, since {other} has the same module")
