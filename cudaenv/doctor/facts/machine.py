"""The machine to judge for: this one, or one that --driver and --gpu describe."""

from cudaenv.errors import UsageError
from cudaenv.machine import gpu_names, host
from cudaenv.machine.driver import Gpu
from cudaenv.machine.host import Host
from cudaenv.versions import Version

_OLDEST_BRANCH = 300


def _driver(text: str) -> Version:
    version = Version.parse(text.strip().lower().removeprefix("r"))
    if version is None or not _OLDEST_BRANCH <= version.major < 10_000:
        raise UsageError(
            f"{text!r} is not a driver version",
            "Write the version as nvidia-smi shows it, or only its first number: "
            "--driver 470.82.01, --driver 535",
        )
    return version


def named_gpus(text: str) -> tuple[Gpu, ...]:
    """From names or capabilities, with commas between them."""
    return tuple(map(gpu_names.parse, text.split(",")))


def to_examine(driver: str | None, gpu: str | None) -> Host:
    """What is not described is taken from this machine, where it has it."""
    if driver is None and gpu is None:
        return host.capture()
    version = None if driver is None else _driver(driver)
    cards = () if gpu is None else named_gpus(gpu)
    return described(host.capture(ask_driver=not cards), version, cards)


def described(here: Host, driver: Version | None, cards: tuple[Gpu, ...]) -> Host:
    other = Host(described=True, local_driver=here.driver, family=here.family, glibc=here.glibc)
    return other._replace(
        module_version=driver or here.driver, gpus=cards or here.gpus, has_named_gpus=bool(cards)
    )
