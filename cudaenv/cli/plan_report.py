"""Prints what `sync` has worked out from a project's files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cudaenv.cli import code_report, gpu_report, output
from cudaenv.listing import first_of
from cudaenv.projects.infer import project_python
from cudaenv.projects.requirement import Line
from cudaenv.sync import outcome, pip_part
from cudaenv.sync import plan as sync_plan
from cudaenv.sync.gpus import fitting
from cudaenv.sync.plan import SyncPlan
from cudaenv.sync.steps import SyncResult

_MOST_SHOWN = 20
_MOST_COMPILING_SHOWN = 4


def _some(lines: Sequence[object]) -> list[str]:
    return first_of(lines, _MOST_SHOWN)


def _names(plan: SyncPlan, paths: Sequence[Path]) -> str:
    return ", ".join(first_of([os.path.relpath(path, plan.project.folder) for path in paths], 8))


def tell_notes(plan: SyncPlan, dry_run: bool) -> None:
    """The notes and warnings. A real sync stops at an obstacle, so only a dry run lists them."""
    _tell_about_files(plan)
    code_report.tell_notes(plan)
    project = plan.project
    if dry_run and (lines := project.windows_lines):
        output.tell("warning", "this file was exported on Windows", "\n".join(_some(lines)))
    if plan.cuda.unknown:
        details = "\n".join(_some(plan.cuda.unknown))
        output.tell("warning", "cudaenv cannot tell what these lines need", details)
    if plan.python and plan.python.is_explicit and not plan.moves:
        for objection in project_python.objections(project, plan.python, plan.date.day):
            output.tell("warning", objection, "Choose another with --python V.")
    for obstacle in plan.obstacles if dry_run else []:
        output.tell("warning", obstacle.message, obstacle.hint)
    gpu_report.tell_problems(plan, dry_run)


def _tell_about_files(plan: SyncPlan) -> None:
    project = plan.project
    for path, what in project.skipped.items():
        output.tell("note", f"skipped {_names(plan, [path])}, because it is {what}")
    if project.file and project.other_files:
        message = f"reading {_names(plan, [project.file])}, not {_names(plan, project.other_files)}"
        output.tell("note", message, "To read another file, add --file FILE.")
    if skipped := pip_part.skipped_lines(project):
        message = "torch-mirror is none, so these lines for PyTorch's index are skipped"
        output.tell("note", message, "\n".join(_some(skipped)))
    for warning in project.warnings:
        output.tell("warning", warning)
    if unused := [missing.folder for missing in plan.missing_submodules if not missing.needed_by]:
        message = f"these git submodules were not checked out: {_names(plan, unused)}"
        output.tell("warning", message, sync_plan.submodule_advice(project.folder))


def _evidence(plan: SyncPlan) -> list[Line]:
    lines = list(plan.project.setting_lines.values())
    for claim in plan.cuda.claims:
        lines += [claim.line, *claim.more_lines]
    return list({str(line): line for line in reversed(lines)}.values())[::-1]


def as_json(plan: SyncPlan) -> dict[str, Any]:
    project, versions = plan.project, {"cuda": plan.cuda.cuda, "cudnn": plan.cuda.cudnn}
    return {
        "wanted": {kind: version and str(version) for kind, version in versions.items()},
        "self_contained": plan.cuda.self_contained,
        "file": project.file and str(project.file),
        "files": list(map(str, project.stated.files)),
        "evidence": list(map(str, _evidence(plan))),
        "unknown": list(map(str, plan.cuda.unknown)),
        "needs_compiler": plan.needs_compiler,
        "python": plan.python and str(plan.python.version),
        "as_of": plan.date.day and str(plan.date.day),
        "as_of_reason": plan.date.reason,
        "extras": project.chosen_extras,
        "missing_submodules": [str(missing.folder) for missing in plan.missing_submodules],
        "gpu_problems": list(fitting.problems(plan)),
        "moved": gpu_report.moved_as_json(plan.moved),
        "inferred": code_report.inferred_as_json(plan.inferred),
        "entry_points": code_report.entry_points(plan),
    }


def result_as_json(plan: SyncPlan, result: SyncResult) -> dict[str, Any]:
    """A repair may have moved the date, or changed the Python."""
    python, resolution = result.python, result.packages.resolution
    is_as_planned = python is None or (plan.python and python.startswith(plan.python.version))
    day = resolution.day if resolution else plan.date.day
    repairs = [entry for entry in resolution.inferred if entry.repair] if resolution else []
    return {
        "updated": result.updated,
        "lock_written": result.lock_written,
        "imports": [
            {"package": i.label, "outcome": i.outcome.value} for i in result.verdict.imports
        ],
        "changes": list(_changes(plan, result)),
        "moved": gpu_report.moved_as_json(resolution.moved if resolution else ()),
        "as_of": day and str(day),
        "inferred": code_report.inferred_as_json((*plan.inferred, *repairs)),
        "problems": code_report.problems_as_json(result.verdict),
        **({} if is_as_planned or python is None else {"python": str(python.series)}),
    }


def _changes(plan: SyncPlan, result: SyncResult) -> Iterator[dict[str, Any]]:
    """A package that has moved for the GPU starts at what the project's files give."""
    resolution = result.packages.resolution
    moved = {entry.package: entry for entry in resolution.moved} if resolution else {}
    for change in result.packages.changes:
        entry = moved.get(change.name) if change.new else None
        yield {
            "package": change.name,
            "from": change.old or (entry.old or None if entry else None),
            "to": change.new,
            "reason": entry.reason if entry else outcome.reason_of(change, plan.project),
        }


