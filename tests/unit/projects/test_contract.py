"""What the reader of every format must do."""

import codecs
import re

import pytest

from cudaenv.errors import FormatError
from cudaenv.projects.readers.conda_export import CondaExportReader
from cudaenv.projects.readers.dockerfile import DockerfileReader
from cudaenv.projects.readers.environment_yml import EnvironmentFileReader
from cudaenv.projects.readers.pasted_list import PastedListReader
from cudaenv.projects.readers.poetry_lock import PoetryLockReader
from cudaenv.projects.readers.pylock_toml import PylockReader
from cudaenv.projects.readers.pyproject_toml import PyprojectReader
from cudaenv.projects.readers.registry import LOCK_READERS, READERS, reader_for, text_of
from cudaenv.projects.readers.requirements_txt import RequirementsReader
from cudaenv.projects.readers.setup_cfg import SetupCfgReader
from cudaenv.projects.readers.setup_py import SetupPyReader
from cudaenv.projects.readers.uv_lock import UvLockReader
from tests.support.machine import snapshot
from tests.support.standins import write

HASH = "ab" * 32
# For each reader: a usual name, a file that asks for six 1.16.0, and a mistake in its last line.
SAMPLES = {
    EnvironmentFileReader: ("environment.yml", "name: a\ndependencies:\n- six=1.16.0\n", "\t- b"),
    CondaExportReader: ("requirements.txt", "# $ conda create\nsix=1.16.0=py_0\n", "--b"),
    PastedListReader: ("requirements.txt", "Package Version\nsix     1.16.0\n", "and more"),
    RequirementsReader: ("requirements.txt", "# why\nsix==1.16.0\n", "-r gone.txt"),
    PyprojectReader: ("pyproject.toml", '[project]\ndependencies = [\n"six==1.16.0",\n]\n', "a b"),
    SetupCfgReader: ("setup.cfg", "[options]\ninstall_requires =\n  six==1.16.0\n", "numpy"),
    SetupPyReader: (
        "setup.py",
        "from setuptools import setup\nsetup(\n  install_requires=['six==1.16.0'],\n)\n",
        "print 1",
    ),
    DockerfileReader: ("Dockerfile", "FROM a\nRUN pip install \\\n  six==1.16.0\n", "RNU b"),
    UvLockReader: (
        "uv.lock",
        'version = 1\n[[package]]\nname = "six"\nversion = "1.16.0"\nsource = { registry = "r" }\n'
        f'wheels = [\n    {{ url = "a", hash = "sha256:{HASH}" }},\n]\n',
        "<<<<<<< HEAD",
    ),
    PoetryLockReader: (
        "poetry.lock",
        '[[package]]\nname = "six"\nversion = "1.16.0"\n'
        f'files = [{{file = "six-1.16.0.tar.gz", hash = "sha256:{HASH}"}}]\n'
        '[metadata]\nlock-version = "2.1"\npython-versions = "*"\n',
        "content-hash",
    ),
    PylockReader: (
        "pylock.toml",
        'lock-version = "1.0"\ncreated-by = "a"\n[[packages]]\nname = "six"\nversion = "1.16.0"\n'
        f'sdist = {{ url = "https://a/six-1.16.0.tar.gz", hashes.sha256 = "{HASH}" }}\n',
        "wheels = [",
    ),
}

each_reader = pytest.mark.parametrize("reader", READERS, ids=lambda r: type(r).__name__)


@each_reader
def test_its_format_is_recognised_by_content(reader, tmp_path):
    name, text, _ = SAMPLES[type(reader)]
    assert re.fullmatch(reader.usual_names, name, re.IGNORECASE)
    assert reader_for(tmp_path / name, text) is reader
    assert reader_for(tmp_path / "any-name", text) is reader
    assert not reader.recognises(tmp_path / name, "You need a GPU.\nInstall it first.\n")


@each_reader
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.rstrip().encode("utf-16"),
    ],
    ids=["plain", "windows", "utf-16"],
)
def test_a_fact_has_its_file_and_line_and_nothing_is_written(reader, tmp_path, save):
    name, text, _ = SAMPLES[type(reader)]
    (tmp_path / name).write_bytes(save(text))
    before = snapshot(tmp_path)
    found = reader.read(tmp_path / name, text_of(tmp_path / name))
    [six] = {d for d in (*found.dependencies, *found.pip.constraints) if d.name == "six"}
    assert "1.16.0" in six.bounds and six.line.path == tmp_path / name
    assert "1.16.0" in text.splitlines()[six.line.number - 1]
    assert snapshot(tmp_path) == before


@each_reader
def test_a_mistake_is_reported_with_its_line(reader, tmp_path):
    name, text, mistake = SAMPLES[type(reader)]
    assert reader_for(write(tmp_path / name, text + mistake), text + mistake) is reader
    with pytest.raises(FormatError) as caught:
        reader.read(tmp_path / name, text_of(tmp_path / name))
    assert f"{name}:{len(text.splitlines()) + 1}: " in caught.value.message
    assert caught.value.hint


each_lock_reader = pytest.mark.parametrize("reader", LOCK_READERS, ids=lambda r: type(r).__name__)


@each_lock_reader
def test_a_lock_gives_its_versions_and_hashes(reader, tmp_path):
    name, text, _ = SAMPLES[type(reader)]
    found = reader.read(tmp_path / name, text)
    assert found.pip.locked_lines == ["six==1.16.0"]
    assert found.lock.path == tmp_path / name and found.lock.hashes == {("six", "1.16.0"): (HASH,)}


@each_lock_reader
def test_a_lock_with_a_merge_conflict_is_refused_as_such(reader, tmp_path):
    name, text, _ = SAMPLES[type(reader)]
    with pytest.raises(FormatError, match=f"{name}:1: it has the marks of a merge conflict"):
        reader.read(tmp_path / name, f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> other\n")
