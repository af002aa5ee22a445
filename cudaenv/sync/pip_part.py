"""A project's lines for pip, as far as they can be used here."""

import re

from cudaenv.environments import index_lines
from cudaenv.installers import torch_index
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import pip_lines


def skipped_lines(project: Project) -> list[Line]:
    """Those that name PyTorch's index, if a setting says that it is not to be used."""
    lines = (*project.pip.indexes, *project.pip.entries)
    return [line for line in dict.fromkeys(lines) if not is_usable(line.text)]


def is_usable(text: str) -> bool:
    return not (torch_index.is_named_in(text) and torch_index.is_switched_off())


def lines_of(project: Project) -> tuple[list[Requirement], list[str]]:
    """The requirements, and the other lines."""
    pip = project.pip
    wanted: list[Requirement] = []
    others: list[str] = []
    for line in (line for line in pip.entries if not line.index):
        parts = index_lines.without_indexes([line.text])
        try:
            requirement = pip_lines.requirement_in(line)
        except ValueError:
            others += parts
            continue
        wanted += filter(None, [requirement])
        others += (part for part in parts if _is_option(part) and not requirement)
        others += (f"--trusted-host {name}" for name in index_lines.trusted_hosts(parts[1:]))
    options = index_lines.without_indexes(pip.constraint_lines)
    # What the packages in the project's folders require is installed before they are built.
    wanted = [r for r in dict.fromkeys([*wanted, *pip.dependencies]) if is_usable(r.address)]
    return wanted, list(filter(is_usable, [*others, *filter(_is_option, options)]))


def _is_option(text: str) -> bool:
    """Constraints files are read already, and hashes are always required."""
    is_read = text.startswith(("-c", "--constraint")) and "://" not in text
    return text.startswith("-") and not is_read and not re.match("-e|--editable|--require-h", text)
