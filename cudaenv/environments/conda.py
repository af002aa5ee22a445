"""An environment of conda, mamba or micromamba. `run` imports this, so it stays light."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cudaenv.environments import conda_activation, conda_places
from cudaenv.environments.activation import Step
from cudaenv.environments.base import Environment


class CondaEnvironment(Environment):
    runs_hooks = True
    hooks_folder = "etc/conda"

    @staticmethod
    def recognises(path: Path) -> bool:
        return conda_places.is_prefix(path)

    @staticmethod
    def listed() -> Iterator[Path]:
        yield from (roots := list(conda_places.roots()))
        for folder in conda_places.envs_folders(roots):
            with suppress(OSError):
                yield from sorted(folder.iterdir())
        yield from conda_places.recorded()

    @staticmethod
    def prefix_named(name: str) -> Path | None:
        return conda_places.by_name(name)

    @staticmethod
    def active_prefix() -> Path | None:
        prefix = os.environ.get("CONDA_PREFIX")
        return Path(prefix) if prefix else None

    @staticmethod
    def names(environments: Sequence[Environment]) -> list[str]:
        base = conda_places.by_name("base")
        folders = list(filter(os.path.isdir, conda_places.envs_folders()))

        def name(environment: Environment) -> str:
            short = environment.prefix.name
            first = next(filter(conda_places.is_prefix, (f / short for f in folders)), None)
            if short != "base" and (first == environment.prefix or environment.is_at(first)):
                return short
            return "base" if environment.is_at(base) else str(environment.prefix)

        return list(map(name, environments))

    @property
    def is_base(self) -> bool:
        if self.is_active and os.environ.get("CONDA_DEFAULT_ENV") == "base":
            return True
        return any(map(self.is_at, conda_places.roots()))

    def activation_steps(self, shell: Mapping[str, str]) -> Iterator[Step]:
        return conda_activation.steps(self, shell)

    def activate_command(self) -> list[str]:
        return [conda_places.command_name(), "activate", self.name]

    def delete_command(self) -> list[str]:
        return [conda_places.command_name(), "env", "remove", "--yes", "-p", str(self.prefix)]

    def package_command(self, verb: str, *arguments: str) -> list[str]:
        return [conda_places.command_name(), verb, "-p", str(self.prefix), *arguments]
