"""What NVIDIA serves with no login, and where. Each table is read when it is first used."""

from dataclasses import dataclass
from enum import Enum
from functools import cache

from cudaenv.catalog._data import table
from cudaenv.versions import Version


class Product(Enum):
    CUDA = "cuda"
    CUDNN = "cudnn"


class Role(Enum):
    RUNFILE = "runfile"
    PATCH = "patch"  # applied after its runfile, in order
    ARCHIVE = "archive"


class PartSet(Enum):
    COMPILER = "compiler"
    TOOLKIT = "toolkit"


@dataclass(frozen=True)
class ProductFacts:
    label: str
    licence_name: str
    licence_url: str
    manifest_folder: str  # the paths in a manifest start here
    first_manifest: Version


# Sources: the addresses in XLA's and nixpkgs' recipes; the licence links in public notices.
PRODUCTS = {
    Product.CUDA: ProductFacts(
        "CUDA",
        "CUDA Toolkit End User License Agreement",
        "https://docs.nvidia.com/cuda/eula/index.html",
        "https://developer.download.nvidia.com/compute/cuda/redist/",
        Version((11, 4, 2)),
    ),
    Product.CUDNN: ProductFacts(
        "cuDNN",
        "cuDNN Software License Agreement",
        "https://docs.nvidia.com/deeplearning/cudnn/backend/latest/reference/eula.html",
        "https://developer.download.nvidia.com/compute/cudnn/redist/",
        Version((8, 5)),
    ),
}
DOMAINS = ("nvidia.com", "nvidia.cn")
WHEELS = "https://developer.download.nvidia.com/compute/redist/"  # a folder for each package
# NVIDIA's name for each `uname -m`. Its "aarch64" is Jetson, which gets CUDA with its system.
PLATFORMS = {"x86_64": "x86_64", "aarch64": "sbsa"}
# The first CUDA of each platform that has a download.
FIRST_CUDA = {"x86_64": Version((8, 0)), "sbsa": Version((11, 0))}
# A third number from here on is that of an nvcc or a runtime (12.6.20), not of a release (12.6.3).
FIRST_BUILD_NUMBER = 16


@dataclass(frozen=True)
class PinnedFile:
    product: Product
    version: Version
    cuda: Version | None  # what a cuDNN was built with
    platform: str
    role: Role
    url: str
    sha256: str


@dataclass(frozen=True)
class KnownManifest:
    product: Product
    version: Version
    labels: tuple[str, ...]
    cudas: tuple[Version, ...]  # what a cuDNN is built for


@dataclass(frozen=True)
class Part:
    name: str
    belongs_to: PartSet
    is_required: bool


@cache
def pinned_files() -> tuple[PinnedFile, ...]:
    return tuple(
        PinnedFile(
            Product(row["product"]),
            Version.from_text(row["version"]),
            Version.parse(row["cuda"]),
            row["platform"],
            Role(row["role"]),
            row["url"],
            row["sha256"],
        )
        for row in table("nvidia_files")
    )


@cache
def manifests() -> tuple[KnownManifest, ...]:
    return tuple(
        KnownManifest(
            Product(row["product"]),
            Version.from_text(row["version"]),
            tuple(row["labels"].split()),
            tuple(map(Version.from_text, row["cudas"].split())),
        )
        for row in table("nvidia_manifests")
    )


def usual_size(product: Product, version: Version, only_compiler: bool) -> int | None:
    """In bytes, as an estimate."""
    rows = (row for row in table("nvidia_sizes") if row["product"] == product.value)
    earlier = [row for row in rows if Version.from_text(row["version"]) <= version]
    return (
        int((only_compiler and earlier[-1]["compiler"]) or earlier[-1]["whole"]) * 10**6
        if earlier
        else None
    )


def manifest_url(product: Product, label: str) -> str:
    return f"{PRODUCTS[product].manifest_folder}redistrib_{label}.json"


def parts(*sets: PartSet) -> list[Part]:
    every = [
        Part(row["part"], PartSet(row["set"]), bool(row["required"]))
        for row in table("nvidia_parts")
    ]
    return [part for part in every if part.belongs_to in sets]
