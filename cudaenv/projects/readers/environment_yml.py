"""conda's environment.yml."""

import os
from difflib import get_close_matches
from pathlib import Path

from cudaenv.errors import did_you_mean
from cudaenv.model import Kind
from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers.base import ProjectReader, Role
from cudaenv.projects.requirement import shortened
from cudaenv.projects.syntax import matchspec, selectors
from cudaenv.projects.syntax.yaml_lines import line_of, top_keys
from cudaenv.system import config, yamlfile
from cudaenv.system.yamlfile import Node

_KEYS = ("name", "channels", "dependencies", "variables", "prefix")
_SAMPLED_KEYS = 200
_MOST_WARNINGS = 10


class EnvironmentFileReader(ProjectReader):
    label = "an environment file"
    role = Role.ENVIRONMENT
    usual_names = r"(.*[-_.])?(environment|env|conda)([-_.].*)?\.ya?ml"

    def recognises(self, path: Path, text: str) -> bool:
        keys, name = top_keys(text), path.name.lower()
        if "dependencies" in keys:
            return True
        if get_close_matches("dependencies", keys[:_SAMPLED_KEYS], cutoff=0.8):
            return True
        if keys:
            return set(keys) <= set(_KEYS) and (
                "channels" in keys or name.startswith("environment")
            )
        is_empty = all(
            line.partition("#")[0].strip() in ("", "---", "...") for line in text.split("\n")
        )
        return is_empty and name.startswith("environment") and name.endswith((".yml", ".yaml"))

    def read(self, path: Path, text: str) -> FileContents:
        root, found = yamlfile.parse(selectors.apply(text, path), path), FileContents()
        for key, value in root.pairs():
            name = key.text().lower()
            if name == "name":
                found.name = line_of(value).text
            elif name == "channels":
                found.channels += map(line_of, selectors.selected(value))
            elif name == "dependencies":
                for item in selectors.selected(value):
                    _add_dependency(found, item)
            elif name == "variables":
                found.variables = {_variable(k): line_of(v).text for k, v in value.pairs()}
            elif name not in _KEYS and len(found.warnings) < _MOST_WARNINGS:
                found.warnings.append(_about_unknown_key(key, root))
        for channel in found.channels:
            if channel.text.startswith("-") or not channel.text:
                raise channel.fail(f"{channel.text!r} is not a channel", "Give a name or a URL.")
        return found


def _add_dependency(found: FileContents, item: Node) -> None:
    if item.is_mapping:
        for entries in item.settings(("pip",)).values():
            lines = (line_of(entry) for entry in selectors.selected(entries) if entry.value)
            found.pip.add_lines(lines, (os.path.realpath(item.path),))
    elif (line := line_of(item)).text:
        found.conda.append(matchspec.parse(line))


def _about_unknown_key(key: Node, root: Node) -> str:
    name = shortened(key.text())
    hint = did_you_mean(name, list(_KEYS))
    if name.lower() in map(str, Kind):
        hint = "That key belongs in cudaenv.yml. "
    error = key.fail(f"unknown key {name!r}", f"{hint}The keys are {', '.join(_KEYS)}.")
    if hint and "dependencies" not in root.mapping():
        raise error
    return f"{error.message}, which conda also ignores. {hint}".strip()


def _variable(key: Node) -> str:
    if not key.text().isidentifier():
        problem = f"{key.text()!r} is not a valid name for a variable"
        raise key.fail(problem, "Use letters, digits and _.")
    if key.text() in (config.LICENCE_VARIABLE, config.MIRROR_VARIABLE):
        raise key.fail(
            f"a project's files cannot set {key.text()}",
            "Remove that line. Only you can accept a licence or choose a mirror.",
        )
    return key.text()
