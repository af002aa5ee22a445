"""The files that tell uv which index serves which package."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cudaenv.environments.indexes import Index, IndexUse, expanded
from cudaenv.names import normalised

# Some servers answer 403 for a name that they lack, so that is judged elsewhere.
_LENIENT: dict[str, object] = {"ignore-error-codes": [403]}
_NAMED_LINE = re.compile(r"([A-Za-z0-9][\w.-]*)[^;@:/]*(;.*)?")


def name_in(line: str) -> str:
    """Of a line that asks an index for a package. Empty for an option, a path or an address."""
    found = _NAMED_LINE.fullmatch(line.partition(" --")[0])
    return normalised(found[1]) if found else ""


def settings(indexes: Sequence[Index], folder: Path) -> str:
    """A uv.toml."""
    tables = (_table(index, folder, _LENIENT) for index in indexes)
    return "".join(f"[[index]]\n{table}" for table in tables)


def project(lines: Sequence[str], indexes: Sequence[Index], folder: Path) -> str:
    """A pyproject.toml, the only file in which uv ties a package to an index. Empty if none is."""
    tied = {i.package: i for i in reversed(indexes) if i.use is IndexUse.ONE_PACKAGE}
    asked = [(name, marker) for name, marker in _names_and_markers(lines) if name in tied]
    if not asked:
        return ""
    required = _value([name + marker for name, marker in asked])
    text = f'[project]\nname = "cudaenv-request"\nversion = "0"\ndependencies = {required}\n'
    for name in dict(asked):
        text += f"[tool.uv.sources.{name}]\nindex = {_value(name)}\n[[tool.uv.index]]\n"
        text += _table(tied[name], folder, {"name": name, "explicit": True} | _LENIENT)
    return text


def _names_and_markers(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        if name := name_in(line):
            yield name, "".join(line.partition(" --")[0].partition(";")[1:])


def _table(index: Index, folder: Path, more: Mapping[str, object]) -> str:
    url = expanded(index.with_login)
    keys = {
        "url": url if ":" in url else str(folder / url),
        "format": "flat" if index.is_flat else "simple",
    }
    return "".join(f"{key} = {_value(value)}\n" for key, value in {**keys, **more}.items())


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # for texts, lists and truth, this is TOML too
