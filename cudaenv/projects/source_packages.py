"""The packages that pip builds from their sources, and which of them compile CUDA code."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cudaenv.catalog import source_builds
from cudaenv.catalog.source_builds import BuiltWhen
from cudaenv.names import normalised
from cudaenv.projects import combining, python_package
from cudaenv.projects.contents import FileContents
from cudaenv.projects.requirement import Line
from cudaenv.projects.syntax import pip_lines
from cudaenv.system import files
from cudaenv.system.textfile import LARGEST_FILE

_MOST_FOLDERS = 50
_LOCAL = re.compile(
    r"(?:(?:-e|--editable)[= ]*)?(?:[\w.-]+ *@ *(?=file:))?(?:file:(?://)?)?"
    r"(?P<path>[^\[;#]+?)(?:\[(?P<extras>[^\]]*)\])?(?: *[;#].*| +-.*)?"
)
_REPOSITORY = re.compile(r"\b(?:git\+|git://)\S*?/([\w.-]+?)(?:\.git)?/?(?:@[^#\s/]*)?(?:[#\s]|$)")
USES_NVCC = re.compile(r"""(?m)^[^#\n]*(CUDAExtension|\bnvcc\b|\.cu["']|CMAKE_CUDA)""")
_IMPORTS_FRAMEWORK = re.compile(r"(?m)^[ \t]*(import|from) +(torch|tensorflow|jax|paddle)\b")
_IMPORTS_BUILD_TOOL = re.compile(r"(?m)^(import|from) +(numpy|Cython)\b")
CMAKE_USES_CUDA = re.compile(
    r"(?im)^[^#\n]*\b(project|enable_language|find_package) *\([^)]{0,300}\bCUDA"
)


class SourcePackage(NamedTuple):
    line: Line
    text: str  # for pip
    name: str  # empty if it is not known
    folder: Path | None  # None for one that is downloaded
    compiles_cuda: bool
    needs_framework: bool  # its build imports the framework, or another installed package
    is_listed: bool = True  # False for the project's own package, which is not among pip's lines
    build_requires: tuple[str, ...] = ()


def local_places(contents: FileContents) -> Iterator[tuple[Line, str, list[str]]]:
    """Each line that names a folder, with its path and its extras."""
    for entry in contents.pip.entries:
        is_editable = entry.text.startswith(("-e", "--editable"))
        match = _LOCAL.fullmatch(entry.text) if len(entry.text) < 2000 else None
        if (
            match is None
            or "://" in match["path"]
            or re.search(r"\.(whl|zip|gz)$|\0", match["path"])
        ):
            continue
        if is_editable or pip_lines.is_place(match["path"]):
            extras = [normalised(extra.strip()) for extra in (match["extras"] or "").split(",")]
            yield entry, match["path"].strip("'\""), extras


def setup_compiles_cuda(folder: Path) -> bool:
    setup = files.text_of(folder / "setup.py", LARGEST_FILE)
    if USES_NVCC.search(setup):
        return True
    build_files = setup + files.text_of(folder / "pyproject.toml", LARGEST_FILE)
    cmake = files.text_of(folder / "CMakeLists.txt", LARGEST_FILE)
    return bool(re.search("(?i)cmake|scikit.build", build_files) and CMAKE_USES_CUDA.search(cmake))


def in_folder(line: Line, text: str, folder: Path, package: FileContents) -> SourcePackage:
    name = package.package_name or normalised(folder.name)
    known = None if files.names_in(folder) else source_builds.named(name)  # an empty submodule
    setup = files.text_of(folder / "setup.py", LARGEST_FILE)
    imports = _IMPORTS_FRAMEWORK.search(setup)
    if not package.build_requires:  # so an isolated build would lack these too
        imports = imports or _IMPORTS_BUILD_TOOL.search(setup)
    return SourcePackage(
        line,
        text,
        name,
        folder,
        compiles_cuda=known is not None or setup_compiles_cuda(folder),
        needs_framework=bool(imports or (known and known.imports_framework)),
        build_requires=tuple(package.build_requires),
    )


def add_local(main: FileContents, pip_folder: Path) -> list[SourcePackage]:
    """Also counts what each of them requires as the project's, unless the project names it."""
    found = []
    present = {combining.family(d.name) for d in main.dependencies}
    for line, path, extras in list(local_places(main))[:_MOST_FOLDERS]:
        folder, package = Path(os.path.normpath(pip_folder / path)), FileContents()
        with combining.mistakes_as_warnings(main):
            package = python_package.read(folder)
            package.pip.add_lines(python_package.lines_of_extras(package, extras), ())
        required = [] if line.text.endswith(pip_lines.NO_DEPENDENCIES) else package.pip.dependencies
        main.pip.declare(i for i in package.pip.declared if i.package not in ("", *present))
        main.pip.dependencies += [d for d in required if combining.family(d.name) not in present]
        main.python_limits += [d for d in package.python_limits if d not in main.python_limits]
        found.append(in_folder(line, line.text, folder, package))
    return found


def downloaded(main: FileContents) -> Iterator[SourcePackage]:
    """Those that the catalog knows to compile."""
    names = {d.line: d.name for d in main.pip.dependencies}
    has_wheel_index = any(re.search(r"cu\d\d", line.text) for line in main.pip.indexes)
    for entry in main.pip.entries:
        repository = _REPOSITORY.search(entry.text[:2000])
        name = names.get(entry) or (normalised(repository[1]) if repository else "")
        known = source_builds.named(name) if name and ".whl" not in entry.text else None
        if known is None or (known.when is BuiltWhen.FROM_SOURCE and "://" not in entry.text):
            continue
        if known.when is not BuiltWhen.NO_WHEEL_INDEX or repository or not has_wheel_index:
            yield SourcePackage(entry, entry.text, name, None, True, known.imports_framework)
