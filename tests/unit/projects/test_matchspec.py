"""conda's specs. tests/e2e/projects/test_against_conda.py holds many more to conda's answers."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, strategies

from cudaenv.projects import ranges
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import matchspec
from tests.support.projects import make


@pytest.mark.parametrize(
    ("spec", "allowed", "refused"),
    [
        ("openssl>=1.1.1a,<1.1.2a", "1.1.1w", "1.0.2u"),
        ("openssl=1.1.1w", "1.1.1w", "1.1.1v"),
        ("x264>=1!2", "1!2.0", "2024.1"),
        ("x264<3", "2.0", "1!2.0"),
        ("a<2.0.1", "2.0", "2.0.1"),
        ("a>11.*", "11.1", "11.0"),
        ("a=11.*.1", "11.3.1", "11.3.2"),
    ],
)
def test_any_version_of_conda_is_compared(spec, allowed, refused):
    requirement = matchspec.parse(Line(Path(), 1, spec))
    assert ranges.allows(requirement, allowed) and not ranges.allows(requirement, refused)


@given(*[strategies.text("019.*!+_-arc=<>~,|() é", max_size=12)] * 2)
def test_no_text_makes_the_comparison_fail(bounds, version):
    ranges.allows(Requirement(Line(Path(), 1, ""), "a", bounds, by_conda=True), version)


@pytest.mark.parametrize(
    ("spec", "channel"),
    [
        ("numpy=1.26  # not::this", ""),
        ("Conda-Forge::numpy>=1", "Conda-Forge"),
        ("nvidia/label/cuda-11.8.0/linux-64::cuda", "nvidia/label/cuda-11.8.0/linux-64"),
        ("https://example.org:8080/t/${TOKEN}/a::b 1 h0", "https://example.org:8080/t/${TOKEN}/a"),
        ("a::numpy[version='>=1,<2', channel='https://example.org/b']", "https://example.org/b"),
        ("numpy[channel=b]", "b"),
        ("https://example.org/a/linux-64/b-1-h0.conda", ""),
    ],
)
def test_the_channel_of_a_spec(spec, channel):
    assert matchspec.channel_of(spec) == channel


def test_a_project_with_no_conda_lines_is_read_without_rattler(tmp_path):
    make(tmp_path, {"requirements.txt": "torch>=2"})
    code = (
        "import pathlib, sys; from cudaenv.sync import plan;"
        "plan.make(pathlib.Path(sys.argv[1])); sys.exit('rattler' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
