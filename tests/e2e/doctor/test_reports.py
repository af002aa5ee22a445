"""Twenty public bug reports from 2017 to 2026, each rebuilt with stand-ins.

They were chosen before any was tried. Each cause is model-labelled, from the report's thread. A
report counts as named if the doctor's first finding is that cause. docs/trials.md has the tally.
"""

import pytest

from tests.support import extensions, frameworks, hosts, standins
from tests.support.extensions import ABSENT, MODULE, calling, defining, on_torch
from tests.support.standins import distribution, library, link, site, write

NOT_NAMED = pytest.mark.xfail(strict=True, reason="no installed file states the cuDNN of the build")


@pytest.fixture
def env(machine):
    return machine.environment("e")


def assert_named(machine, id_, words, *arguments, **variables):
    found = machine.findings("e", *arguments, env=variables)
    first = next((item for item in found.values() if item["severity"] != "info"), None)
    assert first and first["id"] in id_.split(), found
    assert words in "\n".join([first["message"], *first["evidence"]]) and first["fix"], first
    return first["fix"]


def test_2017_the_guide_names_an_older_cudnn_than_tensorflow_links(machine, env):
    """https://github.com/tensorflow/tensorflow/issues/12416"""
    standins.tensorflow_1_4(env)
    root = machine.toolkit("8.0.61", cudnn="5.1.10")
    path = f"{root}/lib64:{root}/extras/CUPTI/lib64"
    assert_named(machine, "library-missing", "libcudnn.so.6", LD_LIBRARY_PATH=path)


def test_2018_an_image_with_cuda_9_2_on_driver_390(machine, env):
    """https://github.com/Leinao/LeinaoPAI/pull/20"""
    standins.extension(env, "trainer", ["libcudart.so.9.2"])
    standins.chain(machine.local / "lib64", "libcudart", "9.2", "9.2.148")
    variables = {"LD_LIBRARY_PATH": machine.local / "lib64"}
    assert_named(machine, "driver-too-old", "CUDA 9.2", "--driver", "390.59", **variables)


def test_2019_an_extension_built_in_place_where_no_gpu_was_seen(machine, env):
    """https://github.com/facebookresearch/maskrcnn-benchmark/issues/230"""
    frameworks.torch(env, "1.0.1", "9.0")
    source = calling(extensions.PRESENT) + 'const char *why = "Not compiled with GPU support";'
    checkout = machine.home / "maskrcnn-benchmark"
    library(checkout / "maskrcnn_benchmark" / MODULE, source=source)
    write(site(env) / "maskrcnn-benchmark.egg-link", f"{checkout}\n.")
    assert_named(machine, "extension-cpu-only", "maskrcnn")


def test_2019_an_extension_links_a_toolkit_that_the_loader_does_not_search(machine, env):
    """https://github.com/rusty1s/pytorch_sparse/issues/16"""
    frameworks.torch(env, "1.1.0", "10.0")
    module = {"needs": ["libcusparse.so.10.0"], "source": calling(extensions.PRESENT)}
    extensions.package(env, "torch-sparse", {MODULE: module}, "0.4.0")
    path = f"{machine.toolkit('10.0.130')}/bin:{machine.variables['PATH']}"
    machine.paste(assert_named(machine, "library-missing", "libcusparse.so.10.0", PATH=path))
    assert machine.findings("e") == {}


@NOT_NAMED
def test_2019_an_early_jaxlib_gets_an_older_cudnn_than_it_was_built_with(machine, env):
    """https://github.com/jax-ml/jax/issues/1351"""
    distribution(env, "jaxlib", "0.1.28")
    library(site(env) / "jaxlib/xla_extension.so")
    write(site(env) / "jaxlib/cuda/nvvm/libdevice/libdevice.10.bc", "")
    path = machine.toolkit("10.0.130", cudnn="7.5.1") / "lib64"
    assert_named(machine, "library-too-old", "7.5.1", LD_LIBRARY_PATH=path)


def test_2020_nvcc_11_0_does_not_know_an_rtx_3090(machine, env):
    """https://github.com/ClementPinard/Pytorch-Correlation-extension/issues/54"""
    frameworks.torch(env, "1.7.0", "11.0", (70, 75, 80))
    arguments = ("--gpu", "RTX 3090", "--driver", "455.32")
    home = machine.toolkit("11.0.221")
    assert_named(machine, "gpu-too-new", "11.0", *arguments, CUDA_HOME=home)
    assert "target-unsupported" in machine.findings("e", *arguments, env={"CUDA_HOME": home})


