"""Judges the opens that failed: which stop a package, and which are of parts it never loads."""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from cudaenv.catalog import cuda, file_names
from cudaenv.catalog import extensions as known_extensions
from cudaenv.catalog.extensions import Trait
from cudaenv.errors import ElfError
from cudaenv.loader import symbols
from cudaenv.loader.elf import Elf
from cudaenv.loader.ld_so import Mismatch, Opened
from cudaenv.model import Kind
from cudaenv.packages import extension_cuda, extensions, objects, simulation
from cudaenv.packages.faults import FaultKind, ImportFault
from cudaenv.packages.import_graph import MainParts
from cudaenv.packages.installed_packages import Installed
from cudaenv.packages.package import Importance, Package
from cudaenv.packages.simulation import Attempt, Simulation
from cudaenv.packages.site import Distribution
from cudaenv.packages.source_values import cuda_tag
from cudaenv.packages.symbol_checks import DRIVER_SYMBOL

_log = logging.getLogger(__name__)

_OF_BUILD = (FaultKind.CPU_FRAMEWORK, FaultKind.OTHER_FRAMEWORK, FaultKind.OTHER_CUDA)


def find(
    installed: Installed, imports: Simulation, variables: Mapping[str, str]
) -> Iterator[ImportFault]:
    """At most one for each package."""
    frameworks = {p.framework: p for p in installed.packages if p.framework}
    broken = {name for name, p in frameworks.items() if not _loads(imports.attempts[p.name])}
    for package in installed.packages:
        attempts = [a for a in imports.attempts[package.name] if _counts(a)]
        if package.framework:
            faults = [f for a in attempts for f in in_mismatches(package, a.opened)]
        elif broken.isdisjoint((package.after, *package.also_after)):
            faults = _Extension(package, attempts, installed, frameworks, variables).faults()
        else:
            continue  # the framework's own fault comes first
        if faults:
            yield root_cause(faults)


def root_cause(faults: Sequence[ImportFault]) -> ImportFault:
    importances, kinds = list(Importance), list(FaultKind)
    return min(faults, key=lambda f: (importances.index(f.importance), kinds.index(f.kind)))


def _counts(attempt: Attempt) -> bool:
    return attempt.step.importance is Importance.REQUIRED


def _loads(attempts: Sequence[Attempt]) -> bool:
    """What a framework opens by name, it can be imported without."""
    return all(a.opened.ok for a in attempts if _counts(a) and not a.step.soname)


def in_mismatches(package: Package, opened: Opened) -> Iterator[ImportFault]:
    for mismatch in opened.mismatches:
        if not simulation.is_about_gpu_library(mismatch):
            yield _of_mismatch(package, mismatch)


def _of_mismatch(package: Package, mismatch: Mismatch) -> ImportFault:
    kind, provider = FaultKind.NO_SYMBOL, mismatch.provider
    needed = mismatch.user.needed
    drivers = [item for item in needed if file_names.is_driver_library(item.elf.soname or "")]
    if mismatch.are_versions:
        kind = FaultKind.NO_VERSION
    elif drivers and all(map(DRIVER_SYMBOL.match, mismatch.names)):
        kind, provider = FaultKind.NO_DRIVER_SYMBOL, drivers[0]
    elif provider is None:  # a library that a variable led to is the likely cause
        provider = next((item for item in needed if item.is_from_variable), None)
    path = provider.path if provider else ""
    return ImportFault(kind, package, mismatch.user.path, mismatch.names, provider=path)


def in_lookups(package: Package, opened: Opened) -> Iterator[ImportFault]:
    """For the libraries that are not found, and that no binding supplies."""
    missed = [
        lookup
        for lookup in opened.lookups
        if not lookup.found
        and lookup.wanted_by
        and not objects.is_gpu_library(lookup.name)
        and not objects.is_gpu_library(os.path.basename(lookup.wanted_by.path))
    ]
    if missed and (user := missed[0].wanted_by):
        names = tuple(dict.fromkeys(lookup.name for lookup in missed))
        yield ImportFault(FaultKind.NO_LIBRARY, package, user.path, names)


