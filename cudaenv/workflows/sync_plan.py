"""What `sync` works out before it changes anything. `sync --dry-run` prints this."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import specs
from cudaenv.doctor.facts import machine
from cudaenv.errors import CudaenvError, FormatError, UsageError
from cudaenv.machine import host
from cudaenv.machine.driver import Gpu
from cudaenv.machine.host import Host
from cudaenv.projects import combining, submodules
from cudaenv.projects import project as project_files
from cudaenv.projects.infer import (
    compiling,
    gpu_check,
    instructions,
    project_cuda,
    project_date,
    project_python,
)
from cudaenv.projects.infer.compiling import CompilerNeed
from cudaenv.projects.infer.gpu_check import GpuProblem
from cudaenv.projects.infer.instructions import Instructions
from cudaenv.projects.infer.project_cuda import ProjectCuda
from cudaenv.projects.infer.project_date import ProjectDate
from cudaenv.projects.infer.project_python import ProjectPython
from cudaenv.projects.lock import project_lock
from cudaenv.projects.project import NoProjectFileError, Project
from cudaenv.projects.submodules import MissingSubmodule
from cudaenv.system import masking

_EXACT = re.compile(r"(^|,)===?[^,*]+($|,)")


class PlanOptions(NamedTuple):
    """The options of the command. Each wins over the same key in cudaenv.yml."""

    file: Path | None = None
    as_of: str | None = None
    python: str | None = None
    extras: Sequence[str] = ()
    gpu: str | None = None

    @property
    def words(self) -> list[str]:
        given = {
            "--file": self.file,
            "--as-of": self.as_of,
            "--python": self.python,
            "--gpu": self.gpu,
        }
        pairs = [*given.items(), *(("--extra", name) for name in self.extras)]
        return [str(word) for pair in pairs if pair[1] for word in pair]


@dataclass(frozen=True)
class SyncPlan:
    project: Project
    cuda: ProjectCuda
    date: ProjectDate
    python: ProjectPython | None
    gpus: tuple[Gpu, ...]  # those that --gpu or cudaenv.yml names
    missing_submodules: list[MissingSubmodule]
    words: Sequence[str] = ()  # the options that were given, for a command to paste

    @cached_property
    def host(self) -> Host:
        return host.capture()

    @cached_property
    def gpu_problems(self) -> list[GpuProblem]:
        if not self.cuda.claims:
            return []
        return gpu_check.problems(self.cuda, self.gpus or self.host.gpus, self.host.driver)

    @cached_property
    def compiler(self) -> list[CompilerNeed]:
        """Worked out on first use, since it searches the project's tree."""
        return compiling.needs(self.project)

    @property
    def needs_compiler(self) -> bool:
        return bool(self.compiler)

    @property
    def names_framework(self) -> bool:
        return bool(self.cuda.cpu_only) or combining.names_gpu_framework(self.project)

    @cached_property
    def instructions(self) -> Instructions | None:
        """What the README says, where it names a framework that the project's files lack."""
        project = self.project
        if project.settings.wanted:
            return None
        found = instructions.find(project.folder, project, only_setup=self.names_framework)
        listed = {combining.family(dependency.name) for dependency in project.dependencies}
        return found if found.framework and found.framework not in listed else None

    @property
    def obstacles(self) -> list[CudaenvError]:
        """Why it cannot be installed as it is."""
        return list(_obstacles(self))


def make(folder: Path, options: PlanOptions | None = None) -> SyncPlan:
    options = options or PlanOptions()
    project = _read_project(Path(os.path.realpath(folder)), options)
    masking.note_variables(project.lines_with_addresses)
    masking.note_indexes(line.text for line in (*project.channels, *project.pip.indexes))
    masking.note_indexes(index.url for index in project.pip.declared)
    _check_settings(project)
    locked_date, locked_python = _choices_in_lock(project)
    date = project_date.given(project, options.as_of) or locked_date
    date = date or project_date.work_out(project)
    if locked_date and date.day != locked_date.day:
        locked_python = None
    python = project_python.given(project, options.python) or locked_python
    python = python or project_python.work_out(project, date.day)
    cuda = project_cuda.work_out(project, date.day, python.version if python else None)
    gpus = _named_gpus(project, options.gpu)
    return SyncPlan(project, cuda, date, python, gpus, submodules.missing(project), options.words)


def _named_gpus(project: Project, option: str | None) -> tuple[Gpu, ...]:
    if option is not None:
        return machine.named_gpus(option)
    line = project.choices.get("gpu")
    if line is None or not line.text:
        return ()
    try:
        return machine.named_gpus(line.text)
    except UsageError as error:
        raise line.fail(error.message, error.hint.replace("--gpu", "gpu:")) from None


def _read_project(folder: Path, options: PlanOptions) -> Project:
    file = options.file
    if file and not file.exists():
        file = folder / file
    try:
        return project_files.read(folder, file and file.absolute(), options.extras)
    except NoProjectFileError as error:
        needs = compiling.in_tree(folder)
        scripts = tuple(need.line.path for need in needs if need.line.path.suffix == ".sh")
        found = instructions.find(folder, scripts=scripts)
        if found.quotes:
            error.hint = found.advice if found.files_to_write else f"{found.advice}\n{error.hint}"
        if needs:
            error.hint += (
                f"\nThe project also compiles CUDA code, so it needs nvcc:\n  {needs[0].line}"
            )
        raise


def _check_settings(project: Project) -> None:
    for kind, text in project.settings.wanted.items():
        try:
            specs.parse(kind, text)
        except UsageError as error:
            hint = error.hint.replace(f"--{kind}", f"{kind}:")
            raise project.setting_lines[kind].fail(error.message, hint) from None


def _choices_in_lock(project: Project) -> tuple[ProjectDate | None, ProjectPython | None]:
    """The date and the Python that the project's lock settles."""
    lock = None
    with suppress(FormatError):  # the sync itself reports a damaged lock
        lock = project_lock.read(project.folder)
    if lock is None:
        return None, None
    locked = lock.packages
    if locked is None:
        return ProjectDate(None, "its cudaenv.lock was written without a date"), None
    date = ProjectDate(locked.day, "cudaenv.lock says so")
    if locked.inputs != project.portable_digest:
        return (None if locked.day else date), None
    if locked.python is None:
        return date, None
    return date, ProjectPython(locked.python, f"python={locked.python}", date.reason)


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
    for d in (d for d in project.pip.hashed if not d.from_source and not _EXACT.search(d.bounds)):
        problem = f"{d.name} has a hash and no exact version, so the hash cannot be checked"
        yield d.line.fail(problem, f"Write it like {d.name}==1.0 --hash=...")
    image = project.image
    has_only_image = image and image.line.path == project.file and not project.settings.wanted
    if image and image.hidden_framework and has_only_image and not plan.names_framework:
        name = image.hidden_framework
        advice = f"List the packages in a requirements.txt, with the version of {name} to use."
        yield CudaenvError(
            f"no file says which version of {name} this project needs",
            f"{image.line}\n{plan.instructions.advice if plan.instructions else advice}",
        )


def submodule_advice(folder: Path) -> str:
    if not any(os.path.exists(top / ".git") for top in (folder, *folder.parents)):
        return (
            "A downloaded archive has no submodules. Get the project with `git clone --recursive`."
        )
    return f"To get them: git -C {shlex.quote(str(folder))} submodule update --init --recursive"
