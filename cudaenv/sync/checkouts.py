"""The checkouts that pip makes for lines such as `-e git+URL#egg=NAME`, in which users work.

pip runs `git reset --hard` in one that exists, and moves any other folder of that name away.
"""

import os
import re
from pathlib import Path

from cudaenv.environments.indexes import expanded
from cudaenv.errors import CudaenvError
from cudaenv.projects.syntax import addresses
from cudaenv.sync.planned_builds import PlannedBuild
from cudaenv.sync.state import BuildRecord
from cudaenv.system import git
from cudaenv.system.console import Console

_BUILD_PRODUCT = re.compile(
    r"\?\? (.*/)?([^/]+\.egg-info/|\.eggs/|__pycache__/|build/|.*\.(so|pyc))"
)


def reused(
    planned: PlannedBuild, earlier: BuildRecord | None, sources: Path, console: Console
) -> Path | None:
    """The package's folder, if pip must not fetch it again."""
    line, address = planned.build.requirement.line, expanded(planned.build.requirement.address)
    folder = _existing(planned, sources)
    if folder is None:
        return None
    is_same_line = earlier is not None and earlier.line == planned.record.line
    if not (is_same_line and earlier and earlier.commit == planned.record.commit):
        if not os.path.lexists(folder / ".git"):
            raise CudaenvError(
                f"{folder} is in the way of this line, and is not a git checkout",
                f"{line}\nMove it away, and run the command again.",
            )
        if not _has_own_work(folder):
            return None
        if (earlier and not is_same_line) or not _is_based_on(folder, address):
            raise CudaenvError(
                f"{folder} has changes of its own, which pip would erase for this line",
                f"{line}\nPush or stash them, or move the folder away. Then run the command again.",
            )
        console.report(f"{folder} has changes of its own, so it is used as it is")
    return folder / addresses.subdirectory_in(address)


def _existing(planned: PlannedBuild, sources: Path) -> Path | None:
    """The folder that pip would use for this line, if something is there already."""
    # Older pips keep the underscores and dots of the name.
    typed = re.findall(r"[#&]egg=([\w.-]+)", planned.build.requirement.address.lower())
    names = [planned.entry.name if planned.entry else planned.build.name, *typed]
    return next(filter(os.path.lexists, (sources / name for name in names)), None)


def _has_own_work(folder: Path) -> bool:
    """Where git cannot tell, it may have."""
    status = git.ask(folder, "status", "--porcelain", "-unormal", "--ignore-submodules=none")
    # A tag that was made here does not show that its commit is anywhere else.
    commits = git.ask(folder, "rev-list", "-1", "HEAD", "--not", "--remotes")
    if status is None or commits is None:
        return True
    has_edits = not all(map(_BUILD_PRODUCT.fullmatch, status.splitlines()))
    return has_edits or bool(commits and _has_committed(folder))


def _has_committed(folder: Path) -> bool:
    """A tag or a pull request that pip has fetched is on no branch either."""
    moves = (git.ask(folder, "reflog", "--format=%gs", "HEAD") or "unknown").splitlines()
    return not all(move.startswith(("clone:", "checkout:", "reset:")) for move in moves)


def _is_based_on(folder: Path, address: str) -> bool:
    origin, revision = (
        git.ask(folder, "config", "remote.origin.url") or "",
        addresses.revision_in(address),
    )
    if addresses.bare(origin) != addresses.bare(address):
        return False
    is_ancestor = ("merge-base", "--is-ancestor", "--end-of-options", revision, "HEAD")
    return not revision or git.ask(folder, *is_ancestor) is not None


def commit_of(folder: Path) -> str:
    """Empty if it may be the user's own, which nobody else could fetch."""
    return "" if _has_own_work(folder) else (git.ask(folder, "rev-parse", "HEAD") or "").strip()
