"""Prints what `sync` has read in a project's code and README, and what its check has found."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cudaenv.cli import gpu_report, output
from cudaenv.cli.output import printable
from cudaenv.listing import first_of, listed
from cudaenv.projects.code.entry_points import EntryPoint
from cudaenv.projects.lock.resolution import InferredEntry
from cudaenv.sync.imports.problems import Topic
from cudaenv.sync.plan import SyncPlan
from cudaenv.sync.verify import Verdict

_MOST_SHOWN = 8


def _name(plan: SyncPlan, path: Path) -> str:
    return os.path.relpath(path, plan.project.folder)


def entry_points(plan: SyncPlan) -> list[str]:
    return [_name(plan, entry.path) for entry in plan.project.code.entry_points]


def tell_notes(plan: SyncPlan) -> None:
    project = plan.project
    if project.readings:
        lines = [f"{line} ({reading})" for line, reading in project.readings.items()]
        message = "pip cannot install these lines as they stand"
        output.tell("note", message, printable("\n".join(first_of(lines, _MOST_SHOWN))))
    if project.code.unreadable:
        lines = [f"{_name(plan, path)}: {why}" for path, why in project.code.unreadable.items()]
        message = "these files cannot be parsed, so their imports are skipped"
        output.tell("warning", message, printable("\n".join(first_of(lines, _MOST_SHOWN))))


def inferred(plan: SyncPlan) -> list[str]:
    project = plan.project
    limits = {limit.name: limit for limit in reversed(project.inferred_limits)}
    found = {each.requirement.name: each.requirement for each in project.inferred} | limits
    width = max((len(each.name + each.bounds) for each in found.values()), default=0)
    lines = [
        printable(
            f"  {each.name + each.bounds:{width}}  {each.line.shown_from(project.folder)[:120]}"
        )
        for each in found.values()
    ]
    return (
        ["From the README and the code, where the package files are silent:", *lines]
        if lines
        else []
    )


def inferred_as_json(entries: Iterable[InferredEntry]) -> list[dict[str, Any]]:
    """One for each package. Where its version has a line of its own, the origin names both."""
    found: dict[str, dict[str, Any]] = {}
    for entry in entries:
        fields = found.setdefault(entry.package, {"package": entry.package, "origin": entry.origin})
        fields["versions"] = entry.versions
        if entry.origin not in fields["origin"].split(", "):
            fields["origin"] += f", {entry.origin}"
    return list(found.values())


def problems_as_json(verdict: Verdict) -> list[dict[str, Any]]:
    return [
        {
            "file": problem.file,
            "line": problem.line,
            "severity": "error" if problem.is_error else "warning",
            "kind": problem.topic.value,
            "message": problem.message,
            "fix": problem.fix,
        }
        for problem in verdict.problems
    ]


def tell_problems(verdict: Verdict) -> None:
    if verdict.absent:
        message = (
            "these packages are imported only in a function or a branch, and are not installed"
        )
        output.tell("note", message, printable("\n".join(first_of(verdict.absent, _MOST_SHOWN))))
    if verdict.unchecked:
        lines = "\n".join(first_of(verdict.unchecked, _MOST_SHOWN))
        output.tell("note", "these imports are unchecked", printable(lines))
    gpu_report.tell_edits(verdict.problems)
    problems = [problem for problem in verdict.problems if problem.topic is Topic.IMPORT]
    for problem in reversed(problems[:_MOST_SHOWN]):
        message = printable(f"{problem.file}:{problem.line}: {problem.message}")
        output.tell("error" if problem.is_error else "warning", message, printable(problem.fix))
    if more := problems[_MOST_SHOWN:]:
        output.tell("note", f"--json lists {output.counted(len(more), 'more problem')}")


def _working(plan: SyncPlan, verdict: Verdict) -> list[EntryPoint]:
    failing = {name for problem in verdict.problems for name in problem.entries}
    is_of_all = any(problem.is_error and not problem.entries for problem in verdict.problems)
    code = plan.project.code
    return [
        entry
        for entry in code.entry_points
        if _name(plan, entry.path) not in failing
        and entry.path not in code.unreadable
        and not is_of_all
    ]


def show_checked(plan: SyncPlan, verdict: Verdict) -> None:
    code = plan.project.code
    if not verdict.has_checked_code:
        return
    if not code.entry_points:
        print(
            "No script was found whose imports could be checked. To name one, add --entry SCRIPT."
        )
    working = [_name(plan, entry.path) for entry in _working(plan, verdict)]
    failing = [name for problem in verdict.problems for name in problem.entries]
    if working:
        print(printable(f"The imports of {listed(working, most=4)} work."))
    if failing:
        print(printable(f"The imports of {listed(failing, most=4)} fail."))
    if skipped := [_name(plan, e.path) for e in code.entry_points if e.path in code.unreadable]:
        names = listed(skipped, most=4)
        print(printable(f"The imports of {names} were not checked: see the warning above."))
    if working and any(problem.is_error for problem in verdict.problems):
        print("To check only the scripts that you need, add --entry SCRIPT.")


def how_to_run(plan: SyncPlan, verdict: Verdict, run: str) -> str:
    """`run` is what to type before a command."""
    entry = next(iter(_working(plan, verdict)), None) if verdict.has_checked_code else None
    if entry is None:
        return f"Or run a command in it: {run} COMMAND"
    if not entry.command:
        return printable(f"Then open {_name(plan, entry.path)} in Jupyter.")
    folder = plan.project.folder
    *moves, command = entry.command.split(" && ")
    moves[:0] = [] if os.path.samefile(".", folder) else [shlex.join(["cd", str(folder)])]
    where = f"  # as in {entry.line.place_from(folder)}" if entry.line else ""
    return printable(f"Or run: {' && '.join([*moves, f'{run} {command}'])}{where}")
