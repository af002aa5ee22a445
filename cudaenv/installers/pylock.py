"""uv's answer to a solve, which is a pylock.toml."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from packaging.pylock import Package, PackageSdist, PackageWheel, Pylock

from cudaenv.installers import entries, torch_index
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import DEFAULT_INDEX, Built, PipEntry
from cudaenv.projects.requirement import Requirement
from cudaenv.projects.syntax import addresses
from cudaenv.system import tomlfile

NAME = "pylock.toml"


def preferring(kept: Iterable[PipEntry]) -> Iterator[str]:
    """uv keeps the versions that its output file has, where they still fit."""
    yield 'lock-version = "1.0"\ncreated-by = "cudaenv"'
    tables = [f'{{name = "{e.name}", version = "{e.version}"}}' for e in kept if not e.address]
    yield f"packages = [{', '.join(tables)}]"


def read(path: Path) -> Sequence[Package]:
    content = tomlfile.parse(path, path.read_text("utf-8"))
    return Pylock.from_dict({"packages": []} | content).packages


def first_upload(package: Package) -> date | None:
    times = (file.upload_time for file in _files(package))
    return min((time.date() for time in times if time), default=None)


def entry_of(package: Package, request: PackageRequest) -> PipEntry:
    entry = PipEntry(package.name, str(package.version or ""))
    if package.vcs or package.archive or package.directory:
        return entries.trusted(_from_address(entry, package, request), request)
    files = _files(package)
    entry = entries.trusted(replace(entry, sha256=_sha256(files), index=DEFAULT_INDEX), request)
    # Where there is a wheel, the sources would only let a colleague get something else.
    if wheels := tuple(d for d in _sha256(package.wheels or ()) if d in entry.sha256):
        return replace(entry, sha256=wheels)
    return replace(entry, built=Built.IN_ISOLATION)


def _files(package: Package) -> list[PackageWheel | PackageSdist]:
    return [*(package.wheels or ()), *filter(None, [package.sdist])]


def _sha256(files: Iterable[PackageWheel | PackageSdist]) -> tuple[str, ...]:
    return tuple(sorted({file.hashes["sha256"] for file in files if "sha256" in file.hashes}))


def _from_address(entry: PipEntry, package: Package, request: PackageRequest) -> PipEntry:
    source = package.vcs or package.archive or package.directory
    url = str(getattr(source, "url", None) or getattr(source, "path", ""))
    inner = getattr(source, "subdirectory", None)
    url = f"{'git+' if package.vcs else ''}{url}{f'#subdirectory={inner}' if inner else ''}"
    line = _line_for(package.name, url, request)
    digest = package.archive.hashes.get("sha256") if package.archive else None
    return replace(
        entry,
        address=places.label(line.address if line else url),
        commit=package.vcs.commit_id if package.vcs else "",
        sha256=(digest,) if digest else (),
        built=Built.ALREADY if ".whl" in url else Built.IN_ISOLATION,
        url=url,
    )


def _line_for(name: str, url: str, request: PackageRequest) -> Requirement | None:
    def place(address: str) -> tuple[str, str]:
        """uv writes a path in its own way, so only its last part is compared."""
        bare = addresses.bare(torch_index.on_mirror(address))
        is_path = "git+" not in address and not bare.startswith("http")
        return posixpath.basename(bare) if is_path else bare, addresses.subdirectory_in(address)

    lines = [line for line in (*request.all_pip, *request.overrides) if line.address]
    same = (line for line in lines if place(line.address) == place(url))
    return next((line for line in lines if line.name == name), next(same, None))
