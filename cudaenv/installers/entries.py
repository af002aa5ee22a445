"""A resolution's pip packages as lines for an installer, and the hashes that they may have."""

import re
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cudaenv.environments import index_lines
from cudaenv.environments.indexes import VARIABLE
from cudaenv.errors import CudaenvError, WrongHashError
from cudaenv.installers.request import PackageRequest
from cudaenv.projects.lock import places
from cudaenv.projects.lock.resolution import PipEntry
from cudaenv.projects.requirement import Line, Requirement
from cudaenv.projects.syntax import addresses

_SHA256 = "sha256:"
_IN_ADDRESS = re.compile(r"[#&](sha\d+|md5)=(\w+)")
_NAMES_PACKAGES = re.compile(r"[^-]|-[rce]|--(requirement|constraint|editable|require-hashes)")


def options_of(request: PackageRequest) -> list[str]:
    """pip's lines that say how to install, and not what."""
    lines = index_lines.without_indexes(request.other_lines)
    return [line for line in lines if not _NAMES_PACKAGES.match(line)]


def with_hashes(requirement: Requirement) -> str:
    return " ".join([requirement.text, *(f"--hash={digest}" for digest in requirement.hashes)])


def has_hash(requirement: Requirement) -> bool:
    return bool(requirement.hashes or _IN_ADDRESS.search(requirement.address))


def exactly(entry: PipEntry, request: PackageRequest, sign: str = "==") -> Requirement:
    """What installs this very package."""
    # A hash of another kind than the lock's is one that only the installer can check.
    other = [d for d in request.stated_hashes(entry.name) if not d.startswith(_SHA256)]
    hashes = tuple(other or (_SHA256 + digest for digest in entry.sha256))
    found = Requirement(
        Line.in_no_file(entry.name), entry.name, sign + entry.version, hashes=hashes
    )
    if not entry.address:
        return found
    line = request.line_of(entry)
    address = line.address if line else entry.url or entry.address
    # A lock must not be able to send the value of a variable to an address of its own.
    if not line and (address.startswith(places.LOCAL) or VARIABLE.search(address)):
        raise CudaenvError(
            f"cudaenv.lock has {entry.name} from {entry.address}, and no line of the project does",
            "Add a line with its address, or delete the lock and sync again.",
        )
    if entry.commit:
        address = addresses.at_revision(address, entry.commit)
    return replace(found, bounds="", address=address)


def trusted(entry: PipEntry, request: PackageRequest) -> PipEntry:
    """With only those of its files that the project's lines and other tools' locks allow."""
    stated = [d.removeprefix(_SHA256) for d in request.stated_hashes(entry.name) if _SHA256 in d]
    urls = " ".join(line.address for line in request.stated(entry.name))
    stated += (digest for kind, digest in _IN_ADDRESS.findall(urls) if kind == "sha256")
    for allowed in (stated, request.hashes.get((entry.name, entry.version), ())):
        left = tuple(digest for digest in entry.sha256 if digest in map(str.lower, allowed))
        if allowed and not left and not entry.commit:
            said = [f"stated: {allowed[0]}", *(f"found: {digest}" for digest in entry.sha256[:1])]
            raise WrongHashError(f"the file of {entry.name} {entry.version} is refused", said)
        entry = replace(entry, sha256=left) if allowed else entry
    return entry


def stand_ins(given: Mapping[str, str], folder: Path) -> dict[str, Path]:
    """An empty wheel for each of conda's packages. With it, a solver takes that one as it is."""
    found = {}
    for name, version in given.items():
        stem = f"{name.replace('-', '_')}-{version.replace('-', '_')}"
        found[name] = folder / f"{stem}-py2.py3-none-any.whl"
        with zipfile.ZipFile(found[name], "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return found
