"""Reads a project: its main file, what its other files add, and cudaenv.yml."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from cudaenv.environments import uv_settings
from cudaenv.errors import CudaenvError, UsageError, did_you_mean
from cudaenv.names import normalised
from cudaenv.projects import (
    candidates,
    combining,
    main_file,
    python_package,
    settings,
    source_packages,
)
from cudaenv.projects.code.project_code import ProjectCode
from cudaenv.projects.contents import FileContents
from cudaenv.projects.main_file import FileChoice
from cudaenv.projects.readers.base import Role
from cudaenv.projects.readme.mentions import Mention
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.settings import ProjectSettings
from cudaenv.projects.source_packages import SourcePackage
from cudaenv.system.digests import digest_of

_log = logging.getLogger(__name__)

_USUAL_NAMES = ("environment.yml", "environment.yaml", "requirements.txt")


class NoProjectFileError(CudaenvError):
    """No file of the folder says what to install."""


class UnknownExtraError(UsageError):
    """An option names an extra that the project does not have."""


class Inferred(NamedTuple):
    """A package that no package file lists."""

    requirement: Requirement
    is_needed: bool  # an entry point cannot start without it


@dataclass
class Project(FileContents, ProjectSettings):
    folder: Path
    pip_folder: Path  # where the relative paths in pip's lines start
    file: Path | None = None  # the main one
    is_file_named: bool = False  # by --file or cudaenv.yml
    other_files: list[Path] = field(default_factory=list)  # not read; the most likely one first
    skipped: dict[Path, str] = field(default_factory=dict)  # files that cannot serve, and why
    chosen_extras: list[str] = field(default_factory=list)
    source_packages: list[SourcePackage] = field(default_factory=list)
    # `infer.completion` fills in the rest.
    as_stated: "Project | None" = None
    readings: dict[Line, str] = field(default_factory=dict)  # of lines that pip cannot install
    code: ProjectCode = field(default_factory=ProjectCode)
    mentions: list[Mention] = field(default_factory=list)  # in the README
    inferred: list[Inferred] = field(default_factory=list)  # these are among its lines
    python_wishes: list[Requirement] = field(default_factory=list)  # met where wheels allow

    @property
    def stated(self) -> "Project":
        """As its package files alone have it."""
        return self.as_stated or self

    @property
    def is_uv_project(self) -> bool:
        is_package = self.file is not None and self.file.name == "pyproject.toml"
        return (
            is_package and bool(self.lock and self.lock.path.name == "uv.lock") and not self.conda
        )

    @property
    def windows_lines(self) -> list[Line]:
        return main_file.windows_lines(self)

    @property
    def files(self) -> list[Path]:
        """Each file that gave a fact, the main one first."""
        facts = [*self.conda, *self.pip.dependencies, *self.pip.constraints, *self.python_limits]
        others = (self.image, self.python_used, *self.source_packages)
        lines = [*self.pip.entries, *(fact.line for fact in (*facts, *others) if fact)]
        return list(dict.fromkeys(filter(None, [self.file, *(line.path for line in lines)])))

    @property
    def lines_with_addresses(self) -> list[str]:
        lines = (*self.channels, *self.pip.entries, *self.pip.constraint_entries)
        texts = dict.fromkeys(line.text for line in (*lines, *(d.line for d in self.dependencies)))
        urls = [index.url for index in self.pip.declared]
        return [text for text in (*texts, *urls) if "://" in text or "$" in text]

    @property
    def digest(self) -> str:
        """Of what decides the environment's packages."""
        lines = [line.text for line in (*self.channels, *(d.line for d in self.conda))]
        parts: list[object] = [lines, self.pip.lines, self.variables]
        pip = self.pip
        parts += filter(None, [pip.constraint_lines, pip.locked_lines, pip.override_lines])
        parts += (limit.text for limit in self.inferred_limits)
        parts += filter(None, [pip.locked_sources, [(i.url, i.package) for i in pip.declared]])
        return digest_of(tuple(parts))


def read(folder: Path, file: Path | None = None, extras: Sequence[str] = ()) -> Project:
    if not os.path.isdir(folder):
        hint = "Give the project's folder. To choose a file in it, add --file FILE."
        raise UsageError(f"{folder} is not a folder", hint)
    settings_path = settings.path_in(folder)
    stated = settings.read(settings_path) if settings_path else ProjectSettings()
    file = file or _file_in_settings(folder, stated)
    found = [] if file else candidates.in_project(folder)
    _log.debug("files that may describe the environment: %s", [str(c.path) for c in found])
    choice = FileChoice(main_file.read(file)) if file else main_file.choose(found)
    main = choice.main
    if main.path is None:
        _check_settings_can_serve(folder, choice, settings_path is not None)
    project = Project(folder, folder, main.path, **vars(main.contents), **vars(stated))
    project.skipped, project.is_file_named = choice.skipped, file is not None
    if main.path is None or main.role is None:
        return project
    package = _own_package(project, main.contents, main.role, is_alone=file is not None)
    _add_extras(project, package, extras, is_package=main.role is Role.PACKAGE)
    if main.role is Role.REQUIREMENTS and not file:
        combining.add_common_requirements(project, main.path)
    combining.add_lock(project, main.path, main.role)
    project.pip.declare(uv_settings.in_file(folder / uv_settings.NAME))
    combining.add_python_version_file(project, folder)
    if main.role is not Role.IMAGE:
        combining.add_dockerfile(project, found)
    _add_source_packages(project, main.path, main.role, package)
    if not project.lists_packages and not project.source_packages:
        project.warnings.append(f"{main.path.name} does not list any package")
    used = {*project.files, *project.skipped}
    project.other_files = [
        path for path, role in found if path not in used and role not in (Role.PACKAGE, Role.LOCK)
    ]
    return project


