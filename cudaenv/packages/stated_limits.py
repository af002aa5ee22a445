"""The limits in a package's metadata that the installed versions break."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion
from packaging.version import Version as PipVersion

from cudaenv.packages.site import Requirement
from cudaenv.versions import Version

_FOR_DEVELOPERS = re.compile(
    r"dev|test|doc|lint|quality|typ(e|ing)|bench|example|^(ci|all|full)$|^min"
)


class BrokenLimit(NamedTuple):
    dependency: str
    bounds: str
    found: str
    extra: str = ""  # the smallest that states it; empty if it always holds

    def towards_fit(self, own_version: str) -> str:
        """What follows the package's name, for an installer to find a release that fits.

        It is an earlier one if the dependency is too old, and else a later one. Only with the
        extra does the installer see its limit.
        """
        found, named = Version.find(self.found), map(Version.find, self.bounds.split(","))
        is_too_old = found is not None and all(each and found < each for each in named)
        extra = f"[{self.extra}]" if self.extra else ""
        return f"{extra}{'<' if is_too_old else '>'}{own_version.partition('+')[0]}"


def is_for_users(requirement: Requirement) -> bool:
    return not _FOR_DEVELOPERS.search(requirement.extra)


def allows(bounds: SpecifierSet, version: str) -> bool:
    """A nightly or a vendor's build counts as its release. An odd version is allowed."""
    try:
        found = PipVersion(version)
    except InvalidVersion:
        return True
    return any(bounds.contains(each, True) for each in (found, found.base_version))


def broken(
    requirements: Sequence[Requirement],
    versions: Mapping[str, str],
    python: str,
    leading: Container[str] = (),
    is_asked_for: bool = False,
) -> Iterator[BrokenLimit]:
    """Nothing records which extras were asked for. So an extra's limit counts for a dependency
    that is among `leading`. For any other it counts if the user has asked for this package, and
    all of that extra is installed."""
    extras: dict[str, set[str]] = {}
    stated: dict[str, list[tuple[str, Requirement]]] = {}
    for requirement in requirements:
        extra = requirement.extra
        extras.setdefault(extra, set()).add(requirement.name)
        if requirement.name in versions and is_for_users(requirement):
            stated.setdefault(requirement.name, []).append((extra, requirement))
    for name, lines in stated.items():
        counting = {
            line.text.partition(";")[0] if extra else line.text: (extra, line)
            for extra, line in sorted(lines, key=lambda pair: -len(extras[pair[0]]))
            if not extra or name in leading or (is_asked_for and extras[extra] <= versions.keys())
        }
        judged = [
            (extra, str(allowed), allows(allowed, versions[name]))
            for extra, line in counting.values()
            if (allowed := line.bounds(python)) is not None
        ]
        failing = [(extra, bounds) for extra, bounds, is_met in judged if not is_met]
        # Extras are alternatives, such as one for each CUDA.
        is_one_met = any(extra and is_met for extra, _, is_met in judged)
        for extra, bounds in sorted(
            failing, key=lambda pair: (bool(pair[0]), len(extras[pair[0]]))
        ):
            if not extra or not is_one_met:
                yield BrokenLimit(name, bounds, versions[name], extra)
                break
