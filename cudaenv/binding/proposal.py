"""A binding worked out in full, with nothing written yet."""

import logging
import os
from collections.abc import Mapping
from typing import NamedTuple

from cudaenv.binding import plan, scripts, view
from cudaenv.components import component_files, kinds
from cudaenv.environments.base import Environment
from cudaenv.model import Binding, Component, EnvPlan, Kind, Pinned, Request
from cudaenv.toolchain import targets
from cudaenv.toolchain.context import BuildContext

_log = logging.getLogger(__name__)


class Proposal(NamedTuple):
    binding: Binding
    view: view.View
    scripts: Mapping[str, str]
    taken: tuple[str, ...]  # tools whose name the environment already uses


def make(
    environment: Environment,
    request: Request,
    chosen: Mapping[Kind, Component],
    build: BuildContext,
) -> Proposal:
    prefix = environment.prefix
    plan.check_searchable(prefix)
    parts = {
        kind: (chosen[kind], component_files.by_view_name(chosen[kind]))
        for kind in Kind
        if kind in chosen
    }
    for component in chosen.values():
        plan.check_searchable(component.path)
    toolkit = chosen.get(Kind.CUDA)
    wheels = build.wheels(toolkit.version) if toolkit and request.builds else {}
    designed = view.design(parts, prefix, wheels)
    names = designed.names
    tools = [name for name in kinds.tools_in_view() if name in names]
    if request.build_only and build.uses_xla and "bin/ptxas" in tools:
        tools.remove("bin/ptxas")  # TensorFlow prefers the one on PATH to its own wheel's
    taken = [n for n in tools if os.path.lexists(prefix / n) and not scripts.is_ours(prefix / n)]
    request = request._replace(
        prepend_bin=request.prepend_bin or "bin/nvcc" in taken, minimal=False
    )
    launchers = [] if request.prepend_bin else [name for name in tools if name not in taken]
    changes = plan.make(environment.views / designed.id, names, parts, request, prefix)
    if toolkit and "bin/nvcc" in names:
        changes += _changes_for_building(environment, request, toolkit, designed, build)
    texts = scripts.render(environment, changes, launchers, request.always)
    _log.debug("view %s has %d names; launchers: %s", designed.id, len(names), launchers)
    for change in changes:
        _log.debug("%s %s: %s", change.verb, change.name, change.value)
    binding = Binding(
        environment=prefix,
        request=request,
        components={kind: _pin(component, own) for kind, (component, own) in parts.items()},
        view=designed.id,
        plan=changes,
        files={name: scripts.digest(text, prefix) for name, text in texts.items()},
    )
    return Proposal(binding, designed, texts, tuple(name.removeprefix("bin/") for name in taken))


def _changes_for_building(
    environment: Environment,
    request: Request,
    toolkit: Component,
    designed: view.View,
    build: BuildContext,
) -> EnvPlan:
    builder = build.builder
    values = targets.variables(build.gpus(request), toolkit.version, builder)
    if values and request.builds:
        values |= targets.WITH_NO_GPU
    changes = plan.defaults(values)
    if not request.build_only:
        return changes
    # A Makefile may take LDFLAGS for its user's choice. So it is set only where there is a Python
    # to build modules for, and no script in host/ adds the path.
    has_python = bool(build.installed and build.installed.site)
    with_flags = has_python and "host/gcc" not in designed.texts
    # Through `current`, since what is built outlives a rebind.
    return changes + plan.run_paths(environment.current / "lib64", with_flags)


def _pin(component: Component, contents: component_files.Contents) -> Pinned:
    return Pinned(
        component.version,
        component.path,
        component_files.fingerprint(contents),
        component.implementation,
        component.completeness,
        component.source,
    )
