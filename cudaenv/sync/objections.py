"""Faults in what the installers have chosen, which they do not see themselves."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from cudaenv.catalog import companions, import_names, known_limits, packages
from cudaenv.catalog.known_limits import LimitEffect
from cudaenv.installers import conda_python, torch_index
from cudaenv.installers.failure import Failure, Stage, Trouble
from cudaenv.installers.request import BUILD_TOOLS, PackageRequest
from cudaenv.names import normalised
from cudaenv.packages import pip_syntax
from cudaenv.packages.frameworks import registry
from cudaenv.projects import ranges
from cudaenv.projects.lock.resolution import DEFAULT_INDEX, Built, Resolution
from cudaenv.projects.requirement import Line, Requirement, added
from cudaenv.projects.syntax import matchspec
from cudaenv.sync.repairs import dates
from cudaenv.versions import Version

_OFTEN_IMPORTED_BY_BUILDS = ("cython", "numpy")
_NOT_FOR_CUDA = re.compile(r"\+(rocm|xpu|cpu)")


def versions_in(resolution: Resolution, request: PackageRequest) -> dict[str, str]:
    """Of each Python package, by pip's name."""
    of_conda = conda_python.given(resolution.conda, request)
    found = {name: package.version for name, package in of_conda.items()}
    return found | {entry.name: entry.version for entry in resolution.pip}


def allows(requirement: Requirement, version: str) -> bool:
    """As pip judges it, for which a build such as +cu113 counts. An unknown version fits."""
    try:
        return not version or SpecifierSet(requirement.bounds).contains(version, prereleases=True)
    except InvalidSpecifier:
        return True


def to_conda(request: PackageRequest, resolution: Resolution) -> Iterator[Failure]:
    of_conda = conda_python.given(resolution.conda, request)
    versions = {entry.name: entry.version for entry in resolution.conda}
    for line in _for_python((*request.pip, *request.constraints), resolution.python):
        there = of_conda.get(line.name)
        if there and (line.address or not allows(line, there.version)):
            yield Failure(
                Stage.CONDA,
                Trouble.DISAGREEMENT,
                "",
                (line.name,),
                wanted=(line,),
                of_conda=of_conda,
            )
    # pip's packages are those of the date, and must work with these.
    open_lines = [added(p.package, by_conda=True) for p in of_conda.values() if request.uses_pip]
    for limit in dates.limits_at(open_lines, request.day_of_unnamed):
        is_free = limit.name in request.later or limit.name in request.upgraded
        if not is_free and not ranges.allows(limit, versions[limit.name]):
            yield Failure(Stage.CONDA, Trouble.NEWER_THAN_DATE, "", (limit.name,), wanted=(limit,))
    for entry in resolution.conda if request.wants_gpu_builds else ():
        is_chosen = any(line.build for line in request.conda if line.name == entry.name)
        if "cpu" in entry.build and packages.has_gpu_builds(entry.name) and not is_chosen:
            tried = sum(key.startswith(f"conda {entry.name}=*=") for key in request.settled)
            yield Failure(Stage.CONDA, Trouble.CPU_BUILD, str(entry), (entry.name, str(tried)))
    yield from _broken_limits(
        request,
        versions_in(resolution, request) | versions,
        versions,
        {e.name: e.build for e in resolution.conda},
    )


def before_pip(
    request: PackageRequest, resolution: Resolution, why_not_uv: str
) -> Iterator[Failure]:
    if why_not_uv and not request.why_not_uv:
        yield Failure(Stage.PIP, Trouble.NO_DATES, why_not_uv)
    elif request.why_not_uv:
        solved = (
            *request.pip,
            *(b.requirement for b in request.builds if b.is_solved_with_the_rest),
        )
        if addresses := tuple(r.address for r in solved if r.from_source):
            yield Failure(Stage.PIP, Trouble.NEEDS_OWN_BUILD, packages=addresses)
    else:
        names = {line.name for line in request.pip if not line.address}
        yield from _own_indexes(request, resolution, names)


