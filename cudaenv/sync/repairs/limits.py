"""The limits that cudaenv adds and gives up, and the pins that win."""

import re
from dataclasses import replace
from datetime import date

from cudaenv.installers import uv_messages
from cudaenv.installers.failure import Failure
from cudaenv.installers.request import PackageRequest, key_of
from cudaenv.projects.requirement import Requirement, added
from cudaenv.sync.repairs.base import LookUp, Repaired
from cudaenv.versions import Version

_PIP_CHECKS_CONFLICTS = date(2020, 11, 30)  # pip 20.3
_PRE_RELEASE = re.compile(r"==([\d.]*\d)[-._]?(?:a|b|rc|alpha|beta)[-._]?\d*")


def add_limit(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired:
    return Repaired(request.limited(failure.wanted).without_kept(*failure.packages))


def keep_known_limit(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """A line of the project counts for more than the catalog's limit."""
    limit = failure.wanted[0]
    if any(_rules_out(line, limit) for line in request.requirements if line.name == limit.name):
        return None
    if any(key_of(old) == key_of(limit) for old in request.limits):
        return None  # another package has asked for it already
    pins = (old for old in request.limits if old.name == limit.name and old.is_exact)
    request = request.without_limits(pins).without_kept(limit.name).limited([limit])
    return Repaired(request, f"Taking {limit.text}: {failure.text}")


def _rules_out(line: Requirement, limit: Requirement) -> bool:
    """Whether it allows no release below a limit such as <2."""
    top = Version.find(limit.bounds)
    floor = Version.find(line.bounds) if line.bounds[:1] not in "<!" else None
    return bool(top and floor and floor >= top)


def give_up_a_limit(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    of_pip = [limit for limit in request.limits if not limit.by_conda]
    name = next((limit.name for limit in of_pip if uv_messages.mentions(failure, limit.name)), None)
    last = [limit for limit in of_pip if limit.name == name][-1:]
    if not last:
        return None
    reason = f"{last[0].text} does not fit the rest, so it is not taken ({last[0].line})"
    return Repaired(request.without_limits(last), reason if last[0].line.number else "")


def add_what_is_taken_for_granted(
    failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    wanted = failure.wanted[0]
    if failure.python is None or not look_up.exists(wanted.name, failure.python, as_wheel=True):
        return None
    return Repaired(request.requiring(wanted), f"Adding {wanted.name}: {wanted.reason}")


def take_final_release(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """Large projects delete their pre-releases from the index, as TensorFlow has."""
    for line in (line for line in request.pip if line.name in failure.absent):
        early = _PRE_RELEASE.fullmatch(line.bounds)
        if early and not request.stated_hashes(line.name):
            final = added(line.name, f"=={early[1]}", f"the index no longer has {line.line}")
            if final not in request.overrides:
                any_day = request.any_day | {line.name}
                request = replace(request, overrides=(*request.overrides, final), any_day=any_day)
                return Repaired(
                    request, f"{line.line}: the index no longer has this, so {final.text} is used"
                )
    return None


def let_pins_win(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """The pip of that time installed a pinned version, whatever other packages asked for."""
    if request.day is None or request.day >= _PIP_CHECKS_CONFLICTS:
        return None
    disputed = {wanted.name for wanted in failure.wanted}
    for line in request.pip:
        is_pin = line.is_exact and not line.reason
        if line.name in disputed and is_pin and line not in request.overrides:
            reason = (
                f"Another package asks for another version than {line.line}\n"
                f"The line wins, as it did with the pip of {request.day.year}."
            )
            return Repaired(replace(request, overrides=(*request.overrides, line)), reason)
    return None
