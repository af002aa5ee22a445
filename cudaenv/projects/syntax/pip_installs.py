"""The `pip install` commands of one image, which give one list of lines together."""

import re
from dataclasses import replace

from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import pip_lines
from cudaenv.projects.syntax.install_commands import Argument
from cudaenv.projects.syntax.pip_lines import PipLines
from cudaenv.projects.syntax.pip_options import EXTRA_INDEX, FIND_LINKS, MAIN_INDEX, NO_DEPS, PRE

_MIRROR = re.compile(r"/\+?simple/?$")
_EXACT = re.compile(r"===?([^,*+]+)(\+[^,]*)?")


class PipInstalls:
    def __init__(self, found: PipLines) -> None:
        self._found = found
        self._own_indexes: dict[str, Line] = {}  # by package: the address, at its line

    def add(self, lines: list[Line], options: list[Argument], of_image: list[Argument]) -> None:
        """`options` are the command's own. `of_image` hold for every command."""
        asked = self._with_includes(lines)
        packages = [entry for entry in asked.entries if _is_package(entry)]
        main = [option for option in options if option.flag == MAIN_INDEX][-1:]
        inherited = [o for o in of_image if packages and not (main and o.flag == MAIN_INDEX)]
        options = [*inherited, *(o for o in options if o.flag != MAIN_INDEX), *main]
        named = [d for d in asked.dependencies if not d.from_source and ".whl" not in d.line.text]
        self._forget_indexes_of_replaced(asked.dependencies)
        # With a second index, no line tells which package comes from which.
        sources = [*filter(None, map(_index_line, options)), *asked.indexes]
        if main and named and len(sources) == 1 and not _MIRROR.search(main[0].value.text):
            self._own_indexes |= {d.name: main[0].value for d in named}
            options.remove(main[0])
        flags = {option.flag: option.value for option in options if packages}
        first = list(filter(None, map(_index_line, options)))
        first += [replace(flags[PRE], text=PRE)] if PRE in flags else []
        alone = set(packages if NO_DEPS in flags else ())
        entries = [
            replace(e, text=f"{e.text} {NO_DEPS}") if e in alone else e for e in asked.entries
        ]
        self._found.install_later([*{line.text: line for line in first}.values(), *entries])

    def finish(self) -> None:
        """Puts the line of its index before each package that is tied to one."""
        found, entries = self._found, []
        names = {d.line: d.name for d in found.dependencies}
        for entry in found.entries:
            if url := self._own_indexes.pop(names.get(entry, ""), None):
                index = Index(url.text, IndexUse.ONE_PACKAGE, package=names[entry])
                entries.append(replace(url, text=pip_lines.extra_index(url.text), index=index))
                found.indexes.append(entries[-1])
                found.declare([index])
            entries.append(entry)
        found.entries = entries

    def _with_includes(self, lines: list[Line]) -> PipLines:
        found = self._found
        asked = PipLines(included=found.included, included_bytes=found.included_bytes)
        asked.add_lines(lines, ())
        found.included, found.included_bytes = asked.included, asked.included_bytes
        return asked

    def _forget_indexes_of_replaced(self, later: list[Requirement]) -> None:
        """pip keeps an installed build, unless a later command asks for another release."""
        earlier = {d.name: _exact_release(d) for d in self._found.dependencies}
        for d in later:
            if d.from_source or _exact_release(d) not in ("", earlier.get(d.name)):
                self._own_indexes.pop(d.name, None)


def _exact_release(requirement: Requirement) -> str:
    match = _EXACT.fullmatch(requirement.bounds)
    return match[1] if match else ""


def _is_package(entry: Line) -> bool:
    return not entry.text.startswith("-") or entry.text.startswith(("-e", "--editable"))


def _index_line(option: Argument) -> Line | None:
    """A main index becomes an extra one, so that it does not replace the user's own."""
    flag, value = option
    if flag in (MAIN_INDEX, EXTRA_INDEX) and value.text:
        return replace(value, text=pip_lines.extra_index(value.text))
    if flag == FIND_LINKS and "://" in value.text:
        return replace(value, text=pip_lines.option("-f", value.text))
    return None
