"""Compiles modules on a second core, ahead of the import that needs them. Needs Python 3.

uv writes no bytecode, so compiling is most of a framework's first import. To compile every file
would take longer still, so only the folders that the import enters are done.
"""

import glob
import os
import select
import socket
import sys
import warnings
from contextlib import suppress
from importlib.machinery import SourceFileLoader

_LONGEST_PATH = 4096


class Helper:
    def __init__(self):
        self._line, other_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self._line.close()
                _compile_folders_from(other_end)
            finally:
                os._exit(0)
        other_end.close()
        sys.path_hooks.insert(0, self._announce)

    def _announce(self, folder):
        """Python offers each new folder to such a hook once. This one always declines."""
        # An editable install's folder is the user's own.
        if os.fsdecode(folder).startswith(os.path.join(sys.prefix, "")):
            with suppress(OSError):  # the import neither waits for the helper nor fails with it
                self._line.send(os.fsencode(folder), socket.MSG_DONTWAIT)
        raise ImportError

    def stop(self):
        """It ends its file first, so none is left half written."""
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)
            os.waitpid(self._pid, 0)


def _compile_folders_from(line):
    """The newest folder comes first, from its end: imports tend to start at the other."""
    warnings.simplefilter("ignore")
    waiting = []
    while True:
        while not waiting or select.select([line], [], [], 0)[0]:
            folder = os.fsdecode(line.recv(_LONGEST_PATH))
            if not folder:
                return
            waiting += sorted(glob.glob(glob.escape(folder) + "/*.py"))
        with suppress(Exception):  # a broken file is a fault only if the import asks for it
            SourceFileLoader("module", waiting.pop()).get_code("module")
