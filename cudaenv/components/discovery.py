"""Finds the components on this machine."""

import glob
import logging
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from cudaenv.catalog import layouts
from cudaenv.catalog.file_names import Names
from cudaenv.components import kinds, reading, stores
from cudaenv.components.reading import ALL_KINDS
from cudaenv.environments import conda_meta, lookup
from cudaenv.errors import FormatError
from cudaenv.model import Component, FoundBy, Kind, Problem
from cudaenv.system.config import Config

_log = logging.getLogger(__name__)


class Inventory(NamedTuple):
    components: list[Component]
    problems: list[Problem]


class _Place(NamedTuple):
    path: str | Path
    found_by: FoundBy
    variable: str = ""


def _matches(pattern: str) -> list[str]:
    """Expands `~` or one leading variable, as text, and then the wildcards."""
    start, slash, rest = pattern.partition("/")
    if start:
        start = os.path.expanduser("~") if start == "~" else os.environ.get(start[1:], "")
        if not start:
            return []
    return sorted(glob.glob(f"{glob.escape(start)}{slash}{rest}".rstrip("/") + "/"))


def _below(folder: str | Path) -> Iterator[str]:
    for pattern in layouts.nested_places():
        yield from sorted(glob.glob(f"{glob.escape(str(folder))}/{pattern}/"))


def _in_stores(config: Config) -> Iterator[_Place]:
    for store in stores.visible(config):
        for folder in store.folders():
            try:
                entry = stores.read_entry(folder)
            except FormatError:
                entry = None  # reading the folder reports it
            if entry and entry.registered:
                yield _Place(entry.registered, FoundBy.ADDED)
            else:
                yield _Place(folder, FoundBy.SHARED_STORE if store.shared else FoundBy.STORE)


def _usual_places() -> Iterator[_Place]:
    places = {FoundBy(how): patterns for how, patterns in layouts.places().items()}
    variables = places.pop(FoundBy.VARIABLE)
    for how, patterns in places.items():
        for pattern in patterns:
            yield from (_Place(path, how) for path in _matches(pattern))
    for pattern in variables:
        yield from (_Place(path, FoundBy.VARIABLE, pattern[1:]) for path in _matches(pattern))
    for tool in filter(None, map(shutil.which, ("nvcc", "mpicc", "gcc"))):
        yield _Place(tool, FoundBy.PATH)


def _places(config: Config, wanted: Collection[Kind]) -> Iterator[_Place]:
    yield from _in_stores(config)
    if "CUDAENV_SEARCH_PATH" in os.environ:
        _log.debug("CUDAENV_SEARCH_PATH is set, so the usual places are not searched")
        for named in filter(None, os.environ["CUDAENV_SEARCH_PATH"].split(":")):
            yield from (_Place(p, FoundBy.SEARCH_PATH) for p in _below(os.path.expanduser(named)))
        return
    for folder in config.search:
        yield from (_Place(path, FoundBy.CONFIG) for path in _below(folder))
    yield from _usual_places()
    marks = Names(" ".join(p for kind in wanted for p in kinds.get(kind).packages.patterns))
    for environment in lookup.known():
        if any(map(marks.match, conda_meta.packages_in(environment.prefix))):
            yield _Place(environment.prefix, FoundBy.CONDA_ENVIRONMENT)


def discover(config: Config, wanted: Collection[Kind] = ALL_KINDS) -> Inventory:
    """Components in order of preference among equals: the store first."""
    roots: dict[Path, tuple[_Place, list[Path]]] = {}
    for place in _places(config, wanted):
        path = Path(os.path.abspath(place.path))
        root = reading.root_of(path)
        _, aliases = roots.setdefault(root, (place, []))
        if path != root and path.is_symlink() and path.is_dir() and path not in aliases:
            aliases.append(path)
    found: dict[tuple[Kind, str], Component] = {}
    problems = []
    for root, ((_, how, variable), aliases) in roots.items():
        if stores.lacks_record(root):
            _log.debug("skipped %s: it has no record", root)
            continue
        here, trouble = reading.read(root, wanted)
        if how is FoundBy.ADDED and not here and not trouble and not os.path.exists(root):
            trouble = [Problem(root, "was added, and is gone")]
        # An unreadable /opt/something is not ours to report.
        problems += [
            p for p in trouble if how is not FoundBy.OPT or "cud" in str(p.subject).lower()
        ]
        for component in here:
            _log.debug("found %s in %s, by %s", component.label, root, variable or how)
            key = component.kind, os.path.realpath(component.main_file)
            placed = component._replace(found_by=how, variable=variable, aliases=tuple(aliases))
            found.setdefault(key, placed)
    return Inventory(list(found.values()), list(dict.fromkeys(problems)))


def own_components(prefix: Path) -> list[Component]:
    """The CUDA libraries that an environment has itself, from conda and from pip."""
    wheels = glob.glob(f"{glob.escape(str(prefix))}/lib/python*/site-packages/nvidia")
    roots = dict.fromkeys(Path(os.path.realpath(root)) for root in (*wheels, str(prefix)))
    return [
        component._replace(found_by=FoundBy.THIS_ENVIRONMENT)
        for root in roots
        for component in reading.read(root, (Kind.CUDA, *kinds.ADDONS))[0]
    ]
