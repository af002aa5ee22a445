"""The tests run with the tools for development installed, and users do not have those."""

import ast
import sys
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.machine import REPOSITORY

DISTRIBUTIONS = {"yaml": "pyyaml", "rattler": "py-rattler", "markdown_it": "markdown-it-py"}


def imported_names():
    for path in (REPOSITORY / "cudaenv").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_the_package_requires_exactly_what_it_imports():
    others = set(imported_names()) - {"cudaenv", "tomllib", *sys.stdlib_module_names}
    required = (Requirement(line) for line in metadata.requires("cudaenv") if "extra" not in line)
    assert {DISTRIBUTIONS.get(name, name) for name in others} == {
        canonicalize_name(requirement.name) for requirement in required
    }
