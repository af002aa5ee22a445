"""Runs each package's opens through the loader model, as its own process."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from cudaenv.catalog import file_names, nvidia_libraries
from cudaenv.components import kinds
from cudaenv.errors import ElfError
from cudaenv.loader import ld_so
from cudaenv.loader.elf import Elf
from cudaenv.loader.ld_so import FileCache, Loaded, Lookup, Mismatch, Opened, Place, Process
from cudaenv.model import Kind, Need, Problem
from cudaenv.packages import extensions, libraries, objects, symbol_checks
from cudaenv.packages.installed_packages import Installed
from cudaenv.packages.objects import is_gpu_library
from cudaenv.packages.package import Importance, Open, Package, Wheels
from cudaenv.packages.use import Use
from cudaenv.system import files
from cudaenv.versions import Version

_log = logging.getLogger(__name__)

_SMALL_LIBRARY = 1 << 22


class Attempt(NamedTuple):
    """One of a package's own opens, and what came of it."""

    step: Open
    opened: Opened


@dataclass
class Simulation:
    driver: Lookup
    uses: list[Use] = field(default_factory=list)
    # Those that the choice of a component or a variable causes. `attempts` has all.
    mismatches: list[tuple[Package, Mismatch]] = field(default_factory=list)
    # Each package's process, with what failed to load as well.
    objects: dict[str, list[Loaded]] = field(default_factory=dict)
    attempts: dict[str, list[Attempt]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def start(installed: Installed, variables: Mapping[str, str], disk: FileCache) -> Process:
    names = (package.name for package in installed.packages if not package.framework)
    paths = (each.path for name in names for each in installed.objects.get(name, ()))
    # Libraries that are shipped with a package, or as a conda package, were built with it.
    lib = os.path.realpath(installed.prefix / "lib")
    own = {path for path in paths if ".libs/" not in path and os.path.dirname(path) != lib}
    process = Process(
        disk, installed.python, variables, file_names.is_driver_library, lambda _: None
    )
    has_python = symbol_checks.is_python(process.global_scope)
    process.checks = partial(symbol_checks.for_user, extension_files=own, has_python=has_python)
    return process


def is_about_gpu_library(mismatch: Mismatch) -> bool:
    """Whether another CUDA, or another value of a variable, is the cure."""
    user, provider = mismatch.user, mismatch.provider
    if provider is None:
        return all(map(symbol_checks.GPU_SYMBOL.match, mismatch.names))
    if any(kinds.kind_of_library(os.path.basename(item.path)) for item in (provider, user)):
        return True
    return mismatch.are_versions and provider.place.rule == ld_so.LIBRARY_PATH


def shipped_libraries(installed: Installed) -> dict[str, str]:
    """The path of each library that a package ships, and so may load by path for another."""
    found = {}
    for each in (each for group in installed.objects.values() for each in group):
        for name in filter(None, (os.path.basename(each.path), each.soname)):
            found[name] = each.path
    return found


def run(installed: Installed, variables: Mapping[str, str], disk: FileCache) -> Simulation:
    python = start(installed, variables, disk)
    result = Simulation(python.fork().open(libraries.DRIVER).lookups[0])
    imported: dict[str, _Import] = {}
    versions: dict[str, Version | None] = {}
    shipped = shipped_libraries(installed)
    for package in installed.packages:
        this = _Import(package, python.fork(), result, versions)
        for before in filter(None, map(imported.get, (package.after, *package.also_after))):
            this.process.absorb(before.process)
            this.seen |= before.seen
        this.wheels = installed.site.wheel_libraries if installed.site else {}
        if not package.framework:
            own = {os.path.basename(o.path): o.path for o in installed.objects[package.name]}
            this.shipped = shipped | own
        try:
            this.perform(variables)
        except (ElfError, OSError) as error:
            result.problems.append(
                Problem(package.marker, f"a library of {package.label} cannot be read: {error}")
            )
        result.objects[package.name] = list(this.seen.values())
        if package.framework:
            imported[package.framework] = this
    # A preload of what turns out to be required is the same use.
    required = {(u.package.name, u.path) for u in result.uses if u.need.required and u.path}
    result.uses = [
        u for u in result.uses if u.need.required or (u.package.name, u.path) not in required
    ]
    for use in result.uses:
        found = use.lookup.found
        where = f"{found.path} ({found.place.rule})" if found else "not found"
        _log.debug("%s opens %s: %s", use.package.label, use.need.soname, where)
    return result


@dataclass
class _Import:
    package: Package
    process: Process
    result: Simulation
    versions: dict[str, Version | None]
    wheels: Mapping[str, str] = field(default_factory=dict)
    shipped: Mapping[str, str] = field(default_factory=dict)
    seen: dict[str, Loaded] = field(default_factory=dict)
    noted: set[tuple[str, str | None, Importance]] = field(default_factory=set)
    rescued: set[str] = field(default_factory=set)

    def perform(self, variables: Mapping[str, str]) -> None:
        inherited = set(self.seen)
        attempts = self.result.attempts.setdefault(self.package.name, [])
        for index, step in enumerate(self.package.opens):
            if step.is_fallback:
                continue
            later = self.package.opens[index + 1 :]
            opened = self.open(step, list(takewhile(lambda s: s.is_fallback, later)), variables)
            self.record(step, opened)
            attempts.append(Attempt(step, opened))
        for path in [path for path in self.seen if path not in inherited]:
            self.open_late(self.seen[path])

    def open(self, step: Open, fallbacks: Sequence[Open], variables: Mapping[str, str]) -> Opened:
        callers = (
            o for o in self.seen.values() if os.path.basename(o.path).startswith(step.caller)
        )
        caller = next(callers, None) if step.caller else None
        if step.probes:
            variables = {**variables, "PROBED": self.folder_of_first(step.probes)}
        names = [name for n in step.names if (name := _expanded(n, variables))]
        opened = self.attempt(names, step, caller)
        if opened.ok or not fallbacks:
            return opened
        for fallback in fallbacks:
            self.record(fallback, self.open(fallback, (), variables))
        return self.attempt(names, step, caller)

    def folder_of_first(self, names: Sequence[str]) -> str:
        places = (place for n in names for place in self.process.places(n, self.process.main))
        found = (p.path for p in places if isinstance(self.process.files.read(p.path), Elf))
        return os.path.dirname(next(found, ""))

    def attempt(self, names: list[str], step: Open, caller: Loaded | None) -> Opened:
        tries = []
        for name in names:
            tries.append(self.process.open(name, caller, step.is_global))
            while not tries[-1].ok and self.rescue(tries[-1]):
                tries[-1] = self.process.open(name, caller, step.is_global)
            tries[-1] = self.with_shipped(name, step, tries[-1])
            if tries[-1].ok:
                return tries[-1]
        # The try that got furthest explains the most.
        return max(tries, key=lambda t: (bool(t.lookups[0].found), bool(t.lookups[0].rejected),
                                         t.lookups[0].name == step.soname))  # fmt: skip

    def with_shipped(self, name: str, step: Open, opened: Opened) -> Opened:
        """Tries again after loading by path what was missed and a package ships.

        Packages do that in their Python code, as TensorRT and RAPIDS do.
        """
        missed = dict.fromkeys(lookup.name for lookup in opened.lookups if not lookup.found)
        available = [
            library
            for library in missed
            if library in self.shipped
            and library not in self.rescued
            and not is_gpu_library(library)
            and not (self.package.after and self.is_frameworks(library))
        ]
        if opened.ok or not available:
            return opened
        for library in available:
            _log.debug("%s loads %s by its path", self.package.label, library)
            self.rescued.add(library)
            first = self.attempt([self.shipped[library]], step._replace(is_global=True), None)
            self.rescued.discard(library)
            if not first.ok or not (found := first.lookups[0].found):
                return Opened([opened.lookups[0], *first.lookups], first.mismatches, ok=False)
            self.process.by_name[library] = found
            self.record(step, first)
        return self.attempt([name], step, None)

    def is_frameworks(self, library: str) -> bool:
        """Another package's private copy of a framework's library does not stand in for it."""
        is_own = objects.home_of(self.shipped[library]) == objects.home_of(str(self.package.marker))
        return extensions.framework_of_library(library) is not None and not is_own

    def rescue(self, failed: Opened) -> bool:
        """Loads by path the wheels that the loader missed. Says whether that was any."""
        missed = {lookup.name for lookup in failed.lookups if not lookup.found} - self.rescued
        available = (
            sorted(missed & set(self.wheels)) if self.package.wheels is not Wheels.NEVER else []
        )
        for name in available:
            _log.debug("%s loads %s from NVIDIA's wheel", self.package.label, name)
            self.rescued.add(name)
            step = Open((self.wheels[name],), Importance.PRELOAD)
            self.record(step, self.attempt(list(step.names), step, None))
        return bool(available)

    def version(self, path: str) -> Version | None:
        if path not in self.versions:
            self.versions[path] = libraries.version_of(path)
        return self.versions[path]

    def record(self, step: Open, opened: Opened, is_late: bool = False) -> None:
        if step.importance is Importance.PRELOAD and not opened.ok:
            return
        importance = Importance.EXTRA if step.importance is Importance.PRELOAD else step.importance
        for lookup in opened.lookups:
            is_root = lookup is opened.lookups[0]
            soname = (step.soname if is_root else "") or os.path.basename(lookup.name)
            if lookup.found:
                self.seen.setdefault(lookup.found.path, lookup.found)
            key = soname, lookup.found.path if lookup.found else None, importance
            if key not in self.noted and self.matters(soname, lookup):
                self.noted.add(key)
                asker = lookup.wanted_by if is_late or not is_root else None
                stated_by = Path(asker.path) if asker else self.package.marker
                self.result.uses.append(self.use(soname, stated_by, importance, lookup, is_late))
        if importance is not Importance.EXTRA:
            about_gpu = filter(is_about_gpu_library, opened.mismatches)
            self.result.mismatches += [(self.package, mismatch) for mismatch in about_gpu]

    def matters(self, soname: str, lookup: Lookup) -> bool:
        """What else an extension misses may be for a plug-in, so `import_faults` judges that."""
        if is_gpu_library(soname):
            return True
        asker = os.path.basename(lookup.wanted_by.path) if lookup.wanted_by else ""
        return not lookup.found and (bool(self.package.framework) or is_gpu_library(asker))

    def use(
        self, soname: str, stated_by: Path, importance: Importance, lookup: Lookup, is_late: bool
    ) -> Use:
        kind, found = kinds.kind_of_library(soname), lookup.found
        package = self.package
        # Any toolkit with the right sonames serves an extension.
        built_with = package.built_with.get(kind) if kind and package.framework else None
        is_required = importance is Importance.REQUIRED
        same_minor = kind is Kind.CUDNN and package.needs_same_cudnn_minor
        need = Need(soname, package.label, stated_by, is_required, built_with, same_minor)
        return Use(
            need,
            self.package,
            importance,
            lookup,
            self.version(found.path) if found and kind else None,
            tuple(other_copies(self.process, soname, lookup)) if found else (),
            is_late,
            self.package.wheels is Wheels.ON_REQUEST and soname in self.rescued,
        )

    def open_late(self, library: Loaded) -> None:
        stem = libraries.stem_of(library.path)
        version = self.version(library.path) if nvidia_libraries.has_late_opens(stem) else None
        if version is None:
            return
        importances = {
            u.importance
            for u in self.result.uses
            if u.path == library.path and u.package is self.package
        }
        importance = Importance.EXTRA if importances == {Importance.EXTRA} else Importance.REQUIRED
        for late in nvidia_libraries.late_opens(stem, version):
            tries = {}
            for soname in late.names:
                # cuDNN 9 asks for its own full version first.
                exact = f"{soname.partition('.so.')[0]}.so.{version}"
                names = [exact, soname] if soname.endswith(".so.9") else [soname]
                step = Open(tuple(names), importance, soname)
                tries[step] = self.attempt(names, step, library)
            is_split = late.sign in files.read_bytes(
                library.path, _SMALL_LIBRARY if late.sign else 0
            )
            if is_split or any(opened.lookups[0].found for opened in tries.values()):
                for step, opened in tries.items():
                    self.record(step, opened, is_late=True)


def other_copies(process: Process, soname: str, lookup: Lookup) -> Iterator[Place]:
    disk = process.files
    met = {disk.identity[lookup.found.path]} if lookup.found else set()
    for place in process.places(soname, lookup.wanted_by):
        if isinstance(disk.read(place.path), Elf) and disk.identity[place.path] not in met:
            met.add(disk.identity[place.path])
            yield place


def _expanded(name: str, variables: Mapping[str, str]) -> str | None:
    """None if the name starts with a variable that is not set. The loader expands $ORIGIN."""
    if not name.startswith("$") or name.startswith("$ORIGIN/"):
        return name
    variable, _, rest = name[1:].partition("/")
    return f"{variables[variable]}/{rest}" if variables.get(variable) else None


def outside_needs(
    installed: Installed, variables: Mapping[str, str], disk: FileCache
) -> list[Need]:
    """What the environment does not meet by itself, whatever the shell or a binding adds."""
    prefix = installed.prefix

    def is_own(path: str) -> bool:
        return files.is_inside(path, prefix) and "/etc/cudaenv/views/" not in path

    own_path = filter(is_own, filter(None, variables.get("LD_LIBRARY_PATH", "").split(":")))
    alone = {"LD_LIBRARY_PATH": ":".join(own_path), "CONDA_PREFIX": str(prefix)}
    return [
        use.need
        for use in run(installed, alone, disk).uses
        if use.kind and (not use.path or not is_own(use.path) or use.on_request)
        # What an outside library needs in its turn comes with it.
        and (use.need.stated_by == use.package.marker or is_own(str(use.need.stated_by)))
    ]  # fmt: skip
