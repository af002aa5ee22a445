"""Follows the shell commands of a Dockerfile, and collects the packages that they install."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from cudaenv.projects.contents import FileContents
from cudaenv.projects.requirement import Line, Unknown
from cudaenv.projects.syntax import install_commands, matchspec, pip_lines, pip_options, shell_words
from cudaenv.projects.syntax.install_commands import Argument, InstallCommand, Installer
from cudaenv.projects.syntax.pip_installs import PipInstalls
from cudaenv.system import files

_DEEPEST_SHELL = 3
_MOST_WORDS = 10_000
_MOST_INSTALLS = 200
# These only serve to build the image.
_IMAGE_TOOLS = re.compile(
    r"wheel|setuptools|(pip|uv|poetry|virtualenv|mamba|conda(-build|-libmamba-solver)?)([=<>].*)?"
)


class DockerBuild:
    """The state of an image while it is built."""

    def __init__(self, found: FileContents, context: Path, own_folder: Path) -> None:
        self.found = found
        self.pip_installs = PipInstalls(found.pip)
        self.variables: dict[str, str] = {}
        self.workdir = "/"
        self.environment_files: list[Path] = []
        self.apt_python: Line | None = None
        self._words = self._installs = 0
        self._pip_config: dict[str, str] = {}
        self._context, self._own_folder = context, own_folder
        self._copies: dict[str, str] = {}  # a path in the image, and where in the project it is
        self._clones: dict[str, str] = {}  # a folder in the image, and its repository

    def change_folder(self, path: str) -> None:
        self.workdir = self._absolute(path)

    def copy(self, sources: list[str], target: str) -> None:
        place = self._absolute(target)
        for source in sources:
            if os.path.isdir(self._context / source):
                self._copies[place] = source
            else:
                self._copies[posixpath.join(place, posixpath.basename(source))] = source
                if target.endswith((".txt", ".yml", ".yaml")):
                    self._copies[place] = source

    def run(self, script: Line, depth: int = 0) -> None:
        workdir, variables = self.workdir, self.variables
        for command in shell_words.commands(script):
            words = [
                w for word in command.words for w in shell_words.expanded(word, self.variables)
            ]
            self._words += len(words)
            if self._words > _MOST_WORDS or self._installs > _MOST_INSTALLS:
                problem = (
                    f"it has more than {_MOST_INSTALLS} installs, or {_MOST_WORDS} words to run"
                )
                raise script.fail(problem, "List the packages in a requirements.txt.")
            assigned = {}
            while words and re.match(r"export$|\w+=", words[0].text):
                name, _, value = words.pop(0).text.partition("=")
                assigned[name] = value
            # Before a command, they hold for that command alone.
            if install := install_commands.parse(words):
                install = install._replace(variables=(*assigned.items(), *install.variables))
                self._install(install, words, command.is_conditional)
            elif words and "export" not in assigned:
                before, self.variables = self.variables, self.variables | assigned
                self._other_command(words, depth)
                self.variables = before
            else:
                self.variables = self.variables | assigned
        self.workdir, self.variables = workdir, variables

    def _other_command(self, words: list[Line], depth: int) -> None:
        program, rest = words[0].text.rpartition("/")[2], [word.text for word in words[1:]]
        if program in ("cd", "pushd") and rest:
            self.change_folder(rest[0])
        elif program in ("bash", "sh") and len(rest) > 1 and re.fullmatch(r"-\w*c", rest[-2]):
            if depth < _DEEPEST_SHELL:
                self.run(words[-1], depth + 1)
        elif program in ("apt", "apt-get") and "install" in rest:
            pythons = [w for w in words if re.fullmatch(r"python3(\.\d+)?(-pip|-dev)?", w.text)]
            pythons += filter(None, [self.apt_python])
            self.apt_python = max(pythons, key=lambda word: "." in word.text, default=None)
        elif program == "git" and rest[:1] == ["clone"]:
            self._clone(rest)
        elif program == "git" and rest[:1] == ["checkout"] and self.workdir in self._clones:
            url = re.sub(r"@[^/]*$", "", self._clones[self.workdir])
            self._clones[self.workdir] = f"{url}@{rest[-1]}"
        elif "config" in rest:
            self._pip_config |= pip_options.set_by(words)

    def _clone(self, words: list[str]) -> None:
        index = next((i for i, word in enumerate(words) if "://" in word), None)
        if index is None:
            return
        url, following = words[index].rstrip("/"), words[index + 1 : index + 2]
        name = url.rpartition("/")[2].removesuffix(".git")
        folder = self._absolute(following[0] if following and following[0][:1] != "-" else name)
        origin = re.findall(r"url = .*/(\S+)", files.text_of(self._context / ".git/config"))
        own_names = {text.lower().removesuffix(".git") for text in (self._context.name, *origin)}
        if name.lower() in own_names:
            self._copies[folder] = "."
            return
        branches = [b for a, b in pairwise(words) if a in ("-b", "--branch")]
        self._clones[folder] = f"git+{url}@{branches[0]}" if branches else f"git+{url}"

    def _absolute(self, path: str) -> str:
        return "/" + posixpath.normpath(posixpath.join(self.workdir, path)).lstrip("/")

    def _in_project(self, path: str) -> Path | None:
        """The project's file or folder that a path in the image stands for."""
        place = self._absolute(path)
        for target in sorted(self._copies, key=len, reverse=True):
            if posixpath.commonpath([place, target]) == target:
                source = posixpath.join(self._copies[target], posixpath.relpath(place, target))
                for top in (self._context, self._own_folder):
                    if os.path.exists(found := os.path.normpath(top / source.lstrip("/"))):
                        return Path(found)
        # It was mounted, or copied with a pattern.
        is_in_clone = any(f"{place}/".startswith(f"{clone}/") for clone in self._clones)
        guess = self._context / (posixpath.basename(path) if path.startswith("/") else path)
        if is_in_clone or not os.path.exists(guess):
            return None
        is_package = any(os.path.exists(guess / name) for name in ("setup.py", "pyproject.toml"))
        return guess if is_package or os.path.isfile(guess) else None

    def _install(self, command: InstallCommand, words: list[Line], is_conditional: bool) -> None:
        self._installs += 1
        if is_conditional:
            line = replace(words[0], text=" ".join(word.text for word in words))
            self._unknown(line, "it depends on a condition that only the build would decide")
            return
        arguments = self._usable(command.arguments)
        if command.installer is Installer.PIP:
            self._pip(command, arguments, words[0])
        else:
            self._conda(arguments, words[0], command.installer is Installer.CONDA_ENV)

    def _usable(self, arguments: Iterable[Argument]) -> list[Argument]:
        found = []
        for argument in arguments:
            if re.search("[$`]", argument.value.text):
                self._unknown(argument.value, "only the build would tell its value")
            elif argument.flag or not _IMAGE_TOOLS.fullmatch(argument.value.text):
                found.append(argument._replace(value=pip_lines.one_line(argument.value)))
        return found

    def _pip(self, command: InstallCommand, arguments: list[Argument], start: Line) -> None:
        def options_in(variables: dict[str, str]) -> list[Argument]:
            return self._usable(pip_options.of_variables(variables, command.is_uv, start))

        own = dict(command.variables)
        of_image = self._pip_config | self.variables | dict.fromkeys(own, "")
        self.pip_installs.add(
            list(filter(None, map(self._pip_line, arguments))),
            [*options_in(own), *map(pip_options.in_usual_spelling, arguments)],
            options_in(of_image),
        )

    def _pip_line(self, argument: Argument) -> Line | None:
        flag, value = argument
        if flag in ("-r", "--requirement", "-c", "--constraint"):
            path = self._file(value)
            name = os.path.relpath(path, value.path.parent) if path else ""
            return replace(value, text=pip_lines.option(flag, name)) if name else None
        if flag not in ("", "-e", "--editable") or not value.text:
            return None
        place, bracket, extras = value.text.partition("[")
        if "://" in value.text or not (flag or pip_lines.is_place(place)):
            return value
        if path := self._in_project(place):
            relative = os.path.relpath(path, self._context)
            start = "-e " if flag else ""
            return replace(value, text=f"{start}{pip_lines.local_path(relative)}{bracket}{extras}")
        for folder, url in self._clones.items():
            inner = posixpath.relpath(self._absolute(place), folder)
            if not inner.startswith(".."):
                return replace(value, text=url if inner == "." else f"{url}#subdirectory={inner}")
        self._unknown(value, "this path is in the image, and not in the project")
        return None

    def _file(self, value: Line) -> Path | None:
        path = self._in_project(value.text)
        if path is None or not os.path.isfile(path):
            self._unknown(value, "this file is in the image, and not in the project")
            return None
        return path

    def _conda(self, arguments: list[Argument], start: Line, is_env: bool) -> None:
        names = [value for flag, value in arguments if flag in ("-f", "--file")]
        if is_env and not names:
            names = [replace(start, text="environment.yml")]
        for name in names:
            if not name.text.endswith((".yml", ".yaml")):
                self._unknown(name, "cudaenv does not read this list from a Dockerfile")
            elif path := self._file(name):
                self.environment_files.append(path)
        channels = {line.text: line for line in self.found.channels}
        packages = {dependency.name: dependency for dependency in self.found.conda}
        for flag, value in arguments if not is_env else []:
            if flag in ("-c", "--channel") and value.text and not value.text.startswith("-"):
                channels.setdefault(value.text, value)
            elif not flag and value.text:
                new = matchspec.parse(value)
                if new.bounds or new.name not in packages:
                    packages[new.name] = new
        self.found.channels, self.found.conda = list(channels.values()), list(packages.values())

    def _unknown(self, line: Line, reason: str) -> None:
        self.found.pip.unknown.append(Unknown(line, reason))