@dataclass
class _Extension:
    package: Package
    attempts: Sequence[Attempt]
    installed: Installed
    frameworks: Mapping[str, Package]
    variables: Mapping[str, str]

    @cached_property
    def distribution(self) -> Distribution | None:
        return self.installed.site.by_name.get(self.package.name) if self.installed.site else None

    @property
    def host(self) -> Package | None:
        return self.frameworks.get(self.package.after)

    @property
    def own(self) -> Sequence[Elf]:
        return self.installed.objects[self.package.name]

    def faults(self) -> list[ImportFault]:
        by_path = {a.step.names[0]: list(self.of_open(a.opened)) for a in self.attempts}
        working = {objects.shape_of(path) for path, found in by_path.items() if not found}
        # With nothing else that could be its main part, the package is no use without these.
        is_all = not working and not self.has_other_parts(by_path)
        main_parts = MainParts((each.path for each in self.own), self.distribution)
        faults = list(self.of_whole())
        # Of variants for several releases of a library, the newest stands for all.
        for path in {objects.shape_of(path): path for path in by_path}.values():
            found = by_path[path]
            if not found or objects.shape_of(path) in working:
                continue
            if is_all or path in main_parts:
                faults += found
            elif all(fault.kind in _OF_BUILD for fault in found):
                importance = Importance.REQUIRED if self.is_built_on_host() else Importance.EXTRA
                faults += [fault._replace(importance=importance) for fault in found]
            else:
                _log.debug("%s will not load, and is taken for an optional part", path)
        return list(map(self.weighed, faults))

    def has_other_parts(self, opened: Mapping[str, object]) -> bool:
        needed = {name for each in self.own for name in each.needed}
        python = self.installed.site.python if self.installed.site else ""
        return any(
            each.path not in opened
            and needed.isdisjoint((each.soname, os.path.basename(each.path)))
            and objects.python_of(each.path) in (None, python)
            and ".libs/" not in each.path
            for each in self.own
        )

    def is_built_on_host(self) -> bool:
        """False for a package of its own that also has a plug-in for a framework."""
        required = self.distribution.required_names if self.distribution else []
        paths = dict.fromkeys(attempt.step.names[0] for attempt in self.attempts)
        return self.package.after in required or not self.has_other_parts(paths)

    def weighed(self, fault: ImportFault) -> ImportFault:
        name, version = self.package.name, self.package.version
        if fault.kind is FaultKind.NO_FRAMEWORK or fault.kind is FaultKind.NO_GPU_CODE:
            # Python may find the framework outside the environment.
            return fault._replace(importance=Importance.OPTIONAL)
        if known_extensions.find(name, version, Trait.OPTIONAL_BINARY):
            is_plug_in = fault.importance is Importance.EXTRA or self.is_required_by_host()
            return fault._replace(
                importance=Importance.EXTRA if is_plug_in else Importance.OPTIONAL
            )
        return fault

    def is_required_by_host(self) -> bool:
        site = self.installed.site
        host = site.by_name.get(self.host.name) if site and self.host else None
        return host is not None and self.package.name in host.required_names

    def fault(self, kind: FaultKind, names: Sequence[str] = ()) -> ImportFault:
        package = self.package
        return ImportFault(kind, package, str(package.marker), tuple(names), framework=self.host)

    def of_whole(self) -> Iterator[ImportFault]:
        """The faults that no open shows."""
        package, site, host = self.package, self.installed.site, self.host
        pythons = {objects.python_of(step.names[0]) for step in package.opens}
        if site and pythons and pythons.isdisjoint((None, site.python)):
            yield self.fault(FaultKind.OTHER_PYTHON, sorted(filter(None, pythons)))
        wanted = host.built_with.get(Kind.CUDA) if host else None
        built = package.built_with.get(Kind.CUDA)
        if wanted is None:
            return
        if package.binaries_for:
            yield from self.of_binaries(str(wanted.series), is_picked=built is not None)
        elif package.cpu_only:
            paths = [step.names[0] for step in package.opens]
            # One that was built in place has no metadata in the environment.
            known = self.distribution or Distribution(package.name, package.version, package.marker)
            if extension_cuda.has_gpu_build(known, paths):
                yield self.fault(FaultKind.NO_GPU_CODE)
        elif built and not wanted.startswith(built):
            count = extension_cuda.parts_compared(package)
            if not wanted.startswith(built.first(count)):
                yield self.fault(FaultKind.OTHER_CUDA)

    def of_binaries(self, wanted: str, is_picked: bool) -> Iterator[ImportFault]:
        package = self.package
        known = known_extensions.find(package.name, package.version, Trait.EXACT_BINARY)
        if known and (named := self.variables.get(known.variable)):
            tag = cuda_tag(named)
            wanted, is_picked = str(tag or named), tag in package.binaries_for
        if not is_picked:
            yield self.fault(FaultKind.NO_BINARY, [wanted])

    def of_open(self, opened: Opened) -> Iterator[ImportFault]:
        if opened.ok:
            return
        for fault in in_lookups(self.package, opened):
            yield from self.of_missing_libraries(fault)
        for fault in in_mismatches(self.package, opened):
            if fault.kind is FaultKind.NO_SYMBOL:
                yield from self.of_missing_symbols(fault)
            else:
                yield fault
        yield from self.of_cuda(opened)

    def of_missing_libraries(self, fault: ImportFault) -> Iterator[ImportFault]:
        site = self.installed.site
        for framework in extensions.EXTENSIBLE:
            names = tuple(n for n in fault.names if n.startswith(framework.library_prefixes))
            host = self.frameworks.get(framework.id)
            if names and host:
                is_for_gpu = host.cpu_only and all("cuda" in name for name in names)
                kind = FaultKind.CPU_FRAMEWORK if is_for_gpu else FaultKind.OTHER_FRAMEWORK
                yield fault._replace(kind=kind, names=names, framework=host)
            elif names and not (site and site.find(framework.covers)):
                yield fault._replace(kind=FaultKind.NO_FRAMEWORK, names=(framework.id,))
        if others := [n for n in fault.names if not extensions.framework_of_library(n)]:
            yield fault._replace(names=tuple(others))

    def of_missing_symbols(self, fault: ImportFault) -> Iterator[ImportFault]:
        names = self.not_shipped(fault.names)
        for framework in extensions.EXTENSIBLE:
            theirs = tuple(filter(re.compile(framework.symbols).match, names))
            if theirs and framework.id not in self.frameworks:
                yield fault._replace(kind=FaultKind.NO_FRAMEWORK, names=(framework.id,))
                return
            if theirs:
                host = self.frameworks[framework.id]
                yield fault._replace(kind=FaultKind.OTHER_FRAMEWORK, names=theirs, framework=host)
                return
        # A framework also exports the C++ libraries that it was built with, such as Abseil.
        if self.host and names and all(name.startswith("_Z") for name in names):
            yield fault._replace(kind=FaultKind.OTHER_FRAMEWORK, names=names, framework=self.host)
        elif names:
            yield fault._replace(names=names)

    def not_shipped(self, names: Sequence[str]) -> tuple[str, ...]:
        """Its Python code may first load a library of its own, or of a dependency, globally."""
        required = self.distribution.required_names if self.distribution else []
        left: list[symbols.Symbol] = [(name, None) for name in names]
        for owner in (self.package.name, *required):
            for each in self.installed.objects.get(owner, ()):
                # A dependency's modules each have their own copy of what templates define.
                if left and (owner == self.package.name or not objects.is_module(each.path)):
                    with suppress(ElfError, OSError):
                        left = symbols.not_in(each, left)
        return tuple(name for name, _ in left)

    def of_cuda(self, opened: Opened) -> Iterator[ImportFault]:
        """A CUDA library that is missing or too old, since the framework brings another CUDA."""
        wanted = self.host.built_with.get(Kind.CUDA) if self.host else None
        built = self.package.built_with.get(Kind.CUDA)
        if not wanted or not built or wanted.startswith(built):
            return
        missed = [lookup.name for lookup in opened.lookups if not lookup.found]
        names = [name for name in missed if name.startswith("libcudart.so")]
        if wanted.below(built):
            own = {each.path for each in self.own}
            for mismatch in filter(simulation.is_about_gpu_library, opened.mismatches):
                if mismatch.user.path in own and not mismatch.are_versions:
                    names += mismatch.names
        if names and (not missed or not wanted.startswith(cuda.compatible_prefix(built))):
            yield self.fault(FaultKind.OTHER_CUDA, list(dict.fromkeys(names)))
