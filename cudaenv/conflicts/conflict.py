"""From an exception and the installed packages: who wanted what from whom."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from cudaenv.catalog import release_dates, removed_names
from cudaenv.catalog.removed_names import Change, RemovedName
from cudaenv.conflicts import uses, wishes
from cudaenv.conflicts.contents import Presence
from cudaenv.conflicts.owners import PYTHON, Owners, Party, module_of
from cudaenv.conflicts.tracebacks import Frame, Raised
from cudaenv.conflicts.wishes import Wish, WishKind
from cudaenv.packages import import_graph, stated_limits
from cudaenv.packages.frameworks import registry
from cudaenv.system import files

_OF_BUILT_INS = re.compile(r"(NoneType|[a-z]+|builtin_function_or_method)\.\w+")
_TOO_NEW_FOR_PYTHON = re.compile(
    r"SyntaxError|TypeError: .?(type|ABCMeta).? object is not subscriptable"
    r"|TypeError: unsupported operand type\(s\) for \|"
)
_TOO_OLD_FOR_PYTHON = re.compile(r"ValueError: mutable default .* use default_factory")
_NO_LONGER_WORKS = re.compile("is now removed|object is not callable")
_OF_OBJECTS = (WishKind.MEMBER, WishKind.CALL)
_MOST_SEARCHED = 25  # packages, for a class or a function


class Want(Enum):
    PACKAGE = "package"  # that is not installed
    NAME = "name"
    VERSION = "version"
    UNSAID = "unsaid"  # an import fails between the two, and its message does not say why


class Conflict(NamedTuple):
    want: Want
    importer: Party
    target: Party
    frame: Frame | None = None  # the importer's
    names: tuple[str, ...] = ()  # dotted. The first has failed, and the others are on its line
    bounds: str = ""  # the target's releases that the importer asks for
    removed: RemovedName | None = None
    kind: WishKind | None = None  # of the name

    @property
    def is_sure(self) -> bool:
        """Whether it is one even if no release is found that ends it."""
        is_of_python = self.target.name == PYTHON
        # Those of objects are far more often mistakes in the program than in a version.
        is_doubtful = self.kind in _OF_OBJECTS or (self.want is Want.UNSAID and not is_of_python)
        return bool(self.removed) or not is_doubtful

    @property
    def module(self) -> str:
        """The importer's. Empty for the user's own code."""
        return module_of(self.frame) if self.frame else ""


def read(raised: Raised, owners: Owners) -> Conflict | None:
    """The root cause of a chain is tried first. None for an exception of any other kind."""
    causes = raised.causes()
    found = (
        reader(each, owners) for reader in (_of_name, _of_version, _of_advice) for each in causes
    )
    return (
        next(filter(None, found), None)
        or _of_import(causes[0], owners)
        or _of_call(causes[0], owners)
    )


def of_removed(removed: RemovedName, raised: Raised | None, owners: Owners) -> Conflict:
    """For a name that was recognised by its symptom."""
    target = owners.python if removed.package == PYTHON else owners.named(removed.package)
    is_in_python = raised and removed.change is not Change.COMPILED
    importer, frame = _caller(raised.frames if raised and is_in_python else (), target, owners)
    return Conflict(Want.NAME, importer, target, frame, (removed.name,), removed=removed)


def _caller(frames: Sequence[Frame], target: Party, owners: Owners) -> tuple[Party, Frame | None]:
    """The last frame that asks. Those after it only pass the question on, or refuse it."""
    for frame in reversed(frames):
        owner = owners.of_frame(frame)
        passes_on = frame.function in ("__getattr__", "__getattribute__")
        is_helper = passes_on or owner.name == target.name
        if owner.name != PYTHON and (frame.function == "<module>" or not is_helper):
            return owner, frame
    return Party(), None


def _of_name(raised: Raised, owners: Owners) -> Conflict | None:
    wish = wishes.wish_in(raised)
    if wish is None:
        return _of_changed_call(raised, owners)
    name = _located(wish, raised, owners) if wish.kind in _OF_OBJECTS else wish.name
    if name is None:
        return None
    code = raised.frames[-1].code if raised.frames else ""
    module = name if wish.kind is WishKind.MODULE else name.rpartition(".")[0]
    names = tuple(
        dict.fromkeys([name, *(n for n in wishes.imported_in(code) if n.startswith(f"{module}."))])
    )
    # The message shows that whatever holds the name is still there.
    rows = (row for row in map(removed_names.of_name, names) if row and row.name in names)
    removed = min(rows, key=lambda row: [*map(int, row.release.split("."))], default=None)
    target = owners.python if removed and removed.package == PYTHON else owners.of_module(name)
    importer, frame = _caller(raised.frames, target, owners)
    is_absent = owners.site is not None and not target.version
    if wish.kind is WishKind.MODULE and (is_absent or "." not in name) and not removed:
        want = Want.PACKAGE if target.name != PYTHON else Want.UNSAID
        return Conflict(want, importer, target, frame, (name,))
    if not (target.is_known or target.name == PYTHON):
        return None  # a module of the user's own
    if importer.name == target.name:
        return of_broken_limit([importer], owners) or Conflict(
            Want.NAME, importer, target, frame, names
        )
    return Conflict(Want.NAME, importer, target, frame, names, "", removed, wish.kind)


def _of_changed_call(raised: Raised, owners: Owners) -> Conflict | None:
    """For a function that only raises now, or has become a module."""
    if not _NO_LONGER_WORKS.search(raised.message):
        return None
    for removed in (row for row in removed_names.all_names() if row.change is Change.RAISES):
        top, _, function = removed.name.rpartition(".")
        for frame in raised.frames[-2:]:
            is_inside = frame.function.lstrip("_") == function and module_of(frame).startswith(top)
            if is_inside or f"{removed.name}(" in frame.code:
                return of_removed(removed, raised, owners)
    return None


def _located(wish: Wish, raised: Raised, owners: Owners) -> str | None:
    """The whole name of an attribute or a parameter, of which the message gives only the end."""
    if removed := removed_names.ending_with(wish.name):
        return removed.name
    if wish.kind is WishKind.MEMBER and _OF_BUILT_INS.fullmatch(wish.name):
        return None
    first, _, rest = wish.name.partition(".")
    # Many packages have a class of one name, and the caller's own imports tell which is meant.
    source = "".join(source_of(frame, owners) for frame in raised.frames[-1:])
    named = re.findall(rf"from (\w+)[\w.]* import (?:\([^)]*|.*)\b{first}\b", source)
    near = (*map(owners.of_module, named), *_near(raised.frames, owners))
    for party in list(dict.fromkeys(near))[:_MOST_SEARCHED]:
        contents = owners.contents(party)
        if found := next(contents.defining(first), None):
            # A class may keep an attribute under the name of a parameter that is gone.
            is_made = wish.kind is WishKind.CALL and "." not in rest
            has_init = is_made and contents.presence(f"{found}.__init__") is Presence.DEFINED
            return f"{found}.__init__.{rest}" if has_init else f"{found}.{rest}"
    return None


def _near(frames: Sequence[Frame], owners: Owners) -> Iterator[Party]:
    """The installed packages that the last frames may have called, the likeliest first."""
    if not frames:
        yield from map(owners.named, owners.by_name)
    for frame in reversed(frames):
        own = owners.of_frame(frame)
        source = source_of(frame, owners)
        imported = re.findall(r"(?m)^\s*(?:from|import) (\w[\w.]*)", source)
        required = own.distribution.required_names if own.distribution else []
        near = (own, *map(owners.of_module, imported), *map(owners.named, required))
        yield from (party for party in near if party.distribution)
        if not source and not own.name:  # a script that is not here may use any
            yield from map(owners.named, owners.by_name)


def source_of(frame: Frame, owners: Owners) -> str:
    """The text of a frame's file: in this environment, or else the user's own."""
    if module := module_of(frame):
        return owners.contents(owners.of_module(module)).source_of(module)[0]
    return files.text_of(frame.path, 1 << 20) if frame.path.endswith(".py") else ""


def _of_version(raised: Raised, owners: Owners) -> Conflict | None:
    for spelt, bounds in wishes.versions_in(raised):
        target = owners.named(release_dates.listed_name(spelt.lower()))
        try:
            SpecifierSet(bounds)
        except InvalidSpecifier:
            continue
        importer, frame = _caller(raised.frames, target, owners)
        if target.is_known and importer.name != target.name:
            return Conflict(Want.VERSION, importer, target, frame, bounds=bounds)
    return None


def _of_advice(raised: Raised, owners: Owners) -> Conflict | None:
    """For a package that says what to install. The name must be one that is known."""
    for target in map(owners.named, wishes.installs_in(raised)):
        if target.is_known and not target.version:
            importer, frame = _caller(raised.frames, target, owners)
            return Conflict(Want.PACKAGE, importer, target, frame, (target.name,))
    return None


def _of_import(raised: Raised, owners: Owners) -> Conflict | None:
    """For any exception that is raised as a package is imported."""
    starts = [place for place, frame in enumerate(raised.frames) if frame.function == "<module>"]
    frames = raised.frames[starts[-1] :] if starts else ()
    importer = owners.of_frame(frames[0]) if frames else Party()
    if not importer.distribution:
        return None
    if _TOO_NEW_FOR_PYTHON.match(raised.text) or _TOO_OLD_FOR_PYTHON.match(raised.text):
        return Conflict(Want.UNSAID, importer, owners.python, frames[0])
    parties = dict.fromkeys(p for p in map(owners.of_frame, frames) if p.distribution)
    if broken := of_broken_limit(list(parties), owners):
        return broken
    others = [party for party in parties if party != importer]
    if not others:
        return None
    unsaid = Conflict(Want.UNSAID, importer, others[0], frames[0])
    return _absent_module(unsaid, owners) or unsaid


def needs_later_python(raised: Raised) -> bool:
    return any(_TOO_NEW_FOR_PYTHON.match(each.text) for each in raised.causes())


def last_two(raised: Raised, owners: Owners) -> list[Party]:
    """The installed package that raised it, and the one that had called that."""
    parties = (owners.of_frame(frame) for frame in reversed(raised.frames))
    return list(dict.fromkeys(party for party in parties if party.distribution))[:2]


def _of_call(raised: Raised, owners: Owners) -> Conflict | None:
    """For any exception that a package gets from a release which it rules out."""
    for target, caller in pairwise(last_two(raised, owners)):
        for limit in broken_limits(caller, owners):
            if limit.dependency == target.name and not registry.is_part(target.name):
                return Conflict(Want.VERSION, caller, target, bounds=limit.bounds)
    return None


def _absent_module(unsaid: Conflict, owners: Owners) -> Conflict | None:
    """A module that the importer would ask the same target for later, and would not get."""
    ours, theirs = owners.contents(unsaid.importer), owners.contents(unsaid.target)
    for module in sorted(ours.imported_by([unsaid.module.partition(".")[0]])):
        source, is_package = ours.source_of(module)
        for line, name in uses.run_on_import(source):
            is_theirs = theirs.has_module(name.partition(".")[0])
            if is_theirs and theirs.presence(name) is Presence.ABSENT:
                path = f"/site-packages/{module.replace('.', '/')}{'/__init__' * is_package}.py"
                frame = Frame(path, line, "<module>")
                removed = removed_names.of_name(name)
                return unsaid._replace(want=Want.NAME, frame=frame, names=(name,), removed=removed)
    return None


def of_broken_limit(parties: Sequence[Party], owners: Owners) -> Conflict | None:
    for party in parties:
        if limit := next(iter(broken_limits(party, owners)), None):
            return Conflict(
                Want.VERSION, party, owners.named(limit.dependency), bounds=limit.bounds
            )
    return None


def broken_limits(party: Party, owners: Owners) -> list[stated_limits.BrokenLimit]:
    requirements = party.distribution.requirements if party.distribution else []
    leading = set(filter(registry.is_part, owners.versions))
    return list(stated_limits.broken(requirements, owners.versions, owners.python.version, leading))


def is_live(conflict: Conflict, owners: Owners) -> bool:
    """Whether the installed packages still have this fault."""
    target, removed = conflict.target, conflict.removed
    if conflict.module and conflict.importer.distribution is None:
        return False
    if conflict.want is Want.PACKAGE:
        return not owners.contents(target).has_module(conflict.names[0])
    if conflict.want is Want.UNSAID:
        return conflict.frame is not None and _has_line(conflict.frame, owners)
    if not target.version:
        return conflict.want is Want.VERSION or bool(removed)
    if conflict.want is Want.VERSION:
        return not stated_limits.allows(SpecifierSet(conflict.bounds), target.version)
    name = conflict.names[0]
    frame = conflict.frame if conflict.module else None
    is_by_name = not removed or removed.change is Change.GONE
    if frame and is_by_name and not _still_asks(name, frame, owners):
        return False
    if removed:
        return not stated_limits.allows(SpecifierSet(removed.bounds), target.version)
    return owners.contents(target).presence(name) is not Presence.DEFINED


def _has_line(frame: Frame, owners: Owners) -> bool:
    lines = source_of(frame, owners).splitlines()
    line = "".join(lines[frame.line - 1 : frame.line]).strip()
    return bool(line) and frame.code.startswith(line)


def _still_asks(name: str, frame: Frame, owners: Owners) -> bool:
    """The log may be of another release of the importer, in which the line has moved."""
    return _has_line(frame, owners) or uses.use_of(name, source_of(frame, owners)) is uses.Use.PLAIN


def other_names(conflict: Conflict, owners: Owners) -> list[str]:
    """What else the importer is sure to import from the target."""
    if conflict.frame is None:
        return []
    if conflict.importer.distribution:
        starts = (conflict.module.partition(".")[0], conflict.module)
        imported = owners.contents(conflict.importer).imported_by(starts)
    else:
        imported = frozenset(import_graph.names_in(source_of(conflict.frame, owners), ""))
    theirs = owners.contents(conflict.target)
    return sorted(name for name in imported if theirs.has_module(name.partition(".")[0]))
