"""Which parts of its lock a sync follows."""

from dataclasses import replace

from cudaenv.binding import switch
from cudaenv.doctor.facts import binding_state
from cudaenv.errors import CudaenvError
from cudaenv.packages import fitting_builds
from cudaenv.projects.infer import project_python
from cudaenv.projects.lock import project_lock
from cudaenv.projects.lock.project_lock import ProjectLock
from cudaenv.projects.lock.resolution import Options
from cudaenv.sync import bind_cuda, locked_binding, outdated, state
from cudaenv.sync.gpus import fitting, found_builds
from cudaenv.sync.outdated import Part, Reason
from cudaenv.sync.run import SyncRun


def decided(run: SyncRun, lock: ProjectLock) -> SyncRun:
    reasons = outdated.reasons(lock, run.plan)
    faults = fitting.faults_of(lock.packages, run.plan) if lock.packages else []
    if faults and run.options.locked and not reasons:
        advice = (
            "To choose packages that run there, leave out --locked. For the CPU, add --gpu none."
        )
        raise CudaenvError(f"cudaenv.lock cannot serve this GPU: {faults[0]}", advice)
    if reasons and run.options.locked:
        raise outdated.error(reasons, "run the command without --locked")
    if not run.options.locked:
        reasons += (Reason(Part.PACKAGES, text) for text in faults or _other_moves(run, lock))
        reasons += _reasons_of_plain_sync(run, lock)
    upgrades = run.plan.given.upgrades
    if not reasons and not upgrades:
        return replace(run, follows_binding=True, follows_packages=True)
    if reasons:
        run.console.report(f"cudaenv.lock will be written again: {reasons[0].text}")
    parts = {reason.part for reason in reasons} | ({Part.PACKAGES} if upgrades else set())
    # With other packages, the environment's own CUDA or the nvcc that fits may be another.
    is_moved = run.plan.moves or faults or (lock.packages and lock.packages.moved)
    is_upgraded = any(found_builds.framework_of(name.lower()) for name in upgrades)
    is_by_packages = lock.own or lock.build_only or not lock.components or is_moved or is_upgraded
    # An earlier format has no hashes, so a new lock takes a new solve, which keeps its versions.
    has_hashes = lock.format == project_lock.FORMAT
    return replace(
        run,
        follows_binding=Part.BINDING not in parts and not is_by_packages,
        keeps_compiler=lock.build_only and Part.BINDING not in parts,
        follows_packages=Part.PACKAGES not in parts and has_hashes,
    )


def _other_moves(run: SyncRun, lock: ProjectLock) -> list[str]:
    locked = lock.packages
    if locked is None:
        return []
    had = {build[:3] for build in found_builds.in_resolution(locked)}
    moves = [move for move in run.plan.moves if move.cause]
    if run.plan.target.is_for_cpu and locked.gpus and not moves:
        return ["its packages were chosen for a GPU, and --gpu is none"]
    return [move.cause for move in moves if fitting_builds.as_build(move.wheel)[:3] not in had]


def _reasons_of_plain_sync(run: SyncRun, lock: ProjectLock) -> list[Reason]:
    has_options = run.plan.options != Options() and run.project.lists_packages
    if has_options and lock.format < project_lock.FORMAT:
        return [Reason(Part.PACKAGES, "it is of an earlier format, which cannot remember options")]
    if _infers_otherwise(run, lock):
        return [Reason(Part.PACKAGES, "the code's imports or the README have changed")]
    # The lock alone cannot show that a line was removed, or that a path is another one. One that
    # has changed as well, as after a pull, is taken to go with the new settings.
    is_as_before = run.state.record.settings in (None, state.settings_of(run.project))
    if is_as_before or lock.differences(switch.previous_binding(run.environment)):
        return []
    return [Reason(Part.BINDING, "cudaenv.yml has changed since the last sync")]


def _infers_otherwise(run: SyncRun, lock: ProjectLock) -> bool:
    """An earlier format does not say what was inferred, so only a package that it lacks counts."""
    project, locked = run.project, lock.packages
    if locked is None:
        return project.file is None and project.lists_packages
    if locked.python and not project_python.suits_code(project, locked.python):
        return True
    if lock.format < project_lock.FORMAT:
        return any(
            e.is_needed and e.requirement.name not in locked.versions for e in project.inferred
        )
    was, now = (
        {entry[:2] for entry in entries if not entry.repair and entry.package != "python"}
        for entries in (locked.inferred, run.plan.inferred)
    )
    return was != now


def is_bound_as_locked(run: SyncRun) -> bool:
    """And the lock itself needs no change."""
    lock, project, settings = run.locked_binding, run.project, run.state.record.settings
    if lock is None or has_other_options(run):
        return False
    found = binding_state.inspect(run.environment)
    if found.is_broken or found.damage or lock.differences(found.binding):
        return False
    if found.binding and found.binding.request.gpus != bind_cuda.gpus_of(run):
        return False
    if settings is None:  # an older record lacks them, and the lock omits these
        return not (
            locked_binding.paths_in(project.settings) or "prepend-bin" in project.flag_lines
        )
    return settings == state.settings_of(project)


def has_other_options(run: SyncRun) -> bool:
    locked = run.lock.packages if run.lock else None
    return locked is not None and not run.options.locked and locked.options != run.plan.options
