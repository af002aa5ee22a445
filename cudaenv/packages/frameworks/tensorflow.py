"""TensorFlow links CUDA up to 1.13, and opens it by name from 1.14."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from types import MappingProxyType

from cudaenv.catalog import cuda, framework_wheels, frameworks, gpus
from cudaenv.catalog.framework_wheels import FrameworkWheel
from cudaenv.components.tree import macros
from cudaenv.loader import elf
from cudaenv.model import Problem
from cudaenv.packages.frameworks.base import Framework, OldApi, Replacement
from cudaenv.packages.frameworks.implied import (
    Implied,
    PipIndexes,
    RequiredPackage,
    implied_by_builds,
    version_bounds,
)
from cudaenv.packages.package import Importance, Open, Package, by_name, by_path, versions
from cudaenv.packages.site import Distribution, Site
from cudaenv.packages.source_values import assigned
from cudaenv.system import files
from cudaenv.versions import Version

_NAMES = r"(nvidia-|intel-)?tensorflow(-gpu|-cpu)?|tf-nightly(-gpu)?"
_CONFIG = "include/external/local_config_cuda/cuda/cuda/cuda_config.h"
_CUDNN_HEADER = "include/third_party/gpus/cudnn/include/cudnn_version.h"
_CALLER = "libtensorflow_framework"
_OPENED = ("cudart", "cublas", "cublasLt", "cufft", "curand", "cusolver", "cusparse")
_FIRST_WITH_CUBLASLT, _FIRST_WITHOUT_CURAND = Version((2, 4)), Version((2, 13))
# Earlier releases stop unless cuDNN has their own minor version, which for cuDNN 7 is 7.0.
_FIRST_WITH_ANY_LATER_CUDNN, _FIRST_CUDNN_7 = Version((1, 8)), Version((7, 0))
_FIRST_WITH_XLA, _FIRST_WITH_WHEELS = Version((2, 11)), Version((2, 14))
# The releases in which the plain name `tensorflow` is a GPU build.
_FIRST_WITH_GPU, _ALSO_WITH_GPU = Version((2, 1)), Version((1, 15))
_IMPORT_TEST = """
import tensorflow as tf
product = tf.matmul(tf.constant(A), tf.constant(B))
expect((product.numpy() if hasattr(product, "numpy") else tf.Session().run(product)).tolist())
"""
_GPU_TEST = """
import tensorflow as tf
is_first = tf.__version__.startswith("1.")
if not is_first:
    tf.config.set_soft_device_placement(False)
with tf.device("/gpu:0"):
    product = tf.matmul(tf.constant(A), tf.constant(B))
