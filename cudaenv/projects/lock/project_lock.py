"""A project's cudaenv.lock: for committing, so it has no local path and no time."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from cudaenv.binding import component_record
from cudaenv.model import Binding, Kind, Pinned, Request
from cudaenv.projects.lock import locked_packages
from cudaenv.projects.lock.locked_packages import LockedPackages
from cudaenv.system import yamlfile

NAME = "cudaenv.lock"
FORMAT = 2
_KEYS = ("format", "build-only", "prepend-bin", "always", "for-building", "components", "packages")


class ProjectLock(NamedTuple):
    components: Mapping[Kind, Pinned] = MappingProxyType({})
    build_only: bool = False
    prepend_bin: bool = False
    own: frozenset[Kind] = frozenset()  # those that come with the environment's packages
    always: bool = False
    for_building: bool = False
    packages: LockedPackages | None = None  # format 1 has none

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


def from_binding(binding: Binding | None, packages: LockedPackages | None = None) -> ProjectLock:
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
        added["packages"] = locked_packages.write(lock.packages)
    return yamlfile.dump(
        "The exact versions of this project, written by `cudaenv sync`. Commit this file.",
        {
            "format": FORMAT if added else 1,  # so that an earlier cudaenv reads what it can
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
    root = yamlfile.load(folder / NAME, with_paths=True)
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
    packages = locked_packages.read(given["packages"]) if "packages" in given else None
    return ProjectLock(components, *flags, frozenset(own), always, for_building, packages)
