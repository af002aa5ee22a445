"""A project that has a uv.lock and no list of its own: uv makes its `.venv`, with no conda."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from cudaenv.binding import switch
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError, CutShortError
from cudaenv.installers import installed, metadata
from cudaenv.installers.installed import Installed
from cudaenv.installers.uv_project import UvProject
from cudaenv.projects.project import Project
from cudaenv.projects.project_record import ProjectRecord
from cudaenv.sync import bind_cuda, half_installed, outcome, project_environment, resolve, takeover
from cudaenv.sync.changes import Change, Why
from cudaenv.sync.outcome import Outcome
from cudaenv.sync.run import SyncRun
from cudaenv.sync.state import Applied
from cudaenv.sync.verify import Verifier
from cudaenv.system import config
from cudaenv.versions import Version
from cudaenv.workflows import current_project, project_lookup


def venv_of(project: Project, is_fresh: bool) -> VirtualEnvironment | None:
    """None if it is not such a project, or if it already has a conda environment."""
    file = project.file
    if file is None or not project.is_uv_project:
        return None
    synced = current_project.last_synced(project.folder)
    if synced and not isinstance(synced, VirtualEnvironment):
        return None
    venv = VirtualEnvironment(file.parent / ".venv")
    if isinstance(synced, VirtualEnvironment):
        venv = synced
    elif not os.path.lexists(venv.prefix) and (scratch := config.load().scratch):
        venv = VirtualEnvironment(scratch / "venvs" / project_environment.unique_name(project))
    # uv would delete a venv that does not work, and make a new one in its place.
    works = venv.recognises(venv.prefix) and venv.python.exists()
    if os.path.lexists(venv.prefix) and not works and not (is_fresh and synced):
        raise CudaenvError(
            f"{venv.prefix} exists, and is not a venv whose Python works",
            "Move it away or delete it, and run the command again.",
        )
    return venv


def python_of(venv: VirtualEnvironment) -> Version | None:
    settings = venv.settings()
    return Version.find(settings.get("version_info") or settings.get("version", ""))


@dataclass(frozen=True)
class VenvPackages:
    run: SyncRun
    venv: VirtualEnvironment

    @property
    def _uv(self) -> UvProject:
        project = self.run.project
        groups = [name for name in project.chosen_extras if name in project.groups]
        extras = [name for name in project.chosen_extras if name not in project.groups]
        return UvProject(self.venv, project.pip_folder, extras, groups)

    def unchanged(self) -> Outcome | None:
        """None if there is something to install."""
        run, there = self.run, installed.read(self.venv.prefix)
        self._check_fits()
        kept = self._users_own(there)
        stamps = {name: package.stamp for name, package in there.pip.items()}
        is_as_left = all(
            stamps.get(n) == s or n in kept for n, s in run.state.applied.stamps.items()
        )
        if (
            not run.follows_packages
            or not is_as_left
            or (run.options.locked and self._uv.changes([]))
        ):
            return None
        return Outcome(run.lock and run.lock.packages, [], list(kept.values()))

    def install(
        self, open_environment: Callable[[], None], is_users: bool, verifier: Verifier
    ) -> Outcome:
        run, uv, state = self.run, self._uv, self.run.state
        self._check_fits()
        if is_users:
            planned = uv.changes(self._users_own(installed.read(self.venv.prefix))).items()
            listed = (
                Change(n, *pair, Why.OTHER_RELEASE) for n, pair in planned if pair[0] is not None
            )
            takeover.agree(run, list(map(str, listed)))
        elif not self.venv.python.exists():
            python = run.plan.python
            with run.console.working(f"Making {self.venv.prefix} with uv"):
                uv.create(python.version if python and python.is_explicit else None)
            project_lookup.write_record(
                self.venv, ProjectRecord(run.project.folder, is_new=True, is_made=True)
            )
        open_environment()
        was_whole = not (state.is_unfinished or state.record.is_new)
        binding, before = switch.previous_binding(self.venv), installed.read(self.venv.prefix)
        kept = self._users_own(before)
        state.begin_changes()
        half_installed.discard(state, run.console)
        try:
            self._install(list(kept))
        except CudaenvError as error:
            bind_cuda.restore(run, binding)
            if was_whole and not isinstance(error, CutShortError):
                half_installed.discard(state, run.console)
                if installed.read(self.venv.prefix) == before:  # as when a build fails
                    state.end_changes()
            raise
        state.end_changes()
        verifier.bind(None)
        changes = list(outcome.between(before, installed.read(self.venv.prefix), {}))
        return Outcome(
            resolve.heading(run.plan, run.plan.date.day, is_for_venv=True),
            changes,
            list(kept.values()),
            True,
        )

    def _install(self, kept: list[str]) -> None:
        run, uv, state = self.run, self._uv, self.run.state
        needed = uv.names() | {package.name for package in run.project.source_packages}
        self._remove_unneeded(needed, kept)
        planned = uv.changes(kept)
        state.expect_pip(planned)
        state.note(own_pip=[name for name, (old, _) in planned.items() if old is None])
        if compiled := [p.name for p in run.project.source_packages if p.compiles_cuda]:
            with run.console.working("Installing the packages of uv.lock that need no compiler"):
                uv.install([*kept, *compiled])
            bind_cuda.for_compiling(run)
        with run.console.working("Installing the packages of uv.lock"):
            uv.install(kept)
        there, applied = state.snapshot()
        stamps = {name: package.stamp for name, package in there.pip.items() if name in needed}
        stamps |= dict.fromkeys(kept, 0)  # so that it is missed, once the user's copy is gone
        own = applied.own_pip.intersection(needed).difference(kept)
        state.write_applied(Applied(stamps=stamps, own_pip=own))

    def _remove_unneeded(self, needed: set[str], kept: list[str]) -> None:
        """Of those that `sync` has installed. One that loses a file by that is installed again."""
        there, applied = self.run.state.snapshot()
        own = (there.pip[name] for name in applied.own_pip - needed if name in there.pip)
        unneeded = {p.name for p in own if applied.stamps.get(p.name, p.stamp) == p.stamp}
        users = {*kept, *(set(there.pip) - needed - unneeded)} if unneeded else set()
        unneeded -= metadata.pip_needed_by(users, there, python_of(self.venv) or Version((3,)))
        unneeded -= metadata.sharing_files(users, unneeded, there)
        if unneeded:
            unneeded |= metadata.sharing_files(unneeded, needed.difference(kept), there)
            self.run.state.expect_pip(unneeded)
            self._uv.remove(unneeded)

    def _users_own(self, there: Installed) -> dict[str, str]:
        """The checkouts that take the place of a package that uv.lock has from an index."""
        project, is_exact = self.run.project, self.run.options.locked
        locked = set() if is_exact else {pin.name for pin in project.pip.constraints}
        own = (p for p in there.pip.values() if p.name in locked and p.is_editable)
        return {p.name: f"{p.name} {p.version} from {p.folder}" for p in own}

    def _check_fits(self) -> None:
        plan, venv = self.run.plan, self.venv
        python, has = plan.python, python_of(venv) if venv.python.exists() else None
        if (
            python
            and python.is_explicit
            and has
            and (has.below(python.version) or python.version.below(has))
        ):
            raise CudaenvError(
                f"{venv.prefix} has Python {has}, and not {python.version}",
                "Move it away or delete it, and run the command again.",
            )
        pip = plan.project.pip
        locked = {pin.name for pin in pip.constraints}
        for line in pip.dependencies:
            if line.name not in locked and not line.address and line.line in pip.entries:
                raise CudaenvError(
                    f"uv.lock does not have {line.name}",
                    f"{line.line}\nRun `uv lock`, and then this command.",
                )
