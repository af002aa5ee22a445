"""Fixes that change the binding."""

from collections.abc import Collection

from cudaenv.doctor.facts.values import BindingState, EnvironmentFacts, Suggestion
from cudaenv.doctor.fixes import files
from cudaenv.doctor.fixes.steps import Advice, Bind, Fix, FixStep, run
from cudaenv.model import Kind
from cudaenv.versions import Version

_USUAL_CUDA = "12"


def suggested(suggestion: Suggestion) -> Fix:
    """Empty if the resolver has nothing to offer."""
    if suggestion.refusal:
        return [Advice(suggestion.refusal), run("cudaenv", "list")]
    if suggestion.request is None:
        return []
    steps = [Advice(download.by_hand) for download in suggestion.manual_downloads]
    return [*steps, Bind(suggestion.request, suggestion.needs_install)]


def with_component(state: BindingState, kind: Kind, value: str, install: bool = False) -> Fix:
    return [Bind(state.request._replace(wanted={**state.request.wanted, kind: value}), install)]


def with_toolkit(state: BindingState, series: Version) -> Fix:
    wanted = {Kind.CUDA: str(series), **independent_of_cuda(state)}
    return [Bind(state.request._replace(wanted=wanted), install=True)]


def independent_of_cuda(state: BindingState) -> dict[Kind, str]:
    """The cuDNN, NCCL and gcc that went with one toolkit are chosen again for another."""
    mpi = state.request.wanted.get(Kind.MPI)
    return {Kind.MPI: mpi} if mpi else {}


def build_only(state: BindingState) -> Fix:
    return [Bind(state.request._replace(build_only=True), install=True)]


def with_nvcc(
    environment: EnvironmentFacts | None, state: BindingState, cuda: Version | None
) -> Fix:
    if environment is None:
        return [run("cudaenv", "shell", "--cuda", str(cuda or "VERSION"), "--install")]
    series = str(cuda.series) if cuda else _USUAL_CUDA
    if state.binding and not state.request.build_only:
        state = state._replace(request=state.request._replace(for_building=True))
    return _for_building(state, {**state.request.wanted, Kind.CUDA: series})


def with_xla_tools(state: BindingState, cuda: Version) -> Fix:
    """A build-only binding would not do: it leaves XLA_FLAGS alone."""
    wanted = {**state.request.wanted, Kind.CUDA: str(cuda.series)}
    request = state.request._replace(wanted=wanted, build_only=False, for_building=True)
    return [Bind(request, install=True)]


def with_gcc(
    environment: EnvironmentFacts | None, state: BindingState, cuda: Version, gcc: Version
) -> Fix:
    if environment is None:
        return [run("cudaenv", "shell", "--cuda", str(cuda), "--gcc", str(gcc), "--install")]
    return _for_building(state, {Kind.CUDA: str(cuda), **state.request.wanted, Kind.GCC: str(gcc)})


def _for_building(state: BindingState, wanted: dict[Kind, str]) -> Fix:
    """An environment that runs without a binding keeps the libraries that it loads today."""
    is_build_only = state.request.build_only or state.binding is None
    return [Bind(state.request._replace(wanted=wanted, build_only=is_build_only), install=True)]


def repair(
    environment: EnvironmentFacts,
    state: BindingState,
    suggestion: Suggestion,
    read_only_folders: Collection[str],
) -> Fix:
    """Binds again, after moving away the files that `bind` would refuse to replace."""
    steps: list[FixStep] = []
    if state.added_to_view:
        steps += files.move_into(
            environment.state_folder / "moved-out-of-view", state.added_to_view
        )
    steps += files.disable(state.foreign_hooks, read_only_folders)
    return [*steps, *suggested(suggestion)]
