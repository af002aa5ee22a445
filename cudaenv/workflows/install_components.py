"""Gets the components that a request means, installing what is missing if that is allowed."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from cudaenv.binding import resolve, specs
from cudaenv.binding.resolve import Choice, MissingComponent, ResolverInput
from cudaenv.components import compatibility, discovery, stores
from cudaenv.components.kinds import ADDONS
from cudaenv.errors import CudaenvError, UsageError
from cudaenv.machine import host
from cudaenv.model import Component, Kind, Request
from cudaenv.store import sources
from cudaenv.store.request import InstallRequest
from cudaenv.store.sources.base import Downloadable, Listed, Offer, Source, UnavailableError
from cudaenv.system import config, offline
from cudaenv.versions import Version
from cudaenv.workflows import consent
from cudaenv.workflows.console import Console

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")


class InstallPolicy(NamedTuple):
    install: bool = False
    dry_run: bool = False
    retry: str = ""  # the command that would allow installing
    exactly: Callable[[InstallRequest], InstallRequest] = lambda request: request  # see as_locked


def choose(
    request: Request, gather: Callable[[], ResolverInput], policy: InstallPolicy, console: Console
) -> tuple[Choice, ResolverInput]:
    """Also returns the last input. What is still missing does not block, except in a dry run."""
    tried: list[InstallRequest] = []
    allowed, may_ask = policy.install, not policy.dry_run
    while True:
        given = gather()
        choice = resolve.choose(request, given)
        missing = [m._replace(request=policy.exactly(m.request)) for m in choice.missing]
        blocking = [m for m in missing if m.blocks]
        offers = {
            m.request.kind: offer
            for m in missing
            if m.request not in tried and (offer := _best_offer(m.request, console)).is_automatic
        }
        if any(m.request.kind not in offers for m in blocking):
            raise _not_installed(blocking, policy.retry, console, tried)
        if not policy.dry_run and any(_lacks_licence(o, console) for o in offers.values()):
            if may_ask and consent.ask_for_licence(list(offers.values()), console):
                allowed = True
            else:
                may_ask = False
                offers = {kind: o for kind, o in offers.items() if not o.source.needs_licence}
        if any(m.request.kind not in offers for m in blocking):
            raise _not_installed(blocking, policy.retry, console, tried)
        if offers and not allowed and not policy.dry_run:
            allowed = consent.confirm(list(offers.values()), console)
        if blocking and not allowed:
            raise _not_installed(blocking, policy.retry, console, tried)
        if not offers or not allowed or policy.dry_run:
            return choice._replace(missing=missing), given
        # One at a time: which cuDNN fits depends on the toolkit that came.
        tried.append(next(m.request for m in missing if m.request.kind in offers))
        fetch(tried[-1], None, console)


def _best_offer(request: InstallRequest, console: Console) -> Offer:
    return sources.choose(request, consent.has_licence(console))


def _lacks_licence(offer: Offer, console: Console) -> bool:
    return offer.source.needs_licence and not consent.has_licence(console)


def _not_installed(
    missing: list[MissingComponent], retry: str, console: Console, tried: list[InstallRequest]
) -> CudaenvError:
    for m in missing:
        if m.request.correction and not m.shortfall:
            return CudaenvError(
                f"no {m.request.kind.label} {m.request.version} is known",
                f"{m.request.correction}\n{m.reason}\n"
                "To see what can be installed, run: cudaenv list --available",
            )
    absent = [m.request.label for m in missing if not m.shortfall]
    causes = [m.shortfall for m in missing if m.shortfall]
    if absent:
        causes.append(f"{' and '.join(absent)} {'are' if absent[1:] else 'is'} not installed")
    lines = [m.reason.removesuffix(f" The installed {m.shortfall}.") for m in missing]
    fetchable, licensed = [], []
    for request in (m.request for m in missing):
        offer = _best_offer(request, console)
        if not offer.is_automatic or (request in tried and not request.minimal):
            lines.append(request.by_hand)
            continue
        fetchable.append(request.label)
        if _lacks_licence(offer, console):
            licensed.append(offer)
    if fetchable:
        whole = "all of " if len(absent) < len(missing) else ""
        command = consent.with_option(retry) if licensed else retry
        lines.append(f"To install {whole}{' and '.join(fetchable)}, run: {command}")
    if licensed:
        lines.append(consent.licence_advice(licensed))
        lines += [offer.by_hand for offer in licensed if offer.by_hand]
    if any(m.shortfall and m.request.minimal and not m.request.needs_compiler for m in missing):
        lines.append("Leave out `minimal`, which fetches only the compiler and the runtime.")
    return CudaenvError(", and ".join(causes), "\n".join(lines))


def fetch(request: InstallRequest, into: Path | None, console: Console) -> Component:
    settings = config.load()
    store = stores.named(into, settings) if into else stores.own(settings)
    _log.debug("installing %s into %s", request.label, store.path)
    return _from_first_source(
        request,
        console,
        lambda source: source.installed(request, store),
        lambda source: source.fetch(request, store, settings, console),
    )[1]


def preview(
    request: InstallRequest, into: Path | None, console: Console
) -> tuple[Offer, list[Downloadable]]:
    """What `fetch` would download if the store were empty."""
    settings = config.load()
    store = stores.named(into, settings) if into else stores.own(settings)
    return _from_first_source(
        request,
        console,
        lambda source: source.known_downloads(request),
        lambda source: source.preview(request, store, settings),
    )


def _from_first_source(
    request: InstallRequest,
    console: Console,
    without_network: Callable[[Source], _Result | None],
    with_network: Callable[[Source], _Result],
) -> tuple[Offer, _Result]:
    """Only conda knows what its channel has, so the next source is tried if it has not."""
    failure: UnavailableError | None = None
    for offer in sources.offers(request, consent.has_licence(console)):
        if failure and not offer.is_automatic:
            break
        if result := without_network(offer.source):
            return offer, result
        if _lacks_licence(offer, console) and not consent.ask_for_licence([offer], console):
            error = consent.licence_error(offer)
            if failure:
                raise CudaenvError(
                    failure.message, f"{failure.hint}\n{error.message}.\n{error.hint}"
                )
            raise error
        if failure:
            _log.debug("trying %s, because %s", offer.source.name, failure.message)
            console.report(
                f"{failure.message.splitlines()[0].rstrip(':')}. Trying {offer.source.name}."
            )
        try:
            return offer, with_network(offer.source)
        except UnavailableError as error:
            failure = error
        except CudaenvError as error:
            raise (
                offline.NotCachedError("the store", [request.label]) if offline.is_on() else error
            ) from None
    assert failure, "the last source takes every request"
    raise offline.NotCachedError("the store", [request.label]) if offline.is_on() else failure


def available() -> list[tuple[Source, Listed]]:
    """All that the catalog knows can be installed, by kind and version."""
    rows = [(source, listed) for source in sources.ALL for listed in source.available()]
    return sorted(rows, key=lambda row: (list(Kind).index(row[1].kind), row[1].version))


def source_named(text: str) -> str:
    """What --from means."""
    names = [source.name for source in sources.ALL if any(source.available())]
    if text.strip().lower() not in names:
        raise UsageError(f"there is no source called {text!r}", f"Choose {' or '.join(names)}.")
    return text.strip().lower()


def request_for(kind: Kind, text: str, cuda: str | None, minimal: bool) -> InstallRequest:
    """What `install KIND V` means."""
    spec = specs.parse(kind, text)
    if spec is None or spec.path:
        raise UsageError(f"{text!r} is not a version", "For a file or a folder: cudaenv add PATH")
    toolkit = Version.parse(cuda) if cuda is not None else None
    if cuda is not None and toolkit is None:
        raise UsageError(f"{cuda!r} is not a version of CUDA", "Write it like: --cuda 11.8")
    if kind in ADDONS:
        toolkit = toolkit or _toolkit_for(kind, spec.version or Version(()))
    return InstallRequest(
        kind, spec.version, toolkit if kind in ADDONS else None, minimal, spec.implementation
    )


def _toolkit_for(kind: Kind, version: Version) -> Version:
    """Unpinned, conda would take the build for the newest CUDA of all."""
    here = [c.version for c in discovery.discover(config.load(), [Kind.CUDA]).components]
    addon = ADDONS[kind]
    here = [v for v in here if addon.could_serve(version, v)] or addon.known_builds(version)
    driver = host.driver_version()
    if not here:
        raise UsageError(
            f"{kind.label} is built for one version of CUDA, and no toolkit is installed",
            f"Name it: cudaenv install {kind} {version} --cuda VERSION",
        )
    return max(here, key=lambda v: (driver is None or compatibility.driver_runs(driver, v), v))
