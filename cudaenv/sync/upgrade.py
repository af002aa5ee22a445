"""`--upgrade`: the newest release of a package, with as few other changes as there can be.

What the package requires may move forward with it. Every other package stays.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from cudaenv.environments import conda_meta
from cudaenv.errors import CudaenvError, UsageError, did_you_mean
from cudaenv.installers import conda_python, installed, metadata
from cudaenv.installers.failure import Failure, NotAsAskedError
from cudaenv.installers.request import PackageRequest
from cudaenv.names import normalised
from cudaenv.projects import ranges
from cudaenv.projects.lock.resolution import CondaEntry, Resolution
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line, Requirement, added
from cudaenv.projects.syntax import addresses, matchspec
from cudaenv.sync import loop
from cudaenv.sync.outcome import Outcome
from cudaenv.sync.repairs import dates
from cudaenv.sync.resolve import IndexLookUp, Resolver
from cudaenv.sync.run import SyncRun
from cudaenv.sync.toolbox import Toolbox
from cudaenv.workflows.console import Note

_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_STAYS = "--upgrade changes no more than it must"


def check(names: Sequence[str], project: Project) -> None:
    """Refuses what the project's files alone rule out."""
    for name in names:
        if not _NAME.fullmatch(name):
            hint = "Give the name alone. To ask for a version, edit the project's line."
            raise UsageError(f"{name!r} is not the name of a package", hint)
        if name.lower() == "python":
            raise UsageError("--upgrade does not change the Python", "Give it with --python V.")
        if project.is_uv_project:
            hint = f"Run `uv lock --upgrade-package {name}`, and then `cudaenv sync`."
            raise CudaenvError(f"uv.lock decides the version of {name}", hint)
        for line in filter(_is_pin, lines_of(name, project)):
            is_of_lock = project.lock and line.line.path == project.lock.path
            how = "Update that file with its own tool" if is_of_lock else "Change that line"
            raise CudaenvError(
                f"{name} is pinned by {line.line.shown_from(project.folder)}",
                f"{how}, and run the command again.",
            )


def lines_of(name: str, project: Project) -> list[Requirement]:
    stated = project.stated
    lines = (*stated.dependencies, *stated.pip.constraints)
    return [line for line in lines if normalised(line.name) == normalised(name)]


def notes(names: Sequence[str], outcome: Outcome, run: SyncRun) -> Iterator[Note]:
    """For those that have stayed, with what may hold each back."""
    versions = outcome.resolution.versions if outcome.resolution else {}
    stayed = set(map(normalised, names)) - {normalised(change.name) for change in outcome.changes}
    for name in (name for name in versions if normalised(name) in stayed):
        own = [str(line.line) for line in lines_of(name, run.project) if ranges.has_ceiling(line)]
        holders = dict(_holders(name, run))
        lines = [*own, *(f"{holder} requires {line.text}" for holder, line in holders.items())]
        lines += ["To let such a package move too, name it with --upgrade."] if holders else []
        python = f" Python {versions['python']} and" if "python" in versions else ""
        message = f"{name} {versions[name]} is the newest that fits{python} the other packages"
        yield Note("note", message, "\n".join(lines))


def _holders(name: str, run: SyncRun) -> Iterator[tuple[str, Requirement]]:
    """The installed packages that give it an upper limit."""
    prefix = run.environment.prefix
    there = installed.read(prefix)
    found = [
        (package.name, matchspec.parse(Line.in_no_file(text)))
        for package in there.conda.values()
        for text in conda_meta.record_of(prefix, package).get("depends") or ()
        if conda_python.name_in(text) == name
    ]
    for package in there.pip.values():
        required = metadata.required_by(package, there.python) if there.python else ()
        found += ((package.name, line) for line in required if line.name == name)
    yield from ((holder, line) for holder, line in found if line and ranges.has_ceiling(line))


def _is_pin(line: Requirement) -> bool:
    if line.from_source and "git+" in line.address:
        return _COMMIT.fullmatch(addresses.revision_in(line.address)) is not None
    return line.is_exact or bool(line.address or (line.by_conda and line.bounds and line.build))


