"""A known message that was seen, as a finding."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cudaenv.catalog import cuda
from cudaenv.catalog.error_messages import KnownMessage, MessageRole
from cudaenv.components import kinds
from cudaenv.doctor.explain.patterns import PLACEHOLDER
from cudaenv.doctor.findings import Finding, FindingId, Severity, finding
from cudaenv.doctor.fixes.steps import Advice, FixStep, Pip, run
from cudaenv.environments.base import Environment
from cudaenv.listing import listed
from cudaenv.model import Kind
from cudaenv.versions import Version

_MOST_QUOTES = 3


class Sighting(NamedTuple):
    text: str
    values: Mapping[str, str]  # of the placeholders


class Explanation(NamedTuple):
    known: KnownMessage
    sightings: Sequence[Sighting]

    @property
    def id(self) -> FindingId:
        return FindingId(self.known.id)

    @property
    def causes(self) -> list[FindingId]:
        """The findings that would confirm it."""
        return [self.id, *map(FindingId, self.known.also)]

    @property
    def message(self) -> str:
        return PLACEHOLDER.sub(lambda name: listed(self.values(name[1])), self.known.meaning)

    @property
    def libraries(self) -> list[str]:
        return self.values("cuda_library") + self.values("library")

    def values(self, name: str) -> list[str]:
        return list(dict.fromkeys(s.values[name] for s in self.sightings if name in s.values))

    def as_finding(self, environment: Environment | None = None) -> Finding:
        """With what to do in general. With no environment, its commands mean the active one."""
        is_harmless = self.known.role is MessageRole.HARMLESS
        evidence = [f"seen: {sighting.text}" for sighting in self.sightings[:_MOST_QUOTES]]
        if versions := _versions_with(self.values("cuda_library")):
            evidence.append(f"part of: {listed(f'{k.label} {v}' for k, v in versions.items())}")
        severity = Severity.INFO if is_harmless else Severity.ERROR
        found = finding(severity, self.id, self.message, evidence, list(self._steps(environment)))
        return found._replace(environment=environment)

    def _steps(self, environment: Environment | None) -> Iterator[FixStep]:
        if self.known.role is MessageRole.HARMLESS:
            yield Advice("You can ignore this message.")
        if self.known.advice:
            yield Advice(self.known.advice)
        if self.known.pip:
            yield Pip("install", self.known.pip)
        versions = _versions_with(self.values("cuda_library"))
        replacements = {
            "{env}": [environment.name] if environment else [],
            "{target}": self.values("target")[:1],
            "{components}": [w for kind, v in versions.items() for w in (f"--{kind}", str(v))],
        }
        for command in self.known.run:
            yield run(*(w for word in command.split() for w in replacements.get(word, [word])))


def _versions_with(sonames: Sequence[str]) -> dict[Kind, Version]:
    """The CUDA and the cuDNN that have these libraries, as far as their names tell."""
    versions = {}
    candidates = [set(series) for series in map(cuda.series_with, sonames) if series]
    common = set.intersection(*candidates) if candidates else set()
    if len(common) == 1:
        versions[Kind.CUDA] = common.pop()
    elif len({series.major for series in common}) == 1:
        versions[Kind.CUDA] = common.pop().first(1)
    for soname in sonames:
        major = re.search(r"\.so\.(\d+)", soname)
        if major and kinds.kind_of_library(soname) is Kind.CUDNN:
            versions.setdefault(Kind.CUDNN, Version.from_text(major[1]))
    return versions
