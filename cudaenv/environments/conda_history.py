"""conda-meta/history, where conda notes each command and the packages that it named."""

import re
from pathlib import Path

from cudaenv.system import files

NAME = "conda-meta/history"
_OURS = re.compile(r"(?m)^# cmd: .* install --yes --prefix ")
_SPECS = re.compile(r"(?m)^# (?:update|install|create) specs: \[(.*)\]")
_NAME_IN_SPEC = re.compile(r"""(?:^|, ?)u?['"](?:[^'"]*::)?([\w.+-]+)""")


def named_by_hand(prefix: Path) -> set[str]:
    """The packages that the user has asked conda for, and not `sync`."""
    entries = files.text_of(prefix / NAME).split("==> ")
    lists = (found for e in entries if not _OURS.search(e) for found in _SPECS.findall(e))
    return {name for specs in lists for name in _NAME_IN_SPEC.findall(specs)}
