"""The modules that importing a package is sure to import, from the text of its files.

Only statements at the start of a line count, so those under `try`, `if` or `def` do not.
Parsing the files would take a hundred times as long.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from cudaenv.packages import objects
from cudaenv.packages.site import Distribution
from cudaenv.system import files

_STATEMENT = re.compile(r"\n(?:from ([\w.]+) import (\([^)]*\)|.*)|import (.*))")
_NAME = re.compile(r"(?:^|[(,])\s*([\w.]+)")
_MOST_FILES = 600


class MainParts:
    """The objects of a package that importing it is sure to load."""

    def __init__(self, paths: Iterable[str], distribution: Distribution | None) -> None:
        self._modules = list(filter(objects.is_module, paths))
        self._distribution = distribution
        self._imported: dict[tuple[str, ...], frozenset[str]] = {}

    def __contains__(self, path: str) -> bool:
        if path not in self._modules or len(self._modules) == 1:
            return path in self._modules
        root, name = module_of(path)
        tops = self._distribution.import_names if self._distribution else []
        # A module at the top of site-packages is there for the packages beside it.
        tops = [top for top in tops if top != name] or [name.partition(".")[0]]
        key = root, *tops
        if key not in self._imported:
            self._imported[key] = imported_by(root, tops)
        return name in self._imported[key]


def module_of(path: str) -> tuple[str, str]:
    """The folder that a module's file is imported from, and its dotted name."""
    site, separator, _ = path.rpartition("/site-packages/")
    root = site + separator.rstrip("/") if separator else os.path.dirname(path)
    while not separator and root != "/" and os.path.exists(f"{root}/__init__.py"):
        root = os.path.dirname(root)
    folder, name = os.path.split(os.path.relpath(path, root))
    return root, ".".join([*filter(None, folder.split("/")), name.partition(".")[0]])


def imported_by(root: str, packages: Sequence[str]) -> frozenset[str]:
    """Other packages' modules are named, and not followed."""

    def source_of(module: str) -> tuple[str, bool]:
        path = f"{root}/{module.replace('.', '/')}"
        is_package = os.path.isdir(path)
        path += "/__init__.py" if is_package else ".py"
        return files.text_of(path, 1 << 18), is_package

    return imported_from(packages, source_of)


def imported_from(
    modules: Sequence[str], source_of: Callable[[str], tuple[str, bool]]
) -> frozenset[str]:
    """`source_of` gives a module's text, and whether the module is a package."""
    waiting = list(modules)
    own, found, files_read = {name.partition(".")[0] for name in modules}, set(modules), 0
    while waiting and files_read < _MOST_FILES:
        module = waiting.pop()
        text, is_package = source_of(module)
        files_read += bool(text)
        for name in names_in(text, module if is_package else module.rpartition(".")[0]):
            while name and name not in found:
                found.add(name)
                if name.partition(".")[0] in own:
                    waiting.append(name)
                name = name.rpartition(".")[0]
    return frozenset(found)


def names_in(text: str, package: str) -> Iterator[str]:
    """The dotted names that a module of this package imports."""
    for source, members, modules in _STATEMENT.findall("\n" + text):
        if modules:
            yield from _NAME.findall(modules.partition("#")[0])
            continue
        dots = len(source) - len(source.lstrip("."))
        if dots:
            source = f"{package.rsplit('.', dots - 1)[0]}.{source[dots:]}".strip(".")
        yield source
        for member in _NAME.findall(re.sub(r"#.*", "", members)):
            yield f"{source}.{member}"
