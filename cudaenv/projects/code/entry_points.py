"""The scripts, notebooks and modules with which a project is started."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cudaenv.errors import UsageError, did_you_mean
from cudaenv.packages.import_graph import names_in
from cudaenv.projects.code.tree import Tree, entries_in
from cudaenv.projects.readme.commands import Command
from cudaenv.projects.readme.pages import Passage
from cudaenv.projects.requirement import Line
from cudaenv.system import files
from cudaenv.system.textfile import LARGEST_FILE

MOST_ENTRY_POINTS = 50
_SAMPLE = 1 << 17
_SUFFIXES = (".py", ".ipynb")
_RUNNER = re.compile(
    r"i?python[\d.]*|torchrun|accelerate|deepspeed|horovodrun|mpi(run|exec)|srun|streamlit|jupyter.*"
    r"|uv|gradio|\$\{?PYTHON\w*\}?"
)
_NO_SCRIPT = re.compile(r"(setup|conftest|noxfile|hubconf|versioneer|__init__|_?version)\.py")
_USUAL_SCRIPT = re.compile(r"(?i)train|main|run|infer|predict|demo|sample|generat|detect")
_SIDE_TASK = re.compile(
    r"(?i)eval|test|export|convert|onnx|trt|bench|plot|visual|metric|fid|gradio|webui|serve"
    r"|(?<![a-z])(app|vis|viz|gui|tools?)(?![a-z])|download|prep|deploy|profil"
)
_PREPARATION = re.compile(r"(?i)download|prep|convert|(make|create|generate|build).*data")
_NO_CODE_OF_ITS_OWN = re.compile(r"(?i)\..*|docs?|third.?party|extern(al)?|submodules|vendor|data")
_MAIN_GUARD = re.compile(r"""(?m)^if +__name__ *== *["']__main__""")
_PATH = re.compile(r"[\w./-]{1,200}\.(?:py|ipynb)\b")
_MODULE = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")
_IMPORT = re.compile(r"(?m)^(?:>>> )?(?:from|import) ([\w.]+)")
_CONSOLE_SCRIPT = re.compile(r"""([\w.-]+)["']? *= *["']?([A-Za-z_][\w.]*):[A-Za-z_]""")
_SCRIPTS_TABLE = re.compile(r"(?s)(?:console_scripts|\.scripts\])(.*?)(?:\]|\n\[|\n\n|\Z)")


class EntryPoint(NamedTuple):
    path: Path
    command: str  # starts it from the project's folder
    folders: tuple[Path, ...]  # where Python looks for modules first
    is_script: bool = True  # and not imported
    is_side: bool = False  # for one task, without which the project still runs
    line: Line | None = None  # of the README


def one_named(text: str, tree: Tree) -> EntryPoint | None:
    path = Path(os.path.normpath(tree.top / text))
    if os.path.isfile(path) and tree.has(path):
        return _of_script(path, tree.top, tree)
    return _of_module(text.rstrip("/").replace("/", "."), tree.top, tree)


def named(texts: Sequence[str], tree: Tree) -> list[EntryPoint]:
    found = []
    for text in texts:
        if (entry := one_named(text, tree)) is None:
            near = [each.name for each in entries_in(tree.top) if each.name.endswith(_SUFFIXES)]
            raise UsageError(
                f"the project has no script or module {text!r}",
                f"{did_you_mean(text, near)}Give its path from the project's folder, "
                "like train.py, or its name, like models.gan.",
            )
        found.append(entry)
    return found


def find(
    tree: Tree, commands: Sequence[Command], passages: Sequence[Passage], package: str | None
) -> list[EntryPoint]:
    """`package` is the name of the project's own package, if it has one."""
    scripts = dict(_console_scripts(tree)) if package is not None else {}
    wanted = [command for command in commands if not command.passage.is_optional]
    of_readme = [e for command in wanted for e in _of_command(command, tree, scripts)]
    modules = [*scripts.values(), *_imported_by_examples(passages, tree)]
    if package is not None:
        modules += _own_packages(tree, package)
    found = _ranked(of_readme)
    if first := next((e for e in of_readme if not _PREPARATION.search(e.path.name)), None):
        found.append(first._replace(is_side=False))
    has_main = first is not None  # a README may only say how to get the data
    found += (e._replace(is_side=has_main or e.is_side) for e in _ranked(modules))
    if not has_main and not modules:
        found += _by_place(tree, passages)
    if not has_main:
        found += _linked(tree, passages)
    found = found if any(not entry.is_side for entry in found) else _ranked(found)
    unique: dict[Path, EntryPoint] = {}
    for entry in sorted(found, key=lambda entry: entry.is_side):
        unique.setdefault(entry.path, entry)
    return list(unique.values())[:MOST_ENTRY_POINTS]


