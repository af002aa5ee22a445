"""Where a package is not made for the Python that `sync` chose."""

from dataclasses import replace

from cudaenv.installers.failure import Failure, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.requirement import added
from cudaenv.sync.repairs import dates
from cudaenv.sync.repairs.base import LookUp, Repaired
from cudaenv.versions import Version

_MOST_CHANGES = 2


def nearest_that_fits(failure: Failure, request: PackageRequest, look_up: LookUp) -> Version | None:
    """None if that is the present one."""
    now, as_wheel = failure.python, failure.trouble is Trouble.NOT_BUILT
    if now is None or not failure.packages or (as_wheel and not failure.bounds):
        return None
    pythons = sorted(request.pythons, key=lambda python: abs(python.parts[1] - now.parts[1]))
    text = failure.packages[0] + failure.bounds
    found = next((python for python in pythons if look_up.exists(text, python, as_wheel)), None)
    return None if found == now else found


def change_python(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired | None:
    python = nearest_that_fits(failure, request, look_up) if request.may_change_python else None
    if python is None:
        return None
    reason = f"{failure.packages[0]}{failure.bounds} needs Python {python}"
    others = (r for r in request.requirements if not (r.name == "python" and r.reason))
    settled = request.settled | {f"changed from Python {failure.python}"}
    request = replace(
        request,
        requirements=(*others, added("python", f"={python}", reason, by_conda=True)),
        python=python,
        kept=request.kept and dates.for_another_python(request.kept),
        settled=settled,
        may_change_python=sum(key.startswith("changed from") for key in settled) < _MOST_CHANGES,
    )
    return Repaired(request, f"Changing the Python: {reason}")
