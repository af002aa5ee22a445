"""General rules for a GPU package with no reader: what it loads, and after which framework."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from cudaenv.catalog import extensions
from cudaenv.catalog.extensions import Trait
from cudaenv.errors import ElfError
from cudaenv.loader import fatbin
from cudaenv.loader.elf import Elf
from cudaenv.loader.ld_so import FileCache
from cudaenv.model import Kind
from cudaenv.packages import extension_cuda, objects
from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.frameworks.registry import FRAMEWORKS
from cudaenv.packages.package import Importance, Package, Wheels, by_path, versions
from cudaenv.packages.site import Distribution
from cudaenv.packages.source_values import cuda_in
from cudaenv.versions import Version

EXTENSIBLE = tuple(framework for framework in FRAMEWORKS if framework.library_prefixes)
_PREFIXES = tuple(prefix for framework in EXTENSIBLE for prefix in framework.library_prefixes)
_SMALLEST_WITH_RUNTIME = 1 << 18  # bytes: CUDA's static runtime alone is larger


def framework_of_library(name: str) -> Framework | None:
    return next((f for f in EXTENSIBLE if name.startswith(f.library_prefixes)), None)


def read(
    distribution: Distribution,
    found: Sequence[Elf],
    frameworks: Mapping[str, Package],
    python: str,
    disk: FileCache,
    with_gpu_code: bool,
) -> Package | None:
    """None if none of its objects links CUDA or a framework, or has GPU code."""
    linking = [each for each in found if _is_linking(each, with_gpu_code)]
    linking = linking or _using_unlinked(found, frameworks, disk)
    if not linking:
        return None
    linking = [o for o in linking if objects.python_of(o.path) in (None, python)] or linking
    own = {os.path.basename(o.path) for o in found} | {o.soname for o in found}
    linked = {name for each in linking for name in each.needed} - own
    extended = _frameworks_extended(distribution, linking, linked, own, disk)
    after, *also_after = sorted(extended, key=lambda name: name not in frameworks) or [""]
    required = distribution.required_names
    uses_wheels = any(name.startswith(("nvidia-", "cuda-toolkit")) for name in required)
    package = Package(
        distribution.name,
        distribution.version,
        Path(linking[0].path),
        tuple(by_path(each.path) for each in _in_order(found, linking, python)),
        after=after,
        wheels=Wheels.ITSELF if uses_wheels else Wheels.NEVER,
        also_after=tuple(also_after),
    )
    host = frameworks.get(after)
    if picking := _with_binary_picked(package, linking, host):
        return picking
    if _has_alternatives(found, linking):
        extras = tuple(step._replace(importance=Importance.EXTRA) for step in package.opens)
        return package._replace(opens=extras)
    if host and not any(map(_uses_cuda, linking)):
        return package._replace(cpu_only=True)
    # A library that it ships may be for another CUDA than its own code.
    compiled = [each for each in linking if ".libs/" not in each.path]
    built = extension_cuda.built_with(distribution, compiled)
    return package._replace(built_with=versions(cuda=built))


def _is_linking(each: Elf, with_gpu_code: bool) -> bool:
    if any(objects.is_gpu_related(name) or name.startswith(_PREFIXES) for name in each.needed):
        return True
    is_large = sum(size for _, _, size in each.segments) > _SMALLEST_WITH_RUNTIME
    return with_gpu_code and is_large and fatbin.has_gpu_code(each.path)


def _using_unlinked(
    found: Sequence[Elf], frameworks: Mapping[str, Package], disk: FileCache
) -> list[Elf]:
    """The modules that call a framework so old that its extensions link none of its libraries."""
    patterns = [
        re.compile(f.symbols)
        for f in EXTENSIBLE
        if f.id in frameworks and not f.is_linked_by_extensions(frameworks[f.id])
    ]
    if not patterns:
        return []
    try:
        return [
            each
            for each in found
            if objects.is_module(each.path)
            and any(p.match(name) for name, _ in disk.undefined(each) for p in patterns)
        ]
    except (ElfError, OSError):
        return []


def _uses_cuda(each: Elf) -> bool:
    if any(objects.is_gpu_related(name) or "_cuda" in name for name in each.needed):
        return True
    return fatbin.has_gpu_code(each.path)


def _in_order(found: Sequence[Elf], linking: Sequence[Elf], python: str) -> Sequence[Elf]:
    """Modules first: the libraries beside them may rely on their RPATH."""
    needed = {name for each in found for name in each.needed}
    sonames, paths = {each.soname for each in linking}, {each.path for each in linking}
    first = [
        each
        for each in found
        if objects.is_module(each.path)
        and (each.path in paths or not sonames.isdisjoint(each.needed))
        and (each.path in paths or objects.python_of(each.path) in (None, python))
    ]
    rest = [each for each in linking if each not in first and each.soname not in needed]
    return first + rest or linking


def _frameworks_extended(
    distribution: Distribution,
    linking: Sequence[Elf],
    linked: set[str],
    own: set[str | None],
    disk: FileCache,
) -> list[str]:
    by_link = [f.id for f in EXTENSIBLE if any(n.startswith(f.library_prefixes) for n in linked)]
    if by_link or any(name and name.startswith(_PREFIXES) for name in own):
        return by_link  # one that ships the framework's libraries does not extend it
    if known := extensions.find(distribution.name, distribution.version, Trait.EXACT_BINARY):
        return [known.framework]
    if required := [f.id for f in EXTENSIBLE if f.id in distribution.required_names]:
        return required[:1]
    # A build for PyTorch before 1.5 links none of its libraries.
    try:
        names = [name for each in linking for name, version in disk.undefined(each) if not version]
    except (ElfError, OSError):
        return []
    return [f.id for f in EXTENSIBLE if any(map(re.compile(f.symbols).match, names))]


def _has_alternatives(found: Sequence[Elf], linking: Sequence[Elf]) -> bool:
    """One build for each CUDA or each MPI, of which the package picks one as it starts."""
    needed = {name for each in found for name in each.needed if objects.is_gpu_library(name)}
    stems = {name.partition(".so.")[0] for name in needed}
    shapes = {objects.shape_of(each.path) for each in linking}
    return len(needed) > len(stems) and len(shapes) < len(linking)


def _with_binary_picked(
    package: Package, linking: Sequence[Elf], host: Package | None
) -> Package | None:
    """For a package with binaries named after a CUDA, such as libx_cuda124.so, and a framework."""
    tags = {each.path: cuda_in(os.path.basename(each.path)) for each in linking}
    shipped = sorted({tag for tag in tags.values() if tag and len(tag.parts) > 1})
    is_exact = bool(extensions.find(package.name, package.version, Trait.EXACT_BINARY))
    if host is None or len(shipped) < (1 if is_exact else 2):
        return None
    wanted = host.built_with.get(Kind.CUDA)
    picked = _pick(shipped, wanted.series, is_exact) if wanted else None
    # Of two for one CUDA, the one with the longer name is for special cases.
    paths = [path for path, tag in tags.items() if picked and tag == picked]
    chosen = min(paths, key=len, default=None)
    opens = tuple(s for s in package.opens if s.names[0] == chosen or not tags.get(s.names[0]))
    return package._replace(
        marker=Path(chosen) if chosen else package.marker,
        opens=opens,
        built_with=versions(cuda=picked),
        binaries_for=tuple(shipped),
    )


def _pick(shipped: Sequence[Version], wanted: Version, is_exact: bool) -> Version | None:
    if is_exact:
        return wanted if wanted in shipped else None
    near = [tag for tag in shipped if tag.major == wanted.major]
    return max((tag for tag in near if tag <= wanted), default=min(near, default=None))
