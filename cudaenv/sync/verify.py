"""Tests an environment that `sync` has made."""

from cudaenv.doctor import import_plan, real_imports
from cudaenv.doctor.facts.gather import gather
from cudaenv.doctor.real_imports import Results
from cudaenv.sync.run import SyncRun


def imports(run: SyncRun, may_write: bool) -> Results:
    environment = run.environment
    if not environment.python.exists() or not real_imports.may_run(environment):
        return []
    facts = gather(environment, run.plan.host, None)
    if not facts.packages.gpu_packages:
        return []
    names = import_plan.of_gpu_packages(facts)
    with run.console.working("Importing the GPU packages, to test them"):
        return list(real_imports.results(environment, facts, names, writes_bytecode=may_write))


def has_failed(results: Results) -> bool:
    return any(result.is_failure for result in results)
