"""A conflict between Python packages and its remedy, in words and commands."""

from collections.abc import Iterator

from cudaenv.catalog import companions, release_dates
from cudaenv.catalog.removed_names import Change
from cudaenv.conflicts.choices import Choices
from cudaenv.conflicts.conflict import Conflict, Want
from cudaenv.conflicts.contents import POSITIONAL, WITHOUT
from cudaenv.conflicts.owners import PYTHON
from cudaenv.conflicts.remedy import Basis, Remedy
from cudaenv.conflicts.wishes import WishKind
from cudaenv.doctor.facts.values import Facts
from cudaenv.doctor.findings import Finding, FindingId, error
from cudaenv.doctor.fixes import builds, installers, packages
from cudaenv.doctor.fixes.steps import Advice, Fix, FixStep, Pip, run
from cudaenv.doctor.wording import short_path
from cudaenv.names import normalised
from cudaenv.packages import pip_syntax, stated_limits
from cudaenv.packages.frameworks import registry
from cudaenv.versions import Version

_FIRST_STRICT_PIP = Version((24, 1))
_CALLS = {POSITIONAL: "with {} positional arguments", WITHOUT: "without {}"}
_BASES = {
    Basis.FILES: "checked: against the files of {}",
    Basis.CATALOG: "",
    Basis.STATED: "",
    Basis.DATES: "not checked: {} is of the same time as the other side, so it probably works",
    Basis.FLOOR: "not checked: {} is the oldest that is allowed, so it probably works",
}


def of(
    conflict: Conflict, remedy: Remedy | None, seen: str, choices: Choices, facts: Facts | None
) -> Finding:
    steps = _change(remedy, choices, facts) if remedy else []
    steps = steps or list(_without_remedy(conflict, choices))
    id_ = (
        FindingId.PACKAGE_MISSING if conflict.want is Want.PACKAGE else FindingId.DEPENDENCY_VERSION
    )
    evidence = [f"seen: {seen}", *_evidence(conflict, remedy, choices)]
    fix = list(installers.adapted(steps, facts)) if facts else steps
    names = filter(None, (conflict.importer.name, conflict.target.name))
    return error(id_, sentence(conflict), evidence, fix, names)


def sentence(conflict: Conflict) -> str:
    importer, target, removed = (
        conflict.importer.label or "the code",
        conflict.target,
        conflict.removed,
    )
    name = removed.name if removed else "".join(conflict.names[:1])
    if conflict.want is Want.PACKAGE:
        return f"{importer} needs {name}, which is not installed"
    if conflict.want is Want.UNSAID:
        return f"{importer} probably does not work with {target.label}"
    if conflict.want is Want.VERSION:
        found = f", but {target.label} is installed" if target.version else ""
        return f"{importer} needs {target.name}{conflict.bounds}{found}"
    if conflict.importer == target:
        return f"{importer} lacks its own {name}, so its files are probably of two releases"
    if removed and removed.change in (Change.RAISES, Change.DEFAULT):
        return f"{importer} uses {name} as it was before {target.name} {removed.release}" + (
            f", and {target.label} is installed" if target.version else ""
        )
    whose = target.label if target.version else f"the installed {target.label}"
    function, _, last = name.rpartition(".")
    if conflict.kind is WishKind.CALL:
        how = _CALLS[last[0]].format(last[1:]) if last[0] in _CALLS else f"with {last}="
        function = function.removesuffix(".__init__")
        return f"{importer} calls {function} {how}, which {whose} does not accept"
    return f"{importer} wants {name}, which {whose} does not have"


def _evidence(conflict: Conflict, remedy: Remedy | None, choices: Choices) -> Iterator[str]:
    frame, removed = conflict.frame, conflict.removed
    if frame and frame.line and not frame.path.startswith("<"):
        yield f"wanted in: {short_path(frame.path)}, line {frame.line}"
    if removed and removed.change is not Change.DEFAULT:
        verb = "changed" if removed.change is Change.RAISES else "removed"
        yield f"{verb}: in {removed.package} {removed.release}"
        yield f"in its place: {removed.instead}"
    if remedy:
        move = remedy.move
        label = f"{move.party.name} {move.release.version}" if move.release else move.requirement
        yield _BASES[move.basis].format(label)
        for follower in remedy.followers:
            yield f"also: {label} wants names that {follower.party.label} does not have"
    if choices.index.failure and (remedy is None or remedy.move.basis >= Basis.DATES):
        yield f"no index: {choices.index.failure}"


