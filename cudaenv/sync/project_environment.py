"""Decides which folder `sync` may change, before anything is changed, and makes a new one."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cudaenv.binding import commands, switch
from cudaenv.environments import caches, conda_meta, lookup, unfinished
from cudaenv.environments.base import Environment
from cudaenv.environments.conda import CondaEnvironment
from cudaenv.environments.conda_calls import Conda
from cudaenv.errors import CudaenvError
from cudaenv.installers import conda_history
from cudaenv.projects import project_record
from cudaenv.projects.project import Project
from cudaenv.projects.project_record import ProjectRecord
from cudaenv.system import files
from cudaenv.system.locks import locked
from cudaenv.workflows import current_project, project_lookup
from cudaenv.workflows.console import Console

_log = logging.getLogger(__name__)

_WAIT_SECONDS = 7200  # for another sync's downloads


def find(project: Project, prefix: Path | None, console: Console) -> Environment:
    """The project's environment, or the free place where it will be."""
    if prefix is None:
        synced = current_project.last_synced(project.folder)
        if isinstance(synced, CondaEnvironment):
            _log.debug("%s was last synced for this project", synced.prefix)
            return synced
        prefix = _by_name(project, console)
        if CondaEnvironment.recognises(prefix):
            return CondaEnvironment(prefix)
        for copy in project_lookup.copies_for(project.folder):
            console.report(
                f"{copy.name} is a copy of this project's environment, or was moved. It is not "
                f"changed. To use it instead: {commands.sync(project.folder, copy.prefix)}"
            )
    if not CondaEnvironment.recognises(prefix) and not _is_free(prefix):
        raise CudaenvError(
            f"{prefix} exists, and is not a conda environment",
            "Choose another folder with --prefix PATH.",
        )
    _log.debug("the environment is, or will be, at %s", prefix)
    return CondaEnvironment(prefix)


def _by_name(project: Project, console: Console) -> Path:
    """Where another project has the name, a part of this folder's digest is added to it."""
    name = name_of(project)
    prefix = _place_of_name(name)
    if owner := project_lookup.other_owner(CondaEnvironment(prefix), project.folder):
        own = unique_name(project)
        console.report(f"{name} is the environment of {owner}, so this project's is called {own}")
        return _place_of_name(own)
    return prefix


def unique_name(project: Project) -> str:
    return f"{name_of(project)}-{hashlib.sha256(os.fsencode(project.folder)).hexdigest()[:6]}"


def name_of(project: Project) -> str:
    """Never a path: a project's files do not say where to write."""
    name = project.name if project.name not in ("", "null", "base", "root") else project.folder.name
    name = re.sub(r"[^\w.+-]", "-", name).lstrip(".-")
    return name if name not in ("", "base", "root") else "project"


def _place_of_name(name: str) -> Path:
    """By conda's rule: the first folder that has the name, or else the first that is writable."""
    if named := lookup.named(name):
        return named.prefix
    if in_scratch := caches.folder_for_environments():
        return in_scratch / name
    folders = Conda.find().envs_folders()
    for folder in folders:
        if os.path.isdir(folder / name):
            return folder / name
    for folder in folders:
        if files.may_write_in(folder):
            return folder / name
    raise CudaenvError(
        f"you cannot write to any of conda's folders: {', '.join(map(str, folders))}",
        "Choose another folder with --prefix PATH.",
    )


def _is_free(prefix: Path) -> bool:
    """Absent or empty, but for what a killed `sync` may have begun there."""
    if not os.path.isdir(prefix):
        return not os.path.lexists(prefix)
    return set(os.listdir(prefix)) <= {"etc"} and set(files.names_in(prefix / "etc")) <= {"cudaenv"}


class OtherProjectError(CudaenvError):
    """The environment belongs to another project."""


def check_not_anothers(project: Project, environment: Environment) -> None:
    if owner := project_lookup.other_owner(environment, project.folder):
        raise OtherProjectError(
            f"{environment.prefix} is the environment of another project, {owner}",
            "To give this project one of its own, name another folder with --prefix PATH.",
        )


def is_own(project: Project, environment: Environment) -> bool:
    record = project_lookup.record_of(environment)
    return record is not None and record.project == project.folder and record.may_change


@contextmanager
def open_for_changes(
    project: Project, environment: Environment, console: Console
) -> Iterator[None]:
    """Creates a conda environment if it is new, and keeps other syncs out of it."""
    with ExitStack() as stack:
        if not environment.recognises(environment.prefix):
            stack.enter_context(_created(project, environment))
        stack.enter_context(one_sync_at_a_time(environment, console))
        check_not_anothers(project, environment)  # it may have become that while we waited
        if not is_own(project, environment):
            stack.enter_context(_given_back_on_failure(environment))
        yield


@contextmanager
def _given_back_on_failure(environment: Environment) -> Iterator[None]:
    """If it is as it was, a second try must ask again."""
    path = environment.state / project_record.NAME
    earlier = files.text_of(path)
    try:
        yield
    except CudaenvError:
        record = project_lookup.record_of(environment)
        if record and not record.inputs and not unfinished.mark_of(environment).exists():
            with switch.editing(environment):
                files.write(path, earlier) if earlier else path.unlink()
        raise


@contextmanager
def one_sync_at_a_time(environment: Environment, console: Console) -> Iterator[None]:
    """conda does not keep two of its runs out of one environment, so we do."""

    def say_so() -> None:
        console.report("Waiting for another sync of this environment to finish")

    with ExitStack() as held:
        with files.as_owner_of(environment.prefix):
            switch.check_writable(environment)
            held.enter_context(locked(environment.state / "sync", _WAIT_SECONDS, say_so))
        yield


@contextmanager
def _created(project: Project, environment: Environment) -> Iterator[None]:
    """Makes an empty environment for conda to install into. It is removed if it stays empty.

    `conda create` would delete an environment that appeared there meanwhile. And this way, the
    environment is marked as the project's before conda starts.
    """
    prefix, program = environment.prefix, Conda.find()
    existed = os.path.isdir(prefix)
    try:
        if not existed and prefix.parent not in program.envs_folders() and program.is_libmamba:
            program.create_empty(prefix)
        prefix.mkdir(parents=True, exist_ok=True)
        project_lookup.claim(environment, ProjectRecord(project.folder, is_new=True, is_made=True))
        check_not_anothers(project, environment)
        conda_history.begin(prefix)
        yield
    except OtherProjectError:
        raise
    except BaseException:
        with suppress(OSError):
            _remove_if_empty(environment, keep_top=existed)
        raise


def _remove_if_empty(environment: Environment, keep_top: bool) -> None:
    prefix = environment.prefix
    if conda_meta.packages_in(prefix) or os.path.lexists(environment.lockfile):
        return
    tree = list(os.walk(prefix, topdown=False))
    paths = [Path(folder, name) for folder, _, names in tree for name in names]
    if all(
        path == prefix / conda_history.NAME or path.is_relative_to(environment.state)
        for path in paths
    ):
        # The record goes last: until then, what is left is known as the project's.
        for path in sorted(paths, key=lambda path: path.name == project_record.NAME):
            path.unlink()
        for folder, _, _ in tree[:-1] if keep_top else tree:
            os.rmdir(folder)
