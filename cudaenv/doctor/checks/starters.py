"""Does Python start, and have the binding, where nothing activates it?"""

from collections.abc import Iterator, Sequence

from cudaenv.binding import plan
from cudaenv.doctor.facts.values import (
    Activation,
    BindingState,
    EnvironmentFacts,
    Kernel,
    Starters,
)
from cudaenv.doctor.findings import Finding, FindingId, error, info, warning
from cudaenv.doctor.fixes.steps import Bind, run


def not_activated(
    environment: EnvironmentFacts,
    state: BindingState,
    activation: Activation,
    kernels: Sequence[Kernel],
    starters: Starters,
) -> Iterator[Finding]:
    if state.binding is None or state.request.always:
        return
    evidence = []
    if not state.request.build_only:
        evidence += [f"Jupyter kernel: {kernel.path}" for kernel in kernels if not kernel.view]
        evidence += [f"IDE: {path}" for path in starters.ide_settings]
    shell, prefix = activation.shell, str(state.binding.environment)
    stacked = {value for name, value in shell.items() if name.startswith("CONDA_PREFIX")}
    is_activated = environment.is_active or prefix in stacked or shell.get(plan.VIEW_VARIABLE)
    if f"{prefix}/bin" in shell.get("PATH", "").split(":") and not is_activated:
        evidence += [
            f"this shell: PATH has {prefix}/bin",
            f"any program gets the binding through `cudaenv run {environment.name} -- COMMAND`",
        ]
    if evidence:
        message = "this environment is used without being activated, so without its binding"
        always = Bind(state.request._replace(always=True))
        through_run = run("cudaenv", "run", environment.name, "--", "COMMAND")
        fix = always if starters.has_python else through_run
        yield warning(FindingId.NOT_ACTIVATED, message, evidence, [fix])


def start_hook(state: BindingState, starters: Starters) -> Iterator[Finding]:
    if starters.hook_left_in and not state.is_broken:
        yield error(
            FindingId.START_HOOK_STALE,
            "the environment has another Python since `bind`, and that one has no start hook",
            [f"the hook is in: {starters.hook_left_in}"],
            [Bind(state.request)],
        )


def venv(environment: EnvironmentFacts, starters: Starters) -> Iterator[Finding]:
    if broken := starters.broken:
        version = ["--python", str(broken.version.series)] if broken.version else []
        words = [broken.uv, "venv", "--allow-existing", *version, str(environment.prefix)]
        yield error(
            FindingId.VENV_BROKEN,
            "the Python that this venv was made from is gone",
            [f"missing: {broken.python}", "the fix keeps the installed packages"],
            [run(*words)],
        )
    if lost := starters.lost:
        yield warning(
            FindingId.BINDING_LOST,
            f"this venv was made again, and has lost its binding to {lost.summary}",
            [f"if you no longer want it, run: cudaenv unbind {environment.name}"],
            [Bind(lost.request, install=True)],
        )
    if base := starters.shared_packages_of:
        message = f"this venv also imports the packages of {base}, and those were not examined"
        yield info(FindingId.NOT_EXAMINED, message, ["it was made with --system-site-packages"])


CHECKS = (venv, start_hook, not_activated)
