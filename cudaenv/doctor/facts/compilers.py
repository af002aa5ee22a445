"""The compilers that a build in this environment would use."""

import logging
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cudaenv.binding import scripts
from cudaenv.catalog import compilers as known
from cudaenv.catalog import file_names
from cudaenv.components import reading
from cudaenv.components.kinds.mpi import tool_path
from cudaenv.components.tree import Tree
from cudaenv.doctor.facts import search_paths
from cudaenv.doctor.facts.values import Compilers, Facts, Tool
from cudaenv.loader import ldcache
from cudaenv.machine import gpu_names, host
from cudaenv.machine.driver import Gpu
from cudaenv.model import Component, Kind
from cudaenv.packages.frameworks.registry import FRAMEWORKS, framework_of
from cudaenv.packages.installed_packages import Installed
from cudaenv.system import files
from cudaenv.toolchain import host_compiler
from cudaenv.toolchain.context import BuildContext
from cudaenv.toolchain.judgement import Toolchain

_log = logging.getLogger(__name__)
_USUAL_HOME = "/usr/local/cuda"


def _wrapped_program(path: str, variables: Mapping[str, str]) -> str:
    """Through a launcher, and through a script that only executes another file."""
    if scripts.is_ours(Path(path)) and "(launcher" in files.text_of(path, 100):
        path = f"{variables.get('CUDAENV_VIEW', '')}/bin/{os.path.basename(path)}"
    text = files.text_of(path, 2048)
    wrapped = (
        re.search(r"""(?m)^exec ['"]?(/[^'"\s]+)['"]? "\$@"$""", text) if text[:2] == "#!" else None
    )
    return wrapped[1] if wrapped else path


def _tool(path: str | None, variable: str, kind: Kind, variables: Mapping[str, str]) -> Tool | None:
    if path is None:
        return None
    real = _wrapped_program(path, variables)
    owners = reading.read(reading.root_of(Path(host_compiler.unwrapped(real))), [kind])[0]
    if kind is Kind.MPI:
        launchers = {os.path.realpath(tool_path(c, "mpirun")): c for c in owners}
        return Tool(real, variable, launchers.get(os.path.realpath(real)))
    return Tool(real, variable, owners[0] if owners else None)


def _gpus_to_build_for(facts: Facts) -> Sequence[Gpu]:
    request = facts.state.request
    if not request.builds and not request.gpus:
        return ()
    if request.gpus and not (facts.host.described and facts.host.gpus):
        return [gpu_names.parse(name) for name in request.gpus]
    return facts.host.gpus


def _toolchain(
    facts: Facts, nvcc: Tool, toolkit: Component, installed: Installed | None, may_run: bool
) -> Toolchain:
    folder, state = os.path.dirname(nvcc.path), facts.state
    variables, is_bound = facts.activation.variables, state.binding is not None
    build = BuildContext(installed, variables, may_run, is_bound=is_bound)
    tree = Tree(toolkit.path)

    def has_header(name: str) -> bool:
        return os.path.exists(f"{folder}/../include/{name}") or bool(tree.find("include", name))

    return Toolchain(
        build.gcc_rules(toolkit),
        build.host_compilers([f"{folder}/../host", folder], state.request.builds),
        build.extensible,
        build.builder,
        state.request.builds,
        build.builder_headers(has_header),
        _gpus_to_build_for(facts),
        build.variables,
    )


def _unlinkable(facts: Facts, has_nvcc: bool) -> Iterator[tuple[str, str]]:
    variables = facts.activation.variables
    folders = [*filter(None, variables.get("LIBRARY_PATH", "").split(":"))]
    folders += ldcache.default_folders()
    for distribution in facts.packages.distributions:
        for name in known.linked_at_run_time(distribution.name, distribution.version):
            # Without a driver nothing runs, and without nvcc another finding comes first.
            is_driver = file_names.is_driver_library(name)
            homes = [] if is_driver else [f"{variables.get('CUDA_HOME', _USUAL_HOME)}/lib64"]
            is_found = any(os.path.exists(f"{folder}/{name}") for folder in folders + homes)
            if not is_found and (facts.host.library if is_driver else has_nvcc):
                yield distribution.label, name


def inspect(facts: Facts, installed: Installed | None, may_run: bool) -> Compilers:
    variables = facts.activation.variables

    def on_path(name: str, kind: Kind = Kind.CUDA) -> Tool | None:
        return _tool(shutil.which(name, path=variables.get("PATH", "")), "PATH", kind, variables)

    # The frameworks that build extensions all prefer these variables to PATH.
    variable = next((name for name in search_paths.TOOLKIT_VARIABLES if variables.get(name)), None)
    if variable:
        nvcc = _tool(
            shutil.which(f"{variables[variable]}/bin/nvcc"), variable, Kind.CUDA, variables
        )
    else:
        nvcc = on_path("nvcc")
    toolchain = None
    if nvcc and nvcc.owner:
        toolchain = _toolchain(facts, nvcc, nvcc.owner, installed, may_run)
    _log.debug(
        "builds would use %s and %s", nvcc and nvcc.path, toolchain and toolchain.host_compilers
    )
    mpirun = on_path("mpirun", Kind.MPI)
    homes = [
        search_paths.xla_folder(variables),
        variables.get("CUDA_ROOT"),
        f"{host.system_root()}{_USUAL_HOME}",
    ]
    pairs = [(p, f) for p in facts.packages.gpu_packages if (f := framework_of(p))]
    if fixed := [p for p, framework in pairs if not framework.finds_xla_wheel(p)]:
        built = fixed[0].built_with.get(Kind.CUDA)  # it also tries the folder that it was built in
        homes.append(f"{host.system_root()}{_USUAL_HOME}-{built}")
    elif installed and installed.site:
        shipped = [framework.own_toolkit for framework in FRAMEWORKS if framework.own_toolkit]
        homes += map(str, installed.site.glob("nvidia/cuda_nvcc", "nvidia/cu[0-9]*", *shipped))
        homes.append(str(installed.prefix))
    return Compilers(
        nvcc=nvcc,
        ptxas=on_path("ptxas"),
        mpirun=mpirun,
        mpi_library=os.path.realpath(mpirun.owner.main_file) if mpirun and mpirun.owner else "",
        toolchain=toolchain,
        unlinkable=tuple(_unlinkable(facts, has_nvcc=bool(nvcc and facts.state.binding))),
        has_libdevice=any(files.names_in(f"{home}/nvvm/libdevice") for home in homes if home),
        has_xla_ptxas=any(os.path.exists(f"{home}/bin/ptxas") for home in homes if home),
    )
