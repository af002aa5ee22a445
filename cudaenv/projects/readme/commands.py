"""The shell commands in a README, and in the scripts that these run."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cudaenv.errors import FormatError
from cudaenv.projects.code.tree import Tree
from cudaenv.projects.readme import pages
from cudaenv.projects.readme.pages import Passage
from cudaenv.projects.requirement import Line
from cudaenv.projects.syntax import shell_words
from cudaenv.system import textfile

MOST_SCRIPTS = 30
_MOST_LINES = 500  # of a block or a script
_LONGEST_COMMAND = 5000
_PROMPT = re.compile(r"^\s*(?:(?:\(\S+\) ?)?(?:[\w@:~/.-]*\$|[>%]) +|[!%$](?=pip|python|conda))?")
_COMMENT = re.compile(r"(?:^|\s)#|(?<=\w) +\((?=[A-Za-z][^()]*\) *$)|$")
_INLINE_CODE = re.compile(r"`+([^`]+)`+|<code>([^<]+)</code>")
_BARE_COMMAND = re.compile(
    r"(?:[-*] +|\$ )?((?:pip3? install|conda (?:install|create)|python3?|(?:ba)?sh|torchrun) [^`]*)"
)
_VERSION_AFTER_NAME = re.compile(r"(?<![\w\"'-])([A-Za-z][\w.\[\]-]*(?:,?[<>]=?\d[\w.*]*)+)")
_PLACEHOLDER = re.compile(r"<[A-Za-z][^<>]*>")
_ASSIGNMENT = re.compile(r"(?s)([A-Za-z_]\w*)=(.*)")
_SHELLS = ("sh", "bash", "zsh", "source", ".", "sbatch", "nohup", "qsub")


class Command(NamedTuple):
    words: list[Line]
    passage: Passage  # its line is the command's
    folder: Path  # in which it is run
    python_path: tuple[str, ...] = ()

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]


def in_passages(passages: Sequence[Passage], tree: Tree) -> list[Command]:
    shell = _Shell(tree)
    return [command for passage in passages for command in shell.read(passage)]


class _Shell:
    """It follows `cd` and variables, as a reader who types the commands in turn would."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._folder = tree.top
        self._variables: dict[str, str] = {}
        self._scripts: set[str] = set()

    def read(self, passage: Passage) -> Iterator[Command]:
        if passage.is_code:
            yield from self._block(passage)
            return
        text, end = passage.line.text, 0
        spans = list(_INLINE_CODE.finditer(text)) or filter(None, [_BARE_COMMAND.match(text)])
        for span in spans:
            around = pages.last_sentence(text[end : span.start()]) or passage.lead
            after = "".join(re.findall(r"^ *\([^()]*\)", text[span.end() :]))
            line, end = replace(passage.line, text=span[span.lastindex or 1]), span.end()
            yield from self._block(passage._replace(line=line, lead=f"{around} {after}"))

    def _block(self, passage: Passage) -> Iterator[Command]:
        lead = passage.lead
        for line in _joined_lines(passage.line):
            code, comment = _COMMENT.split(_PROMPT.sub("", line.text), maxsplit=1)
            if not code.strip():
                lead = f"{passage.lead} {comment}" if comment else passage.lead
                continue
            here = passage._replace(line=replace(line, text=code.strip()), lead=f"{lead} {comment}")
            # People write `torch>=1.7` with no quotes, and mean no redirection.
            code = _VERSION_AFTER_NAME.sub(r"'\1'", _PLACEHOLDER.sub("$_", code))
            with suppress(FormatError):  # prose with an apostrophe
                for command in shell_words.commands(replace(line, text=code)):
                    yield from self._run(command.words, here)

    def _run(self, written: list[Line], passage: Passage) -> Iterator[Command]:
        words = [part for word in written for part in shell_words.expanded(word, self._variables)]
        words = words[1:] if words and words[0].text == "export" else words
        while words and (assignment := _ASSIGNMENT.fullmatch(words[0].text)):
            self._variables[assignment[1]] = assignment[2]
            words = words[1:]
        texts = [word.text for word in words]
        if texts[:1] == ["cd"]:
            self._folder = self._existing("".join(texts[1:2]), os.path.isdir) or self._tree.top
        elif script := self._script_of(texts):
            folder, text = self._folder, ""
            with suppress(FormatError):
                text = textfile.read(script)
            yield from self._block(passage._replace(line=Line(script, 1, text), is_code=True))
            self._folder = folder
        elif words:
            path = self._variables.get("PYTHONPATH", "").replace("$PWD", ".").split(":")
            yield Command(words, passage, self._folder, tuple(p for p in path if "$" not in p))

    def _existing(self, text: str, is_there: Callable[[Path], bool]) -> Path | None:
        """The first part may be the name of the clone."""
        starts = (
            (self._folder, text),
            (self._tree.top, text),
            (self._tree.top, text.partition("/")[2]),
        )
        paths = (Path(os.path.normpath(folder / rest)) for folder, rest in starts if rest)
        return next((path for path in paths if self._tree.has(path) and is_there(path)), None)

    def _script_of(self, texts: Sequence[str]) -> Path | None:
        is_run = texts and (texts[0] in _SHELLS or texts[0].endswith(".sh"))
        named = next((text for text in texts if text.endswith((".sh", ".slurm", ".sbatch"))), "")
        script = self._existing(named, os.path.isfile) if is_run else None
        if script is None or len(self._scripts) >= MOST_SCRIPTS:
            return None
        is_new = os.path.realpath(script) not in self._scripts
        self._scripts.add(os.path.realpath(script))
        return script if is_new else None


def _joined_lines(block: Line) -> Iterator[Line]:
    held: list[str] = []
    for number, text in enumerate([*block.text.split("\n")[:_MOST_LINES], ""], block.number):
        if text.rstrip().endswith("\\"):
            held.append(text.rstrip().removesuffix("\\").strip())
            continue
        yield Line(block.path, number - len(held), " ".join([*held, text])[:_LONGEST_COMMAND])
        held = []
