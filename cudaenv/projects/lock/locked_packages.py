"""The part of a project's lock that has the date, the Python and the exact packages."""

import re
from datetime import date
from typing import Any, NamedTuple

from cudaenv.binding.component_record import checked
from cudaenv.system.yamlfile import Node
from cudaenv.versions import Version

KEYS = ("as-of", "python", "machine", "inputs", "channels", "conda", "pip")
TODAY = "today"
# These reach conda and pip, so none can be an option, a local path or a second line.
CHANNEL = re.compile(r"\w[\w.-]*(/label/\w[\w.-]*)?", re.ASCII)
CONDA_PIN = re.compile(r"\w[\w.+-]*=[\w.+!]+=[\w.+]+", re.ASCII)
# A pin with a variable never does: the project's own line is installed in its place.
PIP_PIN = re.compile(
    r"\w[\w.-]*(==\w[\w.+!]*| @ (\w+\+)?(https?|ssh|git)://([^\s$]|\$\{\w+\})+)", re.ASCII
)


class LockedPackages(NamedTuple):
    day: date | None  # None: they were the newest
    python: Version | None
    machine: str  # such as x86_64
    inputs: str  # a digest of the lines that they were chosen for
    channels: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()  # name=version=build
    pip: tuple[str, ...] = ()  # name==version, or name @ address

    @property
    def digest(self) -> str:
        import hashlib

        return hashlib.sha256(ascii((self.inputs, self.conda, self.pip)).encode()).hexdigest()


def write(packages: LockedPackages) -> dict[str, Any]:
    fields = {
        "as-of": str(packages.day or TODAY),
        "python": str(packages.python or ""),
        "machine": packages.machine,
        "inputs": packages.inputs,
        "channels": list(packages.channels),
        "conda": list(packages.conda),
        "pip": list(packages.pip),
    }
    return {key: value for key, value in fields.items() if value}


def read(node: Node) -> LockedPackages:
    node.settings(KEYS)
    return LockedPackages(
        _day(node["as-of"]),
        node["python"].version() if node.get("python").value else None,
        node["machine"].text(),
        node["inputs"].text(),
        tuple(checked(item, CHANNEL) for item in node.get("channels").items()),
        tuple(checked(item, CONDA_PIN) for item in node.get("conda").items()),
        tuple(checked(item, PIP_PIN) for item in node.get("pip").items()),
    )


def _day(node: Node) -> date | None:
    try:
        return None if node.text() == TODAY else date.fromisoformat(node.text())
    except ValueError:
        raise node.fail(f"{node.text()!r} is not a date") from None
