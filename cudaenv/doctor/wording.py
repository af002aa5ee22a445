"""Phrases that many findings share."""

import os

from cudaenv.doctor.facts.values import Activation


def short_path(path: object) -> str:
    """A package's file, without the way to site-packages."""
    return os.path.normpath(str(path)).rpartition("/site-packages/")[2]


def who_set(activation: Activation, variable: str, entry: str) -> str:
    setting = activation.setting_of(variable, entry)
    return f"set by: {setting.place if setting else 'the shell that ran cudaenv'} ({variable})"
