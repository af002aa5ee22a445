"""Most of a short command's time goes to imports."""

import subprocess
import sys


def imported_by(*modules, then="pass"):
    code = f"import sys, {', '.join(modules)}; {then}; print(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    return {name.removeprefix("cudaenv.") for name in result.stdout.split()}


def test_bind_imports_nothing_that_only_changes_the_store():
    only_for_changes = {"store.add", "store.changes", "store.sources.conda_forge.install"}
    assert not imported_by("cudaenv.workflows.bind") & only_for_changes


def test_only_a_download_imports_the_http_library():
    modules = ["workflows.bind", "workflows.sync", "workflows.gc", "store.sources.nvidia.install"]
    assert not imported_by(*(f"cudaenv.{name}" for name in modules)) & {"requests", "urllib3"}


def test_a_doctor_that_finds_no_fault_looks_for_no_component():
    modules = imported_by("cudaenv.cli.reports", "cudaenv.doctor.facts.in_environment")
    assert not modules & {"binding.resolve", "binding.switch", "store", "environments.conda_calls"}
    assert not modules & {"toolchain.judgement", "packaging.requirements"}


def test_status_reads_no_component():
    modules = [f"cudaenv.binding.{name}" for name in ("registry", "plan", "scripts", "commands")]
    assert not imported_by("cudaenv.cli.commands.status", *modules) & {"components.kinds", "store"}


def test_the_doctor_without_an_environment_reads_no_binding_and_no_yaml():
    modules = ["cli.reports", "workflows.diagnose", "workflows.project_lookup"]
    unwanted = {"yaml", "binding.switch", "doctor.checks.binding", "packages.installed_packages"}
    assert not imported_by(*(f"cudaenv.{name}" for name in modules)) & unwanted


def test_the_doctor_does_without_the_slow_parts_of_the_standard_library():
    code = "cudaenv.doctor.checks.registry.for_environment()"
    modules = ["cli.reports", "workflows.diagnose", "doctor.facts.in_environment"]
    imported = imported_by(*(f"cudaenv.{name}" for name in modules), then=code)
    assert "doctor.checks.binding" in imported
    assert not imported & {"dataclasses", "inspect", "subprocess"}
