"""The names of Python distributions."""

from packaging.utils import canonicalize_name


def normalised(name: str) -> str:
    return canonicalize_name(name)
