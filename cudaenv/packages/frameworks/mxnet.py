"""MXNet links CUDA from one shared object."""

import re

from cudaenv.loader import elf
from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.frameworks.implied import (
    Implied,
    PipIndexes,
    RequiredPackage,
    cuda_in_name,
)
from cudaenv.packages.package import Package, by_path, versions
from cudaenv.packages.site import Site
from cudaenv.packages.source_values import cuda_tag

_IMPORT_TEST = """
import mxnet
expect(mxnet.nd.dot(mxnet.nd.array(A), mxnet.nd.array(B)).asnumpy().tolist())
"""
_GPU_TEST = """
import mxnet
a, b = (mxnet.nd.array(m, ctx=mxnet.gpu()) for m in (A, B))
expect(mxnet.nd.dot(a, b).asnumpy().tolist())
"""


class MxNet(Framework):
    id = "mxnet"
    nvidia_image = "nvcr.io/nvidia/mxnet"
    covers = "mxnet.*"
    requirement_names = r"mxnet-cu\w+"
    same_files = r"mxnet(-cu\w+|-mkl)?"
    gpu_build = "mxnet-cu117"
    library_prefixes = ("libmxnet",)
    symbols = r"_Z[A-Z]{1,4}(5mxnet|4nnvm)|MX[A-Z]"
    import_test = _IMPORT_TEST
    gpu_test = _GPU_TEST

    def read(self, site: Site) -> Package | None:
        installed = site.find(self.same_files)
        if installed is None:
            return None
        objects = site.glob("mxnet/libmxnet.so", "../../libmxnet.so")[:1]
        tag = re.search(r"cu(\d+)", installed.name)
        needed = [
            name for library in map(elf.try_read, objects) if library for name in library.needed
        ]
        return Package(
            installed.name,
            installed.version,
            objects[0] if objects else installed.info,
            tuple(map(by_path, objects)),
            self.id,
            versions(cuda=tag and cuda_tag(tag[1])),
            cpu_only=not tag and not any(name.startswith("libcu") for name in needed),
        )

    def implied_by(self, required: RequiredPackage, indexes: PipIndexes) -> Implied | None:
        return Implied(cuda_in_name(required))
