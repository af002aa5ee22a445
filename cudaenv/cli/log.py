"""`--verbose`: the log of a command, which is all that a report of a bug needs."""

import logging
import os
import re
import shlex
import sys

from cudaenv import __version__
from cudaenv.system import files, masking

_ROOT = logging.getLogger("cudaenv")
# The variables that decide what cudaenv does. Others may be private, and are left out.
_VARIABLES = r"(CUDA|CUDNN|NCCL|CONDA|MAMBA).*|PATH|LD_.*|CC|CXX|VIRTUAL_ENV|SHELL"


class _Line(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        start = f"[{record.relativeCreated / 1000:7.3f}] {record.name.removeprefix('cudaenv.')}: "
        return start + super().format(record).replace("\n", "\n    ")


def start() -> None:
    if _ROOT.handlers:
        return  # both the option and the variable ask for it
    handler = logging.StreamHandler()
    handler.setFormatter(_Line())
    _ROOT.addHandler(handler)
    _ROOT.setLevel(logging.DEBUG)
    _describe_this_run()


def _describe_this_run() -> None:
    system, python = os.uname(), sys.version.split()[0]
    _ROOT.debug("version %s, on Python %s at %s", __version__, python, sys.executable)
    _ROOT.debug("Linux %s on %s, as user %d", system.release, system.machine, os.geteuid())
    _ROOT.debug("command: %s", shlex.join(["cudaenv", *sys.argv[1:]]))
    _ROOT.debug("folder: %s", files.link_target("/proc/self/cwd"))  # getcwd fails if it is gone
    for name, value in sorted(os.environ.items()):
        if re.fullmatch(_VARIABLES, name):
            _ROOT.debug("%s=%s", name, masking.MASK if masking.PRIVATE_NAME.search(name) else value)
