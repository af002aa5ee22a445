"""`install`, `add`, `remove` and `gc`."""

import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cudaenv.cli import options, output
from cudaenv.cli.options import flag
from cudaenv.errors import UsageError
from cudaenv.model import Completeness, Component, Kind

if TYPE_CHECKING:
    from cudaenv.store.sources.base import Downloadable

_PACKAGE = r"(?!cud(a|nn)[-_]\d|.*linux)[A-Za-z][\w-]*(\[[\w,-]+\])?\s*([<>=!~].*)?"
_KINDS = f"{', '.join(list(Kind)[:-1])} or {list(Kind)[-1]}."


def _kind(text: str) -> Kind:
    if text.lower() not in list(Kind):
        hint = f"Choose {_KINDS}\n{_how_packages_change(text)}"
        raise UsageError(f"{text} is not a kind of component", hint)
    return Kind(text.lower())


def _how_packages_change(text: str) -> str:
    from cudaenv.workflows import project_lookup

    if file := project_lookup.main_file_here():
        return (
            f"For a Python package, add or remove the line `{text}` in {os.path.relpath(file)}.\n"
            "Then run: cudaenv sync"
        )
    return (
        "A Python package is a line in a project's requirements.txt or environment.yml, "
        "which `cudaenv sync` installs.\nTo start a project: cudaenv init"
    )


def _refuse_package(text: str) -> None:
    if text.lower() in list(Kind):
        raise UsageError(
            f"there is no file or folder {text}", f"To download one: cudaenv install {text} VERSION"
        )
    if re.fullmatch(_PACKAGE, text):
        raise UsageError(
            f"there is no file or folder {text}, and `add` is for NVIDIA's downloads",
            _how_packages_change(text),
        )


KindName = Annotated[
    Kind,
    typer.Argument(metavar="KIND", parser=_kind, help=_KINDS, autocompletion=lambda: list(Kind)),
]
VersionText = Annotated[str, typer.Argument(metavar="V", autocompletion=options.complete_version)]


def _label(component: Component) -> str:
    return component.label + (f" for CUDA {component.built_for}" if component.built_for else "")


def install_command(
    kind: KindName,
    version: Annotated[str, typer.Argument(metavar="V", autocompletion=options.complete_available)],
    cuda: Annotated[
        str | None, typer.Option(metavar="V", help="The CUDA that a cuDNN or NCCL is for.")
    ] = None,
    minimal: options.Minimal = False,
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="SOURCE",
            help="conda-forge or nvidia. Default: the first that has it.",
            autocompletion=lambda: ["conda-forge", "nvidia"],
        ),
    ] = None,
    store: options.Store = None,
    dry_run: Annotated[bool, flag("--dry-run", "List the files, and download none.")] = False,
    accept_eula: options.AcceptEula = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
    json: options.Json = False,
) -> None:
    """Install a component from conda-forge or NVIDIA into the store.

    \b
    Examples:
      cudaenv install cuda 12.4
      cudaenv install cudnn 7.6 --cuda 10.0
      cudaenv install cuda 11.8 --from nvidia --minimal --accept-eula
    """
    from cudaenv.workflows import install_components

    request = install_components.request_for(kind, version, cuda, minimal)
    if source is not None:
        request = request._replace(source_name=install_components.source_named(source))
    console = options.console(yes, accept_eula)
    if dry_run:
        offer, downloads = install_components.preview(request, store, console)
        _show_downloads(request.label, offer.source.name, downloads, json)
        return
    component = install_components.fetch(request, store, console)
    if json:
        version, path = str(component.version), str(component.path)
        output.document({"kind": str(kind), "version": version, "path": path})
    else:
        print(f"{_label(component)} is in {component.path}")
    if component.completeness is Completeness.RUNTIME_ONLY and source is None:
        with_nvcc = f"cudaenv install cuda {component.version.series} --from nvidia"
        output.tell("note", f"it has libraries, but no nvcc. For nvcc: {with_nvcc}")


