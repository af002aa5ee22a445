"""Distributions that overwrite each other's files."""

import re
from collections.abc import Sequence

from cudaenv.catalog.package_names import PipRole, pip_patterns
from cudaenv.packages.frameworks.registry import FRAMEWORKS
from cudaenv.packages.site import Distribution


def _matching(pattern: str, distributions: Sequence[Distribution]) -> list[Distribution]:
    return list({d.label: d for d in distributions if re.fullmatch(pattern, d.name)}.values())


def have_same_files(one: str, other: str) -> bool:
    patterns = [
        *(framework.same_files for framework in FRAMEWORKS),
        *pip_patterns(PipRole.SAME_FILES),
    ]
    return any(re.fullmatch(p, one) and re.fullmatch(p, other) for p in patterns)


def find(distributions: Sequence[Distribution]) -> list[list[Distribution]]:
    """Each group of two or more that write the same files with different content."""
    groups = []
    for framework in FRAMEWORKS:
        group = _matching(framework.same_files, distributions)
        if not framework.are_one_build(group):
            groups.append(group)
    groups += [_matching(pattern, distributions) for pattern in pip_patterns(PipRole.SAME_FILES)]
    return [group for group in groups if len(group) > 1]
