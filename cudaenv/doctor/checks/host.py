"""Is there a working driver?"""

import os
from collections.abc import Iterator

from cudaenv.catalog.remedies import HostJob
from cudaenv.doctor.facts.values import EnvironmentFacts
from cudaenv.doctor.findings import Finding, FindingId, error, info, warning
from cudaenv.doctor.fixes import driver as fixes
from cudaenv.doctor.fixes import files
from cudaenv.doctor.fixes.steps import Administer, Advice, FixStep, ShellLine, run
from cudaenv.machine.driver import DriverAnswer
from cudaenv.machine.host import Host

_NO_DEVICE, _SYSTEM_NOT_READY = 100, 802  # what cuInit returns


def driver(host: Host, environment: EnvironmentFacts | None) -> Iterator[Finding]:
    if host.described:
        return
    offers_gpu = bool(host.answer and host.answer.gpus)  # a Jetson has no nvidia module
    if host.module_version or offers_gpu or (host.wsl and host.library):
        if found := _why_not_working(host):
            yield found
    elif host.cards and not host.container:
        yield _why_not_loaded(host)
    else:
        name = [environment.name] if environment else []
        fix: FixStep = run("cudaenv", "doctor", *name, "--driver", "VERSION", "--gpu", "NAME")
        if host.wsl:
            fix = Advice("Install NVIDIA's driver in Windows.")
        message = "this machine has no NVIDIA driver, so nothing will run on a GPU here"
        evidence = ["this is normal on a login node; describe the machine that will run your job"]
        # It is no fault of an environment.
        yield (info if environment else warning)(FindingId.NO_DRIVER, message, evidence, [fix])


def _why_not_loaded(host: Host) -> Finding:
    """There is a card, but the module is not running: the first cause that applies."""
    cards = [f"card: PCI {card.address}" for card in host.cards]
    is_installed = bool(host.kernels_with_module or host.library)
    if "nouveau" in host.modules or any(card.kernel_driver == "nouveau" for card in host.cards):
        message = "the card uses the nouveau driver, which cannot run CUDA"
        return error(
            FindingId.DRIVER_NOUVEAU, message, cards, fixes.replace_nouveau(host, is_installed)
        )
    if not is_installed:
        # A machine that only builds may have a card too.
        message = "there is an NVIDIA card, but no driver is installed"
        return warning(FindingId.NO_DRIVER, message, cards, fixes.install(host))
    if host.blacklists:
        message = "the nvidia kernel module is disabled (blacklisted)"
        return error(
            FindingId.DRIVER_BLACKLISTED, message, host.blacklists, fixes.remove_blacklist(host)
        )
    if host.kernel not in host.kernels_with_module:
        return error(
            FindingId.DRIVER_NOT_BUILT,
            f"the nvidia module is not built for the running kernel, {host.kernel}",
            [f"built for: {', '.join(host.kernels_with_module) or 'none'}"],
            [Administer(HostJob.BUILD_MODULE, host.family)],
        )
    if host.secure_boot:
        message = "the nvidia module is not loaded, probably because Secure Boot rejects its key"
        return error(
            FindingId.DRIVER_SECURE_BOOT,
            message,
            cards,
            [Administer(HostJob.ENROL_KEY, host.family)],
        )
    message = "the nvidia module is installed, but not loaded"
    return error(FindingId.DRIVER_NOT_LOADED, message, cards, [run("sudo", "modprobe", "nvidia")])


def _why_not_working(host: Host) -> Finding | None:
    """The module is running: the first fault, if there is one."""
    if host.library is None:
        message = f"driver {host.module_version} is loaded, but its libcuda.so.1 is missing"
        if host.container:
            return warning(FindingId.DRIVER_LIBRARY_MISSING, message, fix=[fixes.START_CONTAINER])
        return error(FindingId.DRIVER_LIBRARY_MISSING, message, fix=fixes.install(host))
    if host.library_version and host.module_version and host.library_version != host.module_version:
        if host.container and host.library_version > host.module_version:
            return _images_own_library(host, host.library)
        return error(
            FindingId.DRIVER_MISMATCH,
            "the driver was upgraded, but the old kernel module is still loaded (error 803)",
            [f"module: {host.module_version}", f"library: {host.library_version} ({host.library})"],
            [fixes.REBOOT],
        )
    answer = host.answer or DriverAnswer()
    if answer.hung:
        look = ShellLine("sudo dmesg | grep -i xid  # then reboot")
        return error(
            FindingId.DRIVER_HUNG,
            "the driver did not answer in time",
            [f"library: {host.library}"],
            [look],
        )
    if answer.gpus:
        return None
    return _device_fault(host) or _start_fault(answer)


def _images_own_library(host: Host, library: str) -> Finding | None:
    """A container does not start on a half-upgraded host, so this is the image's compat library."""
    if host.answer and host.answer.gpus:
        return None  # data-centre GPUs accept it
    folder = os.path.dirname(library)
    return error(
        FindingId.DRIVER_LIBRARY_WRONG,
        f"this container uses its own libcuda.so.1, from driver {host.library_version}, "
        f"but the running driver is {host.module_version} (error 804 or 803)",
        [f"library: {library}"],
        [
            Advice("As root in the container, or in its Dockerfile:"),
            *files.disable([f"{folder}/libcuda.so.{host.library_version}"], ()),
            run("ldconfig"),
        ],
    )


def _device_fault(host: Host) -> Finding | None:
    devices = dict(host.devices)
    if denied := [path for path, may_open in devices.items() if not may_open]:
        message = "permission denied: you cannot open the GPU's device files"
        return error(FindingId.DEVICE_CLOSED, message, denied, fixes.join_group_of(denied[0]))
    wanted = ["/dev/dxg"] if host.wsl else ["/dev/nvidiactl", "/dev/nvidia-uvm"]
    missing = [path for path in wanted if path not in devices]
    if not host.wsl and not any(path[-1].isdigit() for path in devices):
        missing.append("/dev/nvidia0")
    if not missing:
        return None
    fix = fixes.START_CONTAINER if host.container else run("sudo", "nvidia-modprobe", "-u", "-c=0")
    return error(FindingId.DEVICE_MISSING, "the GPU's device files are missing", missing, [fix])


def _start_fault(answer: DriverAnswer) -> Finding | None:
    if not answer.code and not answer.failure:
        return None
    evidence = [answer.failure or f"cuInit: error {answer.code}"]
    if answer.code == _NO_DEVICE:  # a job or login shell that was given no GPU
        message = "the driver is running, but no GPU is available here"
        return warning(FindingId.NO_DRIVER, message, evidence, [run("nvidia-smi")])
    fix: FixStep = ShellLine("nvidia-smi; sudo dmesg | grep -i nvrm")
    if answer.code == _SYSTEM_NOT_READY:
        fix = run("sudo", "systemctl", "start", "nvidia-fabricmanager")
    return error(FindingId.DRIVER_FAILED, "the driver does not start", evidence, [fix])


CHECKS = (driver,)
