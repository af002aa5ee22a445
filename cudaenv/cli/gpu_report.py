"""Prints what `sync` has changed for the GPU, and what the user must change."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cudaenv.catalog import gpus
from cudaenv.cli import output
from cudaenv.listing import first_of
from cudaenv.packages import fitting_builds
from cudaenv.packages.fitting_builds import FrameworkBuild, Platform
from cudaenv.projects.lock.resolution import MovedEntry
from cudaenv.sync.gpus import fitting, found_builds, judging, pins
from cudaenv.sync.imports.problems import Problem, Topic
from cudaenv.sync.plan import SyncPlan
from cudaenv.sync.steps import SyncResult

_MOST_PLACES = 200  # of one kind of edit
_MOST_DEFAULT_PLACES = 3


def tell_problems(plan: SyncPlan, dry_run: bool) -> None:
    """A real sync stops at the obstacle, and says it then."""
    obstacle = plan.gpu_obstacle
    for problem in fitting.problems(plan):
        if obstacle is None or problem != obstacle.message:
            output.tell("warning", problem, "Name another CUDA in cudaenv.yml.")
        elif dry_run:
            output.tell("warning", problem, obstacle.hint)


def causes(plan: SyncPlan) -> Iterator[str]:
    locked = plan.lock.packages.versions if plan.lock and plan.lock.packages else {}
    for move in (move for move in plan.moves if move.cause):
        if locked.get(move.wheel.distribution) == move.wheel.requirement.partition("==")[2]:
            continue  # that move was made by an earlier sync
        yield f"{move.cause}."
        platform = Platform(judging.platform_of(plan.target).gpus)
        if move.wheel.cuda.parts and not fitting_builds.is_native(move.wheel, platform):
            build = fitting_builds.as_build(move.wheel)
            yield f"{build} runs there from PTX, so its first start can take many minutes."


def show_moved(entries: Sequence[MovedEntry]) -> None:
    if entries:
        print("\n".join(["In place of what the project's files give:", *pins.table(entries)]))


def moved_as_json(entries: Iterable[MovedEntry]) -> list[dict[str, Any]]:
    return [
        {"package": e.package, "from": e.old or None, "to": e.new or None}
        | {"reason": e.reason, "pin": e.pin or None}
        for e in entries
    ]


def range_of(plan: SyncPlan, result: SyncResult | None = None) -> Iterator[str]:
    """Where no GPU is known."""
    if plan.target.is_for_cpu or plan.target.host.gpus:
        return
    resolution = result.packages.resolution if result else None
    if resolution and resolution.lists_packages:
        builds = found_builds.in_resolution(resolution)
    else:
        python = plan.python and plan.python.version
        builds = found_builds.of_lines(plan.project, plan.cuda, plan.date.day, python)
    unjudged = found_builds.unjudged(plan.project)
    if builds := [build for build in builds if build.framework not in unjudged]:
        cards = [name for name in gpus.USUAL_CARDS if all(_runs_on(b, name) for b in builds)]
        where = f"GPUs such as {', '.join(cards)}" if cards else "no common GPU"
        names = " and ".join(map(str, builds))
        yield f"No GPU is known here. {names} runs on {where}. For another, add --gpu NAME."


def _runs_on(build: FrameworkBuild, card: str) -> bool:
    capability = gpus.capability_of(card)
    return capability is not None and not fitting_builds.why_not(build, {capability: card}, None)


def tell_edits(problems: Sequence[Problem]) -> None:
    headings = {
        Topic.DEFAULT: ("note", "these changed defaults can alter results", _MOST_DEFAULT_PLACES),
        Topic.EDIT: (
            "warning",
            "these lines use what the new packages no longer have",
            _MOST_PLACES,
        ),
    }
    for topic, (level, heading, most) in headings.items():
        groups: dict[tuple[str, str], list[str]] = {}
        own = [problem for problem in problems if problem.topic == topic]
        for problem in own:
            groups.setdefault((problem.message, problem.fix), []).append(
                f"{problem.file}:{problem.line}"
            )
        lines = []
        for (message, fix), places in groups.items():
            lines += [f"{message}. {fix}", f"  {', '.join(first_of(dict.fromkeys(places), most))}"]
        if lines:
            level = "error" if any(problem.is_error for problem in own) else level
            output.tell(level, heading, output.printable("\n".join(lines)))


def count_of_edits(problems: Sequence[Problem]) -> int:
    return len({(each.file, each.line) for each in problems if each.topic == Topic.EDIT})
