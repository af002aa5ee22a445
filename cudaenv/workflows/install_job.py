"""What the steps that install a project's packages share."""

import os
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from cudaenv.catalog import release_dates
from cudaenv.catalog.known_limits import BrokenLimit, LimitEffect
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError, InstallerError, LockedPackagesError
from cudaenv.projects import ranges
from cudaenv.projects.lock.locked_packages import LockedPackages
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.system import masking
from cudaenv.versions import Version
from cudaenv.workflows.console import Console
from cudaenv.workflows.sync_plan import SyncPlan

_SHOWN_LINES = 24  # of an installer's output
_SHOWN_CAUSES = 8
_MORE = "... (--verbose shows all of it)"
_ERROR_SIGNS = ("error:", "Error:", "fatal", "not found")


class OtherPythonError(InstallerError):
    """A package is not made for the Python that sync chose, and is made for this one."""

    def __init__(self, package: str, python: Version) -> None:
        super().__init__(f"{package} needs Python {python}", "")
        self.python = python


class InstallJob(NamedTuple):
    plan: SyncPlan
    environment: Environment
    console: Console
    locked: LockedPackages | None  # install exactly these
    is_new: bool  # sync made the environment, and has not finished it yet
    has_new_date: bool  # the user has asked for another date than the packages have
    may_change_python: bool
    kept: frozenset[str] = frozenset()  # the user's packages, where sync may only add others

    @property
    def project(self) -> Project:
        return self.plan.project

    def may_downgrade(self, broken: BrokenLimit, was_there: bool) -> bool:
        """Says what is done about a known limit, and asks first where the package is the user's."""
        limit = broken.limit
        verb = "does not work" if limit.effect is LimitEffect.IMPORT else "has a known fault"
        fault = f"{broken.package} {broken.version} {verb} with {limit.dependency} {broken.found}"
        stated = [d for d in self.project.dependencies if d.name == limit.dependency]
        if any(_demands(d, limit.allowed) for d in stated):
            return False
        question = f"{fault}. Install {limit.requirement} in its place?"
        is_users = was_there and not self.is_new
        if is_users and (limit.dependency in self.kept or not self.console.confirm(question)):
            self.console.report(f"{fault}. It was installed before, so it is not changed.")
            return False
        self.console.report(f"Taking {limit.requirement}: {fault}")
        return True

    def check_only_adds(self, changes: Mapping[str, str]) -> None:
        """For a change that shows only after an earlier step has run."""
        if unasked := [f"  {text}" for name, text in changes.items() if name in self.kept]:
            raise CudaenvError(
                f"the project would change packages of {self.environment.name} after all",
                "\n".join([*unasked, "To see how to allow that, run the command again."]),
            )

    def lines_for(self, names: Collection[str]) -> list[Line]:
        return [d.line for d in self.project.dependencies if d.name in names]

    def failure(
        self, message: str, said: Iterable[str], causes: Sequence[Line], advice: Iterable[str]
    ) -> CudaenvError:
        """The installer's words, the lines that are the cause, and what to change."""
        lines = [f"  {line}" for line in said]
        if causes:
            lines.append(
                "The cause is in these lines:" if causes[1:] else "The cause is this line:"
            )
            lines += [f"  {line}" for line in causes[:_SHOWN_CAUSES]]
        if causes[_SHOWN_CAUSES:]:
            lines.append(f"  and {len(causes) - _SHOWN_CAUSES} more")
        lines += dict.fromkeys(advice)
        if self.locked:
            lines.append("These are the packages of cudaenv.lock. To choose again, delete it.")
        elif self.project.other_files:
            other = os.path.relpath(self.project.other_files[0], self.project.folder)
            lines.append(f"Or try the project's next file: add --file {shlex.quote(other)}")
        return CudaenvError(message, "\n".join(lines))

    def unsolvable(
        self, message: str, said: Iterable[str], causes: Sequence[Line], advice: Iterable[str]
    ) -> CudaenvError:
        error = self.failure(message, said, causes, advice)
        return LockedPackagesError(error.message, error.hint) if self.locked else error


def _demands(dependency: Requirement, allowed: str) -> bool:
    """Whether a line of the project rules out every release below a limit such as <2."""
    limit = Version.find(allowed)
    floor = Version.find(dependency.bounds) if dependency.bounds[:1] not in "<!" else None
    return bool(limit and floor and floor >= limit)


def start_of(output: str) -> list[str]:
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    return lines if len(lines) <= _SHOWN_LINES else [*lines[:_SHOWN_LINES], _MORE]


def end_of(output: str) -> list[str]:
    """Of a build, whose first error may be far above its end."""
    lines = [line.rstrip()[:300] for line in masking.masked(output).splitlines() if line.strip()]
    if len(lines) <= _SHOWN_LINES:
        return lines
    above, end = lines[: -_SHOWN_LINES // 2], lines[-_SHOWN_LINES // 2 :]
    errors = [line for line in above if any(sign in line for sign in _ERROR_SIGNS)]
    return [*list(dict.fromkeys(errors))[: _SHOWN_LINES // 3], _MORE, *end]


def limits_at(dependencies: Iterable[Requirement], day: date | None) -> dict[str, str]:
    """An upper limit for each open range that the catalog has dates for."""
    limits = {}
    for dependency in dependencies:
        newest = release_dates.newest_at(dependency.name, day) if day else None
        if newest and ranges.allows(dependency, "9999") and ranges.allows(dependency, str(newest)):
            limits[dependency.name] = f"{dependency.name}<{newest.major}.{newest.parts[1] + 1}"
    return limits
