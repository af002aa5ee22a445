"""Each fault between a framework and what is built on it, beside its healthy twin.

The files are real ELF files, and the facts are gathered from them as the doctor does.
"""

import json

import pytest

from cudaenv.catalog import companions
from cudaenv.doctor.examine import examine
from cudaenv.doctor.facts.gather import gather
from cudaenv.environments.conda import CondaEnvironment
from cudaenv.loader import ldcache
from cudaenv.machine.host import Host
from tests.support import extensions, standins
from tests.support.extensions import ABSENT, MODULE, calling, defining, on_torch, package, versioned
from tests.support.facts import machine
from tests.support.standins import distribution, library, site, write


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.setattr(ldcache, "system_cache", dict)
    monkeypatch.setattr(
        "os.environ", {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "CUDAENV_SEARCH_PATH": ""}
    )
    write(tmp_path / "env/conda-meta/history", "")
    site(tmp_path / "env")
    return tmp_path / "env"


@pytest.fixture
def with_torch(env):
    extensions.torch(env)
    return env


def findings(env, host=None):
    environment = CondaEnvironment(env)
    return examine(environment, gather(environment, host or Host(described=True))).findings


def only(env, id_, severity="error", host=None):
    (found,) = findings(env, host)
    assert (found.id.value, found.severity.value) == (id_, severity), found
    return "\n".join([found.message, *found.evidence, found.fix])


def test_a_function_that_this_torch_lacks(with_torch):
    package(with_torch, "flash-attn", {MODULE: on_torch()}, requires=["torch"])
    assert findings(with_torch) == []  # and a prebuilt one needs no nvcc
    package(with_torch, "flash-attn", {MODULE: on_torch(ABSENT)}, requires=["torch"])
    text = only(with_torch, "extension-mismatch")
    assert "flash-attn 1.0 was built for another torch than 2.5.1" in text
    assert ABSENT in text and "--no-binary flash-attn" in text


def test_a_library_that_this_torch_lacks(with_torch):
    package(with_torch, "ops", {MODULE: on_torch(more=["libtorch_cuda_cu.so"])})
    assert "missing: libtorch_cuda_cu.so" in only(with_torch, "extension-mismatch")


def test_a_build_from_before_extensions_linked_torch(with_torch):
    old = {"needs": ["libcudart.so.12"], "source": calling(extensions.PRESENT)}
    package(with_torch, "maskrcnn", {MODULE: old})
    assert "another torch" in only(with_torch, "extension-mismatch")
    (site(with_torch) / "torch/lib/libtorch_global_deps.so").unlink()  # as before 1.5
    library(with_torch / "lib/libcudart.so.12")
    assert findings(with_torch) == []


def test_the_release_that_fits_is_the_fix_and_no_binding(with_torch):
    objects = {"_C.so": on_torch(runtime="libcudart.so.11.0")}
    package(with_torch, "torchvision", objects, "0.15.2", ["torch (==2.0.1)"])
    text = only(with_torch, "extension-mismatch")
    assert "torch==2.0.1" in text and "torchvision==0.20.1" in text and "bind" not in text


def test_pip_chooses_the_release_of_a_package_that_pins_torch(with_torch):
    package(with_torch, "xformers", {"_C.so": on_torch(ABSENT)}, requires=["torch==2.4.0"])
    assert "xformers torch==2.5.1" in only(with_torch, "extension-mismatch")


@pytest.mark.parametrize(
    ("requirement", "is_broken"),
    [
        ("torch==2.5.0", True),
        ("torch>=2.6; python_version >= '3.11'", True),
        ("torch>=2.6; python_version >= '3.12'", False),
        ("torch>=2.6; sys_platform == 'win32'", False),
        ("torch>=2.6; extra == 'new'", True),
        ("torch>=2.6; extra == 'new' and python_version >= '3.12'", False),
        ("torch>=2.6; extra == 'testing'", False),
        ("torch>=2.6; extra == 'test-extra'", False),
        ("torch (!=2.5.0,>=2)", False),
        ("torch >=1.0.*junk", False),
    ],
)
def test_a_requirement_alone_is_a_warning(with_torch, requirement, is_broken):
    distribution(with_torch, "trainer", "1.0", requires=[requirement])
    if is_broken:
        assert "but torch 2.5.1 is installed" in only(with_torch, "dependency-version", "warning")
    else:
        assert findings(with_torch) == []


