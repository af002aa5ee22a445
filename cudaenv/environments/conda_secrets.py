"""Keeps secrets off conda's command line, which every user of the machine can read.

conda also copies that line into the environment's history.
"""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cudaenv.system import files, masking

_CHANNEL = "--channel="
_PACKAGE_FILE = re.compile(r"\.(conda|tar\.bz2)(#|$)")


@contextmanager
def in_private_files(arguments: Sequence[str]) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The arguments without their secrets, and the variables that lead conda to those."""
    private = [word for word in arguments if "://" in word and masking.masked(word) != word]
    if not private:
        yield list(arguments), {}
        return
    channels = [word for word in private if word.startswith(_CHANNEL)]
    names = {word: f"cudaenv-private-{number}" for number, word in enumerate(channels, 1)}
    named = [_with_name(word, names) for word in arguments]
    has_private_spec = not set(private).isdisjoint(named)
    specs = [word for word in named if not word.startswith("-")] if has_private_spec else []
    words = [word for word in named if word not in specs]
    with tempfile.TemporaryDirectory(prefix="cudaenv-") as temporary:
        folder = Path(temporary)
        # Each of conda's programs takes a named list of channels in a channel's place.
        lists = {name: [word.removeprefix(_CHANNEL)] for word, name in names.items()}
        files.write(folder / "private.yml", json.dumps({"custom_multichannels": lists}))
        for number, path in enumerate(_users_settings()):
            (folder / f"own-{number:03}.yml").symlink_to(path)
        if specs:
            # As on its command line, conda does not solve for addresses alone.
            first = ["@EXPLICIT"] if all(map(_PACKAGE_FILE.search, specs)) else []
            files.write(folder / "specs.txt", "\n".join([*first, *specs, ""]))
            words.append(f"--file={folder}/specs.txt")
        yield words, {"CONDARC": temporary}


def _with_name(word: str, names: dict[str, str]) -> str:
    """For a channel, and for a package such as CHANNEL::numpy."""
    channel, colons, package = word.rpartition("::")
    if _CHANNEL + channel in names:
        return names[_CHANNEL + channel] + colons + package
    return _CHANNEL + names[word] if word in names else word


def _users_settings() -> list[Path]:
    """CONDARC names one file, or a folder of them."""
    if not (named := os.environ.get("CONDARC")):
        return []
    path = Path(named).expanduser().absolute()
    return [path] if path.is_file() else sorted([*path.glob("*.yml"), *path.glob("*.yaml")])
