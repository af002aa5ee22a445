"""Which file the loader picks for one library, for whom, and which copies it skips."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

from cudaenv.binding import binding_lock, relocation
from cudaenv.components import kinds
from cudaenv.doctor.facts import activation
from cudaenv.environments.activation import inherited
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError, did_you_mean
from cudaenv.loader import ld_so
from cudaenv.loader.ld_so import FileCache, Lookup, Place
from cudaenv.model import Kind
from cudaenv.packages import installed_packages, libraries, simulation
from cudaenv.system import files
from cudaenv.versions import Version

EVERY = "all"


@dataclass(frozen=True)
class LibraryAnswer:
    soname: str
    path: str | None  # the real file
    version: Version | None
    rule: str
    passed_over: tuple[tuple[str, str], ...]  # each with its rule, or why it is unusable
    package: str = ""
    needed_by: str = "any program that opens it by name"
    required: bool = False
    late: bool = False  # another library opens it once it is used


def _rule(place: Place, view: str) -> str:
    if view and place.path.startswith(f"{view}/"):
        return "the binding, on LD_LIBRARY_PATH"
    if place.rule == ld_so.LIBRARY_PATH:
        return f"{place.rule} ({os.path.dirname(place.path)})"
    return f"{place.rule} of {os.path.basename(place.owner)}" if place.owner else place.rule


def _is_meant(typed: str, soname: str) -> bool:
    if typed == EVERY:
        return True
    if ".so" in typed:
        return soname == typed or soname.startswith(f"{typed}.")
    short = libraries.stem_of(soname).lower().removeprefix("lib")
    wanted = typed.lower().removeprefix("lib")
    return short in (wanted, "cudart" if wanted == "cuda" else wanted)


def _answer(soname: str, lookup: Lookup, others: Iterable[Place], view: str) -> LibraryAnswer:
    passed = (*lookup.rejected, *((os.path.realpath(p.path), _rule(p, view)) for p in others))
    if lookup.found is None:
        return LibraryAnswer(soname, None, None, "", passed)
    path, rule = lookup.found.path, _rule(lookup.found.place, view)
    # Other libraries' file names carry an ABI number, which would mislead.
    is_telling = kinds.kind_of_library(soname) not in (None, Kind.MPI)
    version = libraries.version_of(path) if is_telling else None
    return LibraryAnswer(soname, os.path.realpath(path), version, rule, passed)


def explain(environment: Environment, library: str) -> list[LibraryAnswer]:
    binding, disk = binding_lock.read(environment.lockfile), FileCache()
    relocation.check_not_moved(environment)
    view = str(environment.views / binding.view) if binding else ""
    variables = activation.simulate(environment, binding, inherited()).variables
    installed = installed_packages.read(environment.prefix, disk)
    uses = simulation.run(installed, variables, disk).uses

    answers = [
        replace(
            _answer(use.need.soname, use.lookup, use.other_copies, view),
            package=use.need.package,
            needed_by=os.path.normpath(use.need.stated_by),
            required=use.need.required,
            late=use.is_late,
        )
        for use in uses
        if _is_meant(library, use.need.soname)
    ]
    bound = [n for n in (files.names_in(f"{view}/lib64") if view else ()) if ".so." in n]
    names = [library] if ".so" in library else [n for n in bound if _is_meant(library, n)][:1]
    if names and not answers:
        (name,) = names
        python = simulation.start(installed, variables, disk)
        lookup = python.open(name).lookups[0]
        answers.append(_answer(name, lookup, simulation.other_copies(python, name, lookup), view))
    if not answers:
        known = {libraries.stem_of(n)[3:] for n in (*bound, *(use.need.soname for use in uses))}
        raise CudaenvError(
            f"nothing in {environment.name} needs {library}, and no library of that name is bound",
            did_you_mean(library, sorted(known)) + "Or give a full name, such as libcudnn.so.9.",
        )
    return answers
