"""`why`."""

from dataclasses import asdict
from typing import Annotated

import typer

from cudaenv.cli import options, output, render
from cudaenv.environments import lookup
from cudaenv.errors import UsageError
from cudaenv.workflows import current_project


def why_command(
    env: options.OptionalEnv = None,
    library: Annotated[
        str | None, typer.Argument(metavar="LIBRARY", help="Such as cudnn, libcudnn.so.8 or all.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Show which file the loader picks for a library, and why.

    \b
    Examples:
      cudaenv why cudnn
      cudaenv why tf14 cudnn
      cudaenv why torch libnvJitLink.so.12
    """
    from cudaenv.doctor import why
    from cudaenv.doctor.wording import short_path

    if library is None:
        env, library = None, env
    if library is None or (env is None and lookup.is_name(library, lookup.known())):
        raise UsageError("`why` takes a library", "cudaenv why [ENV] LIBRARY, such as cudnn or all")
    environment = current_project.required(env)
    answers = why.explain(environment, library)
    if json:
        rows = [
            asdict(answer)
            | {
                "version": answer.version and str(answer.version),
                "passed_over": [{"path": path, "reason": why} for path, why in answer.passed_over],
            }
            for answer in answers
        ]
        output.document({"environment": str(environment.prefix), "libraries": rows})
        return
    for number, answer in enumerate(answers):
        optional = "" if answer.required or not answer.package else " (optional)"
        whose = f" for {answer.package}{optional}" if answer.package else ""
        if number:
            print()
        print(output.styled(answer.soname, "bold") + whose)
        lines = [
            f"needed by: {short_path(answer.needed_by)}",
            f"opens: {answer.path or 'nothing: it will not be found'}",
            f"version: {answer.version}" if answer.version else "",
            f"rule: {answer.rule}" if answer.rule else "",
            *(f"skipped: {path} ({reason})" for path, reason in answer.passed_over),
        ]
        render.labelled(filter(None, lines), 2)
