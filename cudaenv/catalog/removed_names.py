"""Names that a release has removed or changed, and what to write in their place."""

from enum import Enum
from functools import cache
from typing import NamedTuple

from cudaenv.catalog._data import table


class Change(Enum):
    GONE = "gone"
    RAISES = "raises"  # the name stays, and its old use fails
    COMPILED = "compiled"  # a header or a macro, for extensions
    DEFAULT = "default"  # the old behaviour is unsafe, so an older release is no fix


class RemovedName(NamedTuple):
    package: str  # as pip calls it, or python
    release: str  # the first without it
    name: str  # dotted
    change: Change
    instead: str
    symptom: str  # a part of the error message, where that does not give the name
    brought_back_by: str  # another package

    @property
    def bounds(self) -> str:
        return f"<{self.release}"


@cache
def all_names() -> tuple[RemovedName, ...]:
    return tuple(
        RemovedName(
            row["package"],
            row["release"],
            ".".join(filter(None, (row["module"], name))),
            Change(row["change"] or "gone"),
            row["instead"].replace("{name}", name),
            row["symptom"].replace("{name}", name),
            row["brought_back_by"] or "",
        )
        for row in table("removed_names")
        for name in row["names"].split()
    )


def of_name(dotted: str) -> RemovedName | None:
    """Also for a name inside one that is gone. The row with the longest name holds."""
    rows = (row for row in _gone() if f"{dotted}.".startswith(f"{row.name}."))
    return max(rows, key=lambda row: len(row.name), default=None)


def ending_with(name: str) -> RemovedName | None:
    """For a message that does not give the module, such as one about `DataFrame.append`."""
    return next((row for row in _gone() if row.name.endswith(f".{name}")), None)


def _gone() -> list[RemovedName]:
    return [row for row in all_names() if row.change is Change.GONE]
