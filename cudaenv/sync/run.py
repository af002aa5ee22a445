"""What the steps of one sync share."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import commands
from cudaenv.environments.base import Environment
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.project import Project
from cudaenv.sync.plan import SyncPlan
from cudaenv.sync.state import State
from cudaenv.system.console import Console
from cudaenv.workflows.install_components import InstallPolicy


class SyncOptions(NamedTuple):
    prefix: Path | None = None
    locked: bool = False  # follow cudaenv.lock exactly, or stop
    force: bool = False  # change a frozen environment too


@dataclass(frozen=True)
class SyncRun:
    plan: SyncPlan
    options: SyncOptions
    environment: Environment
    console: Console
    lock: ProjectLock | None = None
    # The two parts of the lock are followed, or written again, each by itself.
    follows_binding: bool = False
    follows_packages: bool = False
    keeps_compiler: bool = False  # the lock has one, which must fit the new packages

    @property
    def project(self) -> Project:
        return self.plan.project

    @property
    def state(self) -> State:
        return State(self.project, self.environment)

    @property
    def locked_binding(self) -> ProjectLock | None:
        return self.lock if self.follows_binding else None

    @property
    def policy(self) -> InstallPolicy:
        flags = ["--locked", "--yes"] if self.options.locked else ["--yes"]
        retry = commands.sync(
            self.project.folder, self.options.prefix, *self.plan.given.words, *flags
        )
        return InstallPolicy(retry=retry)
