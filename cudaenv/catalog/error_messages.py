"""The error messages that cudaenv can explain."""

from enum import Enum
from functools import cache
from typing import NamedTuple

from cudaenv.catalog import known_limits, removed_names
from cudaenv.catalog._data import document
from cudaenv.catalog.removed_names import RemovedName

_LIMIT_ID = "dependency-version"


class MessageRole(Enum):
    CAUSE = "cause"
    SYMPTOM = "symptom"  # it has several causes, so it counts only if the text names none
    HARMLESS = "harmless"


class KnownMessage(NamedTuple):
    id: str  # of the doctor's finding
    texts: tuple[str, ...]
    meaning: str
    codes: tuple[int, ...] = ()  # CUDA's error numbers
    advice: str = ""
    pip: tuple[str, ...] = ()  # requirements to install
    run: tuple[str, ...] = ()  # commands, whose words are separated by spaces
    also: tuple[str, ...] = ()  # the other findings that can cause it
    role: MessageRole = MessageRole.CAUSE
    removed: RemovedName | None = None  # whose symptom it is


@cache
def known() -> tuple[KnownMessage, ...]:
    """Root causes come first, and a specific text before a general one that also matches it."""
    listed = [
        KnownMessage(
            row["id"],
            tuple(row["texts"]),
            row["meaning"],
            tuple(row.get("codes", ())),
            row.get("advice", ""),
            tuple(row.get("pip", ())),
            tuple(row.get("run", ())),
            tuple(row.get("also", ())),
            MessageRole(row.get("role", "cause")),
        )
        for row in document("error_messages")["messages"]
    ]
    texts = [text for message in listed for text in message.texts]
    return (*listed, *_of_removed_names(), *_of_known_limits(texts))


def _of_removed_names() -> list[KnownMessage]:
    return [
        KnownMessage(
            _LIMIT_ID,
            tuple(row.symptom.split(" | ")),
            f"the code uses {row.name} as it was before {row.package} {row.release}",
            advice=row.instead,
            removed=row,
        )
        for row in removed_names.all_names()
        if row.symptom
    ]


def _of_known_limits(covered: list[str]) -> list[KnownMessage]:
    symptoms: dict[str, list[str]] = {}
    for limit in known_limits.all_limits():
        if limit.symptom and not any(text in limit.symptom for text in covered):
            covered.append(limit.symptom)
            symptoms.setdefault(limit.requirement, []).append(limit.symptom)
    return [
        KnownMessage(
            _LIMIT_ID, tuple(texts), f"an older package needs {requirement}", pip=(requirement,)
        )
        for requirement, texts in symptoms.items()
    ]
