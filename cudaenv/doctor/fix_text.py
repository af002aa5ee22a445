"""Writes a fix as text that a user can paste into a shell."""

import shlex
from collections.abc import Iterable, Sequence

from cudaenv.binding import commands
from cudaenv.catalog import remedies
from cudaenv.doctor.fixes import startup_edits
from cudaenv.doctor.fixes.steps import (
    Action,
    Administer,
    Advice,
    Bind,
    CondaCommand,
    CorrectText,
    EditStartupFile,
    Fix,
    FixStep,
    OwnCommand,
    Pip,
    Rebuild,
    RenameFile,
    RunCommand,
    SetVariable,
    ShellLine,
)
from cudaenv.environments.base import Environment
from cudaenv.packages.frameworks.registry import FRAMEWORKS


def render(fix: Fix, environment: Environment | None) -> str:
    lines: list[str] = []
    previous = None
    for step in fix:
        text = _step_text(step, environment)
        # After a failed uninstall, pip would take the old build for the one that is asked for.
        if isinstance(step, Pip) and isinstance(previous, Pip) and _is_plain_uninstall(previous):
            lines[-1] += f" && {text}"
        else:
            lines.append(text)
        previous = step
    return "\n".join(lines)


def _is_plain_uninstall(step: Pip) -> bool:
    return step.verb == "uninstall" and not step.note


def _pip_words(environment: Environment | None, verb: str, *arguments: str) -> list[str]:
    if environment is None:
        return ["pip", verb, *arguments]
    return environment.pip_command(verb, *arguments)


def _with_variables(variables: Iterable[tuple[str, str]], words: Sequence[str]) -> str:
    settings = [f"{name}={shlex.quote(value)}" for name, value in variables]
    return " ".join([*settings, shlex.join(words)])


def _rebuild_text(step: Rebuild, environment: Environment | None) -> str:
    options = ["--force-reinstall", "--no-deps", "--no-cache-dir"]
    if step.extends_framework:
        options.append("--no-build-isolation")
    release = step.version.partition("+")[0]
    from_index = ("--no-binary", step.name, f"{step.name}=={release}" if release else step.name)
    words = _pip_words(environment, "install", *options, *(step.source or from_index))
    if environment:
        words = ["cudaenv", "run", environment.name, "--", *words]
    variables = [("FORCE_CUDA", "1")]  # many build for the CPU alone if they see no GPU
    if step.capabilities:
        listed = ";".join(map(str, step.capabilities))
        names = filter(None, (framework.architectures_variable for framework in FRAMEWORKS))
        variables += [*((name, listed) for name in names), ("CUDAARCHS", listed.replace(".", ""))]
    return _with_variables(variables, words)


def _step_text(step: FixStep, environment: Environment | None) -> str:
    match step:
        case Bind() | Action() | CondaCommand():
            if environment is None:
                raise ValueError(f"{step} needs an environment")
            return _environment_command(step, environment)
        case OwnCommand():
            return shlex.join(["cudaenv", *step.arguments])
        case Pip():
            words = _pip_words(environment, step.verb, *step.packages, *step.beside, *step.options)
            return _with_note(shlex.join(words), step.note)
        case Rebuild():
            return _rebuild_text(step, environment)
        case CorrectText():
            return startup_edits.correction(step)
        case SetVariable():
            if step.value is None:
                return f"unset {step.name}"
            return f"export {step.name}={shlex.quote(step.value)}"
        case EditStartupFile():
            return startup_edits.commands(step)
        case RenameFile():
            return shlex.join(["mv", "--backup=numbered", step.path, step.new_path])
        case Administer():
            return remedies.command(step.job, step.family, step.branch)
        case RunCommand():
            return _with_note(shlex.join(step.words), step.note)
        case ShellLine():
            return step.text
        case Advice():
            return "\n".join(f"# {line}" for line in step.text.splitlines())


def _environment_command(step: Bind | Action | CondaCommand, environment: Environment) -> str:
    match step:
        case Bind():
            options = ["--install"] if step.install else []
            return commands.bind(environment, step.request, *options)
        case CondaCommand():
            words = environment.package_command(
                step.verb, *step.options, *step.packages, *step.beside
            )
            return _with_variables(step.variables, words)
        case Action.UNBIND:
            return commands.on("unbind", environment)
        case Action.ACTIVATE:
            return commands.activate(environment)


def _with_note(command: str, note: str) -> str:
    return f"{command}  # {note}" if note else command
