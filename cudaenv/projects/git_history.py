"""When the lines of a file were written, as far as git knows."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timezone
from pathlib import Path

from cudaenv.projects.contents import StatedDay
from cudaenv.projects.readers import registry
from cudaenv.projects.requirement import Line
from cudaenv.system import files, git

_log = logging.getLogger(__name__)

_MOST_FILES = 10
_LAST_SECOND = 1 << 33
_BLAMED_LINE = re.compile(r"(?ms)^([0-9a-f]{40,64}) \d+ \d+.*?^author-time (\d+)$.*?^\t([^\n]*)")


def newest_line(lines: Iterable[Line]) -> StatedDay | None:
    """Lines that are not committed do not count: a local edit does not make a project new."""
    by_file: dict[Path, list[Line]] = {}
    for line in lines:
        by_file.setdefault(line.path, []).append(line)
    dated: list[StatedDay] = []
    for path, wanted in list(by_file.items())[:_MOST_FILES]:
        dated += _dated(path, wanted)
    return max(dated, key=lambda stated: stated.day, default=None)


def _git(folder: Path, *arguments: str) -> str:
    return git.ask(folder, *arguments) or ""


def _dated(path: Path, lines: list[Line]) -> Iterator[StatedDay]:
    folder = path.parent
    if not any(os.path.exists(top / ".git") for top in path.parents):
        _log.debug("%s is in no git repository", path)
        return
    last_commit = _git(
        folder, "log", "-1", "--no-show-signature", "--format=%H %at", "--", path.name
    )
    if not last_commit:
        _log.debug("%s is not committed, or git cannot read its repository", path)
        return
    # A shallow clone gives each older line the date of the commit where its history was cut.
    shallow = _git(folder, "rev-parse", "--git-path", "shallow").strip()
    cut = set(files.text_of(folder / shallow).split())
    options = ("--line-porcelain", "--no-textconv", "-w", "-M", "--ignore-revs-file=")
    blamed = _BLAMED_LINE.findall(_git(folder, "blame", *options, "HEAD", "--", path.name))
    days: dict[str, date] = {}
    for commit, seconds, text in blamed:
        if commit not in cut:
            key = text.strip().removeprefix("\ufeff")
            days[key] = min(_day(seconds), days.get(key, date.max))
    texts = dict(enumerate(registry.text_of(path).split("\n"), 1))
    for line in lines:
        if day := days.get(texts.get(line.number, "").strip()):
            yield StatedDay(line, day)
    commit, _, seconds = last_commit.strip().partition(" ")
    if not blamed and commit not in cut and seconds.isdecimal():
        _log.debug("%s has no blame, as in a partial clone, so its last commit counts", path)
        yield StatedDay(lines[0], _day(seconds))


def _day(seconds: str) -> date:
    return datetime.fromtimestamp(min(int(seconds), _LAST_SECOND), timezone.utc).date()
