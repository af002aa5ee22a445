"""What the name of a well-known Docker image says."""

import re
from dataclasses import replace

from cudaenv.catalog import framework_wheels
from cudaenv.packages.source_values import cuda_in
from cudaenv.projects.contents import BaseImage, FileContents
from cudaenv.projects.requirement import Line, Requirement, Unknown
from cudaenv.projects.syntax import pip_lines
from cudaenv.versions import Version

_NUMBER = r"\d{1,4}(?:\.\d{1,4})+"
_TENSORFLOW_HAS_ONE_NAME_FROM = Version((2, 1))


def read(line: Line, image: str) -> FileContents:
    repository, _, tag = image.partition("@")[0].lower().rpartition(":")
    repository, tag = (repository, tag) if repository else (tag, "latest")
    number = re.match(_NUMBER, tag)
    version = Version.from_text(number[0]) if number else None
    cudnn = re.search(r"cudnn(\d)", tag)
    found = FileContents()
    if "$" in image:
        found.pip.unknown.append(Unknown(line, "the image's name has a variable with no value"))
    elif re.search(r"(^|/)nvidia/cuda(gl)?$", repository):
        found.image = BaseImage(line, version, cudnn and Version.from_text(cudnn[1]))
    elif own := re.fullmatch(r"nvcr\.io/nvidia/(pytorch|tensorflow|mxnet|jax)", repository):
        found.image = BaseImage(line, hidden_framework=own[1])
        reason = f"this image has NVIDIA's own build of {own[1]}, which pip cannot install"
        found.pip.unknown.append(Unknown(line, reason))
    elif repository.endswith("tensorflow/tensorflow"):
        name = tensorflow_name(version, is_gpu="gpu" in tag)
        _add(found, line, [f"{name}=={version}" if version else name])
    elif repository.endswith("pytorch/pytorch"):
        torch = torch_lines(version, cuda_in(tag)) if version else ["torch"]
        _add(found, line, [*torch, "torchvision"])
    elif repository.rpartition("/")[2] == "python" and version:
        found.python_used = Requirement(line, "python", f"=={version.series}.*")
    elif cuda := cuda_in(image):
        found.image = BaseImage(line, cuda, cudnn and Version.from_text(cudnn[1]))
    return found


def _add(found: FileContents, line: Line, texts: list[str]) -> None:
    found.pip.add_lines([replace(line, text=text) for text in texts], ())


def tensorflow_name(version: Version | None, is_gpu: bool) -> str:
    has_own_name = is_gpu and version and version < _TENSORFLOW_HAS_ONE_NAME_FROM
    return "tensorflow-gpu" if has_own_name else "tensorflow"


def torch_lines(version: Version, cuda: Version | None) -> list[str]:
    """pip's lines for a release of PyTorch, with an index where its default CUDA is another."""
    is_exact = len(version.parts) > 2
    release = version if is_exact else Version((*version.parts, 0))
    wheel = framework_wheels.installed_as("torch", release, cuda) if cuda else None
    if wheel and wheel.index_url:
        return [pip_lines.extra_index(wheel.index_url), wheel.requirement]
    return [f"torch=={version}" if is_exact else f"torch=={version}.*"]
