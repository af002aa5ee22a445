"""Following the components of a project's lock."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cudaenv.binding import resolver_input, specs
from cudaenv.binding.resolve import ResolverInput
from cudaenv.binding.specs import Spec
from cudaenv.components import component_files, discovery
from cudaenv.loader.ld_so import FileCache
from cudaenv.model import Binding, Completeness, Component, FoundBy, Kind, Pinned, Request
from cudaenv.projects.infer.project_cuda import ProjectCuda, goes_with
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.project import Project
from cudaenv.store.request import InstallRequest
from cudaenv.system import config
from cudaenv.workflows import install_components
from cudaenv.workflows.console import Console, Note
from cudaenv.workflows.install_components import InstallPolicy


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


def setting_mismatches(lock: ProjectLock, project: Project) -> Iterator[str]:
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


def claim_mismatches(lock: ProjectLock, project: Project, wanted: ProjectCuda) -> Iterator[str]:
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


def request(lock: ProjectLock, project: Project, with_own: bool = True) -> Request:
    """The locked versions. A path in cudaenv.yml says where to take one from."""
    pins = {k: pin for k, pin in lock.components.items() if with_own or k not in lock.own}
    wanted = {kind: str(pins[kind].version) if kind in pins else specs.NONE for kind in Kind}
    settings = project.settings
    wanted |= {kind: str(path) for kind, path in paths_in(settings).items()}
    prepend_bin = settings.prepend_bin if "prepend-bin" in project.flag_lines else lock.prepend_bin
    always = settings.always if "always" in project.flag_lines else lock.always
    return Request(
        wanted,
        lock.build_only,
        prepend_bin,
        settings.minimal,
        always,
        for_building=lock.for_building,
    )


def paths_in(settings: Request) -> dict[Kind, Path]:
    parsed = ((kind, specs.parse(kind, text)) for kind, text in settings.wanted.items())
    return {kind: spec.path for kind, spec in parsed if spec and spec.path}


def without_absent_paths(project: Project, lock: ProjectLock, console: Console) -> Project:
    """A path in cudaenv.yml may be a colleague's. Then the locked version takes its place."""
    wanted = dict(project.settings.wanted)
    for kind, path in paths_in(project.settings).items():
        if kind in lock.components and not os.path.exists(path):
            wanted[kind] = str(lock.components[kind].version)
            console.report(f"{path} does not exist, so the locked {wanted[kind]} is used instead")
    return replace(project, settings=project.settings._replace(wanted=wanted))


def exact_policy(lock: ProjectLock, given: InstallPolicy) -> InstallPolicy:
    def exactly(wish: InstallRequest) -> InstallRequest:
        pin = lock.components.get(wish.kind)
        if pin is None:
            return wish
        return wish.as_locked(pin)

    return given._replace(exactly=exactly)


def narrow(lock: ProjectLock, found: ResolverInput) -> ResolverInput:
    """Leaves the locked versions, and of each the very same files if they are here."""
    kept: list[Component] = []
    for kind, pin in lock.components.items():
        same = [
            c
            for c in found.components
            if c.kind is kind and c.version == pin.version
            and c.implementation in (None, pin.implementation)
            and c.completeness in (Completeness.FULL, pin.completeness)
            and (c.found_by is FoundBy.THIS_ENVIRONMENT) == (kind in lock.own)
        ]  # fmt: skip
        very = [c for c in same if component_files.fingerprint_of(c) == pin.fingerprint]
        kept += very or same
    others = [
        c
        for c in found.components
        if c.kind in lock.components and not c.matches(lock.components[c.kind].version)
    ]
    return found._replace(components=kept + others)


def install_locked_components(
    lock: ProjectLock, project: Project, given: InstallPolicy, console: Console
) -> None:
    """Runs first, so that a component that cannot be had stops the sync before any change."""
    install_components.choose(
        request(lock, project, with_own=False),
        lambda: narrow(lock, resolver_input.gather(None, {}, FileCache(), None)),
        exact_policy(lock, given),
        console,
    )


def notes_on_other_sources(lock: ProjectLock, binding: Binding | None) -> Iterator[Note]:
    for kind, pin in binding.components.items() if binding else ():
        if kind in lock.components and lock.components[kind].fingerprint != pin.fingerprint:
            name = f"{kind.label} {pin.version} in {pin.path}"
            yield Note("note", f"{name} is the locked version, from another source")
