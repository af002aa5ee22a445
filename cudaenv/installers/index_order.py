"""Which indexes uv asks, and in what order: the project's, and those of the user's settings."""

from collections.abc import Sequence

from cudaenv.environments import index_lines, uv_settings
from cudaenv.environments.indexes import Index, IndexUse
from cudaenv.installers.pip_settings import PipSettings
from cudaenv.system import masking


def of(projects: Sequence[Index], settings: PipSettings) -> list[Index]:
    """The public one is left out, if nothing names it."""
    in_files = uv_settings.in_users_files()
    masking.note_indexes(index.url for index in in_files)
    of_pip = index_lines.indexes_in(settings.lines)
    of_pip += [Index(settings.main_index, IndexUse.MAIN)] if settings.main_index else []
    users = [*uv_settings.in_variables(), *of_pip, *in_files]
    if any(not index.is_exclusive for index in projects):
        # A mirror that came first would have every name, and hide the project's indexes.
        users = [i._replace(use=IndexUse.EXTRA) if i.is_exclusive else i for i in users]
    # As for pip, the last main index that a project names holds.
    mains = [index for index in (*reversed(projects), *users) if index.is_main]
    others = [index for index in (*projects, *users) if not index.is_main]
    return [*sorted(others, key=lambda index: not index.is_exclusive), *mains[:1]]
