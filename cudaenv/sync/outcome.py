"""What the step that installs the packages reports."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cudaenv.installers.installed import Installed
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.project import Project
from cudaenv.sync.changes import Change, Why
from cudaenv.sync.verify import Verdict


class Outcome(NamedTuple):
    resolution: Resolution | None  # None where a lock of format 1 has stayed in step
    changes: list[Change]
    kept: list[str]  # the user's own packages, in the place of locked ones
    is_resolved: bool = False  # in this sync
    others: Sequence[str] = ()  # the names of the installed packages that it does not have
    undone: Verdict | None = None  # of a port that has failed, and was taken back


def between(before: Installed, after: Installed, reasons: Mapping[str, Why]) -> Iterator[Change]:
    """What has really changed."""
    for name in sorted({*before.conda, *after.conda}):
        old, new = (p and p.release for p in (before.conda.get(name), after.conda.get(name)))
        if old != new:
            yield Change(name, old, new, reasons.get(name, Why.OTHER_RELEASE), by_conda=True)
    for name in sorted({*before.pip, *after.pip}):
        was, now = before.pip.get(name), after.pip.get(name)
        is_unseen = was and not now and before.site != after.site and was.info.exists()
        if was != now and not is_unseen:
            why = reasons.get(name, Why.NEEDED if now else Why.NOT_NEEDED)
            yield Change(name, was.version if was else None, now.version if now else None, why)


def reason_of(change: Change, project: Project) -> str:
    line = next((r.line for r in project.dependencies if r.name == change.name), None)
    is_asked = line and change.why in (Why.NEEDED, Why.OTHER_RELEASE)
    return f"{change.why.value}: {line}" if is_asked else change.why.value
