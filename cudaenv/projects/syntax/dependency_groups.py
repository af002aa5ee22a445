"""Dependency groups that include other groups."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from cudaenv.errors import did_you_mean
from cudaenv.names import normalised
from cudaenv.projects.requirement import Line, shortened

_MOST_GROUPS = 200


def members(includes: Mapping[str, Sequence[Line]]) -> dict[str, list[str]]:
    """For each group, itself and all that it includes. A line's text names an included group."""
    graph = {group: [normalised(line.text) for line in lines] for group, lines in includes.items()}
    for line in (line for lines in includes.values() for line in lines):
        if len(graph) > _MOST_GROUPS:
            raise line.fail(f"it has more than {_MOST_GROUPS} groups", "Merge some of them.")
        if normalised(line.text) not in graph:
            known = sorted(graph)
            problem = f"there is no dependency group called {shortened(line.text)!r} to include"
            hint = f"{did_you_mean(line.text[:100], known)}The groups are: {', '.join(known)}."
            raise line.fail(problem, hint)
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        line = includes[cycle[0]][graph[cycle[0]].index(cycle[1])]
        problem = f"the dependency group {cycle[0]!r} includes itself: {' -> '.join(cycle)}"
        raise line.fail(problem, "Remove one of these includes.") from None
    found: dict[str, list[str]] = {}
    for group in order:
        included = (member for name in graph[group] for member in found[name])
        found[group] = list(dict.fromkeys([group, *included]))
    return {group: found[group] for group in graph}