def test_2021_cublas_meets_the_cublaslt_of_another_release(machine, env):
    """https://github.com/microsoft/onnxruntime/issues/8594"""
    lt = extensions.versioned(machine.root / "a/libcublasLt.so.11", "libcublasLt.so.11", "select")
    library(env / "lib/libcublas.so.11", needs=[lt], source=calling("select"), runpath="$ORIGIN")
    extensions.versioned(machine.local / "lib64/libcublasLt.so.11", "libcublasLt.so.11", "other")
    distribution(env, "onnxruntime-gpu", "1.7.0")
    module = site(env) / "onnxruntime/capi/onnxruntime_pybind11_state.so"
    library(module, needs=["libcublas.so.11"])
    path = machine.local / "lib64"
    assert_named(machine, "library-mixed", "libcublasLt.so.11", LD_LIBRARY_PATH=path)


def test_2021_conda_chose_the_cpu_build_of_pytorch(machine, env):
    """https://github.com/pytorch/pytorch/issues/30664"""
    frameworks.torch(env, "1.10.0", None)
    frameworks.from_conda(env, "pytorch", "1.10.0", "cpu_py37_0", "torch")
    assert "pytorch=*=cuda*" in assert_named(machine, "package-cpu-only", "torch 1.10.0")


def test_2021_a_container_uses_its_compat_driver_on_a_geforce(machine, env):
    """https://github.com/NVIDIA/nvidia-docker/issues/1515"""
    root = machine.root / "host"
    variables = hosts.running(root, "460.80", init="return 804", name="GeForce GTX 1650")
    write(root / ".dockerenv", "")
    # The container's runtime copies it beside the host's, and ldconfig links the newer one.
    hosts.driver(root / hosts.LIB, "465.19.01", "return 804")
    frameworks.torch(env, "1.9.0", "11.1")
    assert_named(machine, "driver-library-wrong", "465.19.01", **variables)


def test_2022_mmcv_was_built_for_the_pytorch_before(machine, env):
    """https://github.com/open-mmlab/mmcv/issues/2106"""
    frameworks.torch(env, "1.12.0+cu113", "11.3")
    extensions.package(env, "mmcv-full", {MODULE: on_torch(ABSENT, "libcudart.so.11.0")}, "1.5.3")
    assert_named(machine, "extension-mismatch", "mmcv-full 1.5.3")


def test_2023_tensorflow_2_11_does_not_find_the_libdevice_of_condas_toolkit(machine, env):
    """https://github.com/keras-team/tf-keras/issues/62"""
    standins.tensorflow_2(env, "2.11.0", "11.2")
    standins.toolkit(env, "11.2.152", nvcc=False, lib="lib"), standins.cudnn(env, "8.1.0", "lib")
    write(env / "lib/libdevice.10.bc", "")
    assert_named(machine, "xla-tools", "libdevice")


def test_2023_numba_opens_the_stub_by_its_unversioned_name(machine, env):
    """https://github.com/numba/numba/issues/8985"""
    driver = hosts.running(machine.root / "host")["LD_LIBRARY_PATH"]
    link(driver / "libcuda.so", "libcuda.so.1")
    distribution(env, "numba", "0.57.0")
    path = f"{machine.toolkit('12.1.105')}/lib64/stubs:{driver}"
    fix = assert_named(machine, "driver-library-wrong", "stub", LD_LIBRARY_PATH=path)
    assert fix == f"export LD_LIBRARY_PATH={driver}"


def test_2024_dgl_ships_no_library_for_this_release_of_pytorch(machine, env):
    """https://github.com/dmlc/dgl/issues/7247"""
    frameworks.torch(env, "2.2.2", "12.1")
    names = [f"graphbolt/libgraphbolt_pytorch_{v}.so" for v in ("2.1.2", "2.2.0", "2.2.1")]
    parts = dict.fromkeys(names, on_torch(runtime=None))
    extensions.package(env, "dgl", {"libdgl.so": {}, **parts}, "2.1.0")
    assert "torch==2.2.1" in assert_named(machine, "extension-no-binary", "2.2.2")
    frameworks.torch(env, "2.2.1", "12.1")
    assert machine.findings("e") == {}


