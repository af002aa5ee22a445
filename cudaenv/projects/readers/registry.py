"""The formats of a project's files. The first reader that recognises a file reads it."""

import re
from pathlib import Path

from cudaenv.projects.readers import other_formats
from cudaenv.projects.readers.base import ProjectReader
from cudaenv.projects.readers.conda_export import CondaExportReader
from cudaenv.projects.readers.dockerfile import DockerfileReader
from cudaenv.projects.readers.environment_yml import EnvironmentFileReader
from cudaenv.projects.readers.lock_reader import LockReader
from cudaenv.projects.readers.pasted_list import PastedListReader
from cudaenv.projects.readers.poetry_lock import PoetryLockReader
from cudaenv.projects.readers.pylock_toml import PylockReader
from cudaenv.projects.readers.pyproject_toml import PyprojectReader
from cudaenv.projects.readers.requirements_txt import RequirementsReader
from cudaenv.projects.readers.setup_cfg import SetupCfgReader
from cudaenv.projects.readers.setup_py import SetupPyReader
from cudaenv.projects.readers.uv_lock import UvLockReader
from cudaenv.system import textfile

# Of several locks in one folder, the first of these counts.
LOCK_READERS: tuple[LockReader, ...] = (UvLockReader(), PylockReader(), PoetryLockReader())
READERS: tuple[ProjectReader, ...] = (
    DockerfileReader(),
    SetupPyReader(),
    *LOCK_READERS,
    PyprojectReader(),
    SetupCfgReader(),
    EnvironmentFileReader(),
    CondaExportReader(),
    PastedListReader(),
    RequirementsReader(),
)


def usual_reader(path: Path) -> ProjectReader | None:
    """The reader that a file's name suggests. Its content has the last word."""
    return next((r for r in READERS if re.fullmatch(r.usual_names, path.name, re.IGNORECASE)), None)


def text_of(path: Path) -> str:
    reader = usual_reader(path)
    return textfile.read(path, reader.largest_size if reader else textfile.LARGEST_FILE)


def reader_for(path: Path, text: str) -> ProjectReader:
    other_formats.refuse_binary(path, text)
    for reader in READERS:
        if reader.recognises(path, text):
            return reader
    raise other_formats.refusal(path, text)
