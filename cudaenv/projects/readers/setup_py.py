"""setuptools' setup.py. It is parsed, and never run."""

import ast
import re
import warnings
from pathlib import Path

from cudaenv.errors import FormatError
from cudaenv.names import normalised
from cudaenv.projects.contents import FileContents
from cudaenv.projects.readers.base import ProjectReader, Role
from cudaenv.projects.requirement import Line, Requirement, Unknown
from cudaenv.projects.syntax.python_values import PythonValues, called_name


class SetupPyReader(ProjectReader):
    label = "a setup.py"
    role = Role.PACKAGE
    usual_names = r"setup\.py"

    def recognises(self, path: Path, text: str) -> bool:
        imports = re.search(r"setuptools|distutils|skbuild", text)
        return imports is not None and re.search(r"setup\s?\(", text) is not None

    def read(self, path: Path, text: str) -> FileContents:
        tree, found = _parse(path, text), FileContents()
        calls = [n for n in ast.walk(tree) if isinstance(n, ast.Call) and called_name(n) == "setup"]
        if not calls:
            return found
        call = max(calls, key=lambda call: len(call.keywords))
        values = PythonValues(path, text, tree)
        arguments = values.mapping(call)
        found.package_line = Line(path, call.lineno, "setup(...)")
        found.package_name = normalised(values.text(arguments.get("name")) or "")
        if limit := values.text(arguments.get("python_requires")):
            line = Line(path, arguments["python_requires"].lineno, f"python_requires {limit}")
            found.python_limits.append(Requirement(line, "python", limit))
        if "install_requires" in arguments:
            items = dict.fromkeys(values.requirements(arguments["install_requires"]))
            found.pip.add_lines([item for item in items if isinstance(item, Line)], ())
            found.pip.unknown += [item for item in items if isinstance(item, Unknown)]
        elif any(k.arg is None and not values.mapping(k.value) for k in call.keywords):
            reason = "only running this file would tell its arguments"
            found.pip.unknown.append(Unknown(found.package_line, reason))
        for extra, node in values.mapping(arguments.get("extras_require")).items():
            lines = [item for item in values.requirements(node) if isinstance(item, Line)]
            found.extras[normalised(extra)] = lines
        return found


def _parse(path: Path, text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as for "\d" in the project's code
            return ast.parse(text)
    except SyntaxError as error:
        hint = (
            "Fix that line. If the file is for Python 2, list its packages in a requirements.txt."
        )
        if "\xa0" in (error.text or ""):
            hint = "It has a no-break space. Type a normal space there."
        line = Line(path, error.lineno or 1, "")
        raise line.fail(f"this is not valid Python 3: {error.msg}", hint) from None
    except (RecursionError, MemoryError, ValueError):
        raise FormatError(f"{path} is nested too deeply", "Simplify the file.") from None
