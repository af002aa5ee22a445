import re

import pytest
from packaging.specifiers import SpecifierSet

from cudaenv.catalog import known_limits
from cudaenv.names import normalised


def broken(by_conda=False, **versions):
    return [b.limit.requirement for b in known_limits.broken_by(versions, by_conda)]


@pytest.mark.parametrize("limit", known_limits.all_limits(), ids=lambda row: row.requirement)
def test_each_row_is_well_formed(limit):
    assert re.compile(limit.pattern) and SpecifierSet(limit.versions)
    assert SpecifierSet(limit.allowed) and limit.allows("0") != limit.allows("9999")
    assert normalised(limit.dependency) == limit.dependency and limit.symptom


def test_a_dependency_that_is_too_new_is_found():
    assert broken(tensorflow="1.14.0", protobuf="4.24.4") == ["protobuf<3.21"]
    assert broken(torch="1.11.0+cu113", numpy="2.0.0rc1") == ["numpy<2"]


def test_nothing_is_found_for_what_works_or_is_absent_or_has_no_valid_version():
    assert broken(tensorflow="1.14.0", protobuf="3.20.3") == []
    assert broken(torch="2.3.0", numpy="2.2.0") == broken(torch="1.11.0") == []
    assert broken(torch="custom", numpy="2.2.0") == broken(torch="1.11", numpy="custom") == []


def test_a_limit_of_condas_packages_does_not_hold_for_pips():
    assert broken(torch="1.13.1", mkl="2025.0") == []
    assert broken(by_conda=True, torch="1.13.1", mkl="2025.0") == ["mkl<2024.1"]


@pytest.mark.parametrize(
    ("version", "build", "is_limited"),
    [
        ("2.3.0", "py3.12_cpu_0", True),
        ("2.4.1", "py3.8_cuda11.8_cudnn9.1.0_0", True),
        ("2.5.1", "py3.11_cuda12.1_cudnn9.1.0_0", True),
        ("2.5.1", "cuda126_mkl_py311_h5b1a2c3_312", False),
        ("2.5.1", "gpu_cuda124_py312hb1a2c3d_200", False),
    ],
)
def test_pytorch_2_3_to_2_5_needs_the_old_mkl_only_from_its_own_channel(version, build, is_limited):
    found = known_limits.broken_by({"torch": version, "mkl": "2025.0"}, True, {"pytorch": build})
    assert [b.limit.requirement for b in found] == (["mkl<2024.1"] if is_limited else [])
