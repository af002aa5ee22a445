"""A fix for an environment that `sync` keeps."""

from pathlib import Path

import pytest

from cudaenv.doctor.facts.values import SyncedProject
from cudaenv.doctor.fixes.project_lines import adapted
from cudaenv.doctor.fixes.steps import Advice, CondaCommand, Pip, run

PROJECT = SyncedProject(Path("/paper"), "requirements.txt", {"numpy": "requirements.txt:3"})
SYNC = run("cudaenv", "sync", "/paper")


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (Pip("install", ("numpy<2",)), "In requirements.txt:3, write numpy<2"),
        (Pip("install", ("six==1",)), "Add to requirements.txt: six==1"),
        (CondaCommand("remove", ("numpy",)), "Remove numpy from requirements.txt:3."),
    ],
)
def test_it_names_the_line_to_change(step, advice):
    assert list(adapted((step,), PROJECT)) == [Advice(advice), SYNC]
    assert list(adapted((step,), None)) == [step]


@pytest.mark.parametrize(
    "step", [Pip("uninstall", ("mine",)), Pip("install", ("numpy==1",), ("--force-reinstall",))]
)
def test_what_sync_would_not_undo_stays_a_command(step):
    assert list(adapted((step,), PROJECT)) == [step]
