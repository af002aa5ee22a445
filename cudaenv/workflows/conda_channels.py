"""The channels that conda is given for a project."""

import os
from collections.abc import Sequence

from cudaenv.environments.conda_calls import Conda
from cudaenv.projects.project import Project
from cudaenv.system import config


def _own_channels(project: Project, program: Conda) -> tuple[list[str], bool]:
    """As for conda: a file's channels come before the user's own, unless it says `nodefaults`."""
    listed = [line.text for line in project.channels if line.text != "nodefaults"]
    is_alone = len(listed) < len(project.channels) or not project.conda
    if not listed and (is_alone or not program.configured("channels", "channel")):
        return [config.load().channel], True
    return listed, is_alone


def names(project: Project, program: Conda) -> list[str]:
    own, is_alone = _own_channels(project, program)
    users = [] if is_alone else program.configured("channels", "channel")
    return list(dict.fromkeys([*own, *users]))


def options(project: Project, program: Conda, more: Sequence[str] = ()) -> list[str]:
    own, is_alone = _own_channels(project, program)
    # `conda env create` expands the variables in a channel, and `conda install` does not.
    channels = map(os.path.expandvars, dict.fromkeys([*own, *more]))
    words = [f"--channel={channel}" for channel in channels]
    return [*words, "--override-channels"] if is_alone else words
