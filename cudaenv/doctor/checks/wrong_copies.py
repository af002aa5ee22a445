"""The libraries that load, but are the wrong copy. `bind` imports this, so it knows no fixes."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from cudaenv.components import compatibility, kinds
from cudaenv.doctor.facts.values import Activation, BindingState, LibraryFacts
from cudaenv.doctor.findings import Finding, FindingId, Severity, finding
from cudaenv.doctor.wording import short_path, who_set
from cudaenv.listing import listed
from cudaenv.loader.ld_so import Loaded, Place
from cudaenv.model import Kind
from cudaenv.packages.libraries import stem_of
from cudaenv.packages.package import Importance, Package
from cudaenv.packages.use import Use


class WrongCopy(NamedTuple):
    id: FindingId
    package: Package
    place: Place  # of the file that should not load
    message: str
    evidence: str = ""
    severity: Severity = Severity.ERROR
    is_wheel_over_binding: bool = False

    def as_finding(
        self, libraries: LibraryFacts, state: BindingState, activation: Activation
    ) -> Finding:
        path = self.place.path
        rule = "the binding" if state.is_in_view(path) else self.place.rule
        evidence = [self.evidence, f"opened: {libraries.real_path(path)} (found by {rule})"]
        if entry := state.variable_entry(self.place):
            evidence.append(who_set(activation, *entry))
        evidence += [f"skipped: {libraries.real_path(p)}" for p in libraries.other_copies(path)]
        return finding(
            self.severity,
            self.id,
            self.message,
            evidence,
            packages=[self.package.name] if libraries.is_own(path) else [],
        )


def failures(libraries: LibraryFacts) -> list[WrongCopy]:
    """Those that stop a package from working."""
    return [*_missing_symbols(libraries), *_mixed_cudnn(libraries), *_too_old(libraries)]


def every(libraries: LibraryFacts, state: BindingState) -> list[WrongCopy]:
    return [*failures(libraries), *_shadowing(libraries, state)]


def _is_gpu(item: Loaded) -> bool:
    return kinds.kind_of_library(os.path.basename(item.path)) is not None


def _loaded(libraries: LibraryFacts) -> Iterator[tuple[Use, Loaded, Kind]]:
    for use in libraries.uses:
        if use.lookup.found and use.kind and use.importance is not Importance.EXTRA:
            yield use, use.lookup.found, use.kind


def _likely_provider(user: Loaded, symbol: str, libraries: LibraryFacts) -> Loaded:
    """The library that the symbol is named after, or else one from outside the environment."""

    def rank(item: Loaded) -> tuple[bool, bool]:
        name = stem_of(os.path.basename(item.path)).removeprefix("lib").removesuffix("rt")
        return not symbol.lstrip("_").startswith(name), libraries.is_own(item.path)

    return min(filter(_is_gpu, user.needed), key=rank, default=user)


def _missing_symbols(libraries: LibraryFacts) -> Iterator[WrongCopy]:
    for package, mismatch in libraries.mismatches:
        user, symbols = mismatch.user, listed(mismatch.names, 1)
        provider = mismatch.provider or _likely_provider(user, mismatch.names[0], libraries)
        name = os.path.basename(provider.path)
        evidence = f"needed by: {libraries.real_path(user.path)} ({package.label})"
        if _is_gpu(provider):
            pair = f"{os.path.basename(user.path)} and {name}"
            message = f"{pair} are from different releases: undefined symbol {symbols}"
            yield WrongCopy(FindingId.LIBRARY_MIXED, package, provider.place, message, evidence)
        else:
            message = f"{name} is too old: it does not have {symbols}"
            yield WrongCopy(FindingId.LIBRARY_TOO_OLD, package, provider.place, message, evidence)


def _mixed_cudnn(libraries: LibraryFacts) -> Iterator[WrongCopy]:
    parts = {found: use for use, found, kind in _loaded(libraries) if kind is Kind.CUDNN}
    for found, use in parts.items():
        front = use.lookup.wanted_by
        whole = parts.get(front) if front else None
        if not front or not whole or not whole.version or not use.version:
            continue
        # A wheel's renamed front library is made to load whichever parts it finds.
        is_renamed = stem_of(whole.need.soname) != whole.need.soname.partition(".so")[0]
        differs = use.version.below(whole.version) or whole.version.below(use.version)
        if differs and not is_renamed:
            wrong, other = (front, found) if libraries.is_own(found.path) else (found, front)
            message = f"cuDNN {whole.version} would load parts of cuDNN {use.version}"
            evidence = f"mixed with: {libraries.real_path(other.path)}"
            yield WrongCopy(FindingId.LIBRARY_MIXED, use.package, wrong.place, message, evidence)


def _too_old(libraries: LibraryFacts) -> Iterator[WrongCopy]:
    for use, found, kind in _loaded(libraries):
        built = use.need.built_with
        if built and use.version and compatibility.too_old_for(use.need, use.version):
            # NCCL keeps its interface, so an older one often works.
            may_work = kind is Kind.NCCL and libraries.is_own(found.path)
            id_, wanted = FindingId.LIBRARY_TOO_OLD, f"{kind.label} {built.series}"
            if use.version.series > built.series:
                id_, wanted = FindingId.LIBRARY_TOO_NEW, f"exactly {wanted}"
            yield WrongCopy(
                FindingId.LIBRARY_SHADOWED if use.other_copies else id_,
                use.package,
                found.place,
                f"{use.need.package} needs {wanted}, and gets {use.version}",
                f"stated in: {short_path(use.package.marker)}",
                Severity.WARNING if may_work else Severity.ERROR,
            )


def _differs_from_bound(use: Use, state: BindingState) -> bool:
    bound = state.components.get(use.kind) if use.kind else None
    if not bound or stem_of(use.need.soname) != kinds.get(bound.kind).main:
        return False
    return bool(use.version and not bound.version.startswith(use.version))


class _Winner(NamedTuple):
    folder: str | None  # None: the environment's wheels, which count as one folder
    hides_binding: bool  # or else the environment's own copy


def _shadowing(libraries: LibraryFacts, state: BindingState) -> Iterator[WrongCopy]:
    groups: dict[_Winner, list[tuple[Use, Loaded]]] = {}
    for use, found, _ in _loaded(libraries):
        path, others = found.path, [place.path for place in use.other_copies]
        is_foreign = not (libraries.is_own(path) or state.is_in_view(path))
        if any(map(state.is_in_view, others)):
            folder = None if "/site-packages/" in path else os.path.dirname(path)
            groups.setdefault(_Winner(folder, True), []).append((use, found))
        elif is_foreign and any(map(libraries.is_own, others)):
            groups.setdefault(_Winner(os.path.dirname(path), False), []).append((use, found))
    for winner, members in groups.items():
        use, found = members[0]
        names = listed(use.need.soname for use, _ in members)
        loser = "the binding's copy" if winner.hides_binding else "the environment's own copy"
        differs = any(_differs_from_bound(use, state) for use, _ in members)
        is_condas = winner.folder is not None and libraries.is_own(found.path)
        if state.request.for_building and is_condas and not differs:
            continue  # the binding is there for its tools, and the release is the same
        is_error = winner.hides_binding and winner.folder is not None and differs
        yield WrongCopy(
            FindingId.LIBRARY_SHADOWED,
            use.package,
            found.place,
            f"another copy of {names} is loaded instead of {loser}",
            severity=Severity.ERROR if is_error else Severity.WARNING,
            is_wheel_over_binding=winner.folder is None,
        )