@pytest.mark.parametrize(
    ("condition", "built", "stops"),
    [
        ("own != theirs", "cu121", True),
        ("own != theirs", "cu124", False),
        ("major != t_major or minor != t_minor", "cu121", True),
        ("major != t_major", "cu121", False),
    ],
)
def test_a_package_that_compares_its_cuda_with_torchs(with_torch, condition, built, stops):
    texts = {
        "version.py": f"__version__ = '1.0+{built}'",
        "extension.py": f'if {condition}:\n    raise RuntimeError(\n"different CUDA versions")',
    }
    package(with_torch, "audio", {MODULE: on_torch()}, texts=texts)
    if stops:
        text = only(with_torch, "extension-cuda-mismatch")
        assert "audio 1.0 was built for CUDA 12.1, but torch 2.5.1 for CUDA 12.4" in text
    else:
        assert findings(with_torch) == []


def test_another_major_version_of_cuda(with_torch):
    package(with_torch, "ops", {MODULE: on_torch(runtime="libcudart.so.11.0")})
    assert "built for CUDA 11, but" in only(with_torch, "extension-cuda-mismatch")


def test_a_cuda_build_beside_a_cpu_torch(env):
    extensions.torch(env, cuda=None)
    package(env, "ops", {MODULE: on_torch(runtime=None)})
    assert [f.id for f in findings(env)] == ["package-cpu-only"]
    package(env, "ops", {MODULE: on_torch()})
    first = findings(env)[0]
    text = " ".join([first.message, *first.evidence])
    assert first.severity == "error" and "ops 1.0 was built for CUDA, but" in text


def binaries(prefix, name, version, *tags):
    objects = {
        f"lib{name}_cuda{tag}.so": {"needs": [f"libcudart.so.{tag[:2]}"]} for tag in tags
    } | {f"lib{name}_cpu.so": {}}
    package(prefix, name, objects, version, ["torch"])


@pytest.mark.parametrize(
    ("name", "version", "tags", "fix"),
    [
        ("bitsandbytes", "0.46.0", "118 124 128", None),
        ("bitsandbytes", "0.41.0", "118 121", "bitsandbytes>0.41.0"),
        ("bitsandbytes", "0.46.0", "121 123 128", "export BNB_CUDA_VERSION=123"),
        ("bitsandbytes", "0.50.0", "121 128", None),
        ("unheard", "1.0", "121 130", None),
        ("unheard", "1.0", "117 118", "unheard>1.0"),
    ],
)
def test_a_binary_for_each_cuda(with_torch, name, version, tags, fix):
    binaries(with_torch, name, version, *tags.split())
    if fix is None:
        assert findings(with_torch) == []
    else:
        text = only(with_torch, "extension-no-binary")
        assert "has no binary for CUDA 12.4" in text and fix in text
        assert ", ".join(f"{tag[:2]}.{tag[2]}" for tag in tags.split()) in text


def test_the_variable_that_names_a_binary(with_torch, monkeypatch):
    binaries(with_torch, "bitsandbytes", "0.46.0", "121", "124")
    monkeypatch.setenv("BNB_CUDA_VERSION", "121")
    assert findings(with_torch) == []
    monkeypatch.setenv("BNB_CUDA_VERSION", "118")
    assert "unset BNB_CUDA_VERSION" in only(with_torch, "extension-no-binary")


def test_a_build_without_cuda(with_torch):
    plain = on_torch(runtime=None)
    package(with_torch, "text", {MODULE: plain})
    assert findings(with_torch) == []  # it has no other build
    plain["source"] += 'const char *said = "Not compiled with GPU support";'
    package(with_torch, "vision", {MODULE: plain})
    assert "--no-binary vision" in only(with_torch, "extension-cpu-only", "warning")


def test_a_build_for_another_python(with_torch):
    other = MODULE.replace("311", "310")
    package(with_torch, "ops", {other: on_torch(ABSENT), MODULE: on_torch()})
    assert findings(with_torch) == []
    package(with_torch, "ops", {other: on_torch()})
    assert "built for Python 3.10" in only(with_torch, "extension-mismatch")


def test_an_extension_with_no_framework(env):
    package(env, "ops", {MODULE: on_torch(runtime=None)})
    assert "needs torch, which is not" in only(env, "dependency-version", "warning")


