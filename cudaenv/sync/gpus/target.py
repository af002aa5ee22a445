"""The GPUs and the driver that a sync is for."""

from dataclasses import dataclass
from functools import cached_property

from cudaenv.doctor.facts import machine
from cudaenv.errors import UsageError
from cudaenv.machine import host
from cudaenv.machine.driver import Gpu
from cudaenv.machine.host import Host
from cudaenv.projects.project import Project

NONE = "none"


@dataclass(frozen=True)
class Target:
    named: tuple[Gpu, ...] = ()  # by --gpu or cudaenv.yml
    is_for_cpu: bool = False
    remembered: tuple[Gpu, ...] = ()  # by the lock; they count on a machine with no GPU

    @cached_property
    def here(self) -> Host:
        return host.capture()

    @cached_property
    def host(self) -> Host:
        """As the doctor has it with the same --gpu."""
        if self.is_for_cpu:
            return Host(described=True, family=self.here.family, glibc=self.here.glibc)
        cards = self.named or (() if self.here.gpus else self.remembered)
        return machine.described(self.here, None, cards) if cards else self.here


def of(project: Project, option: str | None, remembered: tuple[str, ...]) -> Target:
    line = None if option is not None else project.choices.get("gpu")
    text = line.text or None if line else option
    if text is not None and text.strip().lower() == NONE:
        return Target(is_for_cpu=True)
    try:
        named = () if text is None else machine.named_gpus(text)
    except UsageError as error:
        if line is None:
            raise
        raise line.fail(error.message, error.hint.replace("--gpu", "gpu:")) from None
    return Target(named, False, machine.named_gpus(",".join(remembered)) if remembered else ())
