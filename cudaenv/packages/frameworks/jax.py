"""JAX opens CUDA by name, from its plugin or, up to 0.4.29, from jaxlib."""

import re
from types import MappingProxyType

from cudaenv.catalog import cuda
from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.frameworks.implied import (
    Implied,
    PipIndexes,
    RequiredPackage,
)
from cudaenv.packages.package import Importance, Open, Package, by_name, by_path, versions
from cudaenv.packages.site import Site
from cudaenv.packages.source_values import cuda_in
from cudaenv.system import files
from cudaenv.versions import Version

_OPENED = ("cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse")
_PROFILER_IS_CHECKED_FROM = Version((0, 4, 17))
_IMPORT_TEST = """
import jax.numpy
expect(jax.numpy.dot(jax.numpy.array(A), jax.numpy.array(B)).tolist())
"""
_GPU_TEST = """
import jax
gpu = jax.devices("gpu")[0]
a, b = (jax.device_put(jax.numpy.array(m), gpu) for m in (A, B))
expect(jax.numpy.dot(a, b).tolist())
"""


class Jax(Framework):
    id = "jax"
    nvidia_image = "nvcr.io/nvidia/jax"
    covers = "jaxlib|jax-(cuda.*|plugins)"
    requirement_names = release_names = "jax(lib)?"
    plugins = r"jax-cuda\d+-(plugin|pjrt)"
    one_release = f"jaxlib|{plugins}"
    gpu_build = "jax[cuda12]"
    own_toolkit = "jaxlib/cuda"
    gpu_test_variables = MappingProxyType({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
    import_test = _IMPORT_TEST
    gpu_test = _GPU_TEST

    def read(self, site: Site) -> Package | None:
        plugin = site.find(r"jax-cuda\d+-plugin")
        installed = plugin or site.find("jaxlib")
        if installed is None:
            return None
        version, _, local = installed.version.partition("+")
        built = Version.find(
            plugin.name if plugin else local.partition("cuda")[2].partition(".")[0]
        )
        if built is None:
            return Package("jaxlib", version, installed.info, framework=self.id, cpu_only=True)
        built = Version(divmod(built.major, 10)) if built.major > 99 else built
        tag = re.search(r"cudnn(\d)(\d)", local)
        cudnn = Version((int(tag[1]), int(tag[2]))) if tag else installed.floor_of("nvidia-cudnn.*")
        objects = site.glob("jax_plugins/xla_cuda*/xla_cuda_plugin.so", "jaxlib/xla_extension.so")
        caller = objects[0].name if objects else ""
        known = cuda.sonames(built)
        opens = [*_preloads(site), *map(by_path, objects[:1])]
        opens += [by_name(known[library], caller) for library in _OPENED if library in known]
        if cudnn:
            opens.append(by_name(f"libcudnn.so.{cudnn.major}", caller))
        if "cupti" in known and built.major >= 12:  # before 12 its soname has the minor version
            checked = (Version.find(version) or built) >= _PROFILER_IS_CHECKED_FROM
            opens.append(
                by_name(
                    known["cupti"], caller, Importance.REQUIRED if checked else Importance.OPTIONAL
                )
            )
        opens.append(by_name("libnccl.so.2", caller, Importance.EXTRA))
        built_with = versions(cuda=built, cudnn=cudnn, nccl=installed.floor_of("nvidia-nccl.*"))
        return Package(
            installed.name, version, installed.info / "METADATA", tuple(opens), self.id, built_with
        )

    @property
    def folder(self) -> str:
        return "jaxlib"

    def implied_by(self, required: RequiredPackage, indexes: PipIndexes) -> Implied | None:
        if required.name == "jaxlib":
            tag = cuda_in(required.build.partition(".cudnn")[0])
            return Implied(tag) if tag else None
        extra = next((extra for extra in required.extras if extra.startswith("cuda")), None)
        if extra is None:
            return None
        return Implied(cuda_in(extra), brings_cuda=not re.search("local|cudnn", extra))

    def uses_xla(self, package: Package) -> bool:
        return True


def _preloads(site: Site) -> list[Open]:
    """The plugin's own list of wheels to load by path."""
    text = "".join(map(files.text_of, site.glob("jax_plugins/xla_cuda*/__init__.py")))
    return [
        by_path(path, Importance.PRELOAD)
        for folder, names in re.findall(r'_load\("(\w+)", \[(.*?)\]\)', text)
        for name in re.findall(r'"([\w.+-]+)"', names)
        for path in site.glob(f"nvidia/{folder}/lib/{name}")
    ]