def test_a_broken_framework_is_the_only_finding(with_torch):
    package(with_torch, "ops", {MODULE: on_torch(ABSENT, runtime=None)})
    (site(with_torch) / "torch/lib/libc10.so").unlink()
    assert "libc10.so" in only(with_torch, "library-missing")


def test_optional_parts_and_variants_are_no_alarm(with_torch):
    objects = {MODULE: on_torch(), "_sox.so": on_torch(more=["libsox.so"])}
    objects |= {f"_ffmpeg{n}.so": on_torch(more=[f"libavutil.so.{n}"]) for n in (4, 5)}
    objects |= {"libfor_torch24.so": on_torch(ABSENT), "libfor_torch25.so": on_torch()}
    guarded = "from . import _C\ntry:\n    from . import _sox\nexcept ImportError:\n    pass\n"
    package(with_torch, "audio", objects, texts={"__init__.py": guarded}, requires=["torch"])
    assert findings(with_torch) == []
    texts = {"__init__.py": "from .io import read", "io.py": "from audio import (\n _C,\n _sox)"}
    package(with_torch, "audio", objects, texts=texts, requires=["torch"])
    assert "conda-forge sox" in only(with_torch, "library-missing")


def test_variants_of_which_none_loads(with_torch):
    objects = {f"libcodec{n}.so": on_torch(more=[f"libavutil.so.{n}"]) for n in (4, 5)}
    package(with_torch, "codec", objects)
    assert "ffmpeg" in only(with_torch, "library-missing")
    library(with_torch / "lib/libavutil.so.5")
    assert findings(with_torch) == []


def test_a_plug_in_for_torch_in_a_package_of_its_own(env):
    objects = {"_core.so": {}, "ml/torch_ops.so": on_torch(ABSENT, runtime=None)}
    package(env, "shapes", objects, texts={"__init__.py": "from . import _core"})
    assert [f for f in findings(env) if f.severity != "info"] == []
    extensions.torch(env)
    assert "an optional part of shapes" in only(env, "optional-library-missing", "info")


def test_a_package_loads_its_own_libraries_by_path(with_torch):
    module = {"needs": ["libops.so"], "source": calling("helper", "from_global")}
    objects = {MODULE: module, "lib/libglobal.so": {"source": defining("from_global")}}
    for symbol, expected in ((extensions.PRESENT, []), (ABSENT, ["extension-mismatch"])):
        own = on_torch(symbol)
        own["source"] += defining("helper")
        package(with_torch, "ops", objects | {"lib/libops.so": own}, requires=["torch"])
        assert [f.id for f in findings(with_torch)] == expected


def test_parts_for_two_frameworks(with_torch):
    distribution(with_torch, "tensorflow-cpu", "2.10.0")
    kernel = "_ZN10tensorflow8OpKernelD2Ev"
    own = site(with_torch) / "tensorflow/libtensorflow_framework.so.2"
    library(own, source=defining(kernel), needs=["libm.so.6"])
    for symbol, count in ((kernel, 0), (f"{kernel}x", 1)):
        part = {"needs": [own.name], "source": calling(symbol)}
        package(with_torch, "horovod", {"torch/lib_v2.so": on_torch(), "tf/lib.so": part})
        errors = [f.message for f in findings(with_torch) if f.severity == "error"]
        assert errors == ["horovod 1.0 was built for another tensorflow-cpu than 2.10.0"] * count


def test_tensorrt_is_missing(env):
    package(env, "tensorrt-bindings", {"tensorrt.so": {"needs": ["libnvinfer.so.8"]}}, "8.6.1")
    text = only(env, "library-missing")
    assert "will not find libnvinfer.so.8" in text and "tensorrt==8.6.1.*" in text
    package(env, "tensorrt-libs", {"libnvinfer.so.8": {}}, "8.6.1")
    assert findings(env) == []


def test_the_environments_libstdcxx_is_too_old(with_torch):
    own = with_torch / "lib/libstdc++.so.6"
    module = on_torch("g", more=[versioned(own, "GLIBCXX_3.4.32")])
    package(with_torch, "ops", {MODULE: module})
    assert findings(with_torch) == []
    versioned(own, "GLIBCXX_3.4.26")
    record = json.dumps({"files": ["lib/libstdc++.so.6"]})
    write(with_torch / "conda-meta/libstdcxx-ng-9.1.0-0.json", record)
    text = only(with_torch, "library-too-old")
    assert "GLIBCXX_3.4.32" in text and "(libstdcxx-ng 9.1.0)" in text
    assert "libstdcxx-ng>=13.2" in text


