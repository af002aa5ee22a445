"""What a user should know about the components that were chosen."""

import shlex
from collections.abc import Iterator, Mapping

from cudaenv.binding import commands, plan
from cudaenv.binding.proposal import Proposal
from cudaenv.binding.resolve import Choice, ResolverInput
from cudaenv.components import compatibility, component_files, stores
from cudaenv.components.kinds import ADDONS
from cudaenv.environments.base import Environment
from cudaenv.model import Completeness, Component, FoundBy, Kind, Request
from cudaenv.store import damage, repair, sources
from cudaenv.system import files
from cudaenv.toolchain import host_compiler, judgement, targets
from cudaenv.toolchain.context import BuildContext
from cudaenv.toolchain.judgement import Toolchain
from cudaenv.toolchain.problems import BuildFault, BuildProblem
from cudaenv.workflows import consent
from cudaenv.workflows.console import Note


def of_choice(choice: Choice, found: ResolverInput, retry: str) -> Iterator[Note]:
    chosen = choice.components
    for gap in choice.missing:
        offer = sources.choose(gap.request)
        how = f"To install it, run: {retry}" if offer.is_automatic else gap.request.by_hand
        if offer.source.needs_licence:
            how = f"{consent.with_option(how)}\n{consent.licence_advice([offer])}"
        yield Note("warning", f"{gap.request.label} is also needed. {gap.reason}", how)
    for path in dict.fromkeys(component.path for component in chosen.values()):
        if stores.is_entry(path) and (damaged := damage.check(path)):
            yield Note(
                "warning", f"{path} is damaged: {damaged.reason}", repair.advice(damaged.entry)
            )
    for shortfall in choice.shortfalls:
        yield Note("warning", shortfall)
    toolkit = chosen.get(Kind.CUDA)
    if toolkit is None:
        return
    if toolkit.completeness is Completeness.RUNTIME_ONLY:
        yield Note(
            "note",
            f"{toolkit.label} is runtime only: it has libraries, but no nvcc",
            f"For nvcc: cudaenv install cuda {toolkit.version.series} --from nvidia",
        )
    for addon in (chosen[kind] for kind in ADDONS if kind in chosen):
        if compatibility.serves(addon, toolkit.version) is None:
            yield Note("warning", f"it is not known which CUDA {addon.label} was built for")
    if found.driver and not compatibility.driver_runs(found.driver, toolkit.version):
        floor = compatibility.driver_floor(toolkit.version)
        message = f"this machine's driver, {found.driver}, cannot run {toolkit.label}"
        hint = f"It needs driver {floor} or later." if floor else "It needs a newer driver."
        yield Note("warning", message, hint)


def of_binding(
    environment: Environment,
    request: Request,
    proposal: Proposal,
    chosen: Mapping[Kind, Component],
) -> Iterator[Note]:
    if environment.is_base:
        yield Note(
            "warning",
            "base is active in every shell, so this binding will be too",
            "To undo this: cudaenv unbind base",
        )
    if proposal.binding.request.prepend_bin and not request.prepend_bin:
        yield Note("note", "the environment has its own nvcc, so --prepend-bin was added")
    elif proposal.taken and not request.prepend_bin:
        message = (
            f"the environment's own {', '.join(proposal.taken)} will run instead of the bound tools"
        )
        yield Note("warning", message, "To use the bound tools, add --prepend-bin.")
    for component in chosen.values():
        if files.audience(component.main_file) < files.audience(environment.prefix):
            yield Note(
                "warning",
                f"some users who can read the environment cannot read {component.path}",
                "The binding will not work for them. To avoid that, use a shared store.",
            )
        if component.found_by is FoundBy.CONDA_ENVIRONMENT and not environment.is_at(
            component.path
        ):
            yield Note(
                "note",
                f"{component.label} is part of another environment, and would be deleted with it",
                f"To install a separate copy: cudaenv install {component.kind} {component.version}",
            )


def of_toolchain(
    environment: Environment,
    request: Request,
    proposal: Proposal,
    chosen: Mapping[Kind, Component],
    build: BuildContext,
) -> Iterator[Note]:
    toolkit = chosen.get(Kind.CUDA)
    if toolkit is None or "bin/nvcc" not in proposal.view.names:
        return
    toolchain = _proposed_toolchain(request, proposal, chosen, build)
    problems = judgement.problems(toolchain)
    for problem in problems:
        lines = [*problem.evidence, *_remedy(environment, request, problem)]
        is_slight = not problem.stops_builds and problem.fault is BuildFault.HEADER_MISSING
        yield Note("note" if is_slight else "warning", problem.message, "\n".join(lines))
    has_targets = toolchain.gpus or toolchain.variables.get(targets.CMAKE_VARIABLE)
    if request.builds and not has_targets and not toolchain.builder:
        again = commands.bind(environment, request._replace(gpus=("NAME",)))
        message = "no GPU targets are set: this machine has no GPU, and --gpu was not given"
        yield Note("note", message, f"To name the GPUs to build for, run: {again}")


def _proposed_toolchain(
    request: Request, proposal: Proposal, chosen: Mapping[Kind, Component], build: BuildContext
) -> Toolchain:
    toolkit, names = chosen[Kind.CUDA], proposal.view.names
    if gcc := chosen.get(Kind.GCC):
        compilers = [host_compiler.of_component(gcc)._replace(variable="the binding")]
        compilers += [c for c in build.host_compilers((), False) if c.outranks_binding]
    elif "bin/gcc" in names:  # a link that someone put into the toolkit
        folder = component_files.by_view_name(toolkit)["bin/gcc"].parent
        compilers = build.host_compilers([str(folder)], request.builds)
    else:
        compilers = build.host_compilers((), request.builds)
    return Toolchain(
        build.gcc_rules(toolkit),
        compilers,
        build.extensible,
        build.builder,
        request.builds,
        build.builder_headers(lambda name: f"include/{name}" in names),
        build.gpus(request) if request.builds or request.gpus else (),
        plan.apply(proposal.binding.plan, build.variables),
    )


def _remedy(environment: Environment, request: Request, problem: BuildProblem) -> Iterator[str]:
    if problem.wheel:
        command = shlex.join(environment.pip_command("install", problem.wheel))
        yield f"To add it, run: {command} && {commands.bind(environment, request)}"
    elif problem.fault is BuildFault.LIBSTDCXX_TOO_OLD and environment.runs_hooks:
        yield f"To fix it, run: {shlex.join(environment.package_command('install', 'libstdcxx'))}"
    elif problem.variable:
        yield f"Your own {problem.variable} wins over the binding's. Unset it, or change it."
    elif problem.gpus:
        again = commands.bind(environment, request._replace(gpus=problem.gpus))
        yield f"To name the GPUs to build for, run: {again}"
    elif better := {k: str(v) for k, v in problem.components.items()}:
        fitting = request._replace(wanted={**request.wanted, **better}, minimal=False)
        aim = "To compile" if problem.stops_builds else "To compile for it directly"
        yield f"{aim}, run: {commands.bind(environment, fitting, '--install')}"
