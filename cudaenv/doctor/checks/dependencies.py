"""Do packages get the versions of each other that they need, and Triton its tools?"""

from collections.abc import Iterator, Sequence

from cudaenv.components import compatibility
from cudaenv.doctor.facts.values import EnvironmentFacts, ImportFacts, PackageFacts
from cudaenv.doctor.findings import Finding, FindingId, Severity, finding, warning
from cudaenv.doctor.fixes import driver as driver_fixes
from cudaenv.doctor.fixes import extensions as extension_fixes
from cudaenv.doctor.fixes.steps import Fix, FixStep, Pip
from cudaenv.machine.host import Host
from cudaenv.packages.faults import UnmetRequirement
from cudaenv.packages.stated_limits import BrokenLimit


def _sentence(unmet: UnmetRequirement) -> str:
    needed = unmet.requirement if unmet.bounds else f"another {unmet.dependency}"
    return (
        f"{unmet.package} {unmet.version} needs {needed}, "
        f"but {unmet.dependency} {unmet.found} is installed"
    )


def _evidence(unmet: Sequence[UnmetRequirement]) -> Iterator[str]:
    for each in unmet:
        if each is not unmet[0]:
            yield f"also: {_sentence(each)}"
        if each.extra:
            yield f"stated for: {each.package}[{each.extra}]"
        if each.symptom:
            yield f"you would see: {each.symptom}"


def versions_fit(
    environment: EnvironmentFacts, packages: PackageFacts, imports: ImportFacts
) -> Iterator[Finding]:
    """One finding, so that one command installs versions that suit every package."""
    unmet = [each for each in imports.unmet if each.package not in imports.wrong_builds]
    # The project's own package still states the pins that a port has set aside.
    ported = environment.synced.set_aside if environment.synced else ()
    unmet = [u for u in unmet if u.symptom or u.stops_import or u.dependency not in ported]
    unmet.sort(key=lambda each: not each.stops_import)
    if not unmet:
        return
    severity = Severity.ERROR if unmet[0].stops_import else Severity.WARNING
    # What must be fixed comes first and alone, since the limits that are only stated may clash.
    urgent = [each for each in unmet if each.stops_import or each.symptom]
    others = [each for each in unmet if each not in urgent]
    is_apart = unmet[0].stops_import and {u.dependency for u in urgent}.isdisjoint(
        u.dependency for u in others
    )
    fix = [*_fix(urgent, packages), *_fix(others, packages)] if is_apart else _fix(unmet, packages)
    message = _sentence(unmet[0])
    users = (each.package for each in unmet)
    yield finding(severity, FindingId.DEPENDENCY_VERSION, message, _evidence(unmet), fix, users)


def _fix(unmet: Sequence[UnmetRequirement], packages: PackageFacts) -> Fix:
    """A framework stays as it is, and the packages that are built on it give way."""
    by_name = {package.name: package for package in packages.gpu_packages}
    steps: list[FixStep] = []
    bounds: dict[str, list[str]] = {}
    for each in unmet:
        framework, user = by_name.get(each.dependency), by_name.get(each.package)
        if each.instead:
            bounds.setdefault(each.package, []).append(each.instead)
        elif each.stops_import or each.dependency not in packages.framework_parts:
            bounds.setdefault(each.dependency, []).append(each.bounds)
        elif user and framework:
            steps += extension_fixes.build_for(user, framework, is_pinned_to_another=True)
        else:
            limit = BrokenLimit(each.dependency, each.bounds, each.found, each.extra)
            bounds.setdefault(each.package, [limit.towards_fit(each.version)])
    requirements = tuple(name + ",".join(dict.fromkeys(texts)) for name, texts in bounds.items())
    staying = packages.pins_beside(set(bounds))
    return [*steps, Pip("install", requirements, beside=staying)] if requirements else steps


def triton_can_compile(host: Host, imports: ImportFacts) -> Iterator[Finding]:
    triton = imports.triton
    if triton is None:
        return
    victim = "torch.compile" if triton.is_incidental else "its kernels"
    if triton.cuda and host.driver and not compatibility.driver_runs(host.driver, triton.cuda):
        floor = compatibility.driver_floor(triton.cuda)
        yield warning(
            FindingId.DRIVER_TOO_OLD,
            f"{triton.label} compiles for CUDA {triton.cuda}, "
            f"so {victim} will fail on driver {host.driver}",
            [
                "you would see: device kernel image is invalid",
                f"needs: driver {floor} or later, or an older ptxas in TRITON_PTXAS_PATH",
            ],
            driver_fixes.upgrade(host, [triton.cuda]),
            ["torch" if triton.is_incidental else "triton"],
        )
    if not triton.has_c_compiler:
        yield finding(
            Severity.INFO if triton.is_incidental else Severity.WARNING,
            FindingId.COMPILER_MISSING,
            f"{triton.label} needs a C compiler, so {victim} will fail",
            ["CC is not set, and there is no gcc or clang on PATH"],
            [extension_fixes.from_conda_forge("gcc")],
        )


CHECKS = (versions_fit, triton_can_compile)
