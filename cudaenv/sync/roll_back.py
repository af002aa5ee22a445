"""Puts the earlier packages back, after a failure in an environment that was in use."""

from dataclasses import replace
from functools import partial

from cudaenv.errors import CudaenvError, CutShortError
from cudaenv.installers import conda_history, installed
from cudaenv.installers.failure import NotAsAskedError
from cudaenv.installers.request import PackageRequest
from cudaenv.model import Binding
from cudaenv.projects.lock.resolution import Built, CondaEntry
from cudaenv.projects.project_record import ProjectRecord
from cudaenv.sync import bind_cuda, first_request, half_installed, loop, resolve, toolbox
from cudaenv.sync.apply import Apply
from cudaenv.sync.gpus import fitting
from cudaenv.sync.run import SyncRun
from cudaenv.sync.state import Snapshot
from cudaenv.sync.toolbox import Toolbox

_UNFINISHED = "The environment is unfinished until a sync succeeds. The lock is unchanged."
_AS_BEFORE = "The environment has its earlier versions, and the lock is unchanged."


def after(
    error: CudaenvError,
    run: SyncRun,
    box: Toolbox,
    request: PackageRequest,
    before: Snapshot,
    was_whole: bool,
) -> str:
    """Says how the environment is left. pip's new packages stay, until a sync succeeds."""
    try:
        _conda(run, box, request, before)
        half_installed.discard(run.state, run.console)
        _pip(run, box, request, before)
    except (CudaenvError, OSError) as problem:
        return f"Some earlier packages could not be put back: {problem}\n{_UNFINISHED}"
    except NotAsAskedError:
        return f"Some earlier packages could not be put back, since they are gone.\n{_UNFINISHED}"
    is_conda_whole = run.state.record.incomplete_before is None
    if not was_whole or not is_conda_whole or isinstance(error, CutShortError):
        return _UNFINISHED
    run.state.end_changes()
    return _AS_BEFORE


def port(run: SyncRun, apply: Apply, binding: Binding | None, record: ProjectRecord) -> str:
    """Takes a whole port back, since the new framework may lie over the files of the old one."""
    assert apply.before is not None
    earlier = apply.before.applied.resolution
    assert earlier is not None
    as_locked = replace(run.plan.as_stated or run.plan, given=run.plan.given._replace(locked=True))
    run = replace(run, plan=fitting.fitted(as_locked), follows_binding=run.lock is not None)
    run.console.report("The port does not work, so the earlier packages are put back")
    back = Apply(run, apply.box, apply.open_environment, needs_agreement=False, adopts=False)
    try:
        half_installed.discard(run.state, run.console)
        attempt = partial(back.to, wanted=earlier, follows_lock=True)
        loop.until_it_works(attempt, first_request.of(run.plan, earlier, False), apply.box, True)
    except (CudaenvError, OSError) as problem:
        return f"Some earlier packages could not be put back: {problem}\n{_UNFINISHED}"
    bind_cuda.restore(run, binding)
    run.state.restore(record)
    return _AS_BEFORE


def _conda(run: SyncRun, box: Toolbox, request: PackageRequest, before: Snapshot) -> None:
    prefix, had, (now, applied) = (
        run.environment.prefix,
        before.installed.conda,
        run.state.snapshot(),
    )
    if had.items() <= now.conda.items():
        return
    run.console.report("Putting back the earlier conda packages")
    known = {str(entry): entry for entry in before.applied.conda.values()}
    entries = tuple(known.get(str(package), CondaEntry(*package)) for package in had.values())
    request = replace(request, requirements=tuple(r for r in request.conda if r.name in had))
    earlier = box.conda.locate(request, replace(resolve.heading(run.plan, None), conda=entries))
    if added := applied.own_conda.intersection(now.conda).difference(had):
        box.conda.remove(prefix, added)  # they may need the later versions
    box.conda.install(prefix, request, earlier)
    conda_history.restate_our_call(prefix, [])
    run.state.note(conda=before.applied.conda.values())


def _pip(run: SyncRun, box: Toolbox, request: PackageRequest, before: Snapshot) -> None:
    """Only by their hashes, so that no other file can take the place of one."""
    now = installed.read(run.environment.prefix, before.installed.infos)
    known, lost = [], set(now.removed_by_pip - before.installed.removed_by_pip)
    for name, package in before.installed.pip.items():
        if name in now.pip and now.pip[name].version == package.version:
            continue
        entry = before.applied.pip.get(name)
        is_ours = before.applied.stamps.get(name) == package.stamp
        is_plain = entry and entry.built is not Built.IN_ENVIRONMENT and not package.is_editable
        if entry and is_ours and is_plain and (entry.sha256 or entry.commit):
            known.append(entry)
        else:
            lost.add(name)
    if known and now.python:
        run.console.report("Putting back the earlier pip packages")
        installer = toolbox.installer(box.in_environment(request), request, now.python)
        installer.install(request, known, ())
        run.state.note(pip=known)
    if lost:
        raise CudaenvError(f"it is not known which files {', '.join(sorted(lost))} came from")
