"""Reads a project for a sync: its package files if it has any, its code and its README."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from cudaenv.projects import candidates
from cudaenv.projects import project as project_files
from cudaenv.projects.code.project_code import Weight
from cudaenv.projects.code.tree import entries_in
from cudaenv.projects.infer import compiling, completion
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.lock.resolution import Options
from cudaenv.projects.project import NoProjectFileError, Project, UnknownExtraError
from cudaenv.projects.settings import ProjectSettings


@dataclass(frozen=True)
class Reading:
    folder: Path
    lock: ProjectLock | None
    infers: bool

    def project(
        self, file: Path | None, options: Options, are_extras_given: bool
    ) -> tuple[Project, Options]:
        """The options come back without the remembered extras that are gone."""
        folder = self.folder
        file = file.absolute() if file else folder / options.file if options.file else None
        try:
            stated = project_files.read(folder, file, options.extras)
        except UnknownExtraError:
            if are_extras_given or not options.extras:
                raise
            return self.project(file, replace(options, extras=()), False)
        except NoProjectFileError as error:
            if alone := self._without_files(ProjectSettings(), options):
                return alone, options
            if needs := compiling.in_tree(folder):
                line = needs[0].line
                error.hint += f"\nThe project also compiles CUDA code, so it needs nvcc:\n  {line}"
            raise
        if self._may_be_anothers(stated) and (alone := self._without_files(stated, options)):
            skipped = dict.fromkeys(stated.files[:1], "for the code in its own folder")
            return replace(alone, skipped=skipped), options
        return completion.completed(stated, options.entries, self.infers), options

    def _may_be_anothers(self, stated: Project) -> bool:
        """A project may hold a copy of another, whose package file is then the only one."""
        is_chosen = stated.is_file_named or (self.lock and self.lock.is_for(stated))
        is_inside = stated.file is not None and stated.file.parent != self.folder
        return is_inside and not is_chosen and stated.file in dict(self._in_other_folders)

    @property
    def _in_other_folders(self) -> list[candidates.Candidate]:
        return candidates.in_other_folders(self.folder)

    def _without_files(self, settings: ProjectSettings, options: Options) -> Project | None:
        """None if nothing is inferred, or if the package file of a folder is meant for the code."""
        stated = {each.name: getattr(settings, each.name) for each in fields(ProjectSettings)}
        bare = Project(self.folder, self.folder, **stated)
        project = completion.completed(bare, options.entries, self.infers)
        needed = {use.line.path for use in project.code.imports if use.weight is Weight.NEEDED}
        for folder in {candidate.path.parent for candidate in self._in_other_folders}:
            has_code = any(entry.name.endswith(".py") for entry in entries_in(folder))
            if not (has_code and needed) or any(path.is_relative_to(folder) for path in needed):
                return None
        return project if project.lists_packages else None