def tell_choices(plan: SyncPlan) -> None:
    for line in choices(plan):
        output.progress(line)


def choices(plan: SyncPlan) -> list[str]:
    """The date and the Python, with their reasons. Every sync prints them."""
    lines = []
    if plan.project.chosen_extras:
        lines.append(
            f"Extras: {', '.join(plan.project.chosen_extras)}. To choose, add --extra NAME."
        )
    if plan.python is None:
        return lines
    if plan.date.day:
        lines.append(f"Packages as of {plan.date.day}, because {plan.date.reason}")
        if plan.lock is None:
            lines.append("  For the newest packages, add --as-of today.")
    else:
        lines.append(f"Today's packages, because {plan.date.reason}")
    return [
        *lines,
        f"Python {plan.python.version}, because {plan.python.reason}",
        *code_report.inferred(plan),
        *gpu_report.causes(plan),
    ]


def show(plan: SyncPlan) -> None:
    print(_about_cuda(plan))
    by_date = {claim.line: claim.release for claim in plan.cuda.claims if claim.is_chosen_by_date}
    evidence = [
        f"{line} (release {by_date[line]} at the project's date)" if line in by_date else line
        for line in _evidence(plan)
    ]
    for text in _some(evidence):
        print(f"  {text}")
    if plan.compiler:
        print("It compiles CUDA code, so it needs nvcc.")
    places = [
        f"{need.line.shown_from(plan.project.folder)} ({need.when.value})" for need in plan.compiler
    ]
    for text in (
        *(f"  {place}" for place in first_of(places, _MOST_COMPILING_SHOWN)),
        *choices(plan),
    ):
        print(text)
    gpu_report.show_moved(plan.moved)
    for line in gpu_report.range_of(plan):
        print(line)
    if plan.project.stated.files:
        print(f"Files read: {_names(plan, plan.project.stated.files)}")
    if entries := code_report.entry_points(plan):
        print(f"Entry points: {', '.join(first_of(entries, _MOST_SHOWN))}")


def _about_cuda(plan: SyncPlan) -> str:
    needs = plan.cuda
    cudnn = f" and cuDNN {needs.cudnn}" if needs.cudnn else ""
    if needs.unknown and needs.cuda is None:
        return "The CUDA version of this project is unknown until its packages are installed."
    if not _evidence(plan):
        more = (
            " Whether its packages need it is unknown until they are installed."
            if plan.python
            else ""
        )
        return f"No line of this project asks for CUDA.{more}"
    if needs.self_contained:
        version = f" {needs.cuda}" if needs.cuda else ""
        return f"This project brings its own CUDA{version}{cudnn}."
    version = str(needs.cuda or "(the installed packages will decide the version)")
    return f"This project needs CUDA {version}{cudnn}, which cudaenv will bind."