def _file_in_settings(folder: Path, stated: ProjectSettings) -> Path | None:
    line = stated.choices.get("file")
    if line and not os.path.isfile(folder / line.text):
        raise line.fail(f"there is no file {folder / line.text}", "Check the name.")
    return folder / line.text if line else None


def _check_settings_can_serve(folder: Path, choice: FileChoice, has_settings: bool) -> None:
    """cudaenv.yml alone makes an environment with a binding and no packages."""
    for path, refusal in choice.refusals.items():
        if path.parent == folder and (not has_settings or path.name in _USUAL_NAMES):
            raise refusal
    if has_settings:
        return
    hint = (
        "cudaenv reads environment.yml, requirements.txt, pyproject.toml, setup.py, setup.cfg, "
        "a Dockerfile and cudaenv.yml, and else the README and the scripts.\n"
        "Give the project's folder, or name the file with --file."
    )
    if inner := candidates.in_other_folders(folder):
        names = ", ".join(sorted({candidate.path.parent.name for candidate in inner}))
        hint = f"These folders each have one: {names}\nTo choose, run: cudaenv sync FOLDER"
    raise NoProjectFileError(f"{folder} has no file that lists the project's packages", hint)


def _own_package(project: Project, main: FileContents, role: Role, is_alone: bool) -> FileContents:
    """Beside a requirements file, what the package requires is needed too."""
    if role is Role.PACKAGE:
        if main.package_line and main.pip.unknown:  # pip will find out what is unknown here
            project.pip.add_lines([replace(main.package_line, text="-e .")], ())
        return main
    package = FileContents()
    with combining.mistakes_as_warnings(project):
        package = python_package.read(project.folder)
    project.python_limits += package.python_limits
    package.extras |= main.extras  # a pylock.toml has its own
    project.extras, project.groups = package.extras, package.groups | main.groups
    if not project.pip.indexes:
        project.pip.declare(package.pip.declared)
    if role is Role.REQUIREMENTS and not is_alone:
        combining.add_missing_packages(project, package, with_indexes=True)
    return package


def _add_extras(
    project: Project, package: FileContents, given: Sequence[str], is_package: bool
) -> None:
    line = None if given else project.choices.get("extras")
    texts = ",".join([line.text] if line else given).split(",")
    names = [normalised(text.strip()) for text in texts if text.strip()]
    for name in names:
        if name not in package.extras:
            known = sorted(package.extras)
            problem = f"this project has no extra called {name!r}"
            hint = f"{did_you_mean(name, known)}Its extras are: {', '.join(known)}."
            hint = hint if known else "Extras are defined in pyproject.toml, setup.py or setup.cfg."
            raise line.fail(problem, hint) if line else UnknownExtraError(problem, hint)
    gpu_extra = python_package.gpu_extra(package) if is_package and not line else ""
    if gpu_extra and not any(map(python_package.names_hardware, names)):
        names.append(gpu_extra)
    _log.debug("extras: %s, of %s", names, list(package.extras))
    project.chosen_extras = names
    present = set(project.pip.lines)
    lines = python_package.lines_of_extras(package, names)
    project.pip.declare(line.index for line in lines)
    project.pip.add_lines([line for line in lines if line.text not in present], ())


def _add_source_packages(project: Project, path: Path, role: Role, package: FileContents) -> None:
    """As for conda, relative paths start at the file, unless they only fit the project's folder."""
    places = [place for _, place, _ in source_packages.local_places(project)]

    def fits(start: Path) -> int:
        marks = ("setup.py", "pyproject.toml")
        return sum(os.path.exists(start / place / mark) for place in places for mark in marks)

    fits_at_file = role is not Role.IMAGE and fits(path.parent) >= fits(project.folder)
    if role is Role.PACKAGE or fits_at_file:
        project.pip_folder = path.parent
    own_folder = path.parent if role is Role.PACKAGE else project.folder
    relative = os.path.relpath(own_folder, project.pip_folder)
    text = f"-e {relative if relative.startswith('.') else f'./{relative}'}"
    found = source_packages.add_local(project, project.pip_folder)
    has_python = project.pip.entries or any(d.name == "python" for d in project.conda)
    is_listed = any(local.folder == own_folder for local in found)
    if package.package_line and (has_python or role is Role.PACKAGE) and not is_listed:
        own = source_packages.in_folder(package.package_line, text, own_folder, package)
        found.append(own._replace(is_listed=False))
    project.source_packages = [*source_packages.downloaded(project), *found]
