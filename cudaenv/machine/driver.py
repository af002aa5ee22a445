"""Asks the NVIDIA driver, in a child process: a broken one can hang or crash its caller."""

import json
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from cudaenv.catalog import gpus as known_gpus
from cudaenv.system import files, process
from cudaenv.versions import Version

PROBES = Path(__file__).with_name("probes")
_SECONDS = 20


class Gpu(NamedTuple):
    name: str
    capability: Version | None


class DriverAnswer(NamedTuple):
    cuda: Version | None = None  # the newest CUDA that the driver knows
    code: int = 0  # what cuInit returned
    gpus: tuple[Gpu, ...] = ()
    hung: bool = False
    failure: str = ""


def time_limit(default: float) -> float:
    text = os.environ.get("CUDAENV_PROBE_TIMEOUT", "")
    return int(text) if text.isdecimal() else default


def ask(library: str) -> DriverAnswer:
    """Sees every GPU: what CUDA_VISIBLE_DEVICES hides is for a check to say."""
    variables = {
        k: v for k, v in os.environ.items() if k not in ("CUDA_VISIBLE_DEVICES", "LD_PRELOAD")
    }
    command = [sys.executable, "-I", "-S", str(PROBES / "ask_driver.py"), library]
    outcome = process.run(command, time_limit(_SECONDS), variables=variables)
    if outcome.code is None:
        return DriverAnswer(hung=True)
    try:
        said = json.loads(outcome.out.splitlines()[-1])
    except (ValueError, IndexError):
        return DriverAnswer(failure=outcome.last_words)
    number = said["cuda"]
    return DriverAnswer(
        cuda=Version((number // 1000, number % 1000 // 10)) if number else None,
        code=said["code"],
        gpus=tuple(Gpu(name, Version((major, minor))) for name, major, minor in said["gpus"]),
    )


def gpus_in_proc(root: Path) -> tuple[Gpu, ...]:
    """For when the driver does not answer: the module's own list has the names."""
    folder = root / "proc/driver/nvidia/gpus"
    texts = (files.text_of(folder / name / "information") for name in files.names_in(folder))
    names = (match[1].strip() for text in texts if (match := re.search(r"Model:(.+)", text)))
    return tuple(Gpu(name, known_gpus.capability_of(name)) for name in names)
