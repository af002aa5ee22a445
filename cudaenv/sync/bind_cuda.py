"""The binding that a sync makes: the lock's, or else what the packages and the project need."""

import logging
from contextlib import suppress
from functools import partial

from cudaenv.binding import commands, switch
from cudaenv.errors import CudaenvError
from cudaenv.model import Binding, Kind, Request
from cudaenv.projects.infer.compiling import When
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.sync import locked_binding, planned_builds
from cudaenv.sync.gpus import found_builds
from cudaenv.sync.run import SyncRun
from cudaenv.workflows import bind
from cudaenv.workflows.bind import BindResult
from cudaenv.workflows.console import Note

_log = logging.getLogger(__name__)

_TO_KEEP_A_BINDING = "To keep one that you make by hand, run `cudaenv lock` after `cudaenv bind`."


def make(run: SyncRun, resolution: Resolution | None) -> tuple[Binding | None, list[Note]]:
    result = None
    notes: list[Note] = []
    with suppress(bind.NothingToBind):
        if run.locked_binding and run.locked_binding.components:
            result = _as_locked(run, run.locked_binding)
        elif run.locked_binding is None or not run.options.locked:
            result, notes = _as_needed(run, resolution)
    if result and not result.self_contained:
        return result.binding, [*notes, *result.notes]
    _log.debug("the packages need no binding")
    # An earlier binding would shadow the libraries that the packages now bring.
    if removed := switch.unbind(run.environment).previous:
        notes.append(
            Note("note", f"the binding to {removed.summary} is removed", _TO_KEEP_A_BINDING)
        )
    return None, notes


def before_pip(run: SyncRun) -> None:
    """What cudaenv.yml names is bound early, for packages that compile and are not known to."""
    project = run.project
    if not project.pip.lines or not project.settings.wanted or run.environment.lockfile.exists():
        return
    _log.debug("binding before pip runs, for the packages that compile")
    with suppress(bind.NothingToBind):
        # The environment's own CUDA is not there yet, so a lock that names it cannot be followed.
        if run.locked_binding and run.locked_binding.components and not run.locked_binding.own:
            _as_locked(run, run.locked_binding)
        else:
            _bind(run, project.settings._replace(gpus=gpus_of(run)))


def for_compiling(run: SyncRun) -> None:
    """After the framework is installed, since that decides which nvcc fits."""
    if run.locked_binding and run.locked_binding.components:
        result = _as_locked(run, run.locked_binding)
    else:
        result = _bind(run, _with_compiler(run))
    if result.binding:
        run.console.report(f"Compiling with {result.binding.summary}")


def gpus_of(run: SyncRun) -> tuple[str, ...]:
    """Those that were named, now or in an earlier sync."""
    if (machine := run.plan.target.host).has_named_gpus:
        return tuple(dict.fromkeys(str(gpu.capability) for gpu in machine.gpus))
    previous = switch.previous_binding(run.environment)
    return previous.request.gpus if previous else ()


def restore(run: SyncRun, earlier: Binding | None) -> None:
    """After a failed build, for which the binding was changed."""
    if switch.previous_binding(run.environment) == earlier:
        return
    with suppress(CudaenvError):  # the failure that led here is the one to report
        if earlier:
            _bind(run, commands.same_again(run.environment, earlier))
        else:
            switch.unbind(run.environment)


def _bind(run: SyncRun, request: Request) -> BindResult:
    force = run.options.force
    return bind.bind(run.environment, request, run.policy, run.console, override_frozen=force)


def _as_locked(run: SyncRun, lock: ProjectLock) -> BindResult:
    request = locked_binding.request(lock, run.project)._replace(gpus=gpus_of(run))
    return bind.bind(
        run.environment,
        request,
        locked_binding.exact_policy(lock, run.policy),
        run.console,
        narrow=partial(locked_binding.narrow, lock),
        override_frozen=run.options.force,
    )


def _as_needed(run: SyncRun, resolution: Resolution | None) -> tuple[BindResult | None, list[Note]]:
    needs, notes = run.plan.compiler, []
    if needs and run.project.settings.wanted.get(Kind.CUDA) != "none":
        try:
            return _bind(run, _with_compiler(run)), []
        except bind.NothingToBind:
            pass
        except CudaenvError as error:
            if any(need.when is not When.BY_HAND for need in needs):
                error.hint = f"The project compiles CUDA code: {needs[0].line}\n{error.hint}"
                raise
            command = commands.bind(run.environment, _with_compiler(run), "--install")
            hint = f"{needs[0].line}\nTo bind one: {command}"
            notes.append(Note("warning", f"no compiler is bound: {error.message}", hint))
    elif run.lock and run.lock.packages and resolution and run.keeps_compiler:
        had, now = (
            planned_builds.frameworks_in(r.versions) for r in (run.lock.packages, resolution)
        )
        with suppress(bind.NothingToBind):
            return _as_locked(run, run.lock) if had == now else _bind(run, _with_compiler(run)), []
    try:
        return _bind(run, _for_moves(run, resolution)), notes
    except bind.NothingToBind:
        wanted = _of_image(run)
        return (_bind(run, run.project.settings._replace(wanted=wanted)) if wanted else None), notes


def _for_moves(run: SyncRun, resolution: Resolution | None) -> Request:
    """An older CUDA of the same major version would load too, and not know the GPU."""
    request = run.project.settings._replace(gpus=gpus_of(run))
    runtime = found_builds.cuda_to_bind(resolution) if resolution and not request.wanted else None
    return request._replace(wanted={Kind.CUDA: str(runtime)}) if runtime else request


def _with_compiler(run: SyncRun) -> Request:
    """A framework that brings its own libraries must go on loading those."""
    request = run.project.settings._replace(gpus=gpus_of(run))
    claims = [claim for claim in run.plan.cuda.claims if not claim.is_image]
    if not claims and not request.wanted:
        request = request._replace(wanted=_of_image(run))
    if "build-only" in run.project.flag_lines or request.wanted:
        return request._replace(for_building=not request.build_only)
    needs_libraries = any(not claim.brings_libraries for claim in claims)
    return request._replace(build_only=not needs_libraries, for_building=needs_libraries)


def _of_image(run: SyncRun) -> dict[Kind, str]:
    """The CUDA of a Dockerfile's base image, for where the installed files name none."""
    image = next((claim for claim in run.plan.cuda.needing_binding if claim.is_image), None)
    if image is None or run.project.settings.wanted:
        return {}
    versions = {Kind.CUDA: image.cuda, Kind.CUDNN: image.cudnn}
    return {kind: str(version) for kind, version in versions.items() if version}
