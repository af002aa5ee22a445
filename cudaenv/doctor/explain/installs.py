"""The failures of pip and uv whose fix depends on the package that they name."""

import re
from collections.abc import Iterator

from cudaenv.catalog import framework_wheels, import_names, release_dates
from cudaenv.conflicts import wishes
from cudaenv.conflicts.tracebacks import Raised
from cudaenv.conflicts.wishes import WishKind
from cudaenv.doctor.facts.values import Facts
from cudaenv.doctor.findings import Finding, FindingId, error
from cudaenv.doctor.fixes import installers
from cudaenv.doctor.fixes.steps import Advice, FixStep, Pip
from cudaenv.environments.base import Environment
from cudaenv.installers import torch_index
from cudaenv.names import normalised
from cudaenv.versions import Version

_NAME, _VERSION = r"[A-Za-z0-9][\w.-]{0,80}", r"\d[\w.]{0,30}(?:\+[\w.]{1,30})?"
_NOT_FOUND = re.compile(
    r"(?:No matching distribution found for|satisfies the requirement|there is no version of)"
    rf"\s+({_NAME})(?:\[[\w,-]*\])?(?:==({_VERSION}))?"
)
_IN_BUILD = re.compile(
    r"pip-build-env|build_meta\.py|_in_process\.py|[Gg]etting requirements to build"
    r"|setup\.py egg_info|/builds-v\d+/"
)
# The best sign first.
_BUILT = (
    re.compile(rf"/pip-(?:install|wheel)-\w+/({_NAME}?)(?:_[0-9a-f]{{32}})?/setup\.py"),
    re.compile(rf"Failed to (?:download and )?build ['`]({_NAME}(?:=={_VERSION})?)"),
    re.compile(rf"Collecting ({_NAME}(?:=={_VERSION})?)(?![\w.-]*\+(?:http|ssh|file))"),
)
_BUILD_TOOLS = ("setuptools", "wheel", "packaging", "ninja", "psutil")


def failure_in(
    text: str, raised: Raised | None, environment: Environment | None, facts: Facts | None
) -> Finding | None:
    found = _isolated_build(text, raised, facts) if raised else None
    found = found or _not_found(text, facts)
    if found and facts:
        found = found._replace(steps=tuple(installers.adapted(found.steps, facts)))
    return found and found._replace(environment=environment)


def _isolated_build(text: str, raised: Raised, facts: Facts | None) -> Finding | None:
    wish = wishes.wish_in(raised)
    if not (wish and wish.kind is WishKind.MODULE and _IN_BUILD.search(text)):
        return None
    needed = import_names.package_with(wish.name)
    if needed is None or "." in wish.name:
        return None
    built = next((found[-1] for form in _BUILT if (found := form.findall(text))), "")
    asked = re.findall(rf"Collecting ({re.escape(built)}=={_VERSION})", text)
    installed = {each.name for each in facts.packages.distributions} if facts else set()
    tools = [name for name in (needed, *_BUILD_TOOLS) if name not in installed]
    if needed == "setuptools":  # its last releases have no pkg_resources
        tools = ["setuptools<82", *(name for name in tools if name != needed)]
    steps: list[FixStep] = [Pip("install", tuple(tools))] if tools else []
    if built:
        steps.append(Pip("install", tuple(asked[-1:] or [built]), ("--no-build-isolation",)))
    else:
        steps.append(Advice("Then run the same install again, with --no-build-isolation."))
    message = (
        f"{built or 'a package'} imports {wish.name} as it is built, "
        "and the installer builds it where that is not installed"
    )
    return error(FindingId.INSTALL_FAILED, message, [f"seen: {raised.headline[:200]}"], steps)


def _not_found(text: str, facts: Facts | None) -> Finding | None:
    found = _NOT_FOUND.search(text)
    if found is None:
        return None
    name, version = normalised(found[1]), (found[2] or "").rstrip(".")
    asked = f"{name}=={version}" if version else name
    python = facts.installers.python if facts else None
    index = framework_wheels.index_of_tagged(name, version)
    message = f"the index has no {asked} for this Python and this system"
    if index:
        message = f"{asked} is only in the framework's own index"
    steps = list(_for_python(name, version, python))
    if index:
        index = index if facts else torch_index.on_mirror(index)
        steps.append(Pip("install", (asked,), ("--extra-index-url", index)))
    elif (meant := import_names.package_with(found[1])) and meant != name:
        message, steps = (
            f"{found[1]} is a module of the package {meant}",
            [Pip("install", (meant,))],
        )
    general = Advice(
        "Check the name and the version. An old release has wheels only for old Pythons."
    )
    return error(FindingId.INSTALL_FAILED, message, [f"seen: {found[0]}"], steps or [general])


def _for_python(name: str, version: str, python: Version | None) -> Iterator[FixStep]:
    asked = Version.find(version)
    same = (
        r
        for r in reversed(release_dates.releases_of(name))
        if asked and r.version.startswith(asked)
    )
    release = next(same, None)
    oldest, newest = (release.oldest_python, release.newest_python) if release else (None, None)
    if oldest and newest and not (python and oldest <= python.series <= newest):
        yield Advice(
            f"{name} {asked} has wheels for Python {oldest} to {newest} only. "
            "With another, make a new environment first:\n"
            f"conda create -n NAME python={newest}"
        )
