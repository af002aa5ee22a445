"""The arguments and options that commands share."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from cudaenv.cli import output
from cudaenv.errors import CudaenvError
from cudaenv.model import Kind
from cudaenv.workflows.console import Console


def environments(incomplete: str) -> list[str]:
    from cudaenv.binding import registry
    from cudaenv.environments import lookup

    return [n for n in lookup.names(registry.all_environments()) if n.startswith(incomplete)]


def complete_gpu(incomplete: str) -> list[str]:
    from cudaenv.catalog import gpus

    earlier, comma, typed = incomplete.rpartition(",")
    return [earlier + comma + n for n in gpus.USUAL_CARDS if n.lower().startswith(typed.lower())]


def _installed_versions(kind: Kind) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        from cudaenv.components import discovery
        from cudaenv.system import config

        found = []
        with suppress(CudaenvError):
            found = sorted(
                {c.version for c in discovery.discover(config.load(), [kind]).components}
            )
        return [text for text in (*map(str, found), "none") if text.startswith(incomplete)]

    return complete


def complete_version(ctx: typer.Context, incomplete: str) -> list[str]:
    typed = ctx.params.get("kind") or "".join(ctx.args[:1])
    offered = (v for kind in Kind if kind == typed for v in _installed_versions(kind)(incomplete))
    return [version for version in offered if version != "none"]


def _available_versions(kind: Kind, incomplete: str) -> list[str]:
    """Each series, and once one is typed, its releases."""
    from cudaenv.store import sources

    listed = [row for source in sources.ALL for row in source.available() if row.kind is kind]
    texts = []
    for row in sorted(listed, key=lambda row: row.version):
        name = f"{row.implementation.option}-" if row.implementation else ""
        texts.append(f"{name}{row.version.series}")
        if incomplete.count(".") > 1:
            texts.append(f"{name}{row.version}")
    return [text for text in dict.fromkeys(texts) if text.startswith(incomplete)]


def complete_available(ctx: typer.Context, incomplete: str) -> list[str]:
    typed = ctx.params.get("kind") or "".join(ctx.args[:1])
    return [v for kind in Kind if kind == typed for v in _available_versions(kind, incomplete)]


def _versions_of(kind: Kind) -> Callable[[typer.Context, str], list[str]]:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        found = _installed_versions(kind)(incomplete)
        if ctx.params.get("install") or not set(found) - {"none"}:
            found += _available_versions(kind, incomplete)
        return list(dict.fromkeys(found))

    return complete


def _component(kind: Kind, help_: str) -> Any:
    return typer.Option(f"--{kind}", metavar="V", help=help_, autocompletion=_versions_of(kind))


def flag(name: str, help_: str) -> Any:
    return typer.Option(name, help=help_)


_ENVIRONMENT = "A conda environment's name or path, or a venv's path."
_DEFAULT = "Default: the active one, or else the project's."
OptionalEnv = Annotated[
    str | None,
    typer.Argument(metavar="[ENV]", help=f"{_ENVIRONMENT} {_DEFAULT}", autocompletion=environments),
]
EnvOption = Annotated[
    str | None,
    typer.Option(
        "--env",
        metavar="ENV",
        help=f"{_ENVIRONMENT} {_DEFAULT}",
        autocompletion=environments,
    ),
]
Cuda = Annotated[str | None, _component(Kind.CUDA, "The toolkit: a version, a path or none.")]
Cudnn = Annotated[str | None, _component(Kind.CUDNN, "cuDNN: a version, a path or none.")]
Nccl = Annotated[str | None, _component(Kind.NCCL, "NCCL: a version, a path or none.")]
Mpi = Annotated[
    str | None, _component(Kind.MPI, "MPI: a version, a path, none, openmpi-4 or mpich.")
]
Gcc = Annotated[str | None, _component(Kind.GCC, "The gcc for nvcc: a version, a path or none.")]
Install = Annotated[bool, flag("--install", "Install what is missing.")]
AcceptEula = Annotated[
    bool, flag("--accept-eula", "Accept NVIDIA's licence, for downloads from NVIDIA.")
]
Minimal = Annotated[bool, flag("--minimal", "Install only the compiler and the runtime.")]
Json = Annotated[bool, flag("--json", "Print the result as JSON.")]
Yes = Annotated[
    bool, typer.Option("--yes", "-y", help="Answer yes, but not to a licence or a port.")
]
Force = Annotated[bool, flag("--force", "Change the environment even if it is frozen.")]
All = Annotated[bool, flag("--all", "Do it for every environment.")]
DryRun = Annotated[bool, flag("--dry-run", "Show what would be done, and change nothing.")]
Store = Annotated[
    Path | None, typer.Option("--store", metavar="DIR", help="Use this store in place of your own.")
]


def console(yes: bool = False, accept_eula: bool = False) -> Console:
    confirm, ask = output.confirmer(yes), output.confirmer(False)
    bars, working = output.progress_bars, output.working
    return Console(output.progress, confirm, ask, accept_eula, bars, working, yes)


def wanted(*texts: str | None) -> dict[Kind, str]:
    """From the options of the kinds, in their order."""
    return {kind: text for kind, text in zip(Kind, texts, strict=True) if text is not None}
