"""uv installs a project's uv.lock into its `.venv`.

No call here writes uv.lock, removes a package unasked or deletes the venv.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from cudaenv.environments import activation, conda_calls
from cudaenv.environments.venv import VirtualEnvironment
from cudaenv.errors import CudaenvError, InstallerError
from cudaenv.installers import pip_tools, pylock, running, torch_index, uv_messages
from cudaenv.system import config, files, offline, tomlfile
from cudaenv.versions import Version

_KEEPING_THE_VENV = ("check", "update")  # actions in the report of `uv sync`


@dataclass(frozen=True)
class UvProject:
    venv: VirtualEnvironment
    folder: Path
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()

    def create(self, python: Version | None) -> None:
        asked = [f"--python={python}"] if python else []
        self._run(["venv", "--allow-existing", *asked, str(self.venv.prefix)])

    def names(self) -> set[str]:
        """The packages that it installs, on any platform."""
        with self._exported([]) as path:
            return {
                table["name"]
                for table in tomlfile.parse(path, files.text_of(path)).get("packages", [])
            }

    def changes(self, left_out: Collection[str]) -> dict[str, tuple[str | None, str | None]]:
        """Each package's version before and after."""
        with self._command(left_out) as (_, planned):
            return uv_messages.changes(planned)

    def install(self, left_out: Collection[str]) -> None:
        with self._command(left_out) as (words, _):
            self._run(words)

    def remove(self, names: Collection[str]) -> None:
        self._run(["pip", "uninstall", f"--python={self.venv.python}", *names])

    @property
    def _chosen(self) -> list[str]:
        extras = (f"--extra={name}" for name in self.extras)
        return ["--frozen", *extras, *(f"--group={name}" for name in self.groups)]

    @contextmanager
    def _command(self, left_out: Collection[str]) -> Iterator[tuple[list[str], str]]:
        """The words that install the lock, and what their dry run says."""
        python = f"--python={self.venv.python}"
        words = ["sync", *self._chosen, "--inexact", python]
        words += [f"--no-install-package={name}" for name in left_out]
        is_mirrored = config.load().torch_mirror and torch_index.is_named_in(
            files.text_of(self.folder / "uv.lock")
        )
        said = "" if is_mirrored else self._run([*words, "--dry-run", "--output-format=json"])
        if conda_calls.json_in(said).get("sync", {}).get("action") in _KEEPING_THE_VENV:
            yield words, said
            return
        # `uv sync` knows no mirror, and makes the venv again once its Python has had an update.
        with self._exported(left_out) as path:
            text = torch_index.on_mirror(files.text_of(path))
            if torch_index.is_switched_off() and torch_index.is_named_in(text):
                raise CudaenvError(
                    "uv.lock has packages of PyTorch's index, and torch-mirror is none",
                    f"Set {config.TORCH_MIRROR_VARIABLE} to the address of a mirror, or unset it.",
                )
            running.write_lines(path, [text])
            words = ["pip", "install", python, "--no-exact", f"--requirements={path}"]
            yield words, self._run([*words, "--dry-run"])

    @contextmanager
    def _exported(self, left_out: Collection[str]) -> Iterator[Path]:
        with running.private_folder() as folder:
            words = ["export", *self._chosen, "--quiet", f"--output-file={folder / pylock.NAME}"]
            self._run([*words, *(f"--no-emit-package={name}" for name in left_out)])
            yield folder / pylock.NAME

    def _run(self, words: list[str]) -> str:
        variables = activation.inherited()
        steps = list(self.venv.activation_steps(variables))
        steps += [
            ("unset", name) for name in (*pip_tools.REDIRECTING, "UV_VENV_CLEAR", "UV_LOCKED")
        ]
        steps.append(("export", f"UV_PROJECT_ENVIRONMENT={self.venv.prefix}"))
        command = activation.command_line(steps, [find_uv_bin(), *words])
        try:
            return running.run(f"uv {words[0]}", command, self.folder, variables)
        except InstallerError as error:
            if missing := uv_messages.read(error.output).uncached:
                raise offline.NotCachedError("uv's cache", missing) from None
            advice = (
                "Fix that, and run the command again. For a conda environment, add --prefix PATH."
            )
            raise CudaenvError(error.message, f"{error.hint}\n{advice}") from None