expect((tf.Session().run(product) if is_first else product.numpy()).tolist())
"""


class TensorFlow(Framework):
    id = "tensorflow"
    covers = f"{_NAMES}|tensorflow-core"
    release_names = "tensorflow(-[gc]pu)?"
    requirement_names = f"{release_names}|nvidia-tensorflow"
    same_files = _NAMES
    is_often_second = True
    old_api = OldApi(
        "tensorflow.compat.v1",
        "This code is for TensorFlow 1",
        "Write `import tensorflow.compat.v1 as tf; tf.disable_v2_behavior()`. "
        "That also mends each line below that needs only tf.compat.v1.",
    )
    docker_image = "tensorflow/tensorflow"
    nvidia_image = "nvcr.io/nvidia/tensorflow"
    gpu_build = "tensorflow[and-cuda]"
    library_prefixes = ("libtensorflow",)
    symbols = r"_Z[A-Z]{1,4}(10tensorflow|3tsl|15stream_executor)|TFE?_[A-Z]"
    gpu_test_variables = MappingProxyType({"TF_FORCE_GPU_ALLOW_GROWTH": "true"})
    import_test = _IMPORT_TEST
    gpu_test = _GPU_TEST

    def read(self, site: Site) -> Package | None:
        root = site.path / ("tensorflow_core" if "tensorflow_core" in site.names else "tensorflow")
        installed = site.find(_NAMES)
        if installed is None and not os.path.isdir(root / "python"):
            return None
        installed = installed or Distribution("tensorflow", "", root)
        version = Version.find(installed.version) or Version(())
        config = dict(re.findall(r"#define TF_(\w+) +(.*)", files.text_of(root / _CONFIG)))
        info = root / "python/platform/build_info.py"
        objects = site.glob(
            f"{root.name}/python/_pywrap_tensorflow_internal*.so", f"{root.name}/{_CALLER}.so*"
        )
        linked = [name for o in map(elf.try_read, objects) if o for name in o.needed]
        runtime = next((name for name in linked if name.startswith("libcudart.so.")), "")
        built = (
            Version.find(config.get("CUDA_VERSION", ""))
            or Version.find(assigned(info, "cuda_version"))
            or Version.find(runtime)
        )
        marker = root / _CONFIG if config else objects[-1] if runtime else info
        tested = frameworks.builds_in_series(self.id, version)
        says_gpu = assigned(info, "is_cuda_build") == "True" or installed.name.endswith("-gpu")
        if built is None and says_gpu and tested and assigned(info, "is_cuda_build") != "False":
            built, marker = tested[0].cuda, installed.info
        if built is None:
            if objects and not linked:
                site.problems.append(
                    Problem(objects[0], "this library is damaged and cannot be loaded")
                )
            own = tuple(map(by_path, filter(elf.try_read, objects[:1] + objects[1:][-1:])))
            return Package(installed.name, installed.version, marker, own, self.id, cpu_only=True)
        row = next((r.cudnn for r in tested if r.cuda == built.series), None)
        cudnn = _cudnn(root, config, info, installed, row)
        is_strict = bool(version.parts) and version < _FIRST_WITH_ANY_LATER_CUDNN
        if is_strict and cudnn == Version((7,)):
            cudnn = _FIRST_CUDNN_7
        opens = [by_path(path) for path in objects[:1] + objects[1:][-1:]]
        if not runtime:
            opens += _by_name(config, built, cudnn, version)
        profiler = (
            _suffix(config, "CUPTI") or cuda.sonames(built).get("cupti", "").partition(".so.")[2]
        )
        if profiler:
            opens.append(by_name(f"libcupti.so.{profiler}", _CALLER, Importance.OPTIONAL))
        stated = assigned(info, "cuda_compute_capabilities")
        return Package(
            installed.name,
            installed.version,
            marker,
            tuple(opens),
            self.id,
            versions(cuda=built, cudnn=cudnn),
            architectures=tuple(re.findall(r"(?:sm|compute)_\w+", stated)) or _capabilities(config),
            needs_same_cudnn_minor=is_strict,
        )

    def implied_by(self, required: RequiredPackage, indexes: PipIndexes) -> Implied | None:
        if required.name == "nvidia-tensorflow":
            return Implied(brings_cuda=True)
        if required.name == "tensorflow-cpu" or _has_no_gpu_code(required.name, required.pin):
            return None
        builds = self.builds_for(required)
        if self.brings_cuda(required):
            built = builds[0].cuda if builds else None
            return Implied(built and built.first(1), brings_cuda=True)
        if builds and _has_no_gpu_code(required.name, builds[0].version):
            return None
        return implied_by_builds(builds, brings_cuda=False)

    def brings_cuda(self, required: RequiredPackage) -> bool:
        return "and-cuda" in required.extras

    def cpu_wheel(self, release: Version) -> FrameworkWheel | None:
        """Of 1.15, only the first patch has one."""
        release = Version((1, 15, 0)) if release.series == _ALSO_WITH_GPU else release
        wheels = (
            ()
            if _has_no_gpu_code(self.id, release)
            else framework_wheels.of_release(self.id, release)
        )
        requirement = f"tensorflow-cpu=={release}"
        return wheels[0]._replace(requirement=requirement, cuda=Version(())) if wheels else None

    def lines_for(self, version: Version, cuda: Version | None) -> list[str]:
        return [f"{_gpu_name(version)}{version_bounds(version)}"]

    def lines_of_image(self, version: Version | None, tag: str) -> list[str]:
        if version is None:
            return [self.id]
        return [f"{_gpu_name(version) if 'gpu' in tag else self.id}=={version}"]

    def replacement(self, package: Package, gpu: Version) -> Replacement | None:
        if package.version.startswith("1.") and gpu >= gpus.AMPERE:
            return Replacement(("nvidia-pyindex", "nvidia-tensorflow"), "needs Python 3.8")
        return None

    def uses_xla(self, package: Package) -> bool:
        version = Version.find(package.version)
        return version is not None and version >= _FIRST_WITH_XLA

    def finds_xla_wheel(self, package: Package) -> bool:
        version = Version.find(package.version)
        return version is None or not _FIRST_WITH_XLA <= version < _FIRST_WITH_WHEELS

    def are_one_build(self, distributions: Sequence[Distribution]) -> bool:
        names, versions_here = {d.name for d in distributions}, {d.version for d in distributions}
        if names != {"tensorflow", "tensorflow-gpu"} or len(versions_here) > 1:
            return False
        version = Version.find(distributions[0].version)
        return version is not None and version >= _FIRST_WITH_GPU


def _gpu_name(version: Version) -> str:
    return "tensorflow-gpu" if version < _FIRST_WITH_GPU else "tensorflow"


def _has_no_gpu_code(name: str, version: Version | None) -> bool:
    if name != "tensorflow" or version is None:
        return False
    return version.below(_FIRST_WITH_GPU) and not _ALSO_WITH_GPU.startswith(version.series)


def _capabilities(config: dict[str, str]) -> tuple[str, ...]:
    """These builds carry machine code and PTX for each capability."""
    text = config.get("CUDA_CAPABILITIES", "") + config.get("CUDA_COMPUTE_CAPABILITIES", "")
    numbers = re.findall(r"\d+", text.replace(".", ""))
    return tuple(f"{form}_{number}" for number in numbers for form in ("sm", "compute"))


def _suffix(config: dict[str, str], library: str) -> str:
    return config.get(f"{library}_VERSION", "").strip('" ')


def _cudnn(
    root: Path, config: dict[str, str], info: Path, installed: Distribution, row: Version | None
) -> Version | None:
    header = macros(root / _CUDNN_HEADER, ("CUDNN_MAJOR", "CUDNN_MINOR"))
    stated = _suffix(config, "CUDNN") or assigned(info, "cudnn_version(?:_number)?")
    major = Version.find(stated)
    finer = (Version(tuple(header)) if header else None, installed.floor_of("nvidia-cudnn.*"), row)
    return next((v.series for v in finer if v and (not major or v.major == major.major)), major)


def _by_name(
    config: dict[str, str], built: Version, cudnn: Version | None, version: Version
) -> list[Open]:
    known = cuda.sonames(built)
    opens = []
    for library in _OPENED:
        if (library == "cublasLt" and version < _FIRST_WITH_CUBLASLT) or (
            library == "curand" and version >= _FIRST_WITHOUT_CURAND
        ):
            continue
        general = "CUDA" if library == "cudart" and "CUDA_LIB_VERSION" in config else "CUDA_LIB"
        suffix = _suffix(config, library.removesuffix("Lt").upper()) or _suffix(config, general)
        if soname := f"lib{library}.so.{suffix}" if suffix else known.get(library):
            opens.append(by_name(soname, _CALLER))
    if cudnn:
        opens.append(by_name(f"libcudnn.so.{cudnn.major}", _CALLER))
    return opens
