"""Faults of a resolution on the GPU. The plan has mended those that the project's lines show."""

from collections.abc import Iterator, Mapping

from cudaenv.catalog.framework_wheels import name_in
from cudaenv.installers.failure import Failure, Stage, Trouble
from cudaenv.installers.request import FromConda, PackageRequest
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.sync.gpus import choice, found_builds, framework_lines, moving, pins


def to_builds(request: PackageRequest, resolution: Resolution) -> Iterator[Failure]:
    """Another package may ask for the framework, or for one release of it."""
    for build in found_builds.in_resolution(resolution):
        if choice.is_fault(build, request) or choice.beside(build, request):
            yield Failure(Stage.UV, Trouble.OTHER_GPU, packages=(str(build),), build=build)
            return
    versions = {entry.name: entry.version for entry in resolution.pip}
    for text in (text for move in request.moves if move.cause for text in move.wheel.companions):
        name = name_in(text)
        if name in versions and text != f"{name}=={versions[name]}":
            yield Failure(Stage.UV, Trouble.OTHER_COMPANION, packages=(name,))


def before_pip(request: PackageRequest, of_conda: Mapping[str, FromConda]) -> Iterator[Failure]:
    if not request.moves or request.why_not_uv:
        return
    names = sorted({line.name for line in pins.lines_of(request) if line.name})
    if new := tuple(name for name in names if moving.FITTED + name not in request.settled):
        wanted = tuple(line for line in request.pip if line.reason == framework_lines.FOR_GPU)
        yield Failure(Stage.UV, Trouble.BEHIND_FRAMEWORK, "", new, wanted=wanted, of_conda=of_conda)
