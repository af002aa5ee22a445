"""What a binding for building chooses, holds and says."""

import pytest

from cudaenv.binding import binding_lock, plan, proposal, resolve, specs
from cudaenv.binding.resolve import ResolverInput
from cudaenv.components import discovery
from cudaenv.environments.conda import CondaEnvironment
from cudaenv.errors import CudaenvError, UsageError
from cudaenv.model import Kind, Request
from cudaenv.workflows import warnings
from tests.support import plain_toolchain
from tests.support.plain_components import V, addon, gcc, need, toolkit
from tests.support.plain_toolchain import context, torch, wheels
from tests.support.standins import write

BUILD = Request(build_only=True, gpus=("H100",))


@pytest.fixture
def env(tmp_path):
    write(tmp_path / "env/conda-meta/history", "")
    return tmp_path / "env"


@pytest.fixture
def compiler(tmp_path):
    return toolkit(tmp_path / "12.4", "12.4.127", cublas=False, gcc_limit=13)


def named(request=BUILD, **wanted):
    return request._replace(wanted={Kind(name): text for name, text in wanted.items()})


def choose(build, components, request=BUILD, needs=()):
    given = ResolverInput(components, needs, build.installed.built_with, None, build)
    return resolve.choose(request, given)


def propose(build, components, request=BUILD):
    chosen = {component.kind: component for component in components}
    return proposal.make(CondaEnvironment(build.installed.prefix), request, chosen, build)


def said(build, components, request=BUILD):
    environment, chosen = CondaEnvironment(build.installed.prefix), {c.kind: c for c in components}
    made = propose(build, components, request)
    notes = warnings.of_toolchain(environment, request, made, chosen, build)
    return "\n".join(f"{note.level}: {note.message}\n{note.hint}" for note in notes)


@pytest.mark.parametrize(
    ("names", "minimal", "libraries"),
    [
        ("cublas cusparse cusolver curand", True, ()),
        ("cublas cusparse cusolver", True, ("curand",)),
        ("cublas", False, ()),
    ],
)
def test_only_what_the_wheels_lack_is_fetched(tmp_path, env, names, minimal, libraries):
    torch(env), wheels(env, names.split())
    (missing,) = choose(context(tmp_path), []).missing
    assert (missing.request.minimal, missing.request.libraries) == (minimal, libraries)


def test_the_wheels_complete_a_bare_compiler(tmp_path, env, compiler):
    torch(env), wheels(env)
    build = context(tmp_path)
    names = propose(build, [compiler]).view.names
    assert {"include/cusparse.h", "lib64/libcurand.so", "lib64/libcurand.so.10"} <= names
    assert "include/__init__.py" not in names
    assert not choose(build, [compiler]).missing and said(build, [compiler]) == ""
    assert "include/cusparse.h" not in propose(build, [compiler], Request()).view.names


def test_wheels_of_another_major_version_stay_out(tmp_path, env, compiler):
    torch(env), wheels(env, major=11)
    build = context(tmp_path)
    assert "include cublas_v2.h, cusparse.h, cusolverDn.h" in said(build, [compiler])
    (missing,) = choose(build, [compiler]).missing
    assert missing.request.label == "CUDA 12.4" and not missing.request.minimal


def test_a_bound_cudnn_is_not_mixed_with_a_wheels(tmp_path, env, compiler):
    site = torch(env).parent
    write(site / "nvidia_cudnn_cu12-9.1.0.dist-info/METADATA", "")
    write(site / "nvidia/cudnn/include/cudnn_graph.h", "")
    cudnn, build = addon(tmp_path / "cudnn", Kind.CUDNN, "8.9.7"), context(tmp_path)
    assert "include/cudnn_graph.h" in propose(build, [compiler]).view.names
    assert "include/cudnn_graph.h" not in propose(build, [compiler, cudnn]).view.names


@pytest.mark.parametrize(("nvcc", "counts"), [("13.0.88", True), ("13.2.51", False)])
def test_an_nvcc_from_a_wheel_counts_if_it_is_of_the_runtimes_release(tmp_path, env, nvcc, counts):
    site = torch(env, "13.0").parent
    for name in (f"nvidia_cuda_nvcc-{nvcc}", "nvidia_cuda_runtime-13.0.96"):
        write(site / f"{name}.dist-info/METADATA", "")
    for name in ("bin/nvcc", "lib/libcudart.so.13", "include/cuda_runtime_api.h", "include/crt/a"):
        write(site / "nvidia/cu13" / name, "")
    choice = choose(context(tmp_path), discovery.own_components(env))
    assert (Kind.CUDA in choice.components) is counts


def test_a_folder_with_no_nvcc_is_refused(tmp_path, env):
    libraries = toolkit(tmp_path / "cuda", nvcc=False)
    with pytest.raises(CudaenvError, match="cannot compile: it lacks nvcc"):
        choose(context(tmp_path), [], named(cuda=str(libraries.path)))


@pytest.mark.parametrize(("system", "added"), [("11.4.0", None), ("13.2.0", "11.2.0")])
def test_a_gcc_is_added_only_if_the_systems_will_not_do(tmp_path, env, system, added):
    here = [
        toolkit(tmp_path / "cuda"),
        *(gcc(tmp_path / v, v) for v in ("9.5.0", "11.2.0", "12.3.0")),
    ]
    chosen = choose(context(tmp_path, system), here, named(cuda="11.8")).components.get(Kind.GCC)
    assert (chosen and str(chosen.version)) == added


