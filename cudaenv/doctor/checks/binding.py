"""Is the binding still what `bind` wrote?"""

from collections.abc import Iterator, Mapping, Sequence

from cudaenv.doctor.facts.values import (
    BindingState,
    EnvironmentFacts,
    Kernel,
    ProjectDrift,
    Suggestions,
)
from cudaenv.doctor.findings import Finding, FindingId, error, warning
from cudaenv.doctor.fixes import bindings
from cudaenv.doctor.fixes.steps import Action, Advice, Bind, OwnCommand, run
from cudaenv.errors import NewerFormatError
from cudaenv.model import Binding, Kind

_KERNEL = "kernel"  # the format's name in `cudaenv export`


def lockfile(state: BindingState, suggestions: Suggestions) -> Iterator[Finding]:
    damage = state.damage
    if isinstance(damage, NewerFormatError):
        upgrade = run("pip", "install", "--upgrade", "cudaenv")
        yield error(FindingId.LOCKFILE_NEWER, damage.message, fix=[upgrade])
    elif damage:
        unknown = Advice("Nothing says which CUDA it had. Bind it with --cuda VERSION --install.")
        fix = bindings.suggested(suggestions.for_binding) or [unknown]
        yield error(FindingId.LOCKFILE_DAMAGED, damage.message, [damage.hint], fix)


def _labels(binding: Binding, faults: Mapping[Kind, str]) -> str:
    return " and ".join(f"{kind.label} {binding.components[kind].version}" for kind in faults)


def components(state: BindingState, suggestions: Suggestions) -> Iterator[Finding]:
    if state.binding is None or state.copied_from:
        return
    fix = bindings.suggested(suggestions.for_binding)
    if state.gone:
        verb = "are" if len(state.gone) > 1 else "is"
        message = f"{_labels(state.binding, state.gone)} {verb} no longer there"
        evidence = [*state.gone.values(), "if its file system is not mounted here, mount it"]
        yield error(FindingId.COMPONENT_MISSING, message, evidence, fix)
    if state.changed:
        verb = "have" if len(state.changed) > 1 else "has"
        message = f"{_labels(state.binding, state.changed)} {verb} changed since `bind`"
        yield error(FindingId.COMPONENT_CHANGED, message, state.changed.values(), fix)


def own_files(
    environment: EnvironmentFacts,
    state: BindingState,
    suggestions: Suggestions,
    read_only_folders: frozenset[str],
) -> Iterator[Finding]:
    fix = bindings.repair(environment, state, suggestions.for_binding, read_only_folders)
    if state.copied_from:
        message = "this environment was moved or copied, and its binding still uses the old path"
        yield error(FindingId.ENVIRONMENT_MOVED, message, [f"original: {state.copied_from}"], fix)
        return
    if state.view_faults:
        message = "the view (the binding's folder of links) is damaged"
        yield error(FindingId.VIEW_DAMAGED, message, state.view_faults, fix)
    if state.script_faults:
        message = "hooks or launchers differ from what `bind` wrote"
        fix = fix if state.binding else [Action.UNBIND]
        yield error(FindingId.HOOK_DAMAGED, message, state.script_faults, fix)


def exports(
    environment: EnvironmentFacts, state: BindingState, kernels: Sequence[Kernel]
) -> Iterator[Finding]:
    stale: dict[str, list[str]] = {name: [] for name in state.stale_exports}
    for path, view in kernels:
        if view and view != state.view and not view.endswith("/current"):
            stale.setdefault(_KERNEL, []).append(str(path))
    for name, installed_files in stale.items():
        words = ["export", name, environment.name]
        if state.binding is None:
            words.append("--forget")
        elif installed_files:
            words.append("--install")
        message = f"the exported {name} is out of date: it still has the earlier binding"
        evidence = [*installed_files, "if you no longer use it, add --forget to the command"]
        # With neither option it only prints the export, which the user must save.
        is_complete = state.binding is None or bool(installed_files)
        step = OwnCommand(tuple(words)) if is_complete else run("cudaenv", *words)
        yield warning(FindingId.EXPORT_STALE, message, evidence, [step])


def project_lock(state: BindingState, project: ProjectDrift | None) -> Iterator[Finding]:
    if project and project.differences and not state.damage:
        message = f"the binding differs from {project.folder}/cudaenv.lock"
        keep = "to keep the binding and change the lock, run `cudaenv lock`"
        # Not `sync --locked`, which would also change packages.
        step = Bind(project.locked, install=True) if project.locked else Action.UNBIND
        yield warning(FindingId.LOCK_DRIFT, message, [*project.differences, keep], [step])


def last_sync(environment: EnvironmentFacts) -> Iterator[Finding]:
    if environment.unfinished_sync:
        message = "a sync of this environment is unfinished"
        evidence = ["it was stopped, has failed or is still running, so packages may be incomplete"]
        yield error(
            FindingId.SYNC_UNFINISHED, message, evidence, [run(*environment.unfinished_sync)]
        )


CHECKS = (last_sync, lockfile, components, own_files, exports, project_lock)
