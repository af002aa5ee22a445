"""What an environment and this machine bring to a build. Each part is read on first use."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from cudaenv.components import component_files
from cudaenv.components.component_files import Contents
from cudaenv.loader import elf, ldcache
from cudaenv.machine import gpu_names, host
from cudaenv.machine.driver import Gpu
from cudaenv.model import Component, Kind, Request
from cudaenv.packages.builder import Builder
from cudaenv.packages.frameworks.registry import framework_of
from cudaenv.packages.installed_packages import Installed
from cudaenv.packages.package import Package
from cudaenv.toolchain import gcc_rules, host_compiler, nvcc, wheel_files
from cudaenv.toolchain.gcc_rules import GccRules
from cudaenv.toolchain.host_compiler import HostCompiler
from cudaenv.versions import Version

_LIBSTDCXX = "libstdc++.so.6"


class BuildContext:
    def __init__(
        self,
        installed: Installed | None,
        variables: Mapping[str, str],
        may_run: bool = True,
        is_bound: bool = True,
    ) -> None:
        """`variables` are those of the activated environment. `may_run`: its compilers.

        Where nothing is bound or being bound, nobody may mean to build: the builder is left out.
        """
        self._is_bound = is_bound
        self.installed, self.variables, self.may_run = installed, variables, may_run
        self._site = installed.site if installed else None
        self._wheels: dict[Version, Contents] = {}

    @cached_property
    def extensible(self) -> list[Package]:
        """The frameworks that build extensions, with an nvcc of their own major version."""
        packages = self.installed.packages if self.installed else []
        return [
            package
            for package in packages
            if (framework := framework_of(package))
            and framework.needs_matching_nvcc
            and Kind.CUDA in package.built_with
        ]

    @cached_property
    def builder(self) -> Builder | None:
        if not self._is_bound:
            return None
        for package in self.extensible:
            framework = framework_of(package)
            if framework and self._site and (builder := framework.builder(self._site, package)):
                return builder
        return None

    @cached_property
    def uses_xla(self) -> bool:
        packages = self.installed.packages if self.installed else []
        return any((found := framework_of(p)) and found.uses_xla(p) for p in packages)

    @cached_property
    def glibcxx(self) -> Version | None:
        """The newest that an extension finds. conda's Python prefers the environment's own."""
        if self.installed is None or self._site is None:
            return None
        own = self.installed.prefix / "lib" / _LIBSTDCXX
        path = own if os.path.exists(own) else ldcache.system_library(_LIBSTDCXX)
        library = elf.try_read(path) if path else None
        names = library.versions.values() if library else ()
        versions = (Version.parse(name.removeprefix("GLIBCXX_")) for name in names)
        return max(filter(None, versions), default=None)

    @cached_property
    def _local_gpus(self) -> Sequence[Gpu]:
        return host.gpus()

    def gpus(self, request: Request) -> Sequence[Gpu]:
        return [gpu_names.parse(name) for name in request.gpus] or self._local_gpus

    def wheels(self, cuda: Version) -> Contents:
        if cuda not in self._wheels:
            self._wheels[cuda] = wheel_files.for_toolkit(self._site, cuda) if self._site else {}
        return self._wheels[cuda]

    def missing_headers(self, toolkit: Component) -> list[str]:
        """Those of the framework's extensions that neither the toolkit nor a wheel has."""
        wanted = self.builder.headers if self.builder else ()
        lacking = [name for name in wanted if f"include/{name}" not in self.wheels(toolkit.version)]
        own = component_files.by_view_name(toolkit) if lacking else {}
        return [name for name in lacking if f"include/{name}" not in own]

    def gcc_rules(self, toolkit: Component | Version) -> GccRules:
        """A version stands for a toolkit that is not installed yet."""
        if isinstance(toolkit, Version):
            version, limit = toolkit, nvcc.known_gcc_limit(toolkit)
        else:
            version, limit = toolkit.version, nvcc.gcc_limit(toolkit)
        return gcc_rules.make(version, limit, self.builder, self.glibcxx)

    def builder_headers(self, has: Callable[[str], bool]) -> frozenset[str]:
        wanted = [*self.builder.headers, *self.builder.optional_headers] if self.builder else []
        return frozenset(filter(has, wanted))

    def host_compilers(self, first_folders: Sequence[str], builds: bool) -> list[HostCompiler]:
        """CMake passes CUDAHOSTCXX to nvcc. PyTorch passes CC, and also checks CXX."""
        if not self.variables:
            return []  # nothing is known of the shell
        names = ["CUDAHOSTCXX"]
        if builds or self.extensible:
            names.append("CC")
        if self.builder:
            names.append("CXX")
        return list(host_compiler.in_use(self.variables, first_folders, names, self.may_run))