def test_2024_tensorrt_10_no_longer_supports_pascal(machine, env):
    """https://github.com/NVIDIA/TensorRT/issues/3826"""
    extensions.package(env, "tensorrt-cu12-libs", {"libnvinfer.so.10": {}}, "10.0.1")
    distribution(env, "tensorrt", "10.0.1")
    assert_named(machine, "gpu-too-old", "tensorrt", "--gpu", "GTX 1080 Ti")
    assert machine.findings("e", "--gpu", "T4") == {}


def test_2025_a_flash_attn_wheel_needs_a_newer_glibc(machine, env):
    """https://github.com/Dao-AILab/flash-attention/issues/1762"""
    frameworks.torch(env, "2.7.1", "12.6")
    newer = extensions.versioned(machine.root / "new/libm.so.6", "GLIBC_2.99")
    module = on_torch(more=[newer]) | {"source": calling(extensions.PRESENT, "g")}
    extensions.package(env, "flash-attn", {MODULE: module}, "2.8.1", ["torch"])
    assert_named(machine, "library-too-old", "GLIBC_2.99")


def test_2025_pytorch_2_8_has_no_code_for_a_gtx_1050(machine, env):
    """https://github.com/bnsreenu/digitalsreeni-image-annotator/issues/57"""
    frameworks.torch(env, "2.8.0", "12.8", (70, 75, 80, 86, 90, 100, 120))
    arguments = ("--gpu", "GTX 1050", "--driver", "550.163.01")
    assert "torch==2.8.0+cu126" in assert_named(machine, "gpu-no-code", "GTX 1050", *arguments)


@NOT_NAMED
def test_2025_condas_jaxlib_gets_an_older_cudnn_than_it_was_built_with(machine, env):
    """https://github.com/conda-forge/jaxlib-feedstock/issues/329"""
    requires = ['nvidia-cudnn-cu12>=9.8; extra == "with-cuda"']
    distribution(env, "jax-cuda12-plugin", "0.7.2", requires=requires)
    library(site(env) / "jax_plugins/xla_cuda12/xla_cuda_plugin.so")
    standins.toolkit(env, "12.9.79", lib="lib"), standins.cudnn(env, "9.10.1", "lib")
    library(env / "lib/libcupti.so.12")
    assert_named(machine, "library-too-old", "9.10.1")


def test_2025_a_newer_triton_under_the_pytorch_that_pins_it(machine, env):
    """https://github.com/unslothai/unsloth/issues/2403"""
    frameworks.torch(env, "2.6.0", "12.4", requires=["triton==3.2.0"])
    distribution(env, "triton", "3.3.0")
    assert "triton==3.2.0" in assert_named(machine, "dependency-version", "triton 3.3.0")


def test_2026_the_nccl_for_cuda_12_overwrote_the_one_for_13(machine, env):
    """https://github.com/pytorch/pytorch/issues/186591"""
    symbol = "ncclCommResume"
    nccl = frameworks.nvidia_wheel(
        env, "nccl-cu13", "2.29.7", "libnccl.so.2", source=defining(symbol)
    )
    requires = ["nvidia-nccl-cu13==2.29.7"]
    frameworks.torch(env, "2.12.0", "13.0", requires=requires, needs=[nccl], source=calling(symbol))
    frameworks.nvidia_wheel(env, "nccl-cu12", "2.29.3", "libnccl.so.2")
    fix = assert_named(machine, "package-conflict", "nvidia-nccl-cu12")
    assert "install nvidia-nccl-cu13==2.29.7" in fix and len(machine.findings("e")) == 1


def test_2026_vllm_is_for_cuda_13_and_pytorch_for_cuda_12(machine, env):
    """https://github.com/vllm-project/vllm/issues/52300"""
    frameworks.torch(env, "2.11.0+cu126", "12.6")
    module = {"_C.abi3.so": on_torch(runtime="libcudart.so.13")}
    extensions.package(env, "vllm", module, "0.21.0", ["torch==2.11.0"])
    # The second, on a machine whose own CUDA 13 is in the loader's cache.
    assert_named(machine, "extension-cuda-mismatch runtime-mixed", "libcudart.so.13")
