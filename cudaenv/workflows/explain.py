"""`explain`: reads a text, and asks the doctor about what it says."""

import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from cudaenv.doctor.explain import answers, matching
from cudaenv.doctor.explain.confirming import Answer
from cudaenv.doctor.explain.explanation import Explanation
from cudaenv.doctor.explain.log_text import LogText
from cudaenv.doctor.facts import machine
from cudaenv.environments.base import Environment
from cudaenv.errors import UsageError
from cudaenv.machine import host
from cudaenv.machine.host import Host
from cudaenv.workflows.diagnose import DoctorRun

_FILE_NAME = re.compile(r"[^\s:]*(/[^\s:]*|\.(out|err|log|txt|gz|[oe]\d+))")


@contextmanager
def opened(text: str | None) -> Iterator[IO[bytes]]:
    """The file that the text names, or else the text itself. With none, stdin."""
    if text is None:
        yield sys.stdin.buffer if sys.stdin else io.BytesIO()
    elif os.path.exists(text) and not os.path.isdir(text):
        with open(text, "rb") as file:
            yield file
    elif _FILE_NAME.fullmatch(text):
        problem = "is a folder" if os.path.isdir(text) else "no such file"
        raise UsageError(f"{text}: {problem}", "Give the path of a log, or the message itself.")
    else:
        yield io.BytesIO(os.fsencode(text))


def answer(log: LogText, environment: Environment | None, project: Path | None) -> list[Answer]:
    explanations = matching.in_log(log)
    report = None
    if environment and (explanations or answers.may_have_answer(log.end)):
        report = DoctorRun(_machine_of(explanations), project=project).examine(environment)
    with closing(answers.Explainer(environment, report)) as explainer:
        return explainer.answers(explanations, log.end)


def _machine_of(explanations: Sequence[Explanation]) -> Host:
    """With the card that the text names, since the job may have run on another node."""
    for target in (target for each in explanations for target in each.values("target")):
        with suppress(UsageError):
            return machine.to_examine(None, target)
    return host.capture()
