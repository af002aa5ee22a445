"""What an environment records of its syncs. Every write of those records is here."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple

from cudaenv.binding import switch
from cudaenv.environments import conda_meta, project_link, unfinished
from cudaenv.environments.base import Environment
from cudaenv.errors import FormatError, NewerFormatError
from cudaenv.installers import installed
from cudaenv.installers.installed import Installed
from cudaenv.projects.lock.resolution import Built, CondaEntry, PipEntry, Resolution
from cudaenv.projects.project import Project
from cudaenv.projects.project_record import ProjectRecord
from cudaenv.system import records
from cudaenv.versions import Version
from cudaenv.workflows import current_project, project_lookup

_NAME = "packages.json"


@dataclass(frozen=True)
class BuildRecord:
    name: str  # of the package that came of it; empty if the project does without
    line: str  # a digest
    commit: str
    inputs: str  # a digest of all that would make it come out otherwise


@dataclass(frozen=True)
class Applied:
    """What `sync` has put into an environment, or found there and taken as it was."""

    conda: Mapping[str, CondaEntry] = field(default_factory=dict)
    pip: Mapping[str, PipEntry] = field(default_factory=dict)
    builds: Mapping[str, BuildRecord] = field(default_factory=dict)  # by `PlannedBuild.key`
    stamps: Mapping[str, int] = field(default_factory=dict)  # they tell a later install by hand
    # The packages that were not there before. Only these are ever removed.
    own_conda: frozenset[str] = frozenset()
    own_pip: frozenset[str] = frozenset()
    infos: Mapping[str, Sequence[str]] = field(default_factory=dict)  # as in `Installed`
    heading: Resolution | None = None  # of the last resolution that was applied to its end

    @property
    def resolution(self) -> Resolution | None:
        conda, pip = tuple(self.conda.values()), tuple(self.pip.values())
        return self.heading and replace(self.heading, conda=conda, pip=pip)


class Snapshot(NamedTuple):
    installed: Installed
    applied: Applied


@dataclass(frozen=True)
class State:
    project: Project
    environment: Environment

    @property
    def record(self) -> ProjectRecord:
        """Another project's does not count."""
        found = project_lookup.record_of(self.environment)
        if found and found.project == self.project.folder:
            return found._replace(may_change=True)
        return ProjectRecord(self.project.folder)

    @property
    def applied(self) -> Applied:
        """A damaged record counts as none. Then nothing is removed."""
        try:
            content = records.read(self.environment.state / _NAME)
            return _applied_in(content) if content else Applied()
        except NewerFormatError:
            raise
        except (FormatError, KeyError, TypeError, ValueError, AttributeError):
            return Applied()

    def snapshot(self) -> Snapshot:
        """With what each conda package that the user has added or changed depends on."""
        prefix, applied = self.environment.prefix, self.applied
        there = installed.read(prefix, applied.infos)
        depends = {
            name: conda_meta.record_of(prefix, package).get("depends") or ()
            for name, package in (there.conda.items() if applied.conda else ())
            if str(package) != str(applied.conda.get(name))
        }
        return Snapshot(replace(there, depends=depends), applied)

    @property
    def is_unfinished(self) -> bool:
        return unfinished.mark_of(self.environment).exists()

    def begin_changes(self) -> None:
        """Until `end_changes`, the doctor and `run` say that a sync is unfinished."""
        if not self.is_unfinished:
            with switch.editing(self.environment):
                mark = {"project": str(self.project.folder)}
                records.write(unfinished.mark_of(self.environment), mark)
        self._update(inputs="", is_tested=False)

    def expect_pip(self, names: Iterable[str]) -> None:
        """Before pip or uv changes these. uv does not roll back."""
        self._update(pip_pending=tuple(sorted({*self.record.pip_pending, *names})))

    def expect_conda(self, incomplete: Collection[str] | None) -> None:
        """`incomplete` lack files already. None says that conda has ended."""
        self._update(incomplete_before=None if incomplete is None else tuple(incomplete))

    def note(
        self,
        own_conda: Iterable[str] = (),
        own_pip: Iterable[str] = (),
        conda: Iterable[CondaEntry] = (),
        pip: Iterable[PipEntry] = (),
        builds: Mapping[str, BuildRecord] | None = None,
    ) -> None:
        """A package is noted as `sync`'s own before it is installed, and its entry after."""
        (there, old), entries, builds = self.snapshot(), {e.name: e for e in pip}, builds or {}
        names = {*entries, *(record.name for record in builds.values())}
        stamps = {name: package.stamp for name, package in there.pip.items() if name in names}
        self.write_applied(
            Applied(
                {**old.conda, **{entry.name: entry for entry in conda}},
                {**old.pip, **entries},
                {**old.builds, **builds},
                {**old.stamps, **stamps},
                old.own_conda.union(own_conda),
                old.own_pip.union(own_pip),
                there.infos,
                old.heading,
            )
        )

    def write_applied(self, applied: Applied) -> None:
        with switch.editing(self.environment):
            records.write(self.environment.state / _NAME, _content_of(applied))

    def end_changes(self) -> None:
        """For when every installed package is whole."""
        self._update(pip_pending=())
        with switch.editing(self.environment):
            unfinished.mark_of(self.environment).unlink(missing_ok=True)

    def mark_installed(self, set_aside: Iterable[str]) -> None:
        project = self.project.stated
        lines = {r.name: r.line.shown_from(project.folder) for r in reversed(project.dependencies)}
        places = {name: text.partition(": ")[0] for name, text in lines.items()}
        main = project.file and os.path.relpath(project.file, project.folder)
        self._update(
            inputs=self.project.digest,
            is_new=False,
            is_tested=False,
            lines=places,
            file=main or "",
            set_aside=tuple(set_aside),
        )

    def mark_finished(self) -> None:
        self._update(settings=settings_of(self.project))

    def note_files(self) -> None:
        """So that `run` can tell that they have changed. One that appears may be read next time."""
        folder = self.project.folder
        names = [os.path.relpath(path, folder) for path in self.project.stated.files]
        names += (
            name for name in current_project.PACKAGE_FILES if not os.path.exists(folder / name)
        )
        now = {
            n: project_link.fingerprint_of(folder / n) for n in (*names, *current_project.OWN_FILES)
        }
        if now != self.record.fingerprints:
            self._update(fingerprints=now)

    def mark_tested(self, checked: str, warnings: Iterable[Mapping[str, Any]]) -> None:
        self._update(is_tested=True, checked=checked, warnings=tuple(warnings))

    def restore(self, record: ProjectRecord) -> None:
        """For when the packages are as they were."""
        project_lookup.write_record(self.environment, record)

    def _update(self, **changes: Any) -> None:
        project_lookup.write_record(self.environment, self.record._replace(**changes))


