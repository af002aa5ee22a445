"""Makes a conda environment match a resolution."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from cudaenv.environments import conda_meta
from cudaenv.errors import CudaenvError
from cudaenv.installers import conda_history, conda_records, conda_variables, metadata
from cudaenv.installers.base import PipInstaller
from cudaenv.installers.failure import Failure, NotAsAskedError, Stage, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.listing import listed
from cudaenv.projects.lock.resolution import PipEntry, Resolution
from cudaenv.sync import bind_cuda, builds, half_installed, takeover, toolbox, users_packages
from cudaenv.sync.changes import Change, Changes, Why
from cudaenv.sync.comparison import Comparison
from cudaenv.sync.run import SyncRun
from cudaenv.sync.state import Snapshot
from cudaenv.sync.toolbox import Toolbox
from cudaenv.system import offline


@dataclass
class Apply:
    """It is tried again after each repair, and goes on from what the last try left."""

    run: SyncRun
    box: Toolbox
    open_environment: Callable[[], None]  # makes it if it is new, and keeps other syncs out
    needs_agreement: bool  # the project has not made this environment
    adopts: bool
    before: Snapshot | None = None  # set at the first change
    reasons: dict[str, Why] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    _untouchable: Collection[str] = ()  # the user's packages, where others may only be added

    def to(self, request: PackageRequest, wanted: Resolution, follows_lock: bool) -> None:
        run, lock = self.run, self.run.lock if follows_lock else None
        wanted = self._prepare(request, wanted, follows_lock)
        self.open_environment()
        now = self._compare(request, wanted)  # another sync may have run meanwhile
        changes = self._changes(now)
        if not changes.is_empty or run.state.is_unfinished or run.state.record.pip_pending:
            self.before = self.before or Snapshot(now.installed, now.applied)
            run.state.begin_changes()
            half_installed.discard(run.state, run.console)
            self._remove(now, changes)
            self._with_conda(now, changes)
            conda_variables.add(run.project.variables, run.environment.prefix)
            now = self._compare(request, wanted)
            if not follows_lock:
                _object_to_doubles(now)
            self._with_pip(now, follows_lock)
            now = self._compare(request, wanted)
            builds.check_requirements(now, lock)
        self._finish(now)

    def _compare(self, request: PackageRequest, wanted: Resolution) -> Comparison:
        run = self.run
        return Comparison(request, wanted, *run.state.snapshot(), run.options.locked, self.adopts)

    def _changes(self, now: Comparison) -> Changes:
        changes, prefix = now.changes(), self.run.environment.prefix
        changes.unneeded = users_packages.without_what_they_need(changes.unneeded, now, prefix)
        # pip's package lay over a conda package's files, which go with it.
        of_conda, leaving = now.installed.of_conda, {c.name for c in changes.unneeded if c.by_conda}
        owners = {of_conda[c.name].package for c in changes.unneeded if c.name in of_conda}
        changes.conda_again |= owners - leaving - {change.name for change in changes.conda}
        changes.displaced += users_packages.in_the_way(changes, now)
        self.reasons = {change.name: change.why for change in changes.all} | self.reasons
        self.kept = changes.notes_on_kept
        return changes

    def _prepare(
        self, request: PackageRequest, wanted: Resolution, follows_lock: bool
    ) -> Resolution:
        """All that can fail or be refused while the environment is still as it was."""
        now = self._compare(request, wanted)
        changes = self._changes(now)
        builds.check_requirements(now, self.run.lock if follows_lock else None)
        if (changes.conda or changes.conda_again) and not wanted.is_located:
            now = replace(now, wanted=self.box.conda.locate(request, wanted))
            changes = self._changes(now)
        self._agree(now, changes)
        # A new environment has nothing to lose, and its files were chosen a moment ago.
        if follows_lock or now.installed.conda or offline.is_on():
            self._download(now, changes)
        return now.wanted

    def _agree(self, now: Comparison, changes: Changes) -> None:
        run, there = self.run, now.installed
        of_users = users_packages.changed_by_conda(run, self.box.conda, changes, now)
        touched = [change for change in (*changes.all, *of_users) if change.old is not None]
        if self.needs_agreement:
            unseen = there.pip.values() if now.changes_python else ()
            lost = [f"{p.name} {p.version} (pip) would no longer import" for p in unseen]
            if takeover.agree(run, [*map(str, touched), *lost]):
                self._untouchable = {*there.conda, *there.pip}
            self.needs_agreement = False
        else:
            late = [str(change) for change in touched if change.name in self._untouchable]
            takeover.refuse_late_changes(run, late)
            in_the_way = [change for change in touched if change.why is Why.IN_THE_WAY]
            users_packages.ask_before_removing(run, [*of_users, *in_the_way])

    def _download(self, now: Comparison, changes: Changes) -> None:
        """So that a wrong hash shows before any change. conda sees to that in a new environment."""
        request, wanted, there = now.request, now.wanted, now.installed
        if (there.conda or offline.is_on()) and changes.conda:
            self.box.conda.download(request, wanted, {change.name for change in changes.conda})
        names = {change.name for change in changes.pip}
        entries = [entry for entry in wanted.pip if entry.name in names]
        entries += (planned.entry for planned, _ in changes.builds if planned.entry)
        if wanted.python is None or not any(entry.sha256 for entry in entries):
            return
        has_python = there.python == wanted.python and "pip" in there.conda
        if wanted.is_located and (self.run.state.is_unfinished or not has_python):
            tools = self.box.in_bare_python(request, wanted)
        else:
            tools = self.box.in_environment(request)
        with self.run.console.working("Downloading the pip packages"), _installing(wanted):
            toolbox.installer(tools, request, wanted.python).fetch(request, entries)

    def _remove(self, now: Comparison, changes: Changes) -> None:
        """First, since a package that comes may have the same files. So may one that stays."""
        names = {c.name for c in (*changes.displaced, *changes.unneeded) if not c.by_conda}
        if names:
            staying = {entry.name for entry in now.wanted.pip} - set(changes.kept)
            names |= metadata.sharing_files(names, staying, now.installed)
            self.run.state.expect_pip(names)
            self._installer(now).remove(sorted(names))

    def _with_conda(self, now: Comparison, changes: Changes) -> None:
        """The start is recorded first, so that the next sync can repair what a kill leaves."""
        state, conda, prefix = self.run.state, self.box.conda, self.run.environment.prefix
        known, again = state.record.incomplete_before, set(changes.conda_again)
        unneeded = [change.name for change in changes.unneeded if change.by_conda]
        was_interrupted = known is not None
        if not (was_interrupted or changes.conda or again or unneeded):
            return
        known = half_installed.incomplete_in(prefix) if known is None else known
        conda_history.begin(prefix)
        state.expect_conda(known)
        state.note(own_conda=[change.name for change in changes.conda if change.old is None])
        try:
            with self.run.console.working(
                f"Installing the conda packages with {conda.program.name}"
            ):
                if unneeded:
                    conda.remove(prefix, unneeded)
                if changes.conda:
                    conda.install(prefix, now.request, users_packages.to_pin(now.wanted, changes))
        except BaseException:
            if set(half_installed.incomplete_in(prefix)) <= set(known):  # conda rolled back
                state.expect_conda(None)
            raise
        if was_interrupted and (damaged := set(half_installed.incomplete_in(prefix)) - set(known)):
            named = " ".join(str(conda_meta.packages_in(prefix)[name]) for name in sorted(damaged))
            self.run.console.report(f"The last sync was interrupted. Installing again: {named}")
            again |= damaged
        if again:
            conda.reinstall(prefix, now.request, now.wanted, again)
        state.expect_conda(None)
        self._note_conda(now.wanted, {change.name for change in changes.conda})

    def _note_conda(self, wanted: Resolution, new: Collection[str]) -> None:
        """With the hashes of the files that conda really took, so that no later sync is misled."""
        prefix = self.run.environment.prefix
        entries = [
            conda_records.as_installed(e, prefix) if e.name in new else e for e in wanted.conda
        ]
        self.run.state.note(conda=entries)
        pairs = zip(wanted.conda, entries, strict=True)
        if others := [entry.name for entry, real in pairs if entry.sha256 not in ("", real.sha256)]:
            raise CudaenvError(
                f"conda installed other files than those that were chosen, for {listed(others)}",
                "The channel or conda's cache has changed meanwhile. Run the command again.",
            )

    def _with_pip(self, now: Comparison, follows_lock: bool) -> None:
        run, changes = self.run, self._changes(now)
        if changes.pip or changes.builds:
            bind_cuda.before_pip(run)
        if names := {change.name for change in changes.pip}:
            entries = [entry for entry in now.wanted.pip if entry.name in names]
            again = [c.name for c in changes.pip if c.old is not None and c.new in ("", c.old)]
            self._expect(changes.pip, now)
            count = f"{len(entries)} pip package{'s' if entries[1:] else ''}"
            with run.console.working(f"Installing {count}"), _installing(now.wanted):
                self._installer(now).install(now.request, entries, again)
            self._replace_damaged(entries, now)
            run.state.note(pip=entries)
        if any(planned.build.compiles_cuda for planned, _ in changes.builds):
            bind_cuda.for_compiling(run)
        for planned, change in changes.builds:
            now = self._compare(now.request, now.wanted)
            self._expect([change], now)
            record = builds.install(planned, now, self.box, follows_lock)
            run.state.note(
                own_pip={record.name} - set(now.installed.pip),
                pip=[planned.entry] if planned.entry else [],
                builds={planned.key: record},
            )

    def _replace_damaged(self, entries: Sequence[PipEntry], now: Comparison) -> None:
        """uv does not notice that its cache has lost files, as to a purge of old ones."""
        there = self.run.state.snapshot().installed
        names = half_installed.lacking_files(there, (entry.name for entry in entries))
        if names and there.python:
            self.run.console.report(
                f"The cache has lost files of {listed(names)}, so it is not used"
            )
            tools = replace(self.box.in_environment(now.request), for_builds={"UV_NO_CACHE": "1"})
            damaged = [entry for entry in entries if entry.name in names]
            with _installing(now.wanted):
                toolbox.installer(tools, now.request, there.python).install(
                    now.request, damaged, names
                )

    def _installer(self, now: Comparison) -> PipInstaller:
        if now.installed.python is None:
            problem = "cudaenv.lock has pip packages and no Python"
            raise CudaenvError(problem, "Delete it, and run the command again.")
        return toolbox.installer(
            self.box.in_environment(now.request), now.request, now.installed.python
        )

    def _expect(self, changes: Sequence[Change], now: Comparison) -> None:
        self.run.state.expect_pip(change.name for change in changes)
        # What lies over a conda package is sync's own too: conda's comes back when it goes.
        new = (c.name for c in changes if c.old is None or c.name not in now.installed.pip)
        self.run.state.note(own_pip=list(new))

    def _finish(self, now: Comparison) -> None:
        run = self.run
        if not (left := replace(self._changes(now), unneeded=[])).is_empty:
            lines = [line for change in left.all for line in change.lines]
            advice = "Run the command again with --verbose, to see what they say."
            raise CudaenvError(
                "the installers ended with no error, and these changes are still to be made",
                "\n".join([*lines, *left.conda_again, advice]),
            )
        if self.before:
            half_installed.clear_earlier_python(*self.before, now.installed, run.console)
        conda_variables.add(run.project.variables, run.environment.prefix)
        run.state.write_applied(now.as_applied())
        run.state.end_changes()


def _object_to_doubles(now: Comparison) -> None:
    """Only the files of conda's packages tell for sure which of pip's they have."""
    of_conda, conda = now.installed.of_conda, {entry.name for entry in now.wanted.conda}
    names = {entry.name for entry in now.wanted.pip if entry.index} - now.request.replacing_conda
    doubles = tuple(n for n in sorted(names) if n in of_conda and of_conda[n].package in conda)
    failure = Failure(Stage.CONDA, Trouble.CONDA_HAS_IT, packages=doubles, of_conda=of_conda)
    if doubles and failure.key not in now.request.settled:
        raise NotAsAskedError(failure)


@contextmanager
def _installing(wanted: Resolution) -> Iterator[None]:
    try:
        yield
    except NotAsAskedError as error:
        python = wanted.python and wanted.python.series
        failure = replace(error.failures[0], python=python, is_of_install=True)
        raise NotAsAskedError(failure) from None
