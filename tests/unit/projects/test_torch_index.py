"""The release and the build of PyTorch that a project gets from an index for one CUDA."""
# ruff: noqa: E501 (one case a line)

import pytest

from tests.support.projects import plan_of

WHL = "https://example.org/whl"
DOCKER = f"RUN pip install torch --index-url {WHL}/cu118"
UV = f'[project]\ndependencies = ["torch"]\n[[tool.uv.index]]\nname = "a"\nurl = "{WHL}/cu118"\n'
TIED = UV + 'explicit = true\n[tool.uv.sources]\ntorch.index = "a"'


@pytest.mark.parametrize(
    ("name", "text", "as_of", "build"),
    [
        ("requirements.txt", f"--extra-index-url {WHL}/cu113\ntorch==1.12.1", "2022-09-01", "1.12.1 11.3 /cu113"),
        ("requirements.txt", f"--extra-index-url {WHL}/cu113\ntorch==1.12.1+cu113", "2022-09-01", "1.12.1 11.3 /cu113"),
        ("requirements.txt", f"--extra-index-url {WHL}/cu113\ntorch", "2022-04-01", "1.11.0 11.3 /cu113"),
        ("requirements.txt", f"--extra-index-url {WHL}/cu113\ntorch==2.0.1", "today", "2.0.1 11.7 "),
        ("requirements.txt", f"--extra-index-url {WHL}/cu118\ntorch", "2022-09-01", "1.12.1 10.2 "),
        ("requirements.txt", f"-f {WHL}/torch_stable.html\ntorch>=1.7", "2021-03-01", "1.7.1 10.2 "),
        ("requirements.txt", f"-f {WHL}/cu111/torch_stable.html\ntorch>=1.7", "2022-09-01", "1.10.2 11.1 /cu111/torch_stable.html"),
        ("requirements.txt", f"-f {WHL}/cu111/torch1.9.0/index.html\ntorch==1.9.0", "today", "1.9.0 10.2 "),
        ("requirements.txt", f"-i {WHL}/nightly/cu118\ntorch", "today", "None 11.8 /nightly/cu118"),
        ("requirements.txt", f"--extra-index-url {WHL}/cu118\ntorch>=2.8", "today", "None None "),
        ("Dockerfile", f"FROM x\n{DOCKER}", "today", "2.7.1 11.8 /cu118"),
        ("Dockerfile", f"FROM x\n{DOCKER}", "2024-01-01", "2.1.2 11.8 /cu118"),
        ("Dockerfile", f"FROM python:3.8\n{DOCKER}", "today", "2.4.1 11.8 /cu118"),
        ("Dockerfile", f"FROM x\nRUN pip install a -i {WHL}/cu118\nRUN pip install torch", "2024-01-01", "2.1.2 12.1 "),
        ("pyproject.toml", TIED, "today", "2.7.1 11.8 /cu118"),
        ("pyproject.toml", UV, "2026-01-01", "2.7.1 11.8 /cu118"),
    ],
    ids=lambda value: value.replace(WHL, "")[-40:],
)  # fmt: skip
def test_the_build_that_will_be_installed(tmp_path, name, text, as_of, build):
    [claim] = plan_of(tmp_path, {name: text}, as_of=as_of).cuda.claims
    assert f"{claim.release} {claim.cuda} {claim.index_url.removeprefix(WHL)}" == build


def test_the_python_has_wheels_in_the_index(tmp_path):
    text = f"FROM x\nRUN pip install torch --index-url {WHL}/cu113"
    plan = plan_of(tmp_path, {"Dockerfile": text}, as_of="today")
    assert (str(plan.cuda.claims[0].release), str(plan.python.version)) == ("1.12.1", "3.10")


def test_an_index_in_uvs_own_file_counts(tmp_path):
    files = {"requirements.txt": "torch", "uv.toml": f'[[index]]\nurl = "{WHL}/cu118"'}
    assert str(plan_of(tmp_path, files).cuda.claims[0].release) == "2.7.1"
