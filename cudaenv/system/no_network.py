"""Takes the network from a child process and from all that it starts.

A seccomp filter refuses internet sockets. Unlike a network namespace it needs no user
namespaces, which many clusters and containers switch off.
"""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

_SOCKET_CALLS = {"x86_64": 41, "aarch64": 198, "ppc64le": 326}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL, _FIRST_ARGUMENT = 0, 16  # offsets in struct seccomp_data
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_SET_SECCOMP, _SET_NO_NEW_PRIVILEGES, _FILTER = 22, 38, 2


class CannotCutError(Exception):
    """This kernel, or an emulator, has no seccomp."""


def cutter_if_possible() -> Callable[[], None] | None:
    """For a child that has also been told to use no network."""
    if os.uname().machine not in _SOCKET_CALLS:
        return None
    cut = cutter()

    def try_to_cut() -> None:
        with suppress(CannotCutError):
            cut()

    return try_to_cut


def cutter() -> Callable[[], None]:
    """A function for the child to call between fork and exec."""
    if os.uname().machine not in _SOCKET_CALLS:
        raise CannotCutError
    rules = (
        (_LOAD, 0, 0, _CALL),
        (_JUMP_IF_EQUAL, 0, 4, _SOCKET_CALLS[os.uname().machine]),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_JUMP_IF_EQUAL, 1, 0, socket.AF_INET),
        (_JUMP_IF_EQUAL, 0, 1, socket.AF_INET6),
        (_RETURN, 0, 0, _FAIL | errno.ENETUNREACH),
        (_RETURN, 0, 0, _ALLOW),
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    prctl = ctypes.CDLL(None).prctl
    one, zero = ctypes.c_ulong(1), ctypes.c_ulong(0)

    def cut() -> None:
        program = struct.pack("HP", len(rules), ctypes.addressof(code))
        prctl(_SET_NO_NEW_PRIVILEGES, one, zero, zero, zero)
        if prctl(_SET_SECCOMP, ctypes.c_ulong(_FILTER), program, zero, zero):
            raise CannotCutError

    return cut
