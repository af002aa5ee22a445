"""PyTorch's index, and others of its shape.

Such an index has one folder for each CUDA, or one page with every build. Its upload times are
those of the last copy, so they say nothing of when a release came out.
"""

import re
from typing import NamedTuple

from cudaenv.environments.indexes import Index
from cudaenv.system import config

FAMILY = ("torch", "torchvision", "torchaudio", "torchtext")  # the first decides for the others
_SERVER = re.compile(r"https?://(?:[^/@\s]*@)?download(?:-r2)?\.pytorch\.org(?::\d+)?(?![\w.-])")
_PATH = re.compile(
    r"/(?:whl|pytorch-wheels)(?:/nightly|/test|/lts/[\d.]+)?"
    r"(?:/(?P<flavour>cu\d+|cpu|xpu|rocm[\d.]+))?(?P<page>/torch_\w+\.html)?/?$"
)


class Shape(NamedTuple):
    flavour: str  # such as cu113; empty for a page that has every build


def shape_of(index: Index) -> Shape | None:
    found = _PATH.search(index.url)
    if found and (found["flavour"] or found["page"] or is_named_in(index.url)):
        return Shape(found["flavour"] or "")
    return None


def is_named_in(text: str) -> bool:
    return _SERVER.search(text) is not None


def is_switched_off() -> bool:
    return config.load().torch_mirror == config.UNREACHABLE


def on_mirror(text: str) -> str:
    """For all that an installer is given. Messages and the lock have the project's own address."""
    mirror = config.load().torch_mirror.rstrip("/") if is_named_in(text) else ""
    return _SERVER.sub(lambda _: mirror, text) if mirror not in ("", config.UNREACHABLE) else text
