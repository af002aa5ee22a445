"""Our reading of match specs and environment files, held to conda's own."""

import json
import subprocess
from pathlib import Path

from cudaenv.projects import project
from cudaenv.projects.requirement import Line
from cudaenv.projects.syntax import matchspec
from tests.support import material

VERSIONS = [
    *("9", "9.2", "10.0.130", "10.1", "10.1.243", "10.2.89", "11", "11.0.3", "11.1", "11.1.1"),
    *("11.2", "11.2.0", "11.2.2", "11.3.1", "11.8.0", "11.10", "11.20.1", "12.0.0", "12.4.1"),
    *("1!2.0", "1!11.2", "1.1.1", "1.1.1w", "11.2.0rc1", "11.2.post1", "2023c", "9e", "11.2_1"),
]
SIGNS = ("=", "==", " ", " =", " ==", "!=", "<", "<=", ">", ">=", " >= ", " = ", " == ")
NUMBERS = ("11", "11.1", "11.2", "11.2.0", "11.2.2", "11.*", "11.2.*", "11.2rc1", "11.2.post1")
RANGES = (
    *("", " *", "=*", "=11.1*", " 11.2*", "~=11.2", "~=11.2.0", " ~=10.1", "=11.*.1", " *.2"),
    *(">=10.1,<11", " >= 10.1, < 11", " >=10.1 ,<11", ">11.0,<11.3,!=11.2.2", " <11.3 , >10"),
    *("=10.2|11.1", " 10.2.*|11.1.*", " 10.2.* | 11.1.*", "=11.2,<11.2.2", " 9.2|>=11.2,<12"),
    *(">=10,<11|>=12", "==11.2|==11.1", "!=11.*,!=12.*", "=11.2|=10.1", " <10.1.243|11.8.*"),
)
BUILDS = ("", "=h0_1", " cuda*", "=*cuda11*", " *")
WHOLE = (
    "CuDNN=11.2",
    "x264=1!2.0",
    "x264 >=1!2,<1!3 h0_1",
    "openssl>=1.1.1a,<1.1.2a",
    "openssl=1.1.1",
    "openssl 1.1.1*",
    "openssl=1.1.1w=h0_1",
    "jpeg<=9e",
    "jpeg=9",
    "tzdata>2023a",
    "conda-forge::cudatoolkit=11.2",
    "conda-forge/linux-64::cudatoolkit>=11,<12",
    "nvidia/label/cuda-11.8.0::cuda-toolkit",
    "https://example.org/channel::cudatoolkit 11.2.2 h0_1",
    "pytorch::pytorch=11.2=py3.9_cuda11.3_cudnn8.2.0_0",
    "pytorch[build=cuda*]",
    "pytorch[version=11.2]",
    "pytorch[version='=11.2']",
    "pytorch[version='>=11.1,<11.3',build=cuda*]",
    'pytorch[version=">=11.1, <11.3", build="*gpu*"]',
    "pytorch[version=11.2.*, build=cuda*]",
    "pytorch[build=cuda*,version='11.1|12.*']",
    "pytorch[channel=conda-forge,version=11.*]",
    "pytorch=10.1[version=11.2.2]",
    "pytorch>=11[build=*cuda*]",
    "pytorch=11.2[build=cuda*]",
    "pytorch[build_number=1]",
    "cudatoolkit=11.2 # a comment",
    "_libgcc_mutex=11.1=main",
    "ruamel.yaml.clib<11",
    "https://example.org/channel/linux-64/cuda-version-11.2-hb11dac2_2.conda",
    "https://example.org/channel/linux-64/cudatoolkit-11.2.2-h0_1.tar.bz2#0123456789abcdef",
    "file:///channel/noarch/cuda-version-11.1-h0_1.conda",
)
SPECS = [
    *(f"pkg{sign}{number}{build}" for sign in SIGNS for number in NUMBERS for build in BUILDS),
    *(f"pkg{bounds}{build}" for bounds in RANGES[1:] for build in BUILDS),
    *WHOLE,
    "pkg",
]
FILES = (
    "name: a\nchannels:\n  - conda-forge\n  - nodefaults\ndependencies:\n  - cudatoolkit=11.2\n",
    "dependencies: [cudnn >=11.1, 'pytorch=*=cuda*', pip, {pip: [six, 'torch==2.1']}]\n",
    "---\nname: 'a b'\nprefix: /x\ndependencies:\n- pip\n- pip:\n  - six  # why\n  - -e .\n...\n",
    "dependencies:\n- pip\n- pip:\n  - --extra-index-url https://example.org/cu118\n  - a[b]>=1\n",
    "variables:\n  A: text\n  B: 'two words'\n  C: 3\ndependencies:\n- python=11.10 # new\n",
    "extra: &more [x]\nchannels: *more\ndependencies:\n- &one a=11\n- >-\n  b\n  11.2.*\n",
    '{"name": "a", "channels": ["x"], "dependencies": ["cudatoolkit=11.2", "b"]}',
    "\ufeff# A note\r\nname: a\r\ndependencies:\r\n\r\n    -   cudatoolkit 11.2.*   \r\n",
    "  name: a\n  dependencies:\n  - conda-forge::a[version='>=11,<12']\n  - pip\n  - pip:\n",
    "name: a\nchannels: [conda-forge]\ndependencies:\n",
)


def summary(dependency):
    allows = matchspec.version_test(dependency.bounds)
    return {
        "name": dependency.name,
        "versions": [version for version in VERSIONS if allows(version)],
        "build": dependency.build or "*",
    }


def test_specs_and_files_are_read_as_conda_reads_them(tmp_path):
    paths = [tmp_path / f"environment-{number}.yml" for number in range(len(FILES))]
    for path, text in zip(paths, FILES, strict=True):
        path.write_bytes(text.encode())
    done = subprocess.run(
        [material.prefix("tools") / "bin/python", "-P", Path(__file__).with_name("ask_conda.py")],
        input=json.dumps({"specs": SPECS, "files": list(map(str, paths)), "versions": VERSIONS}),
        env={"HOME": str(tmp_path), "CONDA_OFFLINE": "true"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    theirs = json.loads(done.stdout)
    ours = {text: summary(matchspec.parse(Line(tmp_path, 1, text))) for text in SPECS}
    assert {text: ours[text] for text in SPECS if ours[text] != theirs["specs"][text]} == {}
    for path, expected in zip(paths, theirs["files"], strict=True):
        found = project.read(tmp_path, path)
        assert expected == {
            "name": found.name,
            "channels": [line.text for line in found.channels],
            "conda": list(map(summary, found.conda)),
            "pip": found.pip.lines,
            "variables": found.variables,
        }
