"""One requirement of pip's, and its marker, as project files and metadata both have them."""

import re
from functools import lru_cache

from packaging.markers import Marker
from packaging.requirements import Requirement

LONGEST_SPEC = 2000
PYTHONS = ("2.7", *(f"3.{minor}" for minor in range(5, 20)))


def parsed(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except (ValueError, RecursionError):
        return None


@lru_cache(maxsize=1024)
def is_for_this_platform(marker: str) -> bool:
    """The environment's Python is not known yet, so any one will do."""
    # The answer can change only next to a version that the marker names.
    named = set(re.findall(r"\b[23]\.\d+", marker))
    pythons = {PYTHONS[0], PYTHONS[-1]}
    for index, python in enumerate(PYTHONS):
        if python in named:
            pythons.update(PYTHONS[max(index - 1, 0) : index + 2])
    return any(holds_for(marker, python) for python in sorted(pythons))


@lru_cache(maxsize=1024)
def _marker(text: str) -> Marker:
    return Marker(text)


def may_hold_for(marker: str, python: str) -> bool:
    try:
        return holds_for(marker, python)
    except ValueError:
        return True  # pip will judge


def holds_for(marker: str, python: str) -> bool:
    """Whether a marker holds here for some release of a Python such as 3.11."""
    patches = (0, 99) if "python_full_version" in marker else (0,)
    try:
        return any(
            _marker(marker).evaluate(
                {"python_version": python, "python_full_version": f"{python}.{patch}"}
            )
            for patch in patches
        )
    except (KeyError, RecursionError):
        raise ValueError(marker) from None
