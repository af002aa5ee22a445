"""Sets a project's lines aside, in memory, and keeps the account of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from cudaenv.errors import CudaenvError
from cudaenv.installers.request import NEAREST, PackageRequest
from cudaenv.projects import ranges
from cudaenv.projects.lock.resolution import MovedEntry
from cudaenv.projects.requirement import Requirement, added
from cudaenv.sync import objections
from cudaenv.versions import Version


class PinnedError(CudaenvError):
    """The project would run on the GPU, but for some pins."""

    def __init__(self, request: PackageRequest) -> None:
        causes = (move.cause for move in request.moves if move.cause)
        lines = ["The project's pins rule out every build that runs there. --port would change:"]
        super().__init__(next(causes), "\n".join([*lines, *table(request.moved)]))


def checked(request: PackageRequest) -> PackageRequest:
    if not request.gpu.may_port and any(entry.pin for entry in request.moved):
        raise PinnedError(request)
    return request


def table(entries: Sequence[MovedEntry]) -> list[str]:
    rows = [("Package", "From", "To", "Pin set aside", "Why")]
    rows += ((e.package, e.old or "-", e.new or "-", e.pin or "-", e.reason) for e in entries)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def lines_of(request: PackageRequest) -> list[Requirement]:
    """All that asks for a package or narrows it, for the request's Python."""
    lines = (*request.conda, *request.all_pip, *request.constraints, *request.overrides)
    return [line for line in lines if objections.is_for(line, request.python)]


def place_of(lines: Iterable[Requirement]) -> str:
    """Of the first that is the project's."""
    return next((f"{r.line.path.name}:{r.line.number}" for r in lines if r.line.number), "")


def pinned_release(line: Requirement) -> Version | None:
    return ranges.PackageLines((line,)).pin


def noted(request: PackageRequest, entry: MovedEntry) -> PackageRequest:
    """A package that moves twice keeps its start."""
    entries = {each.package: each for each in request.moved}
    if earlier := entries.get(entry.package):
        entry = entry._replace(old=earlier.old, pin=earlier.pin or entry.pin)
    return replace(request, moved=tuple((entries | {entry.package: entry}).values()))


def without(request: PackageRequest, gone: Iterable[Requirement]) -> PackageRequest:
    """Nothing asks for their packages any more, and nothing narrows them."""
    return _changed(request, set(gone), lambda line: None)


def opened(
    request: PackageRequest, lines: Iterable[Requirement], bounds: str = ""
) -> PackageRequest:
    """Their packages are still asked for. Only conda's lines get the `bounds`."""

    def loosened(line: Requirement) -> Requirement:
        if not line.by_conda:
            return replace(line, bounds="", build="", hashes=())
        text = replace(line.line, text=line.name + bounds, written=line.line.text)
        return replace(line, line=text, bounds=bounds, build="")

    return _changed(request, set(lines), loosened)


def _changed(
    request: PackageRequest,
    lines: set[Requirement],
    change: Callable[[Requirement], Requirement | None],
) -> PackageRequest:
    def changed(line: Requirement) -> Requirement | None:
        return change(line) if line in lines else line

    names = {line.name for line in lines}
    builds = ((build, changed(build.requirement)) for build in request.builds)
    return replace(
        request.without_kept(*names),
        requirements=tuple(filter(None, map(changed, request.requirements))),
        builds=tuple(replace(build, requirement=line) for build, line in builds if line),
        constraints=tuple(line for line in request.constraints if line not in lines),
        overrides=tuple(line for line in request.overrides if line not in lines),
        limits=tuple(limit for limit in request.limits if limit.name not in names),
    )


def with_later_day(request: PackageRequest, names: Iterable[str]) -> PackageRequest:
    """They may be as new as the framework."""
    day = request.framework_day
    return (
        replace(request, later={**request.later, **dict.fromkeys(names, day)}) if day else request
    )


def taking(request: PackageRequest, name: str, old: str, new: str, reason: str) -> PackageRequest:
    """That release of a package, whatever its lines say."""
    lines = [line for line in lines_of(request) if line.name == name and not line.address]
    against = [line for line in lines if not ranges.allows(line, new)]
    series = (Version.find(new) or Version(())).series
    limits = tuple(limit for limit in request.limits if limit.name != name)
    request = opened(replace(request.without_kept(name), limits=limits), against, f"={series}")
    by_conda = any(line.by_conda for line in lines)
    request = request.limited(
        [added(name, f"={series}" if by_conda else f"=={new}", NEAREST, by_conda)]
    )
    entry = MovedEntry(name, old, new, place_of(against), reason)
    return noted(with_later_day(request, [name]), entry)


def set_free(request: PackageRequest, lines: Sequence[Requirement], reason: str) -> PackageRequest:
    """For lines of one package. The installer chooses its release, which `new` gets later."""
    old = str(pinned_release(lines[0]) or lines[0].bounds)
    entry = MovedEntry(lines[0].name, old, "", place_of(lines), reason)
    return noted(with_later_day(opened(request, lines), [entry.package]), entry)
