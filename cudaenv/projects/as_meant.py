"""Corrects the lines of a project that pip cannot install, and whose meaning is plain."""

import re
from dataclasses import replace

from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import meant_lines
from cudaenv.projects.syntax.pip_lines import PipLines


def corrected(project: Project) -> Project:
    meant = {line: meant_lines.for_pip(line.text) for line in project.pip.entries}
    pythons = [line for line, text in meant.items() if re.match(r"(?i)python *([<>=~]|$)", text)]
    changed = {line: text for line, text in meant.items() if text != line.text}
    changed |= dict.fromkeys(pythons, "")
    if not changed:
        return project
    lines = {old: replace(old, text=new, written=old.text) for old, new in changed.items() if new}
    read = PipLines()
    read.add_lines(lines.values(), ())
    pip = replace(
        project.pip,
        entries=[lines.get(e, e) for e in project.pip.entries if e in lines or e not in changed],
        dependencies=[
            *(d for d in project.pip.dependencies if d.line not in changed),
            *read.dependencies,
        ],
        unknown=[each for each in project.pip.unknown if each.line not in changed],
    )
    limits = [_python_of(line, meant[line]) for line in pythons]
    readings = {line: f"read as {text}" if text else "left out" for line, text in changed.items()}
    return replace(
        project,
        pip=pip,
        source_packages=[each for each in project.source_packages if each.line not in changed],
        python_limits=[*project.python_limits, *limits],
        readings=readings | dict.fromkeys(pythons, "read as the project's Python"),
    )


def _python_of(line: Line, text: str) -> Requirement:
    """The channels need not have the same patch release."""
    bounds = re.sub(r"==(\d\.\d+).*", r"==\1.*", text[len("python") :].replace(" ", ""))
    return Requirement(line, "python", bounds)