def _ranked(entries: Sequence[EntryPoint]) -> list[EntryPoint]:
    """The first is needed, whatever its name."""
    return [entry._replace(is_side=entry.is_side and entry != entries[0]) for entry in entries]


def _shown(words: Sequence[str], folder: Path, tree: Tree) -> str:
    change = (
        f"cd {shlex.quote(os.path.relpath(folder, tree.top))} && " if folder != tree.top else ""
    )
    return change + shlex.join(words)


def _usual_folders(folder: Path, tree: Tree) -> tuple[Path, ...]:
    return folder, tree.top, tree.top / "src"


def _of_script(path: Path, folder: Path, tree: Tree) -> EntryPoint:
    relative = os.path.relpath(path, folder)
    command = "" if path.suffix == ".ipynb" else _shown(["python", relative], folder, tree)
    return EntryPoint(path, command, (path.parent, *_usual_folders(folder, tree)))


def _of_module(name: str, folder: Path, tree: Tree, is_run: bool = True) -> EntryPoint | None:
    folders = _usual_folders(folder, tree)
    endings = (*(["/__main__.py"] if is_run else []), "/__init__.py", ".py")
    paths = (f / f"{name.replace('.', '/')}{ending}" for f in folders for ending in endings)
    path = next(filter(os.path.isfile, paths), None) if _MODULE.fullmatch(name) else None
    if path is None:
        return None
    is_run = is_run and path.name != "__init__.py"
    words = ["python", "-m", name] if is_run else ["python", "-c", f"import {name}"]
    return EntryPoint(path, _shown(words, folder, tree), folders, is_run)


def _of_command(
    command: Command, tree: Tree, scripts: dict[str, EntryPoint]
) -> Iterator[EntryPoint]:
    words = command.texts
    start = next((n for n, word in enumerate(words) if _RUNNER.fullmatch(Path(word).name)), None)
    found: Iterable[EntryPoint | None] = [scripts.get(words[0])]
    if start is not None or (words[0].startswith("./") and words[0].endswith(".py")):
        rest = words[start or 0 :]
        found = (
            _of_module(word, command.folder, tree)
            if before == "-m"
            else _script(word, command, tree)
            for before, word in zip(["", *rest], rest, strict=False)
        )
    if entry := next(filter(None, found), None):
        name = os.path.relpath(entry.path, tree.top)
        is_side = bool(_SIDE_TASK.search(name)) or command.passage.is_side_task
        more = (command.folder / text for text in command.python_path)
        folders = (*entry.folders, *filter(tree.has, more))
        yield entry._replace(is_side=is_side, line=command.passage.line, folders=folders)


def _script(word: str, command: Command, tree: Tree) -> EntryPoint | None:
    """A README often leaves out the folder in which a command is run."""
    if not word.endswith(_SUFFIXES) or _NO_SCRIPT.fullmatch(Path(word).name):
        return None
    for folder in (command.folder, tree.top):
        path = Path(os.path.normpath(folder / word))
        if tree.has(path) and os.path.isfile(path):
            return _of_script(path, folder, tree)
    paths = [] if os.path.isabs(word) else tree.named(word)
    return (
        _of_script(paths[0], paths[0].parents[len(Path(word).parts) - 1], tree) if paths else None
    )


def _console_scripts(tree: Tree) -> Iterator[tuple[str, EntryPoint]]:
    for name in ("pyproject.toml", "setup.cfg", "setup.py"):
        for table in _SCRIPTS_TABLE.findall(files.text_of(tree.top / name, LARGEST_FILE)):
            for script, module in _CONSOLE_SCRIPT.findall(table[:10_000]):
                if entry := _of_module(module, tree.top, tree, is_run=False):
                    is_side = bool(_SIDE_TASK.search(script))
                    yield script, entry._replace(command=shlex.quote(script), is_side=is_side)


