"""YAML as plain text with line numbers. `11.10` stays `11.10`, and nothing is constructed."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from cudaenv.errors import FormatError, NewerFormatError, did_you_mean
from cudaenv.system import textfile
from cudaenv.versions import Version

_DEEPEST = 30
_USUAL_CAUSES = {
    "\xa0": "It has a no-break space, probably pasted from a web page. Type a normal space there.",
    "```": "Remove the lines of backticks.",
    "": "Check the indentation (spaces, not tabs), and quote values that have : or { in them.",
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True, eq=False)
class Node:
    path: Path
    line: int
    value: str | list[Node] | list[tuple[Node, Node]]
    is_mapping: bool = False

    def fail(self, problem: str, hint: str = "") -> FormatError:
        return FormatError(f"{self.path}:{self.line}: {problem}", hint)

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.fail("expected one value here", "Put text that has { or [ in quotes.")
        return self.value

    def version(self) -> Version:
        if version := Version.parse(self.text()):
            return version
        raise self.fail(f"{self.text()!r} is not a version", "Write it like 11.8.")

    def boolean(self) -> bool:
        if self.text().lower() not in _BOOLEANS:
            raise self.fail(f"{self.text()!r} is neither true nor false", "Write true or false.")
        return _BOOLEANS[self.text().lower()]

    def items(self) -> list[Node]:
        """A list. One bare value counts as a list of one."""
        if self.is_mapping:
            raise self.fail("expected a list here", "Start each entry with a dash.")
        if isinstance(self.value, str):
            return [self] if self.value else []
        return [item for item in self.value if isinstance(item, Node)]

    def pairs(self) -> list[tuple[Node, Node]]:
        if not self.is_mapping and self.value != "":
            raise self.fail("expected `key: value` lines here", "Put a space after each colon.")
        return [pair for pair in self.value if isinstance(pair, tuple)]

    def mapping(self) -> Mapping[str, Node]:
        return self._by_key

    @cached_property
    def _by_key(self) -> dict[str, Node]:
        return {key.text(): value for key, value in self.pairs()}

    def settings(self, allowed: Collection[str]) -> dict[str, Node]:
        """A mapping that a person typed: case and `_` do not matter, and each key is known."""
        found = {}
        for key, value in self.pairs():
            name = key.text().strip().lower().replace("_", "-")
            if name not in allowed:
                hint = did_you_mean(name, list(allowed)) + f"The keys are {', '.join(allowed)}."
                raise key.fail(f"unknown key {key.text()!r}", hint)
            if name in found:
                raise key.fail(f"{name} is given twice", "Remove one of the two lines.")
            found[name] = value
        return found

    def __getitem__(self, key: str) -> Node:
        found = self.mapping().get(key)
        if found is None:
            raise self.fail(f"`{key}` is missing")
        return found

    def get(self, key: str) -> Node:
        """The value, or an empty one."""
        return self.mapping().get(key) or Node(self.path, self.line, "")

    def check_format(self, newest: int) -> None:
        """For files that may leave `format` out, call this on what `get` gives."""
        text = self.text()
        if not text.isdecimal() or len(text) > 9 or int(text) < 1:
            raise self.fail(f"{text!r} is not a format number", f"Write format: {newest}")
        if int(text) > newest:
            raise NewerFormatError(self.path, text)


def load(path: Path, with_paths: bool = False) -> Node:
    return parse(textfile.read(path), path, with_paths)


def parse(text: str, path: Path, with_paths: bool = False) -> Node:
    """`with_paths` is for what `dump` wrote, where a path may have bytes that are not UTF-8."""
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    if with_paths and "\\uDC" in text:  # an escape that only the slower loader accepts
        loader = yaml.BaseLoader
    try:
        return _compose(yaml.parse(text, loader), path)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
        problem = getattr(error, "problem", None) or getattr(error, "reason", "unreadable")
        hint = next(hint for sign, hint in _USUAL_CAUSES.items() if sign in text)
        raise FormatError(f"{path}:{line}: this is not valid YAML: {problem}", hint) from None


def _compose(events: Iterator[Any], path: Path) -> Node:
    """Builds from events, so that nesting and aliases are bounded before they cost anything."""
    anchors: dict[str, tuple[Node, int]] = {}
    stack: list[tuple[Any, list[Node], int]] = [(None, [], 0)]
    count = repeated = 0  # characters in all, and those of them that aliases stand for
    for event in events:
        line = event.start_mark.line + 1
        started, size = event, 1
        if isinstance(event, yaml.ScalarEvent):
            node, size = Node(path, line, event.value), len(event.value) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append((event, [], count))
            if len(stack) > _DEEPEST:
                raise Node(path, line, "").fail("it is nested too deeply", "Simplify the file.")
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            started, children, before = stack.pop()
            size, count = count - before + 1, before
            line = started.start_mark.line + 1
            if isinstance(event, yaml.MappingEndEvent):
                node = Node(path, line, list(zip(children[::2], children[1::2], strict=True)), True)
            else:
                node = Node(path, line, children)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise Node(path, line, "").fail(
                    f"*{event.anchor} refers to an anchor that is not defined above it"
                )
            node, size = anchors[event.anchor]
            repeated += size
            if repeated > textfile.LARGEST_FILE // 4:
                problem = "its aliases repeat more than 256 KiB of text"
                raise Node(path, line, "").fail(problem, "Remove the aliases.")
        else:
            continue
        if started.anchor:
            anchors[started.anchor] = node, size
        count += size
        stack[-1][1].append(node)
    documents = [node for node in stack[0][1] if node.value != ""]
    if len(documents) > 1:
        raise documents[1].fail("a second YAML document starts here", "Remove the `---` line.")
    return documents[0] if documents else Node(path, 1, "")


def dump(heading: str, content: dict[str, Any]) -> str:
    body = yaml.safe_dump(content, sort_keys=False, allow_unicode=False, width=1 << 20)
    return f"# {heading}\n{body}"
