"""Which imports are of the project's own files, as Python would find them from one entry point."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cudaenv.catalog import import_names, standard_library
from cudaenv.projects.code.scan import Import
from cudaenv.projects.code.tree import Tree, entries_in


class Own(NamedTuple):
    files: tuple[Path, ...]  # those that the import runs
    lacking: Path | None = None  # with no suffix: the module, if no file is there for it


class OwnModules:
    def __init__(self, tree: Tree, folders: Iterable[Path]) -> None:
        self._tree = tree
        self._folders = list(dict.fromkeys(folders))
        self._changes_path = False
        self._found: dict[tuple[str, str], Own | None] = {}

    def add_folders(self, texts: Iterable[str], file: Path) -> None:
        """From a change of sys.path. What it computes is not known, so each start is tried."""
        for text in texts:
            starts = (
                *(folder for folder in file.parents if self._tree.has(folder)),
                self._tree.top,
            )
            folders = (Path(os.path.normpath(start / text)) for start in starts)
            new = [f for f in folders if self._tree.has(f) and f not in self._folders]
            self._folders += filter(os.path.isdir, dict.fromkeys(new))
            self._changes_path = True
            self._found = {key: own for key, own in self._found.items() if own}

    def find(self, wanted: Import, file: Path) -> Own | None:
        """None for another package's module."""
        if wanted.level:
            start = file.parents[min(wanted.level, len(file.parents)) - 1]
            return _inside(start, wanted) if self._tree.has(start) else Own(())
        key = wanted.module, wanted.member
        if key not in self._found:
            self._found[key] = self._search(wanted, file)
        return self._found[key]

    def _search(self, wanted: Import, file: Path) -> Own | None:
        top = wanted.module.partition(".")[0]
        is_standard = standard_library.is_in_python_3(top)
        is_known = is_standard or import_names.of_module(wanted.module) is not None
        near = [f for f in self._folders if _file_of(f / top) or _is_built(f / top)]
        if near:
            found = [_inside(folder, wanted) for folder in near]
            return next((own for own in found if own.lacking is None), found[0])
        # Python prefers an installed package to a folder with no __init__.py, such as wandb/.
        folders = [folder for folder in self._folders if os.path.isdir(folder / top)]
        if not is_standard and (self._changes_path or not is_known):
            others = self._tree.folders_with(top)
            others = [f for f in others if self._changes_path or file.is_relative_to(f)]
            folders += sorted(others, key=lambda folder: not file.is_relative_to(folder))
        found = [_inside(folder, wanted) for folder in folders]
        whole = (own for own in found if own.files and own.lacking is None)
        is_unknown = not is_known and not import_names.outside(wanted.module)
        is_own = is_unknown and bool(folders) and _is_for_code(folders[0] / top)
        return next(whole, found[0] if is_own else None)


def _is_for_code(folder: Path) -> bool:
    """An empty one may be a git submodule. One with no code is for data."""
    names = [entry.name for entry in entries_in(folder)]
    has_code = any(name.endswith((".py", ".pyx", ".so", ".proto")) for name in names)
    return not names or has_code


def _file_of(module: Path) -> Path | None:
    paths = (module / "__init__.py", module.with_name(f"{module.name}.py"))
    return next(filter(os.path.isfile, paths), None)


def _is_built(module: Path) -> bool:
    return os.path.exists(f"{module}.pyx") or os.path.exists(f"{module}.so")


def is_there(module: Path) -> bool:
    """A build may have written it since the project was read."""
    endings = (".py", ".so", ".pyc")
    names = (entry.name for entry in entries_in(module.parent))
    is_file = any(name.startswith(f"{module.name}.") and name.endswith(endings) for name in names)
    return is_file or bool(entries_in(module))


def _inside(folder: Path, wanted: Import) -> Own:
    files: list[Path] = []
    for part in filter(None, wanted.module.split(".")):
        folder /= part
        if file := _file_of(folder):
            files.append(file)
        elif not is_there(folder):
            # A module that is no package, such as six, may make its own submodules.
            return Own(tuple(files), folder if os.path.isdir(folder.parent) else None)
    if not wanted.module:
        files += filter(os.path.isfile, [folder / "__init__.py"])
    member = _file_of(folder / wanted.member) if wanted.member not in ("", "*") else None
    return Own((*files, *filter(None, [member])))
