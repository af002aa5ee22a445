"""The packages and versions that a README names, in its pip and conda lines and in its prose."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from cudaenv.catalog import conda_substitutes, import_names, package_names
from cudaenv.errors import FormatError
from cudaenv.names import normalised
from cudaenv.projects.readme import pages
from cudaenv.projects.readme.commands import Command
from cudaenv.projects.readme.pages import Passage
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import addresses, install_commands, matchspec, meant_lines, pip_lines
from cudaenv.projects.syntax.install_commands import Installer

PYTHON = "python"
_TOOL = re.compile(r"pipx?|wheel|setuptools.*|virtualenv|uv|poetry|conda|mamba|pre-commit")
_FOR_OTHER_HARDWARE = re.compile(r"cpuonly|[/+\[_-](cpu|rocm|tpu|xpu|macos|metal|directml)")
_VERSION_APART = re.compile(r"[<=>~!]+|[<=>~!]*\d+(\.[\w*+]+)*")
_WORDS_OF_AN_ITEM = 4  # in a list of versions
_SPELT = {"tf": "tensorflow", "opencv": "opencv-python", "hydra": "hydra-core", "py": PYTHON}
_NUMBER = r"\d{1,4}\.(?:\d{1,3}|x)(?:\.(?:\d{1,3}|x|\*)){0,2}(?![\d%])"
_STATEMENT = re.compile(
    r"(?i)(?<![\w.-])(?P<name>[a-z][a-z0-9_-]{0,30}?)(?:[ -]gpu)?(?: versions?)?[ :(-]{0,3}"
    r"(?P<sign>[>=~<]=?|≥)? ?[vr]?"
    rf"(?P<numbers>{_NUMBER}(?:(?: ?[-/~,] ?| or | and | to )v?{_NUMBER})*)"
    r"(?P<open> ?\+|\)?,? \(?(?:or|and) (?:any )?(?:later|higher|newer|above|up|greater))?"
)
_CLAUSE_END = re.compile(r"(?<=[\w)])[.;!] |\bbut\b|\bhowever\b|\((?=[^()]{12})")
_RECOMMENDS = re.compile(
    r"(?i)tested|requir|need|install|implement|based on|written|built|developed|depend|recommend"
    r"|works (with|on|in)|compatible|\bwe (use|r[ua]n)"
)
_WARNS = re.compile(
    r"(?i)\bnot\b|n't|\bno\b|never|avoid|bug|broke|break|issue|incompatib|fail|problem|error|crash"
    r"|older|previous|branch|legacy|deprecat|slow|faster|instead|originally|except|unsupported"
)


class Said(Enum):
    BY_PIP = auto()
    BY_CONDA = auto()
    IN_PROSE = auto()


class Mention(NamedTuple):
    requirement: Requirement  # for pip, where pip is known to have the package
    said: Said
    passage: Passage


def find(passages: Sequence[Passage], commands: Sequence[Command]) -> list[Mention]:
    """The commands come first, and of each kind those of the install instructions."""
    found = [mention for command in commands for mention in _in_command(command)]
    found += (mention for passage in passages for mention in _in_prose(passage))
    return sorted(found, key=lambda m: (m.said is Said.IN_PROSE, not m.passage.is_setup))


def _in_command(command: Command) -> Iterator[Mention]:
    install, passage = install_commands.parse(command.words), command.passage
    if install is None or install.installer is Installer.CONDA_ENV:
        return
    if _FOR_OTHER_HARDWARE.search(passage.line.text.replace("faiss-cpu", "")):
        passage = passage._replace(lead="CPU")
    by_pip = install.installer is Installer.PIP
    words = [
        value.text.rstrip(",")
        for flag, value in install.arguments
        if (not flag or flag in ("-e", "--editable")) and "$" not in value.text
    ]
    for text in _with_their_versions(words):
        line = replace(passage.line, text=text, written=passage.line.text)
        found = (_for_pip if by_pip else _for_conda)(line)
        if found and not _TOOL.fullmatch(found.name):
            yield Mention(found, Said.BY_PIP if by_pip else Said.BY_CONDA, passage)


def _with_their_versions(words: Sequence[str]) -> list[str]:
    """In `pip install tqdm 4.60.0` or `tqdm == 4.60.0`, the number is no package."""
    packages: list[str] = []
    for word in words:
        if not _VERSION_APART.fullmatch(word):
            packages.append(word)
        elif packages and word[0].isdigit() and re.fullmatch(r"[\w.-]+", packages[-1]):
            packages[-1] += f"=={word}" if "." in word else ""
        elif packages and (not word[0].isdigit() or packages[-1][-1] in "<=>"):
            packages[-1] += word
    return packages


def _for_pip(line: Line) -> Requirement | None:
    """With no build such as +cu113, since a README's indexes are not used."""
    if line.text.startswith("git+"):
        text = line.text.replace("git+git://github.com/", "git+https://github.com/")
    else:
        text = meant_lines.for_pip(re.sub(r"\+[\w.]+$", "", line.text))
    try:
        found = pip_lines.requirement_in(replace(line, text=text)) if text else None
    except (ValueError, FormatError):
        return None
    if found and text.startswith("git+"):
        return replace(found, name=found.name or normalised(addresses.name_in(found.address)))
    return found if found and found.name and not found.address else None


