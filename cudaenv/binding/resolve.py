"""Chooses components: what was named, and for the rest what the environment needs."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from cudaenv.binding import specs
from cudaenv.binding.specs import Spec
from cudaenv.components import compatibility, component_files, kinds
from cudaenv.components.kinds import ADDONS, mpi
from cudaenv.errors import CudaenvError
from cudaenv.model import Completeness, Component, FoundBy, Kind, Need, Request
from cudaenv.packages import required_versions
from cudaenv.store.request import InstallRequest
from cudaenv.toolchain import gcc_choice, wheel_files
from cudaenv.toolchain.context import BuildContext
from cudaenv.versions import Version

_log = logging.getLogger(__name__)
_TO_COMPILE = ("bin/nvcc", "include/cuda_runtime_api.h")


class ResolverInput(NamedTuple):
    components: Sequence[Component]
    needs: Sequence[Need] = ()  # those that the environment does not meet by itself
    built_with: Version | None = None  # the CUDA of its framework, met or not
    driver: Version | None = None
    build: BuildContext = BuildContext(None, {})


class MissingComponent(NamedTuple):
    request: InstallRequest
    reason: str
    blocks: bool = True  # false: the rest can be bound without it
    shortfall: str = ""  # where this version is here, and lacks a library
    is_for_building: bool = False  # only a build would notice


class Choice(NamedTuple):
    components: dict[Kind, Component]
    reasons: dict[Kind, str]  # empty for what the user named
    missing: list[MissingComponent]
    shortfalls: list[str]  # the libraries that chosen components lack


def choose(request: Request, given: ResolverInput) -> Choice:
    for need in given.needs:
        _log.debug("%s %s %s", need.package, "needs" if need.required else "can use", need.soname)
    return _Chooser(request, given).run()


class _ToolkitSearch(NamedTuple):
    found: list[Component]
    version: Version | None  # to install if none was found
    reason: str


class _Chooser:
    def __init__(self, request: Request, given: ResolverInput) -> None:
        self.request, self.given = request, given
        self.specs = {kind: specs.parse(kind, text) for kind, text in request.wanted.items()}
        self.choice = Choice({}, {}, [], [])
        self._contents: dict[tuple[Kind, Path], component_files.Contents] = {}

    def run(self) -> Choice:
        """In the order of `Kind`: the toolkit comes first, since the others must go with it."""
        for kind in Kind:
            if kind in self.specs and self.specs[kind] is None:
                _log.debug("%s: left out, as was asked", kind.label)
            elif kind is Kind.CUDA:
                self.choose_toolkit()
            elif kind is Kind.GCC:
                self.choose_compiler()
            else:
                self.choose_library(kind)
        for missing in self.choice.missing:
            _log.debug("%s is missing: %s", missing.request.label, missing.reason)
        return self.choice

    def needs(self, kind: Kind) -> list[Need]:
        required = () if self.request.build_only else self.given.needs
        return [n for n in required if n.required and kinds.kind_of_library(n.soname) is kind]

    def has(self, component: Component, name: str) -> bool:
        key = component.kind, component.main_file
        if key not in self._contents:
            self._contents[key] = component_files.by_view_name(component)
        return name in self._contents[key]

    def has_library(self, component: Component, soname: str) -> bool:
        """NVVM is in a folder of its own, which a view may link as a whole."""
        if self.has(component, f"lib64/{soname}") or self.has(component, f"nvvm/lib64/{soname}"):
            return True
        nvvm = self._contents[component.kind, component.main_file].get("nvvm/lib64")
        return nvvm is not None and (nvvm / soname).exists()

    def lacks_for_building(self, component: Component) -> list[str]:
        if component.kind is not Kind.CUDA or not self.request.builds:
            return []
        return [os.path.basename(name) for name in _TO_COMPILE if not self.has(component, name)]

    def meets(self, component: Component) -> bool:
        return all(
            self.has_library(component, need.soname)
            and not compatibility.too_old_for(need, component.version)
            for need in self.needs(component.kind)
        )

    def candidates(self, kind: Kind) -> list[Component]:
        spec = self.specs.get(kind) or Spec()
        if spec.path:
            return specs.at_path(kind, spec.path)
        return [
            c
            for c in self.given.components
            if c.kind is kind
            and spec.admits(c)
            and (c.found_by is not FoundBy.THIS_ENVIRONMENT or self.is_own_of_use(c))
        ]

    def is_own_of_use(self, component: Component) -> bool:
        if self.needs(component.kind):
            return self.meets(component)
        is_for_nvcc = self.request.builds and component.kind is Kind.CUDA
        return is_for_nvcc and wheel_files.is_whole_compiler(component)

    def take(self, component: Component, reason: str = "") -> None:
        why = "it was named" if component.kind in self.specs else reason
        _log.debug("chose %s in %s: %s", component.label, component.path, why)
        self.choice.components[component.kind] = component
        self.choice.reasons[component.kind] = "" if component.kind in self.specs else reason

    def describe_installed(self, kind: Kind) -> str:
        same = (
            c
            for c in self.given.components
            if c.kind is kind and c.found_by is not FoundBy.THIS_ENVIRONMENT
        )
        there = ", ".join(map(str, sorted({c.version for c in same})))
        return f"This machine has {kind.label} {there}." if there else f"No {kind.label} was found."

    def shortfall(self, components: Iterable[Component], version: Version | None) -> str:
        """Names the files that are missing from one which has the right version."""
        for component in sorted(components, key=lambda c: c.version, reverse=True):
            needed = sorted({need.soname for need in self.needs(component.kind)})
            missing = [name for name in needed if not self.has_library(component, name)]
            is_meant = version is not None and component.version.startswith(version)
            if is_meant:
                missing += self.lacks_for_building(component)
            if missing and (is_meant or missing != needed):
                remark = f" ({component.completeness})" if component.completeness.value else ""
                return f"{component.label}{remark} lacks {', '.join(missing)}"
        return ""

    def describe_missing(
        self, request: InstallRequest, reason: str, here: list[Component], blocks: bool = True
    ) -> MissingComponent:
        shortfall = self.shortfall(here, request.version)
        state = (
            f"The installed {shortfall}." if shortfall else self.describe_installed(request.kind)
        )
        return MissingComponent(
            request, f"{reason}. {state}" if reason else state, blocks, shortfall
        )

    def choose_toolkit(self) -> None:
        needs = self.needs(Kind.CUDA)
        search = self.search_for_toolkit(needs)
        if search is None:
            _log.debug("CUDA: no package needs a toolkit from outside, and none was named")
            return
        found, version, reason = search
        request = InstallRequest(Kind.CUDA, version, needs_compiler=self.request.builds)
        if not found:
            if version or needs:
                request = self.as_small_as_will_do(request)
                self.choice.missing.append(
                    self.describe_missing(request, reason, self.candidates(Kind.CUDA))
                )
            return
        best = max(found, key=self.toolkit_rank)
        self.take(best, reason)
        needed, _ = required_versions.toolkit_version(needs, self.given.driver)
        shortfall = self.shortfall([best], needed)
        # A whole toolkit of this series would have what it lacks.
        is_partial = best.completeness is Completeness.MINIMAL or (
            best.version.series in required_versions.series_for(needs)
        )
        if is_partial and not self.request.minimal and shortfall and version:
            self.choice.missing.append(self.describe_missing(request, "", [best], blocks=False))
        elif shortfall:
            self.choice.shortfalls.append(shortfall)
        elif version and not self.request.minimal and (headers := self.missing_headers(best)):
            lack = f"{best.label} lacks {', '.join(headers)}"
            request = self.as_small_as_will_do(request)
            missing = MissingComponent(request, f"{lack}.", blocks=False, is_for_building=True)
            self.choice.missing.append(missing)

    def as_small_as_will_do(self, request: InstallRequest) -> InstallRequest:
        """Only the compiler, where the environment's wheels hold the rest."""
        if self.request.minimal or not self.request.builds or self.needs(Kind.CUDA):
            return request._replace(minimal=self.request.minimal)
        wheels = self.given.build.wheels(request.version) if request.version else {}
        if not wheel_files.have_the_libraries(wheels):
            return request
        return request._replace(minimal=True, libraries=wheel_files.libraries_to_add(wheels))

    def missing_headers(self, toolkit: Component) -> list[str]:
        return self.given.build.missing_headers(toolkit) if self.request.builds else []

    def search_for_toolkit(self, needs: list[Need]) -> _ToolkitSearch | None:
        """None if nothing calls for a toolkit."""
        found, built_with = self.candidates(Kind.CUDA), self.given.built_with
        if spec := self.specs.get(Kind.CUDA):
            if spec.version:
                found = [c for c in found if not self.lacks_for_building(c)]
            elif lacking := self.lacks_for_building(found[0]):
                raise CudaenvError(
                    f"{spec.path} cannot compile: it lacks {', '.join(lacking)}",
                    f"Name a version instead: --cuda {found[0].version.series} --install",
                )
            return _ToolkitSearch(found, spec.version, "")
        version, reason = required_versions.toolkit_version(needs, self.given.driver)
        if needs:
            found = list(filter(self.meets, found))
        elif self.request.builds and built_with:
            version, reason = built_with.series, f"the framework was built with CUDA {built_with}"
            found = [c for c in found if c.version.major == version.major]
            found = [c for c in found if not self.lacks_for_building(c)]
            found = [c for c in found if c.version.startswith(version)] or found
        elif built_with is None and any(map(self.specs.get, ADDONS)):
            # Only a cuDNN or NCCL was named: it says which toolkit goes with it.
            found, reason = list(filter(self.addons_fit, found)), "it goes with what you named"
        else:
            return None
        return _ToolkitSearch([c for c in found if not self.lacks_for_building(c)], version, reason)

    def toolkit_rank(self, toolkit: Component) -> tuple[object, ...]:
        driver = self.given.driver
        return (
            self.meets(toolkit),
            not self.missing_headers(toolkit),
            toolkit.found_by is FoundBy.THIS_ENVIRONMENT,
            self.addons_fit(toolkit),
            driver is None or compatibility.driver_runs(driver, toolkit.version),
            toolkit.version,
            toolkit.found_by is not FoundBy.CONDA_ENVIRONMENT,
            toolkit.completeness is not Completeness.RUNTIME_ONLY,
            toolkit.completeness is not Completeness.MINIMAL,
            len(toolkit.source.archives),  # with its patches
        )

    def addons_fit(self, toolkit: Component) -> bool:
        wanted = (k for k in ADDONS if self.specs.get(k) or (k not in self.specs and self.needs(k)))
        return all(
            any(
                compatibility.serves(c, toolkit.version) is not False for c in self.candidates(kind)
            )
            for kind in wanted
        )

    def cuda(self) -> Version | None:
        """The CUDA that the other components must go with."""
        if toolkit := self.choice.components.get(Kind.CUDA):
            return toolkit.version
        requests = (missing.request for missing in self.choice.missing)
        return next((r.version for r in requests if r.kind is Kind.CUDA), self.given.built_with)

    def choose_library(self, kind: Kind) -> None:
        spec, needs = self.specs.get(kind), self.needs(kind)
        toolkit = self.choice.components.get(Kind.CUDA)
        cuda = self.cuda() if kind in ADDONS else None
        matching = self.candidates(kind)
        found = [c for c in matching if not cuda or compatibility.serves(c, cuda) is not False]

        def is_inside(component: Component) -> bool:
            return kind in ADDONS and toolkit is not None and component.path == toolkit.path

        def best(components: Iterable[Component]) -> Component | None:
            return max(
                components,
                default=None,
                key=lambda c: (
                    self.meets(c),
                    c.found_by is FoundBy.THIS_ENVIRONMENT,
                    is_inside(c),
                    bool(cuda and compatibility.serves(c, cuda)),
                    c.version,
                    c.found_by is not FoundBy.CONDA_ENVIRONMENT,
                ),
            )

        for other in matching:
            if other not in found:
                _log.debug("skipped %s in %s: not for CUDA %s", other.label, other.path, cuda)
        reason = required_versions.asked_by(needs)
        if chosen := best(found if spec else filter(self.meets, found if needs else ())):
            self.take(chosen, reason)
            if shortfall := self.shortfall([chosen], None):
                self.choice.shortfalls.append(shortfall)
            return
        if not spec and (inside := best(filter(is_inside, found))):
            self.take(inside, "it is inside the toolkit")
        if spec:
            refused = best(matching)
            why = (
                compatibility.built_for_another(refused, cuda)
                if refused and cuda
                else self.describe_installed(kind)
            )
            self.choice.missing.append(
                MissingComponent(
                    InstallRequest(kind, spec.version, cuda, implementation=spec.implementation),
                    why,
                )
            )
        elif needs:
            version, at_least = required_versions.library_version(kind, needs)
            which = mpi.implementation_of(needs[0].soname) if kind is Kind.MPI else None
            request = InstallRequest(kind, version, cuda, implementation=which, at_least=at_least)
            blocks = not any(self.specs.values())
            self.choice.missing.append(self.describe_missing(request, reason, found, blocks))

    def toolkit_with_nvcc(self) -> Component | Version | None:
        """The chosen one, or the version of one that is to be installed for building."""
        if toolkit := self.choice.components.get(Kind.CUDA):
            return toolkit if self.has(toolkit, "bin/nvcc") else None
        pending = (m.request for m in self.choice.missing if m.request.kind is Kind.CUDA)
        return next((r.version for r in pending if r.needs_compiler), None)

    def choose_compiler(self) -> None:
        spec, toolkit, build = self.specs.get(Kind.GCC), self.toolkit_with_nvcc(), self.given.build
        rules, here = build.gcc_rules(toolkit) if toolkit else None, self.candidates(Kind.GCC)
        if spec:
            chosen = gcc_choice.named(rules, spec.version, here)
        elif rules and not (isinstance(toolkit, Component) and self.has(toolkit, "bin/gcc")):
            chosen = gcc_choice.unnamed(rules, build.host_compilers((), self.request.builds), here)
        else:
            return
        if chosen.component:
            self.take(chosen.component, chosen.reason)
        # A toolkit that packages need in order to run is no reason to download a compiler.
        is_wanted = spec or self.request.builds or not self.needs(Kind.CUDA)
        if chosen.to_install and is_wanted:
            reason = f"{chosen.reason}." if chosen.reason else self.describe_installed(Kind.GCC)
            blocks = spec is not None and chosen.component is None
            missing = MissingComponent(chosen.to_install, reason, blocks, is_for_building=True)
            self.choice.missing.append(missing)
        elif chosen.reason and not chosen.component and self.request.builds:
            raise CudaenvError(
                f"no gcc that fits is installed, and conda-forge has none: {chosen.reason}",
                "Install one yourself, and name it: --gcc PATH\n"
                "To bind without a working compiler, add --gcc none.",
            )
