"""Changes a plan, so that its frameworks run on its GPUs. It uses no network."""

from collections.abc import Iterator
from dataclasses import replace

from cudaenv.catalog.framework_wheels import FrameworkWheel, Source
from cudaenv.errors import CudaenvError
from cudaenv.installers.gpu_request import Move
from cudaenv.installers.request import PackageRequest
from cudaenv.packages import fitting_builds
from cudaenv.packages.fitting_builds import FrameworkBuild
from cudaenv.packages.frameworks import registry
from cudaenv.projects import ranges
from cudaenv.projects.infer import project_cuda
from cudaenv.projects.infer.project_python import ProjectPython
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.requirement import Requirement
from cudaenv.sync import first_request
from cudaenv.sync.gpus import choice, found_builds, moving, pins
from cudaenv.sync.plan import SyncPlan
from cudaenv.versions import Version


def fitted(plan: SyncPlan) -> SyncPlan:
    """Where pins or the cards forbid it, the plan stays, and `gpu_obstacle` says why."""
    plan = plan.as_stated or plan
    if not plan.project.lists_packages:
        return plan
    request = first_request.of(plan, None, is_new=True)
    try:
        for was, locked in sorted(
            _builds(plan), key=lambda pair: pair[0].framework in request.gpu.unjudged
        ):
            if move := _move_for(was, locked, request, plan):
                is_upgraded = any(_is_of(name, was) for name in plan.given.upgrades)
                if is_upgraded and move.cause and move.wheel.cuda.parts:
                    move = choice.newest_like(move, request)
                request = moving.moved(request, move)
        pins.checked(request)
    except CudaenvError as error:
        return replace(plan, gpu_obstacle=error)
    return _with_moves(plan, request) if request.moves else plan


def _builds(plan: SyncPlan) -> Iterator[tuple[FrameworkBuild, FrameworkBuild | None]]:
    """What the project would get, and where its lock has moved that, what the lock has."""
    python, lock = plan.python and plan.python.version, plan.lock
    stated = found_builds.of_lines(plan.project, plan.cuda, plan.date.day, python)
    by_framework = {build.framework: build for build in stated}
    is_same = lock is not None and lock.is_for(plan.project)
    for locked in found_builds.in_resolution(lock.packages) if lock and lock.packages else ():
        was, start = by_framework.get(locked.framework), _start_of(locked, lock and lock.packages)
        stays = is_same or _is_upgraded(locked, plan)
        if start and (stays or (was and was.release == start.release)):
            by_framework.pop(locked.framework, None)
            yield was or start, locked
        elif stays and not start:
            by_framework[locked.framework] = locked
    yield from ((was, None) for was in by_framework.values())


def _is_of(name: str, build: FrameworkBuild) -> bool:
    framework = found_builds.framework_of(name.lower())
    return framework is not None and framework.id == build.framework


def _is_upgraded(locked: FrameworkBuild, plan: SyncPlan) -> bool:
    """And still allowed. Then the release of the project's date does not count."""
    names = plan.lock.packages.upgraded if plan.lock and plan.lock.packages else ()
    lines = [line for line in plan.project.dependencies if _is_of(line.name, locked)]
    is_allowed = bool(lines) and all(ranges.allows(line, str(locked.release)) for line in lines)
    return is_allowed and any(_is_of(name, locked) for name in names)


def _start_of(locked: FrameworkBuild, packages: Resolution | None) -> FrameworkBuild | None:
    for entry in packages.moved if packages else ():
        framework = found_builds.framework_of(entry.package)
        if framework and framework.id == locked.framework:
            name, _, release = entry.old.rpartition(" ")
            return FrameworkBuild(
                framework.id, Version.find(release), None, name=name or entry.package
            )
    return None


