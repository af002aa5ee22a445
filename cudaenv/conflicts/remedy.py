"""Chooses the smallest change of versions that ends a conflict. The framework moves last."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from enum import IntEnum
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version as PipVersion

from cudaenv.catalog import known_limits, release_dates
from cudaenv.catalog.removed_names import Change
from cudaenv.conflicts import conflict as conflicts
from cudaenv.conflicts import search, uses
from cudaenv.conflicts.choices import Choices, release_of
from cudaenv.conflicts.conflict import Conflict, Want
from cudaenv.conflicts.contents import Presence
from cudaenv.conflicts.index_pages import Release
from cudaenv.conflicts.owners import PYTHON, Party
from cudaenv.conflicts.uses import Use
from cudaenv.installers import torch_index
from cudaenv.packages import pip_syntax
from cudaenv.packages.frameworks import registry
from cudaenv.packages.site import Requirement, requirements_in
from cudaenv.system.http.errors import DownloadError
from cudaenv.versions import Version

_log = logging.getLogger(__name__)

_SAME_TIME = timedelta(days=90)
_NEWEST = PipVersion("9999999999")


class Basis(IntEnum):
    """What shows that a release works. The first three are sure."""

    FILES = 0
    CATALOG = 1
    STATED = 2
    DATES = 3
    FLOOR = 4  # it is the oldest that the importer allows


class Move(NamedTuple):
    party: Party
    basis: Basis
    release: Release | None = None
    bounds: str = ""  # where no one release can be named

    @property
    def requirement(self) -> str:
        return self.party.name + (self.bounds or f"=={self.release and self.release.version}")


class Remedy(NamedTuple):
    move: Move
    moves_framework: bool = False
    followers: Sequence[Move] = ()  # the new release needs names that these have lost
    giving_way: Sequence[str] = ()  # their limits rule it out, so the installer moves them
    pulled: Sequence[str] = ()  # its own limits rule these out
    has_old_metadata: bool = False  # which pip refuses since 24.1

    @property
    def packages(self) -> list[str]:
        """All that it changes."""
        moves = (self.move, *self.followers)
        return [*(move.party.name for move in moves), *self.giving_way, *self.pulled]

    @property
    def cost(self) -> tuple[bool, bool, bool]:
        is_guess = self.move.basis >= Basis.DATES
        return self.moves_framework, is_guess, bool(self.giving_way)


def choose(conflict: Conflict, choices: Choices) -> Remedy | None:
    """None if no release is known to help. It prints and installs nothing."""
    choices.index.begin()
    is_unsafe = conflict.removed and conflict.removed.change is Change.DEFAULT
    if is_unsafe or conflict.want is Want.PACKAGE or conflict.importer == conflict.target:
        return None
    sides = [_move_of_target, _move_of_importer]
    if choices.framework_of(conflict.target.name):
        sides.reverse()
    found = []
    for side in sides:
        move = side(conflict, choices)
        remedy = move and _with_consequences(move, choices)
        if remedy and not any(map(choices.is_pinned, remedy.packages)):
            found.append(remedy)
            if not any(remedy.cost):
                break
    return min(found, key=lambda remedy: remedy.cost, default=None)


def _move_of_target(conflict: Conflict, choices: Choices) -> Move | None:
    target = conflict.target
    if target.name == PYTHON:
        return None
    bounds, basis = _bounds_on_target(conflict, choices)
    every = choices.releases(target)
    releases = [release for release in every if SpecifierSet(bounds).contains(release.version)]
    own = choices.installed_release(conflict.importer)
    with suppress(DownloadError):
        if found := _with_names(conflict, releases, own and own.day, bool(bounds), choices):
            return found
    if bounds and target.version and releases:
        nearest = search.by_distance(releases, release_of(target) or _NEWEST)[0]
        return _within_bounds(Move(target, basis, nearest), conflict, choices)
    if bounds:
        is_open = not (every and target.version) and not _is_on_gpu(target, choices)
        is_open = is_open and not choices.bounds.get(target.name)
        return Move(target, basis, bounds=bounds) if is_open else None
    return _of_its_time(conflict, releases, own, choices) or _at_floor(conflict, choices)


def _within_bounds(move: Move, conflict: Conflict, choices: Choices) -> Move | None:
    """The nearest release that fits this machine may be from before the name was added."""
    removed = conflict.removed
    with suppress(DownloadError):
        if move.release is None or not conflict.names:
            return move
        presence = choices.index.files(move.release).contents.presence(conflict.names[0])
        if presence is Presence.DEFINED:
            return move._replace(basis=Basis.FILES)
        if removed and not presence:
            listed = choices.index.releases(move.party.name)
            last = max(r for r in listed if r.version < PipVersion(removed.release))
            return None if choices.index.files(last).contents.presence(removed.name) else move
    return move


def _is_on_gpu(party: Party, choices: Choices) -> bool:
    """With no environment to look in, a framework is taken to be."""
    if choices.owners.site is None:
        return registry.is_part(party.name) or party.name in torch_index.FAMILY
    framework = choices.framework_of(party.name)
    return framework is not None and not framework.cpu_only


def _bounds_on_target(conflict: Conflict, choices: Choices) -> tuple[str, Basis]:
    importer, target = conflict.importer, conflict.target
    stated = [conflict.bounds, *_broken_bounds(conflict, choices)]
    known = [conflict.removed.bounds] if conflict.removed else []
    known += (
        limit.allowed
        for limit in known_limits.of_release(importer.name, importer.version)
        if limit.dependency == target.name and not limit.allows(target.version)
    )
    bounds = ",".join(dict.fromkeys(filter(None, [*known, *stated])))
    return bounds, Basis.CATALOG if known else Basis.STATED


def _broken_bounds(conflict: Conflict, choices: Choices) -> list[str]:
    broken = conflicts.broken_limits(conflict.importer, choices.owners)
    return [limit.bounds for limit in broken if limit.dependency == conflict.target.name]


def _with_names(
    conflict: Conflict,
    releases: Sequence[Release],
    day: date | None,
    is_bounded: bool,
    choices: Choices,
) -> Move | None:
    """The nearest release that has the name, and the others that would fail after it."""
    target, here = conflict.target, choices.owners.contents(conflict.target)
    asked = [*conflict.names, *conflicts.other_names(conflict, choices.owners)]
    before = {name: here.presence(name) for name in asked}
    lacking = [name for name, presence in before.items() if presence is not Presence.DEFINED]

    def gained(release: Release, names: Sequence[str]) -> list[str]:
        contents = choices.index.files(release).contents
        return [name for name in names if contents.presence(name) > before[name]]

    installed = release_of(target) or _NEWEST
    covered = conflict.removed.name if conflict.removed else ""
    on_line = [name for name in conflict.names if name in lacking and name != covered]
    likely = list(search.likely_first(releases, installed, day))
    anchor = None
    for needed in dict.fromkeys((tuple(on_line), tuple(on_line[:1]))) if on_line else ():
        anchor = anchor or next((r for r in likely if gained(r, needed) == list(needed)), None)
    if anchor is None and is_bounded and target.version:
        anchor = search.at_day(releases, day)
    names = gained(anchor, [name for name in lacking if name != covered]) if anchor else []
    if anchor is None or not names or not (is_bounded or conflict.names[0] in names):
        return None
    is_too_old = not target.version and anchor == releases[-1] and not is_bounded
    if is_too_old:  # a name may have been there long ago too
        earlier = (each for each in likely if gained(each, names) != names)
        if (last_without := next(earlier, None)) is None:
            return None
        installed = last_without.version
    found = search.nearest(releases, installed, anchor, lambda r: gained(r, names) == names)
    if target.version:
        return Move(target, Basis.FILES, found)
    if _is_on_gpu(target, choices):
        return None
    return Move(target, Basis.FILES, found, f"{'>=' if is_too_old else '<='}{found.version}")


def _of_its_time(
    conflict: Conflict, releases: Sequence[Release], importer: Release | None, choices: Choices
) -> Move | None:
    installed = choices.installed_release(conflict.target)
    found = search.at_day(releases, importer and importer.day)
    if not (found and found.day and installed and installed.day):
        return None
    is_far = abs(found.day - installed.day) > _SAME_TIME
    return Move(conflict.target, Basis.DATES, found) if is_far else None


def _at_floor(conflict: Conflict, choices: Choices) -> Move | None:
    """With no index and no dates. A package was tested with the oldest release that it allows."""
    target, distribution = conflict.target, conflict.importer.distribution
    if not choices.index.failure or not distribution or choices.framework_of(target.name):
        return None
    floor = max(
        filter(None, (r.floor for r in distribution.requirements if r.name == target.name)),
        default=None,
    )
    installed = Version.find(target.version)
    is_older = floor and installed and floor < installed
    return Move(target, Basis.FLOOR, bounds=f"=={floor}") if is_older else None


def _move_of_importer(conflict: Conflict, choices: Choices) -> Move | None:
    importer = conflict.importer
    if choices.framework_of(importer.name) and conflict.target.name != PYTHON:
        return None
    installed = release_of(importer)
    if installed is None:
        return None
    releases = choices.releases(importer)
    releases = [r for r in releases if choices.belongs_to_framework(importer.name, r.version)]
    day = _last_day_of(conflict.target, choices)
    with suppress(DownloadError):
        passes = _test_of_importer(conflict, choices)
        likely = search.likely_first(releases, installed, day)
        if passes and (anchor := next(filter(passes, _towards(conflict, likely, installed)), None)):
            nearest = search.nearest(releases, installed, anchor, passes)
            # The first release with a change often has a fault that its patches mend.
            patched = search.last_patch(releases, nearest)
            is_better = nearest.version > installed and passes(patched)
            return Move(importer, Basis.FILES, patched if is_better else nearest)
        if passes and releases and conflict.want is Want.NAME:
            return None  # every release wants it
    found, own = search.at_day(releases, day), choices.installed_release(importer)
    if found and found.day and own and own.day and abs(found.day - own.day) > _SAME_TIME:
        return Move(importer, Basis.DATES, found)
    return _left_to_installer(conflict, choices) if choices.index.failure else None


def _left_to_installer(conflict: Conflict, choices: Choices) -> Move | None:
    """Beside a pin of the framework, an installer finds the release whose limits allow that."""
    importer = conflict.importer
    for limit in conflicts.broken_limits(importer, choices.owners):
        if limit.dependency == conflict.target.name and choices.framework_of(limit.dependency):
            return Move(importer, Basis.STATED, bounds=limit.towards_fit(importer.version))
    return None


def _towards(
    conflict: Conflict, releases: Iterator[Release], installed: PipVersion
) -> Iterator[Release]:
    """A release from before it began to use a removed name is years old, and no fix."""
    first = next(releases, None)
    is_forward = bool(conflict.removed) or (first is not None and first.version > installed)
    every = (*filter(None, [first]), *releases)
    return (release for release in every if (release.version > installed) == is_forward)


def _last_day_of(target: Party, choices: Choices) -> date | None:
    """The last day on which the installed series was the newest."""
    installed = Version.find(target.version)
    if installed is None:
        return None
    if target.name == PYTHON:
        dated = [(release.version, release.day) for release in release_dates.pythons()]
    else:
        listed = choices.index.releases(target.name) if choices.installed_release(target) else []
        dated = [(Version(r.version.release), r.day) for r in listed if r.day]
    later = (day for version, day in dated if version.series > installed.series)
    return min(later, default=date.max) - timedelta(days=1) if dated else None


def _test_of_importer(conflict: Conflict, choices: Choices) -> Callable[[Release], bool] | None:
    """Whether a release of the importer does without what it wanted. None if files cannot tell."""
    target, frame = conflict.target, conflict.frame
    is_stated = bool(_broken_bounds(conflict, choices))
    name = conflict.names[0] if conflict.names else ""
    source = conflicts.source_of(frame, choices.owners) if frame and name else ""
    before = uses.use_of(name, source) if source else Use.NONE
    if before is Use.NONE and not is_stated:
        return None

    def passes(release: Release) -> bool:
        found = choices.index.files(release)
        if is_stated and target.name in choices.unmet(requirements_in(found.metadata)):
            return False
        if before is Use.NONE:
            return True
        modules = [conflict.module]
        if not found.contents.has_module(conflict.module):  # the code may have moved
            top = conflict.module.partition(".")[0]
            modules = [top, *filter(found.contents.has_module, found.contents.imported_by([top]))]
        texts = (found.contents.source_of(module)[0] for module in modules)
        return all(uses.use_of(name, text) < before for text in texts)

    return passes


def _with_consequences(move: Move, choices: Choices) -> Remedy | None:
    """None if it would take a framework along, which then may not fit the GPU."""
    name, release = move.party.name, move.release
    is_of_framework = choices.framework_of(name) is not None
    if release is None or not move.party.version:
        return Remedy(move, is_of_framework)
    giving_way = list(choices.objecting({name: str(release.version)}))
    if is_of_framework:
        return Remedy(move, True, giving_way=giving_way)
    requirements: list[Requirement] = []
    followers: list[Move] = []
    with suppress(DownloadError):
        requirements = requirements_in(choices.index.files(release).metadata)
        followers = list(_followers(release, move.party, choices.unmet(requirements), choices))
    pulled = choices.unmet(requirements)
    if any(map(choices.framework_of, (*giving_way, *pulled))):
        _log.debug("%s does not go with the framework", move.requirement)
        return None
    is_old = any(pip_syntax.parsed(requirement.text) is None for requirement in requirements)
    return Remedy(move, False, followers, giving_way, pulled, is_old)


def _followers(
    release: Release, party: Party, pulled: Sequence[str], choices: Choices
) -> Iterator[Move]:
    """The release may be sure to import names that other installed packages do not have."""
    owners = choices.owners
    tops = party.distribution.import_names if party.distribution else []
    wanted: dict[Party, list[str]] = {}
    for name in sorted(choices.index.files(release).contents.imported_by(tops)):
        owner = owners.of_module(name)
        is_other = owner.distribution and owner.name not in (party.name, *pulled)
        may_move = is_other and not choices.framework_of(owner.name)
        if may_move and owners.contents(owner).presence(name) is Presence.ABSENT:
            wanted.setdefault(owner, []).append(name)
    for owner, names in wanted.items():
        releases = choices.releases(owner)
        if anchor := search.at_day(releases, release.day):
            contents = choices.index.files(anchor).contents
            if had := tuple(name for name in names if contents.presence(name)):
                lack = Conflict(Want.NAME, Party(), owner, names=had)
                move = _with_names(lack, releases, release.day, False, choices)
                if move and move.release:
                    objecting = choices.objecting({owner.name: str(move.release.version)})
                    yield from [] if any(map(choices.framework_of, objecting)) else [move]
