"""Says why a request has failed, with the project's lines that cause it and what to change."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudaenv.catalog import conda_substitutes, framework_wheels, release_dates
from cudaenv.errors import CudaenvError
from cudaenv.installers import torch_index, uv_messages
from cudaenv.installers.conda_channels import Channels
from cudaenv.installers.failure import Failure, Stage, Trouble
from cudaenv.installers.request import PackageRequest
from cudaenv.listing import first_of
from cudaenv.projects.project import Project
from cudaenv.projects.requirement import Line
from cudaenv.sync import first_request
from cudaenv.sync.repairs import pythons
from cudaenv.sync.repairs.base import LookUp
from cudaenv.sync.toolbox import Toolbox
from cudaenv.system import masking
from cudaenv.versions import Version

_SHOWN_LINES = 24  # of an installer's output
_SHOWN_CAUSES = 8
_MORE = "... (--verbose shows all of it)"
_ERROR_SIGNS = ("error:", "Error:", "fatal", "not found")
_MISSING_MODULE = re.compile(r"No module named '?(\w+)'?$", re.MULTILINE)
_AGAIN = "Fix that, and run the command again."
_WITH_NO_NETWORK = "If this machine has no network, add --offline to use the caches."
_LOOSEN = "Loosen or remove the version in one of these lines."
_TRUST_CERTIFICATE = (
    "The server's certificate is not trusted. Behind a proxy, name the file with your site's "
    "certificates in ~/.condarc, as in: ssl_verify: /etc/ssl/certs/ca-certificates.crt"
)


class UnusableLockError(CudaenvError):
    """The lock's packages cannot be had, or are not all that is needed. A new lock may do."""


class NotBuiltError(CudaenvError):
    """A package could not be built from its sources."""


class _Story(NamedTuple):
    message: str
    said: list[str]  # by the installer
    causes: Sequence[Line] = ()
    advice: Sequence[str] = ()


def explained(
    failure: Failure, request: PackageRequest, box: Toolbox, look_up: LookUp, follows_lock: bool
) -> CudaenvError:
    project = box.project
    if failure.is_objection:
        needs = (f"{wanted.text}: {wanted.reason}" for wanted in failure.wanted)
        story = _Story("cudaenv.lock lacks what the project needs", list(needs))
    elif failure.stage is Stage.CONDA:
        story = _of_conda(failure, request, box)
    elif failure.trouble is Trouble.NOT_BUILT:
        story = _of_build(failure, request, project)
    elif failure.stage is Stage.UV and failure.trouble is Trouble.NO_SOLUTION:
        story = _of_uvs_solve(failure, request, look_up)
    else:
        story = _of_other(failure, request)
    lines = [f"  {line}" for line in story.said]
    if causes := list(dict.fromkeys(line for line in story.causes if line.number)):
        lines.append("The cause is in these lines:" if causes[1:] else "The cause is this line:")
        lines += [f"  {line}" for line in first_of(causes, _SHOWN_CAUSES)]
    if follows_lock and (failure.is_objection or failure.trouble is Trouble.NO_SOLUTION):
        lines.append("These are the packages of cudaenv.lock. To choose again, leave out --locked.")
        return UnusableLockError(story.message, "\n".join(lines))
    lines += dict.fromkeys(story.advice)
    if project.other_files and not follows_lock:
        other = os.path.relpath(project.other_files[0], project.folder)
        lines.append(f"Or try the project's next file: add --file {shlex.quote(other)}")
    kind = NotBuiltError if failure.trouble is Trouble.NOT_BUILT else CudaenvError
    return kind(story.message, "\n".join(lines))


def given_up(failure: Failure, tries: int) -> CudaenvError:
    said = [f"  {line}" for line in end_of(failure.text or failure.key)]
    advice = "Give exact versions for the packages that are named above, and run the command again."
    return CudaenvError(f"no set of packages worked in {tries} tries", "\n".join([*said, advice]))


def _lines_for(request: PackageRequest, names: Sequence[str]) -> list[Line]:
    return [
        r.line for r in (*request.conda, *request.all_pip, *request.constraints) if r.name in names
    ]


def _of_conda(failure: Failure, request: PackageRequest, box: Toolbox) -> _Story:
    program = box.conda.program
    if failure.trouble is Trouble.OTHER:
        causes = [line for line in box.project.channels if f"/{line.text}/" in failure.text]
        advice = (
            "If this channel cannot be reached from here, remove its line." if causes else _AGAIN
        )
        if failure.is_distrusted:
            causes, advice = [], _TRUST_CERTIFICATE
        return _Story(f"{program.name} install failed", end_of(failure.text), causes, [advice])
    message = f"{program.name} found no set of packages that fits all the lines"
    if failure.absent:
        message = f"conda's channels do not have {', '.join(failure.absent[:5])} as it is asked for"
    causes = _lines_for(request, failure.absent or failure.packages)
    channels = Channels(request, program).names
    return _Story(message, _start_of(failure.text), causes, list(_for_conda(failure, channels)))


