"""Installs a component from conda-forge into a store."""

import logging
from collections.abc import Callable, Iterator
from fnmatch import fnmatch

from cudaenv.catalog import cuda, packages
from cudaenv.components import kinds, reading
from cudaenv.components.stores import Entry, Store
from cudaenv.environments.conda_calls import Conda
from cudaenv.errors import CondaError, CudaenvError, SolveError
from cudaenv.loader.elf import THIS_MACHINE
from cudaenv.model import Component, Kind, Origin
from cudaenv.store import changes, damage, sealing
from cudaenv.store.damage import Damage
from cudaenv.store.request import InstallRequest
from cudaenv.store.sources.base import Downloadable, UnavailableError
from cudaenv.store.sources.conda_forge import prefix
from cudaenv.store.sources.conda_forge.prefix import SolvedPackage
from cudaenv.system import files
from cudaenv.system.console import Console
from cudaenv.versions import Version

_log = logging.getLogger(__name__)
_PLATFORM = "linux-64" if THIS_MACHINE == "x86_64" else f"linux-{THIS_MACHINE}"
_FIRST_SPLIT_PACKAGES = 12


def _exact_build(version: Version) -> list[list[str]]:
    """Specs for a toolkit's full number, which may be its runtime's, nvcc's or release's."""
    if len(version.parts) < 3:
        return [[]]
    if version.major < _FIRST_SPLIT_PACKAGES:
        return [[f"cudatoolkit={version}"], []]
    nvcc = next((r.nvcc for r in cuda.releases() if r.version == version), None)
    by_nvcc = [f"cuda-nvcc-impl={nvcc or version}"]
    return [by_nvcc] if nvcc else [[f"cuda-cudart={version}"], by_nvcc]


def _spec_sets(request: InstallRequest) -> Iterator[tuple[list[str], tuple[str, ...]]]:
    """Specs to try in turn, each with the packages to keep of its solution."""
    version = request.version
    fields = {
        "version": version or "*",
        "series": version.series if version else "*",
        "cuda": packages.cuda_pin(request.cuda) if request.cuda else "",
        "platform": _PLATFORM,
    }
    for recipe in packages.recipes(request.kind, version, request.implementation):
        specs = [s.format(**fields) for s in (recipe.minimal if request.minimal else recipe.specs)]
        if request.at_least and request.kind is not Kind.CUDA:
            specs.append(f"{specs[0].partition('=')[0]}>={request.at_least}")
        specs += [f"lib{name}-dev" for name in request.libraries if recipe.has_compiler]
        if glibc := request.newest_glibc:
            specs.append(f"sysroot_{_PLATFORM}<={glibc}")
        extras = recipe.minimal_extras if request.minimal else recipe.extras
        for exact in _exact_build(version) if version and request.kind is Kind.CUDA else [[]]:
            for extra in extras or [()]:
                yield [spec for spec in (*specs, *extra, *exact) if spec], recipe.keep


def _solve(
    request: InstallRequest, conda: Conda, into: Store, channel: str, report: Callable[[str], None]
) -> list[SolvedPackage]:
    reason = ""
    for specs, keep in _spec_sets(request):
        try:
            with conda.alone_in_cache(report):
                solution = prefix.solve(conda, files.scratch_in(into.path), channel, specs)
        except SolveError as error:
            reason = error.hint.strip()
            _log.debug("conda found no solution for: %s", " ".join(specs))
            continue
        return [
            p for p in solution if not keep or any(fnmatch(p.package.name, name) for name in keep)
        ]
    lines = dict.fromkeys(line.strip() for line in reason.splitlines()[:8] if line.strip())
    said = "".join(f"\n{line}" for line in lines)
    raise UnavailableError(
        f"{channel} has no {request.label}{said and ':' + said}", request.by_hand
    )


def _find_conda() -> Conda:
    try:
        return Conda.find()
    except CudaenvError as error:
        raise UnavailableError(error.message, error.hint) from None


def preview(request: InstallRequest, into: Store, channel: str) -> list[Downloadable]:
    return [solved.download for solved in _solve(request, _find_conda(), into, channel, _log.info)]


def install(request: InstallRequest, into: Store, channel: str, console: Console) -> Component:
    """Installing what the store already has changes nothing, unless it is damaged."""
    prefix.check_exact(request.locked.packages)
    conda = _find_conda()
    with changes.editing(into, console.report):
        chosen = request.locked.packages
        if not chosen:
            with console.working(f"Asking {conda.name} for {request.label} from {channel}"):
                solution = _solve(request, conda, into, channel, console.report)
            chosen = tuple(sorted(str(solved.package) for solved in solution))
        for damaged in _damaged(request, chosen, into):
            console.report(f"Repairing {damaged.entry.path}: {damaged.reason}")
            is_chosen = damaged.entry.source.packages == chosen
            try:
                _repair(damaged, request if is_chosen else None, conda, channel, console)
            except (CondaError, UnavailableError) as error:
                if is_chosen:
                    raise
                console.report(f"{damaged.entry.path} is still damaged: {error.message}")
        for entry in into.entries():
            if entry.source.packages == chosen and (found := _read(entry, request)):
                _log.debug("%s already has these packages", entry.path)
                changes.hide_from_conda(entry.path)
                return found
        path = changes.new_path(into, request.kind.value, str(request.version or ""))
        entry = Entry(path, request.kind, request.cuda, Origin(chosen))
        found = _build(entry, request, conda, channel, console)
        console.report(f"{found.label} is now in the store.")
        return found


def _damaged(request: InstallRequest, chosen: tuple[str, ...], into: Store) -> Iterator[Damage]:
    """The entry with these packages, and others of this version, which may be older builds."""
    for path in filter(files.is_folder, (*into.folders(), *into.unrecorded())):
        found = damage.check(path) if path.name.startswith(f"{request.kind}-") else None
        if not found or not found.entry.source.packages:
            continue
        is_alike = (
            damage.may_be(found.entry, request.kind, request.version)
            and not request.locked.packages
        )
        if is_alike or found.entry.source.packages == chosen:
            yield found


def _repair(
    damaged: Damage, request: InstallRequest | None, conda: Conda, channel: str, console: Console
) -> None:
    """At the same path, so that what is bound to it works again."""
    entry = damaged.entry
    if damaged.only_linked:
        sealing.copy_from_cache(entry.path)
        changes.hide_from_conda(entry.path)
        return
    prefix.check_exact(entry.source.packages)
    if request:
        entry = entry._replace(cuda=entry.cuda or request.cuda)
    _build(entry, request or InstallRequest(entry.kind or Kind.CUDA, None), conda, channel, console)


def _build(
    entry: Entry, request: InstallRequest, conda: Conda, channel: str, console: Console
) -> Component:
    count = len(entry.source.packages)
    doing = f"Downloading and unpacking {count} {'package' if count == 1 else 'packages'}"
    with console.working(doing), changes.building(entry.path):
        with conda.alone_in_cache(console.report):
            prefix.install_exactly(conda, entry.path, channel, entry.source.packages)
        if not (found := _read(entry, request)):
            raise UnavailableError(
                f"the packages from {channel} do not contain {request.label}", request.by_hand
            )
        changes.commit(entry)
    return found


def _read(entry: Entry, request: InstallRequest) -> Component | None:
    found = reading.read(entry.path, [request.kind])[0]
    kind, version = kinds.get(request.kind), request.version
    return next((c for c in found if not version or kind.has_version(c, version)), None)
