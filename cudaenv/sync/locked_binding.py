"""Following the components of a project's lock."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cudaenv.binding import resolver_input, specs
from cudaenv.binding.resolve import ResolverInput
from cudaenv.components import component_files
from cudaenv.loader.ld_so import FileCache
from cudaenv.model import Binding, Completeness, Component, FoundBy, Kind, Request
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.project import Project
from cudaenv.store.request import InstallRequest
from cudaenv.workflows import install_components
from cudaenv.workflows.console import Console, Note
from cudaenv.workflows.install_components import InstallPolicy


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
