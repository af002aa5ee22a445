"""The GPU builds of frameworks that can be installed, and what to type to get each."""

import re
from datetime import date
from enum import Enum
from functools import cache
from typing import NamedTuple

from cudaenv.catalog import frameworks, release_dates
from cudaenv.catalog._data import table
from cudaenv.versions import Version


class FrameworkIndex(NamedTuple):
    framework: str
    server: str  # the scheme and the host
    path: str
    tagged: tuple[str, ...]  # the packages whose versions end in the flavour, such as +cu118
    has_cpu_builds: bool


class Source(Enum):
    DEFAULT = "the default index"
    OWN_INDEX = "the framework's own index"
    CONDA_FORGE = "conda-forge"
    NVIDIA = "NVIDIA"


class FrameworkWheel(NamedTuple):
    framework: str
    release: Version
    cuda: Version
    requirement: str  # exact, such as torch==2.5.1+cu118 or jax[cuda12]==0.6.2
    index_url: str  # empty if a plain `pip install` gets it
    companions: tuple[str, ...]  # the exact releases that belong to it. See `index_of`
    oldest_python: Version
    newest_python: Version
    glibc: Version | None
    oldest_gpu: Version | None
    open_cudnn: Version | None  # the oldest that it accepts, where pip would take the newest
    brings_cuda: bool
    architectures: tuple[str, ...]  # empty if they are not recorded
    source: Source = Source.DEFAULT
    day: date | None = None  # of its release, if the catalog has it
    left_out: tuple[str, ...] = ()  # it requires these, and works without them

    @property
    def distribution(self) -> str:
        return name_in(self.requirement)

    def has_python(self, python: Version) -> bool:
        return self.oldest_python <= python.series <= self.newest_python

    def companion(self, name: str) -> str | None:
        """The requirement for the release of this package that belongs to this build."""
        return next((text for text in self.companions if name_in(text) == name), None)

    def index_of(self, companion: str) -> str:
        """Usually `index_url`. But a companion of another flavour is in that flavour's index."""
        name, _, version = companion.partition("==")
        return index_of_tagged(name, version) or self.index_url


@cache
def _indexes() -> dict[str, FrameworkIndex]:
    return {
        row["framework"]: FrameworkIndex(
            row["framework"],
            row["server"],
            row["path"],
            tuple(row["tagged"].split()),
            row["has_cpu_builds"] == "yes",
        )
        for row in table("framework_indexes")
    }


def index_for(framework: str, flavour: str) -> str:
    """The index that has the builds with a local version such as cu118."""
    index = _indexes()[framework]
    return index.server + index.path.format(flavour=flavour)


def index_at(url: str) -> FrameworkIndex | None:
    """The framework's own index that this address is in."""
    return next((each for each in _indexes().values() if url.startswith(f"{each.server}/")), None)


def name_in(requirement: str) -> str:
    return re.split(r"[\[=<>~!]", requirement)[0]


def _wheel(row: dict[str, str], cuda: Version, is_in_index: bool) -> FrameworkWheel:
    framework, release = row["framework"], Version.from_text(row["release"])
    flavour = "cu" + "".join(map(str, cuda.parts)) if cuda.parts else "cpu"
    values = {"release": release, "tag": f"+{flavour}" if is_in_index else ""}
    oldest_python, newest_python = map(Version.from_text, row["python"].split("-"))
    recorded = frameworks.builds_in_series(framework, release)
    instead = {each["missing"]: each["instead"] for each in table("missing_wheels")}
    return FrameworkWheel(
        framework,
        release,
        cuda,
        row["requirement"].format(**values),
        index_for(framework, flavour) if is_in_index else "",
        tuple(instead.get(text, text) for text in row["companions"].format(**values).split()),
        oldest_python,
        newest_python,
        Version.parse(row["glibc"]),
        Version.parse(row["oldest_gpu"]),
        Version.parse(row["open_cudnn"]),
        row["brings_cuda"] == "yes",
        next((build.architectures for build in recorded if build.cuda == cuda), ()),
        Source.OWN_INDEX if is_in_index else Source.DEFAULT,
        _day_of(name_in(row["requirement"]), release),
    )


def _day_of(name: str, release: Version) -> date | None:
    return next((r.day for r in release_dates.releases_of(name) if r.version == release), None)


@cache
def of_framework(framework: str) -> tuple[FrameworkWheel, ...]:
    """Oldest release first. Empty for a framework that is not listed."""
    return tuple(
        _wheel(row, Version.from_text(cuda), cuda != row["cuda"])
        for row in table("framework_wheels")
        if row["framework"] == framework
        for cuda in f"{row['cuda']} {row['index_cudas']}".split()
    )


@cache
def of_others(framework: str) -> tuple[FrameworkWheel, ...]:
    """conda-forge's and NVIDIA's builds."""
    blank = dict.fromkeys(("glibc", "oldest_gpu", "open_cudnn"), "") | {"brings_cuda": "yes"}
    found = []
    for row in (row for row in table("other_wheels") if row["framework"] == framework):
        wheel = _wheel(blank | row, Version.from_text(row["cuda"]), is_in_index=False)
        found.append(
            wheel._replace(
                index_url=row["page"],
                architectures=(),
                source=Source.NVIDIA if row["page"] else Source.CONDA_FORGE,
                day=date.fromisoformat(row["day"]) if row["day"] else wheel.day,
                left_out=tuple(row["left_out"].split()),
            )
        )
    return tuple(found)


def of_release(framework: str, release: Version) -> list[FrameworkWheel]:
    """Also of a patch that has no row, which is built as the next one is."""
    known = of_framework(framework)
    later = [w for w in known if w.release.series == release.series and w.release >= release]
    same = [wheel for wheel in later if wheel.release == later[0].release]
    if not same or same[0].release == release:
        return same
    # Before 1.0 a series spans years, so the first row says nothing of earlier releases.
    is_unlike = release.major == 0 and release < known[0].release
    day = _day_of(same[0].distribution, release)
    if is_unlike or day is None or same[0].companions:
        return []
    return [
        w._replace(
            release=release,
            requirement=w.requirement.replace(str(w.release), str(release)),
            day=day,
        )
        for w in same
    ]


def installed_as(framework: str, release: Version, cuda: Version) -> FrameworkWheel | None:
    """The build that has this release and was built with this CUDA."""
    same = (w for w in of_framework(framework) if w.release == release and w.cuda == cuda.series)
    return next(same, None)


def cpu_build(framework: str, release: Version) -> FrameworkWheel | None:
    """The build for no GPU, if the framework's own index has one."""
    index = _indexes().get(framework)
    if index is None or not index.has_cpu_builds:
        return None
    rows = (row for row in table("framework_wheels") if row["framework"] == framework)
    row = next((row for row in rows if row["release"] == str(release)), None)
    return _wheel(row, Version(()), is_in_index=True) if row else None


def index_of_tagged(name: str, version: str) -> str:
    """The index that has a version such as 2.5.1+cu118. Empty if it is not known."""
    flavour = version.partition("+")[2]
    index = next((index for index in _indexes().values() if name in index.tagged), None)
    is_flavour = re.fullmatch(r"cpu|cu\d+", flavour)
    return index_for(index.framework, flavour) if index and is_flavour else ""
