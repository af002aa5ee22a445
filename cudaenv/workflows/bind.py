"""`bind`: choose, check that it does no harm, and switch."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from cudaenv.binding import (
    commands,
    exports,
    plan,
    proposal,
    registry,
    resolver_input,
    specs,
    start_hook,
    switch,
)
from cudaenv.binding.proposal import Proposal
from cudaenv.binding.resolve import Choice, ResolverInput
from cudaenv.binding.switch import Switched
from cudaenv.doctor import forecast
from cudaenv.doctor.facts.activation import simulate as simulate_activation
from cudaenv.doctor.facts.values import Activation
from cudaenv.doctor.findings import Finding
from cudaenv.environments import activation
from cudaenv.environments.base import Environment
from cudaenv.errors import CudaenvError, UsageError
from cudaenv.loader.ld_so import FileCache
from cudaenv.machine import host
from cudaenv.model import Binding, Kind, Request
from cudaenv.packages import installed_packages, required_versions
from cudaenv.packages.installed_packages import Installed
from cudaenv.store import removal_locks
from cudaenv.system import files
from cudaenv.versions import Version
from cudaenv.workflows import install_components, warnings
from cudaenv.workflows.console import Console, Note
from cudaenv.workflows.install_components import InstallPolicy

_log = logging.getLogger(__name__)
_Narrow = Callable[[ResolverInput], ResolverInput]


class NothingToBind(CudaenvError):
    """No version was named, and no package asks for one."""


class BindResult(NamedTuple):
    binding: Binding | None  # in force, or for a dry run the one that would be
    previous: Binding | None
    choice: Choice
    notes: list[Note]
    changed: bool = False
    self_contained: bool = False


class _Before(NamedTuple):
    """An environment and this machine, before anything is changed."""

    environment: Environment
    binding: Binding | None
    installed: Installed
    unbound: Activation  # what activation gives without cudaenv's hook
    driver: Version | None
    disk: FileCache


def bind(
    environment: Environment,
    request: Request,
    policy: InstallPolicy,
    console: Console,
    force: bool = False,
    narrow: _Narrow = lambda found: found,
    override_frozen: bool = False,
) -> BindResult:
    if not force and not override_frozen:
        switch.check_not_frozen(environment)
    request = specs.normalised(request)
    policy = _with_retry_command(policy, environment, request)
    request = _with_start_hook(environment, request)
    before = _inspect(environment, policy)
    choice, found = _choose_and_install(before, request, policy, console, narrow)
    if any(missing.blocks for missing in choice.missing):  # only in a dry run
        return BindResult(None, before.binding, choice, [])
    if not choice.components:
        _check_self_contained(environment, request, before.installed, found)
        return BindResult(before.binding, before.binding, choice, [], self_contained=True)
    with removal_locks.components_kept(choice.components.values()):
        made = proposal.make(environment, request, choice.components, found.build)
        effects = _check_effects(before, request, made, choice, found, force)
        notes = [
            *warnings.of_choice(_without_build_gaps(choice), found, policy.retry),
            *warnings.of_binding(environment, request, made, choice.components),
            *warnings.of_toolchain(environment, request, made, choice.components, found.build),
            *effects,
        ]
        if policy.dry_run:
            switched = Switched(before.binding, changed=made.binding != before.binding)
        else:
            switched = _write(environment, made)
            notes += _notes_after_writing(environment, made.binding, switched)
    return BindResult(made.binding, switched.previous, choice, notes, switched.changed)


def _without_build_gaps(choice: Choice) -> Choice:
    """The judgement of the toolchain names these, with their effect."""
    return choice._replace(missing=[m for m in choice.missing if not m.is_for_building])


def _with_retry_command(
    policy: InstallPolicy, environment: Environment, request: Request
) -> InstallPolicy:
    return policy._replace(retry=policy.retry or commands.bind(environment, request, "--install"))


def _with_start_hook(environment: Environment, request: Request) -> Request:
    """Where activation runs no hook, nothing else can apply the binding."""
    if environment.runs_hooks and not request.always:
        return request
    start_hook.required_folder(environment)
    return request._replace(always=True)


def _inspect(environment: Environment, policy: InstallPolicy) -> _Before:
    """Refuses an environment that cannot be bound, before anything is downloaded for it."""
    previous = switch.previous_binding(environment)
    _log.debug("%s is bound to %s", environment.prefix, previous.summary if previous else "nothing")
    plan.check_searchable(environment.prefix)
    if not policy.dry_run:
        with files.as_owner_of(environment.prefix):
            switch.check_writable(environment)
    disk, driver = FileCache(), host.driver_version()
    installed = installed_packages.read(environment.prefix, disk)
    unbound = simulate_activation(environment, previous, activation.inherited(), with_hook=False)
    return _Before(environment, previous, installed, unbound, driver, disk)


def _choose_and_install(
    before: _Before, request: Request, policy: InstallPolicy, console: Console, narrow: _Narrow
) -> tuple[Choice, ResolverInput]:
    def gather() -> ResolverInput:
        variables = before.unbound.variables
        found = narrow(
            resolver_input.gather(before.installed, variables, before.disk, before.driver)
        )
        _refuse_conflict(request, found)
        return found

    return install_components.choose(request, gather, policy, console)


def _check_effects(
    before: _Before,
    request: Request,
    made: Proposal,
    choice: Choice,
    found: ResolverInput,
    force: bool,
) -> list[Note]:
    """Refuses a binding that would break a package. Smaller faults become warnings."""
    outlook = forecast.predict(
        before.installed, before.unbound, before.binding, made, choice.components
    )
    _log.debug("the binding would break %d packages that load now", len(outlook.harm))
    if outlook.harm and not force:
        raise _harmful(before.environment, request, outlook.harm[0], found)
    more = f"For the fix: {commands.on('doctor', before.environment)}"
    return [
        Note("warning", finding.message, "\n".join([*finding.evidence, more]))
        for finding in (*outlook.harm, *outlook.cautions)
    ]


def _write(environment: Environment, made: Proposal) -> Switched:
    # Noted first, so that `gc` keeps the components even if this process is killed.
    registry.remember(environment, [pin.path for pin in made.binding.components.values()])
    switched = switch.bind(environment, made)
    registry.remember(environment)
    if not environment.runs_hooks:
        registry.keep_last_binding(environment, made.binding)
    return switched


def _notes_after_writing(
    environment: Environment, binding: Binding, switched: Switched
) -> list[Note]:
    notes = []
    if switched.damaged_copy:
        notes.append(Note("note", f"the damaged lockfile is kept as {switched.damaged_copy}"))
    for name in exports.stale(environment, binding):
        again = f"Export it again: {commands.export(environment, name)}"
        notes.append(Note("warning", f"the exported {name} still has the earlier binding", again))
    return notes


def _refuse_conflict(request: Request, found: ResolverInput) -> None:
    """Naming a version settles it."""
    if (
        not request.build_only
        and not request.wanted
        and (pair := required_versions.conflict(found.needs))
    ):
        raise CudaenvError(
            required_versions.describe_conflict(*pair),
            "Put each package in its own environment, or name the versions to bind.",
        )


def _check_self_contained(
    environment: Environment, request: Request, installed: Installed, found: ResolverInput
) -> None:
    """With nothing chosen, it is an error unless the environment brings its own CUDA."""
    all_none = set(request.wanted.values()) == {specs.NONE}
    if all_none and (Kind.CUDA in request.wanted or any(need.required for need in found.needs)):
        raise UsageError(
            "that leaves nothing to bind",
            f"To remove a binding: {commands.on('unbind', environment)}",
        )
    if request.build_only or all(package.cpu_only for package in installed.packages):
        raise NothingToBind(
            f"nothing in {environment.name} says which CUDA it needs",
            f"Name one: {commands.bind(environment, request, '--cuda', 'VERSION', '--install')}\n"
            "`cudaenv list` shows what is installed.",
        )


def _harmful(
    environment: Environment, request: Request, harm: Finding, found: ResolverInput
) -> CudaenvError:
    lines = [*harm.evidence]
    if not request.build_only:
        build_only = commands.bind(environment, request._replace(build_only=True), "--install")
        lines.append(f"To use it only for compiling: {build_only}")
    if not any(need.required for need in found.needs) and found.built_with:
        matched = request._replace(wanted={Kind.CUDA: str(found.built_with.series)})
        fitting = commands.bind(environment, matched, "--install")
    else:
        fitting = forecast.command_that_fits(environment, request, found)
    if fitting:
        lines.append(f"A version that fits: {fitting}")
    lines.append("To bind it anyway, add --force.")
    return CudaenvError(
        f"this binding would break what loads today: {harm.message}", "\n".join(lines)
    )
