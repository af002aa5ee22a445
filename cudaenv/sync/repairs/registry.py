"""The repairs for each kind of failure. The first that changes the request is taken."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cudaenv.installers.failure import Failure, Stage, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.sync.repairs import (
    builds,
    conda,
    dates,
    gpus,
    imports,
    indexes,
    limits,
    neighbours,
    pythons,
)
from cudaenv.sync.repairs.base import LookUp, Repair, Repaired

_AFTER_A_BUILD = (
    builds.correct_metadata,
    builds.take_a_later_upload,
    neighbours.take_later_wheel,
    imports.leave_out_inferred,
    pythons.change_python,
    builds.take_from_conda,
    builds.build_in_environment,
)
OF_FAILURES: Mapping[tuple[Stage, Trouble], Sequence[Repair]] = {
    (Stage.CONDA, Trouble.NO_SOLUTION): (
        conda.give_up_kept_versions,
        conda.give_up_limits,
        imports.leave_out_inferred,
        conda.leave_to_pip_after_all,
        conda.drop_builds,
        gpus.leave_conda_forge,
        conda.substitute,
        neighbours.set_pin_aside,
    ),
    (Stage.UV, Trouble.NO_SOLUTION): (
        neighbours.allow_later,
        indexes.look_in_own_index,
        dates.ignore_date_for_undated,
        dates.take_yanked_release,
        dates.take_readmes_release,
        imports.allow_later_dependencies,
        limits.give_up_a_limit,
        indexes.leave_own_index,
        conda.fit_conda_to_pip,
        imports.leave_out_inferred,
        conda.take_deleted_release,
        dates.move_date,
        pythons.change_python,
        dates.ignore_date_for_some,
        limits.take_final_release,
        limits.let_pins_win,
        neighbours.set_pin_aside,
    ),
    (Stage.UV, Trouble.NOT_BUILT): _AFTER_A_BUILD,
    (Stage.UV, Trouble.OTHER): (
        indexes.skip_index,
        builds.correct_metadata,
        indexes.install_with_pip,
        indexes.use_pip,
    ),
    (Stage.PIP, Trouble.NO_SOLUTION): (
        limits.give_up_a_limit,
        imports.leave_out_inferred,
        limits.take_final_release,
    ),
    (Stage.PIP, Trouble.NOT_BUILT): (
        imports.leave_out_inferred,
        builds.take_from_conda,
        builds.build_in_environment,
    ),
    (Stage.BUILD, Trouble.NOT_BUILT): (
        builds.build_in_environment,
        builds.add_what_a_build_imports,
    ),
}
OF_OBJECTIONS: Mapping[Trouble, Repair] = {
    Trouble.BROKEN_LIMIT: limits.keep_known_limit,
    Trouble.NEWER_THAN_DATE: limits.add_limit,
    Trouble.CPU_BUILD: conda.take_gpu_build,
    Trouble.DISAGREEMENT: conda.fit_conda_to_pip,
    Trouble.CONDA_HAS_IT: conda.take_condas_as_given,
    Trouble.OWN_INDEX: indexes.take_from_own_index,
    Trouble.OTHER_HARDWARE: limits.add_limit,
    Trouble.OTHER_GPU: gpus.take_fitting_build,
    Trouble.OTHER_COMPANION: gpus.take_companion,
    Trouble.BEHIND_FRAMEWORK: neighbours.fit_to_framework,
    Trouble.UNDATED_FILES: dates.take_undated_files,
    Trouble.NO_DATES: indexes.use_pip,
    Trouble.NEEDS_OWN_BUILD: builds.build_addresses_apart,
    Trouble.UNLISTED: limits.add_what_is_taken_for_granted,
    Trouble.NEEDED_BY_BUILD: builds.add_requirements,
    Trouble.NO_WHEEL: pythons.take_wheels,
    Trouble.SAME_MODULE: imports.leave_to_other_package,
    Trouble.LACKS_PACKAGE: imports.add_package,
    Trouble.OTHER_RELEASE: imports.take_other_release,
    Trouble.OTHER_PYTHON: imports.take_other_python,
    Trouble.IN_THE_WAY: imports.leave_out_dependency,
}
# These change how a package is installed, and not which, so they serve a lock too.
KEEPING_THE_LOCK = (indexes.skip_index, indexes.install_with_pip, builds.build_in_environment)


def repair(
    failure: Failure, request: PackageRequest, look_up: LookUp, follows_lock: bool = False
) -> Repaired | None:
    """An objection is made once. If it has no repair, what the installer chose stands."""
    if failure.trouble in OF_OBJECTIONS:
        request = replace(request, settled=request.settled | {failure.key})
        mended = OF_OBJECTIONS[failure.trouble](failure, request, look_up)
        return None if follows_lock else mended or Repaired(request)
    for each in OF_FAILURES.get((failure.stage, failure.trouble), ()):
        if each in KEEPING_THE_LOCK or not follows_lock:
            repaired = each(failure, request, look_up)
            if repaired and repaired.request != request:
                return repaired
    return None
