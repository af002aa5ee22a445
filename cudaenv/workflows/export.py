"""`export`: writes a binding for a reader that does not activate."""

import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import binding_lock, commands, exports, relocation, resolver_input, switch
from cudaenv.binding.exports import Format
from cudaenv.doctor.facts import kernels
from cudaenv.doctor.facts.activation import simulate
from cudaenv.environments import activation
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError
from cudaenv.loader.ld_so import FileCache
from cudaenv.packages import installed_packages, site
from cudaenv.system import files
from cudaenv.workflows.console import Note


class Export(NamedTuple):
    text: str
    view: str | None  # to note once the text is written; None if it follows each rebind
    notes: list[Note]


def _why_no_note(environment: Environment, force: bool) -> Note | None:
    follows = "so this export follows each rebind"
    try:
        if not force:
            switch.check_not_frozen(environment)
    except CudaenvError as error:
        hint = (
            f"The export is not recorded in the environment, {follows}. To record it, add --force."
        )
        return Note("note", error.message, hint)
    try:
        with switch.editing(environment):
            return None
    except (CudaenvError, OSError):
        return Note("note", f"you cannot write to the environment, {follows}")


def _needs_binding(environment: Environment) -> bool:
    disk = FileCache()
    installed = installed_packages.read(environment.prefix, disk)
    variables = simulate(environment, None, activation.inherited()).variables
    needs = resolver_input.gather(installed, variables, disk, None).needs
    return installed.site is None or any(need.required for need in needs)


def prepare(environment: Environment, kind: Format, force: bool) -> Export:
    binding = binding_lock.read(environment.lockfile)
    if binding is None and _needs_binding(environment):
        raise CudaenvError(
            f"{environment.name} has no binding to export",
            f"Bind it first: {commands.on('bind', environment, '--install')}",
        )
    relocation.check_not_moved(environment)
    if kind is Format.ENVRC:
        return Export(exports.envrc(environment), None, [])
    # With no note, `gc` could not know to spare this view.
    obstacle = _why_no_note(environment, force) if binding else None
    if obstacle is None:
        exports.noted(environment)  # a damaged record must stop us before anything is printed
    plan = exports.plan_for(environment, binding, follow=obstacle is not None)
    summary = binding.summary if binding else "no binding"
    text = exports.WRITERS[kind](environment, summary, plan, activation.inherited())
    notes = [obstacle] if obstacle else []
    packages = site.find_in(environment.prefix) if kind is Format.KERNEL else None
    if kind is Format.KERNEL and not (packages and "ipykernel" in packages.names):
        install = shlex.join(environment.package_command("install", "ipykernel"))
        notes.append(Note("warning", "the kernel will not start without ipykernel", install))
    return Export(text, binding.view if binding and not obstacle else None, notes)


def _kernel_file(environment: Environment) -> Path:
    """A free name, or the one that an earlier export of this environment took."""
    name = "cudaenv-" + re.sub(r"[^a-z0-9._-]", "_", environment.prefix.name.lower())
    number = 1
    while True:
        path = kernels.jupyter_data() / "kernels" / f"{name}-{number}".removesuffix("-1")
        try:
            owner = json.loads(files.text_of(path / "kernel.json"))["metadata"]["cudaenv"]
            is_ours = owner["environment"] == str(environment.prefix)
        except (ValueError, LookupError, TypeError):
            is_ours = False
        if is_ours or not files.names_in(path):
            return path / "kernel.json"
        number += 1


def install_kernel(environment: Environment, text: str) -> Path:
    path = _kernel_file(environment)
    files.write(path, text)
    return path


def forget(environment: Environment, kind: Format, force: bool) -> None:
    if not force:
        switch.check_not_frozen(environment)
    exports.note(environment, kind, None)
    if kind is Format.KERNEL and (path := _kernel_file(environment)).exists():
        path.unlink()
        if not files.names_in(path.parent):
            path.parent.rmdir()