@pytest.mark.parametrize("system", [{"gcc": "14.2.0"}, {"gcc": None}, {"glibc_minor": 41}])
def test_a_gcc_is_asked_for_with_the_toolkit(tmp_path, env, system):
    _, missing = choose(context(tmp_path, **system), [], named(cuda="12.0")).missing
    assert missing.request.label == "gcc 12" and missing.request.newest_glibc <= V("2.40")


def test_no_gcc_is_fetched_for_a_toolkit_that_is_only_to_run(tmp_path, env):
    here, build = [toolkit(tmp_path / "cuda")], context(tmp_path, "14.2.0")
    assert not choose(build, here, Request(), [need("libcudart.so.11.0")]).missing


def test_where_no_gcc_can_be_had_it_fails_before_any_download(tmp_path, env):
    with pytest.raises(CudaenvError, match="conda-forge has none: nvcc 9"):
        choose(context(tmp_path), [], named(cuda="9.0"))
    assert choose(context(tmp_path), [], named(cuda="9.0", gcc="none")).missing


def test_cc_is_judged_since_pytorch_passes_it_to_nvcc(tmp_path, env, compiler):
    torch(env), wheels(env)
    other = plain_toolchain.compiler(tmp_path / "other/gcc", "14.2.0")
    text = said(context(tmp_path, CC=f"ccache {other}"), [compiler])
    assert "up to 13, and would get 14.2.0" in text and "by CC" in text and "--gcc 13" in text


def test_no_gcc_is_fetched_against_a_variable_that_would_win_anyway(tmp_path, env, compiler):
    other = plain_toolchain.compiler(tmp_path / "other/g++", "14.2.0")
    build = context(tmp_path, NVCC_PREPEND_FLAGS=f"-ccbin={other}")
    assert not choose(build, [compiler], named(cuda="12.4")).missing
    for bound in ([compiler], [compiler, gcc(tmp_path / "gcc")]):
        assert "Your own NVCC_PREPEND_FLAGS wins" in said(build, bound)


def test_an_nvcc_of_another_major_version_is_named(tmp_path, env, compiler):
    torch(env, "13.0")
    text = said(context(tmp_path), [compiler])
    assert "nvcc 12.4, but torch 2.5.1 was built with CUDA 13.0" in text and "--cuda 13.0" in text


def test_a_gpu_that_nvcc_cannot_target_is_named(tmp_path, env):
    old, new = (toolkit(tmp_path / v, v) for v in ("11.3.109", "13.0.96"))
    build = context(tmp_path, "9.5.0")
    text = said(build, [old], BUILD._replace(gpus=("RTX 4090",)))
    assert "nvcc 11.8 is the first" in text and "8.6+PTX" in text and "--cuda 11.8" in text
    assert "nvcc 12.9 is the last" in said(build, [new], BUILD._replace(gpus=("V100",)))


def test_with_no_gpu_and_no_option_bind_says_so(tmp_path, env, compiler):
    request = Request(build_only=True)
    assert "note: no GPU targets" in said(context(tmp_path), [compiler], request)
    torch(env), wheels(env)
    assert "--gpu NAME" in said(context(tmp_path), [compiler], request)
    assert said(context(tmp_path, TORCH_CUDA_ARCH_LIST="8.0"), [compiler], request) == ""


def test_the_users_targets_win_and_are_judged(tmp_path, env, compiler):
    torch(env), wheels(env)
    build = context(tmp_path, TORCH_CUDA_ARCH_LIST="7.5")
    after = plan.apply(propose(build, [compiler]).binding.plan, build.variables)
    assert (after["TORCH_CUDA_ARCH_LIST"], after["CUDAARCHS"]) == ("7.5", "90")
    assert "will not run on H100" in said(build, [compiler])


def test_an_unknown_gpu_lists_near_names():
    with pytest.raises(UsageError) as error:
        specs.normalised(Request(gpus=("A100, RTX 4099",)))
    assert "RTX 4090" in error.value.hint


def test_build_only_sets_nothing_that_a_running_program_reads(tmp_path, env, compiler):
    write(compiler.path / "nvvm/libdevice/libdevice.10.bc", "")
    after = plan.apply(propose(context(tmp_path), [compiler]).binding.plan, {})
    assert not {"LD_LIBRARY_PATH", "XLA_FLAGS", "CUDA_ROOT", "PATH", "LDFLAGS"} & set(after)
    assert after["LD_RUN_PATH"] == f"{env}/etc/cudaenv/current/lib64"


def test_ldflags_is_set_only_where_there_is_a_python(tmp_path, env, compiler):
    def has_flags():
        return "LDFLAGS" in plan.apply(propose(context(tmp_path), [compiler]).binding.plan, {})

    assert not has_flags()
    torch(env), wheels(env)
    assert has_flags()


def test_the_stubs_serve_the_linker_and_not_the_loader(tmp_path, env, compiler):
    write(compiler.path / "lib64/stubs/libcuda.so", "")
    after = plan.apply(propose(context(tmp_path), [compiler], Request()).binding.plan, {})
    view = after["CUDA_HOME"]
    assert after["LIBRARY_PATH"] == f"{view}/lib64:{view}/lib64/stubs"
    assert after["LD_LIBRARY_PATH"] == f"{view}/lib64"


@pytest.mark.parametrize("request_", [Request(), BUILD, Request(for_building=True)])
def test_the_lockfile_holds_it_all(tmp_path, env, compiler, request_):
    binding = propose(context(tmp_path), [compiler], request_).binding
    path = write(tmp_path / "lock", binding_lock.dumps(binding))
    assert binding_lock.read(path) == binding
