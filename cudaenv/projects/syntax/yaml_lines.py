"""The keys and the one-line values of a YAML file that a person typed."""

import re

from cudaenv.projects.requirement import Line, refuse_template, shortened
from cudaenv.system.yamlfile import Node

_KEY = re.compile(r"""( *)["']?([\w-]+)["']?[ \t]*:(?![/:])""")
_FLOW_KEY = re.compile(r"""[{,]\s*["']?(\w+)["']?\s*:""")


def top_keys(text: str) -> list[str]:
    """Found without a YAML parser, so that a file with a mistake is still recognised."""
    lines = [line for line in text.splitlines() if line.strip() and line.lstrip()[0] != "#"]
    if lines and re.match(r"\s*\{(?![%{])", lines[0]):
        return [key.lower() for key in _FLOW_KEY.findall(text)]
    matches = [match for match in map(_KEY.match, lines) if match]
    margin = min((len(match[1]) for match in matches), default=0)
    return [match[2].lower() for match in matches if len(match[1]) == margin]


def line_of(node: Node) -> Line:
    line = Line(node.path, node.line, node.text().strip())
    refuse_template(line, line.text)
    if re.search(r"[\0-\x08\n-\x1f]", line.text):
        problem = f"{shortened(line.text)!r} has more than one line"
        raise line.fail(problem, "Start each entry with a dash.")
    return line
