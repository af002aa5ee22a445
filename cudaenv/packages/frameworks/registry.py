"""The frameworks, in the order in which they are read and reported."""

import re

from cudaenv.packages.frameworks import (
    ctranslate2,
    cupy,
    jax,
    mxnet,
    numba_cuda,
    onnxruntime,
    paddle,
    tensorflow,
    torch,
)
from cudaenv.packages.frameworks.base import Framework
from cudaenv.packages.package import Package

FRAMEWORKS: tuple[Framework, ...] = (
    tensorflow.TensorFlow(),
    torch.PyTorch(),
    jax.Jax(),
    cupy.CuPy(),
    paddle.Paddle(),
    onnxruntime.OnnxRuntime(),
    mxnet.MxNet(),
    ctranslate2.CTranslate2(),
    numba_cuda.NumbaCuda(),
)


def framework_of(package: Package) -> Framework | None:
    return next((f for f in FRAMEWORKS if f.id == package.framework), None)


def with_id(name: str) -> Framework:
    return next(framework for framework in FRAMEWORKS if framework.id == name)


def for_requirement(name: str) -> Framework | None:
    """The framework that judges a project's lines for this pip package."""
    return next((f for f in FRAMEWORKS if re.fullmatch(f.requirement_names, name)), None)


def is_part(name: str) -> bool:
    """Of any framework, installed or not."""
    return any(framework.has_part(name) for framework in FRAMEWORKS)
