"""The packages of a conda environment: the lock's, or else those of a new resolution."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from cudaenv.binding import switch
from cudaenv.errors import CudaenvError, CutShortError
from cudaenv.installers.installed import Installed
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.lock import format_3, places, project_lock
from cudaenv.projects.lock.resolution import CondaEntry, PipEntry, Resolution
from cudaenv.projects.project import Project
from cudaenv.projects.syntax import addresses
from cudaenv.sync import (
    bind_cuda,
    checkouts,
    failures,
    first_request,
    loop,
    outcome,
    pip_part,
    planned_builds,
    project_environment,
    resolve,
    roll_back,
    takeover,
    upgrade,
)
from cudaenv.sync.apply import Apply
from cudaenv.sync.comparison import Comparison
from cudaenv.sync.gpus import edits
from cudaenv.sync.outcome import Outcome
from cudaenv.sync.resolve import Resolver
from cudaenv.sync.run import SyncRun
from cudaenv.sync.toolbox import Toolbox
from cudaenv.sync.verify import Verifier


@dataclass(frozen=True)
class CondaPackages:
    run: SyncRun

    def unchanged(self) -> Outcome | None:
        """None if there is something to install."""
        run, wanted, (there, applied) = self.run, self._settled(), self.run.state.snapshot()
        is_unrecorded = applied.heading is None  # an earlier release has installed them
        if wanted is None:
            is_in_step = is_unrecorded and run.follows_packages and run.plan.allows(there.python)
            return Outcome(None, [], []) if is_in_step else None
        now = Comparison(self._request(), wanted, there, applied, run.options.locked, is_unrecorded)
        changes = now.changes()
        return Outcome(wanted, [], changes.notes_on_kept) if changes.is_empty else None

    def install(
        self, open_environment: Callable[[], None], is_users: bool, verifier: Verifier
    ) -> Outcome:
        run, request, state = self.run, self._request(), self.run.state
        box = Toolbox(run.project, run.environment, run.console)
        adopts = is_users or state.applied.heading is None
        apply = Apply(run, box, open_environment, needs_agreement=is_users, adopts=adopts)
        was_in_use, was_whole = not self._is_new, not state.is_unfinished
        binding, whose = switch.previous_binding(run.environment), takeover.problem_of(run)
        record = state.record
        try:
            resolution, is_resolved = self._settle(request, apply, verifier)
        except CudaenvError as error:
            error.hint = "\n".join([error.hint, *self._edits_for_builds(error)]).strip("\n")
            is_port = was_in_use and was_whole and self._has_new_framework(apply, verifier)
            if apply.before and state.record.inputs and not is_port:
                raise  # the packages are whole, and not bound
            left = ""
            if is_port and not isinstance(error, CutShortError):
                left = roll_back.port(run, apply, binding, record)
            elif apply.before and was_in_use:
                left = roll_back.after(error, run, box, request, apply.before, was_whole)
            elif apply.needs_agreement and error.message != whose:
                left = f"{whose}. Nothing in it was changed."
            error.hint = f"{error.hint}\n{left}".strip("\n")
            if apply.before:
                bind_cuda.restore(run, binding)
            raise
        # An earlier port that has failed is nothing to go back to.
        has_worked = was_in_use and was_whole and record.is_tested
        is_port = has_worked and self._has_new_framework(apply, verifier)
        if is_port and (verdict := verifier.verdict()).has_failed:
            run.console.report(roll_back.port(run, apply, binding, record))
            return Outcome(resolution, [], [], is_resolved, undone=verdict)
        now, applied = state.snapshot()
        before = apply.before.installed if apply.before else now
        others = (set(now.conda) - set(applied.conda)) | (set(now.pip) - set(applied.stamps))
        changes = list(outcome.between(before, now, apply.reasons))
        return Outcome(resolution, changes, apply.kept, is_resolved, sorted(others))

    def _has_new_framework(self, apply: Apply, verifier: Verifier) -> bool:
        """Whether this sync has moved one for the GPU, from packages that can be put back."""
        earlier = apply.before and apply.before.applied.resolution
        is_moved = self.run.plan.moves or (verifier.resolution and verifier.resolution.moved)
        if not (earlier and is_moved):
            return False
        now = self.run.state.snapshot().installed
        versions = {name: each.version for name, each in now.conda.items()}
        versions |= {name: each.version for name, each in now.pip.items()}
        had = planned_builds.frameworks_in(earlier.versions)
        return had != planned_builds.frameworks_in(versions)

    def _edits_for_builds(self, error: CudaenvError) -> list[str]:
        versions = {move.wheel.framework: str(move.wheel.release) for move in self.run.plan.moves}
        is_of_build = versions and isinstance(error, failures.NotBuiltError)
        found = edits.in_compiled_code(self.run.project.folder, versions) if is_of_build else ()
        return [f"{each.file}:{each.line}: {each.message}. {each.fix}" for each in found]

    def _settle(
        self, first: PackageRequest, apply: Apply, verifier: Verifier
    ) -> tuple[Resolution, bool]:
        may_repair = not (self.run.options.locked or apply.needs_agreement)
        followed, resolver = self._follow(first, apply), Resolver(self.run.plan, apply.box)
        if names := self.run.plan.given.upgrades:
            first = upgrade.with_newest(names, first, resolver)

        def attempt(request: PackageRequest) -> Resolution:
            is_as_locked = followed and replace(request, settled=first.settled) == first
            resolution = followed if followed and is_as_locked else resolver.resolve(request)
            if request is not first or not followed:
                apply.to(request, resolution, follows_lock=resolution is followed)
            verifier.bind(resolution)
            if may_repair and self.run.project.code.entry_points:
                verifier.object_to(request, resolution)
            return resolution

        found = loop.until_it_works(attempt, first, apply.box)
        return found, found is not followed

    def _follow(self, request: PackageRequest, apply: Apply) -> Resolution | None:
        """Installs what needs no solve. None if there is no such thing, or it cannot be had."""
        if wanted := self._settled():
            try:
                attempt = partial(apply.to, wanted=wanted, follows_lock=True)
                loop.until_it_works(attempt, request, apply.box, follows_lock=True)
                return wanted
            except failures.UnusableLockError as error:
                if self.run.options.locked:
                    raise
                self.run.console.report(f"cudaenv.lock will be written again: {error.message}")
        return None

    def _settled(self) -> Resolution | None:
        """What needs no solve: the lock's packages, or for a lock with none, the last sync's."""
        run, locked = self.run, self.run.lock and self.run.lock.packages
        if not run.follows_packages:
            return None
        if locked and locked.lists_packages:
            return locked
        last = run.state.applied.resolution
        if last is None or run.state.record.inputs != run.project.digest:
            return None
        fits = last.inputs == format_3.inputs_of(run.project) and run.plan.allows(last.python)
        return last if fits else None

    @property
    def _is_new(self) -> bool:
        environment = self.run.environment
        return self.run.state.record.is_new or not environment.recognises(environment.prefix)

    def _request(self) -> PackageRequest:
        return first_request.of(self.run.plan, earlier_of(self.run), self._is_new)


def earlier_of(run: SyncRun) -> Resolution | None:
    """The versions to keep. What an earlier format of the lock omits, its environment shows."""
    lock = run.lock
    locked = lock.packages if lock and lock.packages and lock.packages.lists_packages else None
    if lock is None or (locked and lock.format == project_lock.FORMAT):
        return locked
    if not project_environment.is_own(run.project, run.environment):
        return locked
    there, applied = run.state.snapshot()
    earlier = locked or applied.resolution or _as_installed(run, there)
    commits = tuple(_installed_commits(run.project, there, lock.is_for(run.project)))
    return replace(earlier, pip=(*earlier.pip, *commits))


def _as_installed(run: SyncRun, there: Installed) -> Resolution:
    return replace(
        resolve.heading(run.plan, None),
        python=there.python,
        conda=tuple(CondaEntry(*package) for package in there.conda.values()),
        pip=tuple(PipEntry(p.name, p.version) for p in there.pip.values() if not p.url),
    )


def _installed_commits(
    project: Project, there: Installed, is_unchanged: bool
) -> Iterator[PipEntry]:
    """A line that names a branch or a tag may have named another when it was installed."""
    for line in pip_part.lines_of(project)[0]:
        if "git+" not in line.address or (addresses.revision_in(line.address) and not is_unchanged):
            continue
        for package in there.pip.values():
            folder = package.folder if line.is_editable and package.name == line.name else None
            commit = package.commit if package.is_from(line.address) else ""
            if commit := checkouts.commit_of(folder) if folder else commit:
                yield PipEntry(
                    package.name, package.version, "", places.label(line.address), commit
                )
