"""Why a lock no longer serves."""

import os
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from cudaenv.installers import torch_index
from cudaenv.projects.infer import unlisted
from cudaenv.projects.lock import places, project_lock
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.project import Project
from cudaenv.projects.syntax import addresses
from cudaenv.sync import first_request, locked_binding
from cudaenv.sync.plan import SyncPlan
from cudaenv.system import files


class Part(Enum):
    BINDING = auto()
    PACKAGES = auto()


class Reason(NamedTuple):
    part: Part
    text: str


def reasons(lock: ProjectLock, plan: SyncPlan) -> list[Reason]:
    of_packages = list(_of_packages(lock, plan))
    of_binding = list(locked_binding.setting_mismatches(lock, plan.project))
    # The binding was made for what the packages' own files need, which the lines only suggest.
    if not lock.is_for(plan.project):
        of_binding += locked_binding.claim_mismatches(lock, plan.project, plan.cuda)
    return [
        *(Reason(Part.BINDING, text) for text in of_binding),
        *(Reason(Part.PACKAGES, text) for text in of_packages),
    ]


def _changed_files(locked: Resolution, project: Project) -> Iterator[str]:
    """A wheel or an archive on this machine may be built again under its name."""
    hashes = {entry.address: entry.sha256 for entry in locked.pip if entry.address and entry.sha256}
    for line in first_request.pip_lines_of(project)[0] if hashes else ():
        path = project.pip_folder / addresses.bare(line.address).removeprefix("file://")
        allowed = hashes.get(places.label(line.address)) if line.address else None
        if allowed and os.path.isfile(path) and files.sha256_of(path) not in allowed:
            yield f"the hash of {path.name} is not the locked one"


def _new_imports(locked: Resolution, project: Project) -> Iterator[str]:
    had = {*locked.versions, *(entry.package for entry in locked.inferred)}
    for requirement, is_needed in project.inferred:
        if is_needed and not any(unlisted.is_same(requirement.name, name) for name in had):
            yield f"it lacks {requirement.name}, for {requirement.line.shown_from(project.folder)}"


def _of_packages(lock: ProjectLock, plan: SyncPlan) -> Iterator[str]:
    locked, python, machine = lock.packages, plan.python, os.uname().machine
    if locked is None:
        if plan.date.is_explicit and plan.date.day and plan.project.lists_packages:
            yield "it was written without a date"
        return
    if not lock.is_for(plan.project):
        yield "the project's list of packages has changed, or another --file or --extra is given"
    if locked.machine != machine:
        yield f"its packages are for {locked.machine}, and this machine is {machine}"
    if plan.date.is_explicit and plan.date.day != locked.day:
        yield f"its packages are as of {locked.day or 'the day it was written'}"
    if python and not plan.allows(locked.python):
        yield f"it has Python {locked.python}, and not {python.version}"
    if lock.format == project_lock.FORMAT:
        yield from _new_imports(locked, plan.project)
    yield from _changed_files(locked, plan.project)
    sources = " ".join(f"{entry.index} {entry.address}" for entry in locked.pip)
    if torch_index.is_named_in(sources) and torch_index.is_switched_off():
        yield "it has packages of PyTorch's index, and torch-mirror is none"
