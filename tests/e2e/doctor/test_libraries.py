"""Each kind of fault of the environment and the loader, beside its healthy twin."""

import shutil

import pytest

from tests.support import standins
from tests.support.standins import extension, library, link, site, write


@pytest.fixture
def env(machine):
    return machine.environment("e")


def test_a_missing_library_is_one_finding_whose_fix_works(lab):
    found = lab.only("library-missing", "error", "tf14")
    assert "libtensorflow_framework.so" in found["text"]
    lab.paste(found["fix"])
    assert lab.findings("tf14") == {}


def test_the_wrong_cudnn_is_named_with_the_options_in_force(lab):
    standins.cudnn(lab.local / "cudnn-8.0-linux-x64-v7", "7.0.5")
    said = lab("bind", "tf14", "--cuda", "8.0", "--cudnn", "7.0", "--prepend-bin").err
    assert "will not find libcudnn.so.6" in said
    found = lab.only("library-missing", "error", "tf14")
    assert found["message"] == "libcudnn.so.6 will not be found" and "7.0.5" in found["text"]
    assert found["fix"] == "cudaenv bind tf14 --cuda 8.0 --cudnn 6.0 --prepend-bin"
    lab.cures(found, "tf14")


def test_fix_asks_first_and_checks_again(lab):
    assert "add --yes" in lab("doctor", "tf14", "--fix", code=1).err
    assert lab.binding("tf14") is None
    assert "cudaenv bind tf14" in lab("doctor", "tf14", "--fix", "--yes").err
    assert lab.binding("tf14") == {"cuda": "8.0.61", "cudnn": "6.0.21"}


def test_a_fix_that_fails_still_gives_the_report(machine, env):
    standins.tensorflow_2(env)
    result = machine("doctor", "e", "--fix", "--yes", code=1)
    assert "no conda" in result.err and "[library-missing]" in result.out


def test_bind_infers_and_says_why(lab):
    assert "tensorflow-gpu 1.4.0 needs libcudnn.so.6" in lab("bind", "tf14").out
    assert lab.binding("tf14") == {"cuda": "8.0.61", "cudnn": "6.0.21"}


def test_a_rebind_that_breaks_what_loads_is_refused(lab):
    lab("bind", "tf14")
    said = lab.fails("bind", "tf14", "--cuda", "10")
    assert "libcublas.so.8.0" in said and "--cuda 8.0 --cudnn 6.0" in said
    lab("bind", "tf14", "--cuda", "10", "--force")
    assert lab.binding("tf14")["cuda"] == "10.0.130"


def test_needs_that_conflict_are_both_named(lab):
    extension(lab.envs / "tf14", "newer", ["libcudart.so.10.0"])
    for text in (lab.fails("bind", "tf14"), lab.only("needs-conflict", "error", "tf14")["text"]):
        assert "tensorflow-gpu 1.4.0 needs" in text and "newer 1.0 needs" in text


def test_an_environment_with_its_own_cuda_needs_no_binding(machine, env):
    standins.torch(env)
    assert "needs no binding" in machine("bind", "e").out
    assert machine.binding("e") is None and machine.findings("e") == {}


def test_own_libraries_out_of_reach_are_bound_with_no_download(machine, env):
    extension(env, "whisper", ["libcudart.so.12"])
    standins.wheel(env, "cuda_runtime", "12.4.127", "libcudart.so.12")
    found = machine.only("library-out-of-reach", "error", "e")
    assert "nvidia/cuda_runtime/lib" in found["text"] and found["fix"] == "cudaenv bind e"
    machine.paste(found["fix"])
    assert machine.findings("e") == {}


def test_cublas_outside_the_10_1_tree_is_reached(machine, env):
    root = standins.toolkit(machine.root / "usr/local/cuda-10.1", "10.1.243")
    standins.chain(machine.root / "usr/lib64", "libcublas", "10", "10.2.1.243")
    extension(env, "old", ["libcublas.so.10"])
    machine("bind", "e", "--cuda", root)
    assert machine.findings("e") == {}


def split_cudnn(folder, version="9.1.0", parts=True):
    front = library(
        folder / f"libcudnn.so.{version}", "libcudnn.so.9", source='char *s="libcudnn_";'
    )
    link(folder / "libcudnn.so.9", front.name)
    names = "graph ops cnn adv heuristic engines_precompiled engines_runtime_compiled"
    for part in names.split() if parts else ():
        standins.chain(folder, f"libcudnn_{part}", "9", version)


