"""The `packages` of a lock, in the format that is written."""

import re
from datetime import date
from typing import TYPE_CHECKING, Any

from cudaenv.binding.component_record import checked
from cudaenv.errors import UsageError
from cudaenv.machine import gpu_names
from cudaenv.names import normalised
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import (
    DEFAULT_INDEX,
    Built,
    CondaEntry,
    InferredEntry,
    MovedEntry,
    Options,
    PipEntry,
    Resolution,
)
from cudaenv.system.digests import digest_of
from cudaenv.system.yamlfile import Node

if TYPE_CHECKING:  # the doctor reads a lock, and need not load the readers of projects
    from cudaenv.projects.project import Project

TODAY = "today"
# These reach conda, pip and uv, so none can be an option, a path or a second line.
CHANNEL = re.compile(r"\w[\w.-]*(/label/\w[\w.-]*)?", re.ASCII)
_CHANNEL_OR_LABEL = re.compile(f"({places.LOCAL})?{CHANNEL.pattern}", re.ASCII)
_WORD = re.compile(r"\w[\w.+!-]*", re.ASCII)
_PRINTABLE = re.compile(r"[^\0-\x1f\x7f-\x9f]*")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_FILE_IN_PROJECT = re.compile(r"(?!/|(.*/)?\.\.(/|$))[^\0\n]+")
_KEYS = ("as-of", "python", "machine", "inputs", "options", "inferred", "upgraded", "gpus", "moved")
_MOVED_KEYS = ("package", "from", "to", "pin", "reason")
_INFERRED_KEYS = ("package", "versions", "origin", "repair")


def inputs_of(project: "Project", is_for_venv: bool = False) -> str:
    """A digest of all in the package files that chooses the packages.

    It is the same in every clone. For a `.venv`, uv follows the hashes and commits of uv.lock.
    """
    project = project.stated
    pip, other = project.pip, None if is_for_venv else project.lock
    lines = [
        *(line.text for line in project.channels),
        *(requirement.line.text for requirement in project.dependencies),
        *(line for line in (*pip.lines, *pip.constraint_lines) if not line.startswith("-c ")),
    ]
    parts = [
        sorted(set(lines)),
        [line.text for line in (*project.channels, *pip.indexes)],  # their order counts
        [(places.label_of_index(index), index.use.value, index.package) for index in pip.declared],
        pip.locked_lines,
        pip.override_lines,
        other and (sorted(other.hashes.items()), sorted(other.addresses.items())),
        project.image and project.image.line.text,
    ]
    return digest_of(parts)[:32]


def write(resolution: Resolution) -> dict[str, Any]:
    options = resolution.options
    remembered = {
        "file": options.file,
        "extras": list(options.extras),
        "python": options.python,
        "as-of": options.as_of,
        "entry": list(options.entries),
        "port": options.port,
        "settings": options.settings,
    }
    return _stated(
        {
            "as-of": str(resolution.day or TODAY),
            "python": str(resolution.python or ""),
            "machine": resolution.machine,
            "inputs": resolution.inputs,
            "options": _stated(remembered),
            "inferred": list(map(_write_inferred, resolution.inferred)),
            "upgraded": list(resolution.upgraded),
            "gpus": list(resolution.gpus),
            "moved": [_stated(dict(zip(_MOVED_KEYS, e, strict=True))) for e in resolution.moved],
            "conda": list(map(_write_conda, resolution.conda)),
            "pip": list(map(_write_pip, resolution.pip)),
        }
    )


def _write_inferred(entry: InferredEntry) -> dict[str, Any]:
    return _stated(dict(zip(_INFERRED_KEYS, entry, strict=True)))


def _write_conda(entry: CondaEntry) -> dict[str, Any]:
    keys = ("name", "version", "build", "channel", "sha256")
    return _stated({key: getattr(entry, key) for key in keys})


def _write_pip(entry: PipEntry) -> dict[str, Any]:
    texts = {key: getattr(entry, key) for key in ("name", "version", "index", "address", "commit")}
    return _stated(texts | {"built": entry.built.value, "sha256": list(entry.sha256)})