def settings_of(project: Project) -> dict[str, str]:
    """What cudaenv.yml says of the binding."""
    settings = {str(kind): text for kind, text in project.settings.wanted.items()}
    asked = project.settings
    flags = {
        "build-only": asked.build_only,
        "prepend-bin": asked.prepend_bin,
        "always": asked.always,
    }
    return settings | {name: str(on) for name, on in flags.items() if name in project.flag_lines}


def _content_of(applied: Applied) -> dict[str, Any]:
    heading = applied.heading
    return {
        "heading": heading
        and [str(heading.day or ""), str(heading.python or ""), heading.machine, heading.inputs],
        "conda": [
            [e.name, e.version, e.build, e.channel, e.sha256] for e in applied.conda.values()
        ],
        "pip": [
            [e.name, e.version, e.index, e.address, e.commit, e.sha256, e.built.value]
            for e in applied.pip.values()
        ],
        "builds": {key: asdict(record) for key, record in applied.builds.items()},
        "stamps": dict(applied.stamps),
        "own_conda": sorted(applied.own_conda),
        "own_pip": sorted(applied.own_pip),
        "infos": dict(applied.infos),
    }


def _applied_in(content: dict[str, Any]) -> Applied:
    heading = None
    if content["heading"]:
        day, python, machine, inputs = content["heading"]
        heading = Resolution(
            date.fromisoformat(day) if day else None, Version.parse(python), machine, inputs
        )
    return Applied(
        {row[0]: CondaEntry(*row) for row in content["conda"]},
        {
            name: PipEntry(name, version, index, address, commit, tuple(sha256), Built(built))
            for name, version, index, address, commit, sha256, built in content["pip"]
        },
        {key: BuildRecord(**fields) for key, fields in content["builds"].items()},
        dict(content["stamps"]),
        frozenset(content["own_conda"]),
        frozenset(content["own_pip"]),
        dict(content["infos"]),
        heading,
    )
