"""Gathers the facts of one examination, in the order in which they depend on each other."""

import os
from pathlib import Path

from cudaenv.doctor.facts import (
    activation,
    compilers,
    driver_library,
    in_environment,
    installers,
    runtimes,
    search_paths,
)
from cudaenv.doctor.facts.failures import Failures
from cudaenv.doctor.facts.values import (
    Activation,
    Facts,
    PackageFacts,
)
from cudaenv.environments.activation import inherited
from cudaenv.environments.base import Environment
from cudaenv.loader.ld_so import FileCache
from cudaenv.machine.host import Host


def gather(environment: Environment | None, host: Host, project: Path | None = None) -> Facts:
    failures, disk, shell = Failures(), FileCache(), inherited()
    facts, installed = Facts(host, activation=Activation(shell, shell)), None
    if environment is None:
        facts = facts._replace(activation=activation.in_shell(shell))
    else:
        facts, installed = in_environment.add(facts, environment, project, disk, failures)
    variables = facts.activation.variables
    with failures.recorded("the variables"):
        facts = facts._replace(search_paths=search_paths.inspect(variables, shell))
    with failures.recorded("the driver library"):
        facts = facts._replace(libcuda=driver_library.inspect(installed, variables, disk))
    with failures.recorded("the compilers"):
        may_run = environment is None or environment.is_mine
        facts = facts._replace(compilers=compilers.inspect(facts, installed, may_run))
    in_use = runtimes.in_use(
        facts.environment, facts.state, _staying(facts), facts.libraries, facts.compilers
    )
    return facts._replace(
        installers=facts.installers._replace(mirrors=installers.mirrors()),
        runtimes=tuple(in_use),
        read_only_folders=_read_only_folders(facts),
        unreadable=tuple(failures.unreadable),
        crashes=tuple(failures.crashes),
    )


def _staying(facts: Facts) -> PackageFacts:
    """Without the packages that must be replaced, whatever the driver and the GPU are."""
    wrong = facts.imports.wrong_builds
    staying = tuple(p for p in facts.packages.gpu_packages if p.name not in wrong)
    return facts.packages._replace(gpu_packages=staying)


def _read_only_folders(facts: Facts) -> frozenset[str]:
    paths = [*facts.state.foreign_hooks, *(use.path for use in facts.libraries.uses if use.path)]
    if facts.libcuda.place:
        paths.append(facts.libcuda.place.path)
    if facts.libcuda.rejected:
        paths.append(facts.libcuda.rejected[0])
    folders = set(map(os.path.dirname, paths))
    return frozenset(folder for folder in folders if not os.access(folder, os.W_OK))
