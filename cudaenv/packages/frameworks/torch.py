"""PyTorch links CUDA, and loads NVIDIA's wheels by path when the loader misses them."""

import os
import re
from pathlib import Path

from cudaenv.model import Problem
from cudaenv.packages.builder import Builder
from cudaenv.packages.frameworks import torch_builder
from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.frameworks.implied import (
    Implied,
    PipIndexes,
    RequiredPackage,
)
from cudaenv.packages.package import Importance, Open, Package, by_path, versions
from cudaenv.packages.site import Site
from cudaenv.packages.source_values import assigned, cuda_in, first_cuda_in
from cudaenv.system import files
from cudaenv.versions import Version

_IMPORT_TEST = """
import torch
product = torch.FloatTensor(A).mm(torch.FloatTensor(B))
expect((product.numpy() if installed("numpy") else product).tolist())
"""
_FIRST_WITH_NVIDIA_WHEELS = Version((1, 13))
_OPENED_ON_FIRST_USE = (
    "torch/lib/libtorch_cuda.so",
    "torch/lib/libcaffe2_nvrtc.so",
    "torch/lib/libtorch_cuda_linalg.so",
)
# How its releases name the wheels to load: a table from 2.0, and two paths in 1.13.
_LISTED = re.compile(r"""(?m)^ +\(?['"]\w+['"][:,] ['"](lib[\w-]+)\.so\.""")
_JOINED = re.compile(r"""['"]lib['"], ['"](lib\w+)\.so\.""")
_NAMED = re.compile(r'_preload_cuda_\w+\("\w+", "(libnv(?:rtc|JitLink)[\w-]*)\.so')
_LOADS_ALL = re.compile(r"(?m)^ +_preload_cuda_deps\((required=False)?\)$")
_FIRST_LINKED_BY_EXTENSIONS = Version((1, 5))
_GPU_TEST = """
import torch
expect(torch.tensor(A).cuda().mm(torch.tensor(B).cuda()).cpu().tolist())
"""


class PyTorch(Framework):
    id = "torch"
    covers = "torch"
    requirement_names = "torch(vision|audio)?"
    release_names = "torch"
    gpu_build = "torch"
    library_prefixes = ("libtorch", "libc10", "libcaffe2", "libATen")
    symbols = r"_Z[A-Z]{1,4}(3c10|2at|5torch|6caffe2)|aoti_torch_|torch_[a-z]|THC?P?[A-Z]"
    takes_for_granted = ("numpy",)
    needs_matching_nvcc = True
    architectures_variable = "TORCH_CUDA_ARCH_LIST"
    import_test = _IMPORT_TEST
    gpu_test = _GPU_TEST

    def read(self, site: Site) -> Package | None:
        marker = site.path / "torch/version.py"
        installed = site.find("torch")
        if not os.path.exists(marker) and not (installed and "torch" in site.names):
            return None
        version = installed.version if installed else assigned(marker, "__version__")
        stated = assigned(marker, "cuda")
        if not stated:
            site.problems.append(
                Problem(marker, "it does not say which CUDA PyTorch was built with")
            )
        start = files.text_of(site.path / "torch/__init__.py", 1 << 16)
        opens = _opens(site, start, Version.find(stated))
        if stated == "None":
            return Package("torch", version, marker, tuple(opens), self.id, cpu_only=True)
        return Package(
            "torch",
            version,
            marker,
            tuple(opens),
            self.id,
            versions(
                cuda=Version.find(stated),
                cudnn=installed.floor_of("nvidia-cudnn.*") if installed else None,
                nccl=installed.floor_of("nvidia-nccl.*") if installed else None,
            ),
        )

    def builder(self, site: Site, package: Package) -> Builder | None:
        return torch_builder.read(site.path / "torch", package.label, self.architectures_variable)

    def implied_by(self, required: RequiredPackage, indexes: PipIndexes) -> Implied | None:
        if required.name != "torch" and not cuda_in(required.build):
            return None
        version = first_cuda_in([required.build, *required.texts]) or indexes.cuda
        if "cpu" in required.build or (not version and indexes.has_cpu_index):
            return None
        if version is None:
            version = next((b.cuda for b in self.builds_for(required) if b.is_pypi_default), None)
        is_bundled = required.pin is not None and required.pin < _FIRST_WITH_NVIDIA_WHEELS
        return Implied(version, brings_cuda=True, is_bundled=is_bundled)

    def is_linked_by_extensions(self, package: Package) -> bool:
        version = Version.find(package.version)
        return version is None or version >= _FIRST_LINKED_BY_EXTENSIONS

    def brings_cuda(self, required: RequiredPackage) -> bool:
        return True


def _opens(site: Site, start: str, cuda: Version | None) -> list[Open]:
    """`start` is the text of its `__init__.py`."""
    first = site.glob("torch/lib/libtorch_global_deps.so")
    opens = [by_path(path, is_global=True) for path in first]
    listed = _LISTED.findall(start)
    if "_preload_cuda_deps(" in start and not listed:
        listed = _JOINED.findall(start)
    # From 2.6 it loads some wheels even when nothing failed, and later all of them.
    always = listed if _LOADS_ALL.search(start) else _NAMED.findall(start)
    opens += [step._replace(is_fallback=True) for step in _preloads(site, listed, cuda)]
    opens += _preloads(site, always, cuda)
    # Before 1.5 it has no such library, and makes all its symbols global.
    opens += [by_path(path, is_global=not first) for path in site.glob("torch/_C*.so")]
    return opens + [by_path(path) for path in site.glob(*_OPENED_ON_FIRST_USE)]


def _preloads(site: Site, stems: list[str], cuda: Version | None) -> list[Open]:
    """For each library it takes one wheel: one of the old layout, or else one for its own CUDA."""
    own = f"cu{cuda.major}" if cuda else ""
    opens = []
    for stem in stems:
        paths = [p for name, p in site.wheel_libraries.items() if name.startswith(f"{stem}.so.")]
        layouts = {path: Path(path).parents[1].name for path in paths}
        old = [path for path in paths if not re.fullmatch(r"cu\d+", layouts[path])]
        usable = old + [path for path in paths if layouts[path] == own]
        opens += [by_path(path, Importance.PRELOAD) for path in usable[:1]]
    return opens
