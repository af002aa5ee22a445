"""An environment of venv, virtualenv, uv or Poetry. `run` imports this, so it stays light."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cudaenv.environments.activation import Step
from cudaenv.environments.base import Environment

_MARKS = ("pyvenv.cfg", "bin/activate_this.py")  # virtualenv before 20 has only the second


class VirtualEnvironment(Environment):
    # Its bin/activate runs no other script, and is not ours to edit.
    runs_hooks = False
    hooks_folder = "etc/cudaenv"

    @staticmethod
    def recognises(path: Path) -> bool:
        return any(os.path.isfile(path / mark) for mark in _MARKS)

    @staticmethod
    def listed() -> Iterator[Path]:
        """No file lists them. Those that were bound are known from cudaenv's own records."""
        yield from filter(None, [VirtualEnvironment.active_prefix(), prefix_of_project()])

    @staticmethod
    def prefix_named(name: str) -> Path | None:
        return None

    @staticmethod
    def active_prefix() -> Path | None:
        prefix = os.environ.get("VIRTUAL_ENV")
        return Path(prefix) if prefix else None

    @staticmethod
    def names(environments: Sequence[Environment]) -> list[str]:
        return [str(environment.prefix) for environment in environments]

    @property
    def is_base(self) -> bool:
        return False

    def activation_steps(self, shell: Mapping[str, str]) -> Iterator[Step]:
        """What bin/activate does, and then the binding."""
        replaced = f"{shell.get('VIRTUAL_ENV', self.prefix)}/bin"
        path = [entry for entry in shell.get("PATH", os.defpath).split(":") if entry != replaced]
        yield "export", "PATH=" + ":".join([f"{self.prefix}/bin", *path])
        yield "export", f"VIRTUAL_ENV={self.prefix}"
        yield "unset", "PYTHONHOME"
        if os.path.isfile(self.sh_hook):
            yield "source", str(self.sh_hook)

    def activate_command(self) -> list[str]:
        return ["source", str(self.prefix / "bin/activate")]

    def delete_command(self) -> list[str]:
        return ["rm", "-r", str(self.prefix)]

    def package_command(self, verb: str, *arguments: str) -> list[str]:
        pip_words = {"update": ["install", "--upgrade"], "remove": ["uninstall"]}.get(verb, [verb])
        return self.pip_command(*pip_words, *arguments)

    def pip_command(self, verb: str, *arguments: str) -> list[str]:
        if any(self.prefix.glob("lib/python*/site-packages/pip")):
            return super().pip_command(verb, *arguments)
        # uv asks no question, and refuses the option that answers pip's.
        words = [word for word in arguments if word not in ("-y", "--yes")]
        return [uv_program(), "pip", verb, "--python", str(self.python), *words]

    def settings(self) -> dict[str, str]:
        """What pyvenv.cfg says."""
        from cudaenv.system import files

        lines = files.text_of(self.prefix / "pyvenv.cfg", 1 << 16).splitlines()
        pairs = (line.partition("=") for line in lines)
        return {name.strip(): value.strip() for name, _, value in pairs}


def uv_program() -> str:
    """What a user types to run uv: their own, or else the one that cudaenv depends on."""
    import shutil

    if shutil.which("uv"):
        return "uv"
    import uv

    return uv.find_uv_bin()


def prefix_of_project() -> Path | None:
    """The `.venv` of the project that the current folder is in."""
    try:
        here = Path.cwd()
    except OSError:
        return None  # the current folder was deleted
    for folder in (here, *here.parents):
        prefix = folder / ".venv"
        if VirtualEnvironment.recognises(prefix):
            # Not another user's in a folder above, such as /tmp: `run` would execute its hook.
            return prefix if folder == here or prefix.stat().st_uid == os.geteuid() else None
        if any(os.path.exists(folder / mark) for mark in (".git", "cudaenv.yml", "cudaenv.lock")):
            break
    return None
