"""`run` and `shell`."""

import os
import shlex
import sys
from typing import Annotated

import typer

from cudaenv.cli import options, output, render
from cudaenv.cli.run import become, run
from cudaenv.environments import activation
from cudaenv.model import Request

Command = Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND...")]


def run_command(env: options.OptionalEnv = None, command: Command = None) -> None:
    """Run a command as if an environment were active.

    With no ENV, that is the active environment, or else the project's. It calls no conda, writes
    nothing, and becomes the command.

    \b
    Examples:
      cudaenv run python train.py
      cudaenv run tf14 -- python train.py
      srun cudaenv run tf14 -- python train.py
    """
    run([*filter(None, [env]), *(command or ())])


def shell_command(
    command: Command = None,
    cuda: options.Cuda = None,
    cudnn: options.Cudnn = None,
    nccl: options.Nccl = None,
    mpi: options.Mpi = None,
    gcc: options.Gcc = None,
    install: options.Install = False,
    minimal: options.Minimal = False,
    yes: options.Yes = False,
    accept_eula: options.AcceptEula = False,
) -> None:
    """Open your shell on a toolkit, with no conda environment.

    \b
    Examples:
      cudaenv shell --cuda 10.1
      cudaenv shell --cuda 12.4 --gcc 12 -- make
    """
    from cudaenv.workflows import shell
    from cudaenv.workflows.install_components import InstallPolicy

    request = Request(options.wanted(cuda, cudnn, nccl, mpi, gcc), minimal=minimal)
    policy = InstallPolicy(
        install, retry=shlex.join(["cudaenv", "shell", "--install", *sys.argv[2:]])
    )
    variables, choice, notes = shell.prepare(request, policy, options.console(yes, accept_eula))
    render.notes(notes)
    if not command:
        labels = ", ".join(component.label for component in choice.components.values())
        output.progress(f"This shell has {labels}. To leave it: exit")
    words = command or [os.environ.get("SHELL") or "/bin/sh"]
    become(activation.command_line([], words), variables)
