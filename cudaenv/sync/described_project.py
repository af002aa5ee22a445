"""`init --from`: the files of a project, from an environment that was made by hand."""

from collections.abc import Iterator
from pathlib import Path

from cudaenv.binding import binding_lock, commands
from cudaenv.catalog import framework_wheels
from cudaenv.components import kinds
from cudaenv.environments import conda_meta
from cudaenv.environments.base import Environment
from cudaenv.environments.indexes import without_credentials
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError
from cudaenv.installers import conda_channels, conda_history, conda_variables, installed
from cudaenv.installers.installed import Installed, PipPackage
from cudaenv.listing import listed
from cudaenv.model import Binding, Kind
from cudaenv.projects.project import Project
from cudaenv.sync import project_environment, steps
from cudaenv.sync.draft import Draft
from cudaenv.system import masking
from cudaenv.workflows.console import Note

_OF_EVERY_VENV = ("pip", "setuptools", "wheel")


def draft(folder: Path, environment: Environment) -> Draft:
    there, binding = installed.read(environment.prefix), binding_lock.read(environment.lockfile)
    conda, packages = list(_conda_lines(environment, there)), there.pip.values()
    is_venv = isinstance(environment, VirtualEnvironment)
    lines = {
        p: _pip_line(p, folder) for p in packages if not (is_venv and p.name in _OF_EVERY_VENV)
    }
    indexes = (framework_wheels.index_of_tagged(p.name, p.version) for p in lines if not p.url)
    pip = [f"--extra-index-url {url}" for url in dict.fromkeys(indexes) if url]
    pip += filter(None, lines.values())
    if not (conda or pip or binding):
        raise CudaenvError(f"{environment.name} has no package and no binding", "Name another one.")
    channels = list(_channels(environment, there)) or ["conda-forge"]
    is_named = not is_venv and not environment.is_base
    counts = [f"{len(conda)} conda lines", f"{len(pip)} pip lines"]
    return Draft(
        environment.prefix.name
        if is_named
        else project_environment.name_of(Project(folder, folder)),
        channels,
        conda,
        pip,
        {"as-of": "today", **(_settings(environment, binding) if binding else {})},
        listed([*counts, *([binding.summary] if binding else [])]),
        "Give both to your colleague, who runs: cudaenv sync\n"
        "To get a lock too, let sync take over this environment: cudaenv sync --yes",
        list(_notes(environment, [p for p, line in lines.items() if not line], [*channels, *pip])),
    )


def _conda_lines(environment: Environment, there: Installed) -> Iterator[str]:
    """Those that were asked for come first. Where pip has replaced a package, pip's counts."""
    if isinstance(environment, VirtualEnvironment):
        python = steps.python_in(environment)
        yield from [f"python={python.series}", "pip"] if python else []
    replaced = {p.package for name, p in there.of_conda.items() if name in there.pip}
    asked = conda_history.named_by_hand(environment.prefix)
    for name in sorted(set(there.conda) - replaced, key=lambda name: (name not in asked, name)):
        yield str(there.conda[name])


def _channels(environment: Environment, there: Installed) -> Iterator[str]:
    """A smaller channel comes first, since the larger one may have its names too."""
    records = (conda_meta.record_of(environment.prefix, p) for p in there.conda.values())
    places = [str(record["url"]).rsplit("/", 2)[0] for record in records if record.get("url")]
    found = [conda_channels.for_others(place) for place in places]
    yield from sorted(set(found), key=lambda channel: (found.count(channel), channel))


def _pip_line(package: PipPackage, folder: Path) -> str:
    """Empty for one from a place that only this machine has."""
    name, url = package.name, masking.masked(without_credentials(package.url))
    if package.folder and package.folder.is_relative_to(folder):
        place = f"./{package.folder.relative_to(folder)}".removesuffix("/.")
        return f"-e {place}" if package.is_editable else place
    if package.folder:
        return ""
    if package.commit:
        return f"{name} @ git+{url}@{package.commit}"
    return f"{name} @ {url}" if url else f"{name}=={package.version}"


def _settings(environment: Environment, binding: Binding) -> dict[str, object]:
    """Versions, since a path is this machine's. What the packages bring needs no key."""
    request, found = commands.same_again(environment, binding), dict[str, object]()
    for kind, pin in binding.components.items():
        if not pin.path.is_relative_to(binding.environment):
            version = kinds.get(kind).short_version(pin.version)
            found[str(kind)] = (
                f"{pin.implementation.option}-{version}" if pin.implementation else str(version)
            )
    if Kind.CUDNN not in binding.components and not request.build_only:
        found[str(Kind.CUDNN)] = "none"
    flags = {
        "build-only": request.build_only,
        "prepend-bin": request.prepend_bin,
        "minimal": request.minimal,
        "always": request.always and environment.runs_hooks,
    }
    return found | {name: True for name, is_on in flags.items() if is_on}


def _notes(
    environment: Environment, left_out: list[PipPackage], lines: list[str]
) -> Iterator[Note]:
    if left_out:
        places = [f"{package.name} {package.version} from {package.folder}" for package in left_out]
        advice = "Give each a line that your colleague can install, such as a repository's address."
        yield Note(
            "warning",
            "these are from this machine's folders, and are left out",
            "\n".join([*places, advice]),
        )
    if local := [line for line in lines if "file://" in line or masking.MASK in line]:
        message = "these lines name a folder of this machine, or an address that needs a login"
        yield Note("warning", message, "\n".join(local))
    if names := conda_variables.names_in(environment.prefix):
        message = f"its variables may hold secrets, and are left out: {', '.join(names)}"
        yield Note("note", message, "To share one, add it to environment.yml under `variables:`.")