def _for_conda(line: Line) -> Requirement | None:
    try:
        found = matchspec.parse(line)
    except FormatError:
        return None
    bounds = matchspec.bounds_for_pip(found) or ""
    meant = import_names.meant_by(normalised(found.name))
    is_for_pip = meant or import_names.of_package(normalised(found.name)) or found.name == PYTHON
    if is_for_pip and not conda_substitutes.of_package(found.name).builds_on:
        return _for_pip(replace(line, text=found.name + bounds))
    if package_names.conda_name(found.name) or "/" in found.name:
        return None  # the framework's package or the binding brings CUDA
    return replace(found, line=replace(line, text=found.name), bounds="", build="")


def _in_prose(passage: Passage) -> Iterator[Mention]:
    """A block of code may be a list of versions too."""
    if passage.is_code and not passage.is_setup:
        return
    for number, text in enumerate(passage.line.text.split("\n"), passage.line.number):
        words = pages.plain(text) if re.search(r"\d\.[\dx]", text) else ""
        if re.search(r"(pip3?|conda|mamba) (install|create)|\.py\b", words):
            continue
        count = len(words.split())
        is_listed = (passage.is_setup and passage.headings) or count <= _WORDS_OF_AN_ITEM
        for clause in _CLAUSE_END.split(words):
            if (is_listed or _RECOMMENDS.search(clause)) and not _WARNS.search(clause):
                line = Line(passage.line.path, number, "", written=words)
                # A paragraph's other sentences are about other things.
                here = passage._replace(lead=words if count <= 3 * _WORDS_OF_AN_ITEM else clause)
                for found in filter(None, (_stated(m, line) for m in _STATEMENT.finditer(clause))):
                    yield Mention(found, Said.IN_PROSE, here)


def _stated(match: re.Match[str], line: Line) -> Requirement | None:
    spelt = normalised(match["name"].strip("-_"))
    meant = import_names.meant_by(spelt)
    name = _SPELT.get(spelt) or (meant.package if meant else re.sub(r"(?<=python)[23]$", "", spelt))
    if name != PYTHON and not import_names.of_package(name):
        return None
    numbers = [re.sub(r"\.[x*]", "", number) for number in re.findall(_NUMBER, match["numbers"])]
    numbers.sort(key=lambda number: [*map(int, number.split("."))])
    if match["open"] or match["sign"] in (">", ">=", "≥"):
        bounds = f">={numbers[0]}"
    elif match["sign"] in ("<", "<="):
        bounds = match["sign"] + numbers[-1]
    elif match["sign"] == "==" and numbers[0].count(".") > 1:
        bounds = f"=={numbers[0]}"
    elif numbers[1:]:  # any of them will do
        *start, last = numbers[-1].split(".")[:2]
        bounds = f">={numbers[0]},<{'.'.join([*start, str(int(last) + 1)])}"
    else:
        bounds = f"=={numbers[0]}.*"
    return Requirement(replace(line, text=name + bounds), name, bounds)