def test_what_is_opened_late_is_foreseen(machine, env):
    extension(env, "whisper", ["libcudnn.so.9"])
    split_cudnn(env / "lib", parts=False)
    assert "opened late" in machine.only("library-missing", "error", "e")["text"]
    split_cudnn(env / "lib")
    assert machine.findings("e") == {}


def test_parts_of_two_cudnns_do_not_mix(machine, env):
    extension(env, "whisper", ["libcudnn.so.9"])
    split_cudnn(env / "lib", parts=False)
    split_cudnn(machine.root / "site", "9.5.0")
    found = machine.only(
        "library-mixed", "error", "e", env={"LD_LIBRARY_PATH": machine.root / "site"}
    )
    assert found["message"] == "cuDNN 9.1.0 would load parts of cuDNN 9.5.0"


def test_a_missing_profiler_is_a_warning(lab):
    shutil.rmtree(lab.local / "cuda-8.0/extras")
    lab("bind", "tf14")
    assert "libcupti.so.8.0" in lab.only("optional-library-missing", "warning", "tf14")["text"]


def for_arm(path):
    data = bytearray(path.read_bytes())
    data[18] = 183 if data[18] == 62 else 62
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda path: link(path, "gone"), "broken symbolic link"),
        (lambda path: link(path, path.name), "loop"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "incomplete"),
        (lambda path: path.write_text("version 1 of a pointer file"), "ELF"),
        (for_arm, "built for"),
    ],
)
@pytest.mark.sampled
def test_an_unusable_file(machine, env, damage, said):
    extension(env, "pkg", ["libcudart.so.12"])
    path = library(env / "lib/libcudart.so.12")
    assert machine.findings("e") == {}
    damage(path)
    found = machine.only("library-unusable", "error", "e")
    assert said in found["message"] and "lib/libcudart.so.12" in found["text"]
    machine.toolkit("12.4.127")
    machine.cures(machine.only("library-unusable", "error", "e"), "e")


def test_a_library_linked_under_anothers_name(lab):
    folder = lab.local / "cuda-8.0/lib64"
    for path in folder.parent.glob("*/*cudnn*"):
        path.unlink()
    link(folder / "libcudnn.so.6", library(folder / "libcudnn.so.7"))
    path = {"LD_LIBRARY_PATH": f"{folder}:{folder}/../extras/CUPTI/lib64"}
    found = lab.only("library-mislabelled", "error", "tf14", env=path)
    assert "is really libcudnn.so.7" in found["text"]
    standins.cudnn(lab.local / "cudnn-8.0-linux-x64-v6.0")
    lab.cures(lab.only("library-mislabelled", "error", "tf14", env=path), "tf14", env=path)


def jax(env, cudnn):
    requires = ["nvidia-cudnn-cu12>=8.9"]
    standins.distribution(env, "jax-cuda12-plugin", "0.4.25", requires=requires)
    library(site(env) / "jax_plugins/xla_cuda12/xla_cuda_plugin.so", runpath="$ORIGIN/../../own")
    standins.toolkit(site(env), "12.3.101", lib="own")
    library(site(env) / "own/libcupti.so.12"), library(site(env) / "own/libnccl.so.2")
    standins.cudnn(site(env), cudnn, lib="own")
    write(env / "nvvm/libdevice/libdevice.10.bc", ""), write(env / "bin/ptxas", "")


def test_a_sites_cudnn_wins_over_the_environments(machine, env):
    jax(env, "8.9.7")
    assert machine.findings("e") == {}
    folder = standins.cudnn(machine.root / "site", "8.0.5") / "lib64"
    write(machine.home / ".bashrc", f"# mine\nexport LD_LIBRARY_PATH={folder}:$LD_LIBRARY_PATH\n")
    found = machine.only("library-shadowed", "error", "e", env={"LD_LIBRARY_PATH": folder})
    assert "needs cuDNN 8.9, and gets 8.0.5" in found["text"] and ".bashrc:2" in found["text"]
    machine.paste(found["fix"])
    assert machine.paste(". ~/.bashrc; echo $LD_LIBRARY_PATH").out == "\n"


def test_a_cudnn_too_old_for_its_user(machine, env):
    jax(env, "8.5.0")
    standins.cudnn(machine.local / "cudnn-linux-x86_64-8.9.7.29_cuda12-archive", "8.9.7")
    found = machine.only("library-too-old", "error", "e")
    assert "gets 8.5.0" in found["text"]
    machine.cures(found, "e")


