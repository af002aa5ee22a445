"""Where an index is down, has a package's own builds, or is beyond uv."""

from collections.abc import Iterator
from dataclasses import replace

from cudaenv.catalog import release_dates
from cudaenv.environments.indexes import Index, IndexUse, expanded, has_login, without_credentials
from cudaenv.installers import torch_index, uv_messages
from cudaenv.installers.failure import Failure, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.requirement import added
from cudaenv.sync.repairs import dates
from cudaenv.sync.repairs.base import LookUp, Repaired


def skip_index(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired | None:
    """As pip does, where one that is not the main one cannot be read."""
    unreachable = without_credentials(failure.unreachable)
    for index in look_up.indexes() if unreachable and not failure.is_distrusted else ():
        url = expanded(index.with_login)
        if index.use is IndexUse.EXTRA and not has_login(url) and url.rstrip("/") in unreachable:
            request = replace(request, skipped_indexes=request.skipped_indexes | {index.url})
            return Repaired(request, f"{index.url.rstrip('/')} cannot be read, so it is skipped")
    return None


def take_from_own_index(
    failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    """The date chooses the release, and the index gives its build, whatever time that shows."""
    name = failure.packages[0]
    if not any(index.package == name for index in request.indexes):
        index = next(_indexes_for(name, request), None)
        if index is None:
            return None
        request = _tied(name, index, request)
    return Repaired(_by_release_date(name, failure, request, look_up))


def _flavour_for(name: str, request: PackageRequest) -> str:
    """As its own line has it, or else as PyTorch's."""
    lines = (*request.stated(name), *request.stated(torch_index.FAMILY[0]))
    return next((line.build for line in lines if line.build), "")


def _shaped(request: PackageRequest) -> list[tuple[Index, str]]:
    """Each index with its flavour. One that the project ties to PyTorch serves its family too."""
    usable = (i for i in request.indexes if i.package in ("", torch_index.FAMILY[0]))
    return [(i, shape.flavour) for i in usable if (shape := torch_index.shape_of(i))]


def _indexes_for(name: str, request: PackageRequest) -> Iterator[Index]:
    shaped = [(index, flavour) for index, flavour in _shaped(request) if not index.package]
    if wanted := _flavour_for(name, request):
        yield from (index for index, flavour in shaped if flavour == wanted)
        yield from (index for index, flavour in shaped if not flavour)
    else:  # of a page with every build, the default index has the usual one
        yield from (i for i, flavour in sorted(shaped, key=lambda p: p[1] == "cpu") if flavour)


def _tied(name: str, index: Index, request: PackageRequest) -> PackageRequest:
    tie = index._replace(use=IndexUse.ONE_PACKAGE, package=name)
    if not request.stated(name):  # uv ties only what is asked for by name
        request = request.requiring(added(name, reason="another package requires it"))
    settled = request.settled | {f"tied {name}"}
    return replace(request, build_indexes=(*request.build_indexes, tie), settled=settled)


def _by_release_date(
    name: str, failure: Failure, request: PackageRequest, look_up: LookUp
) -> PackageRequest:
    request = replace(request, any_day=request.any_day | {name})
    pins = [line.bounds.lstrip("=") for line in request.stated(name) if line.is_exact]
    release = pins[0] if pins else _release_at_date(name, failure, request, look_up)
    limits = [f"<={release}"] if release and not pins else []
    page = next((i for i in request.build_indexes if i.package == name), None)
    if release and "+" not in release and page and torch_index.shape_of(page) == ("",):
        flavour = _flavour_for(name, request)
        limits.append(f"=={release}+{flavour}" if flavour else f"==={release}")
    return request.limited(added(name, bounds, "the date gives that release") for bounds in limits)


def _release_at_date(name: str, failure: Failure, request: PackageRequest, look_up: LookUp) -> str:
    day, known = request.day, release_dates.releases_of(name)
    if day is None or failure.python is None:
        return ""
    of_catalog = str(release_dates.newest_at(name, day) or "")
    if of_catalog and day < known[0].day:
        return of_catalog
    return look_up.release_at(name, day, failure.python) or of_catalog


def look_in_own_index(
    failure: Failure, request: PackageRequest, look_up: LookUp
) -> Repaired | None:
    """For what only such an index has, as an old release or a package that PyTorch requires."""
    shaped = [index for index, _ in _shaped(request)]
    for name in (*failure.absent, *failure.too_new, *failure.undated) if shaped else ():
        is_its_own = name in failure.absent or name in torch_index.FAMILY
        has_source = any(index.package == name for index in request.indexes)
        if is_its_own and not has_source and f"tied {name}" not in request.settled:
            return Repaired(
                _by_release_date(name, failure, _tied(name, shaped[0], request), look_up)
            )
    return None


def leave_own_index(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """As for pip, the default index serves a release that the other one lacks."""
    tied = [index.package for index in request.build_indexes]
    named = [name for name in tied if name in failure.absent or name in failure.packages]
    named = named or [name for name in reversed(tied) if uv_messages.mentions(failure, name)]
    if not named or any(line.build for line in request.stated(named[0])):
        return None
    gone = set(torch_index.FAMILY) if named[0] == torch_index.FAMILY[0] else {named[0]}
    gone = {name for name in gone if not any(line.build for line in request.stated(name))}
    request = replace(
        request.without_limits(limit for limit in request.limits if limit.name in gone),
        build_indexes=tuple(index for index in request.build_indexes if index.package not in gone),
        any_day=request.any_day - gone,
        settled=request.settled
        | {Failure(failure.stage, Trouble.OWN_INDEX, "", (n,)).key for n in gone},
    )
    return Repaired(
        request, f"The project's index has no {named[0]} that fits, so the default one serves"
    )


def use_pip(failure: Failure, request: PackageRequest, look_up: LookUp) -> Repaired | None:
    """pip cannot choose by date, so the catalog's dates stand in."""
    why = failure.text
    if failure.trouble is Trouble.OTHER:
        indexes = look_up.indexes()
        # pip would pass over such an index, and take its packages from the others.
        is_distrusted = failure.is_distrusted and not all(index.is_main for index in indexes)
        if failure.is_of_install or is_distrusted or any(index.is_exclusive for index in indexes):
            return None
        why = " ".join(["uv stopped with this", *map(str.strip, why.splitlines()[:2])])
    if request.why_not_uv:
        return None
    request = replace(request.limited(dates.limits_at(request.pip, request.day)), why_not_uv=why)
    dated = f", and {request.day} counts only for common packages" if request.day else ""
    return Repaired(request, f"{why}\nSo pip is used{dated}.")


def install_with_pip(failure: Failure, request: PackageRequest, _: LookUp) -> Repaired | None:
    """The same files, by their hashes. pip accepts some wheels that uv calls invalid."""
    if not failure.is_of_install or failure.unreachable or request.installs_with_pip:
        return None
    cause = " ".join(map(str.strip, failure.text.splitlines()[:2]))
    reason = f"uv stopped with this {cause}\nSo pip installs the packages."
    return Repaired(replace(request, installs_with_pip=True), reason)