def _move_for(
    was: FrameworkBuild, locked: FrameworkBuild | None, request: PackageRequest, plan: SyncPlan
) -> Move | None:
    gpu = request.gpu
    if locked and (plan.given.locked or _stays(locked, was, request, plan)):
        same = (w for w in _builds_like(locked) if fitting_builds.as_build(w)[:4] == locked[:4])
        if wheel := next(same, None):
            cause = choice.cause_against(was, gpu) if was.cuda else ""
            return choice.move_to(wheel, was, request, cause or f"cudaenv.lock has {locked}")
    if plan.given.locked:
        return None
    if gpu.is_for_cpu:
        return choice.for_the_cpu(was, request)
    if choice.is_fault(was, request):
        return choice.move_for(was, request)
    if was.framework in gpu.unjudged:
        return choice.beside(was, request)
    if gpu.may_port and request.python:
        # The user may have moved the framework's own line, and left the other pins.
        same = (w for w in _builds_like(was) if w.release == was.release)
        wheel = next(same, None)
        return wheel and choice.move_to(wheel, was, request, "")._replace(python=request.python)
    return None


def _builds_like(build: FrameworkBuild) -> list[FrameworkWheel]:
    for_cpu = build.release and registry.with_id(build.framework).cpu_wheel(build.release)
    return [*choice.builds_of(build.framework, build.release), *filter(None, [for_cpu or None])]


def _stays(
    locked: FrameworkBuild, was: FrameworkBuild, request: PackageRequest, plan: SyncPlan
) -> bool:
    """The lock's build does, while it runs. One that has changed the API gives way to NVIDIA's."""
    gpu = request.gpu
    if gpu.is_for_cpu or choice.cause_against(locked, gpu):
        return gpu.is_for_cpu and locked.cuda is None
    if plan.given.accepts_eula and choice.is_fault(was, request):
        return choice.move_for(was, request).wheel.source is not Source.NVIDIA
    return True


def _with_moves(plan: SyncPlan, request: PackageRequest) -> SyncPlan:
    project, python = plan.project, plan.python
    if entry := next((each for each in request.moved if each.package == "python"), None):
        python = ProjectPython(Version.from_text(entry.new), f"python={entry.new}", entry.reason)
    lines, moves = request.gpu.cuda_lines, [move for move in request.moves if move.cause]
    gone = {
        r.name
        for r in lines
        if any(moving.is_for_other_cuda(r, m) for m in moves if m.wheel.cuda.parts)
    }
    project = replace(
        project,
        settings=project.settings._replace(
            wanted={k: v for k, v in project.settings.wanted.items() if str(k) not in gone}
        ),
        setting_lines={k: v for k, v in project.setting_lines.items() if str(k) not in gone},
    )
    needs = plan.cuda
    if moves:
        named: list[Requirement] = [line for line in request.all_pip if line.name]
        pip = replace(project.pip, dependencies=named, constraints=[], indexes=[], declared=[])
        as_moved = replace(project, conda=request.conda, pip=pip, inferred_limits=[], image=None)
        needs = project_cuda.work_out(as_moved, plan.date.day, python and python.version)
        needs = replace(needs, cuda=moves[0].wheel.cuda if moves[0].wheel.cuda.parts else None)
    return replace(
        plan,
        project=project,
        python=python,
        cuda=needs,
        as_stated=plan,
        moves=request.moves,
        moved=request.moved,
    )


def problems(plan: SyncPlan) -> Iterator[str]:
    """What would remain. A CUDA with no framework is only judged, and not moved."""
    if plan.gpu_obstacle:
        yield plan.gpu_obstacle.message
    runtime, gpu = plan.cuda.cuda, first_request.gpu_request(plan)
    if runtime and not plan.moves and not any(claim.framework for claim in plan.cuda.claims):
        cause = fitting_builds.why_not(FrameworkBuild("", None, runtime), gpu.cards, gpu.driver)
        if cause and not plan.gpu_obstacle:
            yield f"CUDA {runtime} {cause}"


def faults_of(resolution: Resolution, plan: SyncPlan) -> list[str]:
    """Why its frameworks cannot run on the plan's GPUs."""
    request = first_request.of(plan.as_stated or plan, None, is_new=True)
    builds = found_builds.in_resolution(resolution)
    return [choice.cause_against(b, request.gpu) for b in builds if choice.is_fault(b, request)]