def _for_conda(failure: Failure, channels: set[str]) -> Iterator[str]:
    if not failure.absent:
        yield _LOOSEN
        if "python" in failure.packages:
            yield "If it is the Python that does not fit, choose another with --python VERSION."
        return
    for name in failure.absent[:5]:
        substitute = conda_substitutes.of_package(name)
        if substitute.channel and substitute.channel not in channels:
            yield f"{name} is also in the channel {substitute.channel}: add that under `channels:`."
        elif substitute.pip_name:
            yield f"pip has {name} as {substitute.pip_name}: move the line under `- pip:`."
    if "conda-forge" not in channels:
        yield "conda-forge has most packages: add it under `channels:`."
    yield "Check the name and the version. If pip has the package, move it under `- pip:`."


def _of_build(failure: Failure, request: PackageRequest, project: Project) -> _Story:
    name, advice = (
        "".join(failure.packages[:1]),
        ["Fix the error above, and run the command again."],
    )
    if missing := _MISSING_MODULE.findall(failure.text):
        advice = [
            f"The build imports {missing[-1]}. If no line has its package, add one.",
            "A package that you install by hand does not count, since the lock would not have it.",
        ]
    builds = [build for build in request.builds if build.name == name]
    own = next((build for build in builds if not build.is_listed), None)
    if own and project.file and first_request.can_do_without(project, own.compiles_cuda):
        file = shlex.quote(os.path.relpath(project.file, project.folder))
        advice.append(f"To do without it, and run the code from its folder, add --file {file}")
    causes = [*(build.requirement.line for build in builds), *_lines_for(request, [name])]
    return _Story(f"{name or 'a package'} could not be built", end_of(failure.text), causes, advice)


def _of_uvs_solve(failure: Failure, request: PackageRequest, look_up: LookUp) -> _Story:
    named = [r.name for r in request.all_pip if r.name and uv_messages.mentions(failure, r.name)]
    said = [line.strip() for line in _start_of(failure.text)[1:]]
    said += (
        f"{r.text} is asked for, because {r.reason}."
        for r in request.pip
        if r.reason and r.name in named
    )
    for name, package in failure.of_conda.items():
        if uv_messages.mentions(failure, name):
            said.append(f"conda installs {package.package} {package.version}.")
            named.append(package.package)
    advice = [_where_to_get(name, request) for name in failure.absent] or [_LOOSEN]
    if python := pythons.nearest_that_fits(failure, request, look_up):
        advice = [f"{failure.packages[0]} is made for Python {python}: add --python {python}"]
    elif failure.too_new and request.day:
        advice = [f"No release up to {request.day} fits. Give a later date with --as-of."]
    return _Story(
        "no set of pip packages fits all the lines", said, _lines_for(request, named), advice
    )


def _where_to_get(name: str, request: PackageRequest) -> str:
    flavour = next((line.build for line in request.stated(name) if line.build), "")
    index = framework_wheels.index_of_tagged(name, f"+{flavour}")
    if index and torch_index.is_switched_off():
        return f"Only PyTorch's index has +{flavour}, and torch-mirror is none. Remove +{flavour}."
    if index and not any(flavour in each.url for each in request.indexes):
        return f"The +{flavour} builds have an index of their own. Add: --extra-index-url {index}"
    known = release_dates.releases_of(name)
    pins = (Version.find(line.bounds) for line in request.stated(name) if line.is_exact)
    if known and any(pin and pin < known[-1].version for pin in pins):
        return (
            f"The index no longer has that release. Write its oldest: {name}=={known[-1].version}"
        )
    return f"Check the name and the version of {name}, or add the index that has it."


def _of_other(failure: Failure, request: PackageRequest) -> _Story:
    said = end_of(failure.text)
    errors = " ".join(line for line in said if re.search(r"(?i)error|no matching|failed", line))
    words = [word.lower().replace("_", "-") for word in re.findall(r"[\w-]+", errors)]
    if failure.stage is Stage.UV:
        advice = [_AGAIN, *([_WITH_NO_NETWORK] if failure.unreachable else [])]
        return _Story("uv could not install the pip packages", said, [], advice)
    return _Story("pip install failed", said, _lines_for(request, words), [_AGAIN])


def _start_of(output: str) -> list[str]:
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    return lines if len(lines) <= _SHOWN_LINES else [*lines[:_SHOWN_LINES], _MORE]


def end_of(output: str) -> list[str]:
    """Of a build, whose first error may be far above its end."""
    lines = [line.rstrip()[:300] for line in masking.masked(output).splitlines() if line.strip()]
    if len(lines) <= _SHOWN_LINES:
        return lines
    above, end = lines[: -_SHOWN_LINES // 2], lines[-_SHOWN_LINES // 2 :]
    errors = [line for line in above if any(sign in line for sign in _ERROR_SIGNS)]
    return [*list(dict.fromkeys(errors))[: _SHOWN_LINES // 3], _MORE, *end]
