"""The packages that are built one by one, after the others are installed."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cudaenv.installers import conda_python, entries, hiding, installed, metadata
from cudaenv.installers.failure import Failure, NotAsAskedError, Stage, Trouble
from cudaenv.installers.installed import Installed
from cudaenv.installers.pip import Pip
from cudaenv.installers.pip_tools import PipTools
from cudaenv.installers.request import PackageRequest
from cudaenv.installers.uv import Uv
from cudaenv.projects.lock import project_lock
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.requirement import Requirement
from cudaenv.sync import checkouts, failures, objections, toolbox, users_packages
from cudaenv.sync.comparison import Comparison
from cudaenv.sync.planned_builds import PlannedBuild
from cudaenv.sync.state import BuildRecord
from cudaenv.sync.toolbox import Toolbox
from cudaenv.versions import Version

_FIRST_PIP_WITH_ISOLATION = 10


def install(
    planned: PlannedBuild, now: Comparison, box: Toolbox, follows_lock: bool
) -> BuildRecord:
    build, tools = planned.build, box.in_environment(now.request)
    earlier = now.applied.builds.get(planned.key)
    folder = build.folder
    if build.is_checkout:
        folder = checkouts.reused(planned, earlier, tools.sources, box.console)
    verb = "Compiling" if build.compiles_cuda else "Installing"
    hidden = () if follows_lock else users_packages.hidden_from_builds(now, box.environment.prefix)
    try:
        with (
            box.console.working(f"{verb} {build.name}"),
            hiding.variables_for(now.installed.site, hidden) as variables,
        ):
            _install(planned, folder, now, replace(tools, for_builds=variables))
    except NotAsAskedError as error:
        failure = Failure(Stage.BUILD, Trouble.NOT_BUILT, error.failures[0].text, (build.name,))
        if not (build.is_optional and build.in_environment):
            raise NotAsAskedError(failure) from None
        last_words = "".join(failures.end_of(failure.text)[-1:])
        box.console.report(
            f"The project's own package could not be installed: {last_words}\n"
            "Its code can still be run from its folder. --verbose shows the whole error."
        )
        return replace(planned.record, name="")
    after = installed.read(box.environment.prefix, now.installed.infos).pip
    new = (name for name, package in after.items() if package != now.installed.pip.get(name))
    return replace(planned.record, name=next(new, now.name_of(planned)))


def _install(planned: PlannedBuild, folder: Path | None, now: Comparison, tools: PipTools) -> None:
    build, request, line = planned.build, now.request, _line(planned, folder, now.request)
    # pip would take a private build tool's namesake from the public index. uv cannot make a
    # checkout, nor an editable install with an old setuptools.
    has_own_index = any(index.is_exclusive for index in tools.with_users(request.indexes))
    suits_uv = not build.requirement.is_editable or (has_own_index and folder is not None)
    chosen = toolbox.installer(tools, request, now.installed.python or Version(()))
    if suits_uv and not build.in_environment and isinstance(chosen, Uv):
        chosen.install_line(request, line, map(conda_python.name_in, build.tools))
        return
    # `checkouts` has made sure that one which is in the way has no work in it.
    words = ["install", "--no-deps", "--force-reinstall"]
    words += [f"--src={tools.sources}", "--exists-action=b"]
    if build.in_environment or build.compiles_cuda:
        words.append("--no-cache-dir")  # a cached wheel may be for another framework or GPU
    if build.in_environment and _has_isolation(now.installed):
        words.append("--no-build-isolation")
    indexes = Pip(tools).indexes_for(request, [planned.entry] if planned.entry else [])
    lines = [*entries.options_of(request), f"{line} {build.options}".strip()]
    Pip(tools).run(words, lines, indexes)


def _has_isolation(there: Installed) -> bool:
    pip = there.pip.get("pip") or there.conda.get("pip")
    version = Version.find(pip.version) if pip else None
    return version is None or version.major >= _FIRST_PIP_WITH_ISOLATION


def _line(planned: PlannedBuild, folder: Path | None, request: PackageRequest) -> str:
    """For a requirements file."""
    requirement, entry = planned.build.requirement, planned.entry
    editable = "-e " if requirement.is_editable else ""
    if folder:
        return editable + (shlex.quote(str(folder)) if editable else folder.as_uri())
    if entry is None:
        return editable + (requirement.address or requirement.text)
    exact = entries.exactly(entry, request.requiring(replace(requirement, name=entry.name)))
    if not editable:  # the name may be a guess, which pip would hold against it
        return entries.with_hashes(replace(exact, name="") if exact.address else exact)
    if re.search("[#&]egg=", exact.address):
        return editable + exact.address
    return f"{editable}{exact.address}{'&' if '#' in exact.address else '#'}egg={entry.name}"


def check_requirements(now: Comparison, lock: ProjectLock | None) -> None:
    """What a build requires is known only now. `lock` is the one that is followed."""
    if lock and lock.format < project_lock.FORMAT:
        return  # it has no more than what its user had
    of_conda = {entry.name for entry in now.wanted.conda}
    versions = {n: p.version for n, p in now.installed.of_conda.items() if p.package in of_conda}
    versions |= objections.versions_in(now.wanted, now.request)
    versions |= dict.fromkeys(map(now.name_of, now.builds), "")
    settled = {override.name for override in now.request.overrides}
    settled |= {entry.package for entry in now.request.moved} | now.request.left_out
    asked = {(line.name, line.bounds, line.extras) for line in now.request.pip}

    def is_unmet(required: Requirement) -> bool:
        if lock:  # its versions were judged when it was written
            return required.name not in versions and required.name not in now.request.left_out
        if required.name in settled or (required.name, required.bounds, required.extras) in asked:
            return False
        version = versions.get(required.name)
        return version is None or bool(required.extras) or not objections.allows(required, version)

    if wanted := tuple(filter(is_unmet, _required_by_builds(now))):
        raise NotAsAskedError(Failure(Stage.BUILD, Trouble.NEEDED_BY_BUILD, wanted=wanted))


def _required_by_builds(now: Comparison) -> Iterator[Requirement]:
    """Not by the project's own package, whose list is the project's, nor by a user's copy."""
    changes = now.changes()
    to_build = [planned for planned, _ in changes.builds]
    for planned in now.builds:
        build, package = planned.build, now.installed.pip.get(now.name_of(planned))
        if package is None or package.name in changes.kept or planned in to_build:
            continue
        is_counted = build.is_listed and build.requirement.with_dependencies
        if is_counted and now.installed.python and not build.is_solved_with_the_rest:
            yield from metadata.required_by(package, now.installed.python, build.requirement.extras)
