"""`export`."""

from typing import Annotated

import typer

from cudaenv.binding import exports
from cudaenv.binding.exports import Format
from cudaenv.cli import options, render, streams
from cudaenv.errors import UsageError


def export_command(
    format_: Annotated[
        Format,
        typer.Argument(metavar="FORMAT", help="modulefile, kernel, dotenv, profile or envrc."),
    ],
    env: options.OptionalEnv = None,
    install: Annotated[bool, options.flag("--install", "Register a kernel with Jupyter.")] = False,
    forget: Annotated[bool, options.flag("--forget", "Forget the exports in this format.")] = False,
    force: options.Force = False,
) -> None:
    """Print a binding for modules, Jupyter, an IDE, cron or direnv.

    \b
    Examples:
      cudaenv export modulefile tf14 > ~/modules/tf14
      cudaenv export kernel tf14 --install
      cudaenv export dotenv tf14 > .env
      cudaenv export envrc tf14 >> .envrc
    """
    from cudaenv.workflows import current_project, export

    if install and (forget or format_ is not Format.KERNEL):
        raise UsageError("--install is for a kernel", "To save another format, add: > FILE")
    environment = current_project.required(env)
    if forget:
        export.forget(environment, format_, force)
        print(f"Forgot each {format_.value} of {environment.name}.")
        return
    made = export.prepare(environment, format_, force)
    if install:
        print(f"Wrote {export.install_kernel(environment, made.text)}")
    else:
        print(made.text, end="")
        streams.check_written()
    if made.view:
        exports.note(environment, format_, made.view)
    render.notes(made.notes)
