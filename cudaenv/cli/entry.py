"""The `cudaenv` command. It imports as little as it can before it knows what is asked."""

import os
import sys


def main() -> None:
    if not sys.platform.startswith("linux"):
        sys.exit("cudaenv is for Linux. On Windows, use it inside WSL 2.")
    arguments = sys.argv[1:]
    # A thousand ranks may start `run` at once, so it does without typer.
    is_run = len(arguments) > 1 and arguments[0] == "run" and arguments[1] not in ("-h", "--help")
    try:
        if is_run:
            from cudaenv.cli.run import run

            _log_if_asked()
            run(arguments[1:])
        else:
            _start_application()
    except Exception as error:
        from cudaenv.cli import output, streams

        if is_run:  # until now, the streams were the command's
            streams.guard()
        output.fail(error)


def _log_if_asked() -> None:
    if os.environ.get("CUDAENV_VERBOSE", "").lower() in ("1", "true", "yes"):
        from cudaenv.cli import log

        log.start()


def _start_application() -> None:
    from cudaenv.cli import signals, streams

    streams.guard()
    _log_if_asked()
    signals.stop_on_them()
    try:
        from cudaenv.cli import app

        app.start()
    except SystemExit as ending:  # how typer ends every command
        if ending.code in (None, 0, 1):
            streams.check_written()
        raise
