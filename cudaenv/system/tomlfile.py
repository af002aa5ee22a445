"""Reads TOML, and says where a mistake is."""

import re
import sys
from pathlib import Path
from typing import Any

from cudaenv.errors import FormatError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def parse(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise FormatError(f"{path} is nested too deeply", "Simplify the file.") from None
    except ValueError as error:
        problem, _, place = str(error).partition(" (at ")
        stated = re.match(r"line (\d+)", place)
        number = int(stated[1]) if stated else len(text.splitlines())
        hint = "Check the quotes, commas and brackets on this line and the one before it."
        if re.search("[\xa0\u2018\u2019\u201c\u201d]", text.split("\n")[number - 1]):
            hint = "It has a curly quote or a no-break space. Type a plain one there."
        raise FormatError(f"{path}:{number}: this is not valid TOML: {problem}", hint) from None
