"""The README and the install pages, as passages that know what they are about."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from cudaenv.errors import FormatError
from cudaenv.projects.code.tree import Tree
from cudaenv.projects.requirement import Line
from cudaenv.system import files, textfile

_MOST_PAGES = 6
_LONGEST_LINE = 2000
_MOST_LINES = 3000
_README = re.compile(r"(?i)readme(\.(md|markdown|rst|txt))?")
_INSTALL_PAGE = re.compile(r"(?i)install(ation)?(\.(md|rst|txt))?")
_LINK = re.compile(r"\[([^\[\]]*)\]\(<?([^\s()<>#]+\.(?:md|rst|txt))[^()]*\)")
_SETUP = re.compile(
    r"(?i)install|requi|depend|set(ting)?.?up|environ|start|prepar|usage|librar|software|packages"
)
_OPTIONAL = re.compile(
    r"(?i)optional|if you (want|wish|would like|also|encounter|get|see|run into)|troubleshoot|faq"
    r"|contribut|develop(ment|ers?)|for dev|documentation|known issues|\bnews\b|updates\b"
    r"|change.?log|only (for|if|when|need|requ)(?!.*(gpu|cuda|linux))|docker|colab"
)
_OTHER_MACHINE = re.compile(
    r"(?i)mac.?os|\bmac\b|osx|apple|windows|rocm|\bamd\b|\b[ctxn]pus?\b|jetson"
)
_THIS_MACHINE = re.compile(r"(?i)linux|ubuntu|\bgpus?\b|cuda|nvidia")
_NOT_THIS_MACHINE = re.compile(r"(?i)(\bno|without|n't have|not have) (an? )?(nvidia )?(gpu|cuda)")
_SIDE_TASK = re.compile(r"(?i)evaluat|benchmark|export|onnx|tensorrt|deploy|visuali[sz]|metrics")
_MARKUP = re.compile(
    r"!\[[^\[\]]*\]\([^()]*\)|</?[a-zA-Z][^<>]*>|\]\([^()]*\)|https?://\S+|[*`\[\]|]"
)


class Passage(NamedTuple):
    line: Line  # a line of prose, or a block of code
    is_code: bool
    headings: tuple[str, ...] = ()  # below the title, the innermost last
    lead: str = ""  # the words just before a block or a command, or a comment on it

    @property
    def is_setup(self) -> bool:
        return not self.headings or any(map(_SETUP.search, self.headings))

    @property
    def is_optional(self) -> bool:
        return any(map(_OPTIONAL.search, (*self.headings, self.lead)))

    @property
    def is_side_task(self) -> bool:
        heading = "".join(self.headings[-1:])
        return bool(_SIDE_TASK.search(heading)) and "train" not in heading.lower()

    @property
    def is_for_another_machine(self) -> bool:
        return any(
            _NOT_THIS_MACHINE.search(text)
            or (_OTHER_MACHINE.search(text) and not _THIS_MACHINE.search(text))
            for text in (*self.headings, self.lead)
        )

    @property
    def is_for_main_install(self) -> bool:
        is_side = self.is_side_task or _SIDE_TASK.search(self.lead)
        return not (self.is_optional or is_side or self.is_for_another_machine)


def plain(text: str) -> str:
    return " ".join(_MARKUP.sub(" ", text).split())


def read(tree: Tree) -> list[Passage]:
    """A page that cannot be read says nothing."""
    names = files.names_in(tree.top)
    readme = [tree.top / name for name in names if _README.fullmatch(name)]
    readme.sort(key=lambda path: path.suffix.lower() != ".md")
    found = [passage for path in readme[:1] for passage in _passages(path, ())]
    pages = [tree.top / name for name in names if _INSTALL_PAGE.fullmatch(name)]
    for passage in found:
        for label, target in _LINK.findall(passage.line.text):
            is_page = _SETUP.search(f"{label} {target}") and "requirements" not in target
            pages += (
                [Path(os.path.normpath(tree.top / unquote(target).lstrip("/")))] if is_page else []
            )
    for path in list(dict.fromkeys(filter(tree.has, pages)))[: _MOST_PAGES - 1]:
        found += _passages(path, ("Install",)) if path not in readme else ()
    return found


def _passages(path: Path, outer: tuple[str, ...]) -> Iterator[Passage]:
    from markdown_it import MarkdownIt  # slow to import

    lines: list[str] = []
    with suppress(FormatError, ValueError):
        lines = [line[:_LONGEST_LINE] for line in textfile.read(path).split("\n")[:_MOST_LINES]]
    tokens = MarkdownIt().disable("inline").parse("\n".join(lines))
    by_level: dict[str, str] = {}
    lead, has_title = "", False
    for before, token in zip([None, *tokens], tokens, strict=False):
        line = Line(path, token.map[0] + 1 if token.map else 0, token.content)
        headings = (*outer, *by_level.values())
        if before and before.type == "heading_open":
            by_level = {tag: text for tag, text in by_level.items() if tag < before.tag}
            is_title = not has_title and not _SETUP.search(token.content)
            is_title = is_title and not _OPTIONAL.match(plain(token.content))
            by_level |= {} if is_title else {before.tag: plain(token.content)}
            lead, has_title = "", True
        elif token.type in ("fence", "code_block"):
            first = line.number + (token.type == "fence")
            yield Passage(replace(line, number=first), True, headings, lead)
        elif token.type in ("inline", "html_block"):
            for number, text in enumerate(token.content.split("\n"), line.number):
                yield Passage(Line(path, number, text), False, headings, lead)
                lead = last_sentence(text) or lead
            lead = lead if _is_lead(token.content) else ""


def last_sentence(text: str) -> str:
    return re.split(r"(?<=[a-z)][.!]) ", plain(text))[-1]


def _is_lead(text: str) -> bool:
    """A paragraph with a command of its own says nothing of the next."""
    return not re.search(r"`[^`]*(pip3?|conda|python3?) [^`]*`\W*$", text)
