"""Dotted versions that compare as numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_DOTTED = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})*")


@dataclass(frozen=True, order=True)
class Version:
    parts: tuple[int, ...]
    # Drivers are written with leading zeros, as in 470.82.01.
    text: str = field(default="", compare=False)

    @classmethod
    def parse(cls, text: str) -> Version | None:
        """The version that is all of `text`, such as `8.0` or `v8`."""
        bare = text.strip().lower().removeprefix("v")
        return cls.from_text(bare) if _DOTTED.fullmatch(bare) else None

    @classmethod
    def find(cls, text: str) -> Version | None:
        """The first version anywhere in `text`."""
        match = _DOTTED.search(text)
        return cls.from_text(match[0]) if match else None

    @classmethod
    def from_text(cls, text: str) -> Version:
        """For text that is known to be a version."""
        return cls(tuple(map(int, text.split("."))), text)

    @property
    def major(self) -> int:
        return self.parts[0]

    @property
    def series(self) -> Version:
        return self.first(2)

    def first(self, count: int) -> Version:
        return Version(self.parts[:count])

    def startswith(self, prefix: Version) -> bool:
        """Whole parts only: 11.10 does not start with 11.1."""
        return self.parts[: len(prefix.parts)] == prefix.parts

    def below(self, other: Version) -> bool:
        """Older in the parts that both state: 8 is not below 8.6."""
        shared = min(len(self.parts), len(other.parts))
        return self.parts[:shared] < other.parts[:shared]

    def __repr__(self) -> str:
        return f"Version({self})"

    def __str__(self) -> str:
        return self.text or ".".join(map(str, self.parts))
