"""When the lines of a file were written, as far as git knows."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timezone
from pathlib import Path
from typing import NamedTuple

from cudaenv.projects.contents import StatedDay
from cudaenv.projects.readers import registry
from cudaenv.projects.requirement import Line
from cudaenv.system import files, git

_log = logging.getLogger(__name__)

_MOST_FILES = 10
_MOST_PATHS = 200
_LAST_SECOND = 1 << 33
_LAST_COMMIT = ("log", "-1", "--no-show-signature", "--format=%H %at")
# With an empty --ignore-revs-file, git would still open the file that its settings name.
_BLAME = ("blame", "--line-porcelain", "--no-textconv", "-w", "-M", "--no-ignore-revs-file")
_BLAMED_LINE = re.compile(r"(?ms)^([0-9a-f]{40,64}) \d+ \d+.*?^author-time (\d+)$.*?^\t([^\n]*)")


class History(NamedTuple):
    newest: StatedDay | None
    git_failure: str = ""  # git's own reason, if it could not date each line


def of_lines(lines: Iterable[Line]) -> History:
    """Lines that are not committed do not count: a local edit does not make a project new."""
    by_file: dict[Path, list[Line]] = {}
    for line in lines:
        by_file.setdefault(line.path, []).append(line)
    found = [_of_file(path, wanted) for path, wanted in list(by_file.items())[:_MOST_FILES]]
    failure = next((history.git_failure for history in found if history.git_failure), "")
    return History(_newest(history.newest for history in found), failure)


def last_change(folder: Path, paths: Sequence[Path]) -> date | None:
    """Of any of these files. In a shallow clone it may be later than the true day."""
    if not paths or not _is_in_repository(paths[0]):
        return None
    names = [f":(literal){path}" for path in paths[:_MOST_PATHS]]
    seconds = (git.ask(folder, *_LAST_COMMIT, "--", *names) or "").strip().partition(" ")[2]
    return _day(seconds) if seconds.isdecimal() else None


def _is_in_repository(path: Path) -> bool:
    return any(os.path.exists(top / ".git") for top in path.parents)


def _newest(days: Iterable[StatedDay | None]) -> StatedDay | None:
    return max(filter(None, days), key=lambda stated: stated.day, default=None)


def _of_file(path: Path, lines: list[Line]) -> History:
    folder = path.parent
    if not _is_in_repository(path):
        _log.debug("%s is in no git repository", path)
        return History(None)
    try:
        # git refuses another user's repository, and only the user may declare that one safe.
        last_commit = git.output_of(folder, *_LAST_COMMIT, "--", path.name)
        shallow = git.output_of(folder, "rev-parse", "--git-path", "shallow").strip()
    except git.GitError as error:
        return History(None, str(error))
    commit, _, seconds = last_commit.strip().partition(" ")
    if not seconds.isdecimal():
        _log.debug("%s is not committed", path)
        return History(None)
    # A shallow clone gives each older line the date of the commit where its history was cut.
    cut = set(files.text_of(folder / shallow).split())
    try:
        blame = git.output_of(folder, *_BLAME, "HEAD", "--", path.name)
    except git.GitError as error:
        _log.debug("%s has no blame, as in a partial clone, so its last commit counts", path)
        return History(None if commit in cut else StatedDay(lines[0], _day(seconds)), str(error))
    return History(_newest(_dated(path, lines, blame, cut)))


def _dated(path: Path, lines: list[Line], blame: str, cut: set[str]) -> Iterator[StatedDay]:
    by_place: dict[tuple[int, str], date] = {}
    by_text: dict[str, date] = {}  # for lines that an edit has moved
    for number, (commit, seconds, text) in enumerate(_BLAMED_LINE.findall(blame), 1):
        if commit not in cut:
            key = text.strip().removeprefix("\ufeff")
            by_place[number, key] = _day(seconds)
            by_text[key] = min(_day(seconds), by_text.get(key, date.max))
    texts = dict(enumerate(registry.text_of(path).split("\n"), 1))
    for line in lines:
        key = texts.get(line.number, "").strip()
        if day := by_place.get((line.number, key)) or by_text.get(key):
            yield StatedDay(line, day)


def _day(seconds: str) -> date:
    return datetime.fromtimestamp(min(int(seconds), _LAST_SECOND), timezone.utc).date()
