"""Do the variables name things that exist?"""

from collections.abc import Iterator
from itertools import groupby

from cudaenv.doctor.facts.values import Activation, BindingState, LibraryFacts, SearchPaths
from cudaenv.doctor.findings import Finding, FindingId, Severity, finding, warning
from cudaenv.doctor.fixes.variables import correct_or_remove, remove_entry
from cudaenv.doctor.wording import who_set
from cudaenv.listing import listed
from cudaenv.machine.host import Host

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def paths(
    state: BindingState, activation: Activation, search_paths: SearchPaths, libraries: LibraryFacts
) -> Iterator[Finding]:
    # A missing view is one cause, and the binding's checks name it.
    bad = (path for path in search_paths.bad if not state.is_in_view(f"{path.entry}/"))
    missing = [use.need.soname for use in libraries.uses if use.need.required and not use.path]
    for variable, group in groupby(bad, lambda path: path.variable):
        first, *others = members = list(group)
        evidence = [f"{path.entry} {path.fault.value}" for path in others]
        evidence += [f"probably meant: {path.meant}" for path in members if path.meant]
        hidden = [name for name in missing if any(name in path.libraries for path in members)]
        if hidden:
            evidence.append(f"not found: {listed(hidden)}, because of this")
        yield finding(
            Severity.ERROR if hidden else Severity.WARNING,
            FindingId.VARIABLE_WRONG,
            f"{variable} contains {first.entry}, which {first.fault.value}",
            [*evidence, who_set(activation, variable, first.entry)],
            [step for path in members for step in correct_or_remove(activation, path)],
        )._replace(absorbed=(FindingId.LIBRARY_MISSING,) if hidden else ())


def whole_conda_lib(activation: Activation, search_paths: SearchPaths) -> Iterator[Finding]:
    for entry in search_paths.conda_libs:
        instead = "a binding puts only the CUDA libraries there"
        yield warning(
            FindingId.CONDA_LIB_ON_PATH,
            f"the whole folder {entry} is on LD_LIBRARY_PATH, which can break ssh and git",
            [who_set(activation, "LD_LIBRARY_PATH", entry), instead],
            remove_entry(activation, "LD_LIBRARY_PATH", entry),
        )


def _names_a_gpu(entry: str, host: Host) -> bool:
    if not entry.isdecimal():
        return entry.startswith(("GPU-", "MIG-"))
    return host.described or not host.gpus or int(entry[:9]) < len(host.gpus)


def visible_devices(host: Host, activation: Activation) -> Iterator[Finding]:
    value = activation.variables.get(_VISIBLE)
    if value is None:
        return
    entries = [entry.strip() for entry in value.split(",")]
    invalid = [entry for entry in entries if not _names_a_gpu(entry, host)]
    if entries[0] in invalid:
        severity, effect = Severity.ERROR, "hides every GPU (error 100)"
    elif len(set(entries)) < len(entries):
        severity, effect = Severity.ERROR, "lists a GPU twice (error 101)"
    elif invalid and invalid[0]:
        severity, effect = (
            Severity.WARNING,
            f"is ignored from {invalid[0]!r} on, which is not a GPU",
        )
    else:
        return
    yield finding(
        severity if host.gpus or host.described else Severity.WARNING,
        FindingId.VARIABLE_WRONG,
        f"{_VISIBLE}={value!r} {effect}",
        [who_set(activation, _VISIBLE, value)],
        remove_entry(activation, _VISIBLE, value),
    )


CHECKS = (paths, whole_conda_lib, visible_devices)
