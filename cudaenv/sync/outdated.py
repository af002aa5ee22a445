"""Why a lock no longer serves."""

import os
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from cudaenv.binding import specs
from cudaenv.binding.specs import Spec
from cudaenv.components import discovery
from cudaenv.errors import CudaenvError
from cudaenv.installers import torch_index
from cudaenv.model import Kind, Pinned
from cudaenv.projects.infer import unlisted
from cudaenv.projects.infer.project_cuda import ProjectCuda, goes_with
from cudaenv.projects.lock import places, project_lock
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.project import Project
from cudaenv.projects.syntax import addresses
from cudaenv.sync import pip_part
from cudaenv.sync.plan import SyncPlan
from cudaenv.system import config, files


class Part(Enum):
    BINDING = auto()
    PACKAGES = auto()


class Reason(NamedTuple):
    part: Part
    text: str
    is_of_files: bool = True  # and not of this machine


def reasons(lock: ProjectLock, plan: SyncPlan) -> list[Reason]:
    of_packages = list(_of_packages(lock, plan))
    of_binding = list(_setting_mismatches(lock, plan.project))
    # The binding was made for what the packages' own files need, which the lines only suggest.
    if not lock.is_for(plan.project):
        of_binding += _claim_mismatches(lock, plan.project, plan.cuda)
    return [
        *(Reason(Part.BINDING, text) for text in of_binding),
        *(Reason(Part.PACKAGES, text) for text in of_packages),
        *(Reason(Part.PACKAGES, text, False) for text in _of_this_machine(lock.packages)),
    ]


def error(found: Sequence[Reason], how: str) -> CudaenvError:
    lines = [reason.text for reason in found if reason.part is found[0].part]
    advice = f"To write a new lock, {how}."
    return CudaenvError(
        "cudaenv.lock no longer matches the project's files", "\n".join([*lines, advice])
    )


def check(plan: SyncPlan) -> None:
    """By the files alone, so that any machine gives the same answer."""
    folder = plan.project.folder
    lock = plan.lock or project_lock.read(folder)  # the plan has passed over a damaged one
    if lock is None:
        raise CudaenvError(f"{folder} has no cudaenv.lock", "To write one, run `cudaenv sync`.")
    if found := [reason for reason in reasons(lock, plan) if reason.is_of_files]:
        raise error(found, "run `cudaenv sync`")


def _changed_files(locked: Resolution, project: Project) -> Iterator[str]:
    """A wheel or an archive on this machine may be built again under its name."""
    hashes = {entry.address: entry.sha256 for entry in locked.pip if entry.address and entry.sha256}
    for line in pip_part.lines_of(project)[0] if hashes else ():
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
    locked, python = lock.packages, plan.python
    if locked is None:
        if plan.date.is_explicit and plan.date.day and plan.project.lists_packages:
            yield "it was written without a date"
        return
    if not lock.is_for(plan.project):
        yield "the project's list of packages has changed" + (
            ", or another --file or --extra is given"
            if plan.given.file or plan.given.extras
            else ""
        )
    if plan.date.is_explicit and plan.date.day != locked.day:
        yield f"its packages are as of {locked.day or 'the day it was written'}"
    if python and not plan.allows(locked.python):
        yield f"it has Python {locked.python}, and not {python.version}"
    if lock.format == project_lock.FORMAT:
        yield from _new_imports(locked, plan.project)
    yield from _changed_files(locked, plan.project)


def _of_this_machine(locked: Resolution | None) -> Iterator[str]:
    if locked is None:
        return
    if locked.machine != (machine := os.uname().machine):
        yield f"its packages are for {locked.machine}, and this machine is {machine}"
    sources = " ".join(f"{entry.index} {entry.address}" for entry in locked.pip)
    if torch_index.is_named_in(sources) and torch_index.is_switched_off():
        yield "it has packages of PyTorch's index, and torch-mirror is none"


def _is_locked_version(kind: Kind, spec: Spec, pin: Pinned) -> bool:
    if spec.path:
        return any(c.version == pin.version for c in specs.at_path(kind, spec.path))
    if spec.implementation not in (None, pin.implementation):
        return False
    if spec.version is None or pin.version.startswith(spec.version.first(3)):
        return True
    if kind is not Kind.CUDA or not pin.version.startswith(spec.version.series):
        return False
    # A toolkit also answers to its release's and its nvcc's number, which only its files state.
    here = discovery.discover(config.load(), [kind]).components
    locked = [toolkit for toolkit in here if toolkit.version == pin.version]
    return not locked or any(map(spec.admits, locked))


def _setting_mismatches(lock: ProjectLock, project: Project) -> Iterator[str]:
    for kind, text in project.settings.wanted.items():
        spec, pin = specs.parse(kind, text), lock.components.get(kind)
        fits = _is_locked_version(kind, spec, pin) if spec and pin else not spec and not pin
        if not fits:
            locked = f"{kind.label} {pin.version}" if pin else "none"
            yield f"{project.setting_lines[kind]}, but the lock has {locked}"
    if not lock.components:
        return  # with nothing bound, the flags mean nothing
    settings, lines = project.settings, project.flag_lines
    if "build-only" in lines and settings.build_only != lock.build_only:
        yield f"{lines['build-only']}, but the lock says the opposite"
    # An environment's own nvcc turns this one on, so the lock may have it unasked.
    if settings.prepend_bin and not lock.prepend_bin:
        yield f"{lines['prepend-bin']}, but the lock says the opposite"


def _claim_mismatches(lock: ProjectLock, project: Project, wanted: ProjectCuda) -> Iterator[str]:
    """Each line whose CUDA or cuDNN is not the lock's."""
    settings = project.settings
    locked = {kind: pin.version for kind, pin in lock.components.items()}
    cuda, cudnn = locked.get(Kind.CUDA), locked.get(Kind.CUDNN)
    # A toolkit that is bound for building goes with whichever CUDA the packages bring.
    for claim in wanted.needing_binding or wanted.claims[:1]:
        other_cudnn = (
            claim.cudnn
            and cudnn
            and claim.cudnn.major != cudnn.major
            and not claim.brings_libraries
        )
        if Kind.CUDA not in settings.wanted and not goes_with(claim.cuda, cuda):
            yield f"{claim.line} is for CUDA {claim.cuda}, but the lock has {cuda}"
        elif Kind.CUDNN not in settings.wanted and other_cudnn:
            yield f"{claim.line} is for cuDNN {claim.cudnn}, but the lock has {cudnn}"
        elif not claim.brings_libraries and not locked and not settings.wanted and claim.cuda:
            yield f"{claim.line} needs CUDA {claim.cuda}, and the lock has none"
