"""The Pythons and the releases that a project's code can run with, as far as the catalog tells."""

from collections.abc import Iterator
from dataclasses import replace

from cudaenv.catalog import removed_names, standard_library
from cudaenv.catalog.removed_names import RemovedName
from cudaenv.names import normalised
from cudaenv.packages.frameworks import registry
from cudaenv.projects import combining, ranges
from cudaenv.projects.code.project_code import Use, Weight
from cudaenv.projects.project import Project
from cudaenv.projects.readme.mentions import PYTHON, Said
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.versions import Version

# One lost name may be in a function that nobody calls. Several show the code's generation.
_NAMES_OF_A_GENERATION = 3
_FIRST_WITH_DATES = Version((3, 6))


def _on_python(line: Line, bounds: str) -> Requirement:
    return Requirement(line, PYTHON, bounds, reason=str(line))


def _of_standard_library(project: Project) -> Iterator[tuple[Use, Requirement]]:
    listed = {line.name for line in project.dependencies}  # such as the backport of dataclasses
    for use in project.code.uses.values():
        is_standard = standard_library.pythons_with(use.top) and normalised(use.top) not in listed
        if is_standard and (bounds := standard_library.bounds_for(use.name)):
            yield use, _on_python(use.line, bounds)


def _one_of_each(limits: list[Requirement]) -> list[Requirement]:
    return list(reversed({limit.bounds: limit for limit in reversed(limits)}.values()))


def with_python_limits(project: Project) -> Project:
    code = project.code
    needed = [_on_python(line, bounds) for bounds, line in code.pythons.items()]
    wishes = list(_of_readme(project))
    for use, limit in _of_standard_library(project):
        removed = removed_names.of_name(use.name)
        if use.weight is Weight.NEEDED and not (removed and removed.brought_back_by):
            needed.append(limit)
        elif use.weight and standard_library.is_in_python_3(use.top):
            wishes.append(limit)
    if code.of_python_2 and project.file is None:
        wishes.append(_on_python(code.of_python_2, "<3"))
    return replace(
        project,
        python_limits=[*project.python_limits, *_one_of_each(needed)],
        python_wishes=_one_of_each(wishes),
    )


def _of_readme(project: Project) -> Iterator[Requirement]:
    said = [m for m in project.mentions if m.requirement.name == PYTHON and m.requirement.bounds]
    said = [mention for mention in said if mention.passage.is_for_main_install]
    # Of those on one line, as in "Python 2.7 or Python 3.6", Python 3 is taken.
    on_line = [m for m in said if m.requirement.line.number == said[0].requirement.line.number]
    for mention in sorted(on_line, key=lambda m: m.requirement.bounds.startswith("==2"))[:1]:
        bounds, pin = mention.requirement.bounds, ranges.PackageLines((mention.requirement,)).pin
        if pin and len(pin.parts) > 1:
            # What runs on 3.5 runs on 3.6, for which packages can be chosen by date.
            is_old_3 = (
                pin.major == 3 and pin.below(_FIRST_WITH_DATES) and mention.said is Said.IN_PROSE
            )
            bounds = f"=={_FIRST_WITH_DATES if is_old_3 else pin.series}.*"
        yield _on_python(mention.requirement.line, bounds)


def with_package_limits(project: Project) -> Project:
    """For a framework, since its release decides the Python and the CUDA. Others are repaired."""
    lost: dict[tuple[str, str], dict[RemovedName, Use]] = {}
    frameworks = {combining.family(d.name): d for d in project.pip.dependencies}
    frameworks = {name: d for name, d in frameworks.items() if registry.for_requirement(name)}
    for use in project.code.uses.values():
        row = removed_names.of_name(use.name) if use.top in frameworks and use.weight else None
        if row and row.package in frameworks and use.weight is not Weight.SIDE:
            lost.setdefault((row.package, row.bounds), {}).setdefault(row, use)
    limits = []
    for (package, bounds), by_name in lost.items():
        use, name = max(by_name.values(), key=lambda use: use.weight), frameworks[package].name
        limit = Requirement(
            replace(use.line, text=name + bounds, written=use.line.text),
            name,
            bounds,
            reason=str(use.line),
        )
        lines = [d for d in (*project.pip.dependencies, *project.inferred_limits) if d.name == name]
        is_sure = use.weight is Weight.NEEDED or len(by_name) >= _NAMES_OF_A_GENERATION
        before, after = (
            ranges.PackageLines((*lines, *more)).dated_releases() for more in ((), (limit,))
        )
        if is_sure and after and after != before:
            limits.append(limit)
    return replace(project, inferred_limits=[*project.inferred_limits, *limits])
