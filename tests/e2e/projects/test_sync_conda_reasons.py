"""Each conda says in its own way why it found no packages."""

import pytest

from tests.support import material, small_packages

CONDAS = {
    "conda": "tools/bin/conda",
    "mamba": "tools/bin/mamba",
    "micromamba-2.3": "micromamba-2.3/bin/micromamba",
}


@pytest.mark.parametrize("conda", ["mamba", *map(material.slow, ("conda", "micromamba-2.3"))])
def test_the_line_at_fault_is_repaired_or_named(machine, conda):
    prefix, _, program = CONDAS[conda].partition("/")
    small_packages.channel_for(machine, str(material.prefix(prefix) / program))
    folder = small_packages.project(machine, "tool=1=h123abc_0")
    assert "The channels do not have the build" in machine("sync", folder).err
    assert small_packages.installed(machine.envs / "paper") == ["tool-1-0"]
    said = machine.fails("sync", small_packages.project(machine, "tool=3"))
    assert "environment.yml:2" in said and "tool=3" in said
