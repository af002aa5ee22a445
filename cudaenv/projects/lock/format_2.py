"""The `packages` of a lock of format 2, which has versions, and neither hashes nor sources.

It also lists what its user had installed by hand.
"""

import re
from typing import TYPE_CHECKING

from cudaenv.binding.component_record import checked
from cudaenv.names import normalised
from cudaenv.projects.lock import format_3
from cudaenv.projects.lock.resolution import CondaEntry, PipEntry, Resolution
from cudaenv.projects.syntax import addresses
from cudaenv.projects.syntax.pip_lines import NO_DEPENDENCIES
from cudaenv.system.digests import digest_of
from cudaenv.system.yamlfile import Node

if TYPE_CHECKING:  # the doctor reads a lock, and need not load the readers of projects
    from cudaenv.projects.project import Project

_CONDA_PIN = re.compile(r"\w[\w.+-]*=[\w.+!]+=[\w.+]+", re.ASCII)
_PIP_PIN = re.compile(
    r"\w[\w.-]*(==\w[\w.+!]*| @ (\w+\+)?(https?|ssh|git)://([^\s$]|\$\{\w+\})+)", re.ASCII
)


def inputs_of(project: "Project") -> str:
    project = project.stated
    pip, other = project.pip, project.lock
    # Of the other tools' locks, that release read only uv's.
    unread = other.path if other and other.path.name != "uv.lock" else None
    of_unread = {pin.line.text for pin in pip.constraints if pin.line.path == unread}
    lines = [
        *(line.text for line in project.channels),
        *(requirement.line.text for requirement in project.dependencies),
        *(line for line in pip.lines if not line.startswith("-c ")),
        *pip.constraint_lines,
        *(line for line in pip.locked_lines if line not in of_unread),
        *pip.override_lines,
    ]
    lines = [line.removesuffix(NO_DEPENDENCIES) for line in lines]
    return digest_of(lines)[:32]


def read(node: Node) -> Resolution:
    node.settings(("as-of", "python", "machine", "inputs", "channels", "conda", "pip"))
    conda = (checked(item, _CONDA_PIN).split("=") for item in node.get("conda").items())
    return Resolution(
        format_3.day_in(node["as-of"]),
        node["python"].version() if node.get("python").value else None,
        node["machine"].text(),
        node["inputs"].text(),
        tuple(CondaEntry(name, version, build) for name, version, build in conda),
        tuple(_pip_entry(checked(item, _PIP_PIN)) for item in node.get("pip").items()),
        channels=tuple(checked(item, format_3.CHANNEL) for item in node.get("channels").items()),
    )


def _pip_entry(pin: str) -> PipEntry:
    name, _, address = pin.partition(" @ ")
    if address:
        return PipEntry(
            normalised(name), "", address=address, commit=addresses.revision_in(address)
        )
    name, _, version = pin.partition("==")
    return PipEntry(normalised(name), version)
