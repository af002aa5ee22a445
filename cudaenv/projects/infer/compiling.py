"""Whether a project compiles CUDA code, and so needs nvcc."""

import logging
import os
import re
from collections.abc import Iterator
from enum import Enum
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cudaenv.catalog import package_names, source_builds
from cudaenv.names import normalised
from cudaenv.projects import source_packages, submodules
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line
from cudaenv.system import files

_log = logging.getLogger(__name__)

# A project's folder may also hold its data sets, so the search is bounded.
_MOST_FOLDERS = 2000
_MOST_IN_A_FOLDER = 500
_MOST_FILES = 3000
_LARGEST_READ = 1 << 18
_SKIPPED_FOLDER = re.compile(
    r"\..*|__pycache__|node_modules|site-packages|build|docs?|tests?|examples?|benchmarks?"
)
_BUILDS_WITH_TORCH = re.compile(r"cpp_extension(\.load(_inline)?\b| +import\b.*\bload(_inline)?\b)")
_NAMES_CUDA_SOURCE = re.compile(r"""\.cu["']|cuda_sources|extra_cuda_cflags""")
_RUNS_NVCC = re.compile(
    r"""(?m)^[^#\n]*(\bSourceModule\(|backend *= *["']nvcc|["'(/]nvcc["' ](?!.*(--version|-V)))"""
)
_NVCC_COMMAND = re.compile(r"(?im)^(?![ \t]*(#|echo)).*\bnvcc\b(?!.*(--version|-V\b))")


class When(Enum):
    INSTALL = "when it is installed"
    RUN = "when it runs"
    BY_HAND = "in a build that you start yourself"


class CompilerNeed(NamedTuple):
    line: Line
    when: When


def needs(project: Project) -> list[CompilerNeed]:
    built = [package for package in project.source_packages if package.compiles_cuda]
    found = [CompilerNeed(package.line, When.INSTALL) for package in built]
    names = {package.name for package in built}
    for d in project.pip.dependencies:
        is_counted = d.name in names or ".whl" in d.line.text
        if not is_counted and package_names.compiles_at_run_time(d.name):
            found.append(CompilerNeed(d.line, When.RUN))
    for missing in submodules.missing(project):
        if not missing.needed_by and source_builds.named(normalised(missing.folder.name)):
            found.append(CompilerNeed(missing.line, When.BY_HAND))
    found += in_tree(project.folder, {package.folder for package in built if package.folder})
    _log.debug("what needs nvcc: %s", [f"{need.line} ({need.when.name})" for need in found])
    return found


def in_tree(folder: Path, installed: set[Path] | None = None) -> list[CompilerNeed]:
    """`installed` has the folders whose build is counted already."""
    paths = list(islice(_source_files(folder), _MOST_FILES))
    has_cuda_source = any(path.suffix == ".cu" for path in paths)
    found: list[CompilerNeed] = []
    for path in paths:
        is_counted = path.parent in (installed or ()) and path.name in (
            "setup.py",
            "CMakeLists.txt",
        )
        if path.suffix != ".cu" and not is_counted and (has_cuda_source or path.suffix == ".py"):
            found += filter(None, [_need_in(path, has_cuda_source)])
    return found


def _need_in(path: Path, has_cuda_source: bool) -> CompilerNeed | None:
    text, when, match = files.text_of(path, _LARGEST_READ), When.BY_HAND, None
    if path.name == "CMakeLists.txt":
        match = source_packages.CMAKE_USES_CUDA.search(text)
    elif path.suffix != ".py":
        match = _NVCC_COMMAND.search(text) if "nvcc" in text.lower() else None
    elif "CUDAExtension" in text or path.name == "setup.py":
        match = source_packages.USES_NVCC.search(text) if has_cuda_source else None
    elif "cpp_extension" in text and (has_cuda_source or _NAMES_CUDA_SOURCE.search(text)):
        match, when = _BUILDS_WITH_TORCH.search(text), When.RUN
    elif "pycuda" in text or ("nvcc" in text and has_cuda_source):
        match, when = _RUNS_NVCC.search(text), When.RUN
    if match is None:
        return None
    number = text.count("\n", 0, match.start()) + 1
    return CompilerNeed(Line(path, number, text.split("\n")[number - 1].strip()), when)


def _source_files(top: Path) -> Iterator[Path]:
    """The nearest first. Links and environments are not entered."""
    folders = [top]
    for folder in islice(folders, _MOST_FOLDERS):  # the list grows as it is read
        try:
            with os.scandir(folder) as listing:
                entries = sorted(islice(listing, _MOST_IN_A_FOLDER), key=lambda entry: entry.name)
        except OSError:
            continue
        if any(entry.name in ("conda-meta", "pyvenv.cfg") for entry in entries):
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if not _SKIPPED_FOLDER.fullmatch(entry.name):
                    folders.append(folder / entry.name)
            elif entry.name.endswith((".py", ".cu", ".sh", "akefile", "CMakeLists.txt")):
                yield folder / entry.name
