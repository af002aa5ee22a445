"""Gathers the facts about an environment: its binding, its packages and what they load."""

import os
from contextlib import suppress
from pathlib import Path

from cudaenv.binding import resolver_input
from cudaenv.doctor.facts import (
    activation,
    binding_state,
    gpu_targets,
    installers,
    kernels,
    libraries,
    python_packages,
    starters,
    suggestions,
)
from cudaenv.doctor.facts import imports as import_facts
from cudaenv.doctor.facts.failures import Failures
from cudaenv.doctor.facts.values import (
    EnvironmentFacts,
    Facts,
    ProjectDrift,
    Suggestions,
    SyncedProject,
)
from cudaenv.environments import unfinished
from cudaenv.environments.base import Environment
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import FormatError
from cudaenv.loader.ld_so import FileCache
from cudaenv.model import Binding
from cudaenv.packages import installed_packages, simulation
from cudaenv.packages.installed_packages import Installed
from cudaenv.projects import project_record
from cudaenv.projects.lock import project_lock


def add(
    facts: Facts,
    environment: Environment,
    project: Path | None,
    disk: FileCache,
    failures: Failures,
) -> tuple[Facts, Installed | None]:
    facts = _with_binding(facts, environment, project, failures)
    facts, installed = _with_packages(facts, environment, disk, failures)
    with failures.recorded("the components to suggest"):
        facts = facts._replace(suggestions=_suggestions(facts, installed, disk))
    return facts, installed


def _with_binding(
    facts: Facts, environment: Environment, project: Path | None, failures: Failures
) -> Facts:
    facts = facts._replace(
        environment=EnvironmentFacts(
            environment.name,
            environment.prefix,
            environment.state,
            environment.is_active,
            environment.runs_hooks,
            unfinished.finishing_command(environment) or (),
            _synced_project(environment),
        )
    )
    with failures.recorded("the binding"):
        facts = facts._replace(state=binding_state.inspect(environment))
        if facts.state.binding:
            facts = facts._replace(kernels=tuple(kernels.find(environment)))
        facts = facts._replace(starters=starters.inspect(environment, facts.state))
    binding = facts.state.binding
    with failures.recorded("the project's lock"):
        facts = facts._replace(project=_project_drift(environment, binding, project))
    with failures.recorded("the activation"):
        shell = facts.activation.shell
        facts = facts._replace(activation=activation.simulate(environment, binding, shell))
    return facts  # noqa: RET504 (the block above may be cut short)


def _synced_project(environment: Environment) -> SyncedProject | None:
    with suppress(FormatError):  # it is reported with the lock
        record = project_record.read(environment)
        if record and record.file and not project_record.is_copy(environment, record):
            has_uv_lock = isinstance(environment, VirtualEnvironment)
            found = SyncedProject(
                record.project, record.file, record.lines, has_uv_lock, record.set_aside
            )
            return found if os.path.exists(record.project / record.file) else None
    return None


def _project_drift(
    environment: Environment, binding: Binding | None, folder: Path | None
) -> ProjectDrift | None:
    record = project_record.read(environment)
    if folder is None and record and not project_record.is_copy(environment, record):
        folder = record.project
    if folder is None:
        return None
    lock = project_lock.read(folder)
    if lock is None:
        return None
    settings = record.settings if record and record.settings else {}
    return ProjectDrift(folder, tuple(lock.differences(binding)), lock.request(binding, settings))


def _with_packages(
    facts: Facts, environment: Environment, disk: FileCache, failures: Failures
) -> tuple[Facts, Installed | None]:
    variables, has_gpu = facts.activation.variables, bool(facts.host.gpus)
    installed, imports = None, None
    with failures.recorded("the packages"):
        installed = installed_packages.read(environment.prefix, disk, with_gpu_code=True)
        synced = facts.environment.synced if facts.environment else None
        facts = facts._replace(packages=python_packages.inspect(installed, variables, synced))
        facts = facts._replace(installers=installers.inspect(installed))
        imports = simulation.run(installed, variables, disk)
        failures.unreadable += installed.problems + imports.problems
        faults = import_facts.inspect(
            installed, facts.packages, imports, variables, disk, facts.host.driver
        )
        import_facts.leave_out_wrong_builds(imports, faults)
        found = libraries.inspect(installed, imports, facts.state, variables, disk)
        facts = facts._replace(libraries=found, imports=faults)
    if installed and imports and has_gpu:
        with failures.recorded("the GPU code"):
            facts = facts._replace(gpu_code=tuple(gpu_targets.read(installed, imports)))
    return facts, installed


def _suggestions(facts: Facts, installed: Installed | None, disk: FileCache) -> Suggestions:
    """Looking for components is slow, so it is done only where something is wrong."""
    state, failing = facts.state, libraries.failing_kinds(facts.libraries.uses)
    if not (failing or state.is_broken or state.damage):
        return Suggestions()
    found = resolver_input.gather(installed, facts.activation.variables, disk, facts.host.driver)
    return Suggestions(
        for_libraries=suggestions.suggest(state.request, failing, found),
        for_binding=suggestions.suggest(state.request, (), found),
    )
