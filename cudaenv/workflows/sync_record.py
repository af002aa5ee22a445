"""What an environment records of its last sync, and what has changed since."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from typing import Any

from cudaenv.binding import switch
from cudaenv.doctor.facts import binding_state
from cudaenv.environments import unfinished
from cudaenv.environments.base import Environment
from cudaenv.environments.indexes import without_credentials
from cudaenv.projects.lock.locked_packages import LockedPackages
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.project import Project
from cudaenv.projects.project_record import ProjectRecord
from cudaenv.system import records
from cudaenv.workflows import follow_lock, project_lookup
from cudaenv.workflows.sync_plan import SyncPlan

_log = logging.getLogger(__name__)


def read(project: Project, environment: Environment) -> ProjectRecord:
    """For an environment that `sync` may change. Another project's record does not count."""
    member = project_lookup.member_of(environment)
    if member and member.project == project.folder:
        return member._replace(may_change=True)
    return ProjectRecord(project.folder)


def update(project: Project, environment: Environment, **changes: Any) -> None:
    project_lookup.write_record(environment, read(project, environment)._replace(**changes))


def begin_changes(project: Project, environment: Environment, **changes: Any) -> None:
    """Until `end_changes`, the doctor and `run` say that a sync is unfinished."""
    with switch.editing(environment):
        records.write(unfinished.mark_of(environment), {"project": str(project.folder)})
    update(project, environment, inputs="", is_proven=False, **changes)


def end_changes(project: Project, environment: Environment) -> None:
    """For when every installed package is whole."""
    update(project, environment, pip_pending=())
    with switch.editing(environment):
        unfinished.mark_of(environment).unlink(missing_ok=True)


def add_pending(project: Project, environment: Environment, names: Iterable[str]) -> None:
    """Before uv changes these packages. It does not roll back."""
    pending = {*read(project, environment).pip_pending, *names}
    update(project, environment, pip_pending=tuple(sorted(pending)))


def note_sources(project: Project, environment: Environment, sources: Mapping[str, str]) -> None:
    """The line or the index that each of these packages was installed from."""
    digests = {name: _digest(source) for name, source in sources.items()}
    update(project, environment, sources={**read(project, environment).sources, **digests})


def has_source(record: ProjectRecord, name: str, source: str) -> bool:
    return record.sources.get(name) == _digest(source)


def safeguards_of(project: Project) -> tuple[str, ...]:
    """What the project says about the files that it trusts."""
    pip = project.pip
    stated = [line.text for line in (*pip.indexes, *(d.line for d in pip.hashed))]
    stated += [f"{index.url} {index.use.value} {index.package}" for index in pip.declared]
    return tuple(sorted(set(map(_digest, stated))))


def _digest(source: str) -> str:
    """The text itself may have a secret, and a new password makes no new source."""
    return hashlib.sha256(ascii(without_credentials(source)).encode()).hexdigest()[:16]


def choices_of(plan: SyncPlan) -> str:
    """What decides the packages where no lock does."""
    return " ".join([plan.project.portable_digest, *_options_of(plan)])


def _options_of(plan: SyncPlan) -> list[str]:
    options = [f"as of {plan.date.day or 'today'}"] if plan.date.is_explicit else []
    python, lines = plan.python, [d.line.text for d in plan.project.conda]
    if python and python.is_explicit and python.spec not in lines:
        options.append(python.spec)
    return options


def has_choices(record: ProjectRecord, plan: SyncPlan) -> bool:
    """The first release had no options, and recorded no choices."""
    return record.choices == choices_of(plan) if record.choices else not _options_of(plan)


def mark_finished(
    project: Project, environment: Environment, locked: LockedPackages | None
) -> None:
    digest = locked.digest if locked else ""
    update(project, environment, settings=_settings_of(project), locked=digest, is_proven=True)


def _settings_of(project: Project) -> dict[str, str]:
    """What cudaenv.yml says of the binding."""
    settings = {str(kind): text for kind, text in project.settings.wanted.items()}
    asked = project.settings
    flags = {
        "build-only": asked.build_only,
        "prepend-bin": asked.prepend_bin,
        "always": asked.always,
    }
    return settings | {name: str(on) for name, on in flags.items() if name in project.flag_lines}


def only_settings_changed(project: Project, environment: Environment, lock: ProjectLock) -> bool:
    """The lock alone cannot show that a line was removed, or that a path is another one.

    A lock that has changed as well, as after a pull, is taken to go with the new settings.
    """
    member = project_lookup.member_of(environment)
    if member is None or member.settings in (None, _settings_of(project)):
        return False
    return not lock.differences(switch.previous_binding(environment))


def is_up_to_date(project: Project, environment: Environment, lock: ProjectLock) -> bool:
    change = _change_since_last_sync(project, environment, lock)
    _log.debug("%s: %s", environment.prefix, change or "nothing has changed since the last sync")
    return not change


def _change_since_last_sync(project: Project, environment: Environment, lock: ProjectLock) -> str:
    member = project_lookup.member_of(environment)
    if not member or member.project != project.folder:
        return "it was never synced for this project"
    if member.inputs != project.digest:
        return "the list of packages has changed, or the last sync did not finish"
    found = binding_state.inspect(environment)
    if found.is_broken or found.damage:
        return "its binding is damaged"
    if differences := lock.differences(found.binding):
        return "; ".join(differences)
    if member.settings is not None:
        return "" if member.settings == _settings_of(project) else "cudaenv.yml has changed"
    # The first release did not record the settings, so those that the lock omits are bound again.
    if follow_lock.paths_in(project.settings) or "prepend-bin" in project.flag_lines:
        return "the settings of the last sync were not recorded"
    return ""