def test_the_systems_libstdcxx_is_found_before_the_environments(with_torch, tmp_path):
    own = versioned(with_torch / "lib/libstdc++.so.6", "GLIBCXX_3.4.32")
    versioned(tmp_path / "system/libstdc++.so.6", "GLIBCXX_3.4.26")
    module = on_torch("g", more=[own]) | {"runpath": tmp_path / "system"}
    package(with_torch, "ops", {MODULE: module})
    assert f"export LD_PRELOAD={own}" in only(with_torch, "library-too-old")


def test_a_wheel_for_a_newer_glibc(with_torch, tmp_path):
    newer = versioned(tmp_path / "libdl.so.2", "GLIBC_2.99")
    package(with_torch, "ops", {MODULE: on_torch("g", more=[newer])})
    text = only(with_torch, "library-too-old")
    assert "GLIBC_2.99" in text and "--no-binary ops" in text


def test_a_symbol_that_the_frameworks_own_dependency_lost(with_torch):
    mkl = with_torch / "lib/libmkl_core.so"
    source = defining(extensions.PRESENT) + calling("iJIT_NotifyEvent")
    library(site(with_torch) / "torch/lib/libc10.so", needs=[mkl.name], source=source)
    library(mkl, source=defining("iJIT_NotifyEvent"))
    assert findings(with_torch) == []
    library(mkl)
    assert "undefined symbol: iJIT_NotifyEvent" in only(with_torch, "symbol-missing")


def test_a_function_that_the_driver_lacks(env):
    module = {"needs": ["libcuda.so.1"], "source": calling("cuTensorMapEncodeTiled")}
    package(env, "kernels", {MODULE: module})
    assert findings(env) == []  # with no driver here, that is not known
    library(env / "lib/libcuda.so.1", source=defining("cuTensorMapEncodeTiled", "cuInit"))
    assert "driver-too-old" not in [f.id for f in findings(env)]
    library(env / "lib/libcuda.so.1", source=defining("cuInit"))
    assert "driver-too-old" in [f.id for f in findings(env)]


@pytest.mark.parametrize(("start", "severity"), [("import images", "error"), ("", "warning")])
def test_a_library_that_a_dependency_lacks(with_torch, start, severity):
    package(with_torch, "ops", {MODULE: on_torch()}, "1", ["images"], {"__init__.py": start})
    package(with_torch, "images", {MODULE: {"needs": ["libGL.so.99"]}})
    package(with_torch, "unrelated", {MODULE: {"needs": ["libother.so.1"]}})
    write(site(with_torch) / "unrelated-1.0.dist-info/INSTALLER", "conda")  # nobody asked for it
    text = only(with_torch, "library-missing", severity)
    assert "images 1.0, which ops 1 needs, will not find libGL.so.99" in text and "libgl" in text
    library(with_torch / "lib/libGL.so.99")
    assert findings(with_torch) == []


def test_a_library_that_a_package_of_the_users_lacks(env):
    package(env, "opencv-python", {MODULE: {"needs": ["libGL.so.99"]}}, "4.8.0.76")
    text = only(env, "library-missing", "error")
    assert "uninstall opencv-python" in text and "opencv-python-headless==4.8.0.76" in text


def test_a_limit_counts_on_the_way_to_the_gpu(with_torch):
    distribution(with_torch, "helper", "2.0")
    distribution(with_torch, "plots", "1.0", requires=["helper~=1.19.2"])
    assert findings(with_torch) == []
    distribution(with_torch, "trainer", "1.0", requires=["torch", "helper~=1.19.2"])
    assert "install 'helper~=1.19.2'" in only(with_torch, "dependency-version", "warning")


def test_no_part_of_a_framework_gives_way(env):
    distribution(env, "jaxlib", "0.7.1"), distribution(env, "jax", "0.7.1")
    distribution(env, "bayes", "1.0", requires=["jax<0.5"])
    (found,) = (f for f in findings(env) if f.id == "dependency-version")
    assert found.fix.endswith("install 'bayes>1.0' jax==0.7.1 jaxlib==0.7.1")


