"""`bind` and `unbind`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cudaenv.cli import options, output, render
from cudaenv.cli.options import flag
from cudaenv.environments.base import Environment
from cudaenv.model import Request
from cudaenv.workflows import current_project

if TYPE_CHECKING:
    from cudaenv.workflows.bind import BindResult


def bind_command(
    env: options.OptionalEnv = None,
    cuda: options.Cuda = None,
    cudnn: options.Cudnn = None,
    nccl: options.Nccl = None,
    mpi: options.Mpi = None,
    gcc: options.Gcc = None,
    gpu: Annotated[
        list[str] | None,
        typer.Option(
            "--gpu",
            metavar="NAME[,NAME]",
            help="The GPUs to build for, such as H100 or 8.6. Default: this machine's.",
            autocompletion=options.complete_gpu,
        ),
    ] = None,
    install: options.Install = False,
    minimal: options.Minimal = False,
    build_only: Annotated[
        bool, flag("--build-only", "Only for compiling: do not change LD_LIBRARY_PATH.")
    ] = False,
    for_building: Annotated[
        bool, flag("--for-building", "For running and for compiling: it must have nvcc and a gcc.")
    ] = False,
    prepend_bin: Annotated[
        bool, flag("--prepend-bin", "Put the toolkit's bin on PATH, in place of launchers.")
    ] = False,
    always: Annotated[
        bool, flag("--always", "Also where nothing is activated: IDEs, notebooks and cron.")
    ] = False,
    dry_run: options.DryRun = False,
    force: Annotated[
        bool, flag("--force", "Bind even if the environment is frozen, or a package would break.")
    ] = False,
    yes: options.Yes = False,
    accept_eula: options.AcceptEula = False,
    json: options.Json = False,
) -> None:
    """Bind CUDA and cuDNN to an environment.

    What you do not name is chosen from the needs of the environment's packages.

    \b
    Examples:
      cudaenv bind tf14 --cuda 8.0 --cudnn 6.0
      cudaenv bind tf115 --install
      cudaenv bind torch --build-only --gpu H100 --install
    """
    from cudaenv.workflows import bind
    from cudaenv.workflows.install_components import InstallPolicy

    environment = current_project.required(env)
    wanted = options.wanted(cuda, cudnn, nccl, mpi, gcc)
    request = Request(
        wanted,
        build_only,
        prepend_bin,
        minimal,
        always=always,
        gpus=tuple(gpu or ()),
        for_building=for_building,
    )
    policy = InstallPolicy(install or yes, dry_run)
    result = bind.bind(environment, request, policy, options.console(yes, accept_eula), force)
    render.notes(result.notes)
    if gpu and result.binding and not any(c.name == "CUDACXX" for c in result.binding.plan):
        output.tell("warning", "--gpu has no effect, because this binding has no nvcc")
    if json:
        more = {
            "changed": result.changed,
            "self_contained": result.self_contained,
            "missing": [m.request.label for m in result.choice.missing],
            "warnings": [note.message for note in result.notes if note.level == "warning"],
        }
        head = {"environment": str(environment.prefix)}
        output.document(head | render.binding_json(result.binding) | more)
    else:
        _describe(environment, result, dry_run)


def _describe(environment: Environment, result: "BindResult", dry_run: bool) -> None:
    from cudaenv.binding import commands

    name, binding = environment.name, result.binding
    if result.self_contained:
        print(f"{name} brings its own CUDA, and needs no binding.")
        print(f"To compile against it: {commands.on('bind', environment, '--build-only')}")
        if binding:
            print(f"It stays bound to {binding.summary}, until you run `cudaenv unbind`.")
        return
    if binding is None:
        print(f"Would install {' and '.join(m.request.label for m in result.choice.missing)},")
        print(f"and then bind {name}.")
        return
    verb = "would be" if dry_run and result.changed else "is" if result.changed else "is already"
    print(f"{output.styled(name, 'bold')} {verb} bound to {binding.summary}{render.mode(binding)}")
    before = result.previous.components if result.previous else {}
    rows = []
    for kind, component in result.choice.components.items():
        old = before.get(kind)
        is_same = old is None or (old.version, old.path) == (component.version, component.path)
        remarks = [result.choice.reasons[kind], "" if is_same else f"was {old and old.version}"]
        remark = "; ".join(filter(None, remarks))
        rows.append([component.label, str(component.path) + (f"  ({remark})" if remark else "")])
    gone = (kind for kind in before if kind not in binding.components)
    output.table(
        rows + [[f"{kind.label} {before[kind].version}", "dropped"] for kind in gone], "  "
    )
    if result.previous and result.previous.request.always and not binding.request.always:
        print("  It no longer holds where nothing is activated. For that, add --always.")
    if defaults := [f"{c.name}={c.value}" for c in binding.plan if c.is_default]:
        print(f"  For builds, unless you set them: {' '.join(defaults)}")
    if dry_run and result.choice.missing:
        print(f"Also needed: {' and '.join(m.request.label for m in result.choice.missing)}.")
    if result.changed and not dry_run:
        render.how_to_use(environment, binding)


def unbind_command(env: options.OptionalEnv = None, force: options.Force = False) -> None:
    """Remove an environment's binding.

    Shells and jobs that have it keep it until they deactivate.

    \b
    Example:
      cudaenv unbind tf14
    """
    from cudaenv.binding import commands, exports, relocation, switch
    from cudaenv.workflows import unbind

    environment = current_project.required(env)
    if not force:
        switch.check_not_frozen(environment)
    origin = relocation.moved_from(environment)
    switched = unbind.unbind(environment)
    if not switched.changed:
        print(f"{environment.name} has no binding.")
        return
    was = f" to {switched.previous.summary}" if switched.previous else ""
    print(f"{environment.name} is no longer bound{was}.")
    if origin:
        print(f"It was moved or copied from {origin}. Nothing there was changed.")
    if switched.damaged_copy:
        output.tell("note", f"the damaged lockfile is kept as {switched.damaged_copy}")
    if environment.is_active and environment.runs_hooks:
        print(f"This shell keeps it until: {commands.activate(environment)}")
    for name in exports.stale(environment, None):
        forget = f"When you no longer use it: {commands.export(environment, name, '--forget')}"
        output.tell("warning", f"the exported {name} still has the binding", forget)
