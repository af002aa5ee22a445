"""What a README or a shell script says about versions. It is quoted, and never acted on."""

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cudaenv.errors import FormatError
from cudaenv.packages.frameworks import registry
from cudaenv.packages.pip_syntax import parsed
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line
from cudaenv.projects.syntax import install_commands, shell_words
from cudaenv.projects.syntax.install_commands import Installer
from cudaenv.system import files, textfile
from cudaenv.versions import Version

_MOST_QUOTED = 12
_LONGEST_LINE = 2000
_QUOTED_LENGTH = 160
_DOCUMENT = re.compile(r"(?i)(readme|install\w*)(\.\w+)?|.*(install|setup|env|conda|depend).*\.sh")
_MARKUP = re.compile(r"<[^<>]*>|\]\([^()]*\)|https?://\S+|[*`\[\]]")
_VERSION = re.compile(
    r"(?i)(?<![a-z])(python|cuda|cudnn|tensorflow|tf|(?:py)?torch|jax)"
    r"(?:[-_ ]?(?:gpu|toolkit|version))*[ :=<>~(-]{0,5}[vr]?(\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)(?!\d)"
)
_SETUP_HEADING = re.compile(r"(?i)install|requi|depend|set.?up|environ")
_SAME_AS = {"tf": "tensorflow", "pytorch": "torch"}
_FRAMEWORKS = ("torch", "tensorflow", "jax")


class Instructions(NamedTuple):
    quotes: list[Line]
    files_to_write: dict[str, str]  # by name; empty if the lines name no package
    framework: str  # the one that they name

    @property
    def advice(self) -> str:
        lines = [
            "cudaenv does not act on a README or a script. These lines name versions or packages:"
        ]
        lines += [f"  {quote}" for quote in self.quotes]
        for name, text in self.files_to_write.items():
            lines.append(f"If they are right, write this to {name}:")
            lines += [f"  {line}" for line in text.splitlines()]
        return "\n".join(lines)


def find(
    folder: Path,
    project: Project | None = None,
    scripts: tuple[Path, ...] = (),
    only_setup: bool = False,
) -> Instructions:
    """`project` has what the files state already. `scripts` are known to run nvcc.

    With `only_setup`, a version that is named outside the install instructions does not count.
    """
    quotes: list[Line] = []
    versions: dict[str, Version] = {}
    packages: list[str] = []
    for is_side_remark, line in _lines(folder, scripts):
        has_whole_command = packages and _framework_in(versions, packages)
        if is_side_remark and (only_setup or has_whole_command):
            break
        plain = " ".join(_MARKUP.sub("", line.text).split())
        matches = list(_VERSION.finditer(plain))
        named = {_SAME_AS.get(m[1].lower(), m[1].lower()): m[2] for m in reversed(matches)}
        listed = _pip_packages(replace(line, text=line.text.strip("`$> ")))
        if is_side_remark and not _framework_in({}, listed):
            listed = []  # for one optional feature
        if named.keys() - versions.keys() or (listed and not packages):
            start = max(matches[0].start() - _QUOTED_LENGTH // 3, 0) if matches else 0
            quote = plain[start : start + _QUOTED_LENGTH]
            quotes.append(replace(line, text=f"...{quote}" if start else quote))
        for name, text in reversed(named.items()):
            versions.setdefault(name, Version.from_text(text))
        packages = packages or listed
    to_write = _files_to_write(versions, packages, project)
    return Instructions(quotes[:_MOST_QUOTED], to_write, _framework_in(versions, packages))


def _framework_in(versions: dict[str, Version], packages: list[str]) -> str:
    names = [*versions, *(re.split(r"[^a-z]", text)[0] for text in packages)]
    return next((name for name in names if name in _FRAMEWORKS), "")


def _lines(folder: Path, scripts: tuple[Path, ...]) -> list[tuple[bool, Line]]:
    """Each with whether it is outside the install instructions. Those come last."""
    names = [name for name in files.names_in(folder) if _DOCUMENT.fullmatch(name)]
    paths = [folder / name for name in (*names[:20], "docs/INSTALL.md", "docs/install.md")]
    lines = []
    for path in dict.fromkeys([*filter(os.path.isfile, paths), *scripts[:3]]):
        with suppress(FormatError):
            is_in_setup = path.suffix == ".sh" or path.name.lower().startswith("install")
            is_code = path.suffix == ".sh"
            for number, text in enumerate(textfile.read(path).split("\n"), 1):
                is_code ^= text.lstrip().startswith("```")
                if text.startswith("#") and not is_code:
                    is_in_setup = _SETUP_HEADING.search(text) is not None
                if re.search(r"\d\.\d|pip3? install", text):
                    lines.append((not is_in_setup, Line(path, number, text[:_LONGEST_LINE])))
    return sorted(lines, key=lambda pair: pair[0])


def _pip_packages(line: Line) -> list[str]:
    if not re.match(r"(python3? -m )?pip3? install ", line.text):
        return []
    with suppress(FormatError):
        for command in shell_words.commands(line):
            words = [part for word in command.words for part in shell_words.expanded(word, {})]
            install = install_commands.parse(words)
            if install and install.installer is Installer.PIP:
                texts = [value.text for flag, value in install.arguments if not flag]
                return [text for text in texts if parsed(text) and text != "pip"]
    return []


def _framework_lines(name: str, version: Version, cuda: Version | None) -> list[str]:
    framework = next(each for each in registry.FRAMEWORKS if each.id == name)
    return framework.lines_for(version, cuda)


def _yaml_text(text: str) -> str:
    return json.dumps(text) if ": " in text or " #" in text else text


def _files_to_write(
    versions: dict[str, Version], packages: list[str], project: Project | None
) -> dict[str, str]:
    framework = next((name for name in versions if name in _FRAMEWORKS), None)
    if framework is None and not packages:
        return {}
    lines = (
        _framework_lines(framework, versions[framework], versions.get("cuda")) if framework else []
    )
    lines += [text for text in packages if not (framework and re.match(rf"{framework}\b", text))]
    if project and project.file and project.file.suffix == ".txt":
        lines.append(f"-r {os.path.relpath(project.file, project.folder)}")
    elif project:
        lines += project.pip.lines
    python = f"python={versions['python'].series}" if "python" in versions else "python"
    entries = "".join(f"    - {_yaml_text(line)}\n" for line in dict.fromkeys(lines))
    found = {"environment.yml": f"dependencies:\n  - {python}\n  - pip\n  - pip:\n{entries}"}
    if "cuda" in versions and framework != "torch":  # PyTorch brings its own
        found["cudaenv.yml"] = f"cuda: {versions['cuda'].series}\n"
    return found
