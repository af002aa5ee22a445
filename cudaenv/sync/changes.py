"""What must change for an environment to match a resolution."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from cudaenv.projects.project import Project
from cudaenv.sync.planned_builds import PlannedBuild

_MOST_UNNAMED, _MOST_NEW = 8, 25


class Why(Enum):
    NEEDED = "the project needs it"
    MISSING = "it was missing"
    OTHER_RELEASE = "the project needs another release or file"
    CHANGED_BY_HAND = "another version was installed by hand"
    NOT_NEEDED = "the project no longer needs it"
    OF_CONDA = "conda installs it"
    IN_THE_WAY = "a package of the project has the same files"


@dataclass(frozen=True)
class Change:
    name: str
    old: str | None  # None: it is not installed
    new: str | None
    why: Why
    by_conda: bool = False

    def __str__(self) -> str:
        if self.by_conda:
            old, new = (f"{self.name}={text}" if text else "" for text in (self.old, self.new))
            return f"{old} -> {new or 'removed'}"
        new = "removed" if self.new is None else self.new or "another source"
        return f"{self.name} {self.old} -> " + ("conda's" if self.why is Why.OF_CONDA else new)

    @property
    def lines(self) -> list[str]:
        """As uv prints a change."""
        equals = "=" if self.by_conda else "=="
        versions = (("-", self.old), ("+", self.new))
        return [
            f" {sign} {self.name}{text and equals}{text}"
            for sign, text in versions
            if text is not None
        ]


def summary(changes: Sequence[Change], project: Project) -> list[str]:
    """Of many new packages, only the first of those that the project names are listed."""
    named = {"python", *(line.name for line in project.dependencies)}
    others = [c for c in changes if c.old is None and c.why is Why.NEEDED and c.name not in named]
    others = others if len(others) > _MOST_UNNAMED else []
    others += [c for c in changes if c.old is None and c not in others][_MOST_NEW:]
    lines = [line for change in changes if change not in others for line in change.lines]
    return [*lines, f" + {len(others)} more, which cudaenv.lock lists"] if others else lines


@dataclass
class Changes:
    conda: list[Change] = field(default_factory=list)
    conda_again: set[str] = field(default_factory=set)  # conda takes these for installed
    pip: list[Change] = field(default_factory=list)
    builds: list[tuple[PlannedBuild, Change]] = field(default_factory=list)
    displaced: list[Change] = field(default_factory=list)  # pip's, which give way to conda's
    unneeded: list[Change] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # what to say of each of the user's own
    kept_of_conda: dict[str, str] = field(default_factory=dict)

    @property
    def notes_on_kept(self) -> list[str]:
        return [*self.kept_of_conda.values(), *self.kept.values()]

    @property
    def all(self) -> list[Change]:
        built = [change for _, change in self.builds]
        return [*self.conda, *self.displaced, *self.pip, *built, *self.unneeded]

    @property
    def is_empty(self) -> bool:
        return not self.all and not self.conda_again