def test_a_missing_symbol_version(machine, env):
    def stdcxx(folder, version):
        script = write(machine.root / f"{version}.map", f"{version} {{ global: *; }};")
        flags = [f"-Wl,--version-script={script}"]
        return library(folder / "libstdc++.so.6", source="void f(void) {}", flags=flags)

    new = stdcxx(env / "lib", "GLIBCXX_3.4.99")
    library(env / "lib/libnccl.so.2", needs=[new], source="void f(void); void g(void) { f(); }")
    extension(env, "pkg", ["libnccl.so.2"])
    assert machine.findings("e") == {}
    stdcxx(env / "lib", "GLIBCXX_3.4.1")
    assert "GLIBCXX_3.4.99" in machine.only("library-too-old", "error", "e")["message"]


def test_the_environments_own_toolkit_beats_the_binding(machine, env):
    extension(env, "pkg", ["libcudart.so.11.0"])
    standins.toolkit(env, "11.2.152", nvcc=False, lib="lib")
    machine.toolkit("11.8.89")
    assert "instead of the binding's" in machine("bind", "e", "--cuda", "11.8").err
    assert "by RPATH" in machine.only("library-shadowed", "error", "e")["text"]
    (answer,) = machine("why", "e", "cudart", "--json").json["libraries"]
    assert (answer["version"], answer["rule"]) == ("11.2.152", "RPATH of python3.11")
    assert answer["passed_over"][0]["reason"] == "the binding, on LD_LIBRARY_PATH"


def test_an_older_nvjitlink_under_wheels(machine, env):
    standins.torch(env)
    old = standins.chain(machine.toolkit("12.0.107") / "lib64", "libnvJitLink", "12", "12.0.76")
    said = machine.fails("bind", "e", "--cuda", "12.0")
    assert "libnvJitLink.so.12" in said and "--build-only" in said
    machine("bind", "e", "--cuda", "12.0", "--force")
    found = machine.only("library-mixed", "error", "e")
    assert str(old) in found["text"] and "cusparse/lib/libcusparse.so.12" in found["text"]
    machine("doctor", "e", "--fix", "--yes")
    assert machine.findings("e") == {} and machine("status", "e", "--json").json["build_only"]


def test_two_runtimes_under_horovod(machine, env):
    standins.torch(env)
    extension(env, "horovod", ["libcudart.so.12"], requires=["torch"])
    assert machine.findings("e") == {}
    library(env / "lib/libcudart.so.11.0")
    extension(env, "horovod", ["libcudart.so.11.0"], requires=["torch"])
    assert "two CUDA runtimes" in machine.only("runtime-mixed", "error", "e")["message"]


def test_mpirun_must_belong_to_the_linked_mpi(machine, env):
    standins.mpi(machine.local / "openmpi"), standins.mpi(machine.local / "mpich", "4.1.2", "12")
    extension(env, "mpi4py", ["libmpi.so.40"], runpath=machine.local / "openmpi/lib")
    path = {"PATH": f"{machine.local}/mpich/bin:{machine.variables['PATH']}"}
    found = machine.only("mpi-mismatch", "error", "e", env=path)
    machine.paste(found["fix"])
    assert machine.findings("e", env=path) == {} and machine.sh("e", "mpirun") == "mpirun 4.1.5"


def test_nccl_and_mpi_are_inferred_and_offered_to_builds(machine, env):
    machine.toolkit("12.4.127"), standins.nccl(machine.local / "nccl_2.18.3-1+cuda12.2_x86_64")
    standins.mpi(machine.local / "openmpi"), standins.mpi(machine.local / "mpich", "4.1.2", "12")
    extension(env, "horovod", ["libcudart.so.12", "libnccl.so.2", "libmpi.so.40"])
    machine("bind", "e")
    assert machine.binding("e") == {"cuda": "12.4.127", "nccl": "2.18.3", "mpi": "4.1.5"}
    machine.sh("e", "ls $HOROVOD_NCCL_HOME/include/nccl.h $MPI_HOME/include/mpi.h $MPICC")
    assert machine.findings("e") == {}


def test_a_header_of_another_version(lab):
    standins.cudnn(lab.local / "cuda-8.0", "6.0.21", header="5.1.10")
    lab("bind", "tf14")
    assert "5.1.10" in lab.only("header-mismatch", "warning", "tf14")["text"]


def test_a_cpu_only_build(machine, env):
    standins.torch(env, cuda=None)
    assert "torch 2.5.1" in machine.only("package-cpu-only", "warning", "e")["message"]


