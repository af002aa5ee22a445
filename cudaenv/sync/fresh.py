"""`--fresh`: makes an environment again, and keeps the old one until the new one works.

A conda environment works only at its own path. So the old files wait inside its state folder,
under one name while they move and another once they all have. A kill at any point can be undone.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cudaenv.binding import switch
from cudaenv.environments import project_link, unfinished
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError
from cudaenv.installers import conda_history
from cudaenv.listing import first_of
from cudaenv.projects.project_record import ProjectRecord
from cudaenv.sync import project_environment, users_additions
from cudaenv.sync.run import SyncRun
from cudaenv.system import files
from cudaenv.system.console import Console
from cudaenv.system.locks import LOCK_NAME
from cudaenv.workflows import project_lookup

_MOVING, _ASIDE = "moving", "set-aside"
# These are emptied one name at a time, so that the folder remains the project's environment.
_CONTAINERS = ("", "conda-meta", "etc", "etc/cudaenv")
_COPIED = ("pyvenv.cfg", f"etc/cudaenv/{project_link.NAME}")
# Open shells and exports still use the views.
_STAYING = (_MOVING, _ASIDE, LOCK_NAME, "sync", "views", "exports.json")
_SHOWN = 30


def agree(run: SyncRun) -> None:
    environment, console = run.environment, run.console
    record = run.state.record
    is_made = record.is_made or conda_history.was_begun_by_sync(environment.prefix)
    if not (project_environment.is_own(run.project, environment) and is_made):
        raise CudaenvError(
            f"sync did not make {environment.prefix}, so --fresh does not delete it",
            "For a new environment beside it, give --prefix PATH in place of --fresh.",
        )
    if not run.options.force:
        switch.check_not_frozen(environment)
    added = [f"  {each}" for each in first_of(users_additions.of(run), _SHOWN)]
    if not added:
        return
    problem = f"the new {environment.name} would not have what was added to it"
    console.report("\n".join([f"These were added to {environment.name} by hand:", *added]))
    if not console.confirm("The new environment will not have them. Go on?"):
        advice = "To keep a package, give it a line. Copy a file elsewhere. To go on, add --yes."
        raise CudaenvError(problem, advice)


@contextmanager
def emptied(run: SyncRun) -> Iterator[None]:
    """Unless the block calls `keep_new`, the old environment comes back."""
    environment = run.environment
    try:
        with switch.editing(environment):
            _set_aside(environment)
        record = ProjectRecord(run.project.folder, is_new=True, is_made=True)
        project_lookup.write_record(environment, record)
        run.state.begin_changes()
        yield
    finally:
        _put_back(environment, run.console)


def keep_new(environment: Environment) -> None:
    with switch.editing(environment):
        files.discard(environment.state / _ASIDE)


def undo_interrupted(environment: Environment, console: Console) -> None:
    if _is_begun(environment):
        with project_environment.one_sync_at_a_time(environment, console):
            _put_back(environment, console)


def _is_begun(environment: Environment) -> bool:
    return any(os.path.isdir(environment.state / name) for name in (_MOVING, _ASIDE))


def _contents(top: Path) -> list[str]:
    staying = {*_CONTAINERS, *(f"etc/cudaenv/{name}" for name in _STAYING)}
    names = (os.path.join(c, name) for c in _CONTAINERS for name in files.names_in(top / c))
    return [name for name in names if name not in staying]


def _set_aside(environment: Environment) -> None:
    prefix, moving = environment.prefix, environment.state / _MOVING
    for container in _CONTAINERS:
        (moving / container).mkdir(exist_ok=True)
    for name in _contents(prefix):
        if name in _COPIED:
            files.write(moving / name, files.text_of(prefix / name))
        else:
            (prefix / name).rename(moving / name)
    moving.rename(environment.state / _ASIDE)


def _put_back(environment: Environment, console: Console) -> None:
    if not _is_begun(environment):
        return
    prefix, moving, aside = environment.prefix, *(environment.state / n for n in (_MOVING, _ASIDE))
    with switch.editing(environment):
        if os.path.isdir(aside):
            mark = str(unfinished.mark_of(environment).relative_to(prefix))
            for name in sorted(set(_contents(prefix)) - set(_COPIED), key=mark.__eq__):
                files.delete(prefix / name)
            aside.rename(moving)
        for name in _contents(moving):
            (moving / name).rename(prefix / name)
        files.discard(moving)
    console.report("The new environment was not finished, so the earlier one is back")
