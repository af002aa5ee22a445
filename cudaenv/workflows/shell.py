"""`shell`: the variables of a toolkit with no conda environment."""

import os
from contextlib import ExitStack
from pathlib import Path

from cudaenv.binding import plan, resolver_input, specs, view
from cudaenv.binding.resolve import Choice, ResolverInput
from cudaenv.components import component_files
from cudaenv.environments import activation, trial
from cudaenv.errors import UsageError
from cudaenv.loader.ld_so import FileCache
from cudaenv.machine import host
from cudaenv.model import Request
from cudaenv.store import removal_locks
from cudaenv.system import folders, templates
from cudaenv.system.locks import locked
from cudaenv.workflows import install_components, warnings
from cudaenv.workflows.console import Console, Note
from cudaenv.workflows.install_components import InstallPolicy

# Held until this process becomes the shell, whose variables then show what it uses.
_HELD = ExitStack()


def views() -> Path:
    return folders.home() / "views"


def prepare(
    request: Request, policy: InstallPolicy, console: Console
) -> tuple[dict[str, str], Choice, list[Note]]:
    request, driver = specs.normalised(request)._replace(prepend_bin=True), host.driver_version()
    variables = activation.inherited()
    choice, _ = install_components.choose(
        request,
        lambda: resolver_input.gather(None, variables, FileCache(), driver),
        policy,
        console,
    )
    if not choice.components:
        raise UsageError("no toolkit was named", "Name one: cudaenv shell --cuda VERSION")
    _HELD.enter_context(removal_locks.components_kept(choice.components.values()))
    parts = {kind: (c, component_files.by_view_name(c)) for kind, c in choice.components.items()}
    designed = view.design(parts, None)
    folder = views() / designed.id
    plan.check_searchable(folder)
    with locked(views()):
        designed.ensure_in(views())
        view.mark_used(folder)
        _HELD.enter_context(removal_locks.kept(folder))
    if "_CUDAENV_NAMES" in variables:  # two toolkits on the path would mix
        undone = trial.run([("source", os.fspath(templates.path("undo.sh")))], variables)
        variables = dict(undone.stages[-1].variables)
    notes = warnings.of_choice(choice, ResolverInput((), driver=driver), policy.retry)
    changes = plan.make(folder, designed.names, parts, request, None)
    return plan.apply(changes, variables), choice, list(notes)
