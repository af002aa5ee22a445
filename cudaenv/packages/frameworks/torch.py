"""PyTorch links CUDA, and loads NVIDIA's wheels by path when the loader misses them."""

import os
import re
from pathlib import Path

from cudaenv.catalog import framework_wheels, frameworks
from cudaenv.model import Problem
from cudaenv.packages.builder import Builder
from cudaenv.packages.frameworks import torch_builder
from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.frameworks.implied import (
    BuildIndex,
    Implied,
    PipIndexes,
    RequiredPackage,
    UnknownReleaseError,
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
# PyTorch's own index and its mirrors. The pages of extensions go on with a release of PyTorch.
_INDEX_FOR_ONE_CUDA = re.compile(r"/(cu\d{2,3})(/(torch|torch_\w+\.html|\+?simple))?/?$")
_WITH_OTHER_RELEASES = re.compile(r"/(nightly|test|lts)/")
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
    docker_image = "pytorch/pytorch"
    nvidia_image = "nvcr.io/nvidia/pytorch"
    gpu_build = "torch"
    library_prefixes = ("libtorch", "libc10", "libcaffe2", "libATen")
    symbols = r"_Z[A-Z]{1,4}(3c10|2at|5torch|6caffe2)|aoti_torch_|torch_[a-z]|THC?P?[A-Z]"
    takes_for_granted = ("numpy",)
    needs_matching_nvcc = True
    architectures_variable = "TORCH_CUDA_ARCH_LIST"
    import_test = _IMPORT_TEST
    takes_gpu_unasked = False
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
        has_private_libraries = (
            required.pin is not None and required.pin < _FIRST_WITH_NVIDIA_WHEELS
        )
        implied = Implied(brings_cuda=True, has_private_libraries=has_private_libraries)
        index, release = required.index, self._release(required)
        if "cpu" in required.build:
            return None
        if stated := first_cuda_in([required.build, *required.texts]):
            url = index.url if index and index.cuda == stated else ""
            return implied._replace(cuda=stated, index_url=url)
        if index and _serves(index, required, release):
            return implied._replace(cuda=index.cuda, index_url=index.url)
        if indexes.has_cpu_index and not indexes.cuda:
            return None
        # Another project's page for one CUDA has no PyTorch, so it is only a hint.
        if indexes.cuda and release is None and index is None:
            return implied._replace(cuda=indexes.cuda)
        default = next((b.cuda for b in self.builds_for(required) if b.is_pypi_default), None)
        return implied._replace(cuda=default)

    def _release(self, required: RequiredPackage) -> Version | None:
        """None unless the catalog knows which indexes have it."""
        try:
            release = required.newest_allowed(frameworks.releases(self.id))
        except UnknownReleaseError:
            return None
        is_known = any(w.release == release for w in framework_wheels.of_framework(self.id))
        return release if is_known else None

    def build_index(self, name: str, url: str, is_only_source: bool) -> BuildIndex | None:
        page = _INDEX_FOR_ONE_CUDA.search(url)
        cuda = cuda_in(page[1]) if page else None
        if name != "torch" or cuda is None:
            return None
        wheels = () if _WITH_OTHER_RELEASES.search(url) else framework_wheels.of_framework(self.id)
        releases = frozenset(wheel.release for wheel in wheels if wheel.cuda == cuda)
        return BuildIndex(url, cuda, releases, is_only_source)

    def lines_for(self, version: Version, cuda: Version | None) -> list[str]:
        release = Version((*version.parts, 0)[:3])
        wheel = framework_wheels.installed_as(self.id, release, cuda) if cuda else None
        if wheel and wheel.index_url:
            return [f"--extra-index-url {wheel.index_url}", wheel.requirement]
        return super().lines_for(version, cuda)

    def lines_of_image(self, version: Version | None, tag: str) -> list[str]:
        return [*(self.lines_for(version, cuda_in(tag)) if version else ["torch"]), "torchvision"]

    def is_linked_by_extensions(self, package: Package) -> bool:
        version = Version.find(package.version)
        return version is None or version >= _FIRST_LINKED_BY_EXTENSIONS

    def brings_cuda(self, required: RequiredPackage) -> bool:
        return True


def _serves(index: BuildIndex, required: RequiredPackage, release: Version | None) -> bool:
    if index.is_only_source or not index.releases:
        return True
    if release:
        return index.has(release)
    try:
        required.newest_allowed(sorted(index.releases, reverse=True))
    except UnknownReleaseError:
        return required.pin is not None  # the catalog does not know where that release is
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
