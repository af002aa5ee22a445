"""A Dockerfile: its base image, and the packages that pip and conda install in it."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cudaenv.catalog import package_names, release_dates
from cudaenv.errors import did_you_mean
from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers.base import ProjectReader, Role
from cudaenv.projects.readers.environment_yml import EnvironmentFileReader
from cudaenv.projects.requirement import Line, Requirement, shortened
from cudaenv.projects.syntax import docker_images, shell_words
from cudaenv.projects.syntax.docker_build import DockerBuild
from cudaenv.system import textfile

_INSTRUCTIONS = (
    "ADD ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL MAINTAINER ONBUILD RUN SHELL "
    "STOPSIGNAL USER VOLUME WORKDIR"
)
_MOST_INSTRUCTIONS = 1000
_FROM = re.compile(r"(?im)^[ \t]*FROM[ \t]+(--\S+[ \t]+)?\S+([ \t]+AS[ \t]+\S+)?[ \t]*(#.*)?$")
_HEREDOC = re.compile(r"""(?<!<)<<-?["']?([A-Za-z]\w*)["']?""")
_DOCKER_FOLDER = re.compile(r"(?i)\.?(docker\w*|(dev)?containers?)")


class _Instruction(NamedTuple):
    name: str
    rest: Line  # with its line breaks, so that each word keeps its line


class _Stage(NamedTuple):
    start: Line
    image: str
    instructions: list[_Instruction]  # with those of the stage that it continues


class DockerfileReader(ProjectReader):
    label = "a Dockerfile"
    role = Role.IMAGE
    usual_names = r"(docker|container)file([-_.][\w.-]+)?(?<!ignore)|[\w.-]+\.dockerfile"

    def recognises(self, path: Path, text: str) -> bool:
        lines = (line for line in text.split("\n") if line.strip() and line.lstrip()[0] != "#")
        first = next(lines, "")
        if path.name.lower().startswith("dockerfile") and re.match(r"\s*[A-Z]{3,} ", first):
            return True
        return re.match(r"(?i)\s*(FROM|ARG)\s", first) is not None and bool(_FROM.search(text))

    def read(self, path: Path, text: str) -> FileContents:
        defaults: dict[str, str] = {}
        stages = _stages(path, text, defaults)
        # The last stage is the result. It may only copy what an earlier one has installed.
        results = (_follow(stage, defaults) for stage in reversed(stages[-10:]))
        last = next(results)
        return last if last.lists_packages else next((r for r in results if r.lists_packages), last)


def _instructions(path: Path, text: str) -> Iterator[_Instruction]:
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, rest = [*line.strip().split(maxsplit=1), ""][:2]
        if name.upper() not in _INSTRUCTIONS.split():
            hint = did_you_mean(name[:20], _INSTRUCTIONS.lower().split())
            hint += "If it continues the line above, end that line with a backslash."
            problem = f"{shortened(name)!r} is not an instruction of a Dockerfile"
            raise Line(path, number, line).fail(problem, hint)
        parts = [rest]
        while parts[-1].endswith("\\") and (following := next(lines, None)):
            is_skipped = following[1].lstrip()[:1] in ("", "#")
            parts.append("\\" if is_skipped else following[1].rstrip())
        if heredoc := _HEREDOC.search(parts[-1]):
            body = []
            while (following := next(lines, None)) and following[1].strip() != heredoc[1]:
                body.append(following[1])
            if re.fullmatch(r"(--\S+ +)*(bash|sh)?", _HEREDOC.sub("", parts[-1]).strip()):
                parts[-1:] = ["", *body]
        yield _Instruction(name.upper(), Line(path, number, "\n".join(parts)))


def _words(line: Line, variables: dict[str, str]) -> list[str]:
    commands = shell_words.commands(line)
    words = (word for command in commands for word in command.words)
    return [part.text for word in words for part in shell_words.expanded(word, variables)]


def _stages(path: Path, text: str, defaults: dict[str, str]) -> list[_Stage]:
    stages: list[_Stage] = []
    named: dict[str, _Stage] = {}
    for count, (name, rest) in enumerate(_instructions(path, text)):
        if count == _MOST_INSTRUCTIONS:
            raise rest.fail(
                f"it has more than {count} instructions", "Check that it is the right file."
            )
        if name == "FROM":
            words = [word for word in _words(rest, defaults) if not word.startswith("--")]
            if not words:
                raise rest.fail("FROM names no image", "Write it like: FROM ubuntu:22.04")
            stage = named.get(words[0].lower())
            stage = stage or _Stage(replace(rest, text=f"FROM {words[0]}"), words[0], [])
            stages.append(stage._replace(instructions=list(stage.instructions)))
            if len(words) > 2:
                named[words[2].lower()] = stages[-1]
        elif stages:
            stages[-1].instructions.append(_Instruction(name, rest))
        elif name == "ARG":
            _set_variables(rest, defaults, {})
        else:
            raise rest.fail(f"{name} stands before the first FROM", "Start the file with FROM.")
    if not stages:
        raise Line(path, 1, "").fail("it has no FROM line", "Start the file with FROM.")
    return stages


def _set_variables(rest: Line, variables: dict[str, str], defaults: dict[str, str]) -> None:
    """For `NAME=value ...`, and for an ARG that takes its default from above the first FROM."""
    for word in _words(rest, variables):
        name, has_value, value = word.partition("=")
        if has_value or name in defaults:
            variables[name] = value if has_value else defaults[name]


def _script(rest: Line) -> Line:
    text = re.sub(r"^(--\S+[ \t]*(\\\n[ \t]*)?)+", lambda m: "\\\n" * m[0].count("\n"), rest.text)
    if text.startswith("["):
        with suppress(ValueError, TypeError, RecursionError):
            text = shlex.join(json.loads(text.replace("\\\n", "")))
    return replace(rest, text=text)


def _context(path: Path) -> Path:
    """The folder that COPY starts from. For a Dockerfile in docker/, that is the project's."""
    return next(
        (p.parent for p in path.parents[:2] if _DOCKER_FOLDER.fullmatch(p.name)), path.parent
    )


def _follow(stage: _Stage, defaults: dict[str, str]) -> FileContents:
    found = docker_images.read(stage.start, stage.image)
    build = DockerBuild(found, _context(stage.start.path), stage.start.path.parent)
    if found.image and found.image.cuda:
        build.variables["CUDA_VERSION"] = str(found.image.cuda)  # NVIDIA's images set it
    for name, rest in stage.instructions:
        if name == "RUN":
            build.run(_script(rest))
        elif name == "ENV" and (old_form := re.match(r"(?s)(\w+)\s+(.*)", rest.text)):
            with_quotes = replace(rest, text=old_form[2].replace("'", ""))
            build.variables[old_form[1]] = " ".join(_words(with_quotes, build.variables))
        elif name in ("ENV", "ARG"):
            _set_variables(rest, build.variables, defaults)
        elif name == "WORKDIR":
            build.change_folder(" ".join(_words(rest, build.variables)))
        elif name in ("COPY", "ADD") and "--from" not in rest.text and "<<" not in rest.text:
            *sources, target = _words(_script(rest), build.variables) or [""]
            build.copy(sources, target)
    for path in build.environment_files[:1]:
        listed = EnvironmentFileReader().read(path, textfile.read(path))
        found.channels += listed.channels
        found.conda += listed.conda
        found.pip.install_later(listed.pip.entries)
    build.pip_installs.finish()
    _settle_python_and_toolkit(found, build.apt_python, stage.image)
    return found


def _settle_python_and_toolkit(found: FileContents, apt_python: Line | None, image: str) -> None:
    """Where conda installs only Python and CUDA, they are facts about the image."""
    conda_python = next((d for d in found.conda if d.name == "python"), None)
    ubuntu = re.search(r"ubuntu:?([\d.]+)", image)
    if conda_python:
        found.python_used = conda_python
    elif apt_python and not found.conda:
        version = re.search(r"3\.\d+", apt_python.text)
        series = (
            version[0] if version else release_dates.python_of_ubuntu(ubuntu[1] if ubuntu else "")
        )
        found.python_used = Requirement(apt_python, "python", f"=={series}.*") if series else None
    others = [d for d in found.conda if d.name != "python"]
    if found.image and found.image.cuda:
        others = [d for d in others if not package_names.is_conda_library(d.name)]
    if not others:
        found.conda, found.channels = [], []
