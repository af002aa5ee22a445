"""Poetry's dependency tables, as lines for pip."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.names import normalised
from cudaenv.projects.contents import FileContents
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import pip_lines
from cudaenv.projects.syntax.toml_lines import TomlFile

_POETRY = ("tool", "poetry")
_PUBLIC_SOURCE = "pypi"
_AFTER_THE_MAIN_INDEX = ("supplemental", "secondary")
_CLAUSE = re.compile(r"(\^|~=|~|[<>!=]=|[<>=]|)\s*v?(\d[\w.*+!-]*)")


class Group(NamedTuple):
    lines: list[Line]
    includes: list[Line]  # each has the name of another group


def specifiers(constraint: str) -> str:
    """pip cannot say "or", so of several alternatives the last is taken."""
    clauses = _CLAUSE.findall(constraint.rpartition("|")[2])
    return ",".join(_specifier(sign, version) for sign, version in clauses)


def _specifier(sign: str, version: str) -> str:
    if sign not in ("^", "~"):
        return f"{sign if sign not in ('', '=') else '=='}{version}"
    parts = [int(part[:9]) for part in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
    if sign == "^":
        index = next((i for i, part in enumerate(parts) if part), len(parts) - 1)
    else:
        index = min(1, len(parts) - 1)
    limit = ".".join(map(str, [*parts[:index], parts[index] + 1]))
    return f">={version.removesuffix('.*')},<{limit}"


def add_to(found: FileContents, toml: TomlFile, has_standard_list: bool) -> None:
    """Beside a standard `dependencies` list, Poetry's table only says where packages come from."""
    sources = _sources(toml)
    for source in sources.values():
        if source.get("priority") != "explicit":
            is_last = source.get("secondary") or source.get("priority") in _AFTER_THE_MAIN_INDEX
            index = _index(source, IndexUse.EXTRA if is_last else IndexUse.PREFERRED)
            line = toml.line_with(index.url, pip_lines.extra_index(index.url))
            found.pip.add_lines([replace(line, index=index)], ())
    optional: dict[str, list[Line]] = {}
    for name, value in toml.get(dict, *_POETRY, "dependencies").items():
        if name == "python":
            line = toml.line(f"python = {value}", *_POETRY, "dependencies", name)
            found.python_limits.append(Requirement(line, name, specifiers(str(value))))
            continue
        lines = _lines(toml, (*_POETRY, "dependencies", name), value, sources)
        if any(option.get("optional") for option in _options(value)):
            optional[normalised(name)] = lines
        elif has_standard_list:
            found.pip.add_lines([line for line in lines if pip_lines.is_index(line)], ())
        else:
            found.pip.add_lines(lines, ())
    for extra in toml.get(dict, *_POETRY, "extras"):
        names = [normalised(line.text) for line in toml.strings(*_POETRY, "extras", extra)]
        found.extras[normalised(extra)] = [line for n in names for line in optional.get(n, [])]


def groups(toml: TomlFile) -> dict[str, Group]:
    found: dict[str, Group] = {}
    sources = _sources(toml)

    def add(name: str, keys: tuple[str, ...], includes: list[Line]) -> None:
        group = found.setdefault(normalised(name), Group([], []))
        group.includes.extend(includes)
        for package, value in toml.get(dict, *keys).items():
            group.lines.extend(_lines(toml, (*keys, package), value, sources))

    for name in toml.get(dict, *_POETRY, "group"):
        keys = (*_POETRY, "group", name)
        add(name, (*keys, "dependencies"), toml.strings(*keys, "include-groups"))
    if toml.get(dict, *_POETRY, "dev-dependencies"):  # the form before Poetry 1.2
        add("dev", (*_POETRY, "dev-dependencies"), [])
    return found


def _sources(toml: TomlFile) -> dict[str, dict[str, Any]]:
    return {str(s.get("name")).lower(): s for s in toml.tables(*_POETRY, "source") if "url" in s}


def _index(source: dict[str, Any], use: IndexUse, package: str = "") -> Index:
    return Index(str(source["url"]), use, str(source.get("name")), package=package)


def _options(value: Any) -> list[dict[str, Any]]:
    values = value if isinstance(value, list) else [value]
    return [item if isinstance(item, dict) else {"version": item} for item in values]


def _lines(
    toml: TomlFile, keys: tuple[str, ...], value: Any, sources: dict[str, Any]
) -> list[Line]:
    lines = []
    for option in _options(value):
        marker = _marker(option)
        if not pip_lines.may_hold(marker):
            continue
        if source := sources.get(str(option.get("source")).lower()):
            index = _index(source, IndexUse.ONE_PACKAGE, normalised(keys[-1]))
            lines.append(replace(toml.line(pip_lines.extra_index(index.url), *keys), index=index))
        elif str(option.get("source", _PUBLIC_SOURCE)).lower() != _PUBLIC_SOURCE:
            problem = f"there is no source called {str(option['source'])!r}"
            raise toml.line("", *keys).fail(problem, "Add it as a [[tool.poetry.source]].")
        extras = option.get("extras")
        brackets = f"[{','.join(map(str, extras))}]" if isinstance(extras, list) and extras else ""
        place = pip_lines.from_place(keys[-1], brackets, option, bool(option.get("develop")))
        text = place or f"{keys[-1]}{brackets}{specifiers(str(option.get('version', '')))}"
        text = f"{text} ; {marker}" if marker and "path" not in option else text
        lines.append(toml.line(" ".join(text.split()), *keys))
    return lines


def _marker(option: dict[str, Any]) -> str:
    parts = [f"({option['markers']})"] if "markers" in option else []
    if "platform" in option:
        parts.append(f"sys_platform == '{option['platform']}'")
    for sign, version in _CLAUSE.findall(specifiers(str(option.get("python", "")))):
        name = "python_full_version" if version.count(".") > 1 else "python_version"
        parts.append(f"{name} {sign} '{version}'")
    return " and ".join(parts)
