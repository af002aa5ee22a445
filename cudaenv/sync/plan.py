"""What `sync` works out before it changes anything. `sync --dry-run` prints this."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import specs
from cudaenv.catalog.framework_wheels import Source
from cudaenv.errors import CudaenvError, FormatError, UsageError
from cudaenv.installers.gpu_request import Move
from cudaenv.projects import combining, submodules
from cudaenv.projects.infer import (
    compiling,
    completion,
    project_cuda,
    project_date,
    project_python,
)
from cudaenv.projects.infer.compiling import CompilerNeed
from cudaenv.projects.infer.project_cuda import ProjectCuda
from cudaenv.projects.infer.project_date import ProjectDate
from cudaenv.projects.infer.project_python import ProjectPython
from cudaenv.projects.lock import project_lock
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.lock.resolution import InferredEntry, MovedEntry, Options
from cudaenv.projects.project import Project
from cudaenv.projects.submodules import MissingSubmodule
from cudaenv.sync import remembered
from cudaenv.sync.gpus import found_builds, target
from cudaenv.sync.gpus.target import Target
from cudaenv.sync.reading import Reading
from cudaenv.system import masking
from cudaenv.versions import Version

_LOCK_SAYS_SO = "cudaenv.lock says so"


class PlanOptions(NamedTuple):
    """The options of the command. Each wins over the same key in cudaenv.yml."""

    file: Path | None = None
    as_of: str | None = None
    python: str | None = None
    extras: Sequence[str] = ()
    gpu: str | None = None
    entries: Sequence[str] = ()
    no_infer: bool = False
    locked: bool = False
    port: bool = False
    accepts_eula: bool = False
    upgrades: Sequence[str] = ()
    is_fresh: bool = False
    is_offline: bool = False

    @property
    def words(self) -> list[str]:
        given = {
            "--file": self.file,
            "--as-of": self.as_of,
            "--python": self.python,
            "--gpu": self.gpu,
        }
        pairs = [*given.items(), *(("--extra", name) for name in self.extras)]
        pairs += (("--entry", name) for name in self.entries)
        pairs += (("--upgrade", name) for name in self.upgrades)
        words = [str(word) for pair in pairs if pair[1] for word in pair]
        flags = {"--no-infer": self.no_infer, "--port": self.port}
        flags |= {"--fresh": self.is_fresh, "--offline": self.is_offline}
        return [*words, *(flag for flag, is_given in flags.items() if is_given)]


@dataclass(frozen=True)
class SyncPlan:
    project: Project
    cuda: ProjectCuda
    date: ProjectDate
    python: ProjectPython | None
    target: Target
    missing_submodules: list[MissingSubmodule]
    given: PlanOptions = field(default_factory=PlanOptions)
    options: Options = field(default_factory=Options)  # for the lock to remember
    lock: ProjectLock | None = None
    declined: frozenset[Source] = frozenset()  # for want of a licence
    # `gpus.fitting` fills in the rest.
    as_stated: "SyncPlan | None" = None
    moves: tuple[Move, ...] = ()
    moved: tuple[MovedEntry, ...] = ()
    gpu_obstacle: CudaenvError | None = None

    @property
    def may_port(self) -> bool:
        """With --locked, the lock has decided that."""
        is_asked = (self.options.port or self.project.ports) and not self.target.is_for_cpu
        return is_asked or self.given.locked

    @property
    def is_python_stated(self) -> bool:
        """By an option, by cudaenv.yml or by a line for conda."""
        return project_python.given(
            self.project, self.options.python or None
        ) is not None or _is_pinned(self.project)

    def allows(self, python: Version | None) -> bool:
        """False if another Python was asked for."""
        asked = self.python
        return not (python and asked and asked.is_explicit) or python.startswith(asked.version)

    def keeping_python(self, python: Version | None, reason: str) -> "SyncPlan":
        """A Python that is in use stays, unless the project's lines speak against it."""
        if python is None or self.python is None or self.is_python_stated or self.moves:
            return self
        kept = ProjectPython(python.series, f"python={python.series}", reason)
        if kept.version == self.python.version.series or not _suits(kept, self.project, self.date):
            return self
        return replace(
            self, python=kept, cuda=project_cuda.work_out(self.project, self.date.day, kept.version)
        )

    @cached_property
    def compiler(self) -> list[CompilerNeed]:
        """Worked out on first use, since it searches the project's tree."""
        return compiling.needs(self.project)

    @property
    def needs_compiler(self) -> bool:
        return bool(self.compiler)

    @property
    def names_framework(self) -> bool:
        return any(
            found_builds.framework_of(line.name) for line in self.project.dependencies
        ) or combining.names_gpu_framework(self.project)

    @property
    def inferred(self) -> tuple[InferredEntry, ...]:
        project, found = self.project, []
        if self.python and (limit := self.python.inferred_from):
            found.append(limit)
        found += (*(each.requirement for each in project.inferred), *project.inferred_limits)
        return tuple(
            InferredEntry(r.name, r.bounds, r.line.place_from(project.folder)) for r in found
        )

    @property
    def obstacles(self) -> list[CudaenvError]:
        """Why it cannot be installed as it is."""
        return list(_obstacles(self))


