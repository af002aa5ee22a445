"""Libraries that are missing or wrong, and the packages that need them."""

from pathlib import Path

import pytest

from cudaenv.doctor.checks import missing, packages, runtime_conflicts, shadowing
from cudaenv.doctor.facts.values import (
    OutsidePackage,
    PackageFacts,
    Suggestion,
    Suggestions,
)
from cudaenv.doctor.fixes.steps import (
    Bind,
    CondaCommand,
    Pip,
    RenameFile,
    SetVariable,
    is_automatic,
)
from cudaenv.loader import ld_so
from cudaenv.model import Kind, Problem
from cudaenv.packages.package import Importance
from cudaenv.packages.site import Distribution
from tests.support.facts import (
    CUDA_12,
    PREFIX,
    SITE,
    SUGGESTIONS,
    VIEW,
    activated,
    bound,
    check,
    libraries,
    loaded,
    only,
    package,
    text,
    use,
)

CUDART, CUDNN = "libcudart.so.12", "libcudnn.so.8"
WHEEL = f"{SITE}/nvidia/lib"


def test_missing_libraries_are_one_finding_that_fix_can_bind():
    facts = libraries(use(CUDART), use(CUDNN))
    found = only(
        missing.required, "library-missing", "error", libraries=facts, suggestions=SUGGESTIONS
    )
    assert found.message == f"{CUDART} and {CUDNN} will not be found"
    assert found.steps == (Bind(CUDA_12),)


def test_a_library_on_disk_is_out_of_reach():
    facts = libraries(use(CUDART), out_of_reach={CUDART: f"/x/{CUDART}"})
    assert (
        "on disk: /x"
        in only(missing.required, "library-out-of-reach", "error", libraries=facts).evidence
    )


def test_what_another_finding_explains_is_not_missing():
    facts = libraries(use(CUDART), use("libcuda.so.1"))
    broken, whole = bound(gone={Kind.CUDA: "x"}), bound()
    assert (
        check(missing.required, libraries=facts, state=broken, activation=activated(broken)) == []
    )
    found = only(
        missing.required,
        "library-missing",
        "error",
        libraries=facts,
        state=whole,
        activation=activated(whole),
    )
    assert "libcuda.so.1" not in found.message


@pytest.mark.parametrize(
    ("soname", "step"),
    [
        ("libz.so.1", CondaCommand("install", ("zlib",))),
        ("libc10.so", Pip("install", ("torch==2.5.1",), ("--force-reinstall", "--no-deps"))),
    ],
)
def test_no_binding_is_offered_for_a_library_that_is_not_cudas(soname, step):
    found = only(
        missing.required,
        "library-missing",
        "error",
        libraries=libraries(use(soname)),
        suggestions=SUGGESTIONS,
    )
    assert found.steps == (step,)


def test_packages_that_need_two_cudas_are_parted():
    first, second = use(CUDART), use("libcudart.so.10.0", by=package("mxnet-cu100", "1.5"))
    suggestions = Suggestions(Suggestion(conflict=(first.need, second.need)))
    found = only(
        missing.conflicting,
        "needs-conflict",
        "error",
        libraries=libraries(first, second),
        suggestions=suggestions,
    )
    assert found.steps[0][:2] == ("uninstall", ("mxnet-cu100",))


@pytest.mark.parametrize(
    ("importance", "severity"), [(Importance.OPTIONAL, "warning"), (Importance.EXTRA, "info")]
)
def test_an_optional_library_matters_only_if_the_package_loads(importance, severity):
    optional = use("libcupti.so.12", importance=importance)
    only(missing.optional, "optional-library-missing", severity, libraries=libraries(optional))
    assert check(missing.optional, libraries=libraries(optional, use(CUDART))) == []


def test_the_frameworks_own_call_is_named_for_a_preload():
    facts = libraries(use(CUDNN, WHEEL, by=package("onnxruntime"), on_request=True))
    assert (
        "preload_dlls()"
        in only(missing.on_request, "library-out-of-reach", "warning", libraries=facts).message
    )


@pytest.mark.parametrize(
    ("path", "is_denied", "fix"),
    [
        (f"/x/{CUDART}", True, "chmod a+r /x/"),
        (f"/x/{CUDART}", False, "cudaenv bind"),
        (f"{WHEEL}/{CUDART}", False, "--force-reinstall"),
    ],
)
def test_an_unusable_file_is_fixed_by_its_cause(path, is_denied, fix):
    facts = libraries(
        use(CUDART, rejected=((path, "any words"),)), denied={path} if is_denied else set()
    )
    found = only(
        missing.unusable, "library-unusable", "error", libraries=facts, suggestions=SUGGESTIONS
    )
    assert fix in text(found.steps)


def test_a_link_under_another_name_is_renamed():
    facts = libraries(use(CUDNN, "/x", really="libcudnn.so.7"))
    found = only(missing.mislabelled, "library-mislabelled", "error", libraries=facts)
    assert found.steps == (RenameFile(f"/x/{CUDNN}", f"/x/disabled-{CUDNN}.off"),)


