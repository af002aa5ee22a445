"""A folder that pip can install: its pyproject.toml, setup.cfg and setup.py, read together."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from cudaenv.names import normalised
from cudaenv.packages.pip_syntax import parsed
from cudaenv.projects import candidates
from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers import registry
from cudaenv.projects.readers.base import Role
from cudaenv.projects.requirement import Line

_log = logging.getLogger(__name__)

FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_GPU_EXTRA = re.compile(r"(with-)?(gpu|cuda|nvidia|(?:torch-)?cu(?:da)?-?(\d[\d-]*))")


def read(folder: Path) -> FileContents:
    """Of each fact, the first file that states it counts."""
    package = FileContents()
    for path, role in candidates.in_folder(folder):
        reader = registry.usual_reader(path)
        if reader is None or role is not Role.PACKAGE:
            continue
        text = registry.text_of(path)
        if not reader.recognises(path, text) and path.suffix != ".toml":
            _log.debug("%s defines no package", path)
            continue
        found = reader.read(path, text)
        if not package.lists_packages:
            # uv's limits in a pyproject.toml also hold for the packages that setup.py lists.
            found.pip.locked_lines += package.pip.locked_lines
            found.pip.constraints += package.pip.constraints
            found.pip.override_lines += package.pip.override_lines
            package.pip = found.pip
        package.python_limits = package.python_limits or found.python_limits
        package.package_line = package.package_line or found.package_line
        package.package_name = package.package_name or found.package_name
        package.build_requires += found.build_requires
        package.groups |= found.groups - package.extras.keys()
        package.extras = found.extras | package.extras
    return package


def gpu_extra(package: FileContents) -> str:
    """The optional group that a user with a GPU would choose: of several, the newest CUDA."""
    matches = [m for name in package.extras if (m := _GPU_EXTRA.fullmatch(name))]
    best = max(matches, key=lambda m: (not m[3], (m[3] or "").replace("-", "")), default=None)
    return best[0] if best else ""


def names_hardware(extra: str) -> bool:
    return bool(_GPU_EXTRA.fullmatch(extra) or re.search("cpu|rocm|tpu|xpu", extra))


def lines_of_extras(package: FileContents, names: Iterable[str]) -> list[Line]:
    """An extra may name others of the same package, as in `all = ["name[a,b]"]`."""
    lines, pending = [], list(dict.fromkeys(names))
    for name in pending:
        for line in package.extras.get(name, []):
            requirement = parsed(line.text)
            if requirement and normalised(requirement.name) == package.package_name:
                more = sorted(map(normalised, requirement.extras))
                pending += [extra for extra in more if extra not in pending]
            else:
                lines.append(line)
    return lines
