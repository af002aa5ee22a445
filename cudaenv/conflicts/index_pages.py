"""The releases on a package's page in an index, as JSON or as HTML."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from html.parser import HTMLParser
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version as PipVersion

from cudaenv.system.http.options import Page
from cudaenv.versions import Version

ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.5"}


class Release(NamedTuple):
    version: PipVersion
    day: date | None = None
    url: str = ""  # of the file to read; empty if only the catalog lists the release
    file: str = ""
    can_be_installed: bool = True  # by this Python, with nothing to compile
    tags: frozenset[Tag] = frozenset()  # of its wheels

    def has_wheel_for(self, python: Version) -> bool:
        return any(_is_for(tag, python) for tag in self.tags)

    @property
    def is_compiled(self) -> bool:
        """Whether it has a wheel with machine code for this system."""
        return any(tag.platform != "any" and _is_for(tag, None) for tag in self.tags)


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: list[dict[str, Any]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name.removeprefix("data-"): value for name, value in attrs}
        if tag == "a" and (url := given.get("href")):
            name = unquote(urlsplit(url).path.rpartition("/")[2])
            self.files.append(given | {"filename": name, "url": url, "yanked": "yanked" in given})


def releases_on(page: Page, python: Version | None) -> list[Release]:
    """The final releases, oldest first. Raises ValueError for a page that lists no files."""
    if "json" in page.headers.get("Content-Type", ""):
        listed = dict(json.loads(page.body)).get("files")
    else:
        links = _Links()
        links.feed(page.body.decode(errors="replace"))
        listed = links.files
    if not isinstance(listed, list):
        raise ValueError(page.url)
    by_version: dict[PipVersion, list[Release]] = {}
    for file in listed:
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # such as an .egg
            release = _release(file, page.url, python)
            by_version.setdefault(release.version, []).append(release)
    return list(_one_of_each(by_version))


def _one_of_each(by_version: Mapping[PipVersion, list[Release]]) -> Iterator[Release]:
    for version, files in sorted(by_version.items()):
        if not version.is_prerelease and not version.local:
            # Sources beside wheels for other Pythons would have to be compiled.
            wheels = [file for file in files if file.file.endswith(".whl")]
            best = max(wheels or files, key=lambda file: file.can_be_installed)
            day = min(filter(None, (file.day for file in files)), default=None)
            yield best._replace(day=day, tags=frozenset(t for file in wheels for t in file.tags))


def _release(file: Mapping[str, Any], page: str, python: Version | None) -> Release:
    name = file["filename"]
    if name.endswith(".whl"):
        _, version, _, tags = parse_wheel_filename(name)
        fits = any(_is_for(tag, python) for tag in tags)
    else:
        version, fits, tags = parse_sdist_filename(name)[1], True, frozenset()
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(file.get("requires-python") or "")
        fits = fits and (python is None or allowed.contains(f"{python.series}.99"))
    uploaded = file.get("upload-time")
    day = date.fromisoformat(uploaded[:10]) if uploaded else None
    fits = fits and not file.get("yanked")
    return Release(version, day, urljoin(page, file["url"]), name, fits, tags)


def _is_for(tag: Tag, python: Version | None) -> bool:
    is_linux = "linux" in tag.platform and not tag.platform.startswith("musl")
    if tag.platform != "any" and not (is_linux and tag.platform.endswith(os.uname().machine)):
        return False
    if python is None:
        return True
    major, minor = python.series.parts
    if tag.abi == "abi3":
        return tag.interpreter in (f"cp{major}{older}" for older in range(minor + 1))
    return tag.interpreter in (f"py{major}", f"py{major}{minor}", f"cp{major}{minor}")
