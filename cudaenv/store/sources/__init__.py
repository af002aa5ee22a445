"""The registry of the places that components come from, and the choice among them."""

import logging

from cudaenv.model import Origin
from cudaenv.store.request import InstallRequest
from cudaenv.store.sources.base import Offer, Source
from cudaenv.store.sources.conda_forge import CondaForge
from cudaenv.store.sources.local_files import LocalFiles
from cudaenv.store.sources.nvidia import Nvidia

_log = logging.getLogger(__name__)

# In order of preference. The last one takes every request and every origin.
ALL: tuple[Source, ...] = (
    CondaForge(),
    Nvidia(),
    LocalFiles(),
)


def offers(request: InstallRequest, has_licence: bool = True) -> list[Offer]:
    """Those that have all that is needed, best first. The last is never automatic.

    A lock's own source comes first. But where another source will do, a script gets that, and
    not a question about a licence.
    """

    def is_enough(offer: Offer) -> bool:
        if not offer.is_automatic:
            return True
        is_chosen = request.source_name in ("", offer.source.name)
        return is_chosen and (offer.has_compiler or not request.must_have_nvcc)

    def is_locks_own(offer: Offer) -> bool:
        is_allowed = offer.is_automatic and (has_licence or not offer.source.needs_licence)
        return is_allowed and offer.source.recorded(request.locked)

    found = [offer for source in ALL if (offer := source.offer(request)) and is_enough(offer)]
    found.sort(key=is_locks_own, reverse=True)
    _log.debug("%s is offered by: %s", request.label, ", ".join(o.source.name for o in found))
    return found


def choose(request: InstallRequest, has_licence: bool = True) -> Offer:
    return offers(request, has_licence)[0]


def can_fetch(request: InstallRequest) -> bool:
    """Whether it may be installed with no work by the user. Only `fetch` can say for sure."""
    return choose(request).is_automatic


def recorded_by(origin: Origin) -> Source:
    return next(source for source in ALL if source.recorded(origin))
