"""Every check. `consistency` puts root causes first, and leaves the rest in this order."""

from collections.abc import Callable, Iterable

from cudaenv.doctor.checks import (
    binding,
    building,
    dependencies,
    driver_library,
    extensions,
    fit,
    host,
    missing,
    packages,
    releases,
    runtime_conflicts,
    scripts,
    shadowing,
    shell,
    starters,
    variables,
)
from cudaenv.doctor.findings import Finding

Check = Callable[..., Iterable[Finding]]

# These run only when an environment is examined, so their `environment` is never None.
_OF_ENVIRONMENT = (
    binding,
    starters,
    extensions,
    dependencies,
    missing,
    shadowing,
    runtime_conflicts,
    packages,
    releases,
)
_OF_MACHINE = (shell, scripts, variables, host, driver_library, fit, building)


def checks(has_environment: bool) -> list[Check]:
    modules = (*_OF_ENVIRONMENT, *_OF_MACHINE) if has_environment else _OF_MACHINE
    return [check for module in modules for check in module.CHECKS]
