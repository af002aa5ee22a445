"""conda-meta/history, where conda notes each command and the packages that it named."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cudaenv.system import files

NAME = "conda-meta/history"
_OURS = re.compile(r"(?m)^# cmd: .* install --yes --prefix ")
_SPECS = re.compile(r"(?m)^# (?:update|install|create) specs: \[(.*)\]")
_NAME_IN_SPEC = re.compile(r"""(?:^|, ?)u?['"](?:[^'"]*::)?([\w.+-]+)""")


def begin(prefix: Path) -> None:
    """This file is what makes a folder an environment for conda."""
    if not os.path.lexists(prefix / NAME):
        (prefix / NAME).parent.mkdir(parents=True, exist_ok=True)
        (prefix / NAME).touch()


def named_by_hand(prefix: Path) -> set[str]:
    """The packages that the user has asked conda for, and not `sync`."""
    entries = files.text_of(prefix / NAME).split("==> ")
    lists = (found for e in entries if not _OURS.search(e) for found in _SPECS.findall(e))
    return {name for specs in lists for name in _NAME_IN_SPEC.findall(specs)}


def was_begun_by_sync(prefix: Path) -> bool:
    """Whether the first packages came by a call of ours."""
    entries = files.text_of(prefix / NAME).split("==> ")
    return _OURS.search(next((entry for entry in entries if "\n+" in entry), "")) is not None


def restate_our_call(prefix: Path, specs: Sequence[str]) -> None:
    """conda would keep every exact build of that call through the user's later installs."""
    earlier, mark, last = files.text_of(prefix / NAME).rpartition("==> ")
    if _OURS.search(last):
        restated = _SPECS.sub(lambda _: f"# update specs: {list(specs)}", last)
        files.write(prefix / NAME, earlier + mark + restated)