def test_an_extra_that_another_package_rules_out_is_not_in_use(with_torch):
    distribution(with_torch, "kernels", "3.1")
    distribution(with_torch, "trainer", "1.0", requires=["torch", "kernels==1.0; extra == 'old'"])
    assert "kernels==1.0" in only(with_torch, "dependency-version", "warning")
    distribution(with_torch, "compiler", "1.0", requires=["kernels==3.1"])
    assert findings(with_torch) == []


def test_the_extras_of_a_frameworks_own_dependency_do_not_count(with_torch):
    distribution(with_torch, "torch", "2.5.1", requires=["ops"])
    package(with_torch, "ops", {MODULE: on_torch()}, requires=["torch>=2.6; extra == 'torch'"])
    assert findings(with_torch) == []


def test_one_extra_that_fits_is_enough(with_torch):
    stated = ["torch>=2.6; extra == 'new'", "torch<2.6; extra == 'old'"]
    distribution(with_torch, "trainer", "1.0", requires=stated)
    assert findings(with_torch) == []


def test_the_limit_of_an_extra_moves_its_package_and_not_the_framework(with_torch):
    distribution(with_torch, "models", "4.5", requires=["torch>=2.6; extra == 'torch'"])
    assert "'models[torch]<4.5' torch==2.5.1" in only(with_torch, "dependency-version", "warning")


@pytest.mark.parametrize(("version", "belongs"), [("0.2.1", False), ("0.1.1", True)])
def test_a_companion_of_another_release(with_torch, version, belongs):
    distribution(with_torch, "torchcodec", version)
    if belongs:
        assert findings(with_torch) == []
    else:
        assert "'torchcodec==0.1.*'" in only(with_torch, "dependency-version", "error")


@pytest.mark.parametrize(("version", "count"), [("0.6.0", 0), ("0.7.0", 1)])
def test_a_companion_in_plain_python_goes_with_any_release(version, count):
    assert len(list(companions.mismatches({"torch": "1.4.0", "torchtext": version}))) == count


def test_a_folder_of_the_frameworks_own_wheel_is_no_package(with_torch):
    library(site(with_torch) / "functorch" / MODULE, **on_torch(ABSENT))
    assert "functorch" in only(with_torch, "extension-mismatch", "error")
    with open(site(with_torch) / "torch-2.5.1.dist-info/RECORD", "a") as record:
        record.write(f"\nfunctorch/{MODULE},,\n")
    assert findings(with_torch) == []


def test_a_known_limit(env):
    distribution(env, "tensorflow-cpu", "1.14.0")
    info = distribution(env, "protobuf", "3.20.3")
    assert [f.id for f in findings(env)] == ["package-cpu-only"]
    info.rename(info.with_name("protobuf-4.21.0.dist-info"))
    (found,) = (f for f in findings(env) if f.severity == "error")
    assert "needs protobuf<3.21, but protobuf 4.21.0" in " ".join([found.message, *found.evidence])


def test_a_known_limit_of_one_channels_builds(with_torch):
    write(with_torch / "conda-meta/mkl-2025.0.0-0.json", "{}")
    record = write(with_torch / "conda-meta/pytorch-2.5.1-cuda126_mkl_py311_0.json", "{}")
    assert findings(with_torch) == []
    record.rename(record.with_name("pytorch-2.5.1-py3.11_cuda12.4_cudnn9.1.0_0.json"))
    assert "torch 2.5.1 needs mkl<2024.1" in only(with_torch, "dependency-version")


def test_any_module_that_was_compiled_for_numpy_1(with_torch):
    distribution(with_torch, "numpy", "2.1.0")
    for asked, count in (("numpy._core._multiarray_umath", 0), ("", 1)):
        module = on_torch()
        module["source"] += f'char *s[] = {{"_ARRAY_API", "numpy.core.multiarray", "{asked}"}};'
        package(with_torch, "ops", {MODULE: module})
        assert len(findings(with_torch)) == count
    assert "'numpy<2'" in only(with_torch, "dependency-version")


