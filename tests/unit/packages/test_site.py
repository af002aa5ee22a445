"""Installed packages' metadata, and conda's records."""

import json
import os

from cudaenv.packages import installed_packages, site
from cudaenv.versions import Version
from tests.support.standins import write


def test_requires_dist(tmp_path):
    write(
        tmp_path / "METADATA",
        "Name: a\nRequires-Dist: nvidia-cudnn-cu11==8.0; platform_system == 'Windows'\n"
        "Requires-Dist: nvidia-cudnn-cu12 (!=9.0,\n >9.1)\n"
        "requires-dist: old (>=1.0.*)\nRequires-Dist: b; extra == 'c'\n\nRequires-Dist: text",
    )
    found = site.Distribution("a", "1", tmp_path)
    assert found.floor_of("nvidia-cudnn.*") == Version((9, 1))
    extras = {requirement.name: bool(requirement.extra) for requirement in found.requirements}
    assert extras == {
        "nvidia-cudnn-cu11": False,
        "nvidia-cudnn-cu12": False,
        "old": False,
        "b": True,
    }


def test_of_two_with_one_name_the_one_that_was_installed_last_counts(tmp_path):
    for name, seconds in (("a_b-1.0", 30), ("a_b-2.0", 10), ("a_c-1.0", 20)):
        (tmp_path / f"{name}.dist-info").mkdir()
        os.utime(tmp_path / f"{name}.dist-info", (seconds, seconds))
    found = site.Site(tmp_path)
    assert found.by_name["a-b"].version == "1.0"
    assert found.find("a-.") is found.by_name["a-b"] and found.find("b") is None


def test_a_conda_record_is_read_as_json(tmp_path):
    record = {"files": ["lib/libfast.so.1", *["share/x"] * 2000], "depends": ["a[b=c]", "cudnn"]}
    write(tmp_path / "conda-meta/fast-1.0-0.json", json.dumps(record))
    [(distribution, paths)] = installed_packages._conda_objects(tmp_path)
    assert (distribution.name, paths) == ("fast", [f"{tmp_path}/lib/libfast.so.1"])
