"""Will each library be found, and can the file be used?"""

import os
import shlex
from collections.abc import Iterator, Sequence

from cudaenv.catalog import file_names
from cudaenv.doctor.checks.gpu import platform_of
from cudaenv.doctor.facts.values import (
    Activation,
    BindingState,
    DriverLibrary,
    EnvironmentFacts,
    Installers,
    LibraryFacts,
    PackageFacts,
    SearchPaths,
    Suggestions,
)
from cudaenv.doctor.findings import Finding, FindingId, Severity, error, finding, info, warning
from cudaenv.doctor.fixes import bindings, builds, files
from cudaenv.doctor.fixes import libraries as library_fixes
from cudaenv.doctor.fixes import packages as package_fixes
from cudaenv.doctor.fixes.steps import Advice, Bind, Fix, run
from cudaenv.doctor.wording import short_path
from cudaenv.listing import listed
from cudaenv.machine.host import Host
from cudaenv.model import Kind, Problem
from cudaenv.packages import required_versions
from cudaenv.packages.frameworks import registry
from cudaenv.packages.package import Importance
from cudaenv.packages.use import Use

_MOST_NAMES = 3  # that a message lists in full


def _not_found(libraries: LibraryFacts, state: BindingState, activation: Activation) -> list[Use]:
    """Leaves out what another finding explains: the driver, or a broken binding."""
    explained: set[Kind] = set()
    if state.binding:
        is_on_path = f"{state.view}/lib64" in activation.variables.get("LD_LIBRARY_PATH", "")
        if state.is_broken or not (is_on_path or state.binding.request.build_only):
            explained.update(state.binding.components)
    return [
        use
        for use in libraries.uses
        if not use.path
        and not file_names.is_driver_library(use.need.soname)
        and use.kind not in explained
    ]


def _needed_by(uses: Sequence[Use]) -> list[str]:
    return [f"needed by: {short_path(use.need.stated_by)} ({use.need.package})" for use in uses]


def _bound(state: BindingState, uses: Sequence[Use]) -> list[str]:
    label = "bound for building only" if state.request.build_only else "bound"
    found = (
        state.components[use.kind] for use in uses if use.kind and use.kind in state.components
    )
    return [f"{label}: {component.label} in {component.path}" for component in found]


def _severity(uses: Sequence[Use]) -> Severity:
    return Severity.ERROR if any(use.need.required for use in uses) else Severity.WARNING


def required(
    environment: EnvironmentFacts,
    state: BindingState,
    activation: Activation,
    search_paths: SearchPaths,
    libraries: LibraryFacts,
    installers: Installers,
    suggestions: Suggestions,
) -> Iterator[Finding]:
    # The check of the variables names those that a mistyped path hides.
    hidden = frozenset().union(*(path.libraries for path in search_paths.bad))
    not_found = [u for u in _not_found(libraries, state, activation) if u.need.soname not in hidden]
    uses = [use for use in not_found if use.need.required and not use.lookup.rejected]
    deleted = {os.path.basename(path) for path in installers.deleted}
    if of_wheels := [use for use in uses if use.need.soname in deleted]:
        yield _deleted_from_wheels(of_wheels, installers)
    elif uses and not suggestions.for_libraries.conflict:
        found = _missing(uses, state, libraries, suggestions)
        yield _with_start_hint(found, environment, state)


def _deleted_from_wheels(uses: Sequence[Use], installers: Installers) -> Finding:
    """Uninstalling one of two wheels that share a folder deletes the files of both."""
    wheels = list(dict.fromkeys(installers.wheel_files[p] for p in sorted(installers.deleted)))
    names = listed(use.need.soname for use in uses)
    return error(
        FindingId.LIBRARY_MISSING,
        f"{names} will not be found: files of {listed(w.label for w in wheels)} were deleted",
        [
            *(f"deleted: {short_path(path)}" for path in sorted(installers.deleted)),
            *_needed_by(uses),
        ],
        package_fixes.reinstall(*wheels),
        packages=(use.package.name for use in uses),
    )


def _with_start_hint(found: Finding, environment: EnvironmentFacts, state: BindingState) -> Finding:
    """The doctor may have been run because a job fails that activates nothing."""
    needs_activation = environment.runs_hooks and not state.request.always
    if environment.is_active or not needs_activation:
        return found
    if not any(isinstance(step, Bind) for step in found.steps):
        return found
    command = shlex.join(["cudaenv", "run", environment.name, "--", "COMMAND"])
    hint = f"for cron or an IDE: add --always to the fix, or start the job with `{command}`"
    return found._replace(evidence=(*found.evidence, hint))


def conflicting(
    host: Host,
    state: BindingState,
    activation: Activation,
    packages: PackageFacts,
    libraries: LibraryFacts,
    installers: Installers,
    libcuda: DriverLibrary,
    suggestions: Suggestions,
) -> Iterator[Finding]:
    pair = suggestions.for_libraries.conflict
    failing = [use for use in _not_found(libraries, state, activation) if use.need.required]
    if not pair or not failing:
        return
    users = [
        next((u.package for u in libraries.uses if u.need.package == n.package), None) for n in pair
    ]
    found = error(
        FindingId.NEEDS_CONFLICT,
        required_versions.describe_conflict(*pair),
        [f"stated in: {short_path(need.stated_by)}" for need in pair],
        package_fixes.move_out(pair[1], libraries.uses),
    )
    first, second = users
    if first and second and first is not second:
        platform = platform_of(host, libcuda, installers)
        plan = builds.to_agree(first, second, libraries, platform, packages, installers, state)
        if plan.steps:
            found = found._replace(
                steps=tuple(plan.steps), replaces=plan.replaces, changes_cuda=True
            )
    yield found._replace(packages=frozenset(user.name for user in users if user))


