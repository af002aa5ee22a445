"""The indexes of a project that may serve one package."""

import re
from typing import NamedTuple

from cudaenv.environments.indexes import IndexUse
from cudaenv.packages.frameworks import registry
from cudaenv.packages.frameworks.implied import BuildIndex, PipIndexes
from cudaenv.packages.source_values import first_cuda_in
from cudaenv.projects.syntax.pip_lines import PipLines

_FOR_CPU = re.compile(r"/cpu\b")


class _Source(NamedTuple):
    url: str
    is_only_source: bool  # if it has the package, no other index is asked


def _sources(pip: PipLines, name: str) -> list[_Source]:
    if url := pip.own_indexes.get(name):
        return [_Source(url, True)]
    indexes = [index for index in pip.all_indexes if index.serves(name)]
    return [
        _Source(index.url, index.use is IndexUse.FIRST or (index.is_main and len(indexes) == 1))
        for index in indexes
    ]


def hints(pip: PipLines, name: str) -> PipIndexes:
    urls = [source.url for source in _sources(pip, name)]
    return PipIndexes(first_cuda_in(urls), any(map(_FOR_CPU.search, urls)))


def with_builds(pip: PipLines, name: str) -> BuildIndex | None:
    """The first one that has the builds of this package for one CUDA."""
    framework = registry.for_requirement(name)
    if framework is None:
        return None
    found = (framework.build_index(name, *source) for source in _sources(pip, name))
    return next(filter(None, found), None)


def has_one_for_cpu(pip: PipLines) -> bool:
    return any(_FOR_CPU.search(line.text) for line in pip.indexes)
