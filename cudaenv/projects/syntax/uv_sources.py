"""uv's indexes and sources in a pyproject.toml, as lines for pip."""

import os
from dataclasses import replace
from glob import glob
from typing import Any

from cudaenv.environments import uv_settings
from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.names import normalised
from cudaenv.packages.pip_syntax import parsed
from cudaenv.projects.requirement import Line
from cudaenv.projects.syntax import pip_lines
from cudaenv.projects.syntax.toml_lines import TomlFile
from cudaenv.system import files
from cudaenv.system.textfile import LARGEST_FILE

_UV = ("tool", "uv")


class UvSources:
    def __init__(self, toml: TomlFile) -> None:
        self._toml = toml
        self._indexes = [index for index in toml.tables(*_UV, "index") if "url" in index]
        self._sources = {normalised(k): v for k, v in toml.get(dict, *_UV, "sources").items()}

    def general_indexes(self) -> list[Line]:
        """Those that serve every package."""
        toml = self._toml
        use = uv_settings.use_of_extras(toml.get(dict, *_UV))
        lines = [self._index_line(i, use) for i in self._indexes if not i.get("explicit")]
        if url := toml.get(str, *_UV, "index-url"):
            lines.append(toml.line_with(url, pip_lines.option("--index-url", url)))
        for line in toml.strings(*_UV, "extra-index-url"):
            text = pip_lines.extra_index(line.text)
            lines.append(replace(line, text=text, index=Index(line.text, use)))
        for line in toml.strings(*_UV, "find-links"):
            lines.append(replace(line, text=pip_lines.option("--find-links", line.text)))
        return lines

    def apply(self, line: Line, *extras: str) -> list[Line]:
        """The lines that install a requirement of these extras or groups from its source."""
        requirement = parsed(line.text)
        source = self._source_of(normalised(requirement.name), extras) if requirement else None
        if requirement is None or source is None:
            return [line]
        if "index" in source:
            named = [index for index in self._indexes if index.get("name") == source["index"]]
            if not named:
                problem = f"there is no index called {str(source['index'])!r}"
                raise line.fail(problem, "Add it to this file as a [[tool.uv.index]].")
            package = normalised(requirement.name)
            return [*(self._index_line(i, IndexUse.ONE_PACKAGE, package) for i in named), line]
        if source.get("workspace"):
            source = self._workspace_member(normalised(requirement.name))
        brackets = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        text = pip_lines.from_place(
            requirement.name, brackets, source, bool(source.get("editable"))
        )
        if text and requirement.marker and "path" not in source:
            text += f" ; {requirement.marker}"
        return [replace(line, text=text or line.text)]

    def _source_of(self, name: str, extras: tuple[str, ...]) -> dict[str, Any] | None:
        value = self._sources.get(name, [])
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise self._toml.wrong_type(dict, *_UV, "sources", name)
            only_for = normalised(str(source.get("extra", source.get("group", ""))))
            if only_for in ("", *extras) and pip_lines.may_hold(str(source.get("marker", ""))):
                return source
        return None

    def _index_line(self, table: dict[str, Any], use: IndexUse, package: str = "") -> Line:
        index, url = uv_settings.index_of(table, use, self._toml.path.parent), str(table["url"])
        line = self._toml.line_with(url, pip_lines.option(index.flag, url))
        return replace(line, index=index._replace(use=use, package=package) if package else index)

    def _workspace_member(self, name: str) -> dict[str, Any]:
        top = self._toml.path.parent
        for pattern in self._toml.strings(*_UV, "workspace", "members"):
            for folder in sorted(glob(pattern.text, root_dir=top)):
                path = top / folder / "pyproject.toml"
                if os.path.isfile(path):
                    member = TomlFile(path, files.text_of(path, LARGEST_FILE))
                    if normalised(member.get(str, "project", "name")) == name:
                        return {"path": folder, "editable": True}
        return {}
