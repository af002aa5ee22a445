"""Binds and tests an environment that `sync` has made."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from cudaenv.binding import switch
from cudaenv.doctor import import_plan, real_imports
from cudaenv.doctor.facts.gather import gather
from cudaenv.doctor.facts.values import Facts
from cudaenv.doctor.findings import Finding, Severity
from cudaenv.doctor.real_imports import Results
from cudaenv.installers.failure import Failure, NotAsAskedError, Stage, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.model import Binding
from cudaenv.projects.code import every_use
from cudaenv.projects.code.every_use import EveryUse
from cudaenv.projects.code.tree import Tree
from cudaenv.projects.lock.resolution import MovedEntry, Resolution
from cudaenv.sync import bind_cuda, half_installed
from cudaenv.sync.gpus import check, found_builds, judging
from cudaenv.sync.gpus.edits import Edits, merged
from cudaenv.sync.imports import faults, problems
from cudaenv.sync.imports.causes import Causes, binding_lines
from cudaenv.sync.imports.faults import Checked, Fault
from cudaenv.sync.imports.objections import Objections
from cudaenv.sync.imports.problems import Problem, Wording
from cudaenv.sync.run import SyncRun
from cudaenv.system import files
from cudaenv.system.digests import digest_of
from cudaenv.workflows.console import Note


class Verdict(NamedTuple):
    imports: Results = ()  # of the GPU packages
    problems: Sequence[Problem] = ()
    unchecked: Sequence[str] = ()
    has_checked_code: bool = False
    absent: Sequence[str] = ()  # the imports that only some paths need
    misfits: Sequence[Finding] = ()  # with the GPU or the driver
    operations: Sequence[Finding] = ()  # on the GPU

    @property
    def has_failed(self) -> bool:
        findings = (*self.misfits, *self.operations)
        return (
            any(result.is_failure for result in self.imports)
            or any(problem.is_error for problem in self.problems)
            or any(finding.severity is Severity.ERROR for finding in findings)
        )


def _digest(run: SyncRun) -> str:
    """Of the code's imports and of what is installed, by whomever."""
    prefix = run.environment.prefix
    folders = (prefix / "conda-meta", *sorted(prefix.glob("lib/python*/site-packages")))
    names = [name for folder in folders for name in files.names_in(folder) if "-" in name]
    return digest_of([run.project.code.digest, names])


def earlier_verdict(run: SyncRun, digest: str) -> Verdict | None:
    """None if the code, the packages or the GPUs have changed since they passed."""
    record = run.state.record
    if not record.is_tested or record.checked != digest:
        return None
    try:
        warnings = [Problem.recorded(fields, run.project) for fields in record.warnings]
    except (TypeError, KeyError, ValueError):  # a damaged record
        return None
    return Verdict(problems=warnings, has_checked_code=run.environment.python.exists())


@dataclass
class _Examination:
    """Of one state of the environment."""

    run: SyncRun
    may_write: bool

    @cached_property
    def facts(self) -> Facts | None:
        environment = self.run.environment
        may_run = environment.python.exists() and real_imports.may_run(environment)
        return gather(environment, self.run.plan.target.host, None) if may_run else None

    @cached_property
    def checked(self) -> Checked:
        run, code = self.run, self.run.project.code
        if not code.entry_points or self.facts is None:
            return Checked()
        with run.console.working("Checking the project's imports"):
            return faults.check(code, run.environment.python, self._variables(self.facts))

    def _variables(self, facts: Facts) -> dict[str, str]:
        own = {} if self.may_write else {"PYTHONDONTWRITEBYTECODE": "1"}
        return {**facts.activation.variables, **own}

    def edits(self, uses: EveryUse, moved: Sequence[MovedEntry]) -> list[Problem]:
        run, facts = self.run, self.facts
        if facts is None:
            return []
        lacking = partial(
            faults.lacking, python=run.environment.python, variables=self._variables(facts)
        )
        with run.console.working("Looking for the lines that need an edit"):
            return Edits(run.project.folder, uses, moved, self.causes.owners, lacking).problems()

    def _on_gpu(self, facts: Facts, verdict: Verdict) -> Verdict:
        run, unjudged = self.run, found_builds.unjudged(self.run.project)
        misfits = check.misfits(run.environment, facts, unjudged)
        is_broken = misfits or any(result.is_failure for result in verdict.imports)
        if is_broken or not judging.is_here(run.plan.target) or not verdict.imports:
            return verdict._replace(misfits=misfits)
        with run.console.working("Running one operation on the GPU"):
            return verdict._replace(
                operations=list(check.operations(run.environment, facts, unjudged))
            )

    @cached_property
    def causes(self) -> Causes:
        assert self.facts is not None
        return Causes(binding_lines(self.run.plan), self.run.environment, self.facts)

    def _gpu_packages(self, facts: Facts) -> Results:
        if not facts.packages.gpu_packages:
            return []
        names, run = import_plan.of_gpu_packages(facts), self.run
        with run.console.working("Importing the GPU packages, to test them"):
            return list(real_imports.results(run.environment, facts, names, self.may_write))

    def verdict(self, tried: Collection[str], edits: Sequence[Problem]) -> Verdict:
        project, facts = self.run.project, self.facts
        if facts is None:
            return Verdict()
        python = facts.installers.python
        found = list(problems.of_own_files(project, python)) if python else []
        if self.checked.faults:
            wording = Wording(project, self.run.environment, self.causes, tried, edits)
            found += wording.problems(self.checked.faults)
            self.causes.close()
        unchecked = [
            f"{f.use.line.shown_from(project.folder)} ({f.cause})" for f in self.checked.unchecked
        ]
        found.sort(key=lambda problem: not problem.is_error)
        found = merged(found, edits)
        absent = problems.absent_on_some_paths(project, self.causes.owners)
        places = [use.line.shown_from(project.folder) for use in absent]
        return self._on_gpu(
            facts, Verdict(self._gpu_packages(facts), found, unchecked, True, places)
        )


