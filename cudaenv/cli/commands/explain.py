"""`explain`."""

import sys
from typing import Annotated

import typer

from cudaenv.cli import options, output
from cudaenv.errors import UsageError


def explain_command(
    text: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]", help="The message, or a log's path. Default: stdin."),
    ] = None,
    env: options.EnvOption = None,
    json: options.Json = False,
) -> None:
    """Say what an error message means, and what to do.

    With an environment active or named, it also looks for the cause there.

    \b
    Examples:
      cudaenv explain "no kernel image is available for execution on the device"
      python train.py 2>&1 | cudaenv explain
      cudaenv explain slurm-1234.out --env torch
    """
    from cudaenv.cli import explain_report
    from cudaenv.doctor.explain import log_text
    from cudaenv.workflows import current_project, explain

    environment, project = current_project.meant(env)
    from_stdin = not text or text == ["-"]
    if from_stdin and sys.stdin and sys.stdin.isatty():
        output.progress("Paste the message, and then press Enter and Ctrl-D.")
    with explain.opened(None if from_stdin else " ".join(text or ())) as stream:
        log = log_text.LogText(stream)
        answers = explain.answer(log, environment, project)
    if log.is_empty:
        raise UsageError(
            "there is no text to explain",
            'Give the message, as in: cudaenv explain "TEXT"\n'
            "Errors go to stderr, so pipe a program like this: COMMAND 2>&1 | cudaenv explain",
        )
    if log.is_cut:
        read = f"only the first {log_text.MOST_BYTES // 10**6} MB were read"
        output.tell("warning", read, "For the end of a log: tail -c 100M FILE | cudaenv explain")
    if json:
        output.document(explain_report.as_json(answers, environment))
    else:
        explain_report.show(answers, environment)
