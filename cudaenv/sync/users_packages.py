"""What a sync would do to the packages that the user has installed."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from cudaenv.errors import CudaenvError
from cudaenv.installers import conda_history, metadata
from cudaenv.installers.conda import CondaInstaller
from cudaenv.installers.failure import NotAsAskedError
from cudaenv.packages import overlaps
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.sync.changes import Change, Changes, Why
from cudaenv.sync.comparison import Comparison
from cudaenv.sync.run import SyncRun

_SHOWN_LINES = 20


def without_what_they_need(unneeded: list[Change], now: Comparison, prefix: Path) -> list[Change]:
    """Also without what the user has asked conda for, and what shares a file with theirs."""
    if not unneeded:
        return []
    there, leaving = now.installed, {change.name for change in unneeded}
    pip = {name for name, p in there.pip.items() if name not in leaving and not now.is_ours(p)}
    pip -= {entry.name for entry in now.wanted.pip} - set(now.changes().kept)
    conda = set(there.conda) - leaving - {entry.name for entry in now.wanted.conda}
    # mamba takes pip's package for a dependency of a conda package.
    required = {*pip, *metadata.pip_required_by_conda(conda, there)}
    needed = metadata.pip_needed_by(required, there, there.python) if there.python else set()
    needed |= metadata.sharing_files(pip, leaving, there)
    conda |= conda_history.named_by_hand(prefix) & leaving
    conda |= {there.of_conda[name].package for name in needed if name in there.of_conda}
    conda |= {"python"} if pip else set()
    # What the project's own packages require is in the resolution.
    others = set(there.conda) - {entry.name for entry in now.wanted.conda}
    needed_of_conda = metadata.conda_needed_by(conda, [there.conda[n] for n in others], prefix)
    return [c for c in unneeded if c.name not in (needed_of_conda if c.by_conda else needed)]


def in_the_way(changes: Changes, now: Comparison) -> list[Change]:
    """Those with the files of a package that is to come, as tensorflow-gpu has tensorflow's."""
    coming = [change.name for change in changes.pip if change.old is None]
    leaving = {change.name for change in (*changes.unneeded, *changes.displaced)}
    others = set(now.installed.pip) - leaving - {entry.name for entry in now.wanted.pip}
    return [
        Change(name, now.installed.pip[name].version, None, Why.IN_THE_WAY)
        for name in sorted(() if now.changes_python else others)
        if any(overlaps.have_same_files(name, other) for other in coming)
    ]


def changed_by_conda(
    run: SyncRun, conda: CondaInstaller, changes: Changes, now: Comparison
) -> list[Change]:
    """What conda would do to them, to make them fit."""
    there, name = now.installed.conda, run.environment.name
    users = set(there) - {entry.name for entry in now.wanted.conda}
    users -= {change.name for change in changes.unneeded if change.by_conda}
    if not changes.conda or not users:
        return []
    try:
        planned = conda.plan(run.environment.prefix, now.request, to_pin(now.wanted, changes))
    except NotAsAskedError as error:
        said = [f"  {line}" for line in error.failures[0].text.splitlines()[:_SHOWN_LINES]]
        advice = "Remove yours, or give the project a new environment with --prefix PATH."
        problem = f"the project's packages conflict with those that you installed in {name}"
        raise CudaenvError(problem, "\n".join([*said, advice])) from None
    return [
        Change(name, there[name].release, new.release if new else None, Why.OTHER_RELEASE, True)
        for name, new in planned.items()
        if name in users and new != there[name]
    ]


def hidden_from_builds(now: Comparison, prefix: Path) -> set[str]:
    """A build that used one of them would work here, and for nobody who follows the lock."""
    there, conda = now.installed, {entry.name for entry in now.wanted.conda}
    pip = {entry.name for entry in now.wanted.pip} | set(map(now.name_of, now.builds))
    conda |= {package.package for name, package in there.of_conda.items() if name in pip}
    pip |= {name for name, package in there.of_conda.items() if package.package in conda}
    users = metadata.top_names(set(there.pip) - pip, set(there.conda) - conda, there, prefix)
    if not users:
        return set()
    return users - metadata.top_names(set(there.pip) & pip, set(there.conda) & conda, there, prefix)


def to_pin(wanted: Resolution, changes: Changes) -> Resolution:
    """Without the packages that conda has changed for the user's own."""
    entries = (entry for entry in wanted.conda if entry.name not in changes.kept_of_conda)
    return replace(wanted, conda=tuple(entries))


def ask_before_removing(run: SyncRun, changes: Collection[Change]) -> None:
    by_hand = conda_history.named_by_hand(run.environment.prefix)
    gone = [c for c in changes if c.new is None and (c.name in by_hand or not c.by_conda)]
    if not gone:
        return
    problem = f"sync would remove {', '.join(change.name for change in gone)}, which you installed"
    lines = [
        f"{change.name} has the same files as {line.line}"
        for change in gone
        for line in run.project.pip.dependencies
        if change.why is Why.IN_THE_WAY and overlaps.have_same_files(change.name, line.name)
    ]
    why = "\n".join(lines) or "It conflicts with the project's packages."
    if not run.console.confirm(f"{why}\nSo {problem}. Go on?"):
        advice = "To keep yours, change the project's line. To remove it, add --yes."
        raise CudaenvError(problem, f"{why}\n{advice}")
