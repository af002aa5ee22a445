"""An environment's lockfile: the truth about its binding."""

import os
import re
from pathlib import Path

from cudaenv.binding import component_record
from cudaenv.binding.component_record import checked, read_kind
from cudaenv.errors import FormatError, NewerFormatError
from cudaenv.model import Binding, Change, Request
from cudaenv.system import yamlfile
from cudaenv.system.yamlfile import Node

FORMAT = 2
_VIEW = re.compile(r"[0-9a-f]{12}")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NOT_A_BYTE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_OWN_FILE = re.compile(
    r"(bin|etc/(conda|cudaenv)/(de)?activate\.d|lib/python[\d.]+t?/site-packages)/[\w~+][\w.+-]*"
)


def _written(change: Change) -> str | dict[str, str]:
    if change.separator:
        return {"prepend": change.value, "separator": change.separator}
    return {"default": change.value} if change.is_default else change.value


def dumps(binding: Binding) -> str:
    request = binding.request
    return yamlfile.dump(
        "Written by `cudaenv bind`. To change the binding, run that again.",
        {
            "format": FORMAT,
            "environment": str(binding.environment),
            "asked": {str(kind): wanted for kind, wanted in request.wanted.items()},
            "build-only": request.build_only,
            "prepend-bin": request.prepend_bin,
            **({"always": True} if request.always else {}),
            **({"for-building": True} if request.for_building else {}),
            **({"gpus": list(request.gpus)} if request.gpus else {}),
            "components": {
                str(kind): component_record.write(pin, with_path=True)
                for kind, pin in binding.components.items()
            },
            "view": binding.view,
            "plan": {change.name: _written(change) for change in binding.plan},
            "files": dict(binding.files),
        },
    )


def _plain(node: Node) -> str:
    if "\0" in node.text():
        raise node.fail("a value has a NUL character")
    if _NOT_A_BYTE.search(node.text()):
        raise node.fail("a value has an escape sequence that is not a valid character")
    return node.text()


def _change(key: Node, value: Node) -> Change:
    name = checked(key, _VARIABLE)
    if value.is_mapping and "default" in value.mapping():
        return Change(name, _plain(value["default"]), is_default=True)
    if value.is_mapping:
        return Change(name, _plain(value["prepend"]), _plain(value["separator"]))
    return Change(name, _plain(value))


def parse(root: Node) -> Binding:
    root["format"].check_format(FORMAT)
    return Binding(
        environment=Path(_plain(root["environment"])),
        request=Request(
            {read_kind(key): _plain(value) for key, value in root["asked"].pairs()},
            build_only=root["build-only"].boolean(),
            prepend_bin=root["prepend-bin"].boolean(),
            always="always" in root.mapping() and root["always"].boolean(),
            gpus=tuple(map(_plain, root.get("gpus").items())),
            for_building="for-building" in root.mapping() and root["for-building"].boolean(),
        ),
        components={
            read_kind(key): component_record.read(value, Path(_plain(value["path"])))
            for key, value in root["components"].pairs()
        },
        view=checked(root["view"], _VIEW),
        plan=tuple(_change(key, value) for key, value in root["plan"].pairs()),
        files={checked(key, _OWN_FILE): value.text() for key, value in root["files"].pairs()},
    )


def read(path: Path) -> Binding | None:
    """None where the environment is not bound."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        pass  # reported below
    try:
        return parse(yamlfile.load(path, with_paths=True))
    except NewerFormatError:
        raise
    except FormatError as error:
        raise FormatError(
            f"the lockfile is damaged: {error.message}",
            "The hooks still work. `cudaenv bind` writes a new one, and keeps a copy of this one.",
        ) from None
