"""Has conda choose the packages of a store entry, and put them there."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from cudaenv.environments.conda_calls import Conda, json_in, reason_in
from cudaenv.environments.conda_meta import CondaPackage, packages_in
from cudaenv.errors import CondaError, CudaenvError, SolveError
from cudaenv.store import changes, sealing
from cudaenv.store.sources.base import Downloadable, UnavailableError
from cudaenv.system import files, masking

_SOLVE_SECONDS = 900
_INSTALL_SECONDS = 7200
_UNSOLVABLE = re.compile(r"NotFound|Unsatisfiable|Could not solve|not available|nothing provides")
_OFFLINE = re.compile(r"Download error|repodata|HTTP|Failed to load subdir|not loaded")
_EXACT = re.compile(r"\w[\w.+-]*=[\w.+!]+=[\w.+]+", re.ASCII)
_FILE_ENDINGS = (".conda", ".tar.bz2", ".yml", ".yaml", ".txt", ".json", ".lock")
# A store entry is no environment, and may serve machines with another driver.
_VARIABLES = {
    "CONDA_OVERRIDE_CUDA": "99",
    "CONDA_REGISTER_ENVS": "false",
    "MAMBA_REGISTER_ENVS": "false",
    "CONDA_ALWAYS_SOFTLINK": "false",
    "CONDA_ALLOW_SOFTLINKS": "false",
    "MAMBA_ALWAYS_SOFTLINK": "false",
    "MAMBA_ALLOW_SOFTLINKS": "false",
    "CONDA_CREATE_DEFAULT_PACKAGES": "",
}


class SolvedPackage(NamedTuple):
    package: CondaPackage
    download: Downloadable


def _solved(link: dict[str, Any], fetches: list[dict[str, Any]]) -> SolvedPackage:
    """conda states a file and its hash only for a package that is not in its cache yet."""
    package = CondaPackage(link["name"], link["version"], link["build_string"])
    stated = next((fetch for fetch in fetches if fetch.get("name") == package.name), link)
    url = stated.get("url") or "/".join(
        str(link.get(key)) for key in ("base_url", "platform", "dist_name")
    )
    return SolvedPackage(package, Downloadable(url, stated.get("sha256"), stated.get("size")))


def solve(conda: Conda, prefix: Path, channel: str, specs: list[str]) -> list[SolvedPackage]:
    arguments = ["create", *_options(prefix, channel), "--dry-run", "--json", *specs]
    outcome = conda.call(arguments, _SOLVE_SECONDS, variables=_VARIABLES)
    answer = json_in(outcome.out)
    if outcome.code == 0 and (links := answer.get("actions", {}).get("LINK")):
        return [_solved(link, answer["actions"].get("FETCH", [])) for link in links]
    reason = masking.masked(reason_in(f"{outcome.out}\n{outcome.err}"))
    if _UNSOLVABLE.search(reason) and not _OFFLINE.search(reason):
        raise SolveError(f"{channel} has no {' '.join(specs)}", reason)
    raise UnavailableError(  # as on a cluster that has only a mirror of NVIDIA's files
        f"{conda.name} could not read the channel {channel}:\n{reason.strip()[-1500:]}",
        "Check the network and conda's proxy settings, and try again.",
    )


def check_exact(packages: tuple[str, ...]) -> None:
    """A lock's or a record's text must not reach conda as an option, a file or a channel."""
    for package in packages:
        if not _EXACT.fullmatch(package) or package.endswith(_FILE_ENDINGS):
            raise CudaenvError(
                f"{package!r} does not name one build of a conda package",
                "The lock or record that lists it is damaged. It must be NAME=VERSION=BUILD.",
            )


def install_exactly(conda: Conda, prefix: Path, channel: str, packages: tuple[str, ...]) -> None:
    """Fills a new entry. Afterwards it needs no package cache, and is no environment."""
    # Unlike `create`, `install` never removes a prefix, and mamba does not register it.
    files.write(prefix / changes.HISTORY, "")
    arguments = ["install", *_options(prefix, channel), "--no-deps", *packages]
    outcome = conda.call(arguments, _INSTALL_SECONDS, variables=_VARIABLES)
    installed = set(map(str, packages_in(prefix).values()))
    if outcome.code != 0 or not installed.issuperset(packages):
        said = f"{outcome.out.strip()}\n{outcome.err.strip()}".strip()
        raise CondaError(
            f"{conda.name} did not install the packages from {channel}. It said:\n{said}",
            "Check the network and the free disk space, and try again.",
        )
    sealing.copy_from_cache(prefix)  # a site's condarc can overrule our variables
    changes.hide_from_conda(prefix)


def _options(prefix: Path, channel: str) -> list[str]:
    return ["--yes", "--prefix", str(prefix), "--override-channels", f"--channel={channel}"]
