"""On a real GPU. It needs PyTorch in this Python, of a venv or a conda environment."""

import sys

import pytest

from cudaenv.doctor.facts.gather import gather
from cudaenv.doctor.findings import FindingId
from cudaenv.environments import lookup
from cudaenv.machine import host
from cudaenv.sync.gpus import check, judging
from tests.support.projects import plan_of

pytestmark = pytest.mark.gpu


def test_this_machines_card_is_the_target(tmp_path):
    files = {"requirements.txt": "torch==1.1.0"}
    stopped = plan_of(tmp_path, files)
    assert (
        judging.is_here(stopped.target)
        and host.capture().gpus[0].name in stopped.gpu_obstacle.message
    )
    assert plan_of(tmp_path, files, port=True).moves


def test_the_last_check_runs_an_operation_and_sees_it_fail(monkeypatch):
    environment, here = lookup.locate(sys.prefix), host.capture()
    others = {"jax", "cupy", "numba_cuda", "onnxruntime"}

    def outcomes():
        facts = gather(environment, here, None)
        assert check.misfits(environment, facts, others) == []
        return [item.id for item in check.operations(environment, facts, others)]

    assert outcomes() == [FindingId.LIVE_PASSED]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert outcomes() == [FindingId.LIVE_FAILED]
