"""Asks the resolver which binding would fix an environment."""

import logging
from collections.abc import Collection

from cudaenv.binding import resolve
from cudaenv.binding.resolve import ResolverInput
from cudaenv.components import kinds
from cudaenv.components.kinds import ADDONS
from cudaenv.doctor.facts.values import Suggestion
from cudaenv.errors import CudaenvError
from cudaenv.model import FoundBy, Kind, Request
from cudaenv.packages import required_versions
from cudaenv.store import sources

_log = logging.getLogger(__name__)


def suggest(request: Request, failing: Collection[Kind], found: ResolverInput) -> Suggestion:
    """Keeps the request, but chooses again for the kinds that fail."""
    if pair := required_versions.conflict(found.needs):
        return Suggestion(conflict=pair)
    to_choose = set(failing)
    if Kind.CUDA in failing:
        to_choose.update(ADDONS)
    _log.debug("looking for a binding to suggest; choosing again: %s", sorted(map(str, to_choose)))
    kept = {kind: text for kind, text in request.wanted.items() if kind not in to_choose}
    request = request._replace(wanted=kept, build_only=request.build_only and not failing)
    try:
        choice = resolve.choose(request, found)
    except CudaenvError as error:
        return Suggestion(refusal=error.message)
    downloads = [missing.request for missing in choice.missing]
    if not downloads and not choice.components:
        return Suggestion()
    named = {
        kind: str(kinds.get(kind).short_version(component.version))
        for kind, component in choice.components.items()
        if component.found_by is not FoundBy.THIS_ENVIRONMENT
    }
    named |= {item.kind: item.option_value for item in downloads if item.option_value}
    return Suggestion(
        request._replace(wanted=named | kept),
        needs_install=any(sources.can_fetch(item) for item in downloads),
        manual_downloads=tuple(item for item in downloads if not sources.can_fetch(item)),
    )
