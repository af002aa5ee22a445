"""`status`."""

import os
from pathlib import Path
from typing import Any

from cudaenv.binding import binding_lock
from cudaenv.cli import options, output, render
from cudaenv.environments import lookup, unfinished
from cudaenv.environments.base import Environment
from cudaenv.errors import FormatError, UsageError
from cudaenv.model import Binding
from cudaenv.workflows import current_project
from cudaenv.workflows.console import Note


def status_command(
    env: options.OptionalEnv = None, all_: options.All = False, json: options.Json = False
) -> None:
    """Show bindings.

    With no environment named or active, and outside a project, it shows them all.

    \b
    Examples:
      cudaenv status tf14
      cudaenv status --all --json
    """
    from cudaenv.binding import commands, plan

    if all_ and env is not None:
        raise UsageError(
            "--all takes no environment", "Give either --all or the name of an environment."
        )
    environment = None if all_ else current_project.meant(env)[0]
    if environment is None:
        _show_all(json)
        return
    binding, name = binding_lock.read(environment.lockfile), environment.name
    warnings = _warnings(environment, binding)
    if json:
        output.document(_as_json(environment, binding, warnings))
    elif binding is None:
        print(f"{name} has no binding. To make one: {commands.on('bind', environment)}")
    else:
        print(f"{output.styled(name, 'bold')} is bound to {binding.summary}{render.mode(binding)}")
        view = environment.views / binding.view
        rows = [
            [f"{kind.label} {pin.version}", _place(pin.path)]
            for kind, pin in binding.components.items()
        ]
        output.table([*rows, ["view", str(view)]], "  ")
        applied = os.path.basename(os.environ.get(plan.VIEW_VARIABLE, ""))
        if environment.is_active and environment.runs_hooks and applied != binding.view:
            print(f"This shell does not have it yet. Run: {commands.activate(environment)}")
    render.notes(warnings)


def _place(path: Path) -> str:
    return str(path) if path.exists() else f"{path}  (gone)"


def _moved_from(environment: Environment, binding: Binding | None) -> Path | None:
    return binding.environment if binding and not environment.is_at(binding.environment) else None


def _warnings(environment: Environment, binding: Binding | None) -> list[Note]:
    said = unfinished.warning(environment)
    return [*([Note("warning", *said)] if said else []), *_of_binding(environment, binding)]


def _of_binding(environment: Environment, binding: Binding | None) -> list[Note]:
    """What keeps the binding from working, as far as a quick look shows."""
    from cudaenv.binding import commands, relocation, scripts

    if binding is None:
        return []
    if origin := _moved_from(environment, binding):
        fix = f"Bind it again: {relocation.fix(environment)}"
        return [Note("warning", relocation.describe(environment, origin), fix)]
    launchers = [environment.prefix / name for name in binding.files if name.startswith("bin/")]
    lost = [path for path in launchers if not scripts.is_ours(path)]
    if not lost:
        return []
    request = commands.same_again(environment, binding)
    if replaced := [path.name for path in lost if os.path.lexists(path)]:
        request = request._replace(prepend_bin=True)
        what = f"conda or another program has replaced the launcher of {', '.join(replaced)}"
    else:
        what = f"the launcher of {', '.join(path.name for path in lost)} was removed"
    message = f"in {environment.name}, {what}, so the bound version will not run"
    return [Note("warning", message, f"Bind it again: {commands.bind(environment, request)}")]


def _as_json(
    environment: Environment, binding: Binding | None, warnings: list[Note]
) -> dict[str, Any]:
    document = {"environment": str(environment.prefix)} | render.binding_json(binding)
    if binding and (origin := _moved_from(environment, binding)):
        document |= {"view": str(environment.views / binding.view), "moved_from": str(origin)}
    if warnings:
        document["warnings"] = [note.message for note in warnings]
    return document


def _show_all(json: bool) -> None:
    from cudaenv.binding import registry

    found = registry.all_environments()
    documents: list[dict[str, Any]] = []
    warnings: list[Note] = []
    rows = [["environment", "binding"]]
    for environment, name in zip(found, lookup.names(found), strict=True):
        document = {"environment": str(environment.prefix), "name": name}
        try:
            binding = binding_lock.read(environment.lockfile)
            own = _warnings(environment, binding)
            warnings += own
            documents.append(document | _as_json(environment, binding, own))
            rows.append([name, binding.summary + render.mode(binding) if binding else "-"])
        except FormatError as error:
            documents.append(document | {"binding": None, "error": error.message})
            rows.append([name, "its lockfile cannot be read: see `cudaenv doctor`"])
    if json:
        output.document({"environments": documents})
    elif found:
        output.table(rows, heading=True)
    else:
        print("No conda environment or venv was found.")
    render.notes(warnings)