def _show_downloads(label: str, source: str, downloads: "list[Downloadable]", json: bool) -> None:
    if json:
        stated = [{k: v for k, v in file._asdict().items() if v is not None} for file in downloads]
        output.document({"source": source, "downloads": stated})
        return
    sizes = [file.size for file in downloads if file.size is not None]
    total = f", {output.size(sum(sizes))}" if len(sizes) == len(downloads) else ""
    amount = output.counted(len(downloads), "file") + total
    output.progress(f"Would download {label} from {source} ({amount}):")
    for file in downloads:
        print(file.url)


def add_command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", readable=False)],
    store: options.Store = None,
) -> None:
    """Add NVIDIA's downloads to the store, or register a folder.

    It takes toolkit runfiles, and the archives, debs and rpms of cuDNN and NCCL. Nothing in
    them is run, and the driver is left out. A Python package is not added here: give it a line
    in the project's file, and run `cudaenv sync`.

    \b
    Examples:
      cudaenv add cuda_8.0.61_375.26_linux-run cudnn-8.0-linux-x64-v6.0.tgz
      cudaenv add ~/src/nccl/build
    """
    from cudaenv.components import stores
    from cudaenv.store import add
    from cudaenv.system import config

    for path in (path for path in paths if not os.path.lexists(path)):
        _refuse_package(str(path))
    settings = config.load()
    into = stores.named(store, settings) if store else stores.own(settings)
    with output.progress_bars("Unpacking") as show:
        results = add.add(paths, into, output.progress, show)
    output.table([[r.how.value, _label(r.component), str(r.component.path)] for r in results])
    if any(result.how is add.AddAction.COMPLETED for result in results):
        print("An environment that is bound to it gets the new files at its next bind.")
    if any(result.how is add.AddAction.PATCHED for result in results):
        print("The toolkit without the patch stays, for the environments that are bound to it.")
        print("Bind them again to give them the patch. Then `cudaenv gc --unused` removes it.")


def remove_command(
    kind: KindName,
    version: VersionText,
    force: Annotated[bool, flag("--force", "Remove it even if others may use it.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
) -> None:
    """Remove a component from the store.

    A folder that was only registered is forgotten, and its files stay.

    \b
    Example:
      cudaenv remove cudnn 6.0
    """
    from cudaenv.workflows import remove

    removed = remove.remove(kind, version, force, options.console(yes))
    if removed.forgotten:
        print(f"Forgot {removed.label}. Its files stay in {removed.path}")
    else:
        print(f"Removed {removed.label} from {removed.path.parent}")


def gc_command(
    older_than: Annotated[
        float, typer.Option(metavar="DAYS", min=0, help="Remove views unused for this long.")
    ] = 30,
    unused: Annotated[bool, flag("--unused", "Also remove components that nothing uses.")] = False,
    force: Annotated[
        bool, flag("--force", "Also remove what environments that cudaenv cannot see may use.")
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
) -> None:
    """Remove old views, and what interrupted work has left.

    It deletes no environment and no installer's cache. It gives the commands for those.

    \b
    Examples:
      cudaenv gc --dry-run
      cudaenv gc --older-than 7 --unused
    """
    from cudaenv.workflows.gc import Sweep

    shown: list[Path] = []

    def show(path: Path, why: str) -> None:
        shown.append(path)
        print(f"{path}  ({why})", flush=True)

    Sweep(older_than, unused, force, dry_run, show, options.console(yes)).run()
    verb = "Would remove" if dry_run else "Removed"
    print(f"{verb} {output.counted(len(shown), 'item')}." if shown else "Nothing to remove.")
    _show_what_else_frees()


def _show_what_else_frees() -> None:
    from cudaenv.workflows import disk

    found = disk.project_environments()
    if orphans := [each for each in found if each.is_orphan and each.environment.is_mine]:
        print("\nThe projects of these environments are gone, or were moved. To delete one:")
    for environment, project in orphans:
        size = output.size(disk.size_of(environment.prefix).total)
        remark = output.printable(f"{size}, of {project}").replace("\n", "?")
        print(f"  {shlex.join(environment.delete_command())}  # {remark}")
    if caches := [cache for cache in disk.used_caches() if cache.command]:
        print("\n`cudaenv list --sizes` has the size of each cache. To free one:")
    for cache in caches:
        print(f"  {cache.command}")
