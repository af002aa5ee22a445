"""Installs with uv as of a date. Where that fails, the safe changes are tried in turn."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date

from cudaenv.catalog import conda_substitutes, known_limits, release_dates
from cudaenv.environments import conda_meta, index_access, uv_messages
from cudaenv.environments.indexes import IndexUse, expanded, has_login, without_credentials
from cudaenv.environments.pip_calls import OLDEST_PYTHON_FOR_UV, PipInstaller, PipRequest
from cudaenv.environments.uv_messages import UvFailure, UvPlan, UvTrouble
from cudaenv.errors import CudaenvError, InstallerError
from cudaenv.packages.frameworks import registry
from cudaenv.projects.infer import project_python
from cudaenv.projects.requirement import Requirement
from cudaenv.versions import Version
from cudaenv.workflows import install_conda, install_job, package_list
from cudaenv.workflows.install_job import InstallJob, OtherPythonError

_log = logging.getLogger(__name__)

_MOST_UNDATED = 6  # with more, the main index is taken to have no upload times at all
_PIP_CHECKS_CONFLICTS = date(2020, 11, 30)  # pip 20.3
_PRE_RELEASE = re.compile(r"==([\d.]*\d)[-._]?(?:a|b|rc|alpha|beta)[-._]?\d*")
_EXACT = re.compile(r"==[^,*]+")


class UvCannotError(InstallerError):
    """uv failed in a way that pip may not."""


@dataclass
class UvAttempts:
    job: InstallJob
    installer: PipInstaller
    request: PipRequest
    before_install: Callable[[list[str]], None]
    # Those that the project does not state, by package. Each is given up if it does not fit.
    limits: dict[str, list[str]] = field(default_factory=dict)
    builds_for_pip: dict[str, str] = field(default_factory=dict)  # the line, by package
    _judged: set[str] = field(default_factory=set)  # known limits, each of which is tried once
    _offered: set[str] = field(default_factory=set)  # what a framework takes for granted
    _undated: set[str] = field(default_factory=set)

    def install(self) -> None:
        while True:
            with self.job.console.working("Choosing the pip packages"):
                planned = self.plan()
            if not planned.added:
                return
            self.job.check_only_adds(planned.changes())
            self.before_install([*planned.added, *planned.removed])
            try:
                with self.job.console.working(_installing(planned)):
                    self.installer.install(self._with_limits(), planned)
            except InstallerError as error:
                self._change_or_fail(error)
            else:
                return

    def plan(self) -> UvPlan:
        """Each change is made only once, so this ends."""
        lines = self.request.lines
        # Before the plan too, which may build a package that another index has under that name.
        self.installer.check_access(lines)
        while True:
            try:
                planned = self.installer.plan(self._with_limits())
            except InstallerError as error:
                self._change_or_fail(error)
                continue
            changes = (self._add_unlisted, self._take_undated_files, self._keep_known_limits)
            if not any(change(planned) for change in changes):
                from_index = [name for name, version in planned.added.items() if version]
                self.installer.check_access(lines, from_index)
                return planned

    def _change_or_fail(self, error: InstallerError) -> None:
        failure = uv_messages.read_failure(error.output)
        _log.debug("uv failed: %s", failure._replace(reason=""))
        if failure.refusal:
            raise index_access.refusal(failure.unreachable, failure.refusal) from None
        if not self._try_a_change(failure):
            raise self._explained(failure) from None

    def _with_limits(self) -> PipRequest:
        """A limit on an installed package must be a requirement, or uv may not look at it."""
        installed = package_list.versions(self.job.environment.prefix)
        lines, constraints = [*self.request.lines], [*self.request.constraints]
        for name, limits in self.limits.items():
            (lines if name in installed else constraints).extend(limits)
        return replace(self.request, lines=lines, constraints=constraints)

    def _add_unlisted(self, planned: UvPlan) -> bool:
        """Many projects list torch alone, since NumPy was on every machine."""
        if self.job.locked or "--require-hashes" in self.request.lines:
            return False
        prefix = self.job.environment.prefix
        present = {*package_list.versions(prefix), *planned.added, *self._offered}
        python = package_list.python_version(prefix)
        for user in planned.added:
            framework = registry.for_requirement(user)
            for name in set(framework.takes_for_granted if framework else ()) - present:
                self._offered.add(name)
                if python and self.installer.exists_for([*self._options, name], python, True):
                    self.job.console.report(f"Adding {name}, which {user} uses and does not list")
                    self.request.lines.append(name)
                    return True
        return False

    def _take_undated_files(self, planned: UvPlan) -> bool:
        """pip would take torch 2.0.0+cu118 from an index that has no upload times. So do we."""
        names = (planned.undated & set(planned.added)) - self.request.any_day
        for name in names:
            if version := planned.added[name]:
                self.limits.setdefault(name, []).append(f"{name}=={version}")
        self.request.any_day |= names
        return bool(names)

    def _keep_known_limits(self, planned: UvPlan) -> bool:
        if self.job.locked:
            return False
        installed = package_list.versions(self.job.environment.prefix)
        is_changed = False
        for broken in known_limits.broken_by(installed | planned.added):
            name, requirement = broken.limit.dependency, broken.limit.requirement
            if requirement not in self._judged:
                self._judged.add(requirement)
                is_users = name in installed and not broken.limit.allows(installed[name])
                if self.job.may_downgrade(broken, was_there=is_users):
                    kept = [text for text in self.limits.get(name, []) if "==" not in text]
                    self.limits[name], is_changed = [*kept, requirement], True
        return is_changed

    def _try_a_change(self, failure: UvFailure) -> bool:
        if failure.trouble is UvTrouble.BUILD:
            changes = [
                self._take_a_later_upload,
                self._change_python,
                self._take_from_conda,
                self._leave_to_pip,
            ]
        else:
            changes = [
                self._skip_index,
                self._ignore_date_for_undated,
                self._give_up_a_limit,
                self._move_date,
                self._change_python,
                self._ignore_date_for_some,
                self._take_final_release,
                self._let_pins_win,
            ]
        return any(change(failure) for change in changes)

    def _stated(self, name: str) -> list[Requirement]:
        return [d for d in self.job.project.pip.dependencies if d.name == name]

    def _has_own_source(self, name: str) -> bool:
        """Whether the project says which files of this package it trusts."""
        is_tied = any(i.is_exclusive and i.serves(name) for i in self.installer.declared)
        has_address = any("://" in d.line.text for d in self._stated(name))
        return is_tied or has_address or bool(self.job.project.pip.hashed_lines(name))

    @property
    def _options(self) -> list[str]:
        return [line for line in self.request.lines if line.startswith("-") and line[:2] != "-e"]

    def _skip_index(self, failure: UvFailure) -> bool:
        """As pip does, where one that is not the main one cannot be read."""
        unreachable = without_credentials(failure.unreachable)
        for index in self.installer.indexes:
            url = expanded(index.with_login)
            is_optional = (
                index.use is IndexUse.EXTRA and not has_login(url) and not failure.distrust
            )
            is_new = index.url not in self.installer.skipped_indexes
            if is_optional and is_new and url.rstrip("/") in unreachable:
                self.job.console.report(f"{index.url.rstrip('/')} cannot be read, so it is skipped")
                self.installer.skipped_indexes.append(index.url)
                return True
        return False

    def _ignore_date_for_undated(self, failure: UvFailure) -> bool:
        names, day = set(failure.undated) - self.request.any_day, self.request.day
        if not names or day is None:
            return False
        self._undated |= names
        self.request.any_day |= names
        dependencies = self.job.project.pip.dependencies
        if len(self._undated) > _MOST_UNDATED:
            self.request.day = None
            self.job.console.report(
                f"The index gives no upload times, so {day} holds only for common packages"
            )
        else:
            dependencies = [d for d in dependencies if d.name in names]
            listed = ", ".join(sorted(names))
            self.job.console.report(f"The index gives no upload times for {listed}")
        installed = package_list.versions(self.job.environment.prefix)
        for name, limit in install_job.limits_at(dependencies, day).items():
            if name not in installed or name in self.request.reinstall:
                self.limits.setdefault(name, []).append(limit)
        return True

    def _give_up_a_limit(self, failure: UvFailure) -> bool:
        name = next(filter(failure.mentions, self.limits), None)
        if name:
            _log.debug("giving up %s, which does not fit", self.limits.pop(name))
        return name is not None

    def _move_date(self, failure: UvFailure) -> bool:
        """A project is not older than a release that it asks for."""
        for name in failure.too_new:
            stated, day = self._stated(name), self.request.day
            lines = [*self._options, *(f"{name}{d.bounds}" for d in stated)]
            first = self.installer.first_day(lines) if stated else None
            if first is None or day is None or first <= day:
                continue
            if self.job.plan.date.is_explicit:
                raise CudaenvError(
                    f"{day} is too early: the release that this line needs came out on {first}",
                    f"{stated[0].line}\nChoose {first} or a later date.",
                )
            self.job.console.report(f"Moving the date to {first}, the release of {stated[0].line}")
            self.request.day = first
            return True
        return False

    def _ignore_date_for_some(self, failure: UvFailure) -> bool:
        names = set(failure.too_new) - self.request.any_day
        if not names or self.job.plan.date.is_explicit:
            return False
        self.request.any_day |= names
        listed = ", ".join(sorted(names))
        self.job.console.report(
            f"No release up to {self.request.day} fits, so later ones are allowed for {listed}"
        )
        return True

    def _take_final_release(self, failure: UvFailure) -> bool:
        """Large projects delete their pre-releases from the index, as TensorFlow has."""
        for d in (d for name in failure.absent for d in self._stated(name)):
            early = _PRE_RELEASE.fullmatch(d.bounds)
            is_hashed = self.job.project.pip.hashed_lines(d.name)
            pin = f"{d.name}=={early[1]}" if early and not is_hashed else ""
            if pin and pin not in self.request.overrides and not self.job.locked:
                self.request.overrides.append(pin)
                self.request.any_day.add(d.name)
                self.job.console.report(f"{d.line}: the index no longer has this, so {pin} is used")
                return True
        return False

    def _let_pins_win(self, failure: UvFailure) -> bool:
        """The pip of that time installed a pinned version, whatever other packages asked for."""
        day = self.request.day
        if day is None or day >= _PIP_CHECKS_CONFLICTS:
            return False
        for d in self.job.project.pip.dependencies:
            pin = f"{d.name}{d.bounds}"
            is_disputed = re.search(rf"depends? on {re.escape(d.name)}[<>=!~]", failure.reason)
            if is_disputed and _EXACT.fullmatch(d.bounds) and pin not in self.request.overrides:
                self.request.overrides.append(pin)
                self.job.console.report(
                    f"Another package asks for another version than {d.line}\n"
                    f"The line wins, as it did with the pip of {day.year}."
                )
                return True
        return False

    def _take_a_later_upload(self, failure: UvFailure) -> bool:
        """A wheel is often uploaded after the sources, or comes with a later release."""
        name = failure.package
        if not self.request.day or name in self.request.any_day or not failure.bounds:
            return False
        python = package_list.python_version(self.job.environment.prefix)
        same = [*self._options, f"{name}{failure.bounds}"]
        if python and self.installer.exists_for(same, python, as_wheel=True):
            self.limits.setdefault(name, []).append(same[-1])
        elif self.job.plan.date.is_explicit or any(
            _EXACT.match(d.bounds) for d in self._stated(name)
        ):
            return False
        elif python and self.installer.exists_for([*self._options, name], python, as_wheel=True):
            self.job.console.report(f"{same[-1]} could not be built, so a later release is allowed")
        else:
            return False
        self.request.any_day.add(name)
        return True

    def _other_python(self, failure: UvFailure) -> Version | None:
        """The nearest one for which the package that failed is made."""
        now = package_list.python_version(self.job.environment.prefix)
        if now is None or not failure.package or self.job.locked:
            return None
        if failure.trouble is UvTrouble.BUILD and not failure.bounds:
            return None
        limits = self.job.project.python_limits
        pythons = [
            release.version
            for release in release_dates.pythons()
            if release.version >= OLDEST_PYTHON_FOR_UV
            and all(project_python.allows(limit, release.version) for limit in limits)
        ]
        pythons.sort(key=lambda python: abs(python.parts[1] - now.parts[1]))
        lines = [*self._options, f"{failure.package}{failure.bounds}"]
        as_wheel = failure.trouble is UvTrouble.BUILD
        found = next((p for p in pythons if self.installer.exists_for(lines, p, as_wheel)), None)
        return None if found == now.series else found

    def _change_python(self, failure: UvFailure) -> bool:
        if self.job.may_change_python and (python := self._other_python(failure)):
            raise OtherPythonError(f"{failure.package}{failure.bounds}", python)
        return False

    def _take_from_conda(self, failure: UvFailure) -> bool:
        """Only in a new environment, where conda cannot overwrite what pip has installed."""
        name, job = failure.package, self.job
        library = conda_substitutes.of_package(name).builds_on
        if not library or not job.is_new or job.locked or self._has_own_source(name):
            return False
        if name in conda_meta.packages_in(job.environment.prefix):
            return False
        job.console.report(f"{name} could not be built, since it needs {library}. Trying conda's.")
        stated = "".join(d.bounds for d in self._stated(name)[:1])
        if not any(install_conda.add(job, name + bounds) for bounds in (failure.bounds, stated)):
            return False
        self.limits.pop(name, None)  # conda's release may be another than the one that failed
        return True

    def _leave_to_pip(self, failure: UvFailure) -> bool:
        """Many old packages import NumPy or Cython as they build, and do not declare it."""
        name = failure.package
        if name in self.request.left_out:
            return False
        stated = [d.line.text for d in self._stated(name)]
        line = f"{name}{failure.bounds}" if failure.bounds else next(iter(stated), "")
        if not line:
            return False
        self.job.console.report(f"uv could not build {line}. pip will build it after the rest.")
        self.request.left_out.add(name)
        self.builds_for_pip[name] = line
        missing = re.search(r"No module named '(Cython|numpy)'", failure.reason)
        if missing and not self.job.locked:
            self.request.lines.append(missing[1])
        return True

    def _explained(self, failure: UvFailure) -> CudaenvError:
        indexes = self.installer.indexes
        extras = [index for index in indexes if not index.is_main]
        # pip would pass over such an index, and take its packages from the others.
        needs_uv = any(i.is_exclusive for i in indexes) or bool(failure.distrust and extras)
        if failure.trouble is not UvTrouble.NO_SOLUTION and needs_uv:
            said, advice = (
                install_job.end_of(failure.reason),
                "Fix that, and run the command again.",
            )
            return self.job.failure("uv could not install the pip packages", said, [], [advice])
        if failure.trouble is not UvTrouble.NO_SOLUTION:
            return UvCannotError("uv could not install the pip packages", failure.reason)
        dependencies = self.job.project.pip.dependencies
        causes = [d.line for d in dependencies if failure.mentions(d.name)]
        said = install_job.start_of(failure.reason)[1:]
        message = "no set of pip packages fits all the lines"
        return self.job.unsolvable(message, map(str.strip, said), causes, self._advice(failure))

    def _advice(self, failure: UvFailure) -> Iterator[str]:
        if python := self._other_python(failure):
            yield f"{failure.package} is made for Python {python}: add --python {python}"
        elif failure.too_new and self.request.day:
            yield f"No release up to {self.request.day} fits. Give a later date with --as-of."
        elif failure.absent:
            for name in failure.absent:
                yield _where_to_get(name, self._stated(name))
        elif not self.job.locked:
            yield "Loosen or remove the version in one of these lines."


def _where_to_get(name: str, stated: list[Requirement]) -> str:
    from cudaenv.catalog import framework_wheels

    flavour = next((d.build for d in stated if d.build), "")
    if flavour and name.startswith("torch"):
        index = framework_wheels.index_for("torch", flavour)
        return f"The +{flavour} builds have an index of their own. Add: --extra-index-url {index}"
    return f"Check the name and the version of {name}, or add the index that has it."


def _installing(planned: UvPlan) -> str:
    count = len(planned.added)
    return f"Installing {count} pip package{'s' if count > 1 else ''} with uv"
