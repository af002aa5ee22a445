"""The typer application. Only the module of the command that was asked for is imported."""

import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from cudaenv import __version__
from cudaenv.errors import UsageError

# Each command's module, in the order of --help.
_COMMANDS = {
    "bind": "bind",
    "unbind": "bind",
    "status": "status",
    "list": "listing",
    "doctor": "doctor",
    "explain": "explain",
    "why": "why",
    "run": "launch",
    "shell": "launch",
    "export": "export",
    "init": "project",
    "sync": "project",
    "lock": "project",
    "install": "store",
    "add": "store",
    "remove": "store",
    "gc": "store",
}
_OF_OTHER_TOOLS = {
    **dict.fromkeys(("upgrade", "update"), "cudaenv sync --upgrade NAME"),
    "activate": "conda activate ENV, or: cudaenv run [ENV] COMMAND",
    "create": "cudaenv init, and then: cudaenv sync",
}
_VERBOSE_HELP = "Log each decision, subprocess and traceback to stderr."
_PASS_THROUGH = {"ignore_unknown_options": True, "allow_interspersed_args": False}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cudaenv {__version__}")
        raise typer.Exit


def _start_log(asked: bool) -> None:
    if asked:
        from cudaenv.cli import log

        log.start()


class _CommandWithLog(TyperCommand):
    """Takes --verbose, without each command's function having to."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        verbose = TyperOption(
            param_decls=["--verbose", "-v"],
            is_flag=True,
            help=_VERBOSE_HELP,
            expose_value=False,
            is_eager=True,
            callback=lambda context, option, asked: _start_log(asked),
        )
        self.params.append(verbose)


def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", callback=_start_log, help=_VERBOSE_HELP)
    ] = False,
) -> None:
    """Makes GPU projects run, with a CUDA and cuDNN for each environment, and no root.

    \b
    Examples:
      cudaenv sync                # in a project's folder
      cudaenv run python train.py
      cudaenv bind tf14 --cuda 8.0 --cudnn 6.0
      conda activate tf14
      cudaenv doctor
    """


def _show_completion(
    shell: Annotated[str, typer.Argument(help="bash, zsh or fish.", metavar="SHELL")],
) -> None:
    """Print the script that completes cudaenv's arguments.

    \b
    Example:
      eval "$(cudaenv completion bash)"
    """
    from typer._completion_shared import get_completion_script

    if shell not in ("bash", "zsh", "fish"):
        raise UsageError(f"there is no completion for {shell}", "Choose bash, zsh or fish.")
    print(get_completion_script(prog_name="cudaenv", complete_var="_CUDAENV_COMPLETE", shell=shell))


def build(asked: str = "") -> typer.Typer:
    # typer's own --install-completion would edit a shell's start-up files.
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_main)
    for name in [asked] if asked in _COMMANDS else _COMMANDS:
        module = import_module(f"cudaenv.cli.commands.{_COMMANDS[name]}")
        function = getattr(module, f"{name}_command")
        if name == "run":
            app.command(name, context_settings=_PASS_THROUGH)(function)
        else:
            app.command(name, cls=_CommandWithLog)(function)
    app.command("completion", cls=_CommandWithLog)(_show_completion)
    return app


def start() -> None:
    if meant := _OF_OTHER_TOOLS.get("".join(sys.argv[1:2])):
        raise UsageError(f"there is no command {sys.argv[1]}", f"Use: {meant}")
    if len(sys.argv) == 1:
        from typer._completion_classes import completion_init

        completion_init()
    build("".join(sys.argv[1:2]))(prog_name="cudaenv")
