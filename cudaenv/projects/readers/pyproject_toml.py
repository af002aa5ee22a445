"""pyproject.toml, in its standard, uv and Poetry forms."""

import os
import re
from dataclasses import replace
from pathlib import Path

from cudaenv.names import normalised
from cudaenv.packages.pip_syntax import parsed
from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers.base import ProjectReader, Role
from cudaenv.projects.requirement import Line, Requirement, Unknown, shortened
from cudaenv.projects.syntax import dependency_groups, pip_lines, poetry
from cudaenv.projects.syntax.toml_lines import TomlFile
from cudaenv.projects.syntax.uv_sources import UvSources

_HEADER = re.compile(r"(?m)^[ \t]*\[\[? *(project|build-system|dependency-groups|tool\.[\w-]+)\b")
_EXTRAS = ("project", "optional-dependencies")
_GROUPS = "dependency-groups"
_SETUPTOOLS_DYNAMIC = ("tool", "setuptools", "dynamic")
_HATCH_FILES = ("tool", "hatch", "metadata", "hooks", "requirements_txt", "files")


class PyprojectReader(ProjectReader):
    label = "a pyproject.toml"
    role = Role.PACKAGE
    usual_names = r"pyproject\.toml"

    def recognises(self, path: Path, text: str) -> bool:
        return _HEADER.search(text) is not None

    def read(self, path: Path, text: str) -> FileContents:
        toml = TomlFile(path, text)
        found, sources = FileContents(), UvSources(toml)
        _read_package(found, toml)
        if limit := toml.get(str, "project", "requires-python"):
            line = toml.line(f"requires-python {limit}", "project", "requires-python")
            found.python_limits.append(Requirement(line, "python", limit))
        required = _requirements(toml, sources, "", "project", "dependencies")
        found.pip.add_lines([*sources.general_indexes(), *required], ())
        for extra in toml.get(dict, *_EXTRAS):
            name = normalised(extra)
            found.extras[name] = _requirements(toml, sources, name, *_EXTRAS, extra)
        poetry.add_to(found, toml, has_standard_list=bool(required))
        _read_dynamic(found, toml)
        _read_groups(found, toml, sources)
        found.pip.add_locked(_checked(toml, "tool", "uv", "constraint-dependencies"))
        overrides = _checked(toml, "tool", "uv", "override-dependencies")
        found.pip.override_lines += [line.text for line in overrides]
        return found


def _read_package(found: FileContents, toml: TomlFile) -> None:
    name = toml.get(str, "project", "name") or toml.get(str, "tool", "poetry", "name")
    found.package_name = normalised(name)
    found.build_requires = [line.text for line in toml.strings("build-system", "requires")]
    uv, poetry_table = toml.get(dict, "tool", "uv"), toml.get(dict, "tool", "poetry")
    is_refused = uv.get("package") is False or poetry_table.get("package-mode") is False
    can_build = "build-system" in toml.root or uv.get("package") or poetry_table
    must_be_installed = os.path.isdir(toml.path.with_name("src")) and not uv
    if name and (can_build or must_be_installed) and not is_refused:
        keys = ("project", "name") if "project" in toml.root else ("tool", "poetry", "name")
        found.package_line = toml.line(f"name = {name!r}", *keys)


def _checked(toml: TomlFile, *keys: str) -> list[Line]:
    lines = toml.strings(*keys)
    for line in lines:
        if parsed(line.text) is None and "{root:" not in line.text and "${" not in line.text:
            problem = f"{shortened(line.text)!r} is not a valid requirement"
            raise line.fail(problem, 'Write it like "numpy>=1.26", with one package in each text.')
    return lines


def _requirements(toml: TomlFile, sources: UvSources, extra: str, *keys: str) -> list[Line]:
    return [line for each in _checked(toml, *keys) for line in sources.apply(each, extra)]


def _read_groups(found: FileContents, toml: TomlFile, sources: UvSources) -> None:
    """A group is chosen like an extra. Where both have one name, that name means the extra."""
    standard: dict[str, list[Line]] = {}
    includes: dict[str, list[Line]] = {}
    for key in toml.get(dict, _GROUPS):
        standard[normalised(key)] = _checked(toml, _GROUPS, key)
        includes[normalised(key)] = _included_groups(toml, key)
    if older_form := _checked(toml, "tool", "uv", "dev-dependencies"):
        standard.setdefault("dev", []).extend(older_form)
        includes.setdefault("dev", [])
    of_poetry = poetry.groups(toml)
    for name, group in of_poetry.items():
        includes.setdefault(name, []).extend(group.includes)
    groups = {}
    for name, members in dependency_groups.members(includes).items():
        lines = []
        for member in members:
            for line in standard.get(member, []):
                lines += sources.apply(line, name, member)
            lines += of_poetry[member].lines if member in of_poetry else []
        groups[name] = lines
    found.groups = groups.keys() - found.extras.keys()
    found.extras = groups | found.extras


def _included_groups(toml: TomlFile, group: str) -> list[Line]:
    lines = []
    for table in (item for item in toml.get(list, _GROUPS, group) if isinstance(item, dict)):
        if list(table) != ["include-group"] or not isinstance(table["include-group"], str):
            problem = f"the group {group!r} has an entry that is neither a package nor an include"
            hint = 'Write a package like "numpy", and an include like {include-group = "train"}.'
            raise toml.line("", _GROUPS, group).fail(problem, hint)
        lines.append(toml.line(table["include-group"], _GROUPS, group))
    return lines


def _read_dynamic(found: FileContents, toml: TomlFile) -> None:
    """The lists that a build tool reads from requirements files."""
    if "dependencies" in toml.get(list, "project", "dynamic"):
        lines = _includes(toml, *_SETUPTOOLS_DYNAMIC, "dependencies", "file")
        found.pip.add_lines(lines or _includes(toml, *_HATCH_FILES), ())
        has_other_list = any(toml.path.with_name(n).exists() for n in ("setup.py", "setup.cfg"))
        if not found.pip.entries and not has_other_list:
            line = toml.line("dynamic dependencies", "project", "dynamic")
            found.pip.unknown.append(Unknown(line, "only the build tool can list them"))
    keys = (*_SETUPTOOLS_DYNAMIC, "optional-dependencies")
    for extra in toml.get(dict, *keys):
        found.extras[normalised(extra)] = _includes(toml, *keys, extra, "file")


def _includes(toml: TomlFile, *keys: str) -> list[Line]:
    value = toml.get(dict, *keys[:-1]).get(keys[-1])
    names = [toml.line(value, *keys)] if isinstance(value, str) else toml.strings(*keys)
    return [replace(line, text=pip_lines.option("-r", line.text)) for line in names]