@dataclass
class Verifier:
    run: SyncRun
    damaged: Sequence[str] = ()  # the packages that had lost files before this sync, and still have
    binding: Binding | None = None
    notes: list[Note] = field(default_factory=list)
    has_new_inputs: bool = False  # the last sync was for other files
    resolution: Resolution | None = None  # that is installed
    _verdicts: dict[str, Verdict] = field(default_factory=dict)
    _examinations: dict[str, _Examination] = field(default_factory=dict)
    _is_bound_for: str = ""
    _tried: set[str] = field(default_factory=set)
    _faults_before: set[tuple[str, bool]] | None = None  # the last repair, each with `is_error`

    @property
    def _moved(self) -> Sequence[MovedEntry]:
        return self.resolution.moved if self.resolution else ()

    @property
    def _lists_edits(self) -> bool:
        plan = self.run.plan
        return not plan.target.is_for_cpu and bool(self._moved or plan.moves)

    @cached_property
    def _uses(self) -> EveryUse:
        return every_use.in_tree(Tree(self.run.project.folder))

    @property
    def digest(self) -> str:
        """Of all that a verdict rests on."""
        target, uses = self.run.plan.target, self._uses if self._lists_edits else EveryUse()
        lines = [
            (str(line.path), line.number, line.text)
            for _, line in (*uses.names, *uses.calls, *uses.words)
        ]
        return digest_of(
            [
                _digest(self.run),
                str(judging.platform_of(target)),
                target.host.has_named_gpus,
                judging.is_here(target),
                lines,
            ]
        )

    @property
    def _key(self) -> str:
        return f"{_digest(self.run)} {switch.previous_binding(self.run.environment)}"

    def _examination(self, may_write: bool = True) -> _Examination:
        """A repair that is undone leads back to a state that is known."""
        return self._examinations.setdefault(self._key, _Examination(self.run, may_write))

    def bind(self, resolution: Resolution | None) -> None:
        """The packages decide the binding, and many cannot be imported without it."""
        self.resolution = resolution
        if self.damaged:  # an install may have replaced some
            lost = half_installed.with_lost_files(self.run.state)
            self.damaged = [name for name in self.damaged if name in lost]
        self.has_new_inputs |= self.run.state.record.inputs != self.run.project.digest
        self.run.state.mark_installed(entry.package for entry in self._moved if entry.pin)
        if self._is_bound_for != _digest(self.run):
            self.binding, self.notes = bind_cuda.make(self.run, resolution)
            self._is_bound_for = _digest(self.run)

    def faults_of_damage(self) -> list[Fault]:
        """Other releases would not be their cure."""
        if not self.damaged:
            return []
        now, damaged = self._examination(), set(self.damaged)
        return [fault for fault in now.checked.faults if damaged & now.causes.involved(fault)]

    def has_new_faults(self, may_write: bool = True) -> bool:
        known = {fields.get("name") for fields in self.run.state.record.warnings}
        found = self._examination(may_write).checked.faults
        return any(fault.is_error or fault.use.name not in known for fault in found)

    def object_to(self, request: PackageRequest, resolution: Resolution) -> None:
        """Raises the failures for which a repair is still to be tried."""
        now, before = self._examination(), self._faults_before
        found = {(fault.use.name, fault.is_error) for fault in now.checked.faults}
        self._faults_before = None
        # After an error, another may well come to light. After a warning, none may.
        if before and not any(is_error for _, is_error in before) and found - before:
            raise NotAsAskedError(Failure(Stage.IMPORT, Trouble.MADE_WORSE))
        of_damage = self.faults_of_damage()
        if curable := [fault for fault in now.checked.faults if fault not in of_damage]:
            objections = Objections(self.run.project, request, resolution, now.causes)
            with self.run.console.working("Looking for releases that mend the imports"):
                failures = objections.to(curable)
            if failures:
                self._faults_before = found
                self._tried.update(name for failure in failures for name in failure.packages)
                raise NotAsAskedError(*failures)

    def verdict(self, may_write: bool = True) -> Verdict:
        if self._key not in self._verdicts:
            now = self._examination(may_write)
            edits = now.edits(self._uses, self._moved) if self._lists_edits else []
            self._verdicts[self._key] = now.verdict(self._tried, edits)
        return self._verdicts[self._key]
