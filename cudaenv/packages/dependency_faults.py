"""The compiled modules that a package imports, and that have nothing to do with the GPU."""

import os
from collections.abc import Collection, Iterator, Mapping

from cudaenv.errors import ElfError
from cudaenv.loader.elf import Elf
from cudaenv.loader.ld_so import FileCache, Process
from cudaenv.packages import extensions, import_faults, import_graph, objects, simulation
from cudaenv.packages.faults import ImportFault
from cudaenv.packages.installed_packages import Installed
from cudaenv.packages.package import Importance, Package
from cudaenv.packages.site import Distribution, Site


def find(
    installed: Installed, others: Collection[str], variables: Mapping[str, str], disk: FileCache
) -> Iterator[ImportFault]:
    """Libraries and symbol versions only, of the GPU packages and of `others`.

    A dependency counts for the first package that has it.
    """
    site = installed.site
    if site is None:
        return
    python = Process(disk, installed.python, variables, lambda _: False, lambda _: None)
    shipped = simulation.shipped_libraries(installed)
    examined = {step.names[0] for package in installed.packages for step in package.opens}
    seen: set[str] = set()
    plain = (Package(d.name, d.version, d.info) for d in site.by_name.values() if d.name in others)
    for package in (*installed.packages, *plain):
        for distribution in _with_dependencies(site, package.name, seen):
            own = installed.objects.get(distribution.name, ())
            modules = [each for each in own if each.path not in examined]
            main_parts = import_graph.MainParts((each.path for each in own), distribution)
            # It is a fault of its own in a package that the user imports too.
            is_own = distribution.name in others and distribution.name != package.name
            owner = Package(distribution.name, distribution.version, distribution.info)
            failures = _failures(owner if is_own else package, modules, python, shipped, site)
            if fault := next((fault for each, fault in failures if each.path in main_parts), None):
                yield _weighed(fault, distribution, site)


def _with_dependencies(site: Site, name: str, seen: set[str]) -> Iterator[Distribution]:
    waiting = [name]
    while waiting:
        distribution = site.by_name.get(waiting.pop())
        if distribution and distribution.name not in seen:
            seen.add(distribution.name)
            waiting += distribution.required_names
            yield distribution


def _failures(
    package: Package, found: list[Elf], python: Process, shipped: Mapping[str, str], site: Site
) -> Iterator[tuple[Elf, ImportFault]]:
    working = set()  # most modules of a package have the same needs
    for each in found:
        is_for_this_python = objects.python_of(each.path) in (None, site.python)
        if not is_for_this_python or not objects.is_module(each.path):
            continue
        search = each.rpath or each.runpath
        folder = os.path.dirname(each.path) if search else ""
        needs = folder, search, each.needed, frozenset(each.version_needs.values())
        if needs in working:
            continue
        try:
            opened = python.fork().open(each.path)
        except (ElfError, OSError):
            continue
        faults = list(import_faults.in_mismatches(package, opened))
        for fault in import_faults.in_lookups(package, opened):
            names = [n for n in fault.names if n not in shipped and not _is_frameworks(n)]
            faults += [fault._replace(names=tuple(names))] if names else []
        if faults:
            yield each, import_faults.root_cause(faults)
        else:
            working.add(needs)


def _is_frameworks(library: str) -> bool:
    return extensions.framework_of_library(library) is not None


def _weighed(fault: ImportFault, distribution: Distribution, site: Site) -> ImportFault:
    """A dependency that the package does not import at once stops only a part of it."""
    if distribution.name == fault.package.name:
        return fault
    tops = site.by_name[fault.package.name].import_names
    imported = import_graph.imported_by(str(site.path), tops)
    is_sure = not imported.isdisjoint(distribution.import_names)
    importance = Importance.REQUIRED if is_sure else Importance.OPTIONAL
    return fault._replace(importance=importance, dependency=distribution.label)