def with_newest(names: Sequence[str], first: PackageRequest, resolver: Resolver) -> PackageRequest:
    """It starts from what a plain sync would give."""
    request, before = loop.until_it_works(lambda r: (r, resolver.resolve(r)), first, resolver.box)
    of_conda, of_pip = _sorted_out(names, request, before)
    request = replace(request, kept=before)
    if of_conda:
        request = _in_conda(of_conda, request, before, resolver.box)
    return _in_pip(of_pip, request, before, resolver.box) if of_pip else request


def _sorted_out(
    names: Sequence[str], request: PackageRequest, before: Resolution
) -> tuple[list[str], list[str]]:
    """Conda's packages by their own names, and pip's."""
    conda = {normalised(entry.name): entry.name for entry in before.conda}
    conda = {n: p.package for n, p in conda_python.given(before.conda, request).items()} | conda
    pip = [entry.name for entry in before.pip]
    wanted = list(map(normalised, names))
    for name in wanted:
        if name not in conda and name not in pip:
            raise CudaenvError(
                f"this project has no package called {name}",
                f"{did_you_mean(name, [*pip, *conda])}To add one, give it a line in the "
                "project's file, and run `cudaenv sync`.",
            )
    return [conda[name] for name in wanted if name not in pip], [n for n in wanted if n in pip]


def _in_conda(
    names: list[str], request: PackageRequest, before: Resolution, box: Toolbox
) -> PackageRequest:
    """conda cannot prefer a version. So all that they require is set free, but only to look."""
    had = {entry.name: entry for entry in before.conda}
    required = conda_python.with_dependencies(names, before.conda) - {"python", "pip"}

    def solve(free: Collection[str], bounds: dict[str, str]) -> tuple[CondaEntry, ...]:
        limits = [added(name, text, _STAYS, by_conda=True) for name, text in bounds.items()]
        return box.conda.solve(dates.lifted(request, free).without_kept(*free).limited(limits))

    def with_fewest_changes(newest: tuple[CondaEntry, ...]) -> tuple[CondaEntry, ...]:
        pins = {entry.name: f"=={entry.version}" for entry in newest if entry.name in names}
        if all(pin == f"=={had[name].version}" for name, pin in pins.items()):
            return before.conda
        free = set(names)
        while True:
            try:
                return solve(free, pins)
            except NotAsAskedError as error:
                in_the_way = required.intersection(error.failures[0].packages) - free
            if not in_the_way:
                return newest
            free |= in_the_way

    found = before.conda
    with suppress(NotAsAskedError):
        floors = {name: f">={had[name].version}" for name in names}
        found = with_fewest_changes(solve({*names, *required}, floors))
    changed = [entry.name for entry in found if entry != had.get(entry.name)]
    kept = replace(before, conda=found, upgraded=(*before.upgraded, *changed))
    return replace(dates.lifted(request, changed), kept=kept)


def _in_pip(
    names: list[str], request: PackageRequest, before: Resolution, box: Toolbox
) -> PackageRequest:
    request = dates.lifted(request, names)
    required = {*names, *_required_by(names, request, before, box)}
    limits = [
        added(entry.name, f"{'>=' if entry.name in required else '=='}{version}", _STAYS)
        for entry in before.pip
        if entry.index and (version := entry.version.partition("+")[0])
    ]
    # uv takes the newest of the first lines, and fits the later ones to those.
    named = [line for line in request.pip if line.name in names]
    named += (added(name, reason=_STAYS) for name in names if not request.stated(name))
    others = [line for line in request.requirements if line not in named]
    branches = {entry.address for entry in before.pip if entry.name in names}
    return replace(
        dates.lifted(request, required).without_kept(*names).limited(limits),
        requirements=(*named, *others),
        commits={place: c for place, c in request.commits.items() if place not in branches},
    )


def _required_by(
    names: list[str], request: PackageRequest, before: Resolution, box: Toolbox
) -> Iterator[str]:
    """By their present releases, or by their newest."""
    if request.why_not_uv:
        return
    look_up, undated = IndexLookUp(box, request), replace(request, day=None)
    for entry in (entry for entry in before.pip if entry.name in names and entry.index):
        lines = request.stated(entry.name) or [added(entry.name)]
        for asked in (lines, [*lines, added(entry.name, f"=={entry.version}")]):
            found = look_up.preview(undated, asked, {})
            yield from () if isinstance(found, Failure) else found
