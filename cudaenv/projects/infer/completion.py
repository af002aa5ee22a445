"""Adds to a project's package files what its code and its README show."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from cudaenv.errors import UsageError
from cudaenv.packages.frameworks import registry
from cudaenv.projects import as_meant, ranges, source_packages
from cudaenv.projects.code import entry_points, project_code
from cudaenv.projects.code.entry_points import EntryPoint
from cudaenv.projects.code.tree import Tree
from cudaenv.projects.contents import FileContents
from cudaenv.projects.infer import code_limits
from cudaenv.projects.infer.unlisted import Unlisted
from cudaenv.projects.project import Project
from cudaenv.projects.readme import commands, mentions, pages
from cudaenv.projects.requirement import Requirement

_OUTDATED_AFTER = timedelta(days=3 * 365)


def completed(stated: Project, entries: Sequence[str], infers: bool) -> Project:
    """`entries` take the place of the entry points that would be found."""
    project, tree = as_meant.corrected(stated), Tree(stated.folder)
    passages = pages.read(tree)
    said = commands.in_passages(passages, tree)
    own = next((p.name for p in project.source_packages if p.folder == project.folder), None)
    own = project.package_name if own is None and project.package_line else own
    found = _named(entries, project, tree) or entry_points.find(tree, said, passages, own)
    code = project_code.follow(found, tree)
    project = replace(project, as_stated=stated, code=code, mentions=mentions.find(passages, said))
    if not (infers and stated.infers) or project.is_uv_project:
        return replace(project, infers=False)
    project = code_limits.with_python_limits(project)
    # A list with hashes is meant to be all that is installed.
    if not project.pip.hashed:
        project = _with_packages(project, Unlisted(project, tree))
    return code_limits.with_package_limits(project)


def without_outdated(project: Project, day: date | None) -> Project:
    """A README that names a framework of years before the package files was not kept up."""
    listed = {line.name for line in project.stated.dependencies}

    def is_outdated(limit: Requirement) -> bool:
        is_of_readme = any(limit.line.path == each.passage.line.path for each in project.mentions)
        releases = ranges.PackageLines((limit,)).dated_releases()
        is_old = day and releases and releases[0].day < day - _OUTDATED_AFTER
        return bool(
            is_of_readme
            and is_old
            and limit.name in listed
            and registry.for_requirement(limit.name)
        )

    return replace(
        project, inferred_limits=[r for r in project.inferred_limits if not is_outdated(r)]
    )


def _named(entries: Sequence[str], project: Project, tree: Tree) -> list[EntryPoint]:
    line = None if entries else project.choices.get("entry")
    try:
        return entry_points.named(line.text.split(",") if line and line.text else entries, tree)
    except UsageError as error:
        raise line.fail(error.message, error.hint) if line else error from None


def _with_packages(project: Project, unlisted: Unlisted) -> Project:
    inferred, added = list(unlisted.packages()), FileContents()
    added.conda = [each.requirement for each in inferred if each.requirement.by_conda]
    added.pip.add_lines((e.requirement.line for e in inferred if not e.requirement.by_conda), ())
    pip = replace(
        project.pip,
        entries=[*project.pip.entries, *added.pip.entries],
        dependencies=[*project.pip.dependencies, *added.pip.dependencies],
    )
    project = replace(
        project,
        pip=pip,
        conda=[*project.conda, *added.conda],
        source_packages=[*source_packages.downloaded(added), *project.source_packages],
        inferred=inferred,
    )
    return replace(project, inferred_limits=list(Unlisted(project, unlisted.tree).versions()))
