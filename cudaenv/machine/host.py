"""What this machine has: cards, driver, devices and system. Needs no root."""

import glob
import os
import re
from pathlib import Path
from typing import NamedTuple

from cudaenv.loader import elf, ldcache
from cudaenv.machine import driver
from cudaenv.machine.driver import DriverAnswer, Gpu
from cudaenv.system import files
from cudaenv.versions import Version

_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"
_SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_MODPROBE_FOLDERS = ("etc/modprobe.d", "lib/modprobe.d", "run/modprobe.d")


class Card(NamedTuple):
    address: str
    kernel_driver: str  # empty if none has claimed it


class Host(NamedTuple):
    name: str = ""
    described: bool = False  # by --driver and --gpu, so the rest is not known
    has_named_gpus: bool = False  # by --gpu, so the user means to run on them
    local_driver: Version | None = None  # this machine's, where another is described
    cards: tuple[Card, ...] = ()
    modules: frozenset[str] = frozenset()
    module_version: Version | None = None
    library: str | None = None  # the driver's libcuda.so.1
    library_version: Version | None = None
    gpus: tuple[Gpu, ...] = ()
    answer: DriverAnswer | None = None
    devices: tuple[tuple[str, bool], ...] = ()  # each node, and whether this user may open it
    kernel: str = ""
    kernels_with_module: tuple[str, ...] = ()
    blacklists: tuple[str, ...] = ()  # the lines that keep the module from loading
    secure_boot: bool = False
    wsl: bool = False
    container: bool = False
    distribution: str = ""
    family: str = ""  # "ubuntu", "debian", "rhel" or empty
    glibc: Version | None = None

    @property
    def driver(self) -> Version | None:
        return self.module_version or self.library_version


def _release(text: str) -> Version | None:
    """A driver's number. Jetson's libcuda.so.1.1 is not one."""
    match = re.search(r"(?<!\d)(\d{3}\.\d+(?:\.\d+)?)\b", text)
    return Version.from_text(match[1]) if match else None


def library_version(path: str) -> Version | None:
    return _release(os.path.basename(os.path.realpath(path)))


def _module_version(root: Path) -> Version | None:
    return _release(files.text_of(root / "proc/driver/nvidia/version")) or _release(
        files.text_of(root / "sys/module/nvidia/version")
    )


def is_stub_or_compat(path: str) -> bool:
    folders = {*Path(path).parent.parts[-2:], *Path(os.path.realpath(path)).parent.parts[-2:]}
    return any(name == "stubs" or "compat" in name for name in folders)


def _driver_library(root: Path) -> str | None:
    folders = ["/usr/lib/wsl/lib", *ldcache.default_folders(), "/usr/local/nvidia/lib64"]
    paths = [str(root / folder.lstrip("/") / "libcuda.so.1") for folder in folders]
    if root == Path("/"):
        paths.insert(1, ldcache.system_cache().get("libcuda.so.1", ""))
        paths += [
            f"{f}/libcuda.so.1" for f in os.environ.get("LD_LIBRARY_PATH", "").split(":") if f
        ]
    return next((p for p in paths if elf.try_read(p) and not is_stub_or_compat(p)), None)


def driver_version() -> Version | None:
    """The quick answer, for commands that need no more."""
    root = system_root()
    if version := _module_version(root):
        return version
    library = _driver_library(root)
    return library_version(library) if library else None


def gpus() -> tuple[Gpu, ...]:
    """The quick answer. Starting the driver can take seconds, so names are tried first."""
    root = system_root()
    listed = driver.gpus_in_proc(root)
    if listed and all(gpu.capability for gpu in listed):
        return listed
    library = _driver_library(root)
    return (driver.ask(library).gpus if library else ()) or listed


def system_root() -> Path:
    """CUDAENV_HOST_ROOT names a recorded /proc, /sys, /dev and /etc to examine instead."""
    return Path(os.environ.get("CUDAENV_HOST_ROOT") or "/")


def _cards(root: Path) -> tuple[Card, ...]:
    bus = root / "sys/bus/pci/devices"
    return tuple(
        Card(name, os.path.basename(files.link_target(bus / name / "driver") or ""))
        for name in files.names_in(bus)
        if files.text_of(bus / name / "vendor").strip() == _NVIDIA_VENDOR
        and files.text_of(bus / name / "class").startswith(_DISPLAY_CLASS)
    )


def _blacklists(root: Path) -> tuple[str, ...]:
    return tuple(
        f"/{folder}/{name}:{number}: {line.strip()}"
        for folder in _MODPROBE_FOLDERS
        for name in files.names_in(root / folder)
        if name.endswith(".conf")
        for number, line in enumerate(files.text_of(root / folder / name).splitlines(), 1)
        if re.fullmatch(r"\s*(blacklist nvidia|alias nvidia off|install nvidia /bin/\w+)\s*", line)
    )


def _kernels_with_module(root: Path) -> tuple[str, ...]:
    folder = root / "lib/modules"
    return tuple(
        kernel
        for kernel in files.names_in(folder)
        if re.search(
            r"/nvidia(-current)?(-open)?\.ko", files.text_of(folder / kernel / "modules.dep")
        )
        or glob.glob(f"{glob.escape(str(folder / kernel))}/updates/dkms/nvidia*.ko*")
    )


def _distribution(root: Path) -> tuple[str, str]:
    fields = dict(re.findall(r'(?m)^(\w+)="?([^"\n]*)', files.text_of(root / "etc/os-release")))
    likeness = f"{fields.get('ID', '')} {fields.get('ID_LIKE', '')}".replace("fedora", "rhel")
    family = next((name for name in ("ubuntu", "debian", "rhel") if name in likeness), "")
    return fields.get("PRETTY_NAME", ""), family


def glibc_version() -> Version | None:
    try:
        return Version.find(os.confstr("CS_GNU_LIBC_VERSION") or "")
    except (ValueError, OSError):
        return None


def capture(ask_driver: bool = True) -> Host:
    root = system_root()
    modules = frozenset(re.findall(r"(?m)^\w+", files.text_of(root / "proc/modules")))
    module_version, library = _module_version(root), _driver_library(root)
    kernel = files.text_of(root / "proc/sys/kernel/osrelease").strip()
    answer = driver.ask(library) if library and ask_driver else None
    nodes = [
        name
        for name in files.names_in(root / "dev")
        if re.fullmatch(r"nvidia(\d+|ctl|-uvm)|dxg", name)
    ]
    distribution, family = _distribution(root)
    return Host(
        name=os.uname().nodename,
        cards=_cards(root),
        modules=modules,
        module_version=module_version,
        library=library,
        library_version=library_version(library) if library else None,
        gpus=(answer.gpus if answer else ()) or driver.gpus_in_proc(root),
        answer=answer,
        devices=tuple((f"/dev/{n}", os.access(root / "dev" / n, os.R_OK | os.W_OK)) for n in nodes),
        kernel=kernel,
        kernels_with_module=() if module_version else _kernels_with_module(root),
        blacklists=() if module_version else _blacklists(root),
        secure_boot=files.text_of(root / _SECURE_BOOT).endswith("\1"),
        wsl="microsoft" in kernel.lower(),
        container=any(
            os.path.exists(root / mark)
            for mark in (".dockerenv", "run/.containerenv", ".singularity.d")
        ),
        distribution=distribution,
        family=family,
        glibc=glibc_version(),
    )
