"""Downloads a toolkit or a cuDNN from NVIDIA, or from its mirror, into a store."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from cudaenv.catalog.nvidia import Product, Role
from cudaenv.components import compatibility, kinds, reading, stores
from cudaenv.components.stores import Entry, Store
from cudaenv.errors import ArchiveError
from cudaenv.model import Completeness, Component, Kind
from cudaenv.store import add, changes, damage, merging, unpack
from cudaenv.store.archive_members import ComponentPart
from cudaenv.store.request import InstallRequest
from cudaenv.store.sources.nvidia import addresses, offers, plan
from cudaenv.store.sources.nvidia.addresses import PlannedFile
from cudaenv.store.sources.nvidia.fetch import fetched
from cudaenv.store.sources.nvidia.mirror import Mirror
from cudaenv.store.sources.nvidia.plan import DownloadPlan
from cudaenv.system import files
from cudaenv.system.config import Config
from cudaenv.system.config import load as load_config
from cudaenv.system.console import Console
from cudaenv.system.http.disk import megabytes
from cudaenv.versions import Version

_log = logging.getLogger(__name__)


def installed(request: InstallRequest, into: Store) -> Component | None:
    """The store's copy of what would be downloaded, if no entry of that version needs repair."""
    if any(_damaged(request, into)):
        return None
    if known := addresses.known_files(request):
        return _installed_from(known, request.kind, into)
    query = offers.query_for(request)
    releases = offers.matching(query) if query else []
    if not releases:
        return None
    newest = request._replace(version=releases[0].version.first(3))
    suitable = (c for c in _components(request.kind, into) if _suits(c, request))
    return next((component for component in suitable if _suits(component, newest)), None)


def _suits(component: Component, request: InstallRequest) -> bool:
    enough = (Completeness.FULL, Completeness.MINIMAL) if request.minimal else (Completeness.FULL,)
    if request.version and not kinds.get(request.kind).has_version(component, request.version):
        return False
    if request.at_least and component.version.below(request.at_least):
        return False
    names = files.names_in(component.path / "lib64")
    if any(f"lib{library}.so" not in names for library in request.libraries):
        return False
    serves = not request.cuda or compatibility.serves(component, request.cuda)
    return bool(serves) and component.completeness in enough


def plan_for(request: InstallRequest, config: Config) -> DownloadPlan:
    if request.locked.archives:
        recorded = tuple(addresses.known_files(request))
        product = Product(request.kind.value)
        return DownloadPlan(product, request.version or Version(()), recorded, request.cuda)
    query = offers.query_for(request)
    assert query, "only what NVIDIA offered is asked for"
    return plan.resolve(query, Mirror.from_setting(config.nvidia_mirror))


def install(request: InstallRequest, into: Store, config: Config, console: Console) -> Component:
    """Installing what the store already has changes nothing, unless it is damaged."""
    mirror = Mirror.from_setting(config.nvidia_mirror)
    with changes.editing(into, console.report):
        repaired = []
        for entry in list(_damaged(request, into)):
            console.report(f"Repairing {entry.path}")
            repaired.append(_build(entry.path, _recorded_plan(entry), mirror, console))
        for component in repaired:
            if _suits(component, request) and not request.locked.archives:
                return component  # although a later release or patch may exist
        if found := installed(request, into):  # perhaps while we waited for the store
            return found
        chosen = plan_for(request, config)
        if found := _installed_from(chosen.files, request.kind, into):
            return found
        path = changes.new_path(into, request.kind.value, str(chosen.version))
        found = _build(path, chosen, mirror, console)
        console.report(f"{found.label} is now in the store.")
        return found


def _components(kind: Kind, into: Store) -> Iterator[Component]:
    for entry in into.entries():
        if entry.kind is kind and entry.source.archives and not damage.check(entry.path):
            yield from reading.read(entry.path, [kind])[0]


def _installed_from(wanted: Iterable[PlannedFile], kind: Kind, into: Store) -> Component | None:
    """Of several that have these files, the one with the fewest others."""
    digests = {file.sha256 for file in wanted}
    holders = (c for c in _components(kind, into) if digests <= set(c.source.archives.values()))
    return min(holders, key=lambda component: len(component.source.archives), default=None)


def _damaged(request: InstallRequest, into: Store) -> Iterator[Entry]:
    for entry in into.entries():
        if request.locked.archives:
            is_meant = entry.source == request.locked
        else:
            is_for_other = request.cuda and entry.cuda and request.cuda.major != entry.cuda.major
            is_meant = damage.may_be(entry, request.kind, request.version) and not is_for_other
        if is_meant and addresses.recorded_files(entry.source) and damage.check(entry.path):
            yield entry


def _recorded_plan(entry: Entry) -> DownloadPlan:
    version = stores.version_in_name(entry.path)
    recorded = tuple(addresses.recorded_files(entry.source, version and version.first(3)))
    return DownloadPlan(Product(str(entry.kind)), version or Version(()), recorded, entry.cuda)


def _build(path: Path, chosen: DownloadPlan, mirror: Mirror, console: Console) -> Component:
    """The downloads are deleted once the entry is whole. Until then they stay, for the next try."""
    size = sum(file.size or 0 for file in chosen.files)
    unpack.check_space(path.parent, size)
    count = f"{len(chosen.files)} files" if chosen.files[1:] else chosen.files[0].name
    amount = f"{count}, {megabytes(size)}" if size else count
    title = f"{chosen.label} from {mirror} ({amount})"

    def waiting() -> None:
        console.report("Waiting for another cudaenv to finish its download")

    with ExitStack() as stack:
        with console.bars("Downloading") as show:
            show(title, 0, size or None)
            paths = stack.enter_context(
                fetched(
                    chosen.files,
                    mirror,
                    load_config().downloads,
                    lambda done, total: show(title, done, total),
                    waiting,
                )
            )
        scratch = files.scratch_in(path.parent)
        stack.callback(files.delete, scratch)
        whole = _unpacked(chosen, paths, scratch, console)
        with changes.building(path):
            changes.commit(add.fill(path, whole, scratch))
    return reading.read(path, [whole.kind])[0][0]


def _unpacked(
    chosen: DownloadPlan, paths: Sequence[Path], scratch: Path, console: Console
) -> ComponentPart:
    """All the files as one component. Their hashes were checked, and are not computed again."""
    kind, parts = Kind(chosen.product.value), []
    with console.bars("Unpacking") as show:
        for file, path in zip(chosen.files, paths, strict=True):
            try:
                found = add.parts_of_download(path, file.sha256, scratch, show)
            except add.NothingToAddError:
                if file.role is not Role.PATCH:  # a toolkit works without its patches
                    raise
                console.report(f"Skipped {file.name}: cudaenv knows none of the files in it")
                continue
            parts += [part for part in found if part.kind is kind]
    whole = next((part for part in parts if part.main_file), None)
    if whole is None or not _is_release(whole, chosen):
        names = " and ".join(file.name for file in chosen.files)
        raise ArchiveError(
            f"the download is not {chosen.label}: {names}",
            "If it is from a mirror, copy the files there again.",
        )
    for part in parts:
        if part is not whole:
            merging.join(whole, part)
    whole.archives = {file.name: file.sha256 for file in chosen.files}
    whole.cuda = whole.cuda or chosen.cuda
    if chosen.release:
        whole.numbers["cuda"] = chosen.release
    return whole


def _is_release(whole: ComponentPart, chosen: DownloadPlan) -> bool:
    _log.debug("the download holds %s %s", whole.kind.label, whole.version)
    series = chosen.version.series
    return not whole.version or whole.version.startswith(series) or series.startswith(whole.version)