def to_pip(
    request: PackageRequest, resolution: Resolution, undated: Collection[str]
) -> Iterator[Failure]:
    versions = versions_in(resolution, request)
    if conflict := _conflict_with_conda(request, resolution):
        yield conflict
        return
    chosen = {entry.name: entry.version for entry in resolution.pip if entry.index}
    if not request.why_not_uv:
        yield from _own_indexes(request, resolution, chosen)
        yield from _builds_of_a_page(request, resolution, chosen)
    for name in sorted(set(undated).intersection(chosen) - request.any_day):
        pin = added(name, f"=={chosen[name]}", "the date gives that release")
        yield Failure(Stage.UV, Trouble.UNDATED_FILES, packages=(name,), wanted=(pin,))
    of_conda = {entry.name: entry.version for entry in resolution.conda}
    yield from _broken_limits(request, versions, of_conda.keys() - chosen)
    yield from _companions_apart(request, versions, chosen)
    yield from _unlisted(request, resolution, versions)
    yield from _added_twice(request, versions)
    yield from _without_wheels(request, resolution)
    if tools := tuple(_missing_tools(request, resolution, versions)):
        yield Failure(Stage.BUILD, Trouble.NEEDED_BY_BUILD, wanted=tools)


def _for_python(lines: tuple[Requirement, ...], python: Version | None) -> Iterator[Requirement]:
    return (line for line in lines if is_for(line, python))


def is_for(line: Requirement, python: Version | None) -> bool:
    return not (line.marker and python) or pip_syntax.may_hold_for(line.marker, str(python.series))


def _broken_limits(
    request: PackageRequest,
    versions: Mapping[str, str],
    of_conda: Collection[str],
    builds: Mapping[str, str] | None = None,  # conda's, for the limits of conda's packages
) -> Iterator[Failure]:
    for broken in known_limits.broken_by(versions, builds is not None, builds):
        limit = broken.limit
        verb = "does not work" if limit.effect is LimitEffect.IMPORT else "has a known fault"
        fault = f"{broken.package} {broken.version} {verb} with {limit.dependency} {broken.found}"
        by_conda = limit.dependency in of_conda and limit.dependency not in request.replacing_conda
        wanted = added(limit.dependency, limit.allowed, fault, by_conda)
        stage = Stage.CONDA if by_conda else Stage.UV
        yield Failure(stage, Trouble.BROKEN_LIMIT, fault, (limit.dependency,), wanted=(wanted,))


def _companions_apart(
    request: PackageRequest, versions: Mapping[str, str], chosen: Collection[str]
) -> Iterator[Failure]:
    """The companion gives way, unless a line pins it. Two pins are the project's own choice."""
    for each in companions.mismatches(versions):
        name, framework = each.companion.name, each.framework
        fault = f"{name} {each.version} does not belong to {framework} {each.framework_version}"
        for moving, bounds in ((name, each.fitting), (framework, each.framework_bounds)):
            is_pinned = any(line.is_exact or line.address for line in request.stated(moving))
            if bounds and moving in chosen and not is_pinned:
                wanted = added(moving, bounds, fault)
                yield Failure(Stage.UV, Trouble.BROKEN_LIMIT, fault, (moving,), wanted=(wanted,))
                break


def _own_indexes(
    request: PackageRequest, resolution: Resolution, names: Collection[str]
) -> Iterator[Failure]:
    shaped = [index for index in request.indexes if torch_index.shape_of(index)]
    of_conda = conda_python.given(resolution.conda, request)
    for name in sorted(set(names) - set(of_conda)) if shaped else ():
        is_member = name in torch_index.FAMILY and torch_index.FAMILY[0] not in of_conda
        has_build = any(line.build for line in request.stated(name))
        if is_member or has_build or any(index.package == name for index in shaped):
            yield Failure(Stage.UV, Trouble.OWN_INDEX, packages=(name,), python=request.python)


def _builds_of_a_page(
    request: PackageRequest, resolution: Resolution, chosen: Mapping[str, str]
) -> Iterator[Failure]:
    """A page with every build is served by the highest version, and +rocm is above +cu."""
    pages = (i for i in request.build_indexes if torch_index.shape_of(i) == torch_index.Shape(""))
    for name in (index.package for index in pages if index.package in chosen):
        if _NOT_FOR_CUDA.search(chosen[name]) and not any(r.build for r in request.stated(name)):
            other = added(name, f"!={chosen[name]}", "that build is not for CUDA")
            yield Failure(Stage.UV, Trouble.OTHER_HARDWARE, packages=(name,), wanted=(other,))