def make(folder: Path, given: PlanOptions | None = None) -> SyncPlan:
    folder, given, lock = Path(os.path.realpath(folder)), given or PlanOptions(), None
    with suppress(FormatError):  # the sync itself reports a damaged lock
        lock = project_lock.read(folder)
    file = given.file if given.file is None or given.file.exists() else folder / given.file
    options = remembered.options(
        folder, lock, file, given.extras, given.python, given.as_of, given.entries, given.port
    )
    # A lock that has only a binding cannot gain packages while it is followed exactly.
    infers = not given.no_infer and not (given.locked and lock and lock.packages is None)
    project, options = Reading(folder, lock, infers).project(file, options, bool(given.extras))
    masking.note_variables(project.lines_with_addresses)
    places = [line.text for line in (*project.channels, *project.pip.indexes)]
    places += (index.url for index in project.pip.declared)
    masking.note_indexes(map(os.path.expandvars, places))
    _check_settings(project)
    date = project_date.given(project, given.as_of) or _date(project, lock, options)
    project = completion.without_outdated(project, date.day)
    python = project_python.given(project, options.python or None)
    had = _projects_python(lock)
    keeps_python = had is not None and (given.locked or project_python.suits_code(project, had))
    if python is None and not date.is_explicit and not keeps_python:
        date = project_date.not_before(date, project_python.first_day(project))
    if python and options.python and not given.python:
        python = python._replace(reason=f"cudaenv.lock remembers --python {options.python}")
    locked = lock.packages if lock and lock.packages and lock.packages.day == date.day else None
    if python is None and lock and locked and had and keeps_python and lock.is_for(project):
        python = ProjectPython(had, f"python={had}", _LOCK_SAYS_SO)
    python = python or project_python.work_out(project, date.day)
    cuda = project_cuda.work_out(project, date.day, python.version if python else None)
    gpus = target.of(project, given.gpu, lock.packages.gpus if lock and lock.packages else ())
    options = replace(options, port=False) if gpus.is_for_cpu else options
    missing = submodules.missing(project)
    plan = SyncPlan(project, cuda, date, python, gpus, missing, given, options, lock)
    return plan.keeping_python(had if locked or not date.is_explicit else None, _LOCK_SAYS_SO)


def _projects_python(lock: ProjectLock | None) -> Version | None:
    """Not one that a framework has brought, which may be set back."""
    if lock is None or lock.packages is None:
        return None
    is_moved = any(entry.package == "python" for entry in lock.packages.moved)
    return None if is_moved else lock.packages.python


def _date(project: Project, lock: ProjectLock | None, options: Options) -> ProjectDate:
    """A change to the lines may move the lock's date forward, and never back."""
    if lock is None or (lock.packages is None and project.file is None):
        return project_date.work_out(project)
    if lock.packages is None:
        return ProjectDate(None, "its cudaenv.lock was written without a date")
    locked = ProjectDate(lock.packages.day, _LOCK_SAYS_SO)
    if locked.day is None or options.as_of or lock.is_for(project):
        return locked
    found = project_date.work_out(project)
    return found if found.day is None or found.day > locked.day else locked


def _is_pinned(project: Project) -> bool:
    found = (
        project_python.work_out(project, None)
        if any(r.name == "python" for r in project.conda)
        else None
    )
    return found is not None and found.is_explicit


def _suits(python: ProjectPython, project: Project, date: ProjectDate) -> bool:
    lines = [
        *(r for r in project.conda if r.name == "python"),
        *filter(None, [project.python_used]),
    ]
    is_allowed = all(project_python.allows(line, python.version) for line in lines)
    return is_allowed and not any(project_python.objections(project, python, date.day))


def _check_settings(project: Project) -> None:
    for kind, text in project.settings.wanted.items():
        try:
            specs.parse(kind, text)
        except UsageError as error:
            hint = error.hint.replace(f"--{kind}", f"{kind}:")
            raise project.setting_lines[kind].fail(error.message, hint) from None


def _obstacles(plan: SyncPlan) -> Iterator[CudaenvError]:
    project = plan.project
    if needed := [missing for missing in plan.missing_submodules if missing.needed_by]:
        names = ", ".join(os.path.relpath(missing.folder, project.folder) for missing in needed)
        lines = dict.fromkeys(f"Needed by {missing.needed_by}" for missing in needed)
        yield CudaenvError(
            f"these git submodules were not checked out: {names}",
            "\n".join([*lines, submodule_advice(project.folder)]),
        )
    # pip refuses such a line, and uv would install it with no check.
    for d in (d for d in project.pip.hashed if not d.from_source and not d.is_exact):
        problem = f"{d.name} has a hash and no exact version, so the hash cannot be checked"
        yield d.line.fail(problem, f"Write it like {d.name}==1.0 --hash=...")
    image = project.image
    has_only_image = image and image.line.path == project.file and not project.settings.wanted
    if image and image.hidden_framework and has_only_image and not plan.names_framework:
        name = image.hidden_framework
        advice = f"List the packages in a requirements.txt, with the version of {name} to use."
        yield CudaenvError(
            f"no file says which version of {name} this project needs",
            f"{image.line}\n{advice}",
        )


def submodule_advice(folder: Path) -> str:
    if not any(os.path.exists(top / ".git") for top in (folder, *folder.parents)):
        return (
            "A downloaded archive has no submodules. Get the project with `git clone --recursive`."
        )
    return f"To get them: git -C {shlex.quote(str(folder))} submodule update --init --recursive"
