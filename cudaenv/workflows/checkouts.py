"""The checkouts that pip makes for lines such as `-e git+URL#egg=NAME`, in which users work.

pip runs `git reset --hard` in one that exists, and moves any other folder of that name away.
"""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from cudaenv.environments.indexes import expanded, without_credentials
from cudaenv.errors import CudaenvError
from cudaenv.projects.source_packages import SourcePackage
from cudaenv.system import git
from cudaenv.workflows import sync_record
from cudaenv.workflows.install_job import InstallJob

_LINE = re.compile(
    r"(?:-e|--editable)[ =]*['\"]?(?:[\w.-]+(?:\[.*?\])? *@ *)?(?:(?:git|hg|svn|bzr)\+|(?=git://))"
    r"(?P<url>(?:\w+://)?[^/#\s]*[^@#\s'\"]*)(?:@(?P<revision>[^#\s'\"]+))?"
)
_BUILD_PRODUCT = re.compile(
    r"\?\? (.*/)?([^/]+\.egg-info/|\.eggs/|__pycache__/|build/|.*\.(so|pyc))"
)


class Checkout(NamedTuple):
    folder: Path
    url: str
    revision: str
    package_folder: Path


def is_made_for(package: SourcePackage) -> bool:
    return _LINE.match(package.line.text) is not None


def reused(job: InstallJob, sources: Path, package: SourcePackage) -> SourcePackage:
    """The package in its folder, if pip must not fetch it again. Otherwise the package as it is."""
    checkout = _existing(package, sources)
    if checkout is None:
        return package
    record = sync_record.read(job.project, job.environment)
    if not sync_record.has_source(record, package.name, package.line.text):
        if not os.path.lexists(checkout.folder / ".git"):
            raise CudaenvError(
                f"{checkout.folder} is in the way of this line, and is not a git checkout",
                f"{package.line}\nMove it away, and run the command again.",
            )
        if not _has_own_work(checkout.folder):
            return package
        if package.name in record.sources or not _is_based_on_line(checkout):
            raise CudaenvError(
                f"{checkout.folder} has changes of its own, which pip would erase for this line",
                f"{package.line}\nPush or stash them, or move the folder away. "
                "Then run the command again.",
            )
        job.console.report(f"{checkout.folder} has changes of its own, so it is used as it is")
    text = f"-e {shlex.quote(str(checkout.package_folder))}"
    return package._replace(text=text, folder=checkout.package_folder)


def _existing(package: SourcePackage, sources: Path) -> Checkout | None:
    """The folder that pip would use for this line, if something is there already."""
    line = _LINE.match(package.text)
    if line is None:
        return None
    # Older pips keep the underscores and dots of the name.
    typed = re.search(r"[#&]egg=([\w.-]+)", package.text)
    names = filter(None, [package.name, typed and typed[1].lower()])
    folder = next(filter(os.path.lexists, (sources / name for name in names)), None)
    if folder is None:
        return None
    inner = re.search(r"[#&]subdirectory=([^&\s'\"]+)", package.text)
    url, revision = (expanded(line[part] or "") for part in ("url", "revision"))
    return Checkout(folder, url, revision, folder / (inner[1] if inner else ""))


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


def _is_based_on_line(checkout: Checkout) -> bool:
    folder, revision = checkout.folder, checkout.revision
    origin = git.ask(folder, "config", "remote.origin.url") or ""
    if _plain(origin) != _plain(checkout.url):
        return False
    is_ancestor = ("merge-base", "--is-ancestor", "--end-of-options", revision, "HEAD")
    return not revision or git.ask(folder, *is_ancestor) is not None


def _plain(url: str) -> str:
    return without_credentials(url).strip().rstrip("/").removesuffix(".git")
