"""Compute capabilities, and the cards that have them."""

import re
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from cudaenv.catalog import cuda
from cudaenv.catalog._data import table
from cudaenv.versions import Version

AMPERE = Version((8, 0))  # the first that CUDA 10 does not know
USUAL_CARDS = ("P100", "V100", "T4", "A100", "RTX 3090", "RTX 4090", "H100", "RTX 5090")

# What a name may hold besides the model: brand, memory, form, edition, and a share of a card.
_NOISE = re.compile(
    r"""\b(nvidia|geforce|tesla|grid|gpu|generation|laptop|mobile|notebook|oem|lhr
    |\d{1,3}\ ?(gi?b|g)|hbm\d?e?|sxm\d?|pci\ ?e|nvl\d*|dgxs|fhhl|ls|sff|mig|\d{1,2}[qc]
    |(with\ )?max\ ?q(\ design)?|server|workstation|founders|edition|tensor\ core)\b""",
    re.VERBOSE,
)
# Words of a card's name that people leave out. Given, they must be right.
_OPTIONAL = {"gt", "gtx", "rtx", "pro", "quadro", "jetson", "pascal", "ada", "blackwell"}


class Generation(NamedTuple):
    capability: Version
    architecture: str
    first_cuda: Version
    last_cuda: Version | None
    last_driver: int | None
    first_cudnn: Version | None
    tegra: bool
    cards: tuple[str, ...]


class LateFailure(NamedTuple):
    least_cuda: Version
    fault: str


@cache
def generations() -> dict[Version, Generation]:
    rows = (
        Generation(
            Version.from_text(row["capability"]),
            row["architecture"],
            Version.from_text(row["first_cuda"]),
            Version.parse(row["last_cuda"]),
            int(row["last_driver"]) if row["last_driver"] else None,
            Version.parse(row["first_cudnn"]),
            row["tegra"] == "yes",
            tuple(filter(None, row["cards"].split(";"))),
        )
        for row in table("gpus")
    )
    return {generation.capability: generation for generation in rows}


def late_failure(framework: str, built_with: Version, capability: Version) -> LateFailure | None:
    """Of a build that has code for the GPU, and a CUDA that is too old for it."""
    first = generations()[AMPERE].first_cuda
    known = [
        LateFailure(Version.from_text(row["least_cuda"]), row["fault"])
        for row in table("late_failures")
        if str(capability) in row["capabilities"].split()
        and re.fullmatch(row["framework"], framework)
    ]
    if capability >= AMPERE and built_with.below(first):
        least = known[0].least_cuda if known else first
        return LateFailure(least, "its cuBLAS and cuDNN fail, or give wrong results")
    return next((each for each in known if built_with.below(each.least_cuda)), None)


def first_driver(generation: Generation) -> int | None:
    """The oldest driver branch that supports it. None if that is older than the catalog."""
    releases = cuda.matching(generation.first_cuda)
    return releases[0].driver.major if releases else None


def _words(name: str) -> list[str]:
    plain = _NOISE.sub(" ", re.sub(r"[\W_]+", " ", name.lower()))
    return re.findall(r"[^\W\d]+|\d+", plain)


def _model(words: list[str]) -> list[str]:
    return [word for word in words if word not in _OPTIONAL]


@cache
def _cards() -> list[tuple[str, list[str], Version]]:
    return [(card, _words(card), g.capability) for g in generations().values() for card in g.cards]


def cards_called(name: str) -> dict[str, Version]:
    """The cards that a name can mean, as people type it or the driver gives it."""
    typed = _words(name)
    exact = {card: capability for card, words, capability in _cards() if words == typed}
    return exact or {
        card: capability
        for card, words, capability in _cards()
        if _model(words) == _model(typed) and set(typed) <= set(words)
    }


def capability_of(name: str) -> Version | None:
    """None for a name that is not known, or that cards of several capabilities have."""
    capabilities = set(cards_called(name).values())
    return capabilities.pop() if len(capabilities) == 1 else None


def near_names(name: str) -> list[str]:
    cards = {" ".join(words): card for card, words, _ in _cards()}
    return [cards[near] for near in get_close_matches(" ".join(_words(name)), cards, n=4)]