def _stated(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def read(node: Node) -> Resolution:
    node.settings((*_KEYS, "conda", "pip"))
    _refuse_repeats(node.get("conda"))
    _refuse_repeats(node.get("pip"))
    return Resolution(
        day_in(node["as-of"]),
        node["python"].version() if node.get("python").value else None,
        node["machine"].text(),
        node["inputs"].text(),
        tuple(map(_read_conda, node.get("conda").items())),
        tuple(map(_read_pip, node.get("pip").items())),
        _read_options(node.get("options")),
        inferred=tuple(map(_read_inferred, node.get("inferred").items())),
        moved=tuple(map(_read_moved, node.get("moved").items())),
        gpus=tuple(map(_read_gpu, node.get("gpus").items())),
        upgraded=tuple(checked(item, _WORD) for item in node.get("upgraded").items()),
    )


def day_in(node: Node) -> date | None:
    try:
        return None if node.text() == TODAY else date.fromisoformat(node.text())
    except ValueError:
        raise node.fail(f"{node.text()!r} is not a date") from None


def _refuse_repeats(entries: Node) -> None:
    """As a merge may leave them."""
    seen = set()
    for entry in entries.items():
        if (name := entry["name"].text()) in seen:
            raise entry.fail(f"{name!r} is listed twice")
        seen.add(name)


def _optional(node: Node, form: re.Pattern[str]) -> str:
    return checked(node, form) if node.value else ""


def _read_inferred(node: Node) -> InferredEntry:
    node.settings(_INFERRED_KEYS)
    return InferredEntry(*(node.get(key).text() for key in _INFERRED_KEYS))


def _read_moved(node: Node) -> MovedEntry:
    node.settings(_MOVED_KEYS)
    return MovedEntry(*(_optional(node.get(key), _PRINTABLE) for key in _MOVED_KEYS))


def _read_gpu(node: Node) -> str:
    try:
        gpu_names.parse(node.text())
    except UsageError as error:
        raise node.fail(error.message) from None
    return node.text()


def _read_conda(node: Node) -> CondaEntry:
    node.settings(("name", "version", "build", "channel", "sha256"))
    name, version, build = (checked(node[key], _WORD) for key in ("name", "version", "build"))
    return CondaEntry(
        name,
        version,
        build,
        checked(node["channel"], _CHANNEL_OR_LABEL),
        checked(node["sha256"], _SHA256),
    )


def _read_pip(node: Node) -> PipEntry:
    node.settings(("name", "version", "index", "address", "commit", "built", "sha256"))
    index, address, built = (node.get(key).text() for key in ("index", "address", "built"))
    for key, text in (("index", index), ("address", address)):
        if text and not places.is_label(text) and (key, text) != ("index", DEFAULT_INDEX):
            raise node[key].fail(f"{text!r} is not allowed here")
    if built not in (how.value for how in Built):
        raise node["built"].fail(f"{built!r} is not a way to build a package")
    entry = PipEntry(
        normalised(checked(node["name"], _WORD)),
        _optional(node.get("version"), _WORD) if address else checked(node["version"], _WORD),
        index,
        address,
        _optional(node.get("commit"), _COMMIT),
        tuple(checked(item, _SHA256) for item in node.get("sha256").items()),
        Built(built),
    )
    if not entry.sha256 and not (address and entry.commit):
        raise node.fail(f"{entry.name} has no `sha256`")
    return entry


def _read_options(node: Node) -> Options:
    node.settings(("file", "extras", "python", "as-of", "entry", "port", "settings"))
    return Options(
        _optional(node.get("file"), _FILE_IN_PROJECT),
        tuple(item.text() for item in node.get("extras").items()),
        node.get("python").text(),
        node.get("as-of").text(),
        tuple(checked(item, _FILE_IN_PROJECT) for item in node.get("entry").items()),
        node.get("settings").text(),
        bool(node.get("port").value) and node["port"].boolean(),
    )
