"""A project's cudaenv.yml."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from cudaenv.model import Kind, Request
from cudaenv.projects.requirement import Line
from cudaenv.projects.syntax.yaml_lines import line_of
from cudaenv.system import yamlfile

NAME = "cudaenv.yml"
FORMAT = 1
_FLAGS = ("build-only", "prepend-bin", "minimal", "always")
_SINGLE_CHOICES = ("as-of", "python", "file")
_LIST_CHOICES = ("extras", "gpu", "entry")


@dataclass(kw_only=True)
class ProjectSettings:
    settings: Request = field(default_factory=Request)
    setting_lines: dict[Kind, Line] = field(default_factory=dict)
    flag_lines: dict[str, Line] = field(default_factory=dict)  # those stated, true or false
    # The keys that are options of `sync` too. Each line's text is the value, a list with commas.
    choices: dict[str, Line] = field(default_factory=dict)
    infers: bool = True
    ports: bool = False


def path_in(folder: Path) -> Path | None:
    return next((p for p in (folder / NAME, folder / "cudaenv.yaml") if os.path.lexists(p)), None)


def read(path: Path) -> ProjectSettings:
    root, found = yamlfile.load(path), ProjectSettings()
    if root.get("format").value:
        root["format"].check_format(FORMAT)
    given = root.settings(
        (*map(str, Kind), *_FLAGS, *_SINGLE_CHOICES, *_LIST_CHOICES, "infer", "port", "format")
    )
    wanted = {}
    for kind in (kind for kind in Kind if str(kind) in given):
        node = given[str(kind)]
        text = wanted[kind] = line_of(node).text
        found.setting_lines[kind] = Line(node.path, node.line, f"{kind}: {text}")
        if "/" in text:
            wanted[kind] = os.path.normpath(path.parent / os.path.expanduser(text))
    for key, node in given.items():
        if key in _FLAGS:
            found.flag_lines[key] = Line(path, node.line, f"{key}: {node.text()}")
        elif key in _SINGLE_CHOICES:
            found.choices[key] = line_of(node)
        elif key in _LIST_CHOICES:
            text = ",".join(line_of(item).text for item in node.items())
            found.choices[key] = Line(path, node.line, text)
    flags = (flag in given and given[flag].boolean() for flag in _FLAGS)
    build_only, prepend_bin, minimal, always = flags
    found.settings = Request(wanted, build_only, prepend_bin, minimal, always)
    found.infers = "infer" not in given or given["infer"].boolean()
    if "port" in given:
        found.ports = given["port"].boolean()
        found.choices["port"] = Line(path, given["port"].line, str(found.ports))
    return found
