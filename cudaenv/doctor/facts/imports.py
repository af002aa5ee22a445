"""What stops each package on the way to its import, other than a CUDA library."""

import os
import shutil
from collections.abc import Mapping

from cudaenv.catalog import cuda
from cudaenv.components import compatibility
from cudaenv.doctor.facts.values import ImportFacts, PackageFacts
from cudaenv.environments import conda_meta
from cudaenv.loader import elf
from cudaenv.loader.ld_so import FileCache
from cudaenv.packages import dependency_faults, import_faults, triton, unmet_requirements
from cudaenv.packages.faults import FaultKind, ImportFault
from cudaenv.packages.installed_packages import Installed
from cudaenv.packages.package import Importance
from cudaenv.packages.simulation import Simulation
from cudaenv.packages.triton import Triton
from cudaenv.system import files
from cudaenv.versions import Version


def inspect(
    installed: Installed,
    packages: PackageFacts,
    simulated: Simulation,
    variables: Mapping[str, str],
    disk: FileCache,
    driver: Version | None,
) -> ImportFacts:
    faults = [
        *import_faults.find(installed, simulated, variables),
        *dependency_faults.find(installed, packages.relevant, variables, disk),
    ]
    by_conda = conda_meta.packages_in(installed.prefix)
    unmet = unmet_requirements.find(
        installed, by_conda, packages.framework_parts, packages.on_way, packages.asked_for
    )
    return ImportFacts(
        tuple(_with_provider(fault, installed) for fault in faults),
        tuple(unmet),
        _triton(installed, variables, driver),
    )


def leave_out_wrong_builds(simulated: Simulation, imports: ImportFacts) -> None:
    """What such a package needs of CUDA is beside the point, since it must be replaced."""
    wrong = imports.wrong_builds
    simulated.uses = [use for use in simulated.uses if use.package.name not in wrong]
    simulated.mismatches = [pair for pair in simulated.mismatches if pair[0].name not in wrong]
    for name in wrong:
        del simulated.objects[name]


def _with_provider(fault: ImportFault, installed: Installed) -> ImportFault:
    if not fault.provider or fault.importance is Importance.EXTRA:
        return fault
    path, prefix = os.path.realpath(fault.provider), os.path.realpath(installed.prefix)
    if files.is_inside(path, prefix):
        return fault._replace(provider_owner=_owner(os.path.relpath(path, prefix), installed))
    own = elf.try_read(installed.prefix / "lib" / os.path.basename(fault.provider))
    if own is None or fault.kind is not FaultKind.NO_VERSION:
        return fault
    is_enough = set(fault.names) <= set(own.versions.values())
    return fault._replace(skipped_copy=own.path, is_skipped_copy_enough=is_enough)


def _owner(name: str, installed: Installed) -> str:
    """`name` starts at the top of the environment."""
    for package in conda_meta.packages_in(installed.prefix).values():
        if name in conda_meta.record_of(installed.prefix, package).get("files", ()):
            return f"{package.name} {package.version}"
    in_site = name.partition("/site-packages/")[2]
    for distribution in installed.site.distributions if installed.site and in_site else ():
        if f"{in_site}," in files.text_of(distribution.info / "RECORD"):
            return distribution.label
    return ""


def _triton(
    installed: Installed, variables: Mapping[str, str], driver: Version | None
) -> Triton | None:
    site = installed.site
    found = site.find("(pytorch-)?triton") if site else None
    if site is None or found is None:
        return None
    search = variables.get("PATH", "")
    has_compiler = "CC" in variables or any(shutil.which(n, path=search) for n in ("gcc", "clang"))
    result = Triton(found.label, triton.is_incidental(site, found.name), has_compiler)
    runs_any = driver is None or compatibility.driver_runs(driver, cuda.releases()[-1].version)
    if runs_any or variables.get("TRITON_PTXAS_PATH"):
        return result
    return result._replace(cuda=triton.cuda_of_ptxas(site))
