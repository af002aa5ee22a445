"""Lists of hosts, as people write them for ssh, Slurm and MPI."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from cudaenv.errors import FormatError, UsageError
from cudaenv.system import textfile

MOST = 10_000
_NAME = re.compile(r"([\w.-]+@)?[\w:][\w.:%-]*", re.ASCII)
_RANGES = re.compile(r"\[(\d{1,6}(?:-\d{1,6})?(?:,\d{1,6}(?:-\d{1,6})?)*)\]", re.ASCII)
_LONGEST = 300  # a full domain name, and a user
_FORM = "Write it like: a,b or gpu[01-08] or rack[1-2]n[01-04]"


def _numbers(ranges: str, word: str) -> list[str]:
    """What stands between one pair of brackets."""
    numbers: list[str] = []
    for span in ranges.split(","):
        first, _, last = span.partition("-")
        if int(last or first) < int(first):
            raise UsageError(f"the range {span} in {word!r} ends before it starts", _FORM)
        _check_count(len(numbers) + int(last or first) - int(first) + 1)
        numbers += [f"{n:0{len(first)}}" for n in range(int(first), int(last or first) + 1)]
    return list(dict.fromkeys(numbers))


def _check_count(count: int) -> None:
    if count > MOST:
        raise UsageError(f"the list has more than {MOST} hosts", "Examine them in smaller groups.")


def _expanded(word: str) -> Iterator[str]:
    """Every combination of the word's ranges, in Slurm's order."""
    choices, count = [], 1
    for index, part in enumerate(_RANGES.split(word)):
        choices.append(_numbers(part, word) if index % 2 else [part])
        count *= len(choices[-1])
        _check_count(count)
    for parts in product(*choices):
        yield re.sub(r"^([^:]+):\d+$", r"\1", "".join(parts))  # MPI's count of slots


def parse(text: str) -> list[str]:
    names: dict[str, None] = {}
    for word in dict.fromkeys(re.findall(r"(?:[^,\s\[]|\[[^\]]*\]?)+", text)):
        for name in _expanded(word):
            if len(name) > _LONGEST or not _NAME.fullmatch(name) or name.startswith("-"):
                raise UsageError(f"{word!r} is not a host name", _FORM)
            names[name] = None
            _check_count(len(names))
    if not names:
        raise UsageError("the list of hosts is empty", _FORM)
    return list(names)


def read(path: Path) -> list[str]:
    """The first word of each line."""
    names: dict[str, None] = {}
    hint = "Write one host, or one range such as gpu[01-08], on each line."
    for number, line in enumerate(textfile.read(path).splitlines(), 1):
        for word in line.partition("#")[0].split()[:1]:
            try:
                names |= dict.fromkeys(parse(word))
                _check_count(len(names))
            except UsageError as error:
                raise FormatError(f"{path}:{number}: {error.message}", hint) from None
    if not names:
        raise FormatError(f"{path} contains no host name", hint)
    return list(names)
