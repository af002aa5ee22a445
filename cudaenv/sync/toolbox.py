"""The installers of one sync."""

from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace

from cudaenv.conflicts.index import ReleaseIndex
from cudaenv.environments.base import Environment
from cudaenv.installers import bare_python
from cudaenv.installers.base import PipInstaller
from cudaenv.installers.conda import CondaInstaller
from cudaenv.installers.pip import Pip
from cudaenv.installers.pip_tools import PipTools
from cudaenv.installers.request import OLDEST_PYTHON_FOR_UV, PackageRequest
from cudaenv.installers.uv import Uv
from cudaenv.projects.lock.resolution import Resolution
from cudaenv.projects.project import Project
from cudaenv.system.console import Console
from cudaenv.versions import Version


@dataclass
class Toolbox:
    project: Project
    environment: Environment
    console: Console
    _tools: PipTools | None = field(default=None, init=False)
    _index: ReleaseIndex | None = field(default=None, init=False)

    @property
    def conda(self) -> CondaInstaller:
        """As for conda itself, relative paths start at the file that has them."""
        project = self.project
        return CondaInstaller(project.file.parent if project.file else project.folder, self.console)

    def in_bare_python(self, request: PackageRequest, resolution: Resolution) -> PipTools:
        return self._in(bare_python.of(resolution, request, self.conda), request)

    def in_environment(self, request: PackageRequest) -> PipTools:
        return self._in(self.environment, request)

    def _in(self, environment: Environment, request: PackageRequest) -> PipTools:
        if self._tools is None:
            # The project's environment may have settings of its own.
            is_usable = self.environment.python.exists() and any(
                self.environment.prefix.glob("conda-meta/pip-[0-9]*")
            )
            asked = self.environment if is_usable else environment
            self._tools = PipTools.of(asked, self.project.pip_folder, self.project.variables)
        self._tools = replace(self._tools, environment=environment, skipped=request.skipped_indexes)
        return self._tools

    def last_used(self, request: PackageRequest) -> PipTools:
        """The environment's own, where nothing had to be solved or installed."""
        return self._tools or self.in_environment(request)

    def index(self, request: PackageRequest) -> AbstractContextManager[ReleaseIndex]:
        """It keeps its answers for later repairs. After a failure, they get a new try."""
        if self._index is None or self._index.failure or self._index.was_too_slow:
            self._index = ReleaseIndex(self.last_used(request).environment, None)
        self._index.begin()
        return closing(self._index)


def why_not_uv(tools: PipTools, python: Version) -> str:
    if python.below(OLDEST_PYTHON_FOR_UV):
        return f"uv does not install into Python {python.series}"
    settings = tools.settings.only_for_pip
    return f"uv does not have pip's setting {settings[0]}" if settings else ""


def installer(tools: PipTools, request: PackageRequest, python: Version) -> PipInstaller:
    needs_pip = request.why_not_uv or request.installs_with_pip or why_not_uv(tools, python)
    return Pip(tools) if needs_pip else Uv(tools)
