"""The answers of `explain`, for people and as JSON."""

import shlex
from collections.abc import Sequence
from typing import Any

from cudaenv.cli import render
from cudaenv.doctor import findings_json
from cudaenv.doctor.explain.confirming import Answer
from cudaenv.doctor.findings import Finding, FindingId
from cudaenv.environments.base import Environment


def _as_finding(answer: Answer, name: str) -> Finding:
    """A cause that was found brings its own id, evidence and fix."""
    meaning, cause = answer.meaning, answer.cause
    if cause is meaning:
        return meaning._replace(evidence=(*meaning.evidence, f"confirmed: in {name}"))
    if cause:
        evidence = (*meaning.evidence, f"confirmed: in {name}, {cause.message}", *cause.evidence)
        return meaning._replace(id=cause.id, evidence=evidence, steps=cause.steps or meaning.steps)
    if answer.was_sought:
        absent = (
            f"not confirmed: the doctor does not find this in {name}, on this machine\n"
            "it may be fixed already, or come from another environment, shell or node"
        )
        return meaning._replace(evidence=(*meaning.evidence, absent))
    return meaning


def _known(answers: Sequence[Answer]) -> Sequence[Answer]:
    """That the last error is not known is an answer only before others."""
    return answers if any(a.meaning.id is not FindingId.UNKNOWN_ERROR for a in answers) else []


def as_json(answers: Sequence[Answer], environment: Environment | None) -> dict[str, Any]:
    name = environment.name if environment else ""
    return {
        "environment": environment and str(environment.prefix),
        "explanations": [
            findings_json.as_json(_as_finding(answer, name))
            | {"confirmed": answer.cause is not None if answer.was_sought else None}
            for answer in _known(answers)
        ],
    }


def show(answers: Sequence[Answer], environment: Environment | None) -> None:
    name = environment.name if environment else ""
    if not _known(answers):
        print("This message is not known to cudaenv.")
        render.labelled((line for answer in answers for line in answer.meaning.evidence), 2)
        doctor = shlex.join(["cudaenv", "doctor", name or "ENV", "--imports"])
        print(f"To look for faults without it, run: {doctor}")
        return
    causes = []
    for answer in answers:
        if answer.cause is None or answer.cause not in causes:
            causes.append(answer.cause)
            render.finding(_as_finding(answer, name))
    if environment is None and any(answer.meaning.steps for answer in answers):
        print("\nThese commands are for the active environment. For an exact fix, add: --env ENV")
