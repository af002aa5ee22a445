"""The files that `init` writes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cudaenv.errors import CudaenvError
from cudaenv.projects import settings
from cudaenv.system import files, yamlfile
from cudaenv.workflows.console import Note

_ENVIRONMENT = "environment.yml"
_TAKEN = (_ENVIRONMENT, "environment.yaml", settings.NAME, "cudaenv.yaml")


@dataclass(frozen=True)
class Draft:
    name: str
    channels: Sequence[str]
    conda: Sequence[str]
    pip: Sequence[str]
    settings: Mapping[str, object]
    summary: str
    next_step: str
    notes: Sequence[Note] = ()

    def write(self, folder: Path) -> list[str]:
        if taken := [name for name in _TAKEN if os.path.lexists(folder / name)]:
            raise CudaenvError(
                f"{folder} has {' and '.join(taken)} already, and init replaces no file",
                "To install that project, run `cudaenv sync`. Or run init in another folder.",
            )
        lines = [*self.conda, *([{"pip": list(self.pip)}] if self.pip else [])]
        environment = {"name": self.name, "channels": list(self.channels), "dependencies": lines}
        texts = {
            _ENVIRONMENT: yamlfile.dump(
                "After a change to this file, run `cudaenv sync`.", environment
            ),
            settings.NAME: yamlfile.dump(
                "The settings of `cudaenv sync`.", {"format": settings.FORMAT, **self.settings}
            ),
        }
        files.write_together({folder / name: text for name, text in texts.items()}, {})
        return list(texts)
