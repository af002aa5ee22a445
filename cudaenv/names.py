"""The names of Python distributions."""

import re


def normalised(name: str) -> str:
    """As `packaging` does it, whose import would slow every command."""
    return re.sub(r"[-_.]+", "-", name).lower()
