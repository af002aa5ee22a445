"""Puts the lines of a framework's new build, and of its companions, in place of the project's."""

import re
from dataclasses import replace

from cudaenv.catalog import (
    companions,
    conda_substitutes,
    framework_wheels,
    package_names,
)
from cudaenv.catalog.framework_wheels import Source
from cudaenv.catalog.package_names import CondaRole, PipRole
from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.installers import torch_index
from cudaenv.installers.gpu_request import Move
from cudaenv.installers.request import PackageRequest
from cudaenv.packages import fitting_builds
from cudaenv.packages.frameworks import registry
from cudaenv.packages.source_values import cuda_in
from cudaenv.projects import ranges
from cudaenv.projects.lock.resolution import MovedEntry
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import matchspec, pip_lines
from cudaenv.sync import objections
from cudaenv.sync.gpus import found_builds, pins
from cudaenv.sync.repairs import conda
from cudaenv.versions import Version

FOR_GPU = "that build runs on the GPU"  # the reason of the framework's and its companions' lines
# As in the addresses of the wheels of torch-scatter, mmcv and detectron2.
_TORCH_IN_ADDRESS = re.compile(r"(?<=\btorch)(-?)\d+\.\d+(\.\d+)?")
_CUDA_IN_ADDRESS = re.compile(r"(?<=[/+B])cu\d{2,3}\b")


def _parsed(text: str, move: Move, old: Line | None) -> Requirement:
    line = replace(old, text=text, written=f"{text}, in place of {old.text}") if old else None
    line = line or Line.in_no_file(text)
    is_conda = move.wheel.source is Source.CONDA_FORGE
    found = matchspec.parse(line) if is_conda else pip_lines.requirement_in(line)
    assert found is not None
    return replace(found, reason=FOR_GPU)


def _version_in(new: Requirement) -> str:
    return new.bounds.lstrip("=").removesuffix(".*")


def _forbids(line: Requirement, new: Requirement, move: Move) -> bool:
    version, runtime = _version_in(new), move.wheel.cuda
    said = " ".join([line.name, line.build, *line.extras])
    named = cuda_in(said)
    if line.address or line.hashes or (runtime.parts and "cpu" in said):
        return True
    if named and not runtime.startswith(named):
        return True
    if not new.by_conda and not new.is_exact:
        pin = pins.pinned_release(line)
        return not (
            ranges.allows(new, str(pin)) if pin else ranges.allows(line, version.lstrip("<"))
        )
    if line.by_conda or new.by_conda:
        return not ranges.allows(line, version.partition("+")[0])
    return not objections.allows(line, version)


def _in_place_of(
    request: PackageRequest, move: Move, lines: list[Requirement], text: str, old: str, reason: str
) -> PackageRequest:
    new = _parsed(text, move, next((r.line for r in lines if r.line.number), None))
    # A README's pin and what the code needs count too. Its prose does not.
    names = {new.name, *(line.name for line in lines)}
    firm = (r for r in request.limits if r.name in names and r.line.number and _is_firm(r))
    against = [line for line in (*lines, *firm) if line.reason != FOR_GPU]
    against = [line for line in against if _forbids(line, new, move)]
    request = pins.without(request, [*lines, new]).requiring(new)
    request = replace(request, any_day=request.any_day | {new.name})
    if move.wheel.index_url and (new.build or move.wheel.source is Source.NVIDIA):
        url = move.wheel.index_of(text)
        tie = Index(url, IndexUse.ONE_PACKAGE, "", move.wheel.source is Source.NVIDIA, new.name)
        request = replace(request, indexes=(*request.indexes, tie))
    entry = MovedEntry(new.name, old, _version_in(new), pins.place_of(against), reason)
    return pins.noted(request, entry)


def _is_firm(limit: Requirement) -> bool:
    return limit.is_exact or limit.line.path.suffix in (".py", ".ipynb")


def with_framework(request: PackageRequest, move: Move) -> PackageRequest:
    was, wheel = move.was, move.wheel
    framework = registry.with_id(was.framework)
    lines = [
        line
        for line in pins.lines_of(request)
        if found_builds.framework_of(line.name) is framework or framework.is_plugin(line.name)
    ]
    main, *more = fitting_builds.requirements(wheel, request.gpu.platform)
    others = {line.name for line in lines if not line.by_conda} | {framework.id}
    is_renamed = framework.same_files and wheel.source is not Source.CONDA_FORGE
    request = replace(
        _without_own_indexes(request, move),
        # Another package may ask for the framework under a name that has the same files.
        left_out=request.left_out.union(wheel.left_out, others if is_renamed else ())
        - {wheel.distribution},
        replacing_conda=request.replacing_conda - {framework.id},
    )
    old = f"{'' if was.name == wheel.distribution else was.name} {was.release or ''}"
    request = _in_place_of(request, move, lines, main, old.strip(), _reason_for(move, request))
    limits = (_parsed(text, move, None) for text in more if wheel.source is not Source.CONDA_FORGE)
    request = request.limited(limits)
    if wheel.source is Source.CONDA_FORGE:
        runtime = request.conda_cuda or (None if request.gpu.driver else str(wheel.cuda))
        return replace(request, conda_cuda=runtime)
    return _without_condas_parts(request, move)


