"""Text files that a person typed, on any system."""

import codecs
from pathlib import Path

from cudaenv.errors import FormatError
from cudaenv.system import files

LARGEST_FILE = 1 << 20


def read(path: Path, largest: int = LARGEST_FILE) -> str:
    try:
        data = files.read_bytes(path, largest + 1)
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    if len(data) > largest:
        raise FormatError(
            f"{path} is larger than {largest >> 20} MiB", "Check that it is the right file."
        )
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Both codecs are built in: root may read this as a user who cannot import from root's Python.
    text = data.decode("utf-16" if utf16 else "utf-8", "replace").removeprefix("\ufeff")
    return "\n".join(text.splitlines()) + "\n"
