"""Whether `sync` may take over an environment that this project did not make."""

from cudaenv.binding import commands, switch
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError
from cudaenv.workflows import install_packages, project_lookup, uv_project
from cudaenv.workflows.console import Console
from cudaenv.workflows.install_job import InstallJob
from cudaenv.workflows.sync_run import SyncRun

_SHOWN_CHANGES = 30


def agree(run: SyncRun, job: InstallJob) -> bool:
    """Asks, with a list of what would change. Returns whether packages may only be added."""
    environment, console = run.environment, run.console
    is_copy = not project_lookup.member_of(environment) and project_lookup.record_in(environment)
    why = "is a copy, or was moved" if is_copy else "exists, and this project did not make it"
    problem = f"{environment.prefix} {why}"
    # A .venv is named by its place, in the project's own folder.
    is_named = bool(run.options.prefix) or isinstance(environment, VirtualEnvironment)
    try:
        with console.working(f"Working out what would change in {environment.name}"):
            changes = _changes(run, job)
    except CudaenvError as error:
        error.hint = f"{error.hint}\n{problem}. Nothing in it was changed.".strip()
        raise
    listed = _listed(run, changes)
    needs_prefix = bool(changes) and not is_named
    if console.assumes_yes and not needs_prefix:
        console.report(f"{problem}. It is used, because of --yes.\n{listed}")
    elif console.assumes_yes or not console.confirm(f"{problem}.\n{listed}\nChange it?"):
        how = "add --yes."
        if needs_prefix:
            words = (*run.plan.words, *(["--locked"] if run.options.locked else []), "--yes")
            how = f"name it: {commands.sync(run.project.folder, environment.prefix, *words)}"
        raise CudaenvError(
            problem, f"{listed}\nTo change it, {how}\nFor a new environment, add --prefix PATH."
        )
    return not changes and not is_named


def _changes(run: SyncRun, job: InstallJob) -> list[str]:
    if isinstance(run.environment, VirtualEnvironment):
        return list(uv_project.plan_for(run.plan, run.environment).changes().values())
    silent = Console(report=lambda text: None, confirm=lambda question: False)
    return install_packages.changes(job._replace(console=silent))


def _listed(run: SyncRun, changes: list[str]) -> str:
    lines = ["These would change:" if changes else "None of its packages would change."]
    lines += [f"  {change}" for change in changes[:_SHOWN_CHANGES]]
    if changes[_SHOWN_CHANGES:]:
        lines.append(f"  and {len(changes) - _SHOWN_CHANGES} more")
    if binding := switch.previous_binding(run.environment):
        lines.append(f"The project's binding would take the place of {binding.summary}.")
    if run.project.variables:
        lines.append(f"Its activation would set {', '.join(run.project.variables)}.")
    return "\n".join(lines)