def _imported_by_examples(passages: Sequence[Passage], tree: Tree) -> Iterator[EntryPoint]:
    """Only the first is needed, since the examples show each part of a library."""
    code = (passage for passage in passages if passage.is_code and not passage.is_optional)
    for name in dict.fromkeys(name for each in code for name in _IMPORT.findall(each.line.text)):
        if entry := _of_module(name, tree.top, tree, is_run=False):
            yield entry._replace(is_side=True)


def _own_packages(tree: Tree, package: str) -> list[EntryPoint]:
    names = [
        entry.name
        for folder in (tree.top, tree.top / "src")
        for entry in entries_in(folder)
        if os.path.isfile(folder / entry.name / "__init__.py") and not _SIDE_TASK.search(entry.name)
    ]
    own = _of_module(package.replace("-", "_"), tree.top, tree, is_run=False)
    same = [name for name in names if name.lower() in package.replace("-", "_")]
    others = (_of_module(name, tree.top, tree, is_run=False) for name in same or names[:1])
    return [own] if own else list(filter(None, others))


def _linked(tree: Tree, passages: Sequence[Passage]) -> Iterator[EntryPoint]:
    """The examples to which the README's prose points."""
    prose = (each for each in passages if not each.is_code and not each.is_optional)
    for passage in prose:
        for text in _PATH.findall(passage.line.text):
            path = Path(os.path.normpath(tree.top / re.sub(r".*/(blob|tree)/[^/]+/", "", text)))
            is_example = re.search(r"(?i)example|demo|notebook|tutorial", text)
            if is_example and tree.has(path) and os.path.isfile(path):
                yield _of_script(path, path.parent, tree)._replace(is_side=True, line=passage.line)


def _by_place(tree: Tree, passages: Sequence[Passage]) -> list[EntryPoint]:
    """The scripts of the top folder, or else of the likeliest folder in it."""
    inner = [Path(e) for e in entries_in(tree.top) if e.is_dir(follow_symlinks=False)]
    inner = [
        f
        for f in inner
        if not _NO_CODE_OF_ITS_OWN.fullmatch(f.name) and not _SIDE_TASK.search(f.name)
    ]
    inner.sort(
        key=lambda f: f.name.lower() not in ("src", "code", "scripts", tree.top.name.lower())
    )
    prose = " ".join(passage.line.text for passage in passages)
    for folder in (tree.top, *inner[:MOST_ENTRY_POINTS]):
        scripts = _scripts_in(folder, folder == tree.top)
        scripts.sort(
            key=lambda path: (
                path.suffix != ".py",
                bool(_SIDE_TASK.search(path.name)),
                not _USUAL_SCRIPT.search(path.name),
                path.name not in prose,
                not re.match("train|main|run", path.name),
                len(path.name),
            )
        )
        # Notebooks beside scripts are mostly somebody's notes.
        scripts = [p for p in scripts if p.suffix == scripts[0].suffix or p.name in prose]
        if scripts:
            return _ranked([_of_script(p, folder, tree)._replace(is_side=True) for p in scripts])
    return []


def _scripts_in(folder: Path, is_top: bool) -> list[Path]:
    """Not the modules that the others import."""
    named = (
        e
        for e in entries_in(folder)
        if e.name.endswith(_SUFFIXES) and not _NO_SCRIPT.fullmatch(e.name)
    )
    paths = list(filter(os.path.isfile, map(Path, named)))[: 4 * MOST_ENTRY_POINTS]
    texts = {p: files.text_of(p, _SAMPLE) if p.suffix == ".py" else "" for p in paths}
    imported = {
        name for path, text in texts.items() for name in names_in(text, "") if name != path.stem
    }
    is_started = [
        p
        for p in paths
        if p.suffix != ".py" or _USUAL_SCRIPT.match(p.name) or _MAIN_GUARD.search(texts[p])
    ]
    scripts = [
        p
        for p in (paths if is_top else is_started)
        if p.stem not in imported or re.match("train|main", p.name)
    ]
    return scripts or is_started
