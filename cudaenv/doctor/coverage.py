"""What an examination left out, so that "no problems" claims no more than was checked."""

from enum import Enum

from cudaenv.doctor.examine import Report


class Gap(Enum):
    """The values are in the JSON."""

    ENVIRONMENT = "environment"
    IMPORTS = "imports"
    GPU_FIT = "gpu"
    DRIVER_FIT = "driver"
    GPU_RUN = "live"


def gaps(report: Report) -> list[Gap]:
    host = report.facts.host
    has_gpu = bool(host.driver or host.gpus) and not host.described
    left_out = {
        Gap.ENVIRONMENT: report.environment is None,
        Gap.IMPORTS: report.environment is not None and report.imported is None,
        Gap.GPU_FIT: not any(gpu.capability for gpu in host.gpus),
        Gap.DRIVER_FIT: host.driver is None,
        Gap.GPU_RUN: not (report.has_run and has_gpu),
    }
    return [gap for gap, is_left_out in left_out.items() if is_left_out]
