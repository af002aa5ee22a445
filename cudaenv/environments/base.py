"""What every type of environment answers. `run` imports this, so it stays light."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cudaenv.environments.activation import HOOK_NAME, Step


class Environment(ABC):
    """A folder with a Python and its packages, which a binding can be written into."""

    runs_hooks: bool  # whether its own activation runs ours; if not, it gets the start hook
    hooks_folder: str  # the folder in it that holds activate.d

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.state = prefix / "etc/cudaenv"
        self.lockfile = self.state / "cudaenv.lock"
        self.views = self.state / "views"
        self.current = self.state / "current"
        self.python = prefix / "bin/python"
        self.sh_hook = prefix / self.hooks_folder / f"activate.d/{HOOK_NAME}.sh"

    @staticmethod
    @abstractmethod
    def recognises(path: Path) -> bool:
        """Whether this folder is an environment of this type."""

    @staticmethod
    @abstractmethod
    def listed() -> Iterator[Path]:
        """The folders that may be one, as far as this user's files say. It runs no program."""

    @staticmethod
    @abstractmethod
    def prefix_named(name: str) -> Path | None:
        """The folder that the type's own tools would take this name for."""

    @staticmethod
    @abstractmethod
    def active_prefix() -> Path | None:
        """The one that this shell has activated."""

    @staticmethod
    @abstractmethod
    def names(environments: Sequence[Environment]) -> list[str]:
        """What to type to mean each: its name if that leads to it, or else its path."""

    @property
    @abstractmethod
    def is_base(self) -> bool:
        """Whether every shell has it, without the user's asking."""

    @abstractmethod
    def activation_steps(self, shell: Mapping[str, str]) -> Iterator[Step]:
        """What activating it would do in a shell that has these variables."""

    @abstractmethod
    def activate_command(self) -> list[str]:
        """The words that a user types to activate it."""

    @abstractmethod
    def package_command(self, verb: str, *arguments: str) -> list[str]:
        """The words that install, update or remove a package in it."""

    @abstractmethod
    def delete_command(self) -> list[str]:
        """The words that delete it whole."""

    def pip_command(self, verb: str, *arguments: str) -> list[str]:
        """The words that run one of pip's commands on it."""
        return [str(self.python), "-m", "pip", verb, *arguments]

    @property
    def name(self) -> str:
        return self.names([self])[0]

    @property
    def is_active(self) -> bool:
        return self.is_at(self.active_prefix())

    @property
    def is_mine(self) -> bool:
        return self.prefix.stat().st_uid == os.geteuid()

    def is_at(self, path: str | Path | None) -> bool:
        try:
            return bool(path) and self.prefix.samefile(path or "")
        except OSError:
            return False
