"""`gc`: removes views that are long out of use, and what interrupted work left."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from cudaenv.binding import registry, switch, view
from cudaenv.components import stores
from cudaenv.components.reading import VIEW_MANIFEST
from cudaenv.components.stores import Entry, Store
from cudaenv.environments.base import Environment
from cudaenv.errors import BusyError, CudaenvError
from cudaenv.installers import bare_python
from cudaenv.store import changes, damage, removal_locks
from cudaenv.system import config, files, http
from cudaenv.system.locks import locked
from cudaenv.workflows import shell, usage
from cudaenv.workflows.console import Console

_DAY = 86400
_LEFT_OVER = "left by interrupted work"


@dataclass(frozen=True)
class Sweep:
    days: float
    unused: bool
    force: bool
    dry_run: bool
    show: Callable[[Path, str], None]  # for each removal
    console: Console

    def run(self) -> None:
        survey = usage.Survey()
        for environment in (*registry.all_environments(), None):
            folder = environment.views if environment else shell.views()
            is_own = environment is None or files.is_inside(folder, environment.prefix)
            if is_own and os.access(folder, os.W_OK):
                try:
                    self.views(environment, folder, survey)
                except CudaenvError as error:
                    self.console.report(f"Skipped {folder}: {error.message}")
        self.downloads()
        self.pythons()
        for visible in stores.visible(config.load()):
            if os.access(visible.path, os.W_OK):
                try:
                    self.store(visible)
                except BusyError:
                    self.console.report(f"Skipped {visible.path}: another cudaenv is working there")

    def views(self, environment: Environment | None, folder: Path, survey: usage.Survey) -> None:
        for used in survey.views_of(environment):
            if used.by_copy and environment:
                self.console.report(
                    f"Kept {used.view}: it is in use by {used.used_by} of {environment.name}. "
                    "Bind the copy again to give it a view of its own."
                )
        if not list(self.due(environment, survey)) and not self.leftovers(environment, folder):
            return
        # Entering the edit removes an environment's left-overs.
        for path in self.leftovers(environment, folder):
            self.show(path, _LEFT_OVER)
        lock = switch.editing(environment) if environment else locked(folder)
        with nullcontext() if self.dry_run else lock:
            if not self.dry_run:
                for path in files.scratch_left_in(folder):
                    files.delete(path)
            for path, days in self.due(environment, survey):
                if theirs := view.users_files(path):
                    self.console.report(f"Kept {path}: cudaenv did not write {theirs[0]}")
                    continue
                with (
                    suppress(BusyError),
                    removal_locks.for_removing(path, seconds=0),
                ):  # a shell is starting
                    if os.path.realpath(path) in usage.named_by_processes():
                        continue
                    self.show(path, f"a view, unused for {days:.0f} days")
                    if not self.dry_run:
                        files.discard(path)

    def leftovers(self, environment: Environment | None, folder: Path) -> list[Path]:
        return switch.leftovers(environment) if environment else files.scratch_left_in(folder)

    def due(
        self, environment: Environment | None, survey: usage.Survey
    ) -> Iterator[tuple[Path, float]]:
        for used in survey.views_of(environment):
            if used.used_by:
                if not self.dry_run:
                    view.mark_used(used.view)
                continue
            try:
                days = (time.time() - used.view.lstat().st_mtime) / _DAY
            except FileNotFoundError:
                continue  # another gc was quicker
            if (
                days >= self.days
                and files.is_folder(used.view)
                and os.path.lexists(used.view / VIEW_MANIFEST)
            ):
                yield used.view, days

    def downloads(self) -> None:
        folder = config.load().downloads
        if not os.access(folder, os.W_OK):
            return
        try:
            with locked(folder, seconds=0):
                for path in http.left_in(folder):
                    self.show(path, "a download that was not installed")
                    if not self.dry_run:
                        files.delete(path)
        except BusyError:
            self.console.report(f"Skipped {folder}: another cudaenv is downloading there")

    def pythons(self) -> None:
        """Those with which `sync` chooses packages. It gets one again when it needs it."""
        folder = config.load().pythons
        if not os.access(folder, os.W_OK):
            return
        with suppress(BusyError), locked(folder, seconds=0):
            for path, days in bare_python.with_days_unused():
                if days >= max(self.days, 1):  # a sync may still be using a younger one
                    self.show(path, f"a Python of sync's, unused for {days:.0f} days")
                    if not self.dry_run:
                        files.discard(path)

    def store(self, visible: Store) -> None:
        with visible.locked(self.console.report, seconds=0):
            if self.dry_run:
                cleared = changes.leftovers(visible)
            else:
                cleared = changes.tidy(visible, self.console.report)
                for entry in visible.entries():
                    changes.hide_from_conda(entry.path)
            for path in cleared:
                self.show(path, _LEFT_OVER)
            for path in visible.unrecorded():
                self.unrecorded(path, visible)
            if self.unused:
                self.components(visible)

    def components(self, visible: Store) -> None:
        if visible.shared and not self.force:
            self.console.report(
                f"Skipped the shared store {visible.path}: cudaenv cannot see other users' "
                "bindings. To clean it anyway, add --force."
            )
            return
        survey = usage.Survey()
        for entry in visible.entries():
            if entry.registered or entry.path.is_symlink() or self.is_needed(entry, survey):
                continue
            if self.dry_run or self.console.confirm(f"Remove the unused {entry.path}?"):
                self.remove(entry, "a component that nothing is bound to")
            else:
                self.console.report(f"Kept the unused {entry.path}. To remove it, add --yes.")

    def unrecorded(self, path: Path, visible: Store) -> None:
        """It may be a finished entry that lost its record, and still serves a binding."""
        if visible.shared and not self.force:
            self.console.report(f"Kept {path}, which has no record. To remove it, add --force.")
        else:
            self.remove(damage.guessed(path), _LEFT_OVER)

    def is_needed(self, entry: Entry, survey: usage.Survey) -> bool:
        if survey.bound_to(entry.path) or survey.user_of(entry.path):
            return True
        if not self.force and (lost := survey.lost_users(entry)):
            self.console.report(
                f"Kept {entry.path}: it may be in use by {usage.describe_lost(lost)}.\n"
                + usage.advice_for_lost(entry)
            )
            return True
        return False

    def remove(self, entry: Entry, why: str) -> None:
        try:
            with removal_locks.for_removing(entry.path):
                if self.is_needed(entry, usage.Survey()):
                    self.console.report(f"Kept {entry.path}: it is in use now.")
                    return
                if not self.dry_run:
                    changes.delete(entry.path)
        except CudaenvError as error:
            self.console.report(f"Skipped {entry.path}: {error.message}")
            return
        self.show(entry.path, why)
