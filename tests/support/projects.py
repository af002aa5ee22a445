"""Small projects to read, with or without a git history."""

import os
import subprocess
from textwrap import dedent

from cudaenv.sync import plan as sync_plan
from cudaenv.sync.gpus import fitting
from tests.support.standins import write


def make(folder, files):
    for name, text in files.items():
        write(folder / name, dedent(text).lstrip("\n"))
    return folder


def plan_of(folder, files=None, **options):
    given = sync_plan.PlanOptions(**options)
    return fitting.fitted(sync_plan.make(make(folder, files or {}), given))


def cuda_of(plan):
    """The CUDA, the cuDNN, and whether the packages bring them."""
    found = plan.cuda
    return found.cuda and str(found.cuda), found.cudnn and str(found.cudnn), found.self_contained


def git(folder, *arguments, day="2020-01-01"):
    identity = {"NAME": "test", "EMAIL": "test@example.org", "DATE": f"{day}T12:00:00Z"}
    variables = {f"GIT_{r}_{k}": v for r in ("AUTHOR", "COMMITTER") for k, v in identity.items()}
    variables |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *arguments], cwd=folder, env=variables, check=True, capture_output=True)


def commit(folder, day, files):
    make(folder, files)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "change"]):
        git(folder, *arguments, day=day)
    return folder
