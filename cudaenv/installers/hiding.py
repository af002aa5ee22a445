"""Hides installed packages from a build that runs in the environment."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from cudaenv.installers import running
from cudaenv.system import files

# For any Python from 2.7 on. Modules and their metadata are both found by listing site-packages.
_SITECUSTOMIZE = """\
import os, posix, sys

SITE, HIDDEN, CHECKOUTS = {site!a}, set({hidden!a}), {checkouts!a}


class Listing(object):  # pathlib would bind a function as a method
    def __call__(self, path=".", listdir=os.listdir):
        names = listdir(path)
        if HIDDEN.isdisjoint(names) or os.path.realpath(str(path)) != SITE:
            return names
        return [name for name in names if name not in HIDDEN]


def is_visible(finder):
    module = (getattr(finder, "__module__", None) or "").partition(".")[0]
    return HIDDEN.isdisjoint(module + end for end in ("", ".py"))


# pip itself must see all packages, to replace one. The build is its child.
if "_CUDAENV_UNDER_PIP" in os.environ:
    os.listdir = posix.listdir = Listing()
    # The .pth files of editable packages have been run by now.
    sys.path[:] = [folder for folder in sys.path if folder not in CHECKOUTS]
    sys.meta_path[:] = filter(is_visible, sys.meta_path)
    sys.path_hooks[:] = filter(is_visible, sys.path_hooks)
    sys.path_importer_cache.clear()
    if sys.version_info[0] == 2:  # it imports with no listing
        for name in HIDDEN:
            if name.partition(".")[2] in ("", "py", "so"):
                sys.modules.setdefault(name.partition(".")[0], None)
os.environ["_CUDAENV_UNDER_PIP"] = "1"
"""


def _put_on_path_by(file: Path) -> list[str]:
    if file.suffix not in (".pth", ".egg-link"):
        return []
    return [os.path.normpath(line) for line in files.text_of(file).splitlines() if line[:1] == "/"]


@contextmanager
def variables_for(site: Path, hidden: Collection[str]) -> Iterator[dict[str, str]]:
    """`hidden` are names of files and folders at the top of site-packages."""
    checkouts = [folder for name in hidden for folder in _put_on_path_by(site / name)]
    with running.private_folder() as folder:
        code = _SITECUSTOMIZE.format(site=str(site), hidden=sorted(hidden), checkouts=checkouts)
        running.write_lines(folder / "sitecustomize.py", [code])
        yield {"PYTHONPATH": str(folder)} if hidden else {}
