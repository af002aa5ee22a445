"""Adapts a fix to the environment: conda for conda's packages, and a compiler for a build."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from cudaenv.catalog import conda_builds
from cudaenv.catalog.framework_wheels import index_at, name_in
from cudaenv.doctor.facts.values import Facts, Installers
from cudaenv.doctor.fixes import bindings, project_lines
from cudaenv.doctor.fixes.steps import Advice, CondaCommand, Fix, FixStep, Pip, Rebuild


def adapted(fix: Fix, facts: Facts) -> Iterator[FixStep]:
    project = facts.environment.synced if facts.environment else None
    return project_lines.adapted(list(_for_installers(fix, facts)), project)


def _for_installers(fix: Fix, facts: Facts) -> Iterator[FixStep]:
    installers = facts.installers
    has_new_compiler = False
    for step in fix:
        if isinstance(step, Pip):
            for own in _by_owner(_on_mirror(step, installers), installers):
                yield _keeping_frameworks(own, facts) if isinstance(own, CondaCommand) else own
        elif isinstance(step, Rebuild) and step.name in installers.conda_names:
            yield CondaCommand("update", (installers.conda_names[step.name],))
        elif isinstance(step, Rebuild):
            cuda = step.cuda or facts.packages.built_with
            nvcc = facts.compilers.nvcc.owner if facts.compilers.nvcc else None
            has_nvcc = nvcc is not None and (cuda is None or nvcc.version.major == cuda.major)
            if not has_nvcc and not has_new_compiler:
                has_new_compiler = True
                yield from bindings.with_nvcc(facts.environment, facts.state, cuda)
            yield step._replace(source=installers.sources.get(step.name, ()))
        elif isinstance(step, CondaCommand) and not installers.is_conda:
            names = " and ".join(map(name_in, step.packages))
            yield Advice(
                f"A venv gets {names} from the system, and pip cannot {step.verb} that. "
                "Ask an administrator, or use a conda environment."
            )
        else:
            yield step


def _on_mirror(step: Pip, installers: Installers) -> Pip:
    """If the step names a framework's own index, and a setting says how to reach that."""
    for place, option in enumerate(step.options):
        index = index_at(option)
        if index is None or index.framework not in installers.mirrors:
            continue
        mirror = installers.mirrors[index.framework]
        if mirror is None:
            return step._replace(
                note=f"only this index has it, and {index.framework}-mirror is none"
            )
        words = [mirror + option.removeprefix(index.server)]
        if (parts := urlsplit(mirror)).scheme == "http":  # pip would pass over such an index
            words += ["--trusted-host", parts.netloc.rpartition("@")[2]]
        return step._replace(options=(*step.options[:place], *words, *step.options[place + 1 :]))
    return step


def _conda_name(name: str, installers: Installers) -> str | None:
    """A companion of conda's PyTorch must come from conda too."""
    build = conda_builds.of_pip_name(name)
    if build and build.name.startswith("torch") and "torch" in installers.conda_names:
        return build.name
    return installers.conda_names.get(name)


def _by_owner(step: Pip, installers: Installers) -> Iterator[FixStep]:
    if step.verb == "uninstall":
        owners = {text: installers.conda_names.get(text) for text in step.packages}
    else:
        owners = {text: _conda_name(name_in(text), installers) for text in step.packages}
    if by_pip := tuple(text for text, name in owners.items() if name is None):
        beside = (text for text in step.beside if text not in installers.conda_names)
        yield step._replace(packages=by_pip, beside=tuple(beside))
    specs = tuple(name + _bounds(text) for text, name in owners.items() if name)
    if specs and step.verb == "uninstall":
        yield CondaCommand("remove", specs, ("--force",))
    elif specs and "--upgrade" in step.options:
        yield CondaCommand("update", specs)
    elif specs:
        forced = ("--force-reinstall",) if "--force-reinstall" in step.options else ()
        yield CondaCommand("install", specs, forced)


def _keeping_frameworks(step: CondaCommand, facts: Facts) -> CondaCommand:
    """Left to itself, conda may swap a GPU build for a CPU build, above all on a login node."""
    moving, pins = set(map(name_in, step.packages)), facts.installers.conda_pins
    on_gpu = (p for p in facts.packages.gpu_packages if p.framework and not p.cpu_only)
    staying = tuple(
        pins[p.name] for p in on_gpu if name_in(pins.get(p.name, "")) not in {"", *moving}
    )
    if step.verb == "remove" or not staying:
        return step
    cuda = facts.packages.built_with
    variables = (("CONDA_OVERRIDE_CUDA", str(cuda.series)),) if cuda else ()
    return step._replace(beside=staying, variables=variables)


def _bounds(requirement: str) -> str:
    """Without the name, the extras and the index's tag, conda reads it as pip does."""
    return re.sub(r"^[^\[=<>~!]+(\[.*\])?|\+\w+$", "", requirement)
