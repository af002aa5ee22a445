"""Do activation scripts, conda's variables or start-up files work against the binding?"""

import re
from collections.abc import Iterator

from cudaenv.binding import plan
from cudaenv.doctor.facts.values import Activation, BindingState, SearchPaths, SetBy, Setting
from cudaenv.doctor.findings import Finding, FindingId, Severity, finding, info, warning
from cudaenv.doctor.fixes import variables
from cudaenv.doctor.fixes.steps import Advice
from cudaenv.listing import listed

_NAMES_CUDA = re.compile(r"cuda|cudnn", re.IGNORECASE)


def _is_another_toolkit(state: BindingState, entry: str) -> bool:
    bound = [path for c in state.components.values() for path in (c.path, *c.aliases)]
    is_bound = any(f"{path}/" in f"{entry}/" for path in bound)
    return not is_bound and bool(re.search(r"/cud(a|nn)(?!env)", entry))


def _competes(setting: Setting, state: BindingState, search_paths: SearchPaths) -> bool:
    change = next((c for c in state.plan if c.name == setting.variable and not c.is_default), None)
    if setting.set_by is SetBy.STARTUP_FILE:
        is_watched = change is not None or setting.variable == "PATH"
        return is_watched and any(_is_another_toolkit(state, e) for e in setting.value.split(":"))
    if change is None:
        return False
    if not change.separator or setting.set_by is SetBy.CONDA_CONFIG:
        return change.name != "PATH"
    added = set(setting.value.split(change.separator)) - set(setting.old.split(change.separator))
    added -= set(search_paths.conda_libs)  # another check names those
    dropped = change.value in setting.old and change.value not in setting.value
    return dropped or (change.name == "LD_LIBRARY_PATH" and any(map(_NAMES_CUDA.search, added)))


def competing_settings(
    state: BindingState, activation: Activation, search_paths: SearchPaths
) -> Iterator[Finding]:
    if state.binding is None:
        return
    by_file: dict[str, list[Setting]] = {}
    for setting in activation.settings:
        if _competes(setting, state, search_paths):
            by_file.setdefault(setting.path, []).append(setting)
    lost = {
        change.name for change in state.plan if not plan.is_in_effect(change, activation.variables)
    }
    for settings in by_file.values():
        first, names = settings[0], {setting.variable for setting in settings}
        wins = (
            first.set_by is SetBy.ACTIVATION_SCRIPT and not state.is_broken and bool(names & lost)
        )
        verb = "overrides" if wins else "also sets"
        yield finding(
            Severity.ERROR if wins else Severity.WARNING,
            FindingId.BINDING_OVERRIDDEN,
            f"{first.source} {verb} {listed(sorted(names))}, which the binding manages",
            [f"{setting.place}: {setting.variable}={setting.value}" for setting in settings],
            variables.remove_settings(settings, lambda entry: _is_another_toolkit(state, entry)),
        )


def other_scripts(activation: Activation) -> Iterator[Finding]:
    if activation.failure:
        message = "an activation script fails, so `conda activate` may fail too"
        fix = [Advice("Fix or remove that script.")]
        yield warning(FindingId.ACTIVATION_FAILED, message, [activation.failure], fix)
    if activation.skipped_scripts:
        message = "another user's scripts were not run, so the variables that they set are unknown"
        yield info(FindingId.NOT_EXAMINED, message, activation.skipped_scripts)


CHECKS = (competing_settings, other_scripts)
