"""What the name of a well-known Docker image says."""

import re
from dataclasses import replace

from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.frameworks.registry import FRAMEWORKS
from cudaenv.packages.source_values import cuda_in
from cudaenv.projects.contents import BaseImage, FileContents
from cudaenv.projects.requirement import Line, Requirement, Unknown
from cudaenv.versions import Version

_NUMBER = r"\d{1,4}(?:\.\d{1,4})+"
_IN_NVIDIAS_IMAGES = {each.nvidia_image: each for each in FRAMEWORKS if each.nvidia_image}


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
    elif framework := _IN_NVIDIAS_IMAGES.get(repository):
        found.image = BaseImage(line, hidden_framework=framework.id)
        reason = f"this image has NVIDIA's own build of {framework.id}, which pip cannot install"
        found.pip.unknown.append(Unknown(line, reason))
    elif framework := next((f for f in FRAMEWORKS if _is_image_of(f, repository)), None):
        texts = framework.lines_of_image(version, tag)
        found.pip.add_lines([replace(line, text=text) for text in texts], ())
    elif repository.rpartition("/")[2] == "python" and version:
        found.python_used = Requirement(line, "python", f"=={version.series}.*")
    elif cuda := cuda_in(image):
        found.image = BaseImage(line, cuda, cudnn and Version.from_text(cudnn[1]))
    return found


def _is_image_of(framework: Framework, repository: str) -> bool:
    return bool(framework.docker_image) and repository.endswith(framework.docker_image)
