"""What the steps of one sync share."""

from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import commands
from cudaenv.environments.base import Environment
from cudaenv.projects.lock.locked_packages import LockedPackages
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.project import Project
from cudaenv.workflows.console import Console
from cudaenv.workflows.install_components import InstallPolicy
from cudaenv.workflows.sync_plan import SyncPlan


class SyncOptions(NamedTuple):
    prefix: Path | None = None
    locked: bool = False  # follow cudaenv.lock exactly, or stop
    force: bool = False  # change a frozen environment too


class SyncRun(NamedTuple):
    plan: SyncPlan
    options: SyncOptions
    environment: Environment
    console: Console
    # The two parts of the lock are followed, or written again, each by itself.
    lock: ProjectLock | None
    packages: LockedPackages | None
    kept: frozenset[str] = frozenset()  # the user's packages, where sync may only add others

    @property
    def project(self) -> Project:
        return self.plan.project

    @property
    def policy(self) -> InstallPolicy:
        flags = ["--locked", "--yes"] if self.options.locked else ["--yes"]
        retry = commands.sync(self.project.folder, self.options.prefix, *self.plan.words, *flags)
        return InstallPolicy(retry=retry)