def test_two_distributions_that_own_the_same_files(machine, env):
    standins.distribution(env, "onnxruntime-gpu", "1.16.3")
    library(site(env) / "onnxruntime/capi/libonnxruntime_providers_cuda.so")
    assert machine.findings("e") == {}
    standins.distribution(env, "onnxruntime", "1.16.3")
    assert "onnxruntime-gpu==1.16.3" in machine.only("package-conflict", "error", "e")["fix"]


def test_a_package_from_outside_shadows_the_environments(machine, env):
    standins.torch(env)
    write(machine.home / ".local/lib/python3.11/site-packages/torch/__init__.py", "")
    found = machine.only("package-shadowed", "error", "e")
    assert ".local" in found["text"]
    machine.cures(found, "e")


def test_damaged_input_is_a_finding_and_the_rest_goes_on(lab):
    prefix = lab.envs / "tf14"
    extension(prefix, "broken", []).write_bytes(b"\x7fELF\x02\x01")
    (site(prefix) / "nameless.dist-info").mkdir()
    link(site(prefix) / "loop", "loop")
    found = lab.findings("tf14")
    assert set(found) == {"library-missing", "file-unreadable"}
    assert len(found["file-unreadable"]["evidence"]) == 2


def test_why_covers_the_unneeded_the_missing_and_the_mistyped(lab):
    assert "will not be found" in lab("why", "tf14", "cudnn").out
    lab("bind", "other", "--cuda", "10")
    assert "cuda-10.0/lib64/libcudnn.so.7.6.5" in lab("why", "other", "cuDNN").out
    assert "Did you mean cudnn" in lab.fails("why", "other", "cudn")


def test_cupy_loads_nvrtcs_builtins_from_beside_it(machine, env):
    standins.distribution(env, "cupy-cuda12x", "14.2.0", requires=["cuda-pathfinder"])
    standins.wheel(env, "cuda_nvrtc", "12.4.127", "libnvrtc.so.12")
    builtins = standins.wheel(env, "cuda_nvrtc", "12.4.127", "libnvrtc-builtins.so.12.4")
    assert "will not be found" in machine("why", "e", "nvrtc-builtins").out
    write(site(env) / "cuda/pathfinder/_dynamic_libs/load_dl_linux.py", "# libnvrtc-builtins")
    assert str(builtins) in machine("why", "e", "nvrtc-builtins").out


def mxnet(env):
    standins.distribution(env, "mxnet-cu100", "1.5.0")
    library(site(env) / "mxnet/libmxnet.so", needs=["libcudart.so.10.0"])


def paddle(env):
    standins.distribution(env, "paddlepaddle-gpu", "1.8.5")
    write(site(env) / "paddle/version.py", "cuda_version = '10.0'\ncudnn_version = '7.6.5'\n")


def nvidia_tensorflow(env):
    standins.distribution(env, "nvidia-tensorflow", "1.15.5")
    config = "tensorflow_core/include/external/local_config_cuda/cuda/cuda/cuda_config.h"
    write(site(env) / config, '#define TF_CUDA_VERSION "10.0"\n#define TF_CUDNN_VERSION "7"\n')


def cupy(env):
    standins.distribution(env, "cupy-cuda100", "7.8.0")
    library(site(env) / "cupy/cuda/cublas.so", needs=["libcublas.so.10.0"])


def conda_package(env):
    library(env / "lib/libfaiss.so", needs=["libcublas.so.10.0"])
    record = '{"depends": ["cudatoolkit >=10"], "files": ["lib/libfaiss.so"]}'
    write(env / "conda-meta/libfaiss-1.6-0.json", record)


def ctranslate2(env):
    standins.distribution(env, "ctranslate2", "3.0")
    engine = site(env) / "ctranslate2.libs/libctranslate2-0123abcd.so.3"
    library(engine, source='char name[] = "libcublas.so.10.0";')
    library(site(env) / "ctranslate2/_ext.so", needs=[engine.name], rpath=engine.parent)


@pytest.mark.parametrize(
    "install", [ctranslate2, mxnet, paddle, nvidia_tensorflow, cupy, conda_package]
)
@pytest.mark.sampled
def test_each_reader_leads_bind_to_the_right_toolkit(lab, install):
    standins.chain(lab.local / "cuda-10.0/lib64", "libnvrtc", "10.0", "10.0.130")
    install(lab.envs / "other")
    assert lab.findings("other")["library-missing"]["severity"] == "error"
    lab("bind", "other")
    assert lab.binding("other")["cuda"] == "10.0.130"
    assert all(f["severity"] == "info" for f in lab.findings("other").values())