def test_an_unusable_file_is_not_also_unreadable():
    facts, unreadable = (
        libraries(use(CUDART, rejected=(("/a", "bad"),))),
        [Problem("/a", "bad"), Problem("/b", "bad")],
    )
    found = only(
        missing.unreadable_files,
        "file-unreadable",
        "warning",
        libraries=facts,
        unreadable=unreadable,
    )
    assert found.evidence == ("/b: bad",)


@pytest.mark.parametrize(("version", "severity"), [("12.1", "error"), ("12.4", "warning")])
def test_a_folder_before_the_binding_is_an_error_if_its_version_differs(version, severity):
    facts = libraries(use(CUDART, "/x", version, also_in=[f"{VIEW}/lib64"]))
    found = only(
        shadowing.right_copies, "library-shadowed", severity, libraries=facts, state=bound()
    )
    assert found.steps == (SetVariable("LD_LIBRARY_PATH", None),)


def test_wheels_before_the_binding_are_one_warning():
    uses = [
        use(name, f"{WHEEL}/{name}.d", "12.1", rule=ld_so.RPATH, also_in=[f"{VIEW}/lib64"])
        for name in (CUDART, "libcublas.so.12")
    ]
    found = only(
        shadowing.right_copies,
        "library-shadowed",
        "warning",
        libraries=libraries(*uses),
        state=bound(),
    )
    assert found.steps[0].request.build_only and is_automatic(found.steps)


def test_a_binding_that_hides_a_newer_cudnn_becomes_build_only():
    facts = libraries(use(CUDNN, f"{VIEW}/lib64", "8.0.5", built="8.9", also_in=[WHEEL]))
    found = only(
        shadowing.right_copies, "library-shadowed", "error", libraries=facts, state=bound()
    )
    assert found.steps[0].request.build_only


def test_two_faults_with_one_fix_are_one_finding():
    too_old = use(CUDNN, f"{VIEW}/lib64", "8.0.5", built="8.9", also_in=[WHEEL])
    wheel = use(CUDART, WHEEL, "12.1", rule=ld_so.RPATH, also_in=[f"{VIEW}/lib64"])
    facts = libraries(too_old, wheel)
    only(shadowing.right_copies, "library-shadowed", "error", libraries=facts, state=bound())


def test_the_environments_own_old_cudnn_is_updated():
    facts = libraries(use(CUDNN, f"{PREFIX}/lib", "8.0.5", built="8.9", rule=ld_so.RPATH))
    found = only(shadowing.right_copies, "library-too-old", "error", libraries=facts)
    assert found.steps == (CondaCommand("install", ("cudnn>=8.9,<9",), ("-c", "conda-forge")),)


@pytest.mark.parametrize(
    ("provider", "id_"),
    [("libnvJitLink.so.12", "library-mixed"), ("libstdc++.so.6", "library-too-old")],
)
def test_a_missing_symbol_names_the_file_that_lacks_it(provider, id_):
    mismatch = ld_so.Mismatch(
        loaded(f"{WHEEL}/libcusparse.so.12"), loaded(f"/x/{provider}"), ("f",)
    )
    found = only(
        shadowing.right_copies,
        id_,
        "error",
        libraries=libraries(mismatches=[(package(), mismatch)]),
    )
    assert f"opened: /x/{provider} (found by LD_LIBRARY_PATH)" in found.evidence


@pytest.mark.parametrize(
    ("first", "second", "count"), [("11.2", "11.8", 0), ("10.0", "10.1", 1), ("11.8", "12.1", 1)]
)
def test_an_extension_shares_its_frameworks_runtime(first, second, count):
    extension = package("horovod", framework="", after="torch")
    facts = libraries(use(CUDART, "/a", first), use(CUDART, "/b", second, by=extension))
    found = check(
        runtime_conflicts.one_of_each, libraries=facts, packages=PackageFacts([extension])
    )
    assert [item.id for item in found] == ["runtime-mixed"] * count


def test_a_cpu_build_is_only_noted_beside_a_gpu_framework():
    cpu = package("tensorflow", "1.15.0", None, cpu_only=True)
    facts = PackageFacts([cpu], [Distribution("tensorflow", "1.15.0", SITE)])
    found = only(packages.cpu_only, "package-cpu-only", "warning", packages=facts)
    assert found.steps[1].packages[0] == "tensorflow-gpu==1.15.5"
    only(packages.cpu_only, "package-cpu-only", "info", packages=PackageFacts([cpu, package()]))


def test_of_two_distributions_with_the_same_files_the_gpu_one_stays():
    both = [
        Distribution(name, "1.16.3", SITE / name) for name in ("onnxruntime", "onnxruntime-gpu")
    ]
    found = only(
        packages.overlapping, "package-conflict", "error", packages=PackageFacts(distributions=both)
    )
    assert found.steps == (
        Pip("uninstall", ("onnxruntime", "onnxruntime-gpu"), ("--yes",)),
        Pip("install", ("onnxruntime-gpu==1.16.3",), ("--force-reinstall", "--no-deps")),
    )


@pytest.mark.parametrize(
    ("variable", "fix"), [(None, "export PYTHONNOUSERSITE=1"), ("PYTHONPATH", "unset PYTHONPATH")]
)
def test_a_package_from_outside(variable, fix):
    facts = PackageFacts(outside=[OutsidePackage(Path("/x/torch"), variable)])
    assert text(only(packages.shadowed, "package-shadowed", "error", packages=facts).steps) == fix
