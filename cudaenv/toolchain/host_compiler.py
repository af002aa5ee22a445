"""The C++ compilers that nvcc and a build would call."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cudaenv.components import kinds, reading
from cudaenv.components.tree import Tree, macros
from cudaenv.model import Component, Kind
from cudaenv.system import process
from cudaenv.versions import Version

# In a view, the program that a script of the same name calls.
WRAPPED = ".real"
_SYSTEM_FEATURES = Path("/usr/include/features.h")
_SECONDS = 10
_FLAG_VARIABLES = ("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS")
_CCBIN_VARIABLE = "NVCC_CCBIN"


class HostCompiler(NamedTuple):
    path: str  # as it was asked for, if it is not usable
    variable: str = "PATH"  # the one that names it
    version: Version | None = None  # None: unknown, or it is no gcc
    glibc: Version | None = None  # of the headers that it uses
    is_usable: bool = True  # it exists, and has C++ and the C library's headers
    has_sysroot: bool = False  # as conda's has: it uses none of the system's headers and libraries

    @property
    def outranks_binding(self) -> bool:
        """Whether nvcc would use it even with a gcc bound."""
        return self.variable in (*_FLAG_VARIABLES, _CCBIN_VARIABLE)


def unwrapped(program: str) -> str:
    return program + WRAPPED if os.path.lexists(program + WRAPPED) else program


def _sysroot_features(program: str | Path) -> Path | None:
    root = Path(os.path.realpath(program)).parent.parent
    return next(root.glob("*-linux-gnu/sysroot/usr/include/features.h"), None)


def _from_files(program: str, version: Version | None) -> HostCompiler:
    own = _sysroot_features(program)
    parts = macros(own or _SYSTEM_FEATURES, ("__GLIBC__", "__GLIBC_MINOR__"))
    glibc = Version(tuple(parts)) if parts else None
    return HostCompiler(program, version=version, glibc=glibc, has_sysroot=own is not None)


def of_component(gcc: Component) -> HostCompiler:
    return _from_files(str(gcc.main_file), gcc.version)


@cache
def _asked(program: str) -> HostCompiler:
    """The compiler itself knows best which headers it uses: it may be a site's script."""
    # Before gcc 7 only the second flag is known, and it gives all three parts.
    said = process.run([program, "-dumpfullversion", "-dumpversion"], _SECONDS)
    defined = process.run(
        [program, "-E", "-dM", "-x", "c++", "-include", "features.h", os.devnull], _SECONDS
    )
    is_gcc = said.code == 0 and "__clang__" not in defined.out
    minor = re.search(r"#define __GLIBC_MINOR__ (\d+)", defined.out)
    return HostCompiler(
        program,
        version=Version.parse(said.out) if is_gcc else None,
        glibc=Version((2, int(minor[1]))) if minor else None,
        is_usable=defined.code == 0 or not re.search(r"cc1plus|features\.h", defined.err),
        has_sysroot=_sysroot_features(program) is not None,
    )


def inspect(program: str, may_run: bool) -> HostCompiler:
    """The system's own compiler may always be run."""
    inner = unwrapped(program)
    real = Path(os.path.realpath(inner))
    if may_run or real.is_relative_to("/usr/bin"):
        return _asked(inner)._replace(path=program)
    found = kinds.get(Kind.GCC).read(Tree(reading.root_of(real)), None)
    return _from_files(inner, found[0].version if len(found) == 1 else None)._replace(path=program)


def _named_for_nvcc(variables: Mapping[str, str]) -> tuple[str, str]:
    """The variable and the program."""
    for name in _FLAG_VARIABLES:
        if named := re.search(r"(?:-ccbin|--compiler-bindir)[= ](\S+)", variables.get(name, "")):
            return name, named[1]
    if program := variables.get(_CCBIN_VARIABLE):
        return _CCBIN_VARIABLE, program
    return "PATH", "gcc"


def _program_in(command: str) -> str:
    """CC may be a command, such as `ccache gcc -pthread`."""
    if os.path.exists(command):
        return command
    words = [word for word in command.split() if not word.endswith(("ccache", "distcc"))]
    return words[0] if words else command


def in_use(
    variables: Mapping[str, str], first_folders: Sequence[str], names: Sequence[str], may_run: bool
) -> Iterator[HostCompiler]:
    """That of a plain nvcc, which looks in `first_folders` first. Then those of these variables."""
    path = variables.get("PATH", "")
    variable, program = _named_for_nvcc(variables)
    if os.path.isdir(program) and variable != "PATH":
        program = f"{program}/gcc"
    asked = [(variable, program, ":".join([*first_folders, path]))]
    asked += [(name, _program_in(variables[name]), path) for name in names if variables.get(name)]
    for variable, program, folders in asked:
        if found := shutil.which(program, path=folders):
            yield inspect(os.path.normpath(found), may_run)._replace(variable=variable)
        else:
            yield HostCompiler(program, variable, is_usable=False)
