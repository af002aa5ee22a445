"""`doctor --live`: really compiles and runs, each step in a child process with a time limit."""

import os
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from cudaenv.components import kinds
from cudaenv.doctor.facts.values import Facts, Tool
from cudaenv.doctor.findings import Finding, FindingId, error, info, warning
from cudaenv.doctor.fixes import steps
from cudaenv.environments.base import Environment
from cudaenv.machine import driver
from cudaenv.model import Kind
from cudaenv.packages.frameworks import registry
from cudaenv.packages.libraries import stem_of
from cudaenv.packages.package import Package
from cudaenv.system import process, templates
from cudaenv.system.process import ProcessResult
from cudaenv.toolchain import targets

_SECONDS = 300


def run(environment: Environment | None, facts: Facts) -> Iterator[Finding]:
    if environment and not environment.is_mine and os.geteuid() == 0:
        reason = "as root, cudaenv runs nothing from another user's environment"
        yield info(FindingId.NOT_EXAMINED, f"--live was skipped: {reason}")
        return
    probe, variables = templates.path("live/probe.py"), facts.activation.variables
    has_gpu, nvcc = bool(facts.host.driver or facts.host.gpus), facts.compilers.nvcc
    with tempfile.TemporaryDirectory(prefix="cudaenv-live-") as name:
        folder = Path(name)
        if nvcc:
            built = _run([nvcc.path, *_build_arguments(nvcc, facts)], variables, folder)
            yield _verdict(f"compile and link a matrix product with {nvcc.path}", built)
            if has_gpu and built.code == 0:
                result = _run([folder / "product"], variables, folder)
                yield _verdict("run that product and check it", result)
            yield from _builder_steps(nvcc, facts, folder)
        if not has_gpu:
            message = "nothing was run on a GPU: there is no driver here"
            yield info(FindingId.NOT_EXAMINED, message, _left_out(facts))
            return
        if not nvcc:
            result = _run([sys.executable, "-I", probe, "driver"], variables, folder)
            yield _verdict("a matrix product through the driver's own API", result)
        if cudnn := _cudnn(facts):
            result = _run([sys.executable, "-I", probe, "cudnn", cudnn], variables, folder)
            yield _verdict("create a cuDNN handle", result)
        if environment:
            yield from operations(environment, facts)


def operations(
    environment: Environment, facts: Facts, skipped: Collection[str] = ()
) -> Iterator[Finding]:
    """One of each framework, on the GPU."""
    for package in facts.packages.gpu_packages:
        framework = registry.framework_of(package)
        if (
            framework
            and framework.gpu_test
            and not package.cpu_only
            and framework.id not in skipped
        ):
            variables = {**framework.gpu_test_variables, **facts.activation.variables}
            command: list[str | Path] = [
                environment.python,
                templates.path("live/probe.py"),
                "framework",
            ]
            with tempfile.TemporaryDirectory(prefix="cudaenv-live-") as folder:
                result = _run([*command, framework.gpu_test], variables, Path(folder))
            yield _verdict(f"one operation of {package.label} on the GPU", result)
            yield from _differences(environment, facts, package, result.out)


def _run(
    command: Sequence[str | Path], variables: Mapping[str, str], folder: Path
) -> ProcessResult:
    return process.run(command, driver.time_limit(_SECONDS), variables=variables, folder=folder)


def _verdict(step: str, result: ProcessResult) -> Finding:
    if result.code == 0:
        return info(FindingId.LIVE_PASSED, f"ran: {step}")
    lines = (result.err.strip() or result.out.strip()).splitlines()
    said = [line for line in lines if "error" in line.lower()][-2:] + lines[-1:]
    evidence = ["it ran out of time"] if result.code is None else [line[:300] for line in said]
    fix = steps.Advice("Fix the other findings first. The lines above are this step's output.")
    return error(FindingId.LIVE_FAILED, f"failed: {step}", evidence or [result.last_words], [fix])


def _build_arguments(nvcc: Tool, facts: Facts) -> list[str | Path]:
    """For this machine's GPU, or else the binding's. Machine code is preferred, since the driver
    may be too old for this nvcc's PTX."""
    arguments: list[str | Path] = [templates.path("live/product.cu"), "-o", "product"]
    toolchain = facts.compilers.toolchain
    if nvcc.owner is None or toolchain is None:
        return arguments
    possible = targets.supported(nvcc.owner.version)
    for target in targets.for_gpus(facts.host.gpus[:1] or toolchain.gpus[:1], possible):
        arguments.append(f"-arch=sm_{target.number}")
    return arguments


def _builder_steps(nvcc: Tool, facts: Facts, folder: Path) -> Iterator[Finding]:
    """CUDA's part of an extension, with the builder's own compiler and link names.

    The framework's own headers are left out: they take minutes to compile.
    """
    toolchain, variables = facts.compilers.toolchain, facts.activation.variables
    if toolchain is None or toolchain.builder is None or not toolchain.builds:
        return
    included = [word for name in toolchain.builder.headers for word in ("-include", name)]
    host = ["-ccbin", variables["CC"]] if variables.get("CC") else []
    command = [nvcc.path, *_build_arguments(nvcc, facts), *host, *included, "-cudart", "shared"]
    command += ["-shared", "-Xcompiler", "-fPIC", "-lcublas"]
    step = (
        f"compile and link with the CUDA headers that extensions of {toolchain.builder.label} use"
    )
    yield _verdict(step, _run(command, variables, folder))


def _left_out(facts: Facts) -> Iterator[str]:
    if facts.compilers.nvcc:
        yield "left out: running the matrix product"
    else:
        yield "left out: compiling, since there is no nvcc"
    if _cudnn(facts):
        yield "left out: creating a cuDNN handle"
    for package in facts.packages.gpu_packages:
        if registry.framework_of(package) and not package.cpu_only:
            yield f"left out: one operation of {package.label} on the GPU"


def _differences(
    environment: Environment, facts: Facts, package: Package, output: str
) -> Iterator[Finding]:
    libraries = facts.libraries
    loaded = [line[7:] for line in output.splitlines() if line.startswith("mapped ")]
    predicted = {
        libraries.real_path(u.path)
        for u in libraries.uses
        if u.package is package and u.path and u.kind
    }
    by_stem = {stem_of(path): path for path in predicted}
    unexpected = [path for path in loaded if stem_of(path) in by_stem and path not in predicted]
    if unexpected:
        yield warning(
            FindingId.LIVE_DIFFERS,
            f"{package.label} loaded different files from those that cudaenv predicted",
            [f"loaded {path}, predicted {by_stem[stem_of(path)]}" for path in unexpected],
            [steps.run("cudaenv", "why", environment.name, stem_of(unexpected[0])[3:])],
        )


def _cudnn(facts: Facts) -> str | None:
    name = f"{kinds.get(Kind.CUDNN).main}.so"
    for use in facts.libraries.uses:
        if use.path and os.path.basename(use.path).startswith(name):
            return use.path
    return f"{facts.state.view}/lib64/{name}" if Kind.CUDNN in facts.state.components else None
