"""Commands for users to paste."""

import shlex
from collections.abc import Collection
from pathlib import Path

from cudaenv.components import kinds
from cudaenv.environments.base import Environment
from cudaenv.model import Binding, Kind, Request


def on(verb: str, environment: Environment, *more: str) -> str:
    return shlex.join(["cudaenv", verb, environment.name, *more])


def bind(environment: Environment, request: Request, *more: str) -> str:
    words = [
        w for kind in Kind if kind in request.wanted for w in (f"--{kind}", request.wanted[kind])
    ]
    if request.gpus:
        words += ["--gpu", ",".join(request.gpus)]
    flags = {
        "--build-only": request.build_only,
        "--for-building": request.for_building and not request.build_only,
        "--prepend-bin": request.prepend_bin,
        "--minimal": request.minimal,
        "--always": request.always,
    }
    return on("bind", environment, *words, *(flag for flag, given in flags.items() if given), *more)


def same_again(environment: Environment, binding: Binding, gone: Collection[Kind] = ()) -> Request:
    """The options in force. What was inferred is named, so that nothing else changes."""
    wanted = dict(binding.request.wanted)
    for kind, text in binding.request.wanted.items():
        if Path(text).is_relative_to(binding.environment):  # it moves with the environment
            wanted[kind] = str(environment.prefix / Path(text).relative_to(binding.environment))
    for kind, pin in binding.components.items():
        is_own = pin.path.is_relative_to(binding.environment)
        if not is_own and (kind not in wanted or kind in gone):
            wanted[kind] = str(kinds.get(kind).short_version(pin.version))
    return binding.request._replace(wanted=wanted)


def sync(folder: Path, prefix: Path | None, *more: str) -> str:
    place = ["--prefix", str(prefix)] if prefix else []
    return shlex.join(["cudaenv", "sync", str(folder), *place, *more])


def export(environment: Environment, format_: str, *more: str) -> str:
    return shlex.join(["cudaenv", "export", format_, environment.name, *more])


def activate(environment: Environment) -> str:
    return shlex.join(environment.activate_command())
