"""Finds the exceptions in a log, and among them the one that ended the job.

A launcher puts a prefix before each line, and the lines of several processes are mixed. No
launcher is known here: whatever stands before a frame is the prefix of that process.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

_LONGEST_LINE = 1000
_LONGEST_PREFIX = 150
_MOST_SHAPES = 8
_MOST_MESSAGE_LINES = 30
_HEADER = "Traceback (most recent call last)"
# Python's own form, and those of IPython, rich and pytest.
_FRAMES = (
    re.compile(r'File "?(?P<path>[^",]+)"?, line (?P<line>\d{1,9})(?:, in (?P<function>\S+))?'),
    re.compile(
        r"File (?P<path>\S+\.py):(?P<line>\d{1,9})(?:, in (?:\w+\.)*(?P<function>[\w<>]+))?"
    ),
    re.compile(r"^[│ ]*(?P<path>\S+\.py):?(?P<line>\d{0,9}):? in (?P<function>[\w<>]+)"),
    re.compile(r"^(?:Cell In ?\[\d+\], line |(?=<ipython-input))(?P<line>\d{0,9})"),
)
_MARKED_CODE = re.compile(r"(?:-+>|│ ❱) *(\d{1,9})[ │]*(.*?)[ │]*$")
_NO_CODE = re.compile(r"[\s\d^~│]")
_EXCEPTION = re.compile(r"(?:E +)?((?:\w+\.)*[A-Za-z_]\w*)(?::\s*(.*))?$")
_SURE_KIND = re.compile(r"(\w(Error|Exception|Exit|Interrupt|Conflict|NotFound)|^Exception)$")
_LIKELY_KIND = re.compile(r"[A-Z][a-z]+[A-Z][a-z]|\w\.[A-Za-z]")
_SIMPLE_PREFIX = re.compile(r"(?:\[[\w ,<>]{1,30}\]:?|\d{1,5}:) *")
_TIME = re.compile(r"\d+[-:./]\d[-:./,\d]*")
_DIRECT, _DURING = "was the direct cause of the following", "During handling of the above exception"
_LOGGED = re.compile(r"\[|\d{2,4}[-/:]\d\d|[IWEF]\d{4} |srun|slurm|[A-Z]{4,}\b[: ]|[=-]{5}")
# The program goes on after these, or is ending already.
_ASIDE = re.compile(r"Exception (ignored|in thread)|Error in atexit|--- Logging error")
# These report that another process has failed.
_CONSEQUENCE = re.compile(
    r"ChildFailedError|CalledProcessError|Process(Exited|Raised)Exception|SignalException"
    r"|BrokenPipeError|EOFError|Connection(ResetError| (reset|closed) by peer)"
    r"|Engine\w* (core initialization|process) failed"
)
_WAY_TO_SITE = re.compile(r"(?<![^\s(])/\S*/site-packages/")
_ROOT_RANK = re.compile(r"Root Cause \(first observed failure\):.{0,400}?rank\s*: (\d+)", re.DOTALL)


class Frame(NamedTuple):
    path: str
    line: int  # 0 if it is not shown
    function: str
    code: str = ""


@dataclass(frozen=True)
class Raised:
    kind: str  # empty for a message that was given alone
    message: str
    frames: tuple[Frame, ...] = ()
    earlier: "Raised | None" = field(default=None, compare=False, repr=False)
    is_caused: bool = False  # `earlier` is its cause, and did not merely come before it

    @property
    def text(self) -> str:
        return ": ".join(filter(None, (self.kind, self.message)))

    @property
    def headline(self) -> str:
        lines = self.text.splitlines() or [""]
        whole = " ".join(lines[:2] if lines[0].endswith(":") else lines[:1])
        return _WAY_TO_SITE.sub("", whole)

    def causes(self) -> list["Raised"]:
        """The root cause first, and itself last."""
        chain = [self]
        while (earlier := chain[0].earlier) and (
            chain[0].is_caused or (chain[0].is_of_import and earlier.is_of_import)
        ):
            chain.insert(0, earlier)
        return chain

    @property
    def is_of_import(self) -> bool:
        return self.kind in ("ImportError", "ModuleNotFoundError")


class Ending(NamedTuple):
    raised: Raised
    rest: str  # the log after it


@dataclass
class _Entry:
    raised: Raised
    prefix: str
    place: int
    is_aside: bool


@dataclass
class _Process:
    prefix: str
    frames: list[Frame] = field(default_factory=list)
    last: _Entry | None = None
    link: str = ""  # how the next exception follows from the last
    is_aside: bool = False
    message_room: int = 0  # for more lines of the last exception's message

    def add_frame(self, frame: Frame) -> None:
        self.frames.append(frame)
        self.message_room = 0

    def read(self, line: str, place: int) -> _Entry | None:
        text = line.strip()
        if link := next((words for words in (_DIRECT, _DURING) if words in text), ""):
            self.link, self.message_room = link, 0
        elif _HEADER in text:
            self.frames, self.message_room = [], 0
        elif _ASIDE.search(text):
            self.is_aside, self.message_room = True, 0
        elif found := self._exception_in(text):
            return self._raise(found[1], found[2] or "", place)
        elif self.frames:
            self._add_code(text)
        elif self.last and self.message_room and text:
            self.message_room = 0 if _LOGGED.match(text) else self.message_room - 1
            if self.message_room:
                message = f"{self.last.raised.message}\n{text}".strip()
                self.last.raised = replace(self.last.raised, message=message)
        return None

    def _exception_in(self, text: str) -> re.Match[str] | None:
        if not self.frames and (prefix := _SIMPLE_PREFIX.match(text)):
            text = text[prefix.end() :]
        found = _EXCEPTION.match(text)
        if found is None or (found[2] is None and not self.frames):
            return None
        is_likely = self.frames and self.frames[-1].code and _LIKELY_KIND.search(found[1])
        return found if is_likely or _SURE_KIND.search(found[1]) else None

    def _raise(self, kind: str, message: str, place: int) -> _Entry:
        earlier = self.last if self.link else None
        cause, is_caused = earlier.raised if earlier else None, self.link == _DIRECT
        raised = Raised(kind, message, tuple(self.frames), cause, is_caused)
        is_aside = self.is_aside or bool(earlier and earlier.is_aside)
        self.last = _Entry(raised, self.prefix, place, is_aside)
        self.frames, self.link, self.is_aside = [], "", False
        self.message_room = _MOST_MESSAGE_LINES
        return self.last

    def _add_code(self, text: str) -> None:
        frame = self.frames[-1]
        if marked := _MARKED_CODE.match(text):
            self.frames[-1] = frame._replace(line=int(marked[1]), code=marked[2])
        elif text and not _NO_CODE.match(text) and (not frame.code or _is_open(frame.code)):
            self.frames[-1] = frame._replace(code=f"{frame.code} {text}".strip()[:_LONGEST_LINE])


def _is_open(code: str) -> bool:
    return code.count("(") > code.count(")")


def _frame_in(line: str) -> tuple[str, Frame] | None:
    """With what stands before it."""
    for form in _FRAMES:
        if found := form.search(line):
            parts = found.groupdict()
            function = parts.get("function") or "<module>"
            frame = Frame(parts.get("path") or "<notebook>", int(parts["line"] or 0), function)
            return line[: found.start()].strip(), frame
    return None


def _shape_of(prefix: str) -> str:
    """A pattern for the same prefix at another time, or of another process."""
    parts = re.split(r"(\d+|\s+)", prefix)
    patterns = (r"\d+" if p.isdigit() else r"\s*" if p.isspace() else re.escape(p) for p in parts)
    return r"\s*" + "".join(patterns)


def _entries(lines: Sequence[str]) -> Iterator[_Entry]:
    processes = {"": _Process("")}
    shapes: dict[str, re.Pattern[str]] = {}
    for place, whole in enumerate(lines):
        line = "".join(filter(str.isprintable, whole[:_LONGEST_LINE].expandtabs(1)))
        if (found := _frame_in(line)) and len(found[0]) <= _LONGEST_PREFIX:
            prefix, frame = found
            key = _key(prefix)
            processes.setdefault(key, _Process(key)).add_frame(frame)
            if prefix and (shape := _shape_of(prefix)) not in shapes:
                shapes = dict([(shape, re.compile(shape)), *shapes.items()][:_MOST_SHAPES])
            continue
        starts = (match[0] for shape in shapes.values() if (match := shape.match(line)))
        start = max((text for text in starts if _key(text) in processes), key=len, default="")
        if entry := processes[_key(start)].read(line[len(start) :], place):
            yield entry


def _key(prefix: str) -> str:
    return "".join(_TIME.sub("", prefix).split())


def ending_of(log: str) -> Ending | None:
    """None if the log has no exception that may have ended the job."""
    lines = log.splitlines()
    entries = [entry for entry in list(_entries(lines)) if not entry.is_aside]
    entries = [e for e in entries if not _CONSEQUENCE.search(e.raised.headline)] or entries
    if ranks := _ROOT_RANK.findall(log):
        of_root = re.compile(rf"\[(rank|default){ranks[-1]}\]")
        entries = [entry for entry in entries if of_root.search(entry.prefix)] or entries
    if not entries:
        return None
    # Where processes write through each other, the first to end gets the frames of all.
    same = (e for e in reversed(entries) if e.raised.headline == entries[-1].raised.headline)
    last = next((entry for entry in same if entry.raised.frames), entries[-1])
    return Ending(last.raised, "\n".join(lines[entries[-1].place + 1 :]))