def _missing(
    uses: Sequence[Use], state: BindingState, libraries: LibraryFacts, suggestions: Suggestions
) -> Finding:
    names = list(dict.fromkeys(use.need.soname for use in uses))
    nearby = [libraries.out_of_reach[name] for name in names if name in libraries.out_of_reach]
    evidence = [f"missing: {', '.join(names)}"] if len(names) > _MOST_NAMES else []
    evidence += _needed_by(uses) + _bound(state, uses)
    evidence += [f"on disk: {os.path.dirname(path)}" for path in nearby]
    if all(use.is_late for use in uses):
        evidence.append("opened late: the job will start, and will fail when it first uses this")
    fix = library_fixes.provide(uses, suggestions.for_libraries)
    users = [use.package.name for use in uses]
    if len(nearby) == len(names):
        verb = "is" if len(names) == 1 else "are"
        message = f"{listed(names)} {verb} on disk, but in a folder that the loader does not search"
        return error(FindingId.LIBRARY_OUT_OF_REACH, message, evidence, fix, users)
    message = f"{listed(names)} will not be found"
    return error(FindingId.LIBRARY_MISSING, message, evidence, fix, users)


def optional(
    state: BindingState, activation: Activation, libraries: LibraryFacts
) -> Iterator[Finding]:
    not_found = _not_found(libraries, state, activation)
    failing = {use.package.name for use in not_found if use.need.required}
    of_working = [u for u in not_found if u.package.framework and u.package.name not in failing]
    for importance in (Importance.OPTIONAL, Importance.EXTRA):
        uses = [use for use in of_working if use.importance is importance]
        if not uses:
            continue
        names, nearby = [use.need.soname for use in uses], libraries.out_of_reach
        message = f"{listed(names)} will not be found, so an optional feature will not work"
        evidence = _needed_by(uses) + _bound(state, uses)
        evidence += [f"on disk: {nearby[name]}" for name in names if name in nearby]
        users = [use.package.name for use in uses]
        if importance is Importance.OPTIONAL:
            fix = library_fixes.provide_optional(uses, state)
            yield warning(FindingId.OPTIONAL_LIBRARY_MISSING, message, evidence, fix, users)
        else:
            yield info(FindingId.OPTIONAL_LIBRARY_MISSING, message, evidence, packages=users)


def on_request(libraries: LibraryFacts, suggestions: Suggestions) -> Iterator[Finding]:
    uses = [use for use in libraries.uses if use.on_request]
    framework = registry.framework_of(uses[0].package) if uses else None
    if framework:
        names = listed(use.need.soname for use in uses)
        message = f"{names} will be found only if your code calls {framework.preload_call}"
        fix = bindings.suggested(suggestions.for_libraries)
        yield warning(
            FindingId.LIBRARY_OUT_OF_REACH, message, _needed_by(uses), fix, [uses[0].package.name]
        )


def unusable(
    state: BindingState,
    activation: Activation,
    libraries: LibraryFacts,
    installers: Installers,
    suggestions: Suggestions,
) -> Iterator[Finding]:
    by_reason: dict[str, list[Use]] = {}
    for use in _not_found(libraries, state, activation):
        if use.lookup.rejected and use.importance is not Importance.EXTRA:
            by_reason.setdefault(use.lookup.rejected[-1][1], []).append(use)
    for reason, uses in by_reason.items():
        paths = list(dict.fromkeys(use.lookup.rejected[-1][0] for use in uses))
        fix: Fix = []
        if paths[0] in libraries.denied:
            fix = [run("chmod", "a+r", *paths, note="the file's owner must run this")]
        elif wheel := installers.wheel_files.get(os.path.normpath(paths[0])):
            fix = package_fixes.reinstall(wheel)
        elif "/site-packages/" not in paths[0]:
            fix = library_fixes.replace_damaged(
                paths, libraries, installers, suggestions.for_libraries
            )
        yield finding(
            _severity(uses),
            FindingId.LIBRARY_UNUSABLE,
            f"{listed(map(os.path.basename, paths))} cannot be used: {reason}",
            [*(f"file: {path}" for path in paths), *_needed_by(uses)],
            fix or package_fixes.reinstall(uses[0].package),
        )


def mislabelled(
    state: BindingState,
    libraries: LibraryFacts,
    suggestions: Suggestions,
    read_only_folders: frozenset[str],
) -> Iterator[Finding]:
    uses = [
        u
        for u in libraries.uses
        if u.is_mislabelled and u.kind and u.importance is not Importance.EXTRA
    ]
    if not uses:
        return
    opened = [use.lookup.found for use in uses if use.lookup.found]
    links = [f.path for f in opened if not state.is_in_view(f.path) and f.path[-1].isdigit()]
    yield finding(
        _severity(uses),
        FindingId.LIBRARY_MISLABELLED,
        f"the file that is opened as {listed(u.need.soname for u in uses)} is a different library",
        [*(f"{f.path} is really {f.elf.soname}" for f in opened), *_needed_by(uses)],
        bindings.suggested(suggestions.for_libraries) or files.disable(links, read_only_folders),
    )


def unreadable_files(libraries: LibraryFacts, unreadable: Sequence[Problem]) -> Iterator[Finding]:
    reported = {path for use in libraries.uses for path, _ in use.lookup.rejected}
    lines = [f"{p.subject}: {p.message}" for p in unreadable if str(p.subject) not in reported]
    if lines:
        fix = [Advice("Repair or reinstall the files above.")]
        yield warning(FindingId.FILE_UNREADABLE, "some files could not be examined", lines, fix)


CHECKS = (required, conflicting, optional, on_request, unusable, mislabelled, unreadable_files)
