"""Reads a log piece by piece, without what a terminal, a paste or a redirection did to it."""

import re
from collections import deque
from collections.abc import Iterator
from typing import IO

MOST_BYTES = 256_000_000
_PIECE = 1 << 18
_LONGEST_LINE = 4096
_PIECES_OF_END = 4
# Colours and cursor movements. Logs often lose the escape character, or spell it out.
_ESCAPES = re.compile(rb"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_SPELT_ESCAPES = re.compile(rb"(?:\^\[|\\x1b|\\033|\\u001b)?\[[0-9;]{1,12}m")
# Without its zero bytes, English in UTF-16 is ASCII.
_DROPPED = b"\0'\"`"
_CURLY_QUOTES = re.compile(rb"\xe2\x80[\x98\x99\x9c\x9d]")


def _without_colours(data: bytes) -> bytes:
    data = _ESCAPES.sub(b"", data)
    return _SPELT_ESCAPES.sub(b"", data) if b"[0m" in data else data


def plain(data: bytes) -> bytes:
    """One line with no quotes, so that it does not matter where a message was wrapped."""
    data = _CURLY_QUOTES.sub(b"", _without_colours(data.translate(None, _DROPPED)))
    lines = dict.fromkeys(data.split(b"\n"))  # every rank of a job prints the same
    return b" ".join(b" ".join(lines).replace(b"\xc2\xa0", b" ").split())


class LogText:
    """At most MOST_BYTES of a stream, so that one which never ends gets an answer too."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.is_empty = True
        self.is_cut = False
        self._end: deque[bytes] = deque(maxlen=_PIECES_OF_END)

    @property
    def end(self) -> str:
        """The last of what `pieces` has read, with its lines and quotes."""
        data = _without_colours(b"".join(self._end).replace(b"\0", b""))
        return data.decode(errors="ignore").replace("\N{NO-BREAK SPACE}", " ")

    def pieces(self) -> Iterator[bytes]:
        size, rest = 0, b""
        while size < MOST_BYTES and (read := self._stream.read(_PIECE)):
            size += len(read)
            self._end.append(read)
            self.is_empty = self.is_empty and read.isspace()
            data = rest + read
            # Not in the middle of a word or a colour.
            tail = max(len(data) - _LONGEST_LINE, 0)
            end = data.rfind(b"\n", tail) + 1 or data.rfind(b" ", tail) + 1 or len(data)
            rest = data[end:]
            yield plain(data[:end])
        yield plain(rest)
        self.is_cut = size >= MOST_BYTES and bool(self._stream.read(1))