def _reason_for(move: Move, request: PackageRequest) -> str:
    wheel, cards = move.wheel, " and ".join(request.gpu.cards.values())
    if not wheel.cuda.parts:
        return "it is for the CPU"
    where = "" if wheel.source is Source.DEFAULT else f", from {wheel.source.value},"
    return f"its build for CUDA {wheel.cuda}{where} runs on {cards or 'this driver'}"


def _without_own_indexes(request: PackageRequest, move: Move) -> PackageRequest:
    """They are for another CUDA. The pages of extensions are taken for the new build."""
    wheel = move.wheel
    if wheel.framework != torch_index.FAMILY[0]:
        return request
    flavour = "cu" + "".join(map(str, wheel.cuda.parts)) if wheel.cuda.parts else "cpu"

    def new_release(old: re.Match[str]) -> str:
        """Such pages are for a series, which some write with its first patch."""
        return f"{old[1]}{wheel.release.series}{'.0' if old[2] else ''}"

    def for_new_build(index: Index) -> Index:
        url, count = _TORCH_IN_ADDRESS.subn(new_release, index.url)
        return index._replace(url=_CUDA_IN_ADDRESS.sub(flavour, url)) if count else index

    usable = (index for index in request.indexes if not torch_index.shape_of(index))
    indexes = tuple(for_new_build(i) for i in usable if i.package not in torch_index.FAMILY)
    return replace(request, indexes=indexes, build_indexes=())


def _without_condas_parts(request: PackageRequest, move: Move) -> PackageRequest:
    """What conda builds together with the framework would bring conda's build back."""
    for line in request.conda:
        known = conda_substitutes.of_package(line.name)
        if known.group == move.was.framework and not is_cuda(line):
            request = pins.without(request, [line]).requiring(*filter(None, [conda.for_pip(line)]))
    return request


def belongs_to(name: str, move: Move) -> bool:
    return name == move.wheel.distribution or bool(companion_for(name, move))


def companion_for(name: str, move: Move) -> str:
    """Its requirement. Empty if the package is no companion of the framework."""
    wheel = move.wheel
    bounds = companions.fitting_or_last(name, wheel.framework, wheel.release)
    is_for_pip = bounds and wheel.source is not Source.CONDA_FORGE and name != wheel.distribution
    return wheel.companion(name) or (name + bounds if is_for_pip and move.changes_series else "")


def with_companion(request: PackageRequest, move: Move, name: str) -> PackageRequest:
    lines = [line for line in pins.lines_of(request) if line.name == name]
    text, wheel = companion_for(name, move), move.wheel
    pin = next(filter(None, map(pins.pinned_release, lines)), None)
    earlier = companions.fitting(name, {wheel.framework: str(move.was.release)})
    untied = companions.untied(name, pin or Version.find(earlier) or Version((0,)), text)
    if untied == "":
        return request
    reason = f"it {'works with' if untied else 'belongs to'} {wheel.distribution} {wheel.release}"
    return _in_place_of(
        request, move, lines, name + untied if untied else text, str(pin or ""), reason
    )


def with_companions(request: PackageRequest, move: Move) -> PackageRequest:
    asked = {line.name for line in (*request.requirements, *request.constraints)}
    for name in sorted(name for name in asked if companion_for(name, move)):
        request = with_companion(request, move, name)
    # Another package may ask for one.
    unasked = [t for t in move.wheel.companions if framework_wheels.name_in(t) not in asked]
    limits = [_parsed(re.sub(r"\+\w+$", "", text), move, None) for text in unasked]
    limits = [limit for limit in limits if not limit.by_conda]
    return replace(request.limited(limits), any_day=request.any_day.union(r.name for r in limits))


def is_cuda(line: Requirement) -> bool:
    if not line.by_conda:
        patterns = package_names.pip_patterns(PipRole.LIBRARIES)
        return re.fullmatch("|".join(patterns), line.name) is not None
    facts = package_names.conda_name(line.name)
    is_library = facts is not None and facts.role in (CondaRole.TOOLKIT, CondaRole.CUDNN)
    return is_library or line.name == "cpuonly"
