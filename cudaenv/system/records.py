"""The small JSON files that only cudaenv writes. `run` imports this, so it stays light."""

from __future__ import annotations

from pathlib import Path

from cudaenv.errors import FormatError, NewerFormatError
from cudaenv.system import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FORMAT = 1


def dumps(content: dict[str, Any]) -> str:
    import json

    return json.dumps({"format": FORMAT} | content, indent=1) + "\n"


def write(path: Path, content: dict[str, Any]) -> None:
    files.write(path, dumps(content))


def read(path: Path, **fields: type) -> dict[str, Any] | None:
    """None if there is no such file. Each of `fields` must be there, with its type."""
    try:
        data = files.read_bytes(path)
        import json  # only now, since most environments have no such file

        content = json.loads(data)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise FormatError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise FormatError(f"{path} is damaged")
    if content["format"] > FORMAT:
        raise NewerFormatError(path, content["format"])
    if not all(isinstance(content.get(name), kind) for name, kind in fields.items()):
        raise FormatError(f"{path} is damaged")
    return content
