"""What the doctor's rules make of the GPUs that a sync is for."""

from collections.abc import Iterator
from dataclasses import replace

from cudaenv.catalog.framework_wheels import Source
from cudaenv.doctor.checks import gpu as gpu_checks
from cudaenv.doctor.facts.values import DriverLibrary, Installers
from cudaenv.installers import torch_index
from cudaenv.installers.gpu_request import GpuRequest
from cudaenv.packages.fitting_builds import Platform
from cudaenv.sync.gpus.target import Target
from cudaenv.system import config


def platform_of(target: Target) -> Platform:
    return gpu_checks.platform_of(target.host, DriverLibrary(), Installers())


def is_here(target: Target) -> bool:
    """Whether one of the GPUs is in this machine, and answers."""
    answering = target.here.answer.gpus if target.here.answer else ()
    return any(gpu.capability in gpu_checks.cards(target.host) for gpu in answering)


def request_of(target: Target) -> GpuRequest:
    machine, platform = target.host, platform_of(target)
    cards = gpu_checks.cards(machine)
    request = GpuRequest(
        cards, platform.driver, platform.glibc, machine.has_named_gpus, target.is_for_cpu
    )
    return replace(request, unavailable=frozenset(_switched_off()))


def _switched_off() -> Iterator[Source]:
    if torch_index.is_switched_off():
        yield Source.OWN_INDEX
    if config.load().nvidia_mirror.lower() == config.UNREACHABLE:
        yield Source.NVIDIA
