"""The questions before a framework moves: for the project's pins, and for NVIDIA's licence."""

from dataclasses import replace

from cudaenv.catalog.framework_wheels import FrameworkWheel, Source
from cudaenv.sync.gpus import fitting
from cudaenv.sync.gpus.pins import PinnedError
from cudaenv.sync.plan import SyncPlan
from cudaenv.system.console import Console
from cudaenv.workflows import consent

_USUAL_SIZE = "about 3 GB, with its libraries"


def ported(plan: SyncPlan, error: PinnedError, command: str, console: Console) -> SyncPlan:
    """Only a person can agree. --yes does not."""
    if not console.ask(f"{error.message}.\n{error.hint}\nPort the project?"):
        error.hint += (
            f"\nNo file of the project is edited. To port it: {command}\n"
            "To install it as it is, for the CPU, add --gpu none."
        )
        raise error
    plan = plan.as_stated or plan
    return fitting.fitted(
        replace(plan, options=replace(plan.options, port=True), gpu_obstacle=None)
    )


def of_nvidia(plan: SyncPlan) -> FrameworkWheel | None:
    return next((m.wheel for m in plan.moves if m.wheel.source is Source.NVIDIA), None)


def with_licence(plan: SyncPlan, console: Console) -> SyncPlan:
    """Without it, another build is chosen. That of a lock is asked for when it is needed."""
    wheel = of_nvidia(plan)
    if wheel is None:  # a repair may still choose a build, and cannot ask
        return plan if consent.has_licence(console) else _declining(plan)
    if _is_locked(wheel, plan) or _is_accepted(wheel, console):
        return plan
    console.report(
        f"NVIDIA's {wheel.framework} {wheel.release} would keep the project's code as it is, "
        f"but its licence is not accepted. To take it, add {consent.OPTION}."
    )
    return fitting.fitted(_declining(plan))


def _declining(plan: SyncPlan) -> SyncPlan:
    as_stated = plan.as_stated and _declining(plan.as_stated)
    return replace(plan, as_stated=as_stated, declined=frozenset([Source.NVIDIA]))


def check_licence_of_lock(plan: SyncPlan, installed: set[str], console: Console) -> None:
    wheel = of_nvidia(plan)
    is_needed = wheel and _is_locked(wheel, plan) and wheel.distribution not in installed
    if wheel and is_needed and not _is_accepted(wheel, console):
        raise consent.licence_error_for(f"cudaenv.lock's {wheel.requirement}")


def _is_locked(wheel: FrameworkWheel, plan: SyncPlan) -> bool:
    packages = plan.lock.packages if plan.lock else None
    return packages is not None and wheel.distribution in packages.versions


def _is_accepted(wheel: FrameworkWheel, console: Console) -> bool:
    question = f"NVIDIA's {wheel.framework} {wheel.release} runs on this GPU. Download it"
    return consent.has_licence(console) or consent.accepts(question, _USUAL_SIZE, console)
