"""The Python files of a project's folder, which may also hold its data sets."""

import os
import re
from functools import cached_property
from itertools import islice
from pathlib import Path

MOST_FOLDERS = 2000
MOST_IN_A_FOLDER = 1000
MOST_NAMES = 100_000
COMPILED = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp")
_SKIPPED = re.compile(r"\..*|__pycache__|node_modules|site-packages|build|.*\.egg-info")


class Tree:
    def __init__(self, top: Path) -> None:
        self.top = top

    def named(self, ending: str) -> list[Path]:
        """The files whose path ends so, the nearest first."""
        *_, name = parts = Path(ending).parts or ("",)
        return [p for p in self._by_name.get(name, []) if p.parts[-len(parts) :] == tuple(parts)]

    def folders_with(self, module: str) -> list[Path]:
        """Those from which a module of this name could be imported."""
        packages = [path.parent.parent for path in self.named(f"{module}/__init__.py")]
        plain = [path.parent for path in self.named(f"{module}.py")]
        unmarked = [folder.parent for folder in self._with_code if folder.name == module]
        return [folder for folder in (*packages, *plain, *unmarked) if self.has(folder)]

    @property
    def files(self) -> list[Path]:
        """With the C++ and CUDA sources."""
        return sorted(path for paths in self._by_name.values() for path in paths)

    def has(self, path: Path) -> bool:
        return Path(os.path.normpath(path)).is_relative_to(self.top)

    @cached_property
    def _with_code(self) -> list[Path]:
        paths = (path for same in self._by_name.values() for path in same)
        return list(dict.fromkeys(path.parent for path in paths if path.suffix not in COMPILED))

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """Links to folders and environments are not entered."""
        found: dict[str, list[Path]] = {}
        folders, count = [self.top], 0
        for folder in islice(folders, MOST_FOLDERS):  # the list grows as it is read
            entries = entries_in(folder) if count < MOST_NAMES else []
            count += len(entries)
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders += [] if _SKIPPED.fullmatch(entry.name) else [folder / entry.name]
                elif entry.name.endswith((".py", ".ipynb", ".sh", *COMPILED)):
                    found.setdefault(entry.name, []).append(folder / entry.name)
        return found


def entries_in(folder: Path) -> list[os.DirEntry[str]]:
    """Empty for an environment, and for a folder that cannot be read."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(islice(listing, MOST_IN_A_FOLDER), key=lambda entry: entry.name)
    except OSError:
        return []
    return [] if any(entry.name in ("conda-meta", "pyvenv.cfg") for entry in entries) else entries