def _unlisted(
    request: PackageRequest, resolution: Resolution, versions: Mapping[str, str]
) -> Iterator[Failure]:
    """Many projects list torch alone, since NumPy was on every machine."""
    if any(line.hashes or not line.with_dependencies for line in request.pip):
        return
    for entry in resolution.pip:
        framework = registry.for_requirement(entry.name)
        for name in set(framework.takes_for_granted if framework else ()) - set(versions):
            wanted = added(name, reason=f"{entry.name} uses it, and does not list it")
            yield Failure(
                Stage.UV, Trouble.UNLISTED, "", (name,), wanted=(wanted,), python=request.python
            )


def _added_twice(request: PackageRequest, versions: Mapping[str, str]) -> Iterator[Failure]:
    """Two packages with one module overwrite each other's files, as OpenCV's do."""
    for name in (name for name in request.inferred if request.stated(name)):
        row = import_names.of_package(name)
        others = (other for other in versions if row and other != name and row.is_given_by(other))
        if other := next(others, None):
            yield Failure(Stage.UV, Trouble.SAME_MODULE, packages=(name, other))


def _without_wheels(request: PackageRequest, resolution: Resolution) -> Iterator[Failure]:
    if request.why_not_uv or any("binary" in line for line in request.other_lines):
        return
    kept = request.kept.pip if request.kept else ()
    for entry in resolution.pip:
        is_new = all(old.name != entry.name for old in kept) and not request.stated_hashes(
            entry.name
        )
        if is_new and entry.built is Built.IN_ISOLATION and entry.index == DEFAULT_INDEX:
            bounds, names = f"=={entry.version}", (entry.name, str(request.python))
            yield Failure(Stage.UV, Trouble.NO_WHEEL, "", names, bounds, python=request.python)


def _missing_tools(
    request: PackageRequest, resolution: Resolution, versions: Mapping[str, str]
) -> Iterator[Requirement]:
    """A build in the environment finds its tools there. An earlier lock shows what it needed."""
    late = [build for build in request.builds if build.in_environment]
    has_late = late or any(entry.built is Built.IN_ENVIRONMENT for entry in resolution.pip)
    needed = [text for build in late for text in build.tools] + list(
        BUILD_TOOLS if has_late else ()
    )
    if request.kept and (has_late or any(build.folder for build in request.builds)):
        possible = [text for build in request.builds for text in build.tools] + list(BUILD_TOOLS)
        possible += _OFTEN_IMPORTED_BY_BUILDS if has_late else ()
        earlier = {entry.name for entry in request.kept.pip}
        needed += (text for text in possible if normalised(conda_python.name_in(text)) in earlier)
    for parsed in filter(None, map(pip_syntax.parsed, dict.fromkeys(needed))):
        tool = added(normalised(parsed.name), str(parsed.specifier), "a build needs it")
        tool = replace(tool, marker=str(parsed.marker or ""))
        if tool.name not in versions and is_for(tool, resolution.python):
            yield tool


def _conflict_with_conda(request: PackageRequest, resolution: Resolution) -> Failure | None:
    """Where pip's package takes the place of conda's, conda's others must accept it."""
    guessed = conda_python.by_pip_name(resolution.conda)
    replaced = {
        guessed[entry.name].name: entry
        for entry in resolution.pip
        if entry.name in request.replacing_conda and entry.name in guessed and entry.version
    }
    for user in resolution.conda if replaced else ():
        for spec in (s for s in user.depends or () if conda_python.name_in(s) in replaced):
            entry = replaced[conda_python.name_in(spec)]
            if not ranges.allows(
                matchspec.parse(Line.in_no_file(spec)), entry.version.split("+")[0]
            ):
                text = f"conda's {user.name} requires {spec}, and pip's lines give {entry.version}."
                return Failure(Stage.CONDA, Trouble.NO_SOLUTION, text, (user.name, entry.name))
    return None
