"""A project's cudaenv.lock: for committing, so it has no local path and no time."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from cudaenv.binding import component_record
from cudaenv.errors import FormatError
from cudaenv.model import Binding, Kind, Pinned, Request
from cudaenv.projects.lock import format_2, format_3
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.system import textfile, yamlfile

if TYPE_CHECKING:  # the doctor reads a lock, and need not load the readers of projects
    from cudaenv.projects.project import Project

NAME = "cudaenv.lock"
FORMAT = 3
_MERGE_MARKER = re.compile(r"(?m)^(<{7}|={7}|>{7})( |$)")
_KEYS = ("format", "build-only", "prepend-bin", "always", "for-building", "components", "packages")


class ProjectLock(NamedTuple):
    components: Mapping[Kind, Pinned] = MappingProxyType({})
    build_only: bool = False
    prepend_bin: bool = False
    own: frozenset[Kind] = frozenset()  # those that come with the environment's packages
    always: bool = False
    for_building: bool = False
    packages: Resolution | None = None  # format 1 has none
    format: int = FORMAT

    def is_for(self, project: "Project") -> bool:
        """Whether its packages were chosen for the lines that the project has now."""
        if self.packages is None or self.format < FORMAT:
            return self.packages is not None and self.packages.inputs == format_2.inputs_of(project)
        return self.packages.inputs == format_3.inputs_of(project, not self.packages.lists_packages)

    def differences(self, binding: Binding | None) -> list[str]:
        """How a binding departs from the lock. The same version from elsewhere does not."""
        bound = binding.components if binding else {}
        lines = []
        for kind in Kind:
            locked, there = (
                pin.version if pin else "none"
                for pin in (self.components.get(kind), bound.get(kind))
            )
            if locked != there:
                lines.append(f"{kind.label}: locked {locked}, bound {there}")
        if binding and binding.request.build_only != self.build_only:
            lines.append(
                f"build-only: locked {self.build_only}, bound {not self.build_only}".lower()
            )
        return lines

    def request(self, binding: Binding | None, settings: Mapping[str, str]) -> Request | None:
        """The `bind` that ends those differences. `settings` may say where a component is."""
        if not self.components:
            return None
        wanted = dict.fromkeys(binding.components, "none") if binding else {}
        wanted |= {Kind.CUDNN: "none"}  # it would come along with a toolkit that has one inside
        for kind, pin in self.components.items():
            place = settings.get(str(kind), "")
            wanted[kind] = (
                place if os.path.isabs(place) and os.path.exists(place) else str(pin.version)
            )
        gpus = binding.request.gpus if binding else ()
        return Request(
            wanted, self.build_only, self.prepend_bin, False, self.always, gpus, self.for_building
        )


def from_binding(binding: Binding | None, packages: Resolution | None = None) -> ProjectLock:
    if binding is None:
        return ProjectLock(packages=packages)
    components = {kind: pin._replace(path=Path()) for kind, pin in binding.components.items()}
    home, request = os.path.realpath(binding.environment), binding.request
    own = (kind for kind, pin in binding.components.items() if pin.path.is_relative_to(home))
    flags = request.build_only, request.prepend_bin
    return ProjectLock(
        components, *flags, frozenset(own), request.always, request.for_building, packages
    )


def dumps(lock: ProjectLock) -> str:
    flags = {"always": lock.always, "for-building": lock.for_building}
    added: dict[str, object] = {name: True for name, is_on in flags.items() if is_on}
    if lock.packages:
        added["packages"] = format_3.write(lock.packages)
    return yamlfile.dump(
        "The exact versions of this project, written by `cudaenv sync`. Commit this file.",
        {
            "format": FORMAT,
            "build-only": lock.build_only,
            "prepend-bin": lock.prepend_bin,
            "components": {
                str(kind): component_record.write(pin) | ({"own": True} if kind in lock.own else {})
                for kind, pin in lock.components.items()
            },
            **added,
        },
    )


def read(folder: Path) -> ProjectLock | None:
    if not os.path.lexists(folder / NAME):
        return None
    try:
        return _read(folder / NAME)
    except FormatError as error:
        error.hint = error.hint or "Restore it from version control, or delete it to get a new one."
        raise


def _read(path: Path) -> ProjectLock:
    text = textfile.read(path)
    if marker := _MERGE_MARKER.search(text):
        number = text.count("\n", 0, marker.start()) + 1
        raise FormatError(
            f"{path}:{number}: it has the markers of a merge conflict",
            f"Take one side whole, as with `git checkout --ours {NAME}`, and run `cudaenv sync`.",
        )
    root = yamlfile.parse(text, path, with_paths=True)
    root["format"].check_format(FORMAT)
    given = root.settings(_KEYS)
    components, own = {}, set()
    for key, node in root["components"].pairs():
        node.settings((*component_record.KEYS, "own"))
        components[component_record.read_kind(key)] = component_record.read(node)
        if node.get("own").value and node["own"].boolean():
            own.add(component_record.read_kind(key))
    flags = root["build-only"].boolean(), root["prepend-bin"].boolean()
    always, for_building = (
        key in given and given[key].boolean() for key in ("always", "for-building")
    )
    number = int(root["format"].text())
    read_packages = format_3.read if number == FORMAT else format_2.read
    packages = read_packages(given["packages"]) if "packages" in given else None
    return ProjectLock(components, *flags, frozenset(own), always, for_building, packages, number)
