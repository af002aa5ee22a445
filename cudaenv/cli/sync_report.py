"""Prints the result of a sync, with the doctor's findings."""

from cudaenv.binding import commands
from cudaenv.cli import code_report, gpu_report, output, plan_report, render, reports
from cudaenv.doctor import real_imports
from cudaenv.doctor.examine import Report
from cudaenv.doctor.findings import worst_first
from cudaenv.sync.gpus import check, found_builds, judging
from cudaenv.sync.steps import SyncResult
from cudaenv.workflows import current_project, diagnose


def show(result: SyncResult, as_json: bool) -> bool:
    """Says whether the environment works."""
    plan, verdict, report = result.plan, result.verdict, _examined(result)
    render.notes(result.notes)
    for line in gpu_report.range_of(plan, result):
        output.progress(line)
    works = not report.has_errors and not verdict.has_failed
    if as_json:
        code_report.tell_problems(verdict)
        done, binding = (
            plan_report.result_as_json(plan, result),
            render.binding_json(result.binding),
        )
        output.document(plan_report.as_json(plan) | reports.as_json(report) | binding | done)
        return works
    if result.packages.is_resolved and result.packages.resolution:
        gpu_report.show_moved(result.packages.resolution.moved)
    reports.show_findings(report)
    code_report.tell_problems(verdict)
    if result.lock_written:
        print("Wrote cudaenv.lock. Commit it, so that others get the same versions.")
    code_report.show_checked(plan, verdict)
    _show_ending(result, report) if works else _show_failure(result)
    return works


def _examined(result: SyncResult) -> Report:
    plan, verdict, environment = result.plan, result.verdict, result.environment
    report = diagnose.DoctorRun(plan.target.host, project=plan.project.folder).examine(environment)
    if result.packages.undone:  # the doctor now sees the earlier packages, and not what has failed
        report = report._replace(findings=list(verdict.misfits), passed=0)
    if verdict.imports:
        report = real_imports.added_to(report, environment, verdict.imports)
    findings = check.lenient(report.findings, report.facts, found_builds.unjudged(plan.project))
    return report._replace(
        findings=worst_first([*findings, *verdict.operations]), has_run=bool(verdict.operations)
    )


def _show_failure(result: SyncResult) -> None:
    if result.packages.undone and result.plan.given.is_fresh:
        print("The new environment did not work. Fix the errors, and run the command again.")
    elif result.packages.undone:
        print("The port does not work yet, and was taken back. Fix the errors, and port again.")
    else:
        print("The environment does not work yet. Fix the errors, and run the command again.")


def _show_ending(result: SyncResult, report: Report) -> None:
    environment, plan = result.environment, result.plan
    is_untried = not (plan.target.is_for_cpu or judging.is_here(plan.target))
    if is_untried and report.facts.packages.gpu_packages:
        print(
            f"Nothing was run on a GPU. To try one: {commands.on('doctor', environment, '--live')}"
        )
    has = f": {parts}" if (parts := ", ".join(reports.contents(report))) else ""
    edits = gpu_report.count_of_edits(result.verdict.problems)
    state = "installed" if edits else output.styled("ready", "ok")
    print(f"{output.styled(environment.name, 'bold')} is {state}{has}.")
    if edits:
        print(f"First edit the {output.counted(edits, 'line')} listed above, which would fail.")
    print(f"To use it: {commands.activate(environment)}")
    is_meant = (meant := current_project.meant(None)[0]) and meant.is_at(environment.prefix)
    run = "cudaenv run" if is_meant else commands.on("run", environment, "--")
    print(code_report.how_to_run(plan, result.verdict, run))
