"""`init`: a new project, with the newest builds that run on the user's GPUs. It uses no network."""

import os
from collections.abc import Sequence
from pathlib import Path

from cudaenv.catalog import framework_wheels, release_dates
from cudaenv.catalog.framework_wheels import FrameworkWheel, Source, name_in
from cudaenv.errors import CudaenvError, UsageError, did_you_mean
from cudaenv.installers.gpu_request import GpuRequest
from cudaenv.listing import listed
from cudaenv.names import normalised
from cudaenv.packages import fitting_builds
from cudaenv.packages.fitting_builds import FrameworkBuild
from cudaenv.packages.frameworks import registry
from cudaenv.projects.infer import project_python
from cudaenv.projects.project import Project
from cudaenv.sync import project_environment
from cudaenv.sync.draft import Draft
from cudaenv.sync.gpus import choice, found_builds, judging, target
from cudaenv.versions import Version
from cudaenv.workflows import current_project
from cudaenv.workflows.console import Note

_CHANNEL = "conda-forge"


def frameworks() -> dict[str, str]:
    """By each name that `init` takes, the framework that it is, or belongs to."""
    found: dict[str, str] = {}
    for own in (own for own in registry.FRAMEWORKS if framework_wheels.of_framework(own.id)):
        companions = framework_wheels.of_framework(own.id)[-1].companions
        found |= dict.fromkeys([normalised(own.id), *map(name_in, companions)], own.id)
    return found


def draft(folder: Path, typed: Sequence[str], gpu_option: str | None) -> Draft:
    if there := [name for name in current_project.PACKAGE_FILES if os.path.lexists(folder / name)]:
        raise CudaenvError(
            f"{folder} is a project already, since it has {there[0]}",
            "To install it, run `cudaenv sync`. Or run init in another folder.",
        )
    project, names = Project(folder, folder), dict(map(_known, typed))
    machine = target.of(project, gpu_option, ())
    gpu, wheels = judging.request_of(machine), list[FrameworkWheel]()
    for framework in dict.fromkeys(names.values()):
        companions = [
            name for name, own in names.items() if own == framework != name.replace("-", "_")
        ]
        wheels.append(_newest(framework, companions, gpu, wheels))
    python = _python(wheels)
    conda, pip = [f"python={python}", "pip"], list[str]()
    for wheel in wheels:
        lines = [
            *fitting_builds.requirements(wheel, gpu.platform),
            *filter(None, map(wheel.companion, names)),
        ]
        if wheel.source is Source.CONDA_FORGE:
            conda += lines
        elif gpu.is_for_cpu:
            pip += (name for name, own in names.items() if own == wheel.framework)
        else:
            indexes = filter(None, map(wheel.index_of, lines))
            pip += [*(f"--extra-index-url {url}" for url in indexes), *lines]
    builds = [w.framework if gpu.is_for_cpu else str(fitting_builds.as_build(w)) for w in wheels]
    cards = f", for {listed(gpu.cards.values(), most=4)}" if gpu.cards else ""
    return Draft(
        project_environment.name_of(project),
        [_CHANNEL],
        conda,
        list(dict.fromkeys(pip)),
        {"as-of": "today", **({"gpu": gpu_option} if gpu_option else {})},
        f"{listed([f'Python {python}', *builds], most=8)}{cards}",
        "Add your packages to environment.yml. Then run: cudaenv sync",
        _notes(wheels, gpu),
    )


def _known(text: str) -> tuple[str, str]:
    name, known = normalised(text), frameworks()
    if name in known:
        return name, known[name]
    if (own := found_builds.framework_of(name)) and normalised(own.id) in known:
        return normalised(own.id), own.id
    raise UsageError(
        f"{text} is not a framework that init knows",
        f"{did_you_mean(text, list(known))}It knows {', '.join(known)}.\n"
        "Any other package gets a line in environment.yml afterwards.",
    )


def _newest(
    framework: str, companions: list[str], gpu: GpuRequest, earlier: list[FrameworkWheel]
) -> FrameworkWheel:
    known = [
        wheel for wheel in choice.builds_of(framework, None) if wheel.source is not Source.NVIDIA
    ]
    fitting = [w for w in known if gpu.has(w) and fitting_builds.fits(w, gpu.platform)]
    fitting = [wheel for wheel in fitting if all(map(wheel.companion, companions))]
    fitting = [wheel for wheel in fitting if wheel.source is not Source.CONDA_FORGE] or fitting
    if not fitting:
        cards = listed(gpu.cards.values(), most=4) or "this machine"
        raise choice.refusal(
            FrameworkBuild(framework, None, None), gpu, f"no build of {framework} runs on {cards}"
        )
    fitting = [wheel for wheel in fitting if _pythons([*earlier, wheel])] or fitting
    return fitting_builds.nearest(fitting, gpu.platform, None, earlier[0].cuda if earlier else None)


def _pythons(wheels: Sequence[FrameworkWheel]) -> list[Version]:
    known = (release.version for release in release_dates.pythons())
    return [python for python in known if all(wheel.has_python(python) for wheel in wheels)]


def _python(wheels: Sequence[FrameworkWheel]) -> Version:
    if not (possible := _pythons(wheels)):
        builds = listed((str(fitting_builds.as_build(wheel)) for wheel in wheels), most=8)
        raise CudaenvError(f"no one Python has {builds}", "Give each a project of its own.")
    return project_python.nearest(possible, project_python.usual_at(None))


def _notes(wheels: Sequence[FrameworkWheel], gpu: GpuRequest) -> list[Note]:
    if not wheels:
        return [Note("note", "no framework was named, as in: cudaenv init torch")]
    if gpu.cards or gpu.is_for_cpu:
        return []
    message = "no GPU is known here, so these are the newest builds, which an old card may not run"
    return [Note("note", message, "To choose for a card, delete both files, and add --gpu NAME.")]
