"""Whether `sync` may take over an environment that this project did not make."""

from collections.abc import Sequence

from cudaenv.binding import commands, switch
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError
from cudaenv.listing import first_of
from cudaenv.sync.run import SyncRun
from cudaenv.workflows import project_lookup

_SHOWN_CHANGES = 30


def problem_of(run: SyncRun) -> str:
    environment = run.environment
    is_copy = not project_lookup.record_of(environment) and project_lookup.record_in(environment)
    why = "is a copy, or was moved" if is_copy else "exists, and this project did not make it"
    return f"{environment.prefix} {why}"


def agree(run: SyncRun, changes: Sequence[str]) -> bool:
    """Asks, with what would become of its packages. Returns whether others may only be added."""
    environment, console, problem = run.environment, run.console, problem_of(run)
    # A .venv is named by its place, in the project's own folder.
    is_named = bool(run.options.prefix) or isinstance(environment, VirtualEnvironment)
    listed = _listed(run, changes)
    needs_prefix = bool(changes) and not is_named
    if console.assumes_yes and not needs_prefix:
        console.report(f"{problem}. It is used, because of --yes.\n{listed}")
    elif console.assumes_yes or not console.confirm(f"{problem}.\n{listed}\nChange it?"):
        how = "add --yes."
        if needs_prefix:
            words = (*run.plan.given.words, *(["--locked"] if run.options.locked else []), "--yes")
            how = f"name it: {commands.sync(run.project.folder, environment.prefix, *words)}"
        raise CudaenvError(
            problem, f"{listed}\nTo change it, {how}\nFor a new environment, add --prefix PATH."
        )
    return not changes and not is_named


def refuse_late_changes(run: SyncRun, changes: Sequence[str]) -> None:
    """For those that show only once a package is built."""
    if changes:
        command = commands.sync(
            run.project.folder, run.environment.prefix, *run.plan.given.words, "--yes"
        )
        raise CudaenvError(
            f"the project would change packages of {run.environment.name} after all",
            "\n".join([*(f"  {change}" for change in changes), f"To allow that: {command}"]),
        )


def _listed(run: SyncRun, changes: Sequence[str]) -> str:
    lines = ["These would change:" if changes else "None of its packages would change."]
    lines += [f"  {change}" for change in first_of(changes, _SHOWN_CHANGES)]
    if binding := switch.previous_binding(run.environment):
        lines.append(f"The project's binding would take the place of {binding.summary}.")
    if run.project.variables:
        lines.append(f"Its activation would set {', '.join(run.project.variables)}.")
    return "\n".join(lines)
