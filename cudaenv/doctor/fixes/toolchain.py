"""Fixes for what stops a build."""

from collections.abc import Collection

from cudaenv.binding import plan
from cudaenv.catalog import file_names
from cudaenv.doctor.facts.values import Activation, BindingState, EnvironmentFacts
from cudaenv.doctor.fixes import bindings, variables
from cudaenv.doctor.fixes.steps import Advice, Bind, CondaCommand, Fix, Pip
from cudaenv.toolchain import wheel_files
from cudaenv.toolchain.judgement import Toolchain
from cudaenv.toolchain.problems import BuildFault, BuildProblem
from cudaenv.versions import Version


def for_problem(
    environment: EnvironmentFacts | None,
    state: BindingState,
    activation: Activation,
    toolchain: Toolchain,
    problem: BuildProblem,
) -> Fix:
    if problem.variable and _is_users(problem.variable, state, activation):
        value = activation.variables[problem.variable]
        return variables.remove_entry(activation, problem.variable, value)
    if problem.fault is BuildFault.LIBSTDCXX_TOO_OLD and environment and environment.runs_hooks:
        return [CondaCommand("install", ("libstdcxx",))]
    if problem.wheel:
        return [Pip("install", (problem.wheel,)), Bind(state.request)]
    if problem.gpus:
        again = Bind(state.request._replace(gpus=problem.gpus))
        if problem.fault is BuildFault.NO_TARGETS:
            return [Advice("NAME is the GPU that the code will run on, such as A100."), again]
        return [again]
    if problem.gcc:
        return bindings.with_gcc(environment, state, toolchain.cuda.series, problem.gcc)
    if problem.cuda:
        return bindings.with_nvcc(environment, state, problem.cuda)
    if problem.fault is BuildFault.TARGET_UNSUPPORTED:
        advice = "Install a build of the framework that is made for that GPU, and bind again."
        return [Advice(advice)] if problem.stops_builds else []
    return [Advice("conda-forge has no gcc that fits. Install one, and bind it with --gcc PATH.")]


def _is_users(variable: str, state: BindingState, activation: Activation) -> bool:
    planned = plan.apply(state.plan, {}).get(variable)
    return activation.variables.get(variable, planned) != planned


def for_linker(
    environment: EnvironmentFacts | None,
    state: BindingState,
    built_with: Version | None,
    names: Collection[str],
) -> Fix:
    if state.binding is None:
        return bindings.with_nvcc(environment, state, built_with)
    has_linker_path = any(change.name == plan.LINKER_PATH for change in state.plan)
    libraries = [name for name in names if not file_names.is_driver_library(name)]
    if not has_linker_path or not libraries:
        return [Bind(state.request)]
    if state.request.builds and built_with:  # its view takes in the wheels
        stems = (name.removeprefix("lib").removesuffix(".so") for name in libraries)
        wheels = tuple(wheel_files.wheel_of(stem, built_with) for stem in stems)
        return [Pip("install", wheels), Bind(state.request)]
    return bindings.with_nvcc(environment, state, built_with)