def test_the_parts_of_jax_must_agree(env):
    def errors():
        return [f.message for f in findings(env) if f.id == "dependency-version"]

    distribution(env, "jaxlib", "0.6.2")
    distribution(env, "jax", "0.6.2", requires=["jaxlib<=0.6.2,>=0.6.2"])
    assert errors() == []
    distribution(env, "jax", "0.6.2", requires=["jaxlib<=0.6.1"])
    assert errors() == ["jax 0.6.2 needs jaxlib<=0.6.1, but jaxlib 0.6.2 is installed"]
    distribution(env, "jax", "0.6.2")
    distribution(env, "jax-cuda12-pjrt", "0.6.0")
    assert "needs jax-cuda12-pjrt==0.6.2" in errors()[0]


def test_a_static_runtime_that_is_too_new_for_the_driver(env):
    source = 'char large[300000] = {1}; char code[8] __attribute__((section(".nv_fatbin"))) = {0};'
    for wheel, count in (("nvidia-nccl-cu12", 0), ("nvidia-nccl-cu13", 1)):
        package(env, "boost", {"libboost.so": {"source": source}}, requires=[wheel])
        found = findings(env, machine("535.104.05", described=True))
        assert [f.id for f in found if f.severity == "error"] == ["driver-too-old"] * count


def test_triton_needs_a_driver_for_its_ptxas_and_a_c_compiler(env, monkeypatch):
    distribution(env, "triton", "3.1.0")
    said = 'const char *s = "Cuda compilation tools, release 12.4, V12.4.99";'
    library(site(env) / "triton/backends/nvidia/bin/ptxas", source=said)
    assert findings(env, machine("535.104.05", described=True)) == []
    text = only(env, "driver-too-old", "warning", machine("470.82.01", described=True))
    assert "compiles for CUDA 12.4" in text
    monkeypatch.setenv("PATH", "/nowhere")
    assert "needs a C compiler" in only(env, "compiler-missing", "warning")


@pytest.mark.parametrize(
    ("release", "cudnn", "is_too_new"),
    [("1.5.0", "7.0.5", False), ("1.5.0", "7.3.1", True), ("1.8.0", "7.3.1", False)],
)
def test_early_tensorflow_needs_its_own_minor_cudnn(env, release, cudnn, is_too_new):
    distribution(env, "tensorflow-gpu", release)
    module = site(env) / "tensorflow/python/_pywrap_tensorflow_internal.so"
    library(module, needs=["libcudart.so.9.0", "libcudnn.so.7"])
    standins.toolkit(env, "9.0.176", nvcc=False, lib="lib")
    standins.cudnn(env, cudnn, lib="lib")
    if is_too_new:
        assert "needs exactly cuDNN 7.0, and gets 7.3.1" in only(env, "library-too-new")
    else:
        assert findings(env) == []


def test_the_entry_that_mpirun_adds_is_not_the_users(env, tmp_path, monkeypatch):
    mpi = standins.mpi(tmp_path / "openmpi")
    write(mpi / "conda-meta/history", "")
    monkeypatch.setenv("PATH", f"{mpi}/bin:/usr/bin:/bin")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{mpi}/lib:{mpi}/lib")
    assert "conda-lib-on-path" in [f.id for f in findings(env)]
    monkeypatch.setenv("OMPI_COMM_WORLD_RANK", "0")
    assert findings(env) == []


@pytest.mark.parametrize(
    ("table", "loads"),
    [
        ("", False),
        ('    libs = {\n        "nvjitlink": "libnvJitLink.so.*[0-9]",\n    }\n', True),
        ('    libs = [\n        ("nvjitlink", "libnvJitLink.so.*[0-9]"),\n    ]\n', True),
    ],
)
def test_torch_loads_its_wheels_by_path_when_the_loader_fails(
    with_torch, tmp_path, monkeypatch, table, loads
):
    write(site(with_torch) / "torch/__init__.py", f"def _preload_cuda_deps():\n{table}")
    library(tmp_path / "old/libnvJitLink.so.12")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "old"))
    assert [f.id for f in findings(with_torch)] == ([] if loads else ["library-mixed"])


def test_pythons_own_symbols_count_only_where_it_can_be_read(with_torch):
    package(with_torch, "ops", {"_C.so": on_torch("_PyObject_FastCallDict")})
    assert findings(with_torch) == []  # this `python` only starts the real one
    for symbols, count in ((["_PyObject_FastCallDict"], 0), ([], 1)):
        source = defining("Py_Initialize", *symbols)
        library(with_torch / "bin/python3.11", source=source, rpath="$ORIGIN/../lib")
        assert [f.id for f in findings(with_torch)] == ["symbol-missing"] * count