def _change(remedy: Remedy, choices: Choices, facts: Facts | None) -> list[FixStep]:
    move = remedy.move
    framework = choices.framework_of(move.party.name)
    if framework and facts and move.release and not framework.cpu_only:
        wheel = choices.gpu_builds(move.party.name)[move.release.version]
        platform = choices.platform._replace(release=wheel.release)
        plan = builds.plan([framework], platform, facts.packages, facts.installers, facts.state)
        return list(_with_giving_way(plan.steps, choices))
    requirements = [each.requirement for each in (move, *remedy.followers)]
    if framework and move.release:  # a part of it may take another along, as jax does jaxlib
        after = {**choices.owners.versions, move.party.name: str(move.release.version)}
        own = (m for m in companions.mismatches(after) if m.companion.name == move.party.name)
        requirements += (each.framework + each.framework_bounds for each in own)
    is_open = remedy.pulled or remedy.giving_way or move.release is None
    staying = choices.pins_of_frameworks(requirements) if is_open else []
    steps: list[FixStep] = [
        Pip("install", tuple(requirements), beside=(*remedy.giving_way, *staying))
    ]
    pip = Version.find(choices.owners.versions.get("pip", ""))
    if remedy.has_old_metadata and pip and pip >= _FIRST_STRICT_PIP:
        note = f"a later pip refuses the metadata of {move.requirement}"
        steps.insert(0, Pip("install", (f"pip<{_FIRST_STRICT_PIP}",), note=note))
    return steps


def _with_giving_way(steps: Fix, choices: Choices) -> Iterator[FixStep]:
    """Adds the packages whose limits rule out the new build, or the NumPy that it needs."""
    installs = (step for step in steps if isinstance(step, Pip) and step.verb == "install")
    parsed = list(filter(None, (pip_syntax.parsed(text) for s in installs for text in s.packages)))
    new: dict[str, str] = {}
    for each in parsed:
        name = normalised(each.name)
        known = [str(release.version) for release in release_dates.releases_of(name)]
        exact = [bound.version for bound in each.specifier if bound.operator == "=="]
        fitting = (v for v in (*exact, *known) if stated_limits.allows(each.specifier, v))
        new |= {name: version} if (version := next(fitting, None)) else {}
    giving_way = tuple(choices.objecting(new))
    for step in steps:
        is_plain_install = isinstance(step, Pip) and step.verb == "install" and not step.options
        if isinstance(step, Pip) and is_plain_install:
            step, giving_way = step._replace(beside=giving_way), ()
        yield step
    if giving_way:  # a framework's own index does not have them
        yield Pip("install", giving_way, beside=tuple(map(str, parsed)))


def _without_remedy(conflict: Conflict, choices: Choices) -> Iterator[FixStep]:
    importer, target, removed = conflict.importer, conflict.target, conflict.removed
    if conflict.want is Want.PACKAGE:
        yield from _missing_package(conflict, choices)
    elif importer == target and target.distribution:
        yield from packages.reinstall(target.distribution)
    elif removed and removed.change is Change.DEFAULT:
        yield Advice(f"{removed.instead}.".replace(". ", ".\n"))
    elif removed and removed.brought_back_by:
        yield Pip("install", (removed.brought_back_by,))
    elif target.name == PYTHON:
        older = f" older than {removed.release}" if removed else f" that {importer.label} supports"
        yield Advice(
            f"Use a Python{older}, or a release of {importer.name or 'the code'} for this one."
        )
    else:
        yield from _by_hand(conflict, choices)


def _by_hand(conflict: Conflict, choices: Choices) -> Iterator[FixStep]:
    importer, target, removed = conflict.importer, conflict.target, conflict.removed
    bounds = removed.bounds if removed else conflict.bounds
    name = "".join(conflict.names[:1]).rpartition(".")[2]
    if not (removed or importer.name) and (
        place := choices.owners.contents(target).public_place(name)
    ):
        yield Advice(f"Change the code to use {place}, where {target.label} has it.")
        return
    if removed and not importer.name:
        yield Advice(f"Change the code to use {removed.instead}.")
    elif importer.name:
        yield Advice(f"Look for a release of {importer.name} that does without it.")
    if not target.version:
        which = f"{target.name}{bounds}" if bounds else f"another release of {target.name}"
        yield Advice(f"Or install {which}. With --env ENV, cudaenv finds one that fits there.")
    elif bounds:
        python = choices.owners.python.label
        where = f"{python} and this GPU" if choices.platform.gpus else python
        yield Advice(
            f"cudaenv knows no {target.name}{bounds} that goes with {where} and the other packages."
        )
    elif choices.index.failure or not choices.installed_release(target):
        yield Advice(
            f"Which release of {target.name} has it is not known, since no index could be asked."
        )
    else:
        yield Advice(f"No release of {target.name} has it and fits the rest. Check the spelling.")


def _missing_package(conflict: Conflict, choices: Choices) -> Iterator[FixStep]:
    target, distribution = conflict.target, conflict.importer.distribution
    stated = (
        [r for r in distribution.requirements if r.name == normalised(target.name)]
        if distribution
        else []
    )
    if target.distribution:
        yield from packages.reinstall(target.distribution)
    elif stated or target.is_known:
        name = normalised(target.name)
        bounds = "".join(str(each.bounds() or "") for each in stated[:1])
        requirement = name + (companions.fitting(name, choices.owners.versions) or bounds)
        if registry.is_part(name):
            yield Advice("If the job ran with another Python, activate the environment. If not:")
            yield run("cudaenv", "doctor", "--gpu", "NAME", note="shows the build for your GPU")
        else:
            yield Pip("install", (requirement,), beside=tuple(choices.pins_of_frameworks([])))
    else:
        yield Advice(
            f"cudaenv does not know the package that has the module {target.name}.\n"
            "If it is the project's own, start Python in the project's top folder."
        )
