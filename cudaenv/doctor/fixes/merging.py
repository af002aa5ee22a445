"""Makes steps that change the same thing into one, so that no fix undoes another."""

from collections.abc import Mapping, Sequence

from cudaenv.catalog import cuda, cudnn
from cudaenv.doctor.facts.values import BindingState
from cudaenv.doctor.fixes.steps import Bind, EditStartupFile, FixStep, SetVariable
from cudaenv.model import Kind, Request
from cudaenv.packages import fitting_builds
from cudaenv.versions import Version

_NONE = Version(())


def _agree(kind: Kind, first: str, second: str) -> bool:
    """Whether one component can do for both options."""
    one, other = Version.parse(first), Version.parse(second)
    if not (one and other):
        return first == second
    if kind is Kind.CUDA:
        return cuda.compatible_prefix(one) == cuda.compatible_prefix(other)
    return one.major == other.major


def _changes(request: Request, present: Request) -> dict[Kind, str]:
    """Empty text for a kind that is left to be inferred."""
    return {
        kind: request.wanted.get(kind, "")
        for kind in Kind
        if request.wanted.get(kind) != present.wanted.get(kind)
    }


def both_binds(first: Bind, second: Bind, state: BindingState) -> Bind | None:
    """One `bind` that makes the changes of both. None if they ask for different components."""
    present = state.request
    changes = _changes(first.request, present)
    for kind, text in _changes(second.request, present).items():
        earlier = changes.get(kind)
        if earlier and text and not _agree(kind, earlier, text):
            return None
        if not earlier or (Version.parse(text) or _NONE) > (Version.parse(earlier) or _NONE):
            changes[kind] = text
    options = {
        name: getattr(second.request, name)
        for name in Request._fields
        if getattr(first.request, name) == getattr(present, name)
    }
    options["wanted"] = {k: text for k, text in {**present.wanted, **changes}.items() if text}
    if state.binding is None:  # what one binds for running must be on the loader's path
        options["build_only"] = first.request.build_only and second.request.build_only
    if first.request.builds or second.request.builds:
        options["for_building"] = not options.get("build_only", first.request.build_only)
    return Bind(first.request._replace(**options), first.install or second.install)


def for_gpus(bind: Bind, capabilities: tuple[Version, ...]) -> Bind:
    """Holds cuDNN to a release that still supports the GPUs."""
    asked = Version.parse(bind.request.wanted.get(Kind.CUDNN, ""))
    limit = fitting_builds.cudnn_limit(capabilities)
    if not asked or not limit or asked.major != limit.major or asked.below(limit):
        return bind
    wanted = {**bind.request.wanted, Kind.CUDNN: str(cudnn.last_before(limit).series)}
    return Bind(bind.request._replace(wanted=wanted), install=True)


def with_others(step: FixStep, every: Sequence[FixStep], shell: Mapping[str, str]) -> FixStep:
    """The step, doing also what the other steps do to its variable or its file."""
    if isinstance(step, SetVariable):
        values = [s.value for s in every if isinstance(s, SetVariable) and s.name == step.name]
        if len(set(values)) > 1:
            return SetVariable(step.name, _edited_list(shell.get(step.name, ""), values))
    if isinstance(step, EditStartupFile):
        path = step.assignments[0].path
        edits = [
            s for s in every if isinstance(s, EditStartupFile) and s.assignments[0].path == path
        ]
        assignments = {a.start: a for edit in edits for a in edit.assignments}
        entries = frozenset().union(*(edit.entries for edit in edits))
        return EditStartupFile(tuple(assignments.values()), entries)
    return step


def _edited_list(original: str, values: Sequence[str | None]) -> str | None:
    """Keeps the entries that every value keeps, after those that any of them adds."""
    lists = [(value or "").split(":") for value in values]
    before = original.split(":")
    added = [entry for entries in lists for entry in entries if entry not in before]
    kept = [entry for entry in before if all(entry in entries for entries in lists)]
    return ":".join(dict.fromkeys(filter(None, [*added, *kept]))) or None
