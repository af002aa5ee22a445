"""The user's consent to downloads, and to NVIDIA's licence."""

from collections.abc import Sequence

from cudaenv.errors import CudaenvError
from cudaenv.store import licence
from cudaenv.store.sources.base import Offer
from cudaenv.system import config
from cudaenv.system.console import Console

OPTION = "--accept-eula"


def has_licence(console: Console) -> bool:
    """Whether it is accepted: by option, variable or setting, or by an earlier answer."""
    return console.accepts_eula or config.load().accepts_eula or licence.is_remembered()


def ask_for_licence(offers: Sequence[Offer], console: Console) -> bool:
    """One question for the licence and for all of these downloads. A yes is remembered."""
    licensed = [offer for offer in offers if offer.source.needs_licence]
    others = [offer for offer in offers if not offer.source.needs_licence]
    state = f"{_labels(offers)} {'are' if offers[1:] else 'is'} not installed."
    if others:
        action = f"Install {_by_source(others)}, and download {_labels(licensed)}"
    else:
        action = f"Download {'them' if offers[1:] else 'it'}"
    return accepts(f"{state} {action}", _size(licensed), console)


def accepts(download: str, size: str, console: Console) -> bool:
    """`download` is the start of the question."""
    if not console.ask(f"{download} from NVIDIA ({size}), under its licence ({_links()})?"):
        return False
    licence.remember()
    return True


def confirm(offers: Sequence[Offer], console: Console) -> bool:
    return console.confirm(f"Install {_by_source(offers)}?")


def with_option(command: str) -> str:
    """It goes before the words that `shell` passes on."""
    ours, dashes, theirs = command.partition(" -- ")
    return f"{ours} {OPTION}{dashes}{theirs}"


def licence_advice(offers: Sequence[Offer]) -> str:
    comes = "come" if offers[1:] else "comes"
    source = f"{_labels(offers)} {comes} from NVIDIA ({_size(offers)})"
    return f"{source}. {OPTION} accepts its licence: {_links()}"


def licence_error(offer: Offer) -> CudaenvError:
    return licence_error_for(offer.label, offer.by_hand)


def licence_error_for(label: str, by_hand: str = "") -> CudaenvError:
    return CudaenvError(
        f"{label} comes from NVIDIA, and its licence is not accepted",
        f"Read {_links()}\nTo accept it, add {OPTION}. --yes does not accept it.\n"
        f"{by_hand}".strip(),
    )


def _size(offers: Sequence[Offer]) -> str:
    total = sum(offer.size or 0 for offer in offers)
    if not all(offer.size for offer in offers):
        return "size unknown"
    return f"about {total / 1e9:.1f} GB" if total >= 1e9 else f"about {total / 1e6:.0f} MB"


def _links() -> str:
    return " and ".join(licence.addresses())


def _labels(offers: Sequence[Offer]) -> str:
    return " and ".join(offer.label for offer in offers)


def _by_source(offers: Sequence[Offer]) -> str:
    settings = config.load()
    groups: dict[str, list[Offer]] = {}
    for offer in offers:
        groups.setdefault(offer.source.label(settings), []).append(offer)
    return ", and ".join(f"{_labels(group)} from {source}" for source, group in groups.items())
