"""A known message that was seen, as a finding."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cudaenv.catalog import cuda, gpus, system_libraries
from cudaenv.catalog.error_messages import KnownMessage, MessageRole
from cudaenv.catalog.framework_wheels import name_in
from cudaenv.components import kinds
from cudaenv.doctor.explain.patterns import PLACEHOLDER
from cudaenv.doctor.findings import Finding, FindingId, Severity, finding
from cudaenv.doctor.fixes import packages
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
    def ends_job(self) -> bool:
        """From outside, so whatever Python printed before it was not the end."""
        return self.id is FindingId.JOB_KILLED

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
        evidence += map(_cudas_for, self.values("target")[:1])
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
        yield from _supplying(self.values("library"))
        versions = _versions_with(self.values("cuda_library"))
        replacements = {
            "{env}": [environment.name] if environment else [],
            "{target}": self.values("target")[:1],
            "{components}": [w for kind, v in versions.items() for w in (f"--{kind}", str(v))],
        }
        for command in self.known.run:
            yield run(*(w for word in command.split() for w in replacements.get(word, [word])))


def _cudas_for(target: str) -> str:
    digits = re.sub(r"\D", "", target)
    known = gpus.generations().get(Version((int(digits[:-1]), int(digits[-1]))))
    if known is None:
        return ""
    last = f"to {known.last_cuda}" if known.last_cuda else "or later"
    return f"needs: CUDA {known.first_cuda} {last}, for {target}"


def _supplying(sonames: Sequence[str]) -> Iterator[FixStep]:
    """The fixes that need no root."""
    for build in dict.fromkeys(
        b for name in sonames for b in system_libraries.builds_without(name)
    ):
        yield Advice(f"If {build.package} wants it, take the build that does without it:")
        yield from packages.replace(build.package, build.instead)
        yield Advice("For any other package:")
        break
    known = filter(None, map(system_libraries.package_with, sorted(sonames)))
    if specs := list({name_in(p.conda): p.conda for p in known if p.conda}.values()):
        yield run("conda", "install", "-c", "conda-forge", *specs)
    elif sonames:
        yield Advice(
            "Install the package that has it, with conda or with the system's package manager."
        )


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
